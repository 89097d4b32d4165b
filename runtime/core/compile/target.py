"""What a device fills in: which work it has kernels for, the code of each step, and how steps are run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ..devices import Context
from ..ir.env import Array, Env
from ..ir.op import Op

if TYPE_CHECKING:
    from ..ops.convolution import Convolution
    from ..ops.pooling import Pooling
    from .builder import Builder, Step
    from .terms import Formula, Term
    from .views import Buffer, Shape, View

    # For each buffer: the position of its array among those of a routine, and its offset in bytes.
    Places = Mapping[Buffer, tuple[int, int]]

# Runs steps on a tuple of contiguous arrays. False if a kernel disowned its result, and the rest did not run.
Routine = Callable[[tuple[Array, ...]], bool]
Columns = Sequence[Sequence[Array]]  # for each operand, an array for each of several weights


class Costs(NamedTuple):
    """Estimates in seconds, from which `cache` decides when to compile."""

    per_op: float  # on the reference, as the next two are
    per_element: float
    per_product: float
    start: float  # to load the code generator, and compile a model's kernels
    lowering: float  # for each op of a graph whose kernels exist
    fewest_elements: int  # for which one eager op gains from a program of its own


class Generator(Protocol):
    """Adds steps to a `Builder`. Images are indexed channels first, and may lie in memory in any order.

    A term that it gives is the `read` of a view, or is `produced`, and then takes an epilogue. Where it
    answers None, it has no kernel for these attributes, and the op's reference becomes a step.
    """

    dtypes: frozenset[np.dtype]  # that its kernels compute in
    longest_term: int  # in operations

    def loop(self, b: Builder, formula: Formula, results: Sequence[View], operands: Sequence[View]) -> None:
        """All views have one shape."""

    def reduce(
        self, b: Builder, formula: Formula, reduction: str, out: View, operands: Sequence[View]
    ) -> None:
        """`reduction` is "add", "max" or "min", over the axes along which `out` has the size 1."""

    def product(self, b: Builder, left: View, right: View, batch: int) -> Term:
        """[batch…, rows…, depth] times [batch…, depth, column]."""

    def convolution(
        self, b: Builder, op: Convolution, data: View, weight: View, shape: Shape
    ) -> Term | None: ...

    def data_gradient(
        self, b: Builder, op: Convolution, grad: View, weight: View, shape: Shape
    ) -> Term | None: ...

    def weight_gradient(
        self, b: Builder, op: Convolution, grad: View, data: View, shape: Shape
    ) -> Term | None: ...

    def pooling(self, b: Builder, op: Pooling, data: View, shape: Shape) -> Term | None: ...

    def pooling_gradient(
        self, b: Builder, op: Pooling, grad: View, data: View, out: View, shape: Shape
    ) -> Term | None: ...

    def allocate(self, size: int) -> Array:
        """`size` bytes, aligned for any kernel."""

    def link(self, steps: Sequence[Step], places: Places) -> Routine: ...


class Target(Protocol):
    """The part of a device's back end that is loaded before anything is compiled."""

    costs: Costs
    compiled_alone: frozenset[str]  # the ops that get a program of their own in eager code
    guarded: dict[str, Callable[[Op, Env, Sequence[Array]], Array]]  # what wraps an op's `compute`

    def generator(self, device: Context) -> Generator:
        """Raises `Unfit` if this machine cannot compile."""

    def update(self, formula: Formula, results: Columns, operands: Columns, numbers: Sequence[float]) -> bool:
        """An optimizer's step, if it can. The formula reads `operands` and then `numbers`, in place."""
