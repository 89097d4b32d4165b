"""Writing the log: the recorder, source locations, and the things that events cite."""

from .creation_sites import ByIdentity, Callers, birth_of, birthplace, note_birth
from .lineage import Origin
from .post_mortem import describe_failure
from .recorder import Recorder, current, is_paused, on_fork, paused, start, stop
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
from .subjects import BlockIdentity, Frame, ParamIdentity, call_stack
from .write_budget import Allowance

__all__ = [
    "Allowance",
    "BlockIdentity",
    "ByIdentity",
    "Callers",
    "Frame",
    "Origin",
    "ParamIdentity",
    "Recorder",
    "Site",
    "birth_of",
    "birthplace",
    "call_stack",
    "called_from_runtime",
    "current",
    "depth_of_user",
    "describe_failure",
    "here",
    "here_and_callers",
    "is_paused",
    "is_runtime_code",
    "note_birth",
    "on_fork",
    "paused",
    "site_of_function",
    "skip_folder",
    "start",
    "stop",
]
