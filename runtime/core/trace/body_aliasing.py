"""Aliasing across traced loops and branches: finds the in-place writes that a graph could not follow.

Run eagerly, a loop or branch shares storage with what it takes and passes on. Its op gives copies.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..eager.tensor import Tensor, Version
from ..ir.graph import Value
from .bodies import body_scope
from .traced import Traced
from .tracer import active_trace, tracing, value_of

Handles = Sequence[Traced | Tensor]


def _owner(handle: Traced | Tensor) -> Traced | Version:
    handle = active_trace().current(handle)
    return list(handle.chain(certain=False))[-1] if isinstance(handle, Traced) else handle.version


def _is_outer(owner: Traced | Version) -> bool:
    return isinstance(owner, Version) or owner.born <= body_scope.body_started


def seal_shared(made: Handles, returned: Handles) -> None:
    """Forbid writes to a result that stands for an outer array, or for the same array as another result."""
    owners = list(map(_owner, returned)) if tracing.trace else []
    for result, handle, owner in zip(made, returned, owners):
        if _is_outer(owner) or owners.count(owner) > 1:
            active_trace().seal(result)
            active_trace().seal(handle)


class LoopSharing:
    """Checks one traced loop for writes to the storage that its steps share.

    Made before a body is traced, from the loop's arguments and the placeholders for them.
    """

    def __init__(self, sequences: Handles, slices: Handles, states: Handles, carried: Handles) -> None:
        self._given = dict(zip([*slices, *carried], [*sequences, *states]))
        self._carried = {each: value_of(each) for each in carried}
        for each in slices if tracing.trace else ():
            active_trace().seal(each)

    def settle(self, outputs: Handles, finals: Handles, made: Handles, captured: Sequence[Value]) -> None:
        if (trace := tracing.trace) is None:
            return
        seal_shared(made, finals)
        ends, given = list(map(_owner, finals)), list(map(_owner, self._given.values()))
        written = [each for each, before in self._carried.items() if value_of(each) != before]
        if any(owner in self._given and owner not in written for owner in ends):
            for each in (*made, *self._given.values()):
                trace.seal(each)
        if not written:
            return
        # A state may be changed in place if nothing else can see that: not an output, nor another state.
        is_seen = len(set(ends)) < len(ends) or any(
            _is_outer(x) or x in self._given and x not in written for x in ends
        )
        is_seen |= any(owner in ends or owner in self._carried for owner in map(_owner, outputs))
        for initial in (trace.current(self._given[each]) for each in written):
            if is_seen or given.count(_owner(initial)) > 1 or not self._spoil(initial, captured):
                trace.cannot_follow("a loop's write to a state that shares its storage")

    @staticmethod
    def _spoil(initial: Traced | Tensor, captured: Sequence[Value]) -> bool:
        if isinstance(initial, Tensor):
            if not active_trace().fixed.is_own(initial) or value_of(initial) in captured:
                return False
            initial = active_trace().promote(initial)
        chain = list(initial.chain(certain=False))
        if any(x.is_borrowed or x.is_sealed or _feeds(value_of(x), captured) for x in chain):
            return False
        chain[-1].is_spoiled = True
        return chain[-1].born == body_scope.body_started


def _feeds(value: Value, captured: Sequence[Value]) -> bool:
    return any(value == each or value in each.node.inputs for each in captured)
