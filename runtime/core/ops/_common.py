"""The names that op modules are written with."""

from ..ir.attributes import DType, Floats, Nested, OptionalInts, Scalar, Shape
from ..ir.dtypes import FLOAT32
from ..ir.env import Array, ArrayModule, Env
from ..ir.functional import Functional, Gradients, Operand
from ..ir.op import Op, derive, op
from ..shapes.cells import Dim, Type
from ..shapes.relations import Relations

__all__ = [
    "FLOAT32",
    "Array",
    "ArrayModule",
    "DType",
    "Dim",
    "Env",
    "Floats",
    "Functional",
    "Gradients",
    "Nested",
    "Op",
    "Operand",
    "OptionalInts",
    "Relations",
    "Scalar",
    "Shape",
    "Type",
    "derive",
    "op",
]
