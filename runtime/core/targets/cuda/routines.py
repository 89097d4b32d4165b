"""Linking a program's steps into a GPU routine, of kernels and of reference ops on CuPy.

The steps launch one by one until a graph takes over.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from ...compile.builder import Fallback, Step
from ...compile.target import Places
from ...devices.cuda import Gpu
from ...support.silencing import quietly
from .code import VECTOR_BYTES
from .cuda_graphs import Graphs, Linked
from .failed_kernels import Kernel, give_up, loaded

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray


def _kernel(gpu: Gpu, step: Step, starts: Sequence[tuple[int, int]]) -> Linked:
    launch = loaded(gpu, cast(Kernel, step.action), step.written[0].dtype)
    return Linked(step.action.name, step, lambda _, bases: launch([bases[at] + n for at, n in starts]))


def _reference(gpu: Gpu, step: Step, starts: Sequence[tuple[int, int]]) -> Linked:
    action: Any = step.action
    reads, xp = len(step.views) - len(step.written), gpu.xp
    layouts = [
        {"shape": shape, "dtype": buffer.dtype, "strides": tuple(n * buffer.dtype.itemsize for n in strides)}
        for buffer, _, shape, strides in step.views
    ]

    def run(arrays: Sequence[CupyArray], _: Sequence[int]) -> None:
        views = [xp.ndarray(memptr=arrays[at].data + n, **layout) for (at, n), layout in zip(starts, layouts)]
        for out, found in zip(views[reads:], action.function(*views[:reads])):
            out[...] = xp.asarray(found, out.dtype)

    return Linked(action.key[0].name if isinstance(action.key, tuple) else action.key, step, quietly(run))


class Launches:
    """A GPU's `Routine`: a sequence of kernel launches.

    It numbers the arrays that it uses in the order in which it meets them.
    """

    def __init__(self, gpu: Gpu, steps: Sequence[Step], places: Places) -> None:
        self._gpu, self._steps, numbers = gpu, list[Linked](), dict[int, int]()
        gpu.activate()
        for step in steps:
            starts = [
                (numbers.setdefault(at, len(numbers)), offset + view.offset * view.dtype.itemsize)
                for view in step.views
                for at, offset in [places[view.buffer]]
            ]
            self._steps.append((_reference if type(step.action) is Fallback else _kernel)(gpu, step, starts))
        self._positions = list(numbers)
        self._written = {numbers[places[view.buffer][0]] for step in steps for view in step.written}
        buffers = {view.buffer for step in steps for view in step.views}
        in_place = {numbers[places[each][0]] for each in buffers if not each.is_outside}
        self._graphs = Graphs(gpu, self._steps, self._written, in_place)

    def __call__(self, arrays: tuple[CupyArray, ...]) -> bool:
        self._gpu.activate()
        return self._run([arrays[at] for at in self._positions])

    def _run(self, arrays: list[CupyArray]) -> bool:
        addresses = [each.data.ptr for each in arrays]
        if any(each % VECTOR_BYTES for each in addresses):  # as in a user's `x[1:]`
            aligned = [each.copy() if each.data.ptr % VECTOR_BYTES else each for each in arrays]
            is_done = self._run(aligned)
            for at in self._written:
                if aligned[at] is not arrays[at]:
                    arrays[at][...] = aligned[at]
            return is_done
        if self._graphs.is_wanted and self._graphs.replay(arrays, addresses):
            return True
        for _, step, run in self._steps:
            try:
                run(arrays, addresses)
            except Exception as error:
                if type(step.action) is Fallback:
                    raise
                give_up(self._gpu, cast(Kernel, step.action), step.written[0].dtype, error)
                return False
        return True
