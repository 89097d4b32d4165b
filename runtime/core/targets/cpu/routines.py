"""Linking a program's steps into a CPU routine: tables of native kernels, with NumPy's steps between them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import cast

import numpy as np

from ...compile.builder import Fallback, Step
from ...compile.slots import Unfit
from ...compile.target import Places, Routine
from ...support.silencing import quietly
from .native import threads
from .native.code import Launch
from .native.jit import Compiler


class _Native:
    def __init__(self, compiler: Compiler, steps: Sequence[Step], places: Places) -> None:
        words: list[int] = []
        self._functions = set()  # which stay loaded for as long as this table exists
        for launch, views, _ in steps:
            if len(views) >= threads.MOST_ARRAYS:
                raise Unfit("too-large")
            _, kernel, numbers, tasks, helper = cast(Launch, launch)
            self._functions.add(function := compiler.function(kernel))
            words += function.address, tasks, len(views)
            for buffer, start, _, _ in views:
                position, offset = places[buffer]
                words += position, offset + 4 * start
            words += len(numbers), *numbers
            if helper:
                self._functions.add(function := compiler.function(helper[1]))
                words[helper[0] - len(numbers)] = function.address
        self._compiler, self._table = compiler, np.array([*words, 0], np.int64)
        self._address = self._table.ctypes.data

    def __call__(self, arrays: tuple[np.ndarray, ...]) -> bool:
        return threads.run(self._compiler, self._address, arrays)


class _InNumpy:
    def __init__(self, step: Step, places: Places) -> None:
        assert isinstance(step.action, Fallback)
        self._function, self._reads = step.action.function, len(step.views) - len(step.written)
        self._layouts = [
            (view.shape, dtype, at, offset + view.offset * size, [stride * size for stride in view.strides])
            for view in step.views
            for dtype, size, (at, offset) in [(view.dtype, view.dtype.itemsize, places[view.buffer])]
        ]

    @quietly
    def __call__(self, arrays: tuple[np.ndarray, ...]) -> bool:
        views = [
            np.ndarray(shape, dtype, arrays[at], start, steps)
            for shape, dtype, at, start, steps in self._layouts
        ]
        for out, found in zip(views[self._reads :], self._function(*views[: self._reads])):
            out[...] = found
        return True


def link(compiler: Compiler, steps: Sequence[Step], places: Places) -> Routine:
    parts: list[Routine] = []
    for is_fallback, group in itertools.groupby(steps, key=lambda step: type(step.action) is Fallback):
        run = list(group)
        parts += [_InNumpy(step, places) for step in run] if is_fallback else [_Native(compiler, run, places)]
    return parts[0] if len(parts) == 1 else lambda arrays: all(part(arrays) for part in parts)
