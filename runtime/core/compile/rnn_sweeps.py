"""One direction of a recurrent layer as a single call, so that its cell is decomposed once for all steps."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.functional import Functional, Gradients, Operand
from ..ir.op import Op
from ..ops.recurrent import RNN
from ..shapes.cells import Type
from ..shapes.relations import Relations


class Sweep(Op):
    """One direction of a recurrent layer, over all steps.

    It takes the projected inputs, the recurrent weight and bias, any mask of live steps, and the states.
    It gives each state's history, of `shape`, with the initial one first; or last, if it runs `backwards`.
    It saves the recurrent products, to which all but a GRU add the inputs.
    """

    name, variadic, saved_count = "RNN", True, 1
    of: RNN
    shape: tuple[int, ...]
    backwards: bool

    @property
    def output_count(self) -> int:
        return self.of.state_count

    @property
    def before(self) -> slice:
        """The part of a history that the steps read."""
        return slice(1, None) if self.backwards else slice(-1)

    def relate(self, s: Relations, projected: Type, *rest: Type) -> list[Type]:
        return [*[s.tensor(self.shape, projected.dtype)] * self.output_count, projected]

    def gradient(
        self,
        F: Functional,
        grad: Operand | tuple[Operand, ...],
        inputs: list[Operand],
        out: Sequence[Operand],
    ) -> Gradients:
        count, grads = self.output_count, grad if isinstance(grad, tuple) else [grad]
        (projected, weight, _, *live), (*histories, products) = inputs[:-count], out
        back = SweepGradient(**self.given)
        for_inputs, for_products, *carried = F.all(
            back, projected, weight, products, *live, *histories, *grads
        )
        slopes, hidden = (
            each.reshape((-1, each.shape[2])) for each in (for_products, histories[0][self.before])
        )
        initial = [each[-1 if self.backwards else 0] for each in carried]
        return (
            for_inputs,
            lambda: F.dot(slopes, hidden, transpose_a=True),
            lambda: slopes.sum(0),
            *[None] * len(live),
            *initial,
        )


class SweepGradient(Sweep):
    """The gradients of a `Sweep`'s inputs, products and histories, through all later steps."""

    saved_count = 0

    @property
    def output_count(self) -> int:
        return 2 + self.of.state_count

    def relate(self, s: Relations, projected: Type, *rest: Type) -> list[Type]:
        return [projected, projected, *rest[-self.of.state_count :]]


def swept(
    op: RNN,
    F: Functional,
    projected: Operand,
    states: list[Operand],
    weights: dict[str, Operand],
    lengths: Operand | None,
    backwards: bool,
) -> tuple[Operand, list[Operand]]:
    """What `RNN.unrolled` gives."""
    steps, live = projected.shape[0], []
    if lengths is not None:
        positions = F._arange(start=0, stop=steps, dtype=lengths.dtype).reshape((steps, 1, 1))
        live = [(positions < lengths).astype(projected.dtype).broadcast_to((steps, *states[0].shape))]
    sweep = Sweep(of=op, shape=(steps + 1, *states[0].shape), backwards=backwards)
    histories = F.all(sweep, projected, weights["h2h_weight"], weights["h2h_bias"], *live, *states)
    out = histories[0][:-1] if backwards else histories[0][1:]
    finals = [each[0 if backwards else -1] for each in histories]
    return F.where(live[0], out, F.zeros_like(out)) if live else out, finals
