"""Parameters, arithmetic and memory, from shapes. None is unknown."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..replay.model import Sizes
from .flat_graph import Item, Port
from .operators import is_layout, is_normalization, is_region, is_set, plain_name, sizes_in

_MOVING = re.compile(
    r"(^|_)(concat|concatenate|stack|slice|slicechannel|split|index|take|gather|embedding|tile|repeat|pad|copy"
    r"|blockgrad|cast|multicast|dropout|loop|zeros|ones|full|arange|like|reverse|crop|shape|to)($|_)|^sequence"
)
_REDUCING = {
    "sum",
    "mean",
    "max",
    "min",
    "prod",
    "norm",
    "argmax",
    "argmin",
    "moments",
    "adaptiveavgpooling2d",
}


class Total(NamedTuple):
    """The sum of what is known, and how many terms are not."""

    known: int
    missing: int

    @property
    def exact(self) -> int | None:
        return None if self.missing else self.known

    def text(self, spell: Callable[[float], str]) -> str:
        return spell(self.known) if not self.missing else f"≥ {spell(self.known)}" if self.known else "?"


def total(terms: Iterable[int | None]) -> Total:
    terms = list(terms)
    return Total(sum(filter(None, terms)), terms.count(None))


def elements(shape: Sizes | None) -> int | None:
    return None if shape is None or None in shape else math.prod(shape)  # type: ignore[arg-type]


def byte_count(shape: Sizes | None, dtype: str | None) -> int | None:
    """A dtype that nothing decided counts as float32."""
    count, bits = elements(shape), re.search(r"\d+", dtype or "float32")
    return None if count is None else count * (int(bits[0]) // 8 if bits else 1)


def bytes_of(port: Port) -> int | None:
    return byte_count(port.shape, port.dtype)


def op_count(items: Iterable[Item]) -> int:
    """Without what only stands for a loop's variable, or for a fused region as a whole."""
    return sum(not (item.role or item.op.startswith("_loop_") or is_region(item)) for item in items)


def parameters_of(items: Iterable[Item]) -> list[Item]:
    """Each once, however many ops or graphs share it."""
    return list({each.param or each: each for item in items for each in item.params}.values())


def parameter_count(items: Iterable[Item]) -> Total:
    return total(elements(each.shapes[0]) for each in parameters_of(items))


def output_bytes(items: Iterable[Item]) -> Total:
    """What all their outputs take, with none freed or shared."""
    return total([size for item in items for size in (item.cost or _cost(item))[1]])


def flops(items: Iterable[Item]) -> Total:
    """A multiply-add is two. A loop's body counts once a step, and both branches of a condition count."""
    return total([(item.cost or _cost(item))[0] for item in items])


def _cost(item: Item) -> tuple[int | None, list[int | None]]:
    """Its FLOPs and the bytes of each output, kept because every group around it asks."""
    is_stored = not item.role and plain_name(item.op) not in ("loop_slice", "loop_state")
    is_stored &= not item.has_body or item.op in ("_foreach", "_while_loop")
    sizes = [bytes_of(Port(item, index)) for index in range(len(item.shapes) or 1) if is_stored]
    item.cost = 0 if item.role else _product(_flops(item), *_steps(item)), sizes
    return item.cost


def _product(*factors: int | None) -> int | None:
    return 0 if 0 in factors else None if None in factors else math.prod(factors)  # type: ignore[arg-type]


def foreach_steps(item: Item) -> int:
    """How often the `foreach` loops around it run it, as far as that is known."""
    owners = {scope.owner for scope in item.scope.outwards()} if item.scope else set()
    return math.prod(_step_count(each) or 1 for each in owners if each and each.op == "_foreach")


def _steps(item: Item) -> list[int | None]:
    owners = {scope.owner for scope in item.scope.outwards()} if item.scope else set()
    loops = [each for each in owners if each and each.op in ("_foreach", "_while_loop")]
    return [_step_count(each) for each in loops]


def _step_count(loop: Item) -> int | None:
    if loop.op == "_while_loop":
        return next(iter(sizes_in(loop, "max_iterations")), None)
    return _axis(loop.operands[0], 0) if loop.operands else None


def _axis(port: Port, axis: int) -> int | None:
    return port.shape[axis] if port.shape and -len(port.shape) <= axis < len(port.shape) else None


def _flops(item: Item) -> int | None:
    op, inputs = plain_name(item.op), item.inputs
    if item.has_body or is_layout(item) or _MOVING.search(op):
        return 0
    if item.node is None or op in ("custom", "function", "hybridized"):
        return None
    out, first = elements(item.shapes[0]), elements(inputs[0].shape) if inputs else 0
    if len(inputs) > 1 and op.endswith(("convolution", "fullyconnected")):
        weight = inputs[item.input_names.index("weight") if "weight" in item.input_names else 1]
        fan = elements(weight.shape[1:]) if weight.shape else None
        products = _product(2, first if op == "deconvolution" else out, fan)
        return total([products, out if "bias" in item.input_names else 0]).exact
    if inputs and op in ("dot", "batch_dot", "matmul", "linalg_gemm", "linalg_gemm2"):
        is_turned = is_set(item, "transpose_a")
        return _product(2, out, _axis(inputs[0], -1 if not is_turned else 0 if op == "dot" else -2))
    if inputs and op.startswith(("interleaved_matmul", "selfatt")):
        return _attention(item, out)
    if len(inputs) > 1 and op == "rnn":  # Each weight is used once for each step of each sequence.
        return _product(2, _axis(inputs[0], 0), _axis(inputs[0], 1), elements(inputs[1].shape))
    if op == "pooling" and not is_set(item, "global_pool"):
        return _product(out, *sizes_in(item, "kernel"))
    if op == "pooling" or op in _REDUCING:
        return first
    return _product(2 if is_normalization(item) else 1, out)


def _attention(item: Item, out: int | None) -> int | None:
    if item.op.endswith("valatt"):
        return _product(2, out, _axis(item.inputs[0 if "onednn" in item.op else -1], -1))
    width, heads = _axis(item.inputs[0], -1), math.prod(sizes_in(item, "heads")) or 1
    return _product(2, out, width and width // heads // (3 if "selfatt" in item.op else 1))
