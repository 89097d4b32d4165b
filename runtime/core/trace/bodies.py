"""Tracing the bodies of control flow. They are traced in place, then cut out of the enclosing graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..ir.graph import Graph, Value, next_id
from ..support.scopes import ThreadModes


class BodyScope(ThreadModes):
    """Which control-flow body this thread is tracing."""

    body_started = 0  # the id at which the innermost traced body of a loop or branch began


body_scope = BodyScope()
body_scope.reset_aside("body_started")


class Bodies:
    """Traces the bodies of one loop or branch, and cuts them out as subgraphs.

    Made before tracing one op's bodies: every node that is younger belongs to them.
    """

    def __init__(self) -> None:
        self._started = next_id()

    @contextmanager
    def tracing(self) -> Iterator[Bodies]:
        with body_scope.using(body_started=self._started):
            yield self

    def cut(
        self, outputs: Sequence[Sequence[Value]], placeholders: Sequence[Value] = ()
    ) -> tuple[tuple[Graph, ...], list[Value]]:
        """A graph for each list of `outputs`, and the outer values that they use.

        Every graph takes the placeholders, and then those values.
        """
        outer: dict[Value, None] = {}
        seen, stack = set(placeholders), [value for values in reversed(outputs) for value in reversed(values)]
        while stack:
            value = stack.pop()
            if value not in seen:
                seen.add(value)
                if value.node.is_variable or value.node.id < self._started:
                    outer[value] = None
                else:
                    stack += reversed(value.node.inputs)
        return tuple(Graph(values, [*placeholders, *outer]) for values in outputs), list(outer)
