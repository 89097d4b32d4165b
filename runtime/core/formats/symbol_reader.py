"""Reading symbol JSON, as written by MXNet 0.8 to 2.0."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import BadArgument, BadFile, Unsupported
from ..ir.attributes import Shape, reader_for
from ..ir.dtypes import DTYPE_BY_CODE
from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import Op, lookup
from ..ops.control_flow import WithSubgraphs
from ..ops.foreign import Opaque
from .files import PathLike, read_bytes, recognise

# Old files spell these without the double underscores that mark a user's attribute.
BARE_USER_ATTRIBUTES = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")
MAX_OUTPUTS = 1 << 20


def load(path: PathLike) -> list[Value]:
    return parse(read_bytes(path), os.fspath(path))


def parse(content: bytes | str, source: str = "the symbol JSON") -> list[Value]:
    """The outputs of the graph in `content`."""
    try:
        document = json.loads(content)
        numpy_shapes = isinstance(document, dict) and "is_np_shape" in document.get("attrs", {})
        return _GraphReader(document, numpy_shapes).heads
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        seems = recognise(content if isinstance(content, bytes) else content.encode(errors="replace"))
        problem = f"it is {seems}" if seems and not seems.startswith("JSON") else f"not valid JSON: {error}"
    except RecursionError:
        problem = "it is nested too deeply"
    except (BadArgument, BadFile) as error:
        problem = str(error)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        problem = f"an entry is missing or malformed ({type(error).__name__}: {error})"
    raise BadFile(f"{source}: not a symbol file that can be read: {problem}", file=source)


class _GraphReader:
    def __init__(self, document: Any, numpy_shapes: bool) -> None:
        if not isinstance(document, dict) or not {"nodes", "heads"} <= document.keys():
            raise BadFile('it has no "nodes" and "heads"')
        self.numpy_shapes = numpy_shapes
        self.nodes: list[Node] = []
        self._outputs_used: Counter[int] = Counter()
        for edge in [*document["heads"], *(edge for entry in document["nodes"] for edge in entry["inputs"])]:
            self._outputs_used[edge[0]] = max(self._outputs_used[edge[0]], min(edge[1] + 1, MAX_OUTPUTS))
        for entry in document["nodes"]:
            self.nodes.append(self._node(entry))
        self.heads = [self._edge(edge, "a head") for edge in document["heads"]]

    def _edge(self, edge: Sequence[int], reader: str) -> Value:
        if not 0 <= edge[0] < len(self.nodes):
            raise BadFile(f"{reader} reads node {edge[0]}, which is out of range or comes later (a cycle)")
        node = self.nodes[edge[0]]
        if not 0 <= edge[1] < node.op.output_count:
            raise BadFile(f"{reader} reads output {edge[1]} of {node.name!r}, which is out of range")
        return Value(node, int(edge[1]))

    def _node(self, entry: Mapping[str, Any]) -> Node:
        name, (settings, attrs) = str(entry["name"]), _split_attributes(entry)
        if entry["op"] == "null":
            return Node(self._variable(attrs), (), name, attrs=attrs)
        inputs = [self._edge(edge, repr(name)) for edge in entry["inputs"]]
        try:
            op = self._op(lookup(entry["op"]), settings, entry.get("subgraphs", ()), len(inputs))
        except Unsupported as error:
            count, problem = max(self._outputs_used[len(self.nodes)], 1), f"{name}: {error}"
            stored = json.dumps(entry["subgraphs"]) if "subgraphs" in entry else None
            kept = tuple(settings.items())
            op = Opaque(
                kind=entry["op"], count=count, problem=problem, settings=kept, stored_subgraphs=stored
            )
        except BadArgument as error:
            raise BadFile(f"node {name!r}: {error}") from None
        missing = () if op.variadic else op.input_names()[len(inputs) :]
        if missing and missing == op.auxiliary_names():  # Files up to 0.8 leave these out.
            inputs += [Value(Node(Variable(), (), f"{name}_{each}")) for each in missing]
        return Node(op, inputs, name, attrs=attrs)

    def _variable(self, attrs: Mapping[str, str]) -> Variable:
        shape = reader_for(Shape)(attrs["__shape__"]) if attrs.get("__shape__", "None") != "None" else None
        unknown = (-1,) if self.numpy_shapes else (0, -1)
        sizes = [None if size in unknown else size for size in shape or ()]
        has_rank = shape is not None and (bool(shape) or self.numpy_shapes)
        return Variable(
            shape=tuple(sizes) if has_rank else None, dtype=DTYPE_BY_CODE.get(int(attrs.get("__dtype__", -1)))
        )

    def _op(self, cls: type[Op], settings: dict[str, str], subgraphs: Sequence[Any], input_count: int) -> Op:
        if not issubclass(cls, WithSubgraphs):
            return cls(**settings)
        attributes, wiring = cls.read_wiring(settings, input_count)
        if len(subgraphs) != len(wiring):
            raise BadArgument(f"{cls.name} takes {len(wiring)} subgraphs, not {len(subgraphs)}")
        graphs = []
        for document, feeds in zip(subgraphs, wiring):
            inner = _GraphReader(document, self.numpy_shapes)
            variables = [Value(node) for node in inner.nodes if node.is_variable]
            if len(variables) != len(feeds) or not all(0 <= index < input_count for index in feeds):
                raise BadArgument("the variables of a subgraph do not match the node's inputs")
            inputs = [Value(Node(Variable(), (), f"input{index}")) for index in range(input_count)]
            for index, variable in zip(feeds, variables):
                inputs[index] = variable
            twins = Graph(inner.heads).rewrite(
                replacing={v: inputs[index] for index, v in zip(feeds, variables)}
            )
            graphs.append(Graph([twins[value] for value in inner.heads], inputs))
        return cls(graphs=tuple(graphs), **attributes)


def _split_attributes(entry: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """The op's settings, and the user's attributes."""
    settings: dict[str, str] = {}
    attrs: dict[str, str] = {}
    for section in ("param", "attr", "attrs"):
        for key, value in entry.get(section, {}).items():
            is_users = entry["op"] == "null" or (section == "attr" and "param" in entry)
            is_users |= key.startswith("__") or key.endswith(BARE_USER_ATTRIBUTES)
            (attrs if is_users else settings)[key] = str(value)
    return settings, attrs | {f"__{key}__": attrs[key] for key in BARE_USER_ATTRIBUTES if key in attrs}
