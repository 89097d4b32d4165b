"""The matrix products of multi-head attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ._common import FLOAT32, Array, ArrayModule, Dim, Env, Functional, Op, Operand, Relations, Type, op
from ._network import like_output


@op("_contrib_div_sqrt_dim")
class DivSqrtDim(Op):
    """Divide by the square root of the size of the last axis."""

    def relate(self, s: Relations, data: Type) -> Type:
        s.min_rank(like_output(s, data), 1)
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        return data / math.sqrt(data.shape[-1])


class _Interleaved(Op):
    """Projections are (time, batch, head·part·depth): each head's query, key and value lie together."""

    heads: int

    def validate(self) -> None:
        if self.heads < 1:
            raise self.invalid(f"heads={self.heads} must be positive")

    def _sizes(self, s: Relations, packed: Type, parts: int) -> tuple[Dim, Dim, Dim]:
        """(time, batch, depth)."""
        time, batch, width = s.rank(packed, 3)
        s.check_dtype(packed, "f")
        return time, batch, s.quotient(width, self.heads * parts)

    def _part(self, packed: Operand, index: int, parts: int) -> Operand:
        """(batch·head, time, depth)."""
        time, batch, width = packed.shape
        split = packed.reshape((time, batch * self.heads, parts, width // (self.heads * parts)))
        return split[:, :, index].swapaxes(0, 1)

    def _scores(self, F: Functional, queries: Operand, keys: Operand) -> Operand:
        return F.batch_dot(F._contrib_div_sqrt_dim(queries), keys, transpose_b=True)


@op("_contrib_interleaved_matmul_selfatt_qk", npx="interleaved_matmul_selfatt_qk")
class SelfAttentionScores(_Interleaved):
    """The scaled product of every query with every key: (batch·head, time, time)."""

    inputs = ("queries_keys_values",)

    def relate(self, s: Relations, packed: Type) -> Type:
        time, batch, _ = self._sizes(s, packed, 3)
        return s.tensor([s.scaled(batch, self.heads), time, time], packed.dtype)

    def expand(self, F: Functional, packed: Operand) -> Operand:
        return self._scores(F, self._part(packed, 0, 3), self._part(packed, 1, 3))


@op("_contrib_interleaved_matmul_encdec_qk", npx="interleaved_matmul_encdec_qk")
class CrossAttentionScores(_Interleaved):
    """The scaled product of every query with every key of another sequence."""

    inputs = ("queries", "keys_values")

    def relate(self, s: Relations, queries: Type, packed: Type) -> Type:
        (time, *ours), (source, *theirs) = self._sizes(s, queries, 1), self._sizes(s, packed, 2)
        batch, _ = map(s.equal, ours, theirs)
        return s.tensor([s.scaled(batch, self.heads), time, source], s.same_dtype(queries, packed))

    def expand(self, F: Functional, queries: Operand, packed: Operand) -> Operand:
        return self._scores(F, self._part(queries, 0, 1), self._part(packed, 0, 2))


@op("_contrib_interleaved_matmul_encdec_valatt", npx="interleaved_matmul_encdec_valatt")
class CrossAttentionValues(_Interleaved):
    """The values of another sequence, mixed by `attention`: (time, batch, head·depth)."""

    inputs = ("keys_values", "attention")
    _parts = 2

    def relate(self, s: Relations, packed: Type, attention: Type) -> Type:
        source, batch, depth = self._sizes(s, packed, self._parts)
        time = source if self._parts == 3 else s.rank(attention, 3)[1]
        s.expect(attention, [s.scaled(batch, self.heads), time, source])
        return s.tensor([time, batch, s.scaled(depth, self.heads)], s.same_dtype(packed, attention))

    def expand(self, F: Functional, packed: Operand, attention: Operand) -> Operand:
        mixed = F.batch_dot(attention, self._part(packed, self._parts - 1, self._parts)).swapaxes(0, 1)
        return mixed.reshape((attention.shape[1], packed.shape[1], packed.shape[2] // self._parts))


@op("_contrib_interleaved_matmul_selfatt_valatt", npx="interleaved_matmul_selfatt_valatt")
class SelfAttentionValues(CrossAttentionValues):
    """The values, mixed by `attention`: (time, batch, head·depth)."""

    inputs = ("queries_keys_values", "attention")
    _parts = 3


class _SlidingWindow(Op):
    """Each step attends to the `w` before it, itself and, if `symmetric`, the `w` after it.

    Sequences are (batch, time, head, depth), and each head strides by its own `dilation`.
    """

    w: int
    symmetric: bool

    def validate(self) -> None:
        if self.w < 0:
            raise self.invalid(f"w={self.w} must be at least 0")

    @property
    def _span(self) -> int:
        return self.w * (1 + self.symmetric) + 1

    def _relate_scores(self, s: Relations, sequence: Type, dilation: Type) -> list[Dim]:
        dims = s.rank(sequence, 4)
        s.expect(dilation, dims[2:3])
        return [*dims[:3], s.size(self._span, "w")]

    def _sources(self, xp: ArrayModule, steps: int, dilation: Array) -> Array:
        """(time, head, window): the step that is attended to, which may lie outside the sequence."""
        sources: Array = xp.arange(steps)[:, None, None] + dilation.astype("int64")[:, None] * (
            xp.arange(self._span) - self.w
        )
        return sources

    def _index(self, xp: ArrayModule, steps: int, dilation: Array) -> tuple[Any, Array]:
        sources = self._sources(xp, steps, dilation)
        index = slice(None), xp.clip(sources, 0, steps - 1), xp.arange(len(dilation))[:, None]
        return index, ((sources >= 0) & (sources < steps))[..., None]

    def _gather(self, xp: ArrayModule, sequence: Array, dilation: Array) -> Array:
        """(batch, time, head, window, depth)."""
        index, inside = self._index(xp, sequence.shape[1], dilation)
        windows: Array = sequence[index] * inside
        return windows

    def _scatter(self, xp: ArrayModule, scores: Array, sequence: Array, dilation: Array) -> Array:
        """For each step, the sum of `sequence` over the steps that attend to it, weighted by `scores`."""
        (index, inside), total = self._index(xp, sequence.shape[1], dilation), xp.zeros_like(sequence)
        xp.add.at(total, index, scores[..., None] * sequence[..., None, :] * inside)
        return total


@op("_contrib_sldwin_atten_score", npx="sldwin_atten_score")
class WindowScores(_SlidingWindow):
    """The product of each query with the keys in its sliding window: (batch, time, head, window)."""

    inputs = ("query", "key", "dilation")

    def relate(self, s: Relations, query: Type, key: Type, dilation: Type) -> Type:
        return s.tensor(self._relate_scores(s, s.same_shape(query, key), dilation), s.same_dtype(query, key))

    def compute(self, env: Env, query: Array, key: Array, dilation: Array) -> Array:
        scores: Array = (self._gather(env.xp, key, dilation) @ query[..., None])[..., 0]
        return scores

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Sequence[Array]:
        xp, (query, key, dilation) = env.xp, inputs
        return (grad[..., None] * self._gather(xp, key, dilation)).sum(axis=3), self._scatter(
            xp, grad, query, dilation
        )


@op("_contrib_sldwin_atten_context", npx="sldwin_atten_context")
class WindowContext(_SlidingWindow):
    """The values in each sliding window, mixed by `score`."""

    inputs = ("score", "value", "dilation")

    def relate(self, s: Relations, score: Type, value: Type, dilation: Type) -> Type:
        s.same_dtype(score, value)
        s.expect(score, self._relate_scores(s, value, dilation))
        return value

    def compute(self, env: Env, score: Array, value: Array, dilation: Array) -> Array:
        context: Array = (score[..., None] * self._gather(env.xp, value, dilation)).sum(axis=3)
        return context

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Sequence[Array]:
        xp, (score, value, dilation) = env.xp, inputs
        return (self._gather(xp, value, dilation) @ grad[..., None])[..., 0], self._scatter(
            xp, score, grad, dilation
        )


@op("_contrib_sldwin_atten_mask_like", npx="sldwin_atten_mask_like")
class WindowMask(_SlidingWindow):
    """1 where both ends of a sliding window's score lie within `valid_length`, and 0 elsewhere."""

    inputs = ("score", "dilation", "valid_length")
    differentiable = False

    def relate(self, s: Relations, score: Type, dilation: Type, valid_length: Type) -> Type:
        s.expect(score, self._relate_scores(s, score, dilation))
        s.expect(valid_length, score.shape[:1])
        return s.like(score, FLOAT32)

    def compute(self, env: Env, score: Array, dilation: Array, valid_length: Array) -> Array:
        xp, steps, ends = env.xp, score.shape[1], valid_length.reshape(-1, 1, 1, 1)
        sources = self._sources(xp, steps, dilation)
        return (sources >= 0) & (sources < ends) & (xp.arange(steps)[:, None, None] < ends)
