"""Lineage: for each array, the op, line and inputs that made it, back to the data source.

Equal records are one object, so a loop makes none after its first step. They are kept with or without a
recorder, hold no arrays, and reach the log only when an event cites them.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from .. import events
from ..grad_mode import grad_mode
from .recorder import Recorder, current
from .sites import Site
from .subjects import BlockIdentity, ParamIdentity, call_stack
from .variable_events import note_variables

if TYPE_CHECKING:
    import numpy as np

MAX_DEPTH = 500
MAX_REPEATS = 100  # of one op, along one chain
MAX_RECORDS = 50_000
MAX_PARENTS = 64
TAPED, TRAINING = 1, 2
_PLAIN = (bool, int, float, str, tuple, type(None))
_WEIGHTS = ("parameter", "leaf")

_NO_ATTRS: dict[str, object] = {}
_records: dict[object, Origin] = {}
_growth: dict[Hashable, tuple[int, int]] = {}
_spelled = functools.cache(str)  # of a dtype
_origin_of, _depth_of, _is_learned = map(attrgetter, ("origin", "depth", "is_learned"))


class Shaped(Protocol):
    """An array of any device and storage type."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...


class Origin:
    """One record of lineage.

    `op` gave an array of `sizes` and `kind` from `parents`, at the line `made`.

    `shape`, `dtype` and `device` are the lines where those were last decided. Besides operators, `op` may be
    "array" (from the host), "parameter", "leaf" (after `attach_grad`), "batch", "detach", or "carried": a
    value from an earlier step, which stands for all that this line will carry over.
    """

    __slots__ = (
        "__weakref__",
        "attrs",
        "block",
        "depth",
        "device",
        "dtype",
        "is_learned",
        "kind",
        "made",
        "meets_data",
        "mode",
        "op",
        "param",
        "parents",
        "shape",
        "sizes",
    )

    def __init__(
        self,
        op: str,
        made: Site | None,
        sizes: tuple[int | None, ...] | None = None,
        kind: np.dtype | None = None,
        parents: Sequence[Origin] = (),
        attrs: dict[str, object] | None = None,
        mode: int = 0,
    ) -> None:
        self.op, self.made, self.sizes, self.kind, self.mode = op, made, sizes, kind, mode
        self.parents = tuple(parents[:MAX_PARENTS])
        self.attrs = attrs or _NO_ATTRS
        self.block: BlockIdentity | None = None
        self.param: ParamIdentity | None = None
        first = parents[0] if parents else None
        self.shape: Site | None = first.shape if first and first.sizes == sizes else made
        self.dtype: Site | None = first.dtype if first and first.kind == kind else made
        self.device: Site | None = first.device if first else made
        self.depth: int = 1 + max(map(_depth_of, parents)) if parents and op != "carried" else 0
        learned = set(map(_is_learned, parents))
        self.is_learned: bool = op in _WEIGHTS or True in learned  # It depends on a parameter.
        self.meets_data: bool = len(learned) == 2 or "one_hot" in op

    @property
    def is_weight(self) -> bool:
        return self.op in _WEIGHTS

    def carried(self) -> Origin:
        key = "carried", self.op, self.made, self.sizes, self.kind, self.mode, self.is_learned
        return _records.get(key) or _keep(
            key, Origin("carried", self.made, self.sizes, self.kind, [self], mode=self.mode)
        )

    def then(self, op: str, site: Site | None, **attrs: object) -> Origin:
        """The same array, after something that is no operator."""
        key = op, site, self, *attrs.items()
        if found := _records.get(key):
            return found
        parent = self.carried() if self.depth > MAX_DEPTH else self
        found = Origin(op, site, self.sizes, self.kind, [parent], _plain(attrs), current_mode())
        found.device = site if op == "moved" else found.device
        return _keep(key, found)

    def describe(self, id: int, recorder: Recorder) -> None:
        # Ancestors first, and without recursion: a chain may be thousands long.
        stack = [(self, iter(self.parents))]
        while len(stack) > 1 or (stack and any(not recorder.knows(each) for each in self.parents)):
            record, parents = stack[-1]
            if parent := next((each for each in parents if not recorder.knows(each)), None):
                stack.append((parent, iter(parent.parents)))
            elif stack.pop()[0] is not self:
                recorder.id_of(record)
        cited = recorder.cite(self.made), recorder.cite(self.block), recorder.cite(self.param)
        sizes, kind = None if self.sizes is None else list(self.sizes), self.kind and _spelled(self.kind)
        ids = [recorder.id_of(each) for each in self.parents]
        modes = bool(self.mode & TAPED), bool(self.mode & TRAINING)
        recorder.emit(events.Derived(id, self.op, self.attrs, sizes, kind, ids, *cited, *modes))

    def __reduce__(self) -> tuple[object, ...]:
        """For a loader's worker to send. Blocks and parameters belong to one process."""
        parents = self.parents if self.depth < 50 else ()
        return Origin, (self.op, self.made, self.sizes, self.kind, parents, self.attrs, self.mode)

    def __deepcopy__(self, memo: dict[int, object]) -> Origin:
        return self


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else value is ... or type(value) in _PLAIN


def _plain(attrs: dict[str, object]) -> dict[str, object]:
    return {key: each for key, each in attrs.items() if _is_plain(each)}


def _attrs_of(op: Any) -> dict[str, object]:
    """All of an op's records share them."""
    found: dict[str, object] | None = vars(op).get("_lineage_attrs")
    if found is None:
        found = op._lineage_attrs = _plain({name: getattr(op, name, None) for name in op.attribute_names()})
    return found


def _keep(key: object, origin: Origin) -> Origin:
    if len(_records) >= MAX_RECORDS:
        # A new cut would hold the chain back to the old one, so a state that lives on would hold them all.
        cuts = [pair for pair in list(_records.items()) if pair[1].op == "carried"]
        _records.clear()
        _growth.clear()
        _records.update(cuts[-MAX_RECORDS // 10 :])
    _records[key] = origin
    return origin


def current_mode() -> int:
    return grad_mode.taping + 2 * grad_mode.training


def source(site: Site | None, data: Shaped | None = None) -> Origin:
    """The origin of `data`, an array that was made from no other of ours."""
    sizes, kind = (None, None) if data is None else (data.shape, data.dtype)
    key = site, sizes, kind
    if found := _records.get(key):
        return found
    if data is not None and (recorder := current()):
        note_variables(recorder)
    return _keep(key, Origin("array", site, sizes, kind, mode=current_mode()))


def gradient_at(site: Site | None) -> Origin:
    return _records.get(site) or _keep(site, Origin("gradient", site))


def batch_of(whole: Origin, site: Site | None, data: Shaped, axis: int) -> Origin:
    """The origin of `data`, some samples of an array, which the iterator made at `site` took."""
    key = "batch", whole, site, data.shape, data.dtype
    return _records.get(key) or _keep(
        key, Origin("batch", site, data.shape, data.dtype, [whole], {"axis": axis})
    )


def derive(op: Any, site: Site | None, data: Shaped, inputs: Sequence[Any]) -> Origin:
    """The origin of `data`, which `op` made of the tensors `inputs`.

    Attributes are not part of the key, since slices and scalars change at every step. The first are kept.
    """
    if grad_mode.is_propagating:
        return gradient_at(site)
    key = (
        type(op),
        site,
        data.shape,
        data.dtype,
        grad_mode.taping,
        grad_mode.training,
        *map(_origin_of, inputs),
    )
    return _records.get(key) or _keep(
        key, link(op, site, data.shape, data.dtype, parents_of(inputs), call_stack.block)
    )


def parents_of(inputs: Sequence[Any]) -> list[Origin]:
    """What a model computed before the last backward pass is carried over from an earlier step."""
    return [
        each.origin.carried()
        if each.origin.is_learned
        and not each.origin.is_weight
        and each.version.born < grad_mode.last_backward
        else each.origin
        for each in inputs
    ]


def _recurs(place: Hashable, parents: Sequence[Origin]) -> bool:
    """Whether chains through this op keep growing. It then always cuts them, so a loop comes to rest."""
    depth, (deepest, repeats) = max(map(_depth_of, parents)) if parents else 0, _growth.get(place, (0, 0))
    if depth > deepest:
        deepest, repeats = _growth[place] = depth, repeats + 1
    return deepest > MAX_DEPTH or repeats > MAX_REPEATS


def link(
    op: Any,
    site: Site | None,
    sizes: tuple[int | None, ...] | None,
    kind: np.dtype | None,
    parents: Sequence[Origin],
    block: BlockIdentity | None,
) -> Origin:
    mode = current_mode()
    place = op.name, site, sizes, kind, mode, block
    if (found := _records.get(key := (place, *parents))) is None and _recurs(place, parents):
        parents = [each.carried() if each.depth and not each.is_weight else each for each in parents]
        found = _records.get(key := (place, *parents))
    if found is None:
        found = _keep(key, Origin(op.name, site, sizes, kind, parents, _attrs_of(op), mode))
        found.block = block
    return found
