"""Elementwise chains and epilogues: one kernel for a `Formula`, over views of any strides.

Sizes, strides and numbers are arguments, so a kernel is compiled once for each pattern of broadcasting.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...compile.terms import Formula
from ...devices.cuda import Gpu
from ...ir.env import Array
from .launching import MAX_ELEMENTS, TooLarge, each, lanes_for

_SPELLINGS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "neg": "-{}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "eq": "{} == {}",
    "ne": "{} != {}",
    "select": "{} ? {} : {}",
    "max": "greatest({}, {})",
    "min": "least({}, {})",
    "abs": "fabs({})",
}
Shape = tuple[int, ...]


class Walk(NamedTuple):
    """How to visit the result in the order of its memory. Each array has a stride for each of `sizes`."""

    sizes: Shape
    strides: tuple[Shape, ...]


@functools.lru_cache(maxsize=4096)
def _walk(views: tuple[tuple[Shape, Shape], ...], itemsize: int) -> Walk:
    """`views` holds each array's shape and strides in bytes, the result's first."""
    shape, table = views[0][0], []
    for own, strides in views:
        steps = [stride // itemsize * (size > 1) for size, stride in zip(own, strides)]
        if sum(abs(step) * (size - 1) for size, step in zip(own, steps)) > MAX_ELEMENTS:
            raise TooLarge(f"a view of the shape {own} spans too many elements")
        table.append([0] * (len(shape) - len(own)) + steps)
    sizes, columns = list[int](), list[list[int]]()
    for axis in sorted((axis for axis, n in enumerate(shape) if n > 1), key=lambda axis: -table[0][axis]):
        column = [steps[axis] for steps in table]
        if columns and columns[-1] == [step * shape[axis] for step in column]:
            sizes[-1], columns[-1] = sizes[-1] * shape[axis], column
        else:
            sizes.append(shape[axis])
            columns.append(column)
    return Walk(tuple(sizes), tuple(zip(*columns))) if sizes else Walk((1,), ((0,),) * len(views))


def _can_pack(walk: Walk, lanes: int) -> bool:
    return walk.sizes[-1] % lanes == 0 and all(
        last == 0 or (last == 1 and not any(step % lanes for step in outer)) for *outer, last in walk.strides
    )


def _statements(formula: Formula, loads: Sequence[str], numbers: dict[str, Any]) -> Iterator[str]:
    """Declare v0, v1... The formula's numbers are added to the arguments in `numbers`."""
    for position, (operation, *operands) in enumerate(formula.instructions):
        if operation == "load":
            value = loads[operands[0]]
        elif operation == "number":
            value = f"number{position}"
            numbers[value] = float.fromhex(operands[0])
        else:
            names = [f"v{each}" for each in operands]
            value = _SPELLINGS.get(operation, f"{operation}({', '.join(names)})").format(*names)
        yield f"A v{position} = {value};"


@functools.lru_cache(maxsize=4096)
def _kernel(formula: Formula, walk: Walk, lanes: int) -> tuple[str, int, dict[str, int | float]]:
    """The body, how many times it runs, and its arguments besides the arrays x0 (the result), x1..."""
    sizes = [*walk.sizes[:-1], walk.sizes[-1] // lanes]
    numbers: dict[str, int | float] = {f"size{axis}": sizes[axis] for axis in range(1, len(sizes))}
    lines, count, dense = ["unsigned rest = i;"], 1, list[int]()
    for axis in reversed(range(len(sizes))):
        lines.append(f"int i{axis} = rest % size{axis}; rest /= size{axis};" if axis else "int i0 = rest;")
        dense.insert(0, count * lanes if dense else 1)
        count *= sizes[axis]

    def element(index: int) -> str:
        strides = walk.strides[index]
        if list(strides) == dense:
            return f"((Pack<{lanes}>*)x{index})[i]"
        steps = {axis: step * (lanes if axis == len(sizes) - 1 else 1) for axis, step in enumerate(strides)}
        numbers.update({f"step{index}_{axis}": step for axis, step in steps.items() if step})
        offset = "".join(f" + i{axis} * step{index}_{axis}" for axis, step in steps.items() if step)
        return f"*(Pack<{lanes if strides[-1] else 1}>*)(x{index}{offset})"

    lines += [f"auto in{index} = {element(index)};" for index in range(1, len(walk.strides))]
    lines += [f"Pack<{lanes}> out;", "#pragma unroll", f"for (int lane = 0; lane < {lanes}; lane++) {{"]
    loads = [f"in{index}.at[{'lane' if steps[-1] else 0}]" for index, steps in enumerate(walk.strides)][1:]
    lines += [f"  {line}" for line in _statements(formula, loads, numbers)]
    lines += [f"  out.at[lane] = v{formula.results[0]};", "}", f"{element(0)} = out;"]
    return "".join(f"\n    {line}" for line in lines), count, numbers


def evaluate(gpu: Gpu, formula: Formula, operands: Sequence[Array], out: Array) -> Array:
    """Fill `out` with the formula's one result. The operands have its dtype, and broadcast to its shape."""
    arrays, lanes = [out, *operands], lanes_for(out.dtype)
    walk = _walk(tuple([(array.shape, array.strides) for array in arrays]), out.itemsize)
    if not _can_pack(walk, lanes) or any(
        strides[-1] and array.data.ptr % (lanes * out.itemsize)
        for array, strides in zip(arrays, walk.strides)
    ):
        lanes = 1
    body, count, numbers = _kernel(formula, walk, lanes)
    each(gpu, body, count, **{f"x{index}": array for index, array in enumerate(arrays)}, **numbers)
    return out


@functools.lru_cache(maxsize=256)
def in_place(formula: Formula, targets: Shape, arrays: int, scalars: int) -> tuple[str, dict[str, float]]:
    numbers: dict[str, float] = {}
    loads = [*(f"x{index}[i]" for index in range(arrays)), *(f"s{index}" for index in range(scalars))]
    lines = [*_statements(formula, loads, numbers)]
    lines += [f"x{target}[i] = v{result};" for target, result in zip(targets, formula.results)]
    return "".join(f"\n    {line}" for line in lines), numbers


def update(
    gpu: Gpu, formula: Formula, targets: Shape, operands: Sequence[Array], scalars: Sequence[float]
) -> bool:
    """The formula reads the contiguous `operands`, then the `scalars`, and stores in those at `targets`."""
    body, numbers = in_place(formula, targets, len(operands), len(scalars))
    named = {f"x{index}": array for index, array in enumerate(operands)}
    each(
        gpu, body, operands[0].size, **named, **{f"s{i}": float(s) for i, s in enumerate(scalars)}, **numbers
    )
    return True
