"""`mx.model`: checkpoints, and `FeedForward`, the interface that came before Module."""

from .module.checkpoints import BatchEndParam, load_checkpoint, load_params, save_checkpoint
from .module.feed_forward import FeedForward

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]
