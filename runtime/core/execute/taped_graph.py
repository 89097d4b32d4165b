"""A graph that ran compiled, as one entry on the tape."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..devices import Context
from ..eager.tape import Output, reach_also
from ..eager.tensor import Tensor
from ..grad_mode import grad_mode
from ..ir.env import Array
from ..ir.graph import Graph
from ..ops._bases import Counted
from .moving_averages import gathered


class WholeGraph(Counted):
    """The op under which a compiled graph is recorded on the tape."""

    name = "graph"


class Pullback(Protocol):
    """A compiled backward pass. It gives the inputs' gradients, or None to have the graph replayed."""

    @property
    def reads(self) -> Sequence[int]: ...

    def __call__(
        self, grads: Sequence[Array | None], rooms: Sequence[Array | None]
    ) -> Sequence[Array | None] | None: ...


@dataclass(frozen=True, slots=True)
class Taped:
    """What the tape keeps of a compiled run.

    Higher orders, and gradients that are watched, come from running `graph` again, op by op.
    """

    graph: Graph
    pullback: Pullback
    random_state: Mapping[str, Any] | None  # from before the run, if the graph draws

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


def join(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """MXNet tapes a graph as one op, so a pass from any output also runs what only the others need.

    That gives zeros to their leaves, and moves their averages.
    """
    sources = list(dict.fromkeys(tensor.source for tensor in inputs if tensor.source is not None))
    ends = {each.source.entry if type(each.source) is Output else each: each for each in outputs}
    if (
        grad_mode.training
        and len(ends) > 1
        and (link := gathered(sources, [each.source for each in outputs]))
    ):
        sources = [link]
    for tensor in ends.values():
        reach_also(tensor, sources)
