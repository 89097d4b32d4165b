"""The training curves, as rows for a page's charts."""

from __future__ import annotations

import math

from ...replay import History, Param
from ...replay.tracks import Track, panels_of, runaway_note
from ...structure.formatting import counted
from .schema import TrackRow, TrainingRow


def training_of(history: History) -> TrainingRow | None:
    panels = panels_of(history)
    if not panels:
        return None
    epochs = history.epoch_of(history.last_step)
    summary = [counted(history.last_step, "step") + f" in {counted(epochs, 'epoch')}" * bool(epochs) + "."]
    summary += runaway_note(history)
    charts = [(panel.title, list(map(_track_row, panel.tracks))) for panel in panels]
    return TrainingRow(summary, history.last_step, list(history.epoch_starts().items()), charts)


def _track_row(track: Track) -> TrackRow:
    series = track.series
    values = [_rounded(each) if math.isfinite(each) else None for each in series.values]
    bands = [(step, _rounded(low), _rounded(high)) for step, (low, high) in series.spans.items()]
    path = track.subject.short_path if isinstance(track.subject, Param) else ""
    return TrackRow(track.name, series.steps, values, bands, track.onset, path)


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")
