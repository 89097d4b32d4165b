"""MXNet's API on a maintained runtime: `import runtime as mx`.

Modules load on first use. Imports inside the package are all relative, so it works under any name.
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from .core.dialect import dialect as _dialect

_MODULE_ALIASES = {
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "sym": "symbol",
    "viz": "visualization",
}
_MEMBERS = {
    "attribute": "AttrScope",
    "base": "MXNetError",
    "context": "Context Device cpu cpu_pinned current_context current_device gpu",
    "util": "is_np_array is_np_shape np_array np_shape set_np_shape use_np use_np_array use_np_shape",
}
_HOME_OF = {name: module for module, names in _MEMBERS.items() for name in names.split()}

__all__ = ["autograd", "gluon", "init", "nd", "np", "npx", "random", "sym", "use_dialect"]
__all__ += _HOME_OF


def use_dialect(version: str = "1.9", strict: bool = False) -> None:
    """Choose whose rules apply where MXNet versions conflict. With `strict`, refuse what it refuses."""
    _dialect.select(version, strict)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return {"1.9": "1.9.1", "2.0-dev": "2.0.0"}.get(_dialect.version, f"{_dialect.version}.0")
    if name in _HOME_OF:
        found = getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)
    elif not name.startswith("_") and importlib.util.find_spec(
        module := f".{_MODULE_ALIASES.get(name, name)}", __name__
    ):
        found = importlib.import_module(module, __name__)
    elif name.startswith("_"):
        raise AttributeError(name)
    else:
        from .core.errors import UnknownOperator

        raise UnknownOperator(f"mx.{name} is not supported", op=name)
    globals()[name] = found
    return found
