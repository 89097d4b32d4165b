"""Serializing a graph with the `onnx` package, and running the result with `onnxruntime`."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from ..errors import BadArgument, Unsupported
from ..export.sizes import varies
from .builder import OPSET, Body, Builder, Step
from .terms import Term

IR_VERSION = 8
MAX_BYTES = 2**31 - 2**24  # Protobuf holds 2 GiB.


def package(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Unsupported(f"the package {name} is needed: pip install 'hybridviz[onnx]'") from None


def serialized(builder: Builder, axis_names: Mapping[int, str] | None = None) -> bytes:
    """The model, without what no output needs. `axis_names` names Sizes, by their ids."""
    onnx, needed = package("onnx"), builder.body.prune()
    arrays = {name: array for name, array in builder.constants.items() if name in needed}
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        raise Unsupported(f"the weights take {size / 2**30:.1f} GiB, and an ONNX file holds less than 2")
    model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="hybridviz")
    model.opset_import.add(domain="", version=OPSET)
    try:
        _Writer(onnx, axis_names or {}).fill(model.graph, builder.body, "model")
    except UnicodeEncodeError as error:
        raise BadArgument(f"the name {error.object!a} is not valid Unicode, which ONNX needs") from None
    for name, array in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    content: bytes = model.SerializeToString()
    return content


class _Writer:
    def __init__(self, onnx: ModuleType, axis_names: Mapping[int, str]) -> None:
        self._onnx, self._axis_names = onnx, axis_names

    def fill(self, graph: Any, body: Body, name: str) -> Any:
        graph.name = name
        graph.input.extend(map(self._described, body.inputs))
        graph.node.extend(map(self._node, body.steps))
        graph.output.extend(map(self._described, body.outputs))
        return graph

    def _described(self, term: Term) -> Any:
        helper = self._onnx.helper
        shape = term.shape and [self._axis_names.get(id(n)) if varies(n) else int(n) for n in term.shape]
        return helper.make_tensor_value_info(term.name, helper.np_dtype_to_tensor_dtype(term.dtype), shape)

    def _node(self, step: Step) -> Any:
        name = step.outputs[0]
        attributes = {key: self._attribute(item, f"{name}.{key}") for key, item in step.attributes.items()}
        return self._onnx.helper.make_node(step.kind, step.inputs, step.outputs, name, **attributes)

    def _attribute(self, item: object, name: str) -> object:
        if isinstance(item, Body):
            return self.fill(self._onnx.GraphProto(), item, name)
        if isinstance(item, np.dtype):
            return self._onnx.helper.np_dtype_to_tensor_dtype(item)
        return int(item) if isinstance(item, bool) else item


class OnnxRuntimeError(Exception):
    """ONNX Runtime refused a model or its inputs. Its own errors share no base class."""


def session_for(content: bytes) -> Callable[[Mapping[str, np.ndarray]], list[np.ndarray]]:
    """A function that runs a model on the CPU, with as many threads as `OMP_NUM_THREADS` allows."""
    runtime = package("onnxruntime")
    options, threads = runtime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.log_severity_level = 4  # Failures are raised.
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # Spinning threads would take the cores from our own kernels, and from other sessions.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise OnnxRuntimeError(_reason(error)) from None

    def run(feeds: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return list(session.run(None, feeds))
        except Exception as error:
            raise OnnxRuntimeError(_reason(error)) from None

    return run


def _reason(error: Exception) -> str:
    return str(error).split(" : ", 3)[-1].strip()
