"""The imports and type aliases that every op module uses."""

from collections.abc import Callable
from types import EllipsisType
from typing import TypeVar

from ..ir.attributes import DType, Floats, Nested, OptionalInts, Scalar, Shape
from ..ir.dtypes import FLOAT32
from ..ir.env import Array, ArrayModule, Env
from ..ir.functional import Functional, Gradients, Operand
from ..ir.op import Op, derive, op
from ..shapes.cells import Dim, DtypeCell, Type
from ..shapes.relations import DimLike, Relations

Item = TypeVar("Item")
ArrayOrOperand = TypeVar("ArrayOrOperand", Array, Operand)  # for code that kernels and gradients share
Numeric = Array | float
ResultDType = DtypeCell | DType | str  # a dtype that is known, or one that is still being solved
Slopes = tuple[Callable[[], Operand], Callable[[], Operand]]  # the lazy gradients of two inputs
SubscriptPart = int | slice | EllipsisType | Array | None
Subscript = tuple[SubscriptPart, ...]  # an index, as NumPy takes it

__all__ = [
    "FLOAT32",
    "Array",
    "ArrayModule",
    "ArrayOrOperand",
    "DType",
    "Dim",
    "DimLike",
    "Env",
    "Floats",
    "Functional",
    "Gradients",
    "Item",
    "Nested",
    "Numeric",
    "Op",
    "Operand",
    "OptionalInts",
    "Relations",
    "ResultDType",
    "Scalar",
    "Shape",
    "Slopes",
    "Subscript",
    "SubscriptPart",
    "Type",
    "derive",
    "op",
]
