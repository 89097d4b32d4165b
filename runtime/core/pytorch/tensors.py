"""`Tensor`: a tensor variable of the generated code, with its dtype and example shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..export.sizes import Extent, size_of
from ..ir.op import Op
from ..ir.size import Watcher
from .code import Code, Part, attribute
from .members import Weight

_CASTS = {"float32": "float", "float64": "double", "float16": "half", "int64": "long", "int32": "int"}


class Tensor(Code):
    """A tensor variable of the generated code.

    Any attribute that is not set here is PyTorch's, as in `x.flatten(1)`.

    `example` is its shape for the example inputs. A rule may rely on that only if it `is_static`; else it
    uses `sizes`, whose arithmetic is written out, and whose every comparison becomes a check in the source.
    """

    def __init__(
        self, part: Part, example: Sequence[int], numpy_dtype: np.dtype, watcher: Watcher, is_static: bool
    ) -> None:
        super().__init__(part)
        self.part, self.example, self.numpy_dtype = part, tuple(example), numpy_dtype
        self.rank, self.is_float, self.is_static = len(example), numpy_dtype.kind == "f", is_static
        self.weight = part if isinstance(part, Weight) else None
        self.made_by: tuple[Op, Sequence[Tensor]] | None = None
        self.place = 0  # among the outputs of that op
        self.is_zeros = False
        self.sizes: tuple[Extent, ...] = tuple(
            n if is_static else size_of(self, axis, n, watcher) for axis, n in enumerate(example)
        )

    def astype(self, dtype: DTypeLike) -> Code:
        return self if self.numpy_dtype == dtype else converted(self, dtype)

    def floating(self) -> Code:
        return self if self.is_float else self.float()

    def truth(self) -> Code:
        return self.astype(bool)


def converted(code: Code, dtype: DTypeLike) -> Code:
    name = np.dtype(dtype).name
    return (
        attribute(code, _CASTS.get(name, name))() if name in (*_CASTS, "bool") else code.to(np.dtype(dtype))
    )
