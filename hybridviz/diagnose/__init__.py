"""Turning a log into findings. Each module holds the rules for one topic."""

from . import (  # noqa: F401
    checkpoints,
    device_conflicts,
    devices,
    dialects,
    divergences,
    dtype_conflicts,
    elsewhere,
    initialization,
    kinds,
    messages,
    old_numpy,
    records,
    shapes,
    silent,
    staleness,
    structure,
    trainer_steps,
    training,
    values,
)
from .finding import Edit, Finding, Fix, Mark
from .rules import UNEXPLAINED, diagnose

__all__ = ["UNEXPLAINED", "Edit", "Finding", "Fix", "Mark", "diagnose"]
