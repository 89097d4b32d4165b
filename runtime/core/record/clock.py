"""The one count of training steps and epochs, for a `Trainer`, a `Module` and updates written by hand."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..events import MARKED_EPOCHS
from .sites import Site, here, is_users_code
from .variables import local_named

EPOCH_VARIABLE = "epoch"


class Clock:
    """A step is one round of the training loop. It begins where recording begins again after an update.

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
        self._has_new_pass = self._needs_probe = self._has_batches = self._is_epoch_over = False
        self._epoch_depth: int | None = None
        self._epoch_value: Any = None

    def recording_begins(self, ours: int) -> None:
        """`ours` counts the frames of the runtime's that lead here."""
        site = here(ours + 1)
        if not self.step or (self._has_updated() and self._has_come_round(site)):
            self._advance(site)
        elif site not in self._met:
            self._met.append(site)

    def pass_ended(self, probe: Callable[[], Callable[[], bool]]) -> None:
        """`probe()` gives a test of whether the script has since applied the gradients by itself."""
        self._has_new_pass = True
        if self._needs_probe or self.step < 2:
            self._is_updated = probe()

    def optimizer_steps(self, optimizer: object) -> None:
        if not self.step or (id(optimizer) in self._stepped and self._has_new_pass):
            self._advance(self._met[-1] if self._met else None)  # It came round on a line that was new.
        self._stepped.add(id(optimizer))
        self._has_new_pass = False

    def batches_begin(self) -> int:
        """A loop over a loader or an iterator. Its end is told to `batches_end`, with this number."""
        self._has_batches = True
        return self.step

    def batches_end(self, began: int) -> None:
        self._is_epoch_over |= self.step != began  # A loop that only evaluates takes no step.

    def _has_updated(self) -> bool:
        return bool(self._stepped) or (self._is_updated is not None and self._is_updated())

    def _has_come_round(self, site: Site | None) -> bool:
        is_new_stage = self._is_epoch_over or self.optimizers != self._optimizers_before
        return site in self._starts or site in self._met or is_new_stage

    def _advance(self, site: Site | None) -> None:
        for listener in self.on_end:
            listener()
        self.step, self.site, self._optimizers_before = self.step + 1, site, self.optimizers
        self._starts.add(site)
        self._met, self._is_updated, self._needs_probe = [site], None, not self._stepped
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
        elif type(value := _epoch_in(_users_frame(depth))) is int and value != self._epoch_value:
            self._epoch_value, self._is_epoch_over = value, True


def _users_frame(depth: int) -> FrameType | None:
    """The one that is `depth` calls out from the user's innermost."""
    frame: FrameType | None = sys._getframe(3)
    while frame is not None and not is_users_code(frame.f_code):
        frame = frame.f_back
    for _ in range(depth):
        frame = frame and frame.f_back
    return frame


def _epoch_in(frame: FrameType | None) -> Any:
    return None if frame is None else local_named(frame, EPOCH_VARIABLE)


def _depth_of_epoch_variable() -> int | None:
    return next((depth for depth in range(8) if type(_epoch_in(_users_frame(depth))) is int), None)
