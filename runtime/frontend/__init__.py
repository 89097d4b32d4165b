"""The code that NDArray, Symbol and their `mx.np` counterparts, the four facades, have in common."""

from ..core import ops as _registered  # noqa: F401
