"""MXNet's errors, where 1.7 and later also keep them."""

from .core.errors import MXNetError

__all__ = ["InternalError", "MXNetError"]


class InternalError(MXNetError):
    """For `except` clauses that name it. This runtime has no back end that raises it."""
