"""Turning a log into findings. Each module holds the rules for one topic."""

from . import (  # noqa: F401
    checkpoints,
    devices,
    dialects,
    divergences,
    initialization,
    kinds,
    old_numpy,
    shapes,
    staleness,
    structure,
    training,
    values,
)
from .finding import Finding, Fix, Mark
from .rules import UNEXPLAINED, diagnose

__all__ = ["UNEXPLAINED", "Finding", "Fix", "Mark", "diagnose"]
