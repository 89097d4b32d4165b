"""Loops and reductions over views of any strides. Neighbouring threads take neighbouring elements."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ...compile.builder import Builder
from ...compile.terms import COPY, Formula
from ...compile.views import Axis, View, merged, pieces
from .code import NEUTRAL, THREADS, Code, axes_of, spelled

_WARP, _SECTOR_BYTES = 32, 32
_BUSY_BLOCKS = 1024  # that keep a large card at work
_SHORTEST_PART, LONGEST_PART = 16, 512  # in the terms that one thread adds up


def _merged(axes: Iterable[Axis], views: int) -> list[Axis]:
    return list(merged(axes)) or [Axis(1, (0,) * views)]


def _tiled(axes: list[Axis], width: int) -> list[Axis]:
    """Where an operand is transposed, a warp takes a tile, so that it uses whole sectors of both sides."""
    *outer, (size, steps) = axes
    for axis in outer if size % width == 0 else ():
        if any(own == 1 and abs(step) > 1 for own, step in zip(axis.strides, steps)):
            outer.remove(axis)
            return [*outer, Axis(size // width, tuple(width * n for n in steps)), axis, Axis(width, steps)]
    return axes


def loop(b: Builder, formula: Formula, results: Sequence[View], operands: Sequence[View]) -> None:
    out, views = results[0], [*results, *operands]
    code, axes = Code(views, out.dtype), axes_of(out.shape, views)
    axes = _tiled(_merged([axes[at] for at in out.order], len(views)), _SECTOR_BYTES // out.dtype.itemsize)
    axes = code.in_lanes(axes, len(axes) - 1)
    indices, blocks = code.each(axes)
    code.store(formula, len(views), indices, axes)
    code.add("}")
    b.call(code.launch("loop", blocks), views, *results)


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def reduce(b: Builder, formula: Formula, reduction: str, out: View, operands: Sequence[View]) -> None:
    """A team of threads shares each result. They are neighbours if the contiguous axis is reduced.

    A long sum is done in parts, which fills the card and bounds the rounding. They are kept in `A`.
    """
    largest, views = max(operands, key=lambda view: view.distinct), [out, *operands]
    code, axes = Code(views, out.dtype), axes_of(largest.shape, views)
    order = [at for at in largest.order if largest.shape[at] > 1]
    kept = _merged([axes[at] for at in order if out.shape[at] > 1], len(views))
    gone = _merged([axes[at] for at in order if out.shape[at] == 1], len(views))
    is_along = not order or out.shape[order[-1]] == 1
    axes = code.in_lanes([*kept, *gone], len(kept) + len(gone) - 1 if is_along else len(kept) - 1)
    kept, gone = axes[: len(kept)], axes[len(kept) :]
    count, width = (math.prod(axis.size for axis in each) for each in (kept, gone))
    team = min(
        _power_of_two(pieces(width, 4)), THREADS // (1 if is_along else min(_power_of_two(count), _WARP))
    )
    teams, terms = THREADS // team, pieces(width, team)
    parts = max(
        min(terms // _SHORTEST_PART, _BUSY_BLOCKS // pieces(count, teams)), pieces(terms, LONGEST_PART)
    )
    if parts > 1:
        layout = [0, *(1 + at for at in out.order)]
        code.views[0] = b.new([parts, *out.shape], layout, out.is_fixed, np.dtype(code.real))
    kept = [Axis(parts, (out.size, *[0] * len(operands))), *kept]

    size, slots, results = map(code.number, (team, teams, parts * count))
    apart = "1" if is_along else slots
    code.add(
        f"__shared__ Lanes totals[{THREADS}];",
        f"int member = threadIdx.x / {apart} % {size};",
        f"for (unsigned first = blockIdx.x * {slots}; first < {results}; first += gridDim.x * {slots}) {{",
        f"unsigned i = first + threadIdx.x {f'/ {size}' if is_along else f'% {slots}'};",
        f"Lanes total = spread({code.number(NEUTRAL[reduction].hex())});",
    )
    outer, end, step = code.indices("i", kept), code.number(width), code.number(parts * team)
    code.add(f"if (i < {results}) for (unsigned j = i0 * {size} + member; j < {end}; j += {step}) {{")
    inner = code.indices("j", gone)
    code.accumulate(formula, code.load(range(1, len(views)), [*outer, *inner], [*kept, *gone]), reduction)
    other = f"totals[threadIdx.x + reach * {apart}].at[l]"
    code.add(
        "}",
        f"for (int reach = {size} / 2; reach; reach /= 2) {{",
        "totals[threadIdx.x] = total; __syncthreads();",
        f"if (member < reach) LANES total.at[l] = {spelled(reduction, 'total.at[l]', other)};",
        "__syncthreads(); }",
    )
    if is_along:
        code.add(f"LANES if (l) total.at[0] = {spelled(reduction, 'total.at[0]', 'total.at[l]')};")
        code.add("total = spread(total.at[0]);")
    code.add(f"if (i < {results} && !member) put(total, {code.place(0, outer, kept)});", "}")
    b.call(code.launch("reduction", pieces(parts * count, teams)), code.views, code.views[0])
    if parts > 1:
        reduce(b, COPY, reduction, out.with_axes([(1, 0), *out.axes]), code.views[:1])
