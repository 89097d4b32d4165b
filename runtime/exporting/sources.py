"""Preparing a block or a Symbol for export: its graph, weights and example inputs."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .. import autograd
from ..core import record
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, ShapeConflict, Unsupported, suggestion
from ..core.execute.run import program_for
from ..core.export.axes import Shapes
from ..core.export.loss_heads import without_labels, without_losses
from ..core.export.model import Model
from ..core.formats import params as param_files
from ..core.grad_mode import grad_mode
from ..core.ir.dtypes import FLOAT32
from ..core.ir.graph import Graph, Node, Value
from ..core.passes.specialize import specialize
from ..core.shapes.cells import shape_text
from ..core.shapes.declarations import Declaration, as_declared
from ..core.shapes.scope import Scope, solve
from ..core.trace.plan import FinishedTrace
from ..core.trace.pytrees import unflatten
from ..frontend.namespace import namespace_for
from ..gluon import calls
from ..gluon.base_block import Block
from ..gluon.cached_graphs import Arguments
from ..gluon.hybrid_block import HybridBlock
from ..gluon.symbol_block import SymbolBlock
from .example_inputs import is_weight
from .tracing import Calling, trace_of

Arrays = Mapping[str, np.ndarray]


Mode = Literal["predict", "train", "record"]


@dataclass(frozen=True)
class BlockTrace:
    """The traced block, with its arguments, that a `Source` was made from.

    `again` traces it afresh, on other arrays or in another mode.
    """

    block: Block
    arguments: Arguments
    finished: FinishedTrace
    solve_unguarded: Callable[[Shapes], Scope]
    again: Callable[[Arrays, Mode | None], Source]
    is_training: bool
    updates: Mapping[Value, Value]  # the new value of each variable that its code assigns to


@dataclass(frozen=True)
class Source:
    """A model to export. `run` gives our own results, for arrays by the names of the inputs.

    `is_graph` says that it runs a stored graph, and not the Python that the graph was made from. `is_cut`
    says that its outputs are not the model's own. `frozen` names weights that a Module does not train.
    """

    model: Model
    run: Callable[[Arrays], list[np.ndarray]]
    examples: Arrays
    is_graph: bool
    trace: BlockTrace | None = None
    is_cut: bool = False
    frozen: Collection[str] = ()
    dropped: Sequence[str] = ()  # losses that are left out, with the labels that they need


def of_block(
    block: Block,
    args: Sequence[object],
    kwargs: Mapping[str, object] | None = None,
    is_inner: bool = False,
    for_training: bool = False,
    mode: Mode | None = None,
) -> Source:
    """What `block(*args, **kwargs)` computes in inference. Arguments that are not arrays are frozen.

    `is_inner` says that the arguments have already been through a `__call__` of the block's own. Unless it
    is `for_training`, an `autograd.Function` is just its forward. A `mode` has it traced afresh.
    """
    arguments = Arguments(block, args, dict(kwargs or {}))
    call = functools.partial(Block.__call__, block) if is_inner else block.__call__
    is_direct = is_inner or type(block).__call__ is Block.__call__
    with autograd.record() if mode == "record" else autograd.pause(train_mode=mode == "train"):
        traceable = block if is_direct and isinstance(block, HybridBlock) else Calling(call)
        finished, updates = trace_of(block, traceable, arguments, mode is not None, for_training)
    inputs = {value.name: value for value in finished.inputs}
    declarations, device = arguments.signature().declarations, arguments.device
    listed = {param: name for name, param in block.collect_params().items()}
    weights = {}
    for value, source in zip(finished.graph.inputs[len(inputs) :], finished.bindings):
        tensor = source if isinstance(source, Tensor) else source._stored(device)
        weights[value] = listed.get(source, value.name), tensor.to_host()

    def solved(trace: FinishedTrace, shapes: Shapes) -> Scope:
        pairs = zip(declarations, shapes.values())
        scope = trace.solve([dataclasses.replace(d, shape=n, earlier=None) for d, n in pairs], device, False)
        scope.settle(scope.open_types())
        return scope

    def as_arguments(arrays: Arrays) -> tuple[Sequence[object], dict[str, object]]:
        given = [
            namespace_for(False, numpy).wrap(Tensor.from_host(arrays[name], device))
            for name, numpy in zip(inputs, arguments.is_numpy)
        ]
        return unflatten(arguments.skeleton, given)

    def run(arrays: Arrays) -> list[np.ndarray]:
        args, kwargs = as_arguments(arrays)
        with autograd.pause(), record.paused():
            return [each._handle.to_host() for each in calls.facades_in(call(*args, **kwargs))]

    def again(arrays: Arrays, mode: Mode | None) -> Source:
        args, kwargs = as_arguments(arrays)
        return of_block(block, args, kwargs, is_inner, for_training, mode)

    outputs = finished.graph.outputs[: len(finished.graph.outputs) - len(finished.written)]
    if not outputs:
        raise Unsupported(f"cannot export {type(block).__name__}: it returns no array")
    examples = {name: tensor.to_host() for name, tensor in zip(inputs, arguments.tensors)}
    shapes = {name: array.shape for name, array in examples.items()}
    model = Model(outputs, inputs, shapes, weights, functools.partial(solved, finished), finished.guards)
    unguarded = copy.copy(finished)
    unguarded.guards = []
    solve_unguarded, is_training = functools.partial(solved, unguarded), mode in ("train", "record")
    trace = BlockTrace(block, arguments, finished, solve_unguarded, again, is_training, updates)
    return Source(model, run, examples, isinstance(block, SymbolBlock), trace)


def merged_by_name(graph: Graph) -> Graph:
    """Variables of one name are one input."""
    first: dict[str, Value] = {}
    twins = graph.rewrite(replacing={value: first.setdefault(value.name, value) for value in graph.inputs})
    return Graph([twins[value] for value in graph.outputs])


def of_symbol(
    graph: Graph,
    arrays: Arrays,
    shapes: Shapes,
    dtypes: Mapping[str, np.dtype],
    examples: Arrays | None = None,
) -> Source:
    """`arrays` are the weights, and `shapes` those of the inputs. Other variables get theirs by inference."""
    names = [value.name for value in graph.inputs]
    if stray := next((name for name in shapes if name not in names), None):
        raise BadArgument(f"the graph has no input {stray!r}.{suggestion(stray, names)}", argument=stray)
    whole = without_labels(merged_by_name(graph))
    graph = without_losses(whole, lambda value: value.name in {*shapes, *arrays} or is_weight(whole, value))
    variables = {value.name: value for value in graph.inputs}
    shapes = {name: shape for name, shape in shapes.items() if name in variables}
    weights = {
        value: (name, arrays[name]) for name, value in variables.items() if name in arrays.keys() - shapes
    }

    pinned: dict[Node, Declaration] = {}  # weights that have no array keep the shapes of the first solution

    def solved(given: Shapes) -> Scope:
        known = pinned | {
            value.node: Declaration(array.shape, array.dtype) for value, (_, array) in weights.items()
        }
        for name, shape in given.items():
            node = variables[name].node
            known[node] = Declaration(shape, dtypes.get(name) or as_declared(node).dtype)
        scope = solve(graph, known, Scope())
        for value in graph.inputs:
            if scope.types[value].dtype.value is None:
                scope.observe(value, Declaration(dtype=dtypes.get(value.name, FLOAT32)), "assumed")
        scope.settle([*(scope.types[value] for value in graph.inputs), *scope.open_types()])
        if lost := next((value for value in graph.inputs if not scope.types[value].is_known), None):
            found = shape_text(scope.types[lost].sizes)
            raise ShapeConflict(
                f"the shape of {lost.name!r} is needed: all that is known is {found}", input=lost.name
            )
        for value in graph.inputs if not pinned else ():
            if value.node not in known and is_weight(graph, value):
                pinned[value.node] = Declaration(scope.types[value].sizes, scope.types[value].dtype.value)
        return scope

    model = Model(graph.outputs, {name: variables[name] for name in shapes}, dict(shapes), weights, solved)
    dropped = [value.name for value in whole.outputs if value not in graph.outputs]
    return Source(model, functools.partial(run_graph, model), examples or {}, True, dropped=dropped)


def run_graph(model: Model, given: Arrays) -> list[np.ndarray]:
    """`given` has the inputs by name, and any other variable that has no array."""
    graph = Graph(model.outputs)
    variables = {value.name: value for value in graph.inputs} | dict(model.inputs)
    with model.aside():
        scope = model.solve({name: array.shape for name, array in given.items()})
        named = {variables[name]: array for name, array in given.items()}
        return evaluated(specialize(graph, scope), scope, model.arrays | named)


def tensors_for(graph: Graph, scope: Scope, arrays: Mapping[Value, np.ndarray]) -> list[Tensor]:
    """Copies on the CPU. A variable without an array, such as a label, is zeros."""
    tensors = []
    for value in graph.inputs:
        if (array := arrays.get(value)) is None:
            array = np.zeros(scope.types[value].sizes or (), scope.types[value].dtype.value)
        tensors.append(Tensor.from_host(array, CPU))
    return tensors


def evaluated(graph: Graph, scope: Scope, arrays: Mapping[Value, np.ndarray]) -> list[np.ndarray]:
    """Our own inference."""
    with grad_mode.using(training=False):
        return [each.to_host() for each in program_for(graph).run(tensors_for(graph, scope, arrays), CPU)]


def chosen_axes(shapes: Shapes, chosen: Mapping[str, Sequence[int]]) -> list[tuple[str, int]]:
    """`chosen` has axes by input. The name "" is the first input."""
    axes = []
    for given, places in chosen.items():
        if (name := given or next(iter(shapes), "")) not in shapes:
            raise BadArgument(f"the model has no input {name!r}; its inputs are {', '.join(shapes)}")
        rank = len(shapes[name])
        if stray := [axis for axis in places if not -rank <= axis < rank]:
            raise BadArgument(f"{name} is {shape_text(shapes[name])}, and has no axis {stray[0]}")
        axes += [(name, axis % rank) for axis in places]
    return axes


def named_arrays(params: object) -> dict[str, np.ndarray]:
    """From a file, a dict, or a list of dicts such as the arguments and the auxiliary states."""
    if isinstance(params, str | os.PathLike):
        params = param_files.load(params)
    groups: Sequence[Any] = params if isinstance(params, list | tuple) else [params]
    if not all(isinstance(group, Mapping) for group in groups):
        raise BadArgument("params must be a file of named arrays, a dict of arrays, or a list of such dicts")
    return {
        name.removeprefix("arg:").removeprefix("aux:"): _on_host(array)
        for group in groups
        for name, array in group.items()
    }


def _on_host(array: object) -> np.ndarray:
    array = array._reduce() if hasattr(array, "_reduce") else array
    return array.asnumpy() if hasattr(array, "asnumpy") else np.asarray(array)
