"""`mx.optimizer.contrib`: 1.x's module path for `GroupAdaGrad`."""

from .adaptive import GroupAdaGrad

__all__ = ["GroupAdaGrad"]
