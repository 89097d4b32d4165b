"""Turning a log into findings. Each module holds the rules for one topic."""

from . import (  # noqa: F401
    checkpoints,
    devices,
    dialects,
    divergences,
    elsewhere,
    initialization,
    kinds,
    old_numpy,
    shapes,
    silent,
    staleness,
    structure,
    training,
    values,
)
from .finding import Edit, Finding, Fix, Mark
from .rules import UNEXPLAINED, diagnose

__all__ = ["UNEXPLAINED", "Edit", "Finding", "Fix", "Mark", "diagnose"]
