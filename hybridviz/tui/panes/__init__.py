"""The panes, in the order of their keys."""

from .base import Pane
from .graph import GraphPane
from .history import HistoryPane
from .output import OutputPane
from .parameters import ParametersPane
from .partitions import PartitionsPane
from .problems import ProblemsPane
from .python import PythonPane
from .source import SourcePane
from .steps import StepsPane
from .why import WhyPane

PANES: dict[str, type[Pane]] = {
    pane.TITLE.lower(): pane
    for pane in (
        StepsPane,
        GraphPane,
        WhyPane,
        SourcePane,
        ProblemsPane,
        ParametersPane,
        PartitionsPane,
        OutputPane,
        HistoryPane,
        PythonPane,
    )
}
PANE_KEYS = dict(zip(PANES, "123456789!", strict=True))

__all__ = ["PANES", "PANE_KEYS", "GraphPane", "OutputPane", "Pane", "ProblemsPane", "PythonPane"]
