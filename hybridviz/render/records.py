"""A record file as text, or as JSON."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import median_low
from typing import TypeVar

from rich.text import Text

from ..schema import bytes_text
from ..session.record_files import STRETCHES, RecordSurvey
from ..structure.formatting import counted
from .terminal import printable

T = TypeVar("T")

MAX_FAULTS = 8
MAX_LISTED = 4


def report(survey: RecordSurvey) -> Iterator[Text]:
    count = counted(round(survey.records), "record")
    count = count if survey.is_whole else f"about {float(f'{survey.records:.3g}'):,.0f} records"
    damage = f"Damaged in {counted(len(survey.damage), 'place')}" if survey.damage else "No damage found"
    if survey.index and survey.index.problems:
        damage += ", and its index does not fit" if survey.damage else ", but its index does not fit"
    yield Text(printable(f"{survey.path}: {count} in {bytes_text(survey.size)}. {damage}."), "bold")
    yield from _faults([text for _, text in sorted(survey.damage.items())], "x", "red")
    yield from _faults(survey.index.problems if survey.index else [], "!", "yellow")
    yield Text()
    for name, text in _rows(survey):
        yield Text.assemble((f"{name:<13}", "dim"), printable(text))


def _faults(texts: list[str], glyph: str, colour: str) -> Iterator[Text]:
    yield from (Text(printable(f"{glyph} {text}"), colour) for text in texts[:MAX_FAULTS])
    if len(texts) > MAX_FAULTS:
        yield Text(f"  and {len(texts) - MAX_FAULTS:,} more, which --json lists", "dim")


def _rows(survey: RecordSurvey) -> Iterator[tuple[str, str]]:
    if lengths := list(survey.lengths.values()):
        least, middle, most = (bytes_text(pick(lengths)) for pick in (min, median_low, max))
        yield "record size", least if least == most else f"{least} to {most}, median {middle}"
    if survey.label_widths:
        yield "labels", _labels(survey)
    if survey.header_only:
        yield "header only", f"{counted(survey.header_only, 'record')} with labels and no image"
    if survey.formats:
        yield "content", _commonest(survey.formats, str)
    if sizes := survey.image_sizes:
        widths, heights = (f"{min(side)} to {max(side)}" for side in zip(*sizes))
        spread = f"; widths {widths}, heights {heights}" * (len(sizes) > MAX_LISTED)
        yield "image size", _commonest(sizes, lambda size: f"{size[0]} x {size[1]}") + spread
    if index := survey.index:
        verdict = "does not match" if index.problems else "matches"
        checked = "all" if index.checked == index.entries else f"{index.checked:,}"
        yield "index", f"{index.path} {verdict}: {counted(index.entries, 'key')}, {checked} checked"
    else:
        yield "index", f"there is no {Path(survey.path).with_suffix('.idx')}"
    sample = (
        f"a sample of {counted(len(lengths), 'record')}, from {STRETCHES} evenly spaced places and the end"
    )
    decoded = f"; {survey.decoded:,} of {counted(sizes.total(), 'image')} decoded" * bool(sizes)
    yield "read", ("every record" if survey.is_whole else sample) + decoded


def _labels(survey: RecordSurvey) -> str:
    widths = survey.label_widths
    least, most = min(widths), max(widths)
    parts = [f"{least if least == most else f'{least} to {most}'} in each record"]
    if finite := [each for each in survey.labels if math.isfinite(each)]:
        spread = f"{len(finite):,} distinct values from {min(finite):.8g} to {max(finite):.8g}"
        parts.append(spread if len(finite) > 1 else f"only the value {finite[0]:.8g}")
    if others := _not_finite(survey):
        parts.append(f"{others:,} NaN or infinite")
    return "; ".join(parts)


def _not_finite(survey: RecordSurvey) -> int:
    return sum(count for label, count in survey.labels.items() if not math.isfinite(label))


def _commonest(counts: Counter[T], spell: Callable[[T], str]) -> str:
    listed = ", ".join(f"{spell(each)} ({count:,})" for each, count in counts.most_common(MAX_LISTED))
    return listed + f" and {len(counts) - MAX_LISTED:,} more" * (len(counts) > MAX_LISTED)


def as_json(survey: RecordSurvey) -> dict[str, object]:
    lengths = list(survey.lengths.values())
    sizes = {"min": min(lengths), "median": median_low(lengths), "max": max(lengths)} if lengths else None
    return {
        "path": survey.path,
        "bytes": survey.size,
        "count": round(survey.records),
        "sampled": not survey.is_whole,
        "read": len(lengths),
        "decoded": survey.decoded,
        "record_bytes": sizes,
        "label_widths": survey.label_widths,
        "labels": {f"{label:.8g}": count for label, count in survey.labels.items() if math.isfinite(label)},
        "labels_not_finite": _not_finite(survey),
        "header_only": survey.header_only,
        "formats": survey.formats,
        "image_sizes": {f"{width}x{height}": count for (width, height), count in survey.image_sizes.items()},
        "damage": [{"offset": offset, "message": text} for offset, text in sorted(survey.damage.items())],
        "index": survey.index and asdict(survey.index),
    }
