"""Opening a `-symbol.json` with its parameters, and naming whatever is wrong with the pair."""

from __future__ import annotations

import difflib
import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from runtime.core import record
from runtime.core.errors import BadArgument, DtypeConflict, MXNetError, ShapeConflict, suggestion
from runtime.core.formats import params, symbol_reader
from runtime.core.ir.graph import Graph, Node
from runtime.core.ir.op import REGISTRY
from runtime.core.ops.custom import Opaque
from runtime.core.shapes.declarations import Declaration, as_declared
from runtime.core.shapes.scope import Scope, solve
from runtime.core.shapes.solver import Solver

from ..errors import InputError
from .parameters import PARAMETER_SLOTS, looks_learned
from .settings import Settings

NO_PARAMS = "none"
MAX_LISTED = 4
_TYPO = 0.92  # how like a known op's name an unknown one must be to count as misspelt

Stored = params.Arrays


class Misfit(InputError):
    """A parameter file does not fit the graph."""

    def __init__(self, file: Path | None, problem: str) -> None:
        self.problem = f"{file} does not fit the graph: {problem}."
        advice = f"Name another with --params FILE, or open the graph alone with --params {NO_PARAMS}."
        super().__init__(f"{self.problem} {advice}")


@dataclass
class Checkpoint:
    """A model file's graph with its parameters.

    `stored` comes from `params_file`. `shapes` are those that the user gave, by the input's name.
    """

    graph: Graph
    symbol_file: Path
    params_file: Path | None
    stored: dict[str, np.ndarray]
    shapes: dict[str, tuple[int, ...]]

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """By the names of the graph's variables."""
        return {bare_name(name): array for name, array in self.stored.items()}

    def give_shapes(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes = _given_shapes(self, shapes)

    def is_parameter(self, variable: Node) -> bool:
        name = variable.name
        return name in self.arrays or looks_learned(name) or "__wd_mult__" in variable.attrs

    def declaration(self, variable: Node) -> Declaration:
        declared, array = as_declared(variable), self.arrays.get(variable.name)
        if variable.name in self.shapes or not self.is_parameter(variable):
            return Declaration(self.shapes.get(variable.name, declared.shape), declared.dtype)
        shape, dtype = (declared.shape, declared.dtype) if array is None else (array.shape, array.dtype)
        return Declaration(shape, dtype, "parameter")

    def check_arrays_fit(self) -> None:
        """Refuse arrays that conflict with a graph which is sound without them, whatever its input."""
        loaded = {value.node: value.name for value in self.graph.inputs if value.name in self.arrays}
        conflict = self._conflict(
            {node: Declaration(self.arrays[name].shape) for node, name in loaded.items()}
        )
        if conflict and not self._conflict(dict.fromkeys(loaded, Declaration(None))):
            raise Misfit(self.params_file, f"a shape conflicts at {str(conflict).splitlines()[0]}")

    def _conflict(self, known: dict[Node, Declaration]) -> MXNetError | None:
        try:
            with record.paused():
                solve(self.graph, known, Scope(solver=Solver(check_dtypes=False)))
        except (ShapeConflict, DtypeConflict) as error:
            return error
        return None


def params_beside(symbol_file: Path) -> Path | None:
    """The latest epoch."""
    prefix = symbol_file.name.removesuffix(".json").removesuffix("-symbol")
    epochs = {
        int(epoch): path
        for path in symbol_file.parent.glob(f"{glob.escape(prefix)}-*.params")
        if (epoch := path.stem[len(prefix) + 1 :]).isdecimal()
    }
    plain = symbol_file.with_name(f"{prefix}.params")
    return epochs[max(epochs)] if epochs else plain if plain.is_file() else None


def symbol_beside(params_file: Path) -> Path | None:
    prefixes = params_file.stem, re.sub(r"-\d+$", "", params_file.stem)
    files = (params_file.with_name(f"{prefix}-symbol.json") for prefix in prefixes)
    return next(filter(Path.is_file, files), None)


def bare_name(name: str) -> str:
    return name.removeprefix("arg:").removeprefix("aux:")


def read_params(file: Path) -> Stored:
    try:
        return params.load(file)
    except MXNetError as error:
        raise InputError(str(error)) from None


def open_checkpoint(symbol_file: Path, settings: Settings, stored: Stored | None = None) -> Checkpoint:
    """An op that is only unknown to us does not stop this; `unsupported` lists those.

    `stored` is the content of the parameter file, if that has been read.
    """
    is_refused = str(settings.params) == NO_PARAMS
    params_file = None if is_refused else settings.params or params_beside(symbol_file)
    try:
        graph = Graph(symbol_reader.load(symbol_file))
        _check_ops(graph, symbol_file)
    except MXNetError as error:
        raise InputError(str(error)) from None
    if stored is None:
        stored = read_params(params_file) if params_file else {}
    if stored and not isinstance(stored, dict):
        raise Misfit(params_file, "its arrays have no names")
    checkpoint = Checkpoint(graph, symbol_file, params_file, stored if isinstance(stored, dict) else {}, {})
    checkpoint.give_shapes(settings.shapes)
    if params_file:
        _check_complete(checkpoint)
    return checkpoint


def unsupported(graph: Graph) -> list[str]:
    """The kinds of op in `graph` that we cannot solve or run."""
    opaque = (node.op for node in graph.nodes if isinstance(node.op, Opaque))
    return list(dict.fromkeys(dict(op.settings).get("op_type", op.kind) for op in opaque))


def _check_ops(graph: Graph, file: Path) -> None:
    """The reader keeps any op that it cannot make. One with a wrong setting or a typo is damage."""
    seen = set()
    for node in graph.nodes:
        if not isinstance(op := node.op, Opaque) or (op.kind, op.settings) in seen:
            continue
        seen.add((op.kind, op.settings))
        if op.kind in REGISTRY:
            is_damaged = op.stored_subgraphs is None and _has_wrong_setting(op)
        else:
            is_public = not op.kind.startswith("_")  # The others come in families of near names.
            is_damaged = is_public and bool(difflib.get_close_matches(op.kind, REGISTRY, 1, _TYPO))
        if is_damaged:
            raise InputError(f"{file}: {op.problem}")


def _has_wrong_setting(op: Opaque) -> bool:
    try:
        REGISTRY[op.kind](**dict(op.settings))
    except MXNetError as error:
        return isinstance(error, BadArgument)
    return False


def _given_shapes(checkpoint: Checkpoint, shapes: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """A shape without a name is that of `data`, or `data0`, or else the first input not given by name."""
    names = [value.name for value in checkpoint.graph.inputs]
    inputs = [value.name for value in checkpoint.graph.inputs if not checkpoint.is_parameter(value.node)]
    left = [name for name in inputs or names if name not in shapes]
    first = min(left, key=lambda name: (0, name) if name.startswith("data") else (1, ""), default=None)
    if "" in shapes and first is None:
        raise InputError("the graph has no input left for the --shape without a name")
    given = {name or str(first): shape for name, shape in shapes.items()}
    if stray := next((name for name in given if name not in names), None):
        hint = suggestion(stray, inputs) or f" Its inputs are {_listed(inputs, 10) or 'none'}."
        raise InputError(f"the graph has no input {stray!r}.{hint}")
    return given


def _check_complete(checkpoint: Checkpoint) -> None:
    graph, slots = checkpoint.graph, defaultdict(set)
    for node in graph.nodes:
        for name, value in zip(node.input_names(), node.inputs):
            slots[value].add(name)
    missing = [
        value.name
        for value in graph.inputs
        if value.name not in checkpoint.arrays and value.name not in checkpoint.shapes
        if checkpoint.is_parameter(value.node) and slots[value] and slots[value] <= PARAMETER_SLOTS
    ]
    if missing:
        used = {value.name for value in graph.inputs}
        spare = [name for name in checkpoint.arrays if name not in used]
        problem = f"it is missing {_listed(missing)}" + f", and holds {_listed(spare)} instead" * bool(spare)
        raise Misfit(checkpoint.params_file, problem)


def _listed(names: Sequence[str], limit: int = MAX_LISTED) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit} more" * (len(names) > limit)
