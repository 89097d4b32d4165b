"""Finds ops by any name that a view shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from ..errors import InputError
from ..replay import Block, Node, Param, find
from ..replay.names import members_ending_in
from .flat_graph import Flow, Item
from .labels import full_name, kind_of
from .parts import Part, items_of
from .tree import Tree

_TYPED = str.maketrans({"–": "-", "−": "-", "×": "x", "·": "", " ": ""})


def named(tree: Tree, name: str) -> list[Item]:
    """A path or an op's name means one thing. A short name or a kind means all that bear it."""
    flow, refusal = tree.flow, InputError(f"{name} is not in the graph that is shown")
    try:
        if found := _items_of(flow, [find(flow.log, name)]):
            return found
    except InputError as error:
        refusal = error
    words = re.compile(rf"(^|[_./]){re.escape(name)}($|[_./])")
    found = (
        [item for item in flow.items if name in (item.name, item.name.removesuffix("_fwd"))][:1]
        or _shown_as(tree, name, lambda part: _names(tree, part))
        or _items_of(flow, members_ending_in(flow.log, name))
        or _shown_as(tree, name, lambda part: _kinds(tree, part))
        or [item for item in flow.ops if name and words.search(item.name)]
    )
    if not found:
        raise refusal
    return found


def _names(tree: Tree, part: Part) -> tuple[str, ...]:
    """A repeat has no path, but can be given that of its block."""
    name, block = tree.name(part), full_name(tree.parent[part])
    return name, full_name(part), *((block + name, f"{block}.{name}") if name else ())


def _kinds(tree: Tree, part: Part) -> tuple[str, ...]:
    kinds = tree.kind(part), kind_of(part)
    return *kinds, *(tree.name(part) + each for each in kinds)


def _shown_as(tree: Tree, name: str, labels: Callable[[Part], Iterable[str]]) -> list[Item]:
    """Typographic signs may be typed as ASCII, and a … stands for what a view cut out."""
    pattern = re.compile(".*".join(map(re.escape, name.translate(_TYPED).split("…"))), re.DOTALL)
    parts = (
        part
        for part in tree.walk()
        if any(each and pattern.fullmatch(each.translate(_TYPED)) for each in labels(part))
    )
    return list(dict.fromkeys(item for part in parts for item in items_of(part)))


def _items_of(flow: Flow, subjects: Iterable[Block | Param | Node]) -> list[Item]:
    wanted = set(subjects)
    if flow.graph and flow.graph.call and flow.graph.call.block in wanted:
        return flow.ops
    return [item for item in flow.items if not wanted.isdisjoint(_owners(item))]


def _owners(item: Item) -> list[Block | Param | Node | None]:
    return [item.param, item.node, *(scope.block for scope in (item.scope.outwards() if item.scope else ()))]
