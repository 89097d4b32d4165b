"""Choosing a trace and a plan for a call. A new shape or mode alone never runs the user's Python again."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .. import events, record
from ..devices import Context
from ..ir.size import Apply, Read
from ..passes.partition import Backend
from ..record import Allowance, BlockIdentity
from ..shapes.declarations import Declaration
from ..shapes.scope import Scope
from ..support.memo import Bounded
from .plan import FinishedTrace, GuardFailed, Plan

MAX_TRACES = 64
MAX_PLANS = 128


class TraceCache:
    """One block's traces, with the plan that each signature of inputs uses."""

    def __init__(self, block: BlockIdentity, backend: Backend | None = None) -> None:
        self.block, self.backend = block, backend
        self.latest: tuple[FinishedTrace, Plan, Sequence[Declaration]] | None = None
        self._traces: list[tuple[tuple[Hashable, ...], FinishedTrace]] = []
        self._plans: Bounded[Hashable, Any] = Bounded(MAX_PLANS)

    def partition_for(self, backend: Backend | None) -> None:
        self.backend = backend
        self._plans.clear()

    def lookup(
        self,
        key: tuple[Hashable, ...],
        signature: Hashable,
        declare: Callable[[], list[Declaration]],
        device: Context,
        trace: Callable[[], tuple[FinishedTrace, Scope]],
    ) -> tuple[FinishedTrace, Plan, bool]:
        """The trace and plan for a call, and whether the plan is new.

        `key` starts with the structure and plain values of the arguments. `signature` has shapes and dtypes.
        """
        plan_key = key, signature, device, record.current()
        found = self._plans.used(plan_key)
        is_new = found is None
        if found is None:
            inputs = declare()
            finished, scope = self._reuse(key, inputs, device) or self._trace(key, trace)
            found = self._plans.keep(plan_key, (finished, finished.plan(scope, device, self.backend), inputs))
        self.latest = found
        return found[0], found[1], is_new

    def _reuse(
        self, key: tuple[Hashable, ...], inputs: list[Declaration], device: Context
    ) -> tuple[FinishedTrace, Scope] | None:
        failure = None
        for finished in [each for its_key, each in reversed(self._traces) if its_key == key]:
            try:
                if finished.guards:
                    self._check_guards(finished, inputs, device)
                return finished, finished.solve(inputs, device, recorded=True)
            except GuardFailed as failed:
                failure = failure or failed
        recorder = record.current()
        if self._traces and recorder and recorder.companion(Allowance).takes_retrace(self.block):
            self._record_retrace(recorder, key, failure)
        return None

    @staticmethod
    def _check_guards(finished: FinishedTrace, inputs: list[Declaration], device: Context) -> None:
        """Try the guards off the record first, so that the log holds no graph that was given up."""
        if record.current():
            try:
                finished.solve(inputs, device, recorded=False)
            except GuardFailed:
                raise
            except Exception:  # It is raised again, on the record.
                pass

    def _trace(
        self, key: tuple[Hashable, ...], trace: Callable[[], tuple[FinishedTrace, Scope]]
    ) -> tuple[FinishedTrace, Scope]:
        if self._traces and (reads := self._traces[-1][1].reads) and (recorder := record.current()):
            reads.check(recorder, retraced=True)
        finished, scope = trace()
        self._traces = [*self._traces[1 - MAX_TRACES :], (key, finished)]
        return finished, scope

    def _record_retrace(
        self, recorder: record.Recorder, key: tuple[Hashable, ...], failure: GuardFailed | None
    ) -> None:
        if failure is None:
            looked_at, site = "the plain arguments", record.here()
            before, now = _plain_text(self._traces[-1][0][0]), _plain_text(key[0])
        else:
            looked_at, site = _expression_text(failure.guard.expression), failure.guard.site
            before, now = str(failure.guard.answer), str(failure.now)
        recorder.emit(
            events.Retraced(recorder.id_of(self.block), looked_at, before, now, recorder.cite(site))
        )


def _expression_text(expression: object) -> str:
    if isinstance(expression, Read):
        what = f"axis {expression.axis}" if expression.what == "size" else f"the {expression.what}"
        return f"{what} of {expression.value.node.name}"
    if isinstance(expression, Apply):
        return f"{expression.function.__name__}({', '.join(map(_expression_text, expression.operands))})"
    return str(expression)


def _plain_text(key: object) -> str:
    def plain(item: object) -> list[str]:
        if isinstance(item, tuple):
            return [text for each in item for text in plain(each)]
        return [repr(item)[:40]] if item is None or isinstance(item, int | float | str) else []

    return f"({', '.join(plain(key))})"
