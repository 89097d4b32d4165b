"""The `-model.json` of `Block.save` and `Block.load`: the tree of blocks, with their graphs."""

from __future__ import annotations

import itertools
import json
import uuid
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from ..core.compat.dialect import dialect
from ..core.errors import BadFile, CheckpointMismatch
from ..core.formats.files import PathLike, read_bytes, replacing
from ..core.ir.graph import Graph, Value
from ..core.trace.pytrees import SLOT, leaves_of
from ..symbol import symbol as symbols
from .block_protocols import BlockLike, GraphCache, is_hybridized
from .loaded_graph import GivenGraph
from .parameter import Parameter
from .portable_graph import Portable, all_nodes

Entry = dict[str, Any]  # a block's JSON object, which also holds its children's


def _key(block: BlockLike, number: int) -> str:
    return f"{type(block).__name__.lower()}{number}"


def _paired(
    block: BlockLike, parent: Entry, numbers: Iterator[int], path: PathLike
) -> list[tuple[BlockLike, Entry]]:
    """Each block of the tree with its entry."""
    key = _key(block, next(numbers))
    if not isinstance(entry := parent.get(key), dict):
        raise CheckpointMismatch(
            f"{path} is of another model: it has no {type(block).__name__} where {block._name} is",
            problem="blocks",
            file=str(path),
        )
    below = (_paired(child, entry, numbers, path) for child in block._children.values())
    return [(block, entry), *itertools.chain.from_iterable(below)]


def _variables(pairs: list[tuple[BlockLike, Entry]]) -> dict[str, Parameter]:
    """The parameters by their names in the file: 1.x's follow their block's, and 2.0's hold an id."""
    unchanged, renamed = {}, {}
    for block, entry in pairs:
        for name, param in block._own_params().items():
            unchanged[name] = param
            if "orig_name" in entry and block._prefix and name.startswith(block._prefix):
                renamed[entry["orig_name"] + name.removeprefix(block._name)] = param
        for key, param in block._reg_params.items():
            if key in entry.get("params", ()):
                renamed[f"{entry['params'][key].replace('-', '_')}_{param.name}"] = param
    moved = set(renamed.values())
    return {name: param for name, param in unchanged.items() if param not in moved} | renamed


def _outline(block: BlockLike, numbers: Iterator[int], ids: Mapping[Parameter, uuid.UUID]) -> Entry:
    key = _key(block, next(numbers))
    entry: Entry = {"hybridized": False}
    if dialect.gluon2:
        entry["params"] = {name: str(ids[param]) for name, param in block._reg_params.items()}
    else:
        children = {child._name: name for name, child in block._children.items()}
        entry |= {"orig_name": block._name, "children": children}
    for child in block._children.values():
        entry |= _outline(child, numbers, ids)
    return {key: entry}


def _has_plain_values(key: object) -> bool:
    """Of the `key_of` some arguments: whether any is neither an array nor None."""
    kind, *members = key if isinstance(key, tuple) else (object,)
    if issubclass(kind, list | tuple):
        return any(map(_has_plain_values, members))
    return bool(members) if kind is dict else kind not in (type(SLOT), type(None))


def _is_whole(graphs: GraphCache | None) -> bool:
    """Whether the block's latest graph can stand in for its Python, whatever the inputs' sizes."""
    if graphs is None or not (latest := graphs.cache.latest):
        return False
    finished = latest[0]
    arguments = next(key[0] for key, each in graphs.cache._traces if each is finished)
    if finished.guards or finished.written or _has_plain_values(arguments):
        return False
    if Portable(finished, latest[2]).frozen:
        return False
    return all(each is SLOT or each is None for each in leaves_of(latest[1].skeleton[0]))


def _graph_entry(block: BlockLike, names: Mapping[Parameter, str]) -> Entry:
    if not is_hybridized(block):
        return {}
    if given := block._given_graph:
        inputs, symbol, bound = given.inputs, given.symbol, given.params
        variables = {value: bound[value.name] for value in symbol._graph.inputs if value.name not in inputs}
    elif _is_whole(block._cached) and (traced := block._cached_graph):
        stand_ins, symbol = traced
        inputs = [each._values[0].node.name for each in stand_ins]
        variables = {value: value.node.binding for value in symbol._graph.inputs if value.node.binding}
    else:
        return {}
    graph: Graph = symbol._graph
    if not names.keys() >= set(variables.values()) or any(node.op.is_internal for node in all_nodes(graph)):
        return {}
    twins = graph.rewrite(
        replacing={value: Value(value.node.copy(name=names[param])) for value, param in variables.items()}
    )
    return {
        "hybridized": True,
        "in_format": block._in_format,
        "out_format": block._out_format,
        "inputs": [symbols.var(name).tojson() for name in inputs],
        "symbol": symbol._from_values([twins[value] for value in graph.outputs]).tojson(),
    }


def write(root: BlockLike, path: PathLike) -> None:
    document = _outline(root, itertools.count(), defaultdict(uuid.uuid4))
    pairs = _paired(root, document, itertools.count(), path)
    names = {param: name for name, param in _variables(pairs).items()}
    for block, entry in pairs:
        entry |= _graph_entry(block, names)
    with replacing(path) as stream:
        stream.write(json.dumps(document).encode())


def _given_graph(entry: Entry, params: Mapping[str, Parameter], path: PathLike) -> GivenGraph:
    symbol = symbols.load_json(entry["symbol"])
    inputs = [symbols.load_json(each).list_inputs()[0] for each in entry["inputs"]]
    needed = [name for name in symbol.list_inputs() if name not in inputs]
    if stray := next((name for name in needed if name not in params), None):
        raise CheckpointMismatch(
            f"a graph in {path} needs the parameter {stray!r}, which the model lacks",
            problem="blocks",
            file=str(path),
        )
    return GivenGraph(symbol, inputs, {name: params[name] for name in needed}, entry["out_format"])


def _take_saved_names(pairs: list[tuple[BlockLike, Entry]], params: Mapping[str, Parameter]) -> None:
    """As 1.x does, so that names in `collect_params` and in exports are the saved model's."""
    names = {param: name for name, param in params.items()}
    for block, entry in pairs:
        own, prefix = block._params, entry["orig_name"] + block._prefix.removeprefix(block._name)
        for name, param in own.items():
            if param.name == name != names[param]:
                param.name, param._variable = names[param], None
        own._params = {names[param]: param for param in own.values()}
        if own._prefix == block._prefix:
            own._prefix = prefix
        block._scope._prefix = prefix
        vars(block).update(_name=entry["orig_name"], _prefix=prefix)
        block._clear_cached_op()


@contextmanager
def restoring(root: BlockLike, path: PathLike) -> Iterator[None]:
    """Give children their saved keys and, unless the body fails, give blocks their saved names and graphs."""
    try:
        document = dict(json.loads(bytes(read_bytes(path))))
    except (TypeError, ValueError) as error:
        raise BadFile(f"{path} is not what Block.save writes: {error}", file=str(path)) from None
    pairs = _paired(root, document, itertools.count(), path)
    params = _variables(pairs)
    # The other dialect's layers have other parameters, so its graphs and names are of no use.
    is_native = ("orig_name" in pairs[0][1]) != dialect.gluon2
    hybridized = [(block, entry) for block, entry in pairs if is_native and entry.get("hybridized")]
    graphs = [(block, entry, _given_graph(entry, params, path)) for block, entry in hybridized]
    with ExitStack() as undo:
        for block, entry in pairs:
            # Children that share a name have one key between them in the file.
            if len(keys := list(entry.get("children", {}).values())) == len(block._children):
                undo.callback(vars(block).update, _children=block._children)
                vars(block)["_children"] = OrderedDict(zip(keys, block._children.values()))
        yield
        undo.pop_all()
    if is_native and not dialect.gluon2:
        _take_saved_names(pairs, params)
    for block, entry, graph in graphs:
        block._clear_cached_op()
        vars(block).update(_active=True, _given_graph=graph)
        vars(block).update(_in_format=entry["in_format"], _out_format=entry["out_format"])
