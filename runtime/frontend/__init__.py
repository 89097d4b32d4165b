"""What the four facades share: NDArray, Symbol, and their `mx.np` counterparts."""

from ..core import ops as _registered  # noqa: F401
