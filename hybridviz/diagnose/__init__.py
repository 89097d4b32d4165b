"""Turning a log into findings. Each module holds the rules for one topic, and importing it registers them."""

import importlib
import pkgutil

from .finding import Edit, Finding, Fix, Mark
from .rules import UNEXPLAINED, diagnose

__all__ = ["UNEXPLAINED", "Edit", "Finding", "Fix", "Mark", "diagnose"]

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
