"""Monitors gradients between backward passes: whether they are applied, overwritten or left to pile up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import events
from ..eager.tape import Entry, Leaf
from ..eager.tensor import Tensor, Version
from ..record import Origin, Recorder, Site, here_and_callers
from ..record.post_mortem import list_modules
from ..sparse.arrays import stored

WATCHED_PASSES = 40  # from each line
MAX_SIGNATURES = 8  # logged for each line
MAX_COMPARED_ELEMENTS = 1 << 16


@dataclass(eq=False)
class _Life:
    """Counts of writes just after a pass. No array is held, since the model may be dropped."""

    origin: Origin
    weight: Version
    grad: Version
    counts: tuple[int, int, int]
    site: Site | None
    peers: list[_Life]

    @property
    def was_stepped(self) -> bool:
        return self.weight.count != self.counts[0]

    @property
    def was_read(self) -> bool:
        return self.grad.reads != self.counts[2]


def weights_of(entries: Sequence[Entry]) -> dict[Leaf, Tensor]:
    places = {
        source: (entry, position)
        for entry in entries
        for position, source in enumerate(entry.sources)
        if type(source) is Leaf
    }
    return {leaf: entry.tensor(position) for leaf, (entry, position) in places.items()}


def update_probe(entries: Sequence[Entry], has_optimizer: bool) -> Callable[[], bool]:
    """A test of whether the gradients of this pass have been applied by hand. It holds no array."""
    weights = weights_of(entries)
    # An input that is being attacked also has a gradient, and changes several times in a step.
    weights = {leaf: each for leaf, each in weights.items() if each.origin.op == "parameter"} or weights
    if (last := next(reversed(weights), None)) is None:
        return lambda: False
    # With no optimizer, new arrays may take the weights' place. Then only accumulation holds a step open.
    if not has_optimizer and last.request == "write":
        return lambda: True
    written = [*(each.version for each in weights.values()), *[last.grad.version] * (not has_optimizer)]
    read = [last.grad.version] * (last.request == "write" and weights[last].origin.op == "leaf")

    def tally() -> int:
        return sum(each.count for each in written) + sum(each.reads for each in read)

    before = tally()
    return lambda: tally() != before


class GradientWatch:
    """Emits the events about backward passes and the use of their gradients."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._passes: defaultdict[Site | None, int] = defaultdict(int)
        self._tallies: Counter[Hashable] = Counter()
        self._logged: defaultdict[Site | None, list[list[Origin]]] = defaultdict(list)
        self._lives: dict[Version, _Life] = {}
        self._lost: list[tuple[_Life, Site | None]] = []

    def before(
        self, site: Site | None, heads: Sequence[Tensor], entries: Sequence[Entry]
    ) -> dict[Leaf, Tensor]:
        """Gives the weights to show to `after`: none, for most passes of a long run."""
        count = self._passes[site] = self._passes[site] + 1
        origins = [heads[0].origin] if len(heads) == 1 else [head.origin for head in heads]
        logged = self._logged[site]
        is_new = origins not in logged and len(logged) < MAX_SIGNATURES
        if not (is_new or count <= WATCHED_PASSES or not count & (count - 1)):
            self._lives.clear()
            return {}
        weights, recorder = weights_of(entries), self._recorder
        if is_new:
            logged.append(origins)
            list_modules(recorder)
            ids = list(map(recorder.id_of, origins)), [recorder.id_of(x.origin) for x in weights.values()]
            recorder.emit(events.BackwardRan(*ids, recorder.cite(here_and_callers()), recorder.updates))
        self._judge(site, weights)
        return weights

    def _judge(self, site: Site | None, weights: Collection[Leaf]) -> None:
        known = [(leaf, life) for leaf in weights if (life := self._lives.get(leaf.grad.version))]
        for life, later in self._lost:  # Only now is it known that the passes were for training.
            if life.was_stepped:
                self._report("overwritten", [life], life.site, later)
        self._lost = [each for each in self._lost[-8:] if not each[0].was_stepped]
        adding = [life for leaf, life in known if leaf.request == "add" and life.was_stepped]
        if piled := [life for life in adding if life.grad.count == life.counts[1]]:
            self._report("piled", piled, piled[0].site, site)
        written = next((life for leaf, life in known if leaf.request == "write"), None)
        if written and not any(each.was_stepped for each in written.peers):
            if not any(each.was_read for each in written.peers):
                self._lost.append((written, site))
            elif written.site is site:
                self._report("unapplied", written.peers, site, site)

    def _report(self, how: str, lives: Sequence[_Life], site: Site | None, later: Site | None) -> None:
        self._tallies[how, site] += 1
        if self._tallies[how, site] == 2:
            recorder = self._recorder
            ids = [recorder.id_of(life.origin) for life in lives]
            recorder.emit(events.GradientsMishandled(how, ids, recorder.cite(site), recorder.cite(later)))

    def after(self, site: Site | None, weights: dict[Leaf, Tensor]) -> None:
        peers: list[_Life] = []
        for leaf, weight in weights.items():
            grad = leaf.grad.version
            counts = weight.version.count, grad.count, grad.reads
            peers.append(life := _Life(weight.origin, weight.version, grad, counts, site, peers))
            self._lives[grad] = life
        if (count := self._passes[site]) > 1 and not count & (count - 1) or count == 3:
            rows = [self._describe(leaf.grad, weight) for leaf, weight in weights.items()]
            self._recorder.emit(events.WeightsSampled(count, self._recorder.cite(site), rows))

    def _describe(self, grad: Tensor, weight: Tensor) -> tuple[int, int, bool, bool]:
        data = stored(weight.data)[:MAX_COMPARED_ELEMENTS] if weight.shape else weight.data
        is_matrix = data.ndim > 1 and len(data) > 1 and data.size > 0
        rows = data.reshape(len(data), -1)[:, : MAX_COMPARED_ELEMENTS // len(data) + 1] if is_matrix else None
        with np.errstate(all="ignore"):
            are_alike = rows is not None and bool((abs(rows - rows[0]) <= 1e-5 * abs(rows[0])).all())
        has_gradient = bool(stored(grad.data).any())
        return self._recorder.id_of(weight.origin), weight.version.count, has_gradient, are_alike
