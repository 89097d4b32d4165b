"""The arrays of a parameter file, for the browser."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...errors import InputError
from ...session.checkpoint import open_checkpoint
from ...session.settings import Settings
from ...weights import Survey, Surveyed, WeightFile, weights_of
from ...weights.statistics import sliced, view
from .array_source import Answer, Array, ArrayView, Fail, Index, Take


class FileArrays:
    """The ArraySource of a parameter file. It works on a thread, as a large file takes seconds."""

    view_title = "Its values"

    def __init__(self, title: str, read: Callable[[], WeightFile]) -> None:
        self.title, self._read = title, read
        self._surveyed: list[Surveyed] = []
        self._worker = ThreadPoolExecutor(1)
        self._latest: asyncio.Future[Any] | None = None

    @classmethod
    def of_model(cls, symbol_file: Path, settings: Settings) -> FileArrays:
        def read() -> WeightFile:
            if file := weights_of(open_checkpoint(symbol_file, settings)):
                return file
            raise InputError("This model was opened without parameters. Name a file with --params.")

        return cls("Weights", read)

    def arrays(self, take: Take[list[Array]], fail: Fail) -> None:
        self._later(self._list, take, fail)

    def look(self, array: Array, index: Index, take: Take[ArrayView], fail: Fail) -> None:
        found = self._surveyed[array.number]
        self._later(lambda: cast(ArrayView, view(found.weight.data, index, found.statistics)), take, fail)

    def fetch(self, array: Array, index: Index, take: Take[np.ndarray], fail: Fail) -> None:
        self._later(lambda: sliced(self._surveyed[array.number].weight.data, index), take, fail)

    def _list(self) -> list[Array]:
        survey = Survey(self._read())
        self._surveyed = [*survey.faulty, *(each for each in survey.arrays if not each.faults)]
        return [
            Array(
                number,
                found["dtype"],
                weight.name,
                found["shape"],
                [weight.key],
                faults=tuple((each.text, each.severity) for each in faults),
            )
            for number, (weight, found, _, faults) in enumerate(self._surveyed)
        ]

    def _later(self, work: Callable[[], Answer], take: Take[Answer], fail: Fail) -> None:
        def answer(done: asyncio.Future[Answer]) -> None:
            if done.cancelled():
                return
            if error := done.exception():
                fail(str(error) if isinstance(error, InputError) else repr(error))
            else:
                take(done.result())

        if self._latest:  # The user has moved on.
            self._latest.cancel()
        self._latest = asyncio.get_running_loop().run_in_executor(self._worker, work)
        self._latest.add_done_callback(answer)
