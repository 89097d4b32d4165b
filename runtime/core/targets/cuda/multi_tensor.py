"""One formula applied in place to many arrays in one launch: an optimizer's step, or a graph's staging.

The addresses travel in the kernel's arguments, so nothing is uploaded, and no table can go stale.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...compile.slots import Unfit
from ...compile.terms import Formula
from ...compile.views import pieces
from ...devices.cuda import Gpu, open_gpu
from .code import C_TYPES, MOST_BLOCKS, MOST_ELEMENTS, THREADS, Code, Launch
from .failed_kernels import give_up, loaded

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray

    Columns = Sequence[Sequence[CupyArray]]

# Arguments have 4 KiB, which is a table this wide with five operands.
AT_ONCE, MOST_OPERANDS, CHUNK = 64, 5, 1024
_COPY = Formula((("load", 1),), (0,))


@functools.lru_cache(maxsize=256)
def _kernel(
    formula: Formula, targets: tuple[int, ...], dtype: np.dtype, arrays: int, scalars: int, width: int
) -> tuple[Launch, list[np.generic]]:
    """Its table has a line for the chunks before each array, one for the sizes, and one for each operand."""
    code, given = Code([], dtype), [f"s{at}" for at in range(scalars)]
    code.add(
        "for (int chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) { int own = 0;",
        f"for (int step = {width // 2}; step; step >>= 1) if (table.at[own + step] <= chunk) own += step;",
        *[f"auto x{at} = ({C_TYPES[dtype]}*)table.at[{(at + 2) * width} + own];" for at in range(arrays)],
        f"unsigned start = (chunk - table.at[own]) * {CHUNK}, size = table.at[{width} + own];",
        f"for (unsigned i = start + threadIdx.x; i < start + {CHUNK} && i < size; i += {THREADS})",
    )
    loads = [*(f"x{at}[i]" for at in range(arrays)), *given]
    code.evaluate(formula, loads, *[f"x{at}[i] = $;" for at in targets])
    code.add("}")
    first = [f"Table<{(arrays + 2) * width}> table", "int chunks", *(f"A {name}" for name in given)]
    launch = code.launch("copies" if formula == _COPY else "update", 1, first)
    return launch, launch.arguments()


def _apply(
    gpu: Gpu, formula: Formula, targets: tuple[int, ...], columns: Columns, scalars: Sequence[float]
) -> bool:
    """To each row of `columns`, if they fit. `targets` number the columns to store in."""
    kind, dtype, sizes = gpu.cupy.ndarray, columns[0][0].dtype, [array.size for array in columns[0]]
    width = AT_ONCE if len(sizes) > 1 and len(columns) <= MOST_OPERANDS else 1
    # A kernel sees only addresses, so nothing else would notice a state of another size or device.
    fits = all(
        type(array) is kind and array.size == size and array.dtype == dtype and gpu.holds(array)
        for column in columns
        for array, size in zip(column, sizes)
    )
    if not fits or dtype not in C_TYPES or not 0 < min(sizes) <= max(sizes) <= MOST_ELEMENTS:
        return False
    addresses = [[array.data.ptr for array in column] for column in columns]
    if any(len(set(addresses[target])) < len(sizes) for target in targets):
        return False
    launch, numbers = _kernel(formula, targets, dtype, len(columns), len(scalars), width)
    try:
        loaded(gpu, launch, dtype)
    except Unfit:
        return False
    function, numbers = gpu.function(launch.source, launch.name), [*map(launch.real, scalars), *numbers]
    for first in range(0, len(sizes), width):
        part = slice(first, first + width)
        *table, chunks = itertools.accumulate([pieces(size, CHUNK) for size in sizes[part]], initial=0)
        padding = [chunks] * (width - len(table))
        for line in sizes, *addresses:
            table += padding + line[part]
        table += padding
        struct = np.array(table, "i8").view([("at", "i8", len(table))])  # CuPy passes one struct by value.
        try:
            function((min(chunks, MOST_BLOCKS),), (THREADS,), (struct, np.int32(chunks), *numbers))
        except Exception as error:
            give_up(gpu, launch, dtype, error)
            if first:  # The reference would step the earlier weights twice.
                raise
            return False
    return True


def update(formula: Formula, results: Columns, operands: Columns, numbers: Sequence[float]) -> bool:
    places = {id(each): at for at, each in enumerate(operands)}
    targets = tuple([places[id(each)] for each in results])
    return _apply(open_gpu(operands[0][0].device.id), formula, targets, operands, numbers)


def copy(gpu: Gpu, pairs: Sequence[tuple[CupyArray, CupyArray]]) -> None:
    """Into the first of each pair from the second. Both are contiguous, and have one shape."""
    for dtype in {source.dtype for _, source in pairs}:
        own = [pair for pair in pairs if pair[1].dtype == dtype]
        if len(own) < 3 or not _apply(gpu, _COPY, (0,), [*zip(*own)], ()):
            for target, source in own:
                target[...] = source
