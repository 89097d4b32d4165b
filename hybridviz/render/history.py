"""Charts of a training run. matplotlib is slow to import, so only this view loads this module."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence
from itertools import cycle, groupby
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, SymmetricalLogLocator
from numpy.typing import ArrayLike

from ..diagnose import Finding
from ..errors import InputError
from ..replay import Log, Series
from ..replay.tracks import Panel, Track, panels_of, runaway_note, weight_tracks, why_no_history
from ..structure.flat_graph import source_of
from ..structure.formatting import counted
from .drawing.text import clipped, wrapped
from .drawing.theme import Theme

WIDTH, LEFT, RIGHT = 10.0, 0.75, 2.75  # inches; the legends stand on the right
TOP, GAP, AXIS, TEXT_LINE = 0.95, 0.32, 0.55, 0.17
NAME_CELLS, CAPTION_CELLS = 36, 130
MAX_NAMED = 8  # lines of one panel
MAX_RUNAWAYS = 3
MAX_FINDINGS = 8
MAX_EPOCH_LINES = 16
LOG_RATIO = 50  # between the greatest and the least value, from which the scale is logarithmic
LIMIT = 1e150  # An axis needs room beyond its values.
HUES = ("blue", "orange", "green", "purple")  # Red is kept for what went wrong.
DASHES = ("-", (0, (4, 1.5)))
_HEIGHTS = {"loss": 1.9, "learning rate": 0.8, "gradient norm": 1.7, "update ratio": 1.7}
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
    "png": {"Software": None},
}


class Chart:
    """Panels above one another, over the same steps. `remarks` say what drawing had to give up."""

    def __init__(self, log: Log, findings: Sequence[Finding], theme: Theme) -> None:
        self.history, self.theme, self.source = log.history, theme, source_of(log)
        self.panels = panels_of(log.history)
        if not self.panels:
            raise InputError(f"there is no history to draw: {why_no_history(log.history)}")
        dated = [each for each in findings if each.step and each.severity != "note"]
        self.findings = sorted(dated[:MAX_FINDINGS], key=lambda each: each.step)
        self._unmarked = len(dated) - len(self.findings)
        self.remarks: list[str] = []

    def draw(self, format: str) -> bytes:
        stream = io.BytesIO()
        with (
            matplotlib.style.context(["default", self._style()]),
            warnings.catch_warnings(record=True) as met,
        ):
            warnings.simplefilter("always")
            self.figure().savefig(stream, format=format, dpi=144, metadata=_METADATA[format])
        if format == "svg":
            return re.sub(rb"<!DOCTYPE.*?>\n", b"", stream.getvalue(), count=1, flags=re.DOTALL)
        if any("missing from font" in str(each.message) for each in met):
            self.remarks = ["The font lacks some characters of the names. An SVG keeps them."]
        return stream.getvalue()

    def _style(self) -> dict[str, Any]:
        theme = self.theme
        return {
            "text.parse_math": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "history",
            "pdf.fonttype": 42,
            "font.size": 8.5,
            "font.sans-serif": ["DejaVu Sans", "Verdana"],
            "legend.frameon": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": theme.line("grey"),
            "grid.color": theme.fill("grey"),
            "text.color": theme.ink,
            **dict.fromkeys(("figure.facecolor", "axes.facecolor"), theme.paper),
            **dict.fromkeys(("axes.labelcolor", "xtick.color", "ytick.color"), theme.muted),
        }

    def figure(self) -> Figure:
        caption = self._caption()
        height = (
            TOP + sum(_height(each) + GAP for each in self.panels) - GAP + AXIS + TEXT_LINE * len(caption)
        )
        figure, top = Figure(figsize=(WIDTH, height + 0.1)), height + 0.1

        def write(y: float, text: str, **look: Any) -> None:
            figure.text(LEFT, y, text, transform=figure.dpi_scale_trans, va="top", **look)

        write(top - 0.12, self._heading(), size=10.5, weight="bold")
        top -= TOP
        for panel in self.panels:
            box = LEFT, top - _height(panel), WIDTH - LEFT - RIGHT, _height(panel)
            left, bottom, wide, high = np.divide(box, np.tile(figure.get_size_inches(), 2))
            axes = figure.add_axes((left, bottom, wide, high))
            self._plot(axes, panel)
            self._mark(axes, is_first=panel is self.panels[0])
            axes.tick_params(labelbottom=panel is self.panels[-1])
            top -= _height(panel) + GAP
        axes.set_xlabel("step")
        for at, (text, colour) in enumerate(caption):
            write(top + GAP - AXIS - at * TEXT_LINE, text, color=colour)
        return figure

    def _heading(self) -> str:
        history = self.history
        epochs = history.epoch_of(history.last_step)
        counts = [f"{history.last_step:,} steps", *[counted(epochs, "epoch")] * bool(epochs)]
        counts += [counted(len(history.gradients), "parameter")] * bool(history.gradients)
        return f"Training{f' in {clipped(self.source, 50)}' * bool(self.source)}: {', '.join(counts)}"

    def _caption(self) -> list[tuple[str, str]]:
        history, theme = self.history, self.theme
        said = [
            (f"[{number}] {history.when(each.step)}: {each.severity} {each.code}: {each.title}", theme.ink)
            for number, each in enumerate(self.findings, 1)
        ]
        said += [(f"and {counted(self._unmarked, 'more finding')}", theme.muted)] * bool(self._unmarked)
        said += [(text, theme.text("red")) for text in runaway_note(history)]
        if faults := _faults([track for panel in self.panels for track in panel.tracks]):
            said += [(f"× marks values that are not finite, first at step {faults[0]}.", theme.text("red"))]
        if any(series.spans for series in history.losses.values()):
            said += [
                ("Where steps were merged, the line is their mean and the band their range.", theme.muted)
            ]
        return [(line, colour) for text, colour in said for line in wrapped(text, CAPTION_CELLS)[:3]]

    def _plot(self, axes: Axes, panel: Panel) -> None:
        theme, by_name = self.theme, {each.name: each for each in panel.tracks}
        # A weight has the same colour in both of its panels.
        chosen = _named(weight_tracks(self.history, "gradient") if panel.tracks[0].measure else panel.tracks)
        named = [by_name[each.name] for each in chosen]
        is_log = _set_scale(axes, panel.tracks)
        axes.set_title(clipped(panel.title, 70), loc="left", size=9, weight="bold", pad=3)
        looks = cycle((theme.line(hue), dashes) for dashes in DASHES for hue in HUES)
        entries: list[tuple[Line2D, str]] = []
        for track in named:
            is_first = bool(track.onset) and track is panel.tracks[0]
            colour, dashes = (theme.line("red"), "-") if is_first else next(looks)
            steps, values = _points(track.series, is_log).T
            shown = np.isfinite(np.pad(values, 1, constant_values=np.nan))
            alone = shown[1:-1] & ~shown[:-2] & ~shown[2:]
            look: dict[str, Any] = {"lw": 2.2, "zorder": 4} if is_first else {"lw": 1.1, "zorder": 3}
            (line,) = axes.plot(steps, values, color=colour, ls=dashes, **look)
            axes.plot(steps[alone], values[alone], ".", color=colour, ms=3)
            if spans := track.series.spans:
                band = [spans.get(step, (value, value)) for step, value in zip(track.series.steps, values)]
                axes.fill_between(steps, *_drawable(band, is_log).T, color=colour, alpha=0.22, lw=0)
            entries += [
                (line, clipped(track.name, NAME_CELLS) + f"\ngrows from step {track.onset}" * is_first)
            ]
        if others := [_points(each.series, is_log) for each in panel.tracks if each not in named]:
            opacity = float(np.clip(4 / len(others) ** 0.5, 0.15, 0.8))
            axes.add_collection(LineCollection(others, colors=theme.line("grey"), lw=0.6, alpha=opacity))
            entries += [(Line2D([], [], color=theme.line("grey"), lw=0.6), counted(len(others), "other"))]
        axes.autoscale_view()
        if faults := _faults(panel.tracks):
            at_top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 5}
            spaced = [next(run) for _, run in groupby(faults, lambda x: 70 * x // self.history.last_step)]
            axes.plot(spaced, [0.96] * len(spaced), "x", color=theme.line("red"), ms=4, **at_top)
        if [each.name for each in panel.tracks] != [panel.title]:
            handles, labels = zip(*entries)
            place: dict[str, Any] = {
                "loc": "upper left",
                "bbox_to_anchor": (1.01, 1),
                "borderaxespad": 0,
                "labelspacing": 0.3,
            }
            axes.legend(handles, labels, fontsize=8, **place)

    def _mark(self, axes: Axes, is_first: bool) -> None:
        """Epochs and findings cross every panel, and are named above the first."""
        last, theme, starts = self.history.last_step, self.theme, self.history.epoch_starts()
        axes.set_xlim(1 - last / 100, last * 1.01)
        ticks = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(0, last)
        axes.set_xticks(
            steps := sorted({max(int(x), 1) for x in ticks if x <= last}), [f"{x:,}" for x in steps]
        )
        axes.grid(axis="y", lw=0.5)
        axes.set_axisbelow(True)
        epochs: dict[int, int] = {}
        for epoch, step in starts.items():
            if not epochs or step - max(epochs.values()) >= last / MAX_EPOCH_LINES:
                epochs[epoch] = step
                axes.axvline(step, color=theme.line("faint"), lw=0.6, ls=":", zorder=1)
        for each in self.findings:
            axes.axvline(each.step, color=self._colour_of(each), lw=1, ls="--", zorder=2)
        if not is_first:
            return

        def name(text: str, step: float, points: int, **look: Any) -> None:
            place: dict[str, Any] = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points"}
            axes.annotate(text, (step, 1), (0, points), size=8, annotation_clip=False, **place, **look)

        for at, (epoch, step) in enumerate(epochs.items()):
            name(
                f"epoch {epoch}" if not at else str(epoch),
                step,
                16,
                color=theme.muted,
                ha="center" if at else "right",
            )
        for _, run in groupby(enumerate(self.findings, 1), lambda pair: 12 * pair[1].step // last):
            numbers, (first, *_) = zip(*run)
            text, colour = f"[{', '.join(map(str, numbers))}]", self._colour_of(first)
            name(text, first.step, 28, color=colour, weight="bold", ha="center")

    def _colour_of(self, finding: Finding) -> str:
        return self.theme.text("red" if finding.severity == "error" else "orange")


def _height(panel: Panel) -> float:
    """In inches, with room for its legend."""
    return max(_HEIGHTS.get(panel.title, 1.0), 0.17 * min(len(panel.tracks), MAX_NAMED))


def _named(tracks: list[Track]) -> list[Track]:
    """All, if they are few. Or else the first to run away, and those that are usually greatest and least."""
    if len(tracks) <= MAX_NAMED:
        return tracks
    first = [each for each in tracks if each.onset][:MAX_RUNAWAYS]
    sizes = [(each, _drawable(each.series.values, False)) for each in tracks if each not in first]
    usual = [(np.nanmedian(values), each) for each, values in sizes if not np.isnan(values).all()]
    ranked = [each for _, each in sorted(usual, key=lambda pair: -pair[0])]
    ends = 1 if first else 2
    return first + ranked[:ends] + ranked[ends:][-ends:]


def _set_scale(axes: Axes, tracks: list[Track]) -> bool:
    """Whether it is logarithmic, and so has no place for 0."""
    values = _drawable([value for each in tracks for value in each.series.values], False)
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    is_wide, is_signed = bool(sizes.size and sizes.max() > LOG_RATIO * sizes.min()), bool((values < 0).any())
    if is_wide and not is_signed:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=7))
    elif is_wide and sizes.max() > LOG_RATIO**2 * (usual := np.quantile(sizes, 0.25)):
        axes.set_yscale("symlog", linthresh=(linear := 10 ** np.ceil(np.log10(usual))))
        axes.yaxis.set_major_locator(ticks := SymmetricalLogLocator(linthresh=linear, base=10))
        ticks.set_params(numticks=7)
    else:
        axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}"))
    return is_wide and not is_signed


def _drawable(values: ArrayLike, is_log: bool) -> np.ndarray:
    array = np.clip(np.array(values, "float64"), -LIMIT, LIMIT)
    return np.where(array > 1 / LIMIT, array, np.nan) if is_log else array


def _points(series: Series, is_log: bool) -> np.ndarray:
    return np.column_stack([series.steps, _drawable(series.values, is_log)])


def _faults(tracks: Sequence[Track]) -> list[int]:
    """The steps at which any was not finite."""
    pairs = (pair for each in tracks for pair in zip(each.series.steps, each.series.values))
    return sorted({step for step, value in pairs if not -np.inf < value < np.inf})
