"""Monitors that gather evidence of silent mistakes while a script runs. They are idle without a recorder."""

from .data import data_watch
from .traced_reads import mode_read
from .training import checkpoint_used, gradients_given, optimizer_made, optimizer_steps, recording_begins

__all__ = [
    "checkpoint_used",
    "data_watch",
    "gradients_given",
    "mode_read",
    "optimizer_made",
    "optimizer_steps",
    "recording_begins",
]
