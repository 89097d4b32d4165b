"""Export to ONNX."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..core.errors import BadArgument, Unsupported
from ..core.export.axes import Axis
from ..core.formats import symbol_reader
from ..core.formats.files import PathLike, replacing
from ..core.ir.dtypes import as_dtype
from ..core.ir.graph import Graph
from ..core.onnx import files
from ..core.onnx.builder import OPSET
from ..core.onnx.export import Exported, export
from ..core.onnx.rules import RULES
from ..exporting import sources
from ..exporting.example_inputs import data_inputs, is_weight
from ..frontend.facade import Facade
from ..gluon.base_block import Block

__all__ = ["export_block", "export_model", "get_operator_support"]

_T = TypeVar("_T")
_PerInput = Sequence[_T] | Mapping[str, _T]  # in the order of the inputs, or by name
_Params = PathLike | Mapping[str, object] | Sequence[Mapping[str, object]]


def export_model(
    sym: Facade | PathLike,
    params: _Params,
    in_shapes: _PerInput[Sequence[int]] | None = None,
    in_types: DTypeLike | _PerInput[DTypeLike] = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: _PerInput[Sequence[int | None]] | None = None,
    run_shape_inference: bool = False,
    input_type: DTypeLike | _PerInput[DTypeLike] | None = None,
    input_shape: _PerInput[Sequence[int]] | None = None,
) -> PathLike:
    """Write a Symbol and its parameters, or the files that hold them, as ONNX. Gives `onnx_file_path`.

    Shapes and dtypes are listed in the order of the inputs, or given by name. With `dynamic`, each None in
    `dynamic_input_shapes` is an axis that may vary. `input_type` and `input_shape` are the older names.
    """
    graph, arrays = _graph_of(sym), sources.named_arrays(params)
    names = data_inputs(graph, arrays)
    open_shapes = _by_name(names, dynamic_input_shapes, "dynamic_input_shapes") if dynamic else {}
    if dynamic and dynamic_input_shapes is None:
        raise BadArgument("dynamic=True needs dynamic_input_shapes, with None for each axis that may vary")
    if (in_shapes := in_shapes if input_shape is None else input_shape) is None:
        in_shapes = {name: [1 if n is None else n for n in shape] for name, shape in open_shapes.items()}
    shapes = {name: _shape(shape) for name, shape in _by_name(names, in_shapes, "in_shapes").items()}
    types: Any = in_types if input_type is None else input_type
    types = (
        _by_name(names, types, "in_types")
        if isinstance(types, list | tuple | Mapping)
        else dict.fromkeys(shapes, types)
    )
    for name, shape in open_shapes.items():
        given = shapes.get(name, ())
        if len(shape) != len(given) or any(size not in (None, other) for size, other in zip(shape, given)):
            raise BadArgument(f"dynamic_input_shapes has {tuple(shape)} for {name!r}, but in_shapes {given}")
    left = [value for value in graph.inputs if value.name not in arrays and value.name not in shapes]
    if missing := [value.name for value in left if is_weight(graph, value)]:
        raise BadArgument(f"params lacks {', '.join(missing[:5])}{' and others' * (len(missing) > 5)}")
    axes = [(name, axis) for name, shape in open_shapes.items() for axis, n in enumerate(shape) if n is None]
    source = sources.of_symbol(graph, arrays, shapes, {name: as_dtype(each) for name, each in types.items()})
    exported = export(source.model, axes)
    _write(exported, onnx_file_path, axes, run_shape_inference)
    if verbose:
        print(f"{os.fspath(onnx_file_path)}: {exported.node_count} nodes, opset {OPSET}")
    return onnx_file_path


def export_block(
    block: Block, inputs: object, path: PathLike, dynamic: bool | Mapping[str, Sequence[int]] = True
) -> PathLike:
    """Write what `block` computes for `inputs`, an array or a tuple of arguments, as ONNX. Gives `path`.

    Every axis may vary that can, or none, or those that `dynamic` lists by input. Unlike a Symbol file, a
    block keeps the sizes that it reads from `.shape`.
    """
    if not isinstance(block, Block):
        raise BadArgument(
            f"export_block takes a block, not a {type(block).__name__}; for a Symbol, use export_model"
        )
    source = sources.of_block(block, inputs if isinstance(inputs, tuple) else (inputs,))
    axes = None if dynamic is True else sources.chosen_axes(source.model.shapes, dynamic or {})
    _write(export(source.model, axes), path, axes or [])
    return path


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """The names of the operators that can be exported."""
    if opset_version not in (None, OPSET):
        raise Unsupported(f"opset {opset_version} is not supported: files are written for opset {OPSET}")
    return RULES.supported_names()


def _graph_of(sym: object) -> Graph:
    if isinstance(sym, str | os.PathLike):
        return Graph(symbol_reader.load(sym))
    if not isinstance(graph := getattr(sym, "_graph", None), Graph) or hasattr(sym, "collect_params"):
        raise BadArgument(
            f"sym must be a Symbol or its file, not a {type(sym).__name__}; for a block, use export_block"
        )
    return graph


def _by_name(names: Sequence[str], given: _PerInput[_T] | None, what: str) -> dict[str, _T]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if len(given) > len(names):
        raise BadArgument(f"{what} needs an entry for each input ({', '.join(names)}), but has {len(given)}")
    return dict(zip(names, given))


def _shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple) or not all(
        isinstance(n, int | np.integer) and n > 0 for n in shape
    ):
        raise BadArgument(f"a shape in in_shapes is a tuple of positive sizes, not {shape!r}")
    return tuple(map(int, shape))


def _write(exported: Exported, path: PathLike, wanted: Sequence[Axis], infers_shapes: bool = False) -> None:
    for (name, axis), why in exported.fixed.items():
        if (name, axis) in wanted:
            why = why or "the model takes no other size unless another axis changes too, or none at all"
            warnings.warn(f"axis {axis} of {name} stays fixed: {why}", stacklevel=3)
    content = exported.content
    if infers_shapes:
        content = files.package("onnx").shape_inference.infer_shapes(content).SerializeToString()
    with replacing(path) as stream:
        stream.write(content)
