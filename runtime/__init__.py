"""MXNet's API on a maintained runtime: `import runtime as mx`.

Modules load on first use. Imports inside the package are all relative, so it works under any name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .core.compat.dialect import dialect as _dialect
from .core.support.lazy_imports import lazy_members as _lazy_members

if TYPE_CHECKING:  # A type checker cannot follow the lazy loading below.
    from . import autograd, gluon, image, io, lr_scheduler, metric, optimizer
    from . import initializer as init
    from . import module as mod
    from . import ndarray as nd
    from . import numpy as np
    from . import numpy_extension as npx
    from . import symbol as sym
    from .context import Context, cpu, gpu

_MODULE_ALIASES = {
    "device": "context",
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}
_MEMBERS = {
    "attribute": "AttrScope",
    "base": "MXNetError",
    "context": "Context Device cpu cpu_pinned current_context current_device gpu",
    "util": """is_np_array is_np_default_dtype is_np_shape np_array np_shape set_np_shape use_np use_np_array
    use_np_shape""",
}
_HOME_OF = {name: module for module, names in _MEMBERS.items() for name in names.split()}

_MODULES = """amp attribute autograd base callback context contrib engine error executor executor_manager
gluon image initializer io kvstore libinfo library log lr_scheduler metric model module monitor name ndarray
numpy numpy_extension onnx operator optimizer profiler random recordio registry rnn rtc runtime symbol
test_utils util visualization"""

__all__ = ["use_dialect"]
__all__ += [*_MODULES.split(), *_MODULE_ALIASES.keys() - {"device"}, *_HOME_OF]

_member, __dir__ = _lazy_members(globals(), _HOME_OF, _MODULE_ALIASES)


def use_dialect(version: str = "1.9", strict: bool = False) -> None:
    """Choose whose rules apply where MXNet versions conflict. With `strict`, refuse what it refuses."""
    _dialect.select(version, strict)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return {"1.9": "1.9.1", "2.0-dev": "2.0.0"}.get(_dialect.version, f"{_dialect.version}.0")
    return _member(name)
