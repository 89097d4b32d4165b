"""`mx.viz`: a symbol as a table or as a Graphviz graph. Both show what they can of a broken model."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import graphviz
from numpy.typing import DTypeLike

from .core.errors import BadArgument, DtypeConflict, ShapeConflict, Unsupported
from .core.formats.dot import lay_out
from .core.formats.files import PathLike, replacing
from .core.ir.dtypes import as_dtype
from .core.ir.graph import Graph, Node, Value
from .core.shapes.declarations import Declaration, as_declared
from .core.shapes.scope import Scope, solve
from .core.shapes.solver import Default, Solver
from .symbol import Symbol
from .symbol.inference import by_name, open_shape

__all__ = ["plot_network", "print_summary"]

LAYOUT_SECONDS = 120
_WEIGHT_ENDINGS = ("weight", "bias", "gamma", "beta", "_mean", "_var", "alpha", "parameters")
_SHOWN_ATTRIBUTES = ("kernel", "stride", "num_filter", "num_hidden", "pool_type", "act_type", "op_type")
_INPUT, _WEIGHTED, _PLAIN, _FAILED = "#d4efe7", "#d4e7f2", "#ffffff", "#f5c8a6"


class _Solved:
    """A symbol's graph, with whatever can be inferred of it. `conflict` is where inference had to stop."""

    def __init__(
        self,
        symbol: Symbol,
        shapes: Mapping[str, Sequence[int]] | None,
        dtypes: Mapping[str, DTypeLike] | None,
    ) -> None:
        if not isinstance(symbol, Symbol):
            raise TypeError(
                f"mx.viz takes a Symbol, not a {type(symbol).__name__}; call a block on mx.sym.var('data')"
            )
        self.graph: Graph = symbol._graph
        shapes, dtypes = by_name(self.graph, (), shapes or {}), by_name(self.graph, (), dtypes or {})
        known = {}
        for value in self.graph.inputs:
            declared, name = as_declared(value.node), value.name
            shape = open_shape(shapes[name]) if name in shapes else declared.shape
            known[value.node] = Declaration(
                shape, as_dtype(dtypes[name]) if name in dtypes else declared.dtype
            )
        self.scope = Scope(solver=Solver(check_dtypes=False))
        self.conflict: ShapeConflict | DtypeConflict | None = None
        try:
            solve(self.graph, known, self.scope)
            if shapes:
                self.scope.settle([self.scope.types[value] for value in self.graph.inputs], Default.BROADCAST)
        except (ShapeConflict, DtypeConflict) as error:
            self.conflict = error

    def is_weight(self, node: Node) -> bool:
        return node.is_variable and (node.name.endswith(_WEIGHT_ENDINGS) or "__wd_mult__" in node.attrs)

    def has_failed(self, node: Node) -> bool:
        return self.conflict is not None and self.conflict.fields.get("node") == node.id

    def sizes(self, value: Value) -> tuple[int | None, ...] | None:
        return self.scope.types[value].sizes if value in self.scope.types else None

    def shape_text(self, value: Value) -> str:
        """Without the batch axis, as MXNet writes it."""
        sizes = self.sizes(value)
        return "?" if sizes is None else "x".join("?" if size is None else str(size) for size in sizes[1:])

    def dtype_text(self, value: Value) -> str:
        dtype = self.scope.types[value].dtype.value if value in self.scope.types else None
        return "?" if dtype is None else dtype.name


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each op with its output shape, its count of learned parameters and the ops before it.

    `positions` are where the columns end, as fractions of `line_length` or in characters.
    """
    solved = _Solved(symbol, shape, None)
    ends = [int(each * line_length if positions[-1] <= 1 else each) for each in positions]

    def print_row(*cells: object) -> None:
        line = ""
        for cell, end in zip(cells, ends):
            line = f"{line}{_readable(str(cell))}"[: end - 1].ljust(end)
        print(line.rstrip())

    print("_" * line_length)
    print_row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    print("=" * line_length)
    counted: dict[Value, int | None] = {}
    labels = {each.node for each in solved.graph.inputs if each.name.endswith("label")}  # MXNet omits them.
    rows = [node for node in solved.graph.order if not solved.is_weight(node) and node not in labels]
    shown = set(rows)
    for node in rows:
        weights = [
            each for each in node.inputs if solved.is_weight(each.node) and each not in solved.graph.auxiliary
        ]
        counts = {each: _count(solved.sizes(each)) for each in weights}
        counted |= counts
        earlier = [each.node.name for each in node.inputs if each.node in shown] or [""]
        output = "fails here" if solved.has_failed(node) else solved.shape_text(Value(node)) if shape else ""
        print_row(f"{node.name}({node.op.name})", output, _sum_text(list(counts.values())), earlier[0])
        for name in earlier[1:]:
            print_row("", "", "", name)
        print(("=" if node is rows[-1] else "_") * line_length)
    print(f"Total params: {_sum_text(list(counted.values()))}")
    print("_" * line_length)
    if solved.conflict:
        print(*map(_readable, str(solved.conflict).splitlines()), sep="\n")


def _count(sizes: Sequence[int | None] | None) -> int | None:
    return None if sizes is None or None in sizes else math.prod(sizes)  # type: ignore[arg-type]


def _sum_text(counts: list[int | None]) -> str:
    known = sum(filter(None, counts))
    return str(known) if None not in counts else f"{known}+?" if known else "?"


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Sequence[int]] | None = None,
    dtype: Mapping[str, DTypeLike] | None = None,
    node_attrs: Mapping[str, object] | None = None,
    hide_weights: bool = True,
) -> graphviz.Digraph:
    """One box for each op. With `shape` or `dtype`, edges say what they carry."""
    solved = _Solved(symbol, shape, dtype)
    dot = Drawing(
        name=title, format=save_format, graph_attr={"ranksep": "0.25"}, edge_attr={"fontsize": "10"}
    )
    given = {key: str(value) for key, value in (node_attrs or {}).items()}
    ids: dict[Node, str] = {}
    taken: set[str] = set()
    for node in solved.graph.order:
        if hide_weights and solved.is_weight(node):
            continue
        # An edge would read a colon as a port, and two ops may share a name.
        is_usable = node.name not in taken and node.name.replace("-", "_").replace(".", "_").isidentifier()
        ids[node] = node.name if is_usable else f"#{len(ids)}"
        taken.add(node.name)
        look = {
            "shape": "oval" if node.is_variable else "box",
            "style": "filled",
            "fillcolor": _fill(solved, node),
        }
        dot.node(ids[node], **{"label": _label(solved, node), "fontsize": "11"} | look | given)
        for value in node.inputs:
            facts = [solved.shape_text(value)] * bool(shape) + [f"({solved.dtype_text(value)})"] * bool(dtype)
            if value.node in ids:
                dot.edge(ids[value.node], ids[node], " " + " ".join(facts) if facts else None)
    if solved.conflict:
        dot.attr(label=_text(str(solved.conflict).splitlines()))
    return dot


def _fill(solved: _Solved, node: Node) -> str:
    if solved.has_failed(node):
        return _FAILED
    return (
        _INPUT
        if node.is_variable
        else _WEIGHTED
        if any(solved.is_weight(v.node) for v in node.inputs)
        else _PLAIN
    )


def _label(solved: _Solved, node: Node) -> str:
    spelled = {} if node.is_variable else node.op.spelled()
    settings = [f"{key}={spelled[key]}" for key in _SHOWN_ATTRIBUTES if key in spelled]
    lines = [node.name] if node.is_variable else [node.name, node.op.name, " ".join(settings)]
    return _text([*filter(None, lines), *["fails here"] * solved.has_failed(node)])


def _readable(text: str) -> str:
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def _text(lines: Sequence[str]) -> str:
    readable = map(_readable, lines)
    return graphviz.nohtml("\\n".join(line.replace("\\", "\\\\").replace("&", "&amp;") for line in readable))


class Drawing(graphviz.Digraph):
    """A `Digraph` that renders with the Graphviz inside pygraphviz, and so needs no `dot` program."""

    filename: str
    directory: str

    def pipe(
        self,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: bool | int | None = None,
        quiet: bool = False,
        *,
        engine: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        if neato_no_op:
            raise Unsupported(
                "neato_no_op is not supported; use graphviz.Source(dot.source) with a system Graphviz"
            )
        spelled = ":".join(
            filter(None, [format or self.format, renderer or self.renderer, formatter or self.formatter])
        )
        picture = lay_out(self.source, spelled, LAYOUT_SECONDS, engine or self.engine)
        return picture.decode(encoding) if encoding else picture

    def save(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        *,
        skip_existing: bool | None = False,
    ) -> str:
        """Write the DOT source, whole or not at all."""
        self.filename = self.filename if filename is None else os.fspath(filename)
        self.directory = self.directory if directory is None else os.fspath(directory)
        path = self.filepath
        if not (skip_existing and os.path.exists(path)):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with replacing(path) as stream:
                stream.write(self.source.encode(self.encoding))
        return path

    def render(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *options: Any,
        outfile: PathLike | None = None,
        quiet_view: bool = False,
        overwrite_source: bool = False,
        raise_if_result_exists: bool = False,
        **named: Any,
    ) -> str:
        if outfile is not None:
            format, filename = (
                format or Path(outfile).suffix[1:].lower(),
                filename or Path(outfile).with_suffix(".gv"),
            )
        source = self.save(filename, directory=directory, skip_existing=None)
        result = os.path.join(self.directory, outfile) if outfile else f"{source}.{format or self.format}"
        if raise_if_result_exists and os.path.exists(result):
            raise graphviz.FileExistsError(f"{result} exists")
        if os.path.abspath(result) == os.path.abspath(source) and not overwrite_source:
            raise BadArgument(f"{result} would overwrite its own source; pass overwrite_source=True")
        picture = self.pipe(format, *options, **named)
        with replacing(result) as stream:
            stream.write(picture)
        if cleanup:
            os.remove(source)
        if view or quiet_view:
            with contextlib.suppress(FileNotFoundError):  # A machine without a viewer still gets the file.
                graphviz.view(result, quiet=quiet_view)
        return result
