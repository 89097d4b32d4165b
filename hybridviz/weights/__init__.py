"""The arrays of a parameter file: their statistics, what is wrong with them, and how two files differ."""

from .comparing import Change, compare
from .files import Weight, WeightFile, open_weights, weights_of
from .survey import Fault, Survey, Surveyed

__all__ = [
    "Change",
    "Fault",
    "Survey",
    "Surveyed",
    "Weight",
    "WeightFile",
    "compare",
    "open_weights",
    "weights_of",
]
