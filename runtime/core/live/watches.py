"""Statistics of watched activations and parameters, for each step that History measures."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import events
from ..eager.tensor import Tensor
from ..events import Statistics
from ..record import Origin, Recorder
from ..watch.arrays import has_base, tensor_of
from ..watch.history import History
from ..watch.values import statistics
from .activation_names import Name, members_named
from .activation_store import Track
from .activations import Activations


class _Pass(NamedTuple):
    is_recorded: bool
    parts: list[Statistics]  # the statistics of each call


@dataclass(eq=False)
class _Watch:
    label: str
    name: Name
    passes: dict[Hashable, _Pass] = field(default_factory=dict)  # of this step
    parameter: weakref.ref[Any] | None = None
    parameter_track: Track = field(default_factory=Track)


class Watches:
    """The names that the user watches over training steps.

    A step's calls are pooled. Its unrecorded ones, such as validation, count only if it has no others.
    """

    def __init__(self, recorder: Recorder, activations: Activations) -> None:
        self._recorder, self._activations, self._history = recorder, activations, recorder.companion(History)
        self._all: list[_Watch] = []
        self._told: object = None
        activations.on_block, activations.on_node = self._find_members, self._find_node
        activations.on_call_end = self._keep_parameters
        recorder.clock.on_end.insert(0, self._end_step)  # before History moves its schedule on
        recorder.verdicts.append(self.flush)

    def replace(self, specs: Sequence[Sequence[str]]) -> None:
        """Each is a label and a name."""
        held = {(each.label, each.name): each for each in self._all}
        wanted = [(label, Name.parse(name)) for label, name in specs]
        self._all = [held.get(each) or _Watch(*each) for each in wanted]
        for owner in list(self._activations.owners.values()):
            owner.returned.on_pass_end = []
            for track in list(owner.nodes.values()):
                self._find_node(track)
        self._find_members()

    def _find_node(self, track: Track) -> None:
        names = [(each, each.name.on_node(track)) for each in self._all]
        track.on_pass_end = [functools.partial(self._measure, each, name) for each, name in names if name]

    def _find_members(self) -> None:
        if not self._all:
            return
        activations, listeners = self._activations, dict[Track, list[Any]]()
        for watch in self._all:
            for member in members_named(activations, watch.name.path)[:1]:
                if has_base(type(member), "Block"):
                    track = activations.owner_of(member).returned
                else:
                    watch.parameter, track = weakref.ref(member), watch.parameter_track
                listeners.setdefault(track, []).append(functools.partial(self._measure, watch, watch.name))
        for track in [*(owner.returned for owner in list(activations.owners.values())), *listeners]:
            track.on_pass_end = listeners.get(track, [])

    def _keep_parameters(self) -> None:
        """As the step's first call leaves them, which is before their update."""
        for watch in self._all:
            is_due = watch.parameter and watch.parameter_track.step != self._recorder.clock.step
            if is_due and watch.parameter and (tensor := tensor_of(watch.parameter())):
                self._activations.keep(watch.parameter_track, (0,), [tensor])

    def _measure(self, watch: _Watch, name: Name, track: Track) -> None:
        if track.step != self._recorder.clock.step or not (track.step and self._history.is_measuring):
            return
        calls, index = enumerate(track.in_order(), track.dropped + 1), name.output or 0
        chosen = [
            x for call, outputs in calls if name.call in (None, call) for x in outputs[index : index + 1]
        ]
        whole = [each for each in chosen if each and each.data is not None and not each.is_overwritten]
        if whole and len(whole) == len(chosen):
            origin = Origin("array", None, (), whole[0].dtype)
            parts = [statistics(Tensor(each.data, each.device, origin)) for each in whole]
            watch.passes[track.serial] = _Pass(track.is_recorded, parts)

    def flush(self) -> None:
        """Write what is known. A step that is still under way is written again at its end."""
        if not self._all or not self._history.is_measuring:
            return
        tracks = [each.parameter_track for each in self._all]
        for owner in list(self._activations.owners.values()):
            tracks += [owner.returned, *owner.nodes.values()]
        for track in tracks:
            for listener in track.on_pass_end:
                listener(track)
        pooled = {each.label: _pooled(list(each.passes.values())) for each in self._all}
        values = {label: numbers for label, numbers in pooled.items() if numbers}
        if values and self._told != (told := (self._recorder.clock.step, values)):
            self._told = told
            self._recorder.emit(events.StepWatched(values))

    def _end_step(self) -> None:
        self.flush()
        for watch in self._all:
            watch.passes = {}


def _pooled(passes: Sequence[_Pass]) -> list[float | None]:
    """Mean, standard deviation, greatest magnitude and the share of zeros; nothing if there is no element."""
    counted = [each for each in passes if each.is_recorded] or passes
    parts = [(size, part) for each in counted for part in each.parts if (size := math.prod(part["shape"]))]
    if not (total := sum(size for size, _ in parts)):
        return []
    zeros = sum(part["zeros"] for _, part in parts) / total
    numbers = [math.nan] * 3
    if not any(part["nan"] or part["inf"] or None in part.values() for _, part in parts):
        moments = [(size / total, *(part[name] or 0.0 for name in events.MOMENTS)) for size, part in parts]
        mean = sum(share * own for share, _, _, own, _ in moments)
        spreads = [math.sqrt(share) * math.hypot(std, own - mean) for share, _, _, own, std in moments]
        numbers = [mean, math.hypot(*spreads), max(max(-low, high) for _, low, high, _, _ in moments)]
    return [float(f"{each:.4g}") if math.isfinite(each) else None for each in (*numbers, zeros)]
