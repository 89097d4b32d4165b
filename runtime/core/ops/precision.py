"""The casts that mixed-precision graphs hold. They leave integers as they are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.dtypes import is_float
from ._common import FLOAT32, DType, Functional, Op, Operand, Relations, Type, op


def widest(floats: Sequence[np.dtype]) -> np.dtype:
    """Neither float16 nor bfloat16 holds the other, so together they need float32."""
    return floats[0] if len(set(floats)) == 1 else max(FLOAT32, *floats, key=lambda each: each.itemsize)


@op("amp_cast")
class FloatCast(Op):
    """Convert a float array to `dtype`."""

    dtype: DType

    def _result(self, dtype: np.dtype) -> np.dtype:
        return self.dtype if is_float(dtype) else dtype

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(data, s.derived_dtype(self._result, data))

    def expand(self, F: Functional, data: Operand) -> Operand:
        return data.astype(self._result(data.dtype))


@op("amp_multicast")
class CommonFloatCast(Op):
    """Convert the float inputs to the widest of their dtypes or, with `cast_narrow`, the narrowest."""

    variadic, spells_num_args = True, False
    num_outputs: int
    cast_narrow: bool = False

    @property
    def output_count(self) -> int:
        return self.num_outputs

    def _result(self, own: np.dtype, *dtypes: np.dtype) -> np.dtype:
        floats = [each for each in dtypes if is_float(each)]
        if not is_float(own):
            return own
        return min(floats, key=lambda each: each.itemsize) if self.cast_narrow else widest(floats)

    def relate(self, s: Relations, *parts: Type) -> list[Type]:
        if len(parts) != self.num_outputs:
            s.fail(f"num_outputs is {self.num_outputs}, but there are {len(parts)} inputs")
        return [s.like(part, s.derived_dtype(self._result, part, *parts)) for part in parts]

    def expand(self, F: Functional, *parts: Operand) -> list[Operand]:
        return [part.astype(self._result(part.dtype, *(each.dtype for each in parts))) for part in parts]
