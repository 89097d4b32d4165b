"""A ready-made training loop, with handlers for what happens around each batch and epoch."""

from . import event_handler
from .batch_processor import BatchProcessor
from .estimator import Estimator
from .event_handler import *  # noqa: F403

__all__ = ["BatchProcessor", "Estimator"]
__all__ += event_handler.__all__
