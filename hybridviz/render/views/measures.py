"""Time, memory and the health of values."""

from __future__ import annotations

import math
import statistics
from collections.abc import Hashable, Sequence
from typing import Literal

from ...replay import Graph
from ...replay.recording_limits import measured_calls
from ...schema import events
from ...structure import Flow, Item, Port
from ...structure.costs import bytes_of, foreach_steps, output_bytes, parameters_of, total
from ...structure.formatting import bytes_text, counted, seconds_text
from .base import Look, View

_SHARES = {"heat4": 0.3, "heat3": 0.1, "heat2": 0.03, "heat1": 0.0}
_HEAT = {"heat1": "under 3%", "heat2": "3–10%", "heat3": "10–30%", "heat4": "30% or more"}
_UNMEASURED = (
    "No op of this graph was measured: that needs a run with --values that gets as far as executing it."
)


def _heat(part: float, whole: float, text: str) -> Look:
    share = part / whole if whole else 0.0
    tone = next(tone for tone, least in _SHARES.items() if share >= least)
    return Look(tone, [f"{text}  {share:.0%}" if share >= 0.005 else f"{text}  <1%"])


class _Measured(View):
    needs_values = True

    @staticmethod
    def suits(graph: Graph) -> bool:
        return any(node.measurements for node in graph.nodes.values())

    def _runs(self, item: Item) -> list[events.OpMeasured]:
        return [run for at, run in item.node.measurements if self.flow.has_happened(at)] if item.node else []


class Time(_Measured):
    """The view of each op's measured time."""

    legend = _HEAT | {"plain": "not measured"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        measured = {item: runs for item in flow.ops if (runs := self._runs(item))}
        # The time of an op with a body includes that of the body's ops, and of measuring them.
        scopes = (
            scope for item in measured if item.scope and not item.has_body for scope in item.scope.outwards()
        )
        itemized = {scope.owner for scope in scopes}
        self._seconds = {
            item: statistics.median(run.seconds for run in runs)
            * (1 if item.has_body else foreach_steps(item))
            for item, runs in measured.items()
            if item not in itemized
        }
        self._whole = sum(self._seconds.values())

    def look(self, items: Sequence[Item]) -> Look:
        times = [self._seconds[item] for item in items if item in self._seconds]
        return _heat(sum(times), self._whole, seconds_text(sum(times))) if times else Look("plain")

    def summary(self) -> list[str]:
        calls = measured_calls(self.flow.log)
        text = f"{seconds_text(self._whole)} in all: each op's median over {calls}, forward only."
        return [text if self._seconds else _UNMEASURED]


class Memory(View):
    """The view of the bytes that outputs and parameters take."""

    legend = _HEAT | {"plain": "not counted"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._outputs = output_bytes(flow.ops)
        self._params = total(bytes_of(Port(each)) for each in parameters_of(flow.ops))

    def look(self, items: Sequence[Item]) -> Look:
        outputs, params = output_bytes(items), total(bytes_of(Port(each)) for each in parameters_of(items))
        if not outputs.known + params.known:
            return Look("plain")
        text = outputs.text(bytes_text) + (f" + {params.text(bytes_text)} params" if any(params) else "")
        return _heat(outputs.known + params.known, self._outputs.known + self._params.known, text)

    def summary(self) -> list[str]:
        outputs, params = self._outputs.text(bytes_text), self._params.text(bytes_text)
        return [f"Outputs take {outputs} if none is freed or shared, and parameters {params}."]


class Values(_Measured):
    """The view of each output's range, NaNs and infinities."""

    legend = {"blue": "finite", "red": "✗ NaN", "orange": "! infinite", "yellow": "! all zero"}
    legend |= {"plain": "not measured"}
    repeats = "N repeats: the worst, or else the last"

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self._fault = fault = next((x for x in flow.log.faults if flow.has_happened(x.position)), None)
        self._first = [flow.by_node[fault.node]] if fault and fault.node in flow.by_node else []
        self._found = {item: self._outputs(item) for item in flow.ops}

    def _outputs(self, item: Item) -> list[events.Statistics]:
        """In the call that made the first fault, if it is here. After a training step, every op has NaNs."""
        if self._fault and self._first and item.node:
            return self._fault.outputs_of(item.node, self.flow.at)
        return [each for run in self._runs(item) for each in run.outputs]

    def distinction(self, item: Item) -> Hashable:
        return item in self._first, _health(self._found[item])[0]

    def highlights(self) -> list[Item]:
        return self._first

    def look(self, items: Sequence[Item]) -> Look:
        measured = [found for item in items if (found := self._found.get(item))]
        if not measured:
            return Look("plain")
        # The worst of them, and of equals the last, whose values leave the box.
        # Zeros within a box are no news: a recurrent layer starts from them.
        last, *inner = map(_health, reversed(measured))
        _, tone, text = max([last, *(each for each in inner if each[0] > 1)], key=lambda health: health[0])
        if self._fault and any(item in self._first for item in items):
            return Look(
                tone, [text + " in its gradient" * self._fault.event.backward, "the first in the run"]
            )
        return Look(tone, [text])

    def summary(self) -> list[str]:
        fault = self._fault
        ranks = [_health(found)[0] for item, found in self._found.items() if found and item.sources]
        faults = f"{ranks.count(3)} gave NaN, {ranks.count(2)} an infinity, {ranks.count(1)} only zeros"
        tally = f"of {counted(len(ranks), 'measured op')}, {faults}."
        if fault is None:
            return [f"In {measured_calls(self.flow.log)}, {tally}" if ranks else _UNMEASURED]
        story = f"{fault}: {_health(fault.event.outputs)[2][2:]}."
        if not self._first:
            elsewhere = f"Outside this graph, {story}"
            return [elsewhere, f"The boxes show {measured_calls(self.flow.log)} only."][: 1 + bool(ranks)]
        if fault.is_measured:
            return [f"Around the first fault, {tally}"]
        sizes = " The sizes are those of an earlier call." * fault.has_other_sizes
        return [f"Here {story} Of that call, only this op and its inputs were measured.{sizes}"]


_FAULTS: Sequence[tuple[int, str, Literal["nan", "inf"], str]] = (
    (3, "red", "nan", "✗ {} NaN"),
    (2, "orange", "inf", "! {} infinite"),
)


def _health(found: Sequence[events.Statistics]) -> tuple[int, str, str]:
    """How bad these outputs are, with the tone and the words for it."""
    sizes = [math.prod(each["shape"]) for each in found]
    for rank, tone, key, text in _FAULTS:
        if worst := max(((each[key], size) for each, size in zip(found, sizes) if each[key]), default=None):
            return rank, tone, text.format(f"{worst[0]:,} of {worst[1]:,}")
    if sum(sizes) and sum(each["zeros"] for each in found) == sum(sizes):
        return 1, "yellow", "! all zero"
    bounds = [bound for each in found for bound in (each["min"], each["max"]) if bound is not None]
    return 0, "blue", f"{min(bounds):.3g} to {max(bounds):.3g}" if bounds else "empty"
