"""Ready-made networks, and where their weights are kept."""

from . import model_store, vision

__all__ = ["model_store", "vision"]
