"""Steps, linked to addresses: tables for the native loop, with NumPy's steps between them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...compile.builder import Host, Step
from ...compile.slots import Unfit
from ...compile.views import Buffer, View
from .native import threads
from .native.jit import Compiler

# For each buffer: the position of its array in the tuple that a routine is given, and its offset in bytes.
Places = Mapping[Buffer, tuple[int, int]]


def _place(view: View, places: Places) -> tuple[int, int]:
    position, offset = places[view.buffer]
    return position, offset + view.offset * view.buffer.dtype.itemsize


class _Native:
    def __init__(self, compiler: Compiler, steps: Sequence[Step], places: Places) -> None:
        words: list[int] = []
        for kernel, views, _ in steps:
            if len(views) > threads.MOST_ARRAYS:
                raise Unfit("a kernel has too many arrays")
            words += *compiler.function(kernel), len(views)  # type: ignore[arg-type]
            words += itertools.chain.from_iterable(_place(view, places) for view in views)
        self._compiler, self._table = compiler, np.array([*words, 0], np.int64)
        self._address = self._table.ctypes.data

    def __call__(self, arrays: tuple[Any, ...]) -> bool:
        return threads.run(self._compiler, self._address, arrays)


class _InNumpy:
    def __init__(self, step: Step, places: Places) -> None:
        assert isinstance(step.action, Host)
        self._function, self._reads = step.action.function, len(step.views) - len(step.written)
        self._layouts: list[Any] = [
            (view.shape, dtype, *_place(view, places), [stride * dtype.itemsize for stride in view.strides])
            for view in step.views
            for dtype in [view.buffer.dtype]
        ]

    def __call__(self, arrays: tuple[Any, ...]) -> bool:
        views = [np.ndarray(shape, dtype, arrays[at], *rest) for shape, dtype, at, *rest in self._layouts]
        with np.errstate(all="ignore"):
            for out, found in zip(views[self._reads :], self._function(*views[: self._reads])):
                out[...] = found
        return True


class Routine:
    def __init__(self, compiler: Compiler, steps: Sequence[Step], places: Places) -> None:
        self._parts: list[Any] = []
        for is_host, group in itertools.groupby(steps, key=lambda step: isinstance(step.action, Host)):
            run = list(group)
            self._parts += (
                [_InNumpy(step, places) for step in run] if is_host else [_Native(compiler, run, places)]
            )

    def __call__(self, arrays: tuple[Any, ...]) -> bool:
        """False if a kernel disowned its result, and the rest was not run."""
        for part in self._parts:  # noqa: SIM110 (a generator costs as much as a small kernel)
            if not part(arrays):
                return False
        return True
