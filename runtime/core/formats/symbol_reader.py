"""Reading symbol JSON, as written by MXNet 0.8 to 2.0."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ..errors import BadArgument, BadFile, Unsupported
from ..ir.attributes import Shape, reader_for
from ..ir.dtypes import dtype_of_code
from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import REGISTRY, Op, lookup
from ..ops.control_flow import WithSubgraphs
from ..ops.custom import Opaque
from ..ops.fused_products import FusedProduct
from ..ops.quantized_regions import QUANTIZED_REGIONS
from .files import PathLike, read_bytes, recognise

# Old files spell these without the double underscores that mark a user's attribute.
BARE_USER_ATTRIBUTES = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")
MAX_BYTES = 1 << 28
MAX_NESTING = 32
MAX_EXTRA_OUTPUTS = 1 << 18  # beyond one for each node, which the size of the file vouches for
UNSTAMPED = 800

Entry = Mapping[str, Any]


@dataclass
class _File:
    """What holds for a graph and all of its subgraphs."""

    version: int
    numpy_shapes: bool
    extra_outputs: int = 0


def load(path: PathLike) -> list[Value]:
    return parse(read_bytes(path, MAX_BYTES), os.fspath(path))


def parse(content: bytes | str, source: str = "the symbol JSON") -> list[Value]:
    """The outputs of the graph in `content`."""
    if not isinstance(content, bytes | str):
        raise BadArgument(f"symbol JSON is a string, not a {type(content).__name__}")
    try:
        document = json.loads(content.removeprefix("\ufeff") if isinstance(content, str) else content)
        stamp = document.get("attrs", {}) if isinstance(document, dict) else {}
        version = int(stamp.get("mxnet_version", ["int", UNSTAMPED])[1])
        return _GraphReader(document, _File(version, bool(stamp.get("is_np_shape", ["int", 0])[1])), 0).heads
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        seems = recognise(content if isinstance(content, bytes) else content.encode(errors="replace"))
        problem = f"it is {seems}" if seems and not seems.startswith("JSON") else _json_problem(error)
    except RecursionError:
        problem = "it is nested too deeply"
    except (BadArgument, BadFile) as error:
        problem = str(error)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"an entry is missing or malformed ({type(error).__name__}: {error})"
    raise BadFile(f"{source}: not a symbol file that can be read: {problem}", file=source)


def _json_problem(error: ValueError) -> str:
    is_cut = isinstance(error, json.JSONDecodeError) and error.doc.count("{") > error.doc.count("}")
    return f"not valid JSON{', and it seems to be cut short' * is_cut}: {error}"


class _GraphReader:
    def __init__(self, document: object, file: _File, depth: int) -> None:
        if not isinstance(document, dict) or not document.get("nodes") or not document.get("heads"):
            raise BadFile('it has no "nodes" or no "heads"')
        if depth > MAX_NESTING:
            raise BadFile(f"its subgraphs are nested more than {MAX_NESTING} deep")
        self._file, self._depth = file, depth
        self.nodes: list[Node] = []
        self._outputs_used: Counter[int] = Counter()
        for edge in [*document["heads"], *(edge for entry in document["nodes"] for edge in entry["inputs"])]:
            self._outputs_used[edge[0]] = max(self._outputs_used[edge[0]], edge[1] + 1)
        for entry in document["nodes"]:
            self.nodes.append(self._node(entry))
        self.heads = [self._edge(edge, "a head") for edge in document["heads"]]
        self.variables = [Value(node) for node in self.nodes if node.is_variable]

    def _edge(self, edge: Sequence[int], reader: str) -> Value:
        if not 0 <= edge[0] < len(self.nodes):
            raise BadFile(f"{reader} reads node {edge[0]}, which is out of range or comes later (a cycle)")
        node = self.nodes[edge[0]]
        if not 0 <= edge[1] < node.op.output_count:
            raise BadFile(f"{reader} reads output {edge[1]} of {node.name!r}, which is out of range")
        return Value(node, int(edge[1]))

    def _node(self, entry: Entry) -> Node:
        name, (settings, attrs) = entry["name"], _split_attributes(entry)
        if not isinstance(name, str) or not isinstance(entry["op"], str):
            raise BadFile(f"the name and the op of node {len(self.nodes)} must be strings")
        if entry["op"] == "null":
            return Node(self._variable(name, attrs), (), name, attrs=attrs)
        inputs = [self._edge(edge, repr(name)) for edge in entry["inputs"]]
        try:
            op = self._op(entry, settings)
        except (Unsupported, BadArgument) as error:
            op = self._opaque(entry, settings, f"{name}: {error}")
        self._file.extra_outputs += max(op.output_count - 1, 0)
        if self._file.extra_outputs > MAX_EXTRA_OUTPUTS:
            raise BadFile(f"{name!r} claims {op.output_count} outputs, which is too many")
        if op.variadic and not inputs and not isinstance(op, Opaque):
            raise BadFile(f"{name!r} has no inputs")
        missing = () if op.variadic else op.input_names()[len(inputs) :]
        if missing and missing == op.auxiliary_names():  # Files up to 0.8 leave these out.
            inputs += [Value(Node(Variable(), (), f"{name}_{each}")) for each in missing]
        _hand_down(attrs, dict(zip(op.input_names(), inputs)))
        return Node(op, inputs, name, attrs=attrs)

    def _variable(self, name: str, attrs: Mapping[str, str]) -> Variable:
        shape = cast(Shape | None, reader_for(Shape | None)(attrs.get("__shape__")))
        if shape and min(shape) < -1:
            raise BadFile(f"{name!r} claims the shape {shape}")
        unknown = (-1,) if self._file.numpy_shapes else (0, -1)
        sizes = [None if size in unknown else size for size in shape or ()]
        has_rank = shape is not None and (bool(shape) or self._file.numpy_shapes)
        return Variable(
            shape=tuple(sizes) if has_rank else None, dtype=dtype_of_code(int(attrs.get("__dtype__", -1)))
        )

    def _op(self, entry: Entry, settings: dict[str, str]) -> Op:
        cls = lookup(entry["op"])
        if cls.name in QUANTIZED_REGIONS and settings.get("quantized", "").lower() in ("true", "1"):
            (document,) = entry["subgraphs"]
            inner = _GraphReader(document, self._file, self._depth + 1)
            body = Graph(inner.heads, inner.variables)
            return QUANTIZED_REGIONS[cls.name].of(body, len(entry["inputs"]), settings)
        if issubclass(cls, FusedProduct) and "subgraphs" in entry:
            settings = settings | {"stored_subgraphs": json.dumps(entry["subgraphs"])}
        if issubclass(cls, WithSubgraphs):
            return self._with_subgraphs(cls, entry, settings)
        if cls.name in ("argmax", "argmin") and self._file.version < 905 and settings.get("axis") == "-1":
            return cls(**settings | {"axis": "None"})  # It meant all axes until 0.9.5.
        return cls(**settings)

    def _with_subgraphs(self, cls: type[WithSubgraphs], entry: Entry, settings: dict[str, str]) -> Op:
        count, documents = len(entry["inputs"]), entry.get("subgraphs", ())
        attributes, wiring = cls.read_wiring({**entry.get("attrs", {}), **settings}, count)
        if len(documents) != len(wiring):
            raise BadFile(f"{entry['name']!r} takes {len(wiring)} subgraphs, not {len(documents)}")
        graphs = []
        for document, feeds in zip(documents, wiring):
            inner = _GraphReader(document, self._file, self._depth + 1)
            variables, graph = inner.variables, Graph(inner.heads)
            fits = len(variables) == len(feeds) and all(0 <= index < count for index in feeds)
            if not fits or not set(graph.inputs) <= set(variables):
                raise BadFile(f"the variables in a subgraph of {entry['name']!r} do not match its inputs")
            inputs = [Value(Node(Variable(), (), f"input{index}")) for index in range(count)]
            for index, variable in zip(feeds, variables):
                inputs[index] = variable
            twins = graph.rewrite(replacing={v: inputs[index] for index, v in zip(feeds, variables)})
            graphs.append(Graph([twins[value] for value in inner.heads], inputs))
        return cls(graphs=tuple(graphs), **attributes)

    def _opaque(self, entry: Entry, settings: dict[str, str], problem: str) -> Opaque:
        known = REGISTRY.get(entry["op"])
        states = [index for index, edge in enumerate(entry["inputs"]) if edge[2:] and edge[2]]
        if known and known.auxiliary:
            states = [index for index, name in enumerate(known.inputs) if name in known.auxiliary]
        return Opaque(
            kind=entry["op"],
            count=max(self._outputs_used[len(self.nodes)], 1),
            problem=problem,
            settings=tuple(settings.items()),
            stored_subgraphs=json.dumps(entry["subgraphs"]) if "subgraphs" in entry else None,
            states=tuple(states),
        )


def _split_attributes(entry: Entry) -> tuple[dict[str, str], dict[str, str]]:
    """The op's settings, and the user's attributes."""
    settings: dict[str, str] = {}
    attrs: dict[str, str] = {}
    for section in ("param", "attr", "attrs"):
        for key, value in entry.get(section, {}).items():
            is_users = entry["op"] == "null" or (section == "attr" and "param" in entry)
            is_users |= key.startswith("__") or key.endswith(BARE_USER_ATTRIBUTES)
            (attrs if is_users else settings)[f"__{key}__" if key in BARE_USER_ATTRIBUTES else key] = str(
                value
            )
    return settings, attrs


def _hand_down(attrs: dict[str, str], inputs: Mapping[str, Value]) -> None:
    """Old files give an op `weight_lr_mult` to mean the `lr_mult` of its input `weight`."""
    for key in [key for key in attrs if key.endswith(BARE_USER_ATTRIBUTES)]:
        kind = next(each for each in BARE_USER_ATTRIBUTES if key.endswith(each))
        if (value := inputs.get(key.removesuffix(f"_{kind}"))) and value.node.is_variable:
            value.node.attrs[f"__{kind}__"] = attrs.pop(key)
