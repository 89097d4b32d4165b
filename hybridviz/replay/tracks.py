"""The training curves, named and grouped into panels as every view shows them."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from .history import History, Series
from .model import Param, Site


class Track(NamedTuple):
    """One named curve. `onset` is the step from which it grows out of hand."""

    name: str
    series: Series
    measure: str = ""
    subject: Param | Site | None = None
    onset: int = 0


class Panel(NamedTuple):
    """The curves that share one chart."""

    title: str
    tracks: list[Track]


def panels_of(history: History) -> list[Panel]:
    """The charts of a training run, from the top. A run that did not train has none."""
    if not history.is_training:
        return []
    panels = [
        Panel("loss", loss_tracks(history)),
        *(Panel(track.name, [track]) for track in watched_tracks(history)),
        Panel("learning rate", rate_tracks(history)),
        Panel("gradient norm", weight_tracks(history, "gradient")),
        Panel("update ratio", weight_tracks(history, "update")),
    ]
    return [panel for panel in panels if any(track.series.steps for track in panel.tracks)]


def why_no_history(history: History) -> str:
    if history.is_training:
        return "the run made no backward pass"
    if history.last_step:
        return "the run took only one training step"
    return "no training steps are on the record. It takes a script that trains, or a new trace of one"


def runaway_note(history: History) -> list[str]:
    """Which gradient was the first to grow out of hand, if any did."""
    return [
        f"The gradient of {track.name} is the first to grow, from {history.when(track.onset)}."
        for track in weight_tracks(history, "gradient")[:1]
        if track.onset
    ]


def tracks_of(history: History, measure: str) -> list[Track]:
    """Losses and rates; then the weights, with those whose gradient grew first at the top."""
    return (
        loss_tracks(history)
        + watched_tracks(history)
        + rate_tracks(history)
        + weight_tracks(history, measure)
    )


def loss_tracks(history: History) -> list[Track]:
    return _told_apart(
        [
            Track(f"loss {site}" if len(history.losses) > 1 and site else "loss", series, subject=site)
            for site, series in history.losses.items()
        ]
    )


def watched_tracks(history: History) -> list[Track]:
    return [Track(name, series) for name, series in history.watched.items()]


def rate_tracks(history: History) -> list[Track]:
    return _told_apart([Track("learning rate", series) for series in history.rates])


def weight_tracks(history: History, measure: str) -> list[Track]:
    """`measure` is "gradient" or "update"."""
    onsets = {weight: growth.step for weight, growth in history.runaways()}
    measured = history.gradients if measure == "gradient" else history.updates
    tracks = [
        Track(param.short_path if param else weight.title, series, measure, param, onsets.get(weight, 0))
        for weight, series in measured.items()
        for param in [weight.param]
    ]
    named = dict(zip(measured, _told_apart(tracks)))
    return [named[weight] for weight in dict.fromkeys([*onsets, *measured])]


def _told_apart(tracks: list[Track]) -> list[Track]:
    totals, seen = Counter(each.name for each in tracks), Counter[str]()
    for at, track in enumerate(tracks):
        if totals[track.name] > 1:
            seen[track.name] += 1
            tracks[at] = track._replace(name=f"{track.name} {seen[track.name]}")
    return tracks
