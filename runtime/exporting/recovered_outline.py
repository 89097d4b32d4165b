"""Blocks for the flat graph of a symbol file, from the structure that the viewers recover for it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..core.ir.graph import Node, Value
from ..core.pytorch.outline import Call, Kind, Owner
from ..core.shapes.scope import Scope

# From ops and variables as JSON to their grouping. It lives with the views, above the runtime.
Recover = Callable[[list[dict[str, Any]]], Any]
_SHORT_NAMES = {
    "Convolution": "conv",
    "Deconvolution": "deconv",
    "FullyConnected": "fc",
    "BatchNorm": "bn",
    "LayerNorm": "norm",
    "InstanceNorm": "norm",
    "GroupNorm": "norm",
}
_KINDS: dict[str, Kind] = {"repeat": "sequence", "layer": "layer"}
MAX_PORTS = 4  # inputs, or outputs, of a recovered class
_UNNAMED_JOIN = re.compile(r"(_plus|elemwise_add|elementwisesum|add_n|broadcast_add|concat)\d+")
_CLASS_NAMES = {"residual": "ResidualUnit", "branches": "Branches", "step": "Cell"}


@dataclass(eq=False)
class _Group:
    form: str
    name: str
    kind: str
    parts: list[_Group | Node]
    nodes: list[Node] = field(init=False)

    def __post_init__(self) -> None:
        self.nodes = [node for part in self.parts for node in _nodes(part)]


def _nodes(part: _Group | Node) -> list[Node]:
    return part.nodes if isinstance(part, _Group) else [part]


def _items(
    nodes: Sequence[Node], weights: Container[Value], scope: Scope
) -> tuple[list[dict[str, Any]], list[Node]]:
    own = set(nodes)
    every = list(dict.fromkeys(each for node in nodes for each in (*(x.node for x in node.inputs), node)))
    places = {node: place for place, node in enumerate(every)}
    items: list[dict[str, Any]] = []
    for node in every:
        types = [scope.types.get(value) for value in node.outputs]
        item: dict[str, Any] = {
            "op": "null",
            "name": node.name,
            "inputs": [],
            "shapes": [x and x.sizes for x in types],
        }
        if node in own:
            item |= {"op": node.op.name, "attrs": node.op.spelled(), "input_names": list(node.input_names())}
            item["inputs"] = [(places[value.node], value.output) for value in node.inputs]
            if len(node.inputs) > 1 and _UNNAMED_JOIN.fullmatch(node.name):  # It ends the unit that feeds it.
                feeding = (items[place]["name"] for place, _ in sorted(item["inputs"], reverse=True))
                prefix = max((name.rpartition("_")[0] for name in feeding), key=lambda each: each.count("_"))
                item["name"] = f"{prefix}_{node.name.replace('_', '')}"
        else:
            item["role"] = "parameter" if Value(node) in weights else "input"
        items.append(item)
    return items, every


def _short_name(node: Node) -> str:
    kind = getattr(node.op, "act_type", None) or _SHORT_NAMES.get(node.op.name, node.op.name)
    return re.sub(r"^_(np[ix]?|contrib|sg_[a-z]+)_", "", kind).lower()


def _words(node: Node) -> list[str]:
    """Without those that only repeat its kind, as Gluon's do in "mynorm0_layernorm0_fwd"."""
    words = [word for word in re.split(r"[_./]+", node.name) if word and word != "fwd"]
    kinds = {node.op.name.lower() + ending for ending in ("", "0")} | {_short_name(node)}
    return words[:-1] if len(words) > 1 and words[-1] in kinds else words


def _without_counters(labels: Sequence[str]) -> list[str]:
    """ "encoder0" is "encoder" where there is no other."""
    stems = Counter(re.sub(r"\d+", "", label) for label in labels)
    return [re.sub(r"(?<=[a-z])0(?=_|$)", "", x) if stems[re.sub(r"\d+", "", x)] == 1 else x for x in labels]


def _in_order(parts: list[_Group | Node]) -> list[_Group | Node]:
    """Each after those that it reads, and else as they were. Groups that read each other are opened."""
    holder = {node: part for part in parts for node in _nodes(part)}
    sources = {
        part: dict.fromkeys(
            s for node in _nodes(part) for x in node.inputs if (s := holder.get(x.node, part)) is not part
        )
        for part in parts
    }
    try:
        TopologicalSorter(sources).prepare()
    except CycleError as error:
        circle = error.args[1]
        return _in_order(
            [
                x
                for part in parts
                for x in (part.parts if part in circle and isinstance(part, _Group) else [part])
            ]
        )
    done: dict[_Group | Node, None] = {}
    stack = sorted(parts, key=lambda part: any(node.inputs for node in _nodes(part)))[::-1]  # Constants lead.
    while stack:
        if waiting := [each for each in sources[stack[-1]] if each not in done]:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


class Recovery:
    """Recovers the blocks among the `nodes` of one `call`.

    `calls` has each node's call, and `order` their order.
    """

    def __init__(
        self, call: Call, nodes: Sequence[Node], weights: Container[Value], scope: Scope, recover: Recover
    ) -> None:
        self.calls: dict[Node, Call] = {}
        self._weights = weights
        self._readers: dict[Value, list[Node]] = defaultdict(list)
        for node in nodes:
            for value in node.inputs:
                self._readers[value].append(node)
        self._shared: dict[Hashable, Owner] = {}
        items, every = _items(nodes, weights, scope)

        def read(part: int | dict[str, Any]) -> _Group | Node:
            return (
                every[part]
                if isinstance(part, int)
                else _Group(part["form"], part["name"], part["kind"], list(map(read, part["parts"])))
            )

        root = _Group("block", "", "", self._kept(list(map(read, recover(items)))))
        while len(root.parts) == 1 and isinstance(only := root.parts[0], _Group) and only.form == "block":
            root = only
        self._families: dict[Hashable, list[_Group]] = defaultdict(list)
        self._family_of: dict[_Group, Hashable] = {}
        self._signature(root)
        self._fill(root, call)
        self.order = list(self.calls)

    def _weights_of(self, part: _Group | Node) -> frozenset[Value]:
        return frozenset(value for node in _nodes(part) for value in node.inputs if value in self._weights)

    def _layers(self, part: _Group | Node) -> list[Node]:
        is_packing = {"Reshape", "_np_reshape", "_npx_reshape"}.__contains__  # a recurrent layer's weights
        return [
            x
            for x in _nodes(part)
            if x.op.name == "RNN" or (self._weights_of(x) and not is_packing(x.op.name))
        ]

    def _kept(self, parts: Sequence[_Group | Node]) -> list[_Group | Node]:
        """Only groups of several layers are worth a class."""
        return _in_order([each for part in parts for each in self._kept_of(part)])

    def _kept_of(self, part: _Group | Node) -> Iterator[_Group | Node]:
        if isinstance(part, Node):
            yield part
        elif part.form == "repeat" and self._are_layers(part.parts):
            instances: list[_Group | Node] = [self._instance(each) for each in part.parts]
            yield from (
                [_Group("repeat", "", "", instances)] if _in_order(instances) == instances else instances
            )
        elif part.form in ("block", "chain") and len(self._layers(part)) > 1 and self._stands_alone(part):
            yield self._instance(part)
        else:
            for each in part.parts:
                yield from self._kept_of(each)

    def _are_layers(self, parts: Sequence[_Group | Node]) -> bool:
        owned = list(map(self._weights_of, parts))
        return len(set(owned)) == len(owned) and all(self._layers(x) and self._stands_alone(x) for x in parts)

    def _stands_alone(self, part: _Group | Node) -> bool:
        """The steps of a recurrence are better as a loop, and so is whatever takes each step as an input."""
        inside = set(_nodes(part))
        taken = {x for node in inside for x in node.inputs if x.node not in inside and x not in self._weights}
        given = {
            x for node in inside for x in node.outputs if not inside.issuperset(self._readers.get(x, ()))
        }
        is_step = any(len(set(self._readers[weight]) - inside) > 1 for weight in self._weights_of(part))
        return not is_step and max(len(taken), len(given)) <= MAX_PORTS

    def _instance(self, part: _Group | Node) -> _Group:
        if isinstance(part, Node):
            return _Group("layer", "", "", [part])
        inner = self._kept([part] if part.form == "repeat" else part.parts)
        return _Group("chain" if part.form == "chain" else "block", part.name, part.kind, inner)

    def _signature(self, part: _Group | Node) -> Hashable:
        if isinstance(part, Node):
            return _short_name(part)
        inner = list(map(self._signature, part.parts))
        signature = self._family_of[part] = (
            part.form,
            *(dict.fromkeys(inner) if part.form == "repeat" else inner),
        )
        self._families[signature].append(part)
        return signature

    def _members(self, group: _Group) -> list[_Group | Node]:
        firsts = {self._weights_of(x) or x: x for x in reversed(group.parts) if self._layers(x)}.values()
        return list(firsts)[::-1]

    def _own_words(self, layer: Node) -> list[str]:
        """One that is used in every step of a recurrence is not named after the first."""
        twins = [_words(node) for weight in self._weights_of(layer) for node in self._readers[weight]]
        return [word for word in _words(layer) if all(word in each for each in twins)] or _words(layer)

    def _own_labels(self, group: _Group) -> list[str]:
        """From the file's names, without the words that all the group's layers have."""
        every = [self._own_words(node) for node in self._layers(group)]
        shared = set(every[0]).intersection(*every) if len(every) > 1 else set()
        labels = []
        for part in self._members(group):
            first, *others = (
                [x for x in self._own_words(node) if x not in shared] for node in self._layers(part)
            )
            is_whole = isinstance(part, Node) or part.form in ("chain", "layer")
            common = first if is_whole else [word for word in first if all(word in each for each in others)]
            is_kinds = isinstance(part, _Group) and part.form == "repeat"
            labels.append(
                "_".join(common[: len(common) if is_whole else 2 - is_kinds])
                * (not is_kinds or len(group.parts) > 4)
            )
        return _without_counters(labels)

    def _labels(self, group: _Group) -> dict[_Group | Node, str]:
        """Instances of one class need the same names. Where the file's differ, they are named by kind."""
        members, labels = self._members(group), self._own_labels(group)
        kinds = [
            _short_name(x) if isinstance(x, Node) else "layers" if x.form == "repeat" else "block"
            for x in members
        ]
        if group.form == "chain" or any(
            self._own_labels(x) != labels for x in self._families[self._family_of[group]][:8]
        ):
            labels = [""] * len(members)
        totals, seen = Counter(kind for kind, label in zip(kinds, labels) if not label), Counter[str]()
        for at, kind in enumerate(kinds):
            if not labels[at]:
                seen[kind] += 1
                labels[at] = kind + str(seen[kind]) * (totals[kind] > 1)
            elif labels[at][0].isdigit():
                labels[at] = f"{kind}_{labels[at]}"
        return dict(zip(members, labels))

    def _class_name(self, group: _Group) -> str:
        first = self._families[self._family_of[group]][0]
        if first.form == "chain":
            return "_".join(map(_short_name, first.nodes))
        word = re.sub(r"\d+[a-z]?(?![a-z])", "", first.name.rpartition("_")[2])
        return word if len(word) > 2 else _CLASS_NAMES.get(first.kind, "Block")

    def _fill(self, group: _Group, call: Call) -> None:
        labels: Mapping[_Group | Node, str] = {} if group.form == "repeat" else self._labels(group)
        for at, part in enumerate(group.parts):
            if isinstance(part, Node):
                self.calls[part] = call
                inner = [node for body in part.op.subgraphs for node in body.nodes if node.inputs[1:]]
                call.owner.labels |= dict(zip(inner, _without_counters(["_".join(_words(x)) for x in inner])))
                call.owner.labels[part] = labels.get(part) or _short_name(part)
                continue
            kind = _KINDS.get(part.form, "recovered")
            owner = self._shared.setdefault(self._weights_of(part), Owner(self._class_name(part), kind))
            if any(each.owner is owner for each in call.outwards()):
                owner = Owner(owner.class_name, kind)
            if owner not in call.owner.children.values():
                key = labels.get(part, str(at))
                call.owner.children[key + f"_{at}" * (key in call.owner.children)] = owner
            self._fill(part, Call(owner, call))
