"""Runs at the start of every Python process under `hybridviz run`, as this folder is on its PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any


def _execute(spec: Any) -> ModuleType:
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_FOLDER = os.path.dirname(os.path.abspath(__file__))
# By path, because the script's own folder may shadow any package name.
_execute(
    importlib.util.spec_from_file_location("_hybridviz_shim", os.path.join(_FOLDER, "_hybridviz_shim.py"))
).attach()

_others = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
if _shadowed := importlib.machinery.PathFinder.find_spec("sitecustomize", _others):
    _execute(_shadowed)
