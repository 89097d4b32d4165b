"""The rules that translate each op to PyTorch. A composite op without a rule is expanded."""

import importlib
import pkgutil

from .table import RULES

__all__ = ["RULES"]

for _module in pkgutil.iter_modules(__path__):  # Importing one registers its rules.
    importlib.import_module(f"{__name__}.{_module.name}")
