"""One formula applied in place to many arrays in one launch: an optimizer's step, or copies of gradients.

The addresses travel in the kernel's arguments, so nothing is uploaded, and no table can go stale.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from ...compile.terms import Formula
from ...devices.cuda import Gpu
from ...ir.env import Array
from . import formulas
from .launching import MAX_ELEMENTS, attempt, rows

# Arguments have 4 KiB, which is a table this wide with five operands.
AT_ONCE, MAX_OPERANDS, CHUNK = 64, 5, 1024
_COPY = Formula((("load", 1),), (0,))

# The table has a line for the chunks before each array, one for the sizes, and one for each operand.
_FIND_CHUNK = f"""
    int own = 0;
    for (int step = {AT_ONCE // 2}; step; step >>= 1)
      if (table.at[own + step] <= row) own += step;
    int start = (row - (int)table.at[own]) * width, size = table.at[{AT_ONCE} + own];"""


@functools.lru_cache(maxsize=256)
def _body(statements: str, operands: int) -> str:
    pointers = "".join(f"\n    T* x{n} = (T*)table.at[{(n + 2) * AT_ONCE} + own];" for n in range(operands))
    return f"{_FIND_CHUNK}{pointers}\n    ALONG(j) if (int i = start + j; i < size) {{{statements}\n    }}"


def _fit(gpu: Gpu, columns: Sequence[Sequence[Array]], sizes: list[int]) -> bool:
    """A kernel sees only addresses, so nothing else would notice a state of another size or device."""
    kind, dtype = gpu.cupy.ndarray, columns[0][0].dtype
    return (
        len(columns) <= MAX_OPERANDS
        and min(sizes) > 0
        and max(sizes) <= MAX_ELEMENTS
        and all(
            type(array) is kind and array.size == size and array.dtype == dtype and gpu.holds(array)
            for column in columns
            for array, size in zip(column, sizes)
        )
    )


def update(
    gpu: Gpu,
    formula: Formula,
    targets: tuple[int, ...],
    columns: Sequence[Sequence[Array]],
    scalars: Sequence[float],
) -> bool:
    """`formulas.update` for each row of `columns`, if they fit. `targets` number the columns to store in."""
    sizes = [array.size for array in columns[0]]
    if not _fit(gpu, columns, sizes):
        return False
    addresses = [[array.data.ptr for array in column] for column in columns]
    if any(len(set(addresses[target])) < len(sizes) for target in targets):
        return False
    statements, numbers = formulas.in_place(formula, targets, len(columns), len(scalars))
    named = {f"s{index}": float(each) for index, each in enumerate(scalars)} | numbers
    for first in range(0, len(sizes), AT_ONCE):
        part = slice(first, first + AT_ONCE)
        *table, chunks = itertools.accumulate([-(-size // CHUNK) for size in sizes[part]], initial=0)
        padding = [chunks] * (AT_ONCE - len(table))
        for line in sizes, *addresses:
            table += padding + line[part]
        body = _body(statements, len(columns))
        rows(gpu, body, chunks, CHUNK, like=columns[0][0], table=(*table, *padding), **named)
    return True


def copy(gpu: Gpu, targets: Sequence[Array], sources: Sequence[Array]) -> None:
    """Each pair is contiguous, and has one shape."""
    for dtype in {source.dtype for source in sources}:
        into, given = columns = [*zip(*[pair for pair in zip(targets, sources) if pair[1].dtype == dtype])]
        if len(into) < 3 or not attempt(gpu, "many copies", given[:1], update, _COPY, (0,), columns, ()):
            for target, source in zip(into, given):
                target[...] = source
