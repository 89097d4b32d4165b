"""MXNet's experimental tools. The operators and ONNX export work; the rest raise when they are used."""

from typing import Any

from .core import left_out
from .ndarray import contrib as ndarray
from .symbol import contrib as symbol

nd, sym = ndarray, symbol
left_out.fill(globals())


def _export_model(*arguments: Any, **options: Any) -> Any:
    """The older name of `mx.onnx.export_model`."""
    from .onnx import export_model

    return export_model(*arguments, **options)


globals()["onnx"].export_model = _export_model
