"""The edits between two graphs, told apart from the changes of shape and dtype that follow from them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ...replay import shape_text
from ...session.op_facts import defaults_of
from ...structure import Flow, Item, Port
from ...structure.labels import full_name, op_label
from .matching import canonical_order, is_weight, match, settings_of


@dataclass
class Change:
    """One op that differs. `details` say what was edited, and `effects` how its types changed."""

    kind: Literal["added", "removed", "changed", "follows"]
    item: Item
    details: list[str] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)


@dataclass
class Comparison:
    """The differences between two graphs. `pairs` maps the ops of `new` to those of `old`."""

    old: Flow
    new: Flow
    pairs: dict[Item, Item]
    edits: list[Change] = field(default_factory=list)
    consequences: list[Change] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return bool(self.edits or self.consequences)


def title_of(item: Item) -> str:
    return full_name(item) or op_label(item)


def compare(old: Flow, new: Flow) -> Comparison:
    before, after = canonical_order(old), canonical_order(new)
    judge = _Judge(Comparison(old, new, match(before, after)))
    result, place = judge.result, {item: index for index, item in enumerate(before)}
    removed = [item for item in reversed(before) if item not in judge.kept]
    for item in after:
        twin = result.pairs.get(item)
        # Removed ops are listed where they stood: after the last op that both sides have.
        while removed and (
            place[removed[-1]] < place[twin] if twin else place[removed[-1]] == judge.reached(place)
        ):
            result.edits.append(Change("removed", judge.drop(removed.pop())))
        judge.add(item, twin)
    result.edits += [Change("removed", item) for item in reversed(removed)]
    judge.check_outputs()
    return result


def type_change(old: Port, new: Port) -> str | None:
    """What is unknown on either side does not count as different."""
    parts = []
    if old.shape is not None and new.shape is not None:
        differs = any(None not in pair and pair[0] != pair[1] for pair in zip(old.shape, new.shape))
        if differs or len(old.shape) != len(new.shape):
            parts.append(f"{shape_text(old.shape)} → {shape_text(new.shape)}")
    if old.dtype and new.dtype and old.dtype != new.dtype:
        parts.append(f"{old.dtype} → {new.dtype}")
    return ", ".join(parts) or None


class _Judge:
    def __init__(self, result: Comparison) -> None:
        self.result, self.kept = result, set(result.pairs.values())
        self._disturbed: set[Item] = set()  # ops of the new graph at or after an edit
        self._weights: tuple[dict[object, Item], dict[object, Item]] = {}, {}  # who used each first
        self._last: Item | None = None

    def reached(self, place: dict[Item, int]) -> int:
        return place[self._last] + 1 if self._last else 0

    def drop(self, item: Item) -> Item:
        self._last = item
        return item

    def add(self, item: Item, twin: Item | None) -> None:
        if twin is None:
            self._disturbed.add(item)
            self.result.edits.append(Change("added", item))
            return
        self._last = twin
        details, effects = (
            [*_setting_changes(twin, item), *self._rewirings(twin, item)],
            self._effects(twin, item),
        )
        sources = [(port.item, other.item) for port, other in zip(item.inputs, twin.inputs)]
        is_downstream = any(
            new in self._disturbed or not (is_weight(old) or old in self.kept) for new, old in sources
        )
        if details or is_downstream or effects:
            self._disturbed.add(item)
        if details or (effects and not is_downstream):
            self.result.edits.append(Change("changed", item, details or effects, effects if details else []))
        elif effects:
            self.result.consequences.append(Change("follows", item, [], effects))

    def _effects(self, old: Item, new: Item) -> list[str]:
        count = min(len(old.shapes), len(new.shapes))
        effects = [type_change(Port(old, index), Port(new, index)) for index in range(count)]
        for name, first, second in zip(_input_names(new), old.inputs, new.inputs):
            if is_weight(first.item) and is_weight(second.item) and (text := type_change(first, second)):
                effects.append(f"{name} {text}")
        return list(dict.fromkeys(filter(None, effects)))

    def _origins(self, port: Port, is_new: bool) -> set[Port]:
        """The values of the old graph that `port` comes from, through ops that only one side has."""
        pairs, found, seen, stack = self.result.pairs, set(), set(), [port]
        while stack:
            item, output = stack.pop()
            if item in (pairs if is_new else self.kept):
                found.add(Port(pairs[item] if is_new else item, output))
            elif item not in seen:
                seen.add(item)
                stack += item.inputs
        return found

    def _is_same(self, old: Port, new: Port) -> bool:
        """Ops that were put into an edge, or taken out of it, are edits already and do not rewire it."""
        before, after = self._origins(old, False), self._origins(new, True)
        is_direct = old.item in self.kept and new.item in self.result.pairs
        return before == after or (not is_direct and (before <= after or after <= before))

    def _rewirings(self, old: Item, new: Item) -> list[str]:
        found = []
        if len(old.inputs) != len(new.inputs) and settings_of(old) == settings_of(new):
            return [f"{len(old.inputs)} inputs → {len(new.inputs)}"]
        for name, first, second in zip(_input_names(new), old.inputs, new.inputs):
            if is_weight(first.item) and is_weight(second.item):
                was = self._weights[0].setdefault(first.item.param or first.item, old)
                now = self._weights[1].setdefault(second.item.param or second.item, new)
                if self.result.pairs[now] is not was:
                    found.append(
                        f"{name} is no longer shared"
                        if now is new
                        else f"{name} is shared with {title_of(now)}"
                    )
            elif not self._is_same(first, second):
                found.append(f"{name} comes from {_source(second)}, not {_source(first)}")
        return found

    def check_outputs(self) -> None:
        old, new = self.result.old.outputs, self.result.new.outputs
        if not old or not new:
            return
        if len(old) != len(new):
            self._note(new[-1].item, f"the graph has {len(new)} outputs, not {len(old)}")
            return
        for index, (first, second) in enumerate(zip(old, new)):
            if not self._is_same(first, second):
                self._note(second.item, f"is output {index}, in place of {_source(first)}")

    def _note(self, item: Item, text: str) -> None:
        known = next((each for each in self.result.edits if each.item is item), None)
        if known is None:
            self.result.edits.append(known := Change("changed", item))
        known.details.append(text)


def _source(port: Port) -> str:
    return title_of(port.item) + (f" output {port.output}" if len(port.item.shapes) > 1 else "")


def _input_names(item: Item) -> list[str]:
    return item.input_names or [f"input {index}" for index in range(len(item.inputs))]


def _setting_changes(old: Item, new: Item) -> list[str]:
    before, after, defaults = settings_of(old), settings_of(new), defaults_of(new.op)
    keys = sorted(key for key in before | after if before.get(key) != after.get(key))
    spelled = [{**defaults, **each.attrs} for each in (old, new)]
    return [f"{key} {spelled[0].get(key, 'unset')} → {spelled[1].get(key, 'unset')}" for key in keys]
