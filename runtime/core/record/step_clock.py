"""The one count of training steps and epochs, for a `Trainer`, a `Module` and updates written by hand."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

import numpy as np

from ..events import MARKED_EPOCHS
from .sites import Site, here, is_users_code
from .variables import local_named

Tape = TypeVar("Tape")
EPOCH_VARIABLE = "epoch"
_COUNTERS = (int, np.int64, np.int32)


class Clock:
    """The counter of training steps and epochs.

    A step is one round of the training loop. It begins where recording begins again after an update.

    So accumulated passes are one step, and so are the turns of a GAN's two networks. What runs between an
    update and the next recording, such as validation, counts to the step before. Both counts start at 1;
    `step` is 0 before any recording, and `epoch` is 0 if the script shows no sign of epochs.
    """

    def __init__(self, tell_epoch: Callable[[], None]) -> None:
        self.step = self.epoch = 0
        self._tell_epoch = tell_epoch
        self.site: Site | None = None  # where this step began
        self.on_end: list[Callable[[], None]] = []
        self.on_begin: list[Callable[[], None]] = []
        self.optimizers = self._optimizers_before = 0  # how many were made, by now and by this step's start
        self._starts: set[Site | None] = set()  # the lines that begin a step
        self._met: list[Site | None] = []  # those that have recorded in this step
        self._stepped: set[int] = set()
        self._is_updated: Callable[[], bool] | None = None
        self._last_pass = 0  # the step of the latest backward pass
        self._has_new_pass = self._has_batches = self._is_epoch_over = False
        self._is_by_hand = True  # as far as the last step shows
        self._epoch_depth: int | None = None
        self._epoch_value: object = None

    def recording_begins(self, ours: int) -> None:
        """`ours` counts the frames of the runtime's that lead here."""
        site = here(ours + 1)
        if (self._stepped and site in self._starts) or not self.step or self._is_round_over(site):
            self._advance(site)
        elif site not in self._met:
            self._met.append(site)

    def pass_ended(self, probe: Callable[[Tape, bool], Callable[[], bool]], entries: Tape) -> None:
        """`probe(entries, has_optimizer)` gives a test of whether the script has updated by hand."""
        if self._is_by_hand or self._has_new_pass:
            self._is_updated = probe(entries, self.optimizers > 0)
        self._has_new_pass, self._last_pass = True, self.step

    def optimizer_steps(self, optimizer: object) -> None:
        if not self.step or (self._stepped and self._has_new_pass and id(optimizer) in self._stepped):
            self._advance(self._met[-1] if self._met else None)  # It came round on a line that was new.
        self._stepped.add(id(optimizer))
        self._has_new_pass = False

    def batches_begin(self) -> int:
        """A loop over a loader or an iterator. Its end is told to `batches_end`, with this number."""
        self._has_batches = True
        return self.step

    def batches_end(self, began: int) -> None:
        self._is_epoch_over |= self._last_pass > began  # A loop that only evaluates makes no pass.

    def _is_round_over(self, site: Site | None) -> bool:
        if not (self._stepped or (self._is_updated is not None and self._is_updated())):
            return False
        is_new_stage = self._is_epoch_over or self.optimizers != self._optimizers_before
        return site in self._starts or site in self._met or is_new_stage

    def _advance(self, site: Site | None) -> None:
        for listener in self.on_end:
            listener()
        self.step, self.site, self._optimizers_before = self.step + 1, site, self.optimizers
        self._starts.add(site)
        self._met, self._is_updated, self._is_by_hand = [site], None, not self._stepped
        self._stepped.clear()
        if self.step == 1:
            self._epoch_depth = _depth_of_epoch_variable()
        if self._epoch_depth is not None:
            self._follow_variable(self._epoch_depth)
        if self._is_epoch_over or (not self.epoch and self._has_batches):
            self.epoch += 1
            if self.epoch <= MARKED_EPOCHS:
                self._tell_epoch()
        self._is_epoch_over = False
        for listener in self.on_begin:
            listener()

    def _follow_variable(self, depth: int) -> None:
        """For a script that cuts its own batches."""
        if self._is_epoch_over:
            self._epoch_depth = None  # A loader tells, which is cheaper.
        elif type(value := _epoch_in(_users_frame(depth))) in _COUNTERS and value != self._epoch_value:
            self._epoch_value, self._is_epoch_over = value, True


def _users_frame(depth: int) -> FrameType | None:
    """The one that is `depth` calls out from the user's innermost."""
    frame: FrameType | None = sys._getframe(3)
    while frame is not None and not is_users_code(frame.f_code):
        frame = frame.f_back
    for _ in range(depth):
        frame = frame and frame.f_back
    return frame


def _epoch_in(frame: FrameType | None) -> object:
    return None if frame is None else local_named(frame, EPOCH_VARIABLE)


def _depth_of_epoch_variable() -> int | None:
    return next((depth for depth in range(8) if type(_epoch_in(_users_frame(depth))) in _COUNTERS), None)
