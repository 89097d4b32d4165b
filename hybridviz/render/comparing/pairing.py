"""Pairs each graph of one run with its counterpart in another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ...structure import Flow
from .changes import Comparison, compare
from .matching import op_of, settings_of


@dataclass
class Pairing:
    """The graphs of two runs, paired.

    Graphs go by the numbers that `--graph` takes. `old` and `new` are those that have no counterpart.
    """

    compared: dict[tuple[int, int], Comparison]
    old: dict[int, Flow]
    new: dict[int, Flow]


@dataclass(frozen=True)
class _Profile:
    model: str
    cls: str
    given: Hashable  # the shapes of its inputs
    ops: Counter[Hashable]
    settings: Counter[Hashable]

    @classmethod
    def of(cls, flow: Flow) -> _Profile:
        block = flow.graph.call.block if flow.graph and flow.graph.call else None
        given = tuple(item.shapes[0] for item in flow.items if item.role == "input")
        ops = Counter[Hashable](map(op_of, flow.ops))
        settings = Counter[Hashable]((op_of(item), *settings_of(item).items()) for item in flow.ops)
        return cls(block.path if block else "", block.cls if block else "", given, ops, settings)

    def likeness(self, other: _Profile) -> float:
        """The variable that holds a model says most, as the model itself may have been edited at will."""
        shares = (_share(self.ops, other.ops), _share(self.settings, other.settings))
        names = 3 * (self.model == other.model != "") + (self.cls == other.cls != "") / 2
        score = sum(shares) + names
        return score and score + (self.given == other.given) / 4


def _share(one: Counter[Hashable], other: Counter[Hashable]) -> float:
    return (one & other).total() / max((one | other).total(), 1)


def pair(old: Mapping[int, Flow], new: Mapping[int, Flow]) -> Pairing:
    """The most alike first, and of equals in their order. Some two always pair, however unlike."""
    before, after = _distinct(old), _distinct(new)
    scores = {(a, b): before[a].likeness(after[b]) for a in before for b in after}
    compared: dict[tuple[int, int], Comparison] = {}
    for a, b in sorted(scores, key=lambda each: (-scores[each], each)):
        if a in before and b in after and (scores[a, b] or not compared):
            compared[a, b] = compare(old[a], new[b])
            del before[a], after[b]
    return Pairing(dict(sorted(compared.items())), {a: old[a] for a in before}, {b: new[b] for b in after})


def _distinct(flows: Mapping[int, Flow]) -> dict[int, _Profile]:
    """A model that was recorded again with the same inputs, as in another mode, counts once."""
    found: dict[int, _Profile] = {}
    for number, flow in flows.items():
        profile = _Profile.of(flow)
        twins = (flows[each] for each, known in found.items() if known == profile and profile.model)
        if all(compare(twin, flow).differs for twin in twins):
            found[number] = profile
    return found
