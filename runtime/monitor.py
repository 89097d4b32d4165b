"""`Monitor`: logs statistics of an executor's arrays every few batches."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from typing import TypeAlias

from . import ndarray
from .executor import Executor
from .frontend.array import Array

__all__ = ["Monitor"]

Statistic: TypeAlias = Array | list[Array]


def _root_mean_square(array: Array) -> Array:
    return ndarray.norm(array) / math.sqrt(array.size)


def _shown(statistic: Statistic) -> str:
    arrays = statistic if isinstance(statistic, list) else [statistic]
    return "".join(
        f"{each.asnumpy().ravel()[0] if each.size == 1 else each.asnumpy()!s}\t" for each in arrays
    )


class Monitor:
    """Collects a statistic of outputs, gradients, arguments and states. Pass it to `Module.fit`.

    Args:
        interval: The number of batches from one report to the next.
        stat_func: Maps an array to an array, or a list of them. By default, the root mean square.
        pattern: A regular expression; only arrays whose names match it are reported.
        sort: Whether to order the report by name.
        monitor_all: Whether to report each op's inputs too.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[Array], Statistic] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval, self.stat_func = interval, stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.activated, self.step = False, 0
        self.queue: list[tuple[int, str, Statistic]] = []
        self.exes: list[Executor] = []

    def stat_helper(self, name: str, array: Array) -> None:
        if self.activated and self.re_prog.match(name):
            self.queue.append((self.step, name, self.stat_func(array)))

    def install(self, exe: Executor) -> None:
        exe.set_monitor_callback(self.stat_helper, self.monitor_all)
        self.exes.append(exe)

    def tic(self) -> None:
        """Call this before a batch."""
        if self.step % self.interval == 0:
            self.activated, self.queue = True, []
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """Call this after a batch, for its (step, name, statistic) rows."""
        for executor in self.exes:
            for name, array in (executor.arg_dict | executor.aux_dict).items():
                self.stat_helper(name, array)
        rows = sorted(self.queue, key=lambda row: row[1]) if self.sort else self.queue
        self.activated, self.queue = False, []
        return [(step, name, _shown(statistic)) for step, name, statistic in rows]

    def toc_print(self) -> None:
        for row in self.toc():
            logging.info("Batch: %7d %-30s %s", *row)
