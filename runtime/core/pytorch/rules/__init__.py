"""How each of our ops is said in PyTorch. One that has no rule, but is a composition, is expanded."""

import importlib
import pkgutil

from .table import RULES

__all__ = ["RULES"]

for _module in pkgutil.iter_modules(__path__):  # Importing one registers its rules.
    importlib.import_module(f"{__name__}.{_module.name}")
