"""The matrix products of attention as MXNet's partitioner writes them, in floats or in int8."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from ._common import FLOAT32, Array, Dim, Env, Relations, Type, op
from ._int8 import Calibrated, as_real, expect_ranges, ranges_of, step_of
from .attention import SelfAttentionScores, SelfAttentionValues
from .dense import BatchDot


class FusedProduct(Calibrated):
    """The base of fused matrix products of two activations.

    With `quantized`, the range of each input follows the inputs.
    """

    operands: ClassVar[tuple[str, ...]] = ()
    quantized: bool = False
    enable_float_output: bool = False
    stored_subgraphs: str | None = None  # as the file had them; MXNet wants them back

    def __init_subclass__(cls) -> None:
        cls.inputs = (*cls.operands, *ranges_of(cls.operands))

    @property
    def gives_floats(self) -> bool:
        return self.enable_float_output or not self.quantized

    def spelled(self) -> dict[str, str]:
        return {key: text for key, text in super().spelled().items() if key != "stored_subgraphs"}

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.quantized else self.operands

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        operands = inputs[: len(self.operands)]
        expect_ranges(s, inputs[len(operands) :])
        real = [as_real(s, each, None if self.quantized else FLOAT32) for each in operands]
        return self.result_types(s, self.relate_product(s, *real))

    def compute(self, env: Env, *inputs: Array) -> list[Array]:
        count = len(self.operands)
        steps = [step_of(env.xp, *each) for each in zip(inputs, inputs[count::2], inputs[count + 1 :: 2])]
        step = steps[0] * steps[-1] if steps else 1
        values = self.product(env, *[each.astype("float64") for each in inputs[:count]]) * step
        return self.results(env, values, step, inputs[0].dtype, inputs[count - 1].dtype)

    def relate_product(self, *arguments: Any) -> Type:
        """`relate_product(s, *operands)`, as if they were floats."""
        raise NotImplementedError

    def product(self, *arguments: Any) -> Array:
        """`product(env, *operands)`, of whole numbers or of floats."""
        raise NotImplementedError


@op("_sg_onednn_batch_dot")
class FusedBatchDot(FusedProduct):
    """`batch_dot`, of floats or of bytes."""

    operands = ("lhs", "rhs")
    transpose_a: bool = False
    transpose_b: bool = False
    forward_stype: str | None = None

    def _plain(self) -> BatchDot:
        return BatchDot(transpose_a=self.transpose_a, transpose_b=self.transpose_b)

    def relate_product(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        return self._plain().relate(s, lhs, rhs)

    def product(self, env: Env, lhs: Array, rhs: Array) -> Array:
        return self._plain().compute(env, lhs, rhs)


class _Interleaved(FusedProduct):
    """1.x's attention, which is time-major, and in which each head's query, key and value lie together."""

    heads: int

    def _part(self, packed: Array, index: int) -> Array:
        """The queries, keys or values, as (batch·head, time, depth)."""
        return packed.reshape(len(packed), packed.shape[1] * self.heads, 3, -1)[:, :, index].swapaxes(0, 1)


@op("_sg_mkldnn_selfatt_qk")
class InterleavedScores(_Interleaved):
    """`interleaved_matmul_selfatt_qk`, of floats or of bytes."""

    operands = ("queries_keys_values",)

    def relate_product(self, s: Relations, packed: Type) -> Type:
        return SelfAttentionScores(heads=self.heads).relate(s, packed)

    def product(self, env: Env, packed: Array) -> Array:
        queries, keys = self._part(packed, 0), self._part(packed, 1)
        scores: Array = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[-1])
        return scores


@op("_sg_mkldnn_selfatt_valatt")
class InterleavedValues(_Interleaved):
    """`interleaved_matmul_selfatt_valatt`, of floats or of bytes."""

    operands = ("queries_keys_values", "attention")

    def relate_product(self, s: Relations, packed: Type, attention: Type) -> Type:
        return SelfAttentionValues(heads=self.heads).relate(s, packed, attention)

    def product(self, env: Env, packed: Array, attention: Array) -> Array:
        mixed: Array = (attention @ self._part(packed, 2)).swapaxes(0, 1).reshape(env.shape)
        return mixed


class _Split(FusedProduct):
    """2.0's attention, which is batch-major, with all the queries first, then the keys, then the values."""

    at_least: ClassVar[dict[str, int]] = {"heads": 1}
    heads: int

    def _sizes(self, s: Relations, packed: Type) -> tuple[Dim, Dim, Dim]:
        """(batch, time, head·depth)."""
        batch, time, width = s.rank(packed, 3)
        return batch, time, s.scaled(s.quotient(width, 3 * self.heads), self.heads)

    def _part(self, packed: Array, index: int) -> Array:
        """The queries, keys or values, as (batch, head, time, depth)."""
        return packed.reshape(*packed.shape[:2], 3, self.heads, -1)[:, :, index].swapaxes(1, 2)


@op("_sg_onednn_selfatt_qk")
class SplitScores(_Split):
    """The product of every query with every key, not scaled: (batch, head, time, time)."""

    operands = ("queries_keys_values",)

    def relate_product(self, s: Relations, packed: Type) -> Type:
        batch, time, _ = self._sizes(s, packed)
        return s.tensor([batch, s.size(self.heads, "heads"), time, time], packed.dtype)

    def product(self, env: Env, packed: Array) -> Array:
        scores: Array = self._part(packed, 0) @ self._part(packed, 1).swapaxes(2, 3)
        return scores


@op("_sg_onednn_selfatt_valatt")
class SplitValues(_Split):
    """The values, weighted by `attention`: (batch, time, head·depth)."""

    operands = ("attention", "queries_keys_values")

    def relate_product(self, s: Relations, attention: Type, packed: Type) -> Type:
        batch, time, width = self._sizes(s, packed)
        s.expect(attention, [batch, s.size(self.heads, "heads"), time, time])
        return s.tensor([batch, time, width], packed.dtype)

    def product(self, env: Env, attention: Array, packed: Array) -> Array:
        mixed: Array = (attention @ self._part(packed, 2)).swapaxes(1, 2).reshape(env.shape)
        return mixed
