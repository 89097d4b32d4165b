"""Noticing programs that run, but not as their authors think. All of it is idle unless a recorder is on."""

from .reads import mode_read
from .training import trainer_stepped

__all__ = ["mode_read", "trainer_stepped"]
