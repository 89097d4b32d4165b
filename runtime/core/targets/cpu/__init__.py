"""The tuned CPU path. Importing it costs little: the compiler is loaded when something first gets hot."""

from ...execute.compiled import executor_for
from .single import backward, compute, executor_of
from .updates import update

__all__ = ["backward", "compute", "executor_for", "executor_of", "update"]
