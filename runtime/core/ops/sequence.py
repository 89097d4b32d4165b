"""Ops on a padded batch of sequences. Time and batch are the first two axes, and `axis` is that of time."""

from __future__ import annotations

import numpy as np

from ._common import Array, Dim, Env, Functional, Gradients, Op, Operand, Relations, Type, op
from .indexing import ARRAY


class OnSequences(Op):
    """The base of ops on padded sequences, whose lengths are an optional input."""

    inputs = ("data", "sequence_length")
    switches = {"sequence_length": "use_sequence_length"}
    use_sequence_length: bool = False
    axis: int = 0

    def validate(self) -> None:
        if self.axis not in (0, 1):
            raise self.invalid(f"axis must be 0 or 1, not {self.axis}")

    def batch(self, s: Relations, data: Type, lengths: tuple[Type, ...]) -> Dim:
        batch = s.min_rank(data, 2)[1 - self.axis]
        for each in lengths:
            s.expect(each, [batch])
        return batch

    def relate(self, s: Relations, data: Type, *lengths: Type) -> Type:
        s.same_rank(data)
        self.batch(s, data, lengths)
        return data

    def at_steps(self, F: Functional, data: Operand, steps: Operand) -> Operand:
        """Each sequence at its own `steps`, whose last axis is the batch."""
        batch = F._arange(start=data.shape[1 - self.axis], dtype="int64")
        return F._index(data, *((batch, steps) if self.axis else (steps, batch)), key=(ARRAY, ARRAY))


@op("SequenceMask", npx="sequence_mask")
class SequenceMask(OnSequences):
    """Put `value` at the steps beyond the end of each sequence."""

    signature = ("use_sequence_length", "value", "axis")
    value: float = 0.0

    def compute(self, env: Env, data: Array, *lengths: Array) -> Array:
        if not lengths:
            return data
        is_padding = env.xp.arange(data.shape[self.axis])[:, None] >= lengths[0].astype("int64")
        is_padding, value = (
            is_padding.T if self.axis else is_padding,
            env.xp.asarray(np.asarray(self.value), env.dtype),
        )
        if env.xp is not np:  # A GPU would have to wait for the count of what a mask selects.
            return env.xp.where(is_padding.reshape(is_padding.shape + (1,) * (data.ndim - 2)), value, data)
        out = data.copy()
        out[is_padding] = value
        return out

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self.replace(value=0), grad, *inputs[1:])


@op("SequenceLast", npx="sequence_last")
class SequenceLast(OnSequences):
    """The last step of each sequence."""

    def relate(self, s: Relations, data: Type, *lengths: Type) -> Type:
        return s.tensor([self.batch(s, data, lengths), *data.shape[2:]], data.dtype)

    def expand(self, F: Functional, data: Operand, *lengths: Operand) -> Operand:
        if not lengths:
            return data[:, -1] if self.axis else data[-1]
        return self.at_steps(F, data, F.relu(lengths[0].astype("int64") - 1))


@op("SequenceReverse", npx="sequence_reverse")
class SequenceReverse(OnSequences):
    """Reverse each sequence, leaving its padding where it is."""

    def expand(self, F: Functional, data: Operand, *lengths: Operand) -> Operand:
        if not lengths:
            return F.reverse(data, axis=self.axis)
        steps = F._arange(start=data.shape[self.axis], dtype="int64")[:, None]
        ends = lengths[0].astype("int64")
        sources = steps + (steps < ends) * (ends - 1 - 2 * steps)
        reversed_steps = self.at_steps(F, data, sources)
        return reversed_steps.swapaxes(0, 1) if self.axis else reversed_steps
