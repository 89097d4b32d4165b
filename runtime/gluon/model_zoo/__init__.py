"""The model zoo: standard networks, and the local store of their pretrained weights."""

from . import model_store, vision

__all__ = ["model_store", "vision"]
