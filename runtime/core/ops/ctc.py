"""Connectionist temporal classification."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from ._common import Array, ArrayModule, Env, Op, Relations, Type, op
from .softmax import log_softmax


def _reversed_within(xp: ArrayModule, array: Array, lengths: Array, axis: int) -> Array:
    """For (time, batch, state): each sequence's first `lengths` entries along `axis`, last first."""
    shape = [1, 1, 1]
    shape[axis] = size = array.shape[axis]
    return xp.take_along_axis(
        array, (lengths[None, :, None] - 1 - xp.arange(size).reshape(shape)) % size, axis
    )


def _arrivals(xp: ArrayModule, emissions: Array, states: Array) -> Array:
    """The log-probability of reaching each state at each time, before what is emitted there."""
    skips = xp.where(states[:, 2:] != states[:, :-2], 0, -math.inf)  # Only between different labels.
    arrivals = xp.full(emissions.shape, -math.inf)
    arrivals[0, :, :2] = 0
    for time in range(1, len(emissions)):
        before, now = arrivals[time - 1] + emissions[time - 1], arrivals[time]
        now[:] = before
        now[:, 1:] = xp.logaddexp(now[:, 1:], before[:, :-1])
        now[:, 2:] = xp.logaddexp(now[:, 2:], before[:, :-2] + skips)
    return arrivals


@op("CTCLoss", "ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss", npx="ctc_loss")
class CTCLoss(Op):
    """The negative log-probability of each row of `label`, given scores of (time, batch, classes).

    The blank is class 0, and labels are padded with 0; with `blank_label="last"` it is the last class, and
    they are padded with -1. As in MXNet, a label too long for its sequence has no loss and no gradient.
    """

    saved_count = 1
    inputs = ("data", "label", "data_lengths", "label_lengths")
    switches = {"data_lengths": "use_data_lengths", "label_lengths": "use_label_lengths"}
    outputs = ("output0",)
    use_data_lengths: bool = False
    use_label_lengths: bool = False
    blank_label: Literal["first", "last"] = "first"

    def relate(self, s: Relations, data: Type, label: Type, *lengths: Type) -> list[Type]:
        steps, batch, _ = s.rank(data, 3)
        s.equal(batch, s.rank(label, 2)[0])
        s.check(
            lambda have, need: have >= need,
            [steps, label.shape[1]],
            "labels cannot be longer than the sequence",
        )
        for each in lengths:
            s.expect(each, [batch])
        return [s.tensor([batch], s.check_dtype(data, "f")), data]

    def _lengths(
        self, xp: ArrayModule, steps: int, label: Array, given: tuple[Array, ...]
    ) -> tuple[Array, Array]:
        durations = given[0].astype("int64") if self.use_data_lengths else xp.full(len(label), steps)
        if self.use_label_lengths:
            counts = given[-1].astype("int64")
        else:
            counts = xp.cumprod(label != (0 if self.blank_label == "first" else -1), axis=1).sum(axis=1)
        for name, lengths, most in (
            ("data_lengths", durations, steps),
            ("label_lengths", counts, label.shape[1]),
        ):
            if ((lengths < 0) | (lengths > most)).any():
                raise self.invalid(f"{name} must be from 0 to {most}")
        return durations, counts

    def compute(self, env: Env, data: Array, label: Array, *lengths: Array) -> Sequence[Array]:
        xp, (steps, batch, classes), label = env.xp, data.shape, label.astype("int64")
        durations, counts = self._lengths(xp, steps, label, lengths)
        blank = 0 if self.blank_label == "first" else classes - 1
        # The states are the labels with a blank before, between and after.
        states = xp.full((batch, 2 * label.shape[1] + 1), blank)
        states[:, 1::2] = xp.where(xp.arange(label.shape[1]) < counts[:, None], label, blank)
        if ((states < 0) | (states >= classes)).any():
            raise self.invalid(f"labels must be from 0 to {classes - 1}, as the data has {classes} classes")
        widths, scores = 2 * counts + 1, log_softmax(xp, data.astype("float64"), 2)
        live = (xp.arange(steps)[:, None] < durations)[..., None]
        used = live & (xp.arange(states.shape[1]) < widths[:, None])
        emissions = xp.where(used, xp.take_along_axis(scores, states[None], 2), -math.inf)

        def mirrored(array: Array) -> Array:
            return _reversed_within(xp, _reversed_within(xp, array, widths, 2), durations, 0)

        departures = mirrored(
            _arrivals(xp, mirrored(emissions), _reversed_within(xp, states[None], widths, 2)[0])
        )
        through = _arrivals(xp, emissions, states) + emissions + departures
        total = xp.logaddexp(through[0, :, 0], through[0, :, 1]) if label.shape[1] else through[0, :, 0]
        possible = total != -math.inf
        visits = xp.exp(through - xp.where(possible, total, 0)[:, None])
        expected = (visits.swapaxes(0, 1) @ (states[..., None] == xp.arange(classes))).swapaxes(0, 1)
        return xp.where(possible, -total, 0), (xp.exp(scores) - expected) * (live & possible[:, None])

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Sequence[Array]) -> Array:
        slope: Array = out[1] * grad[:, None]
        return slope
