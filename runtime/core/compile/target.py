"""The Protocols that a device's back end implements: its costs, its kernels, and how steps are run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

from ..devices import Context
from ..ir.env import Array, Env
from ..ir.op import Op
from ..ops.convolution import Convolution
from ..ops.pooling import Pooling
from .builder import Builder, LoopGenerator, Step
from .terms import Formula, Term
from .views import Buffer, Shape, View

# For each buffer: the position of its array among those of a routine, and its offset in bytes.
Places = Mapping[Buffer, tuple[int, int]]

# Runs steps on a tuple of contiguous arrays. False if a kernel disowned its result, and the rest did not run.
Routine = Callable[[tuple[Array, ...]], bool]
Guard = Callable[[Op, Env, Sequence[Array]], Array]  # wraps an op's `compute`
Columns = Sequence[Sequence[Array]]  # for each operand, an array for each of several weights


class Costs(NamedTuple):
    """Estimates in seconds, from which `cache` decides when to compile."""

    per_op: float  # on the reference, as the next two are
    per_element: float
    per_product: float
    start: float  # to load the code generator, and compile a model's kernels
    lowering: float  # for each op of a graph whose kernels exist
    fewest_elements: int  # for which one eager op gains from a program of its own


class Generator(LoopGenerator, Hashable, Protocol):
    """A device's code generator, which adds steps to a `Builder`. Images are indexed channels first.

    They may lie in memory in any order. A term that it gives is the `read` of a view, or is `produced`, and
    then takes an epilogue. None means no kernel for these attributes, so the op's reference becomes a step.
    """

    longest_term: int  # in operations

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
    guarded: dict[str, Guard]

    def generator(self, device: Context) -> Generator:
        """Raises `Unfit` if this machine cannot compile."""

    def update(self, formula: Formula, results: Columns, operands: Columns, numbers: Sequence[float]) -> bool:
        """An optimizer's step, if it can. The formula reads `operands` and then `numbers`, in place."""
