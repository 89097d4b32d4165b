"""Deferred initialization: what is unknown, which way each size travelled, and where it stalled."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ...replay import ParamState, shape_text
from ...schema import events
from ...structure import Flow, Item, Port
from ...structure.costs import elements, parameters_of
from ...structure.formatting import counted
from .base import Arrow, Look, View


class Initialization(View):
    """The view of which parameter sizes were inferred, and from where."""

    legend = {"blue": "inferred", "yellow": "? not known", "red": "✗ inference stalls", "plain": "known"}
    arrows = {"blue": "a size travelled this way", "yellow": "no size came through"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        log, self._stalled = flow.log, set()
        for failure in log.events_of(events.RunFailed):
            error = log.errors[failure.error]
            if flow.has_happened(log.position_of(error)):
                nodes = (log.node(error.fields.get("graph"), id) for id in error.fields.get("stalled", ()))
                self._stalled |= {flow.by_node[node] for node in nodes if node in flow.by_node}

    def _learned(self, item: Item) -> list[ParamState]:
        history = item.param.history if item.param else []
        return [each for each in history if each.axis is not None and self.flow.has_happened(each.position)]

    def shows(self, parameter: Item) -> bool:
        """One speaks for its op: the first that is unknown, or else the first that was inferred."""
        for user in parameter.users[:1]:
            ranked = [*filter(_is_open, user.params), *filter(self._learned, user.params)]
            return ranked[:1] == [parameter]
        return False

    def distinction(self, item: Item) -> Hashable:
        return item in self._stalled, any(map(_is_open, item.params))

    def highlights(self) -> list[Item]:
        return sorted(self._stalled, key=lambda item: item.index)

    def look(self, items: Sequence[Item]) -> Look:
        first = items[0]
        if first.param:
            lines = [f"declared {shape_text(first.param.history[0].shape)}"] if self._learned(first) else []
            return Look("yellow" if _is_open(first) else "blue" if lines else "plain", lines)
        if self._stalled.intersection(items):
            return Look("red", ["✗ inference stalls here"])
        params = parameters_of(items)
        unknown, inferred = sum(map(_is_open, params)), sum(bool(self._learned(each)) for each in params)
        is_folded = sum(bool(item.params) for item in items) > 2
        if unknown > 1 or (unknown and is_folded):
            return Look("yellow", [f"? {counted(unknown, 'parameter')} not known"])
        if any(map(_is_open, items)):
            return Look("yellow")
        return (
            Look("blue", [f"{counted(inferred, 'parameter')} inferred"])
            if inferred > 1 or (inferred and is_folded)
            else Look("plain")
        )

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        item = source.item
        sizes = {each.axis: each.shape[each.axis] for each in self._learned(item) if each.shape}  # type: ignore[index]
        if not sizes and item.node and not item.param:
            steps = self.flow.log.dims(item.node.outputs[source.output], self.flow.at) or []
            later = {
                axis: step
                for axis, step in enumerate(steps)
                if step and step.node.position > item.node.position
            }
            sizes = {axis: step.value for axis, step in later.items() if step.value and step.follows_input}
        if sizes:
            label = ", ".join(f"axis {axis} = {size}" for axis, size in sizes.items())
            return Arrow("blue", label if len(sizes) < 3 else f"{len(sizes)} axes", is_reversed=True)
        if elements(source.shape) is None:
            return Arrow("yellow", is_dashed=True)
        feeds = item.role != "parameter" and any(self._learned(each) for each in user.params)
        return Arrow("blue") if feeds else None

    def summary(self) -> list[str]:
        params = parameters_of(self.flow.ops)
        unknown = sum(map(_is_open, params))
        inferred = sum(bool(self._learned(each)) and not _is_open(each) for each in params)
        known = f"{len(params) - inferred - unknown} declared in full"
        return [f"Of {counted(len(params), 'parameter')}: {known}, {inferred} inferred, {unknown} not known."]


def _is_open(item: Item) -> bool:
    return any(elements(shape) is None for shape in item.shapes)
