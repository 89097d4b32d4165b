"""A graph that ran compiled, as one entry on the tape."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..devices import Context
from ..eager.tape import Output, reach_also, record_op
from ..eager.tensor import Tensor
from ..ir.env import Array
from ..ir.graph import Graph
from ..ops._bases import Counted
from ..state import state
from .averages import gathered


class Pullback(Protocol):
    @property
    def reads(self) -> Sequence[int]:
        """The positions, among the inputs and then the outputs, of the arrays that it looks at."""

    def __call__(
        self, grads: Sequence[Array | None], rooms: Sequence[Array | None]
    ) -> Sequence[Array | None] | None:
        """The inputs' gradients, each in its room if that fits; or None, to have the graph replayed."""


class WholeGraph(Counted):
    name = "graph"


@dataclass(frozen=True, slots=True)
class Taped:
    """Higher orders, and gradients that are watched, come from running `graph` again, op by op."""

    graph: Graph
    pullback: Pullback
    random_state: Any

    @contextlib.contextmanager
    def same_draws(self, device: Context) -> Iterator[None]:
        if self.random_state is None:
            yield
            return
        generator = device.random.bit_generator
        now, generator.state = generator.state, self.random_state
        try:
            yield
        finally:
            generator.state = now


def record_graph(
    graph: Graph,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    pullback: Pullback,
    random_state: Any = None,
) -> None:
    """`random_state` is `device.random.bit_generator.state` from before the run, if the graph draws.

    The arrays that `pullback` gives must stay as they are after its next call.
    """
    record_op(WholeGraph(count=len(outputs)), inputs, outputs, None, Taped(graph, pullback, random_state))


def join(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """MXNet tapes a graph as one op, so a pass from any output also runs what only the others need.

    That gives zeros to their leaves, and moves their averages.
    """
    sources = list(dict.fromkeys(tensor.source for tensor in inputs if tensor.source is not None))
    ends = {each.source.entry if type(each.source) is Output else each: each for each in outputs}
    if state.training and len(ends) > 1 and (link := gathered(sources, [each.source for each in outputs])):
        sources = [link]
    for tensor in ends.values():
        reach_also(tensor, sources)
