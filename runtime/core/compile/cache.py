"""The compilation cache, and its warm-up policy for graphs, eager ops, backward passes and optimizers.

The reference's time is estimated from sizes, never measured, so a script switches at the same call in
every run, and a seed still fixes its results.
"""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .. import record
from ..devices import Context
from ..eager.tape import tape_modes
from ..errors import BadArgument, Coded
from ..ir.op import defines
from ..support.memo import Bounded
from ..support.silencing import without_collection
from .slots import Unfit
from .target import Generator, Target
from .views import Shape

VARIABLE = "HYBRIDVIZ_KERNELS"
_EXPECTED_REPEATS = 4  # further calls, for each that a set of shapes has had
_FIRST_CALL = 2  # It costs as many later ones, since it solves each op's shapes.
_PROGRAM = 8  # ops that take as long to lower as an empty program
_COMPOSITION = 8  # further ops that one stands for
_SLOW = frozenset({"Pooling", "BatchNorm", "LayerNorm", "LeakyReLU", "softmax", "log_softmax", "erf"})
Compiled = TypeVar("Compiled")
Work = tuple[Any, Sequence[Shape], Sequence[Shape]]  # an op, with the shapes of its inputs and outputs


def mode() -> str:
    chosen = os.environ.get(VARIABLE) or "auto"
    if chosen not in ("auto", "reference", "tuned"):
        raise BadArgument(f"{VARIABLE}={chosen} is not valid; choose from auto, reference and tuned")
    return chosen


def estimate(target: Target, work: Iterable[Work], passes: float = 1) -> tuple[float, float]:
    """Roughly the seconds that the reference takes, and that lowering takes."""
    ops = unrolled = elements = products = 0.0
    for op, inputs, outputs in work:
        name, sizes = op.name, [math.prod(shape) for shape in (*inputs, *outputs)]
        ops, elements = ops + 1, elements + sum(sizes) * (4 if name in _SLOW else 1)
        ops += _COMPOSITION * defines(type(op), "expand")
        if name == "RNN":
            steps, batch, _ = inputs[0]
            unrolled += 15 * steps * op.num_layers * (1 + op.bidirectional)
            ops += 20 * op.num_layers * (1 + op.bidirectional)
            products += steps * batch * sizes[1]
        elif name in ("Convolution", "FullyConnected", "Deconvolution"):
            products += sizes[0 if name == "Deconvolution" else -1] / max(inputs[1][0], 1) * sizes[1]
            elements += sizes[0] * math.prod(getattr(op, "kernel", ()))
        elif name in ("dot", "batch_dot", "_npi_matmul"):
            products += math.sqrt(math.prod(sizes) / (math.prod(outputs[0][:-2]) or 1))
        elif name.startswith("_convolution_"):
            products += sizes[0] / max(op.of.num_filter, 1) * sizes[1 if "data" in name else -1]
    costs = target.costs
    seconds = (ops + unrolled) * costs.per_op + elements * costs.per_element + products * costs.per_product
    return passes * seconds, (_PROGRAM + passes * (ops + unrolled / 50)) * costs.lowering


@dataclass(eq=False, slots=True)
class Ledger:
    """A tally of the seconds that some code has spent on the reference kernels, over all its shapes."""

    at_once: bool = False  # The user asked for it to be compiled.
    spent: float = 0.0


@dataclass(eq=False, slots=True)
class Cached(Generic[Compiled]):
    """The cache entry for one set of shapes and modes. `obstacle` is why it has no program."""

    program: Compiled | None = None
    obstacle: Unfit | None = None
    cost: tuple[float, float] | None = None
    calls: int = 0
    is_settled: bool = False
    is_direct: bool = False  # without Winograd's method
    told: tuple[int, int | None] | None = None  # the recorder and the logged graph that have its decisions

    def disown(self) -> None:
        """Data that spoiled Winograd's tiles once will do so again, so the direct method takes over."""
        self.program, self.is_settled, self.is_direct, self.calls = None, False, True, 0


class Cache(Bounded[Hashable, Cached[Compiled]]):
    """The programs of one piece of code on one device, each compiled once it is hot."""

    def __init__(self, target: Target, device: Context, ledger: Ledger, limit: int) -> None:
        super().__init__(limit)
        self.target, self.device, self.ledger = target, device, ledger

    def entry(self, key: Hashable) -> Cached[Compiled]:
        return self.get(key) or self.keep(key, Cached())

    def advance(
        self,
        entry: Cached[Compiled],
        cost: Callable[[], tuple[float, float]],
        build: Callable[[Generator], Compiled],
    ) -> None:
        """Count a call of an entry that is not settled, and compile it if that is now worth it."""
        if (chosen := mode()) == "reference":
            entry.obstacle = Unfit("switched-off")
            return
        if chosen == "auto" and not self.ledger.at_once and not self._is_due(entry, cost):
            return
        try:
            with without_collection(), record.paused():
                entry.program, entry.obstacle = build(self.target.generator(self.device)), None
        except Unfit as unfit:
            entry.obstacle = Unfit(unfit.reason, unfit.node, **unfit.details)  # without its frames
        except Exception as error:  # The reference runs, and raises what has to be raised.
            entry.obstacle = Unfit("failed", error=repr(error))
            if not isinstance(error, Coded) and chosen == "tuned":
                raise
            if not isinstance(error, Coded):
                warnings.warn(f"the reference kernels run, as compiling failed: {error!r}", stacklevel=2)
        entry.is_settled, entry.told = True, None

    def _is_due(self, entry: Cached[Compiled], cost: Callable[[], tuple[float, float]]) -> bool:
        if tape_modes.is_reviewing:  # Or recording would move the call at which the last digits change.
            return False
        seconds, lowering = entry.cost = entry.cost or cost()
        calls, entry.calls = entry.calls, entry.calls + 1
        self.ledger.spent += seconds
        is_warm = self.ledger.spent >= self.target.costs.start
        if is_warm and seconds * (_FIRST_CALL + _EXPECTED_REPEATS * calls) >= lowering:
            return True
        entry.obstacle = _NEW_SHAPES if is_warm else _COLD
        return False


_COLD, _NEW_SHAPES = Unfit("not-hot"), Unfit("new-shapes")
