"""`mx.error`: MXNet's exception classes, under the module name of 1.7 and later."""

from .core.errors import MXNetError

__all__ = ["InternalError", "MXNetError"]


class InternalError(MXNetError):
    """MXNet's class for internal errors, kept for `except` clauses that name it.

    This runtime has no back end that raises it.
    """
