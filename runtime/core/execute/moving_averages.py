"""Moving averages, such as BatchNorm's statistics, which MXNet's CPU kernels move in the backward pass.

A recorded forward pass leaves a `Move` on the tape. Each backward pass in train mode makes those that it
reaches, if a gradient is wanted of something that feeds the layer. So a frozen trunk keeps its statistics.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import record
from ..compile.terms import Formula
from ..devices import Context
from ..eager.tape import Entry, Leaf, Link, Output, Source, behind, tape_modes
from ..eager.tensor import Tensor
from ..events import Diverged
from ..grad_mode import grad_mode
from ..ir.env import Array
from ..ops._averaging import moves_forward
from ..ops.unary import BlockGrad
from ..record import Recorder, Site
from ..record.policy import permits
from ..targets import target_for

ALL_INPUTS = -1
_CODE = "statistics-follow-device"
_MOVED = Formula((("load", 0), ("load", 2), ("mul", 0, 1), ("load", 1), ("add", 2, 3)), (4,))


class _Unmatched:
    """The layers whose forward pass was followed by no move, or by several. A GPU makes exactly one."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.sites: set[Site | None] = set()
        recorder.verdicts.append(self._report)

    def _report(self) -> None:
        while self.sites:
            self._recorder.emit(Diverged(_CODE, False, self._recorder.cite(self.sites.pop()), None, {}))


def note_difference(site: Site | None) -> None:
    permits(_CODE, site=site)


class Move:
    """A pending update of moving averages.

    Each of `averages` becomes `momentum` of itself, plus its array in `shares`.
    """

    __slots__ = ("_averages", "_count", "_momentum", "_shares", "_site", "_unmatched")

    def __init__(
        self, averages: Sequence[Tensor], shares: Sequence[Array], momentum: float, site: Site | None
    ) -> None:
        self._averages, self._shares, self._momentum, self._site = averages, shares, momentum, site
        self._count, self._unmatched = 0, None
        if recorder := record.current():
            self._unmatched = recorder.companion(_Unmatched)

    def make(self, is_computed: bool = False) -> None:
        self._count += 1
        for average, share in zip(self._averages, self._shares):
            if not is_computed:
                average.data *= self._momentum
                average.data += share
            average.touch(self._site)

    @staticmethod
    def make_all(moves: Sequence[Move], device: Context) -> None:
        """On a GPU, those with one momentum take one launch, in place of four each."""
        for momentum in dict.fromkeys(move._momentum for move in moves):
            group = [move for move in moves if move._momentum == momentum]
            old = [average.data for move in group for average in move._averages]
            operands = old, [share for move in group for share in move._shares]
            is_computed = bool(device.gpu) and target_for(device).update(_MOVED, [old], operands, [momentum])
            with np.errstate(all="ignore"):
                for move in group:
                    move.make(is_computed)

    def __del__(self) -> None:
        if getattr(self, "_count", 1) != 1 and self._unmatched:
            self._unmatched.sites.add(self._site)


def after_forward(op: Any, inputs: Sequence[Tensor], outputs: Sequence[Tensor], site: Site | None) -> None:
    """For an op that `keeps_averages`, and has just run in train mode."""
    if tape_modes.is_replaying:  # The graph's own entry holds the moves.
        return
    averages, source = inputs[-len(op.auxiliary) :], outputs[0].source
    if type(source) is not Output:
        note_difference(site)
    is_now = moves_forward(outputs[0].device)
    if (is_now or type(source) is Output) and inputs[0].data.size:
        with np.errstate(all="ignore"):
            shares = op.shares([each.data for each in inputs], [each.data for each in outputs])
        move = Move(averages, shares, op.momentum, site)
        if is_now:
            move.make()
        else:
            source.entry.moves = [(ALL_INPUTS, move)]


def _fed(reached: Iterable[Entry | Link], marks: Mapping[Source, int]) -> Iterator[tuple[int, Move]]:
    """Each move, with the union of the `marks` of the sources that its layer passes a gradient to."""
    through: dict[Source | Entry, int] = {}
    for node in reached:
        present: dict[int, int] = {}  # for each mark, the inputs that have it, as bits
        for position, source in enumerate(node.sources):
            mark = marks.get(source, 0) | (through.get(source.entry, 0) if type(source) is Output else 0)
            if mark:
                present[mark] = present.get(mark, 0) | 1 << position
        if isinstance(node, Entry) and type(node.op) is not BlockGrad:
            through[node] = _union(present, ALL_INPUTS)
        for feeding, move in node.moves:
            yield _union(present, feeding), move


def _union(present: Mapping[int, int], inputs: int) -> int:
    total = 0
    for mark, having in present.items():
        if having & inputs:
            total |= mark
    return total


def due(reached: Sequence[Entry | Link], wanted: Collection[Source] | None) -> list[Move]:
    """The moves of a backward pass for the gradients of `wanted`, or of all leaves, in its order."""
    if not grad_mode.training or not any(node.moves for node in reached):
        return []
    if wanted is None:
        wanted = [source for node in reached for source in node.sources if type(source) is Leaf]
    return [move for is_fed, move in _fed(reached, dict.fromkeys(wanted, 1)) if is_fed][::-1]


def gathered(sources: Sequence[Source], outputs: Sequence[Source]) -> Link | None:
    """Take the moves from the entries between `sources` and `outputs` into one link, if there are any."""
    marks = {source: 1 << position for position, source in enumerate(sources)}
    inside = behind(outputs, stop=marks)
    if not any(node.moves for node in inside):
        return None
    link = Link(sources, list(_fed(inside, marks)))
    for node in inside:
        node.moves = ()
    return link
