"""Turning a log into findings. Each module holds the rules for one topic."""

from . import checkpoints, dialects, divergences, initialization, kinds, shapes, staleness, structure, values  # noqa: F401
from .finding import Finding, Fix, Mark
from .rules import UNEXPLAINED, diagnose

__all__ = ["UNEXPLAINED", "Finding", "Fix", "Mark", "diagnose"]
