"""Writing the log: the recorder, source locations, and the things that events cite."""

from .recorder import Recorder, current, start, stop
from .sites import Origin, Site, called_from_runtime, here, site_of_function
from .subjects import BlockIdentity, Frame, ParamIdentity

__all__ = [
    "BlockIdentity",
    "Frame",
    "Origin",
    "ParamIdentity",
    "Recorder",
    "Site",
    "called_from_runtime",
    "current",
    "here",
    "site_of_function",
    "start",
    "stop",
]
