"""Writing the log: the recorder, source locations, and the things that events cite."""

from .allowance import Allowance
from .lineage import Origin
from .recorder import Recorder, current, paused, start, stop
from .sites import (
    Site,
    called_from_runtime,
    depth_of_user,
    here,
    here_and_callers,
    is_runtime_code,
    site_of_function,
    skip_folder,
)
from .subjects import BlockIdentity, Frame, ParamIdentity

__all__ = [
    "Allowance",
    "BlockIdentity",
    "Frame",
    "Origin",
    "ParamIdentity",
    "Recorder",
    "Site",
    "called_from_runtime",
    "current",
    "depth_of_user",
    "here",
    "here_and_callers",
    "is_runtime_code",
    "paused",
    "site_of_function",
    "skip_folder",
    "start",
    "stop",
]
