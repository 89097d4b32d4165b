"""Data-flow analysis of the user's source, for NumPy code and plain numbers, which leave no lineage."""

from .analysis import Flow, flow_of
from .numbers import evaluate, literals_behind
from .program import Program
from .refs import EACH, Frame, Ref, Visit
from .syntax import callee_name
from .trails import name_given_to, trail_text

__all__ = [
    "EACH",
    "Flow",
    "Frame",
    "Program",
    "Ref",
    "Visit",
    "callee_name",
    "evaluate",
    "flow_of",
    "literals_behind",
    "name_given_to",
    "trail_text",
]
