"""MXNet's experimental tools. Those that are left out raise when they are used."""

from typing import Any

from ..core.compat import left_out
from ..core.support.lazy_imports import lazy_members as _lazy_members
from ..ndarray import contrib as ndarray
from ..symbol import contrib as symbol
from . import io as io
from . import text as text

nd, sym = ndarray, symbol
left_out.fill(globals())
__getattr__, __dir__ = _lazy_members(globals())


def _export_model(*arguments: Any, **options: Any) -> Any:
    """The older name of `mx.onnx.export_model`."""
    from ..onnx import export_model

    return export_model(*arguments, **options)


globals()["onnx"].export_model = _export_model
