"""Following values back through the user's source, where NumPy code and plain numbers leave no lineage."""

from .numbers import evaluate, literals_behind
from .program import Program
from .refs import EACH, Frame, Ref, Visit
from .syntax import callee_name
from .trails import name_given_to, trail_text
from .walk import Flow, flow_of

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
