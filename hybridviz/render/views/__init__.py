"""The views of a graph, by the names that `--view` takes."""

from .backward import Backward
from .base import Arrow, Look, View
from .initialization import Initialization
from .measures import Memory, Time, Values
from .partitions import Partitions
from .shapes import Shapes
from .symbols_and_arrays import Kinds

VIEWS: dict[str, type[View]] = {
    "shapes": Shapes,
    "init": Initialization,
    "kinds": Kinds,
    "partitions": Partitions,
    "time": Time,
    "memory": Memory,
    "values": Values,
    "backward": Backward,
}

__all__ = ["VIEWS", "Arrow", "Look", "View"]
