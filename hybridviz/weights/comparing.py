"""How far each array has moved between two files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .files import Weight
from .matching import match
from .statistics import pieces

Kind = Literal["moved", "unchanged", "retyped", "added", "removed", "reshaped"]


@dataclass
class Change:
    """How one array differs.

    `weight` is in the new file, unless it was removed. `old` is what it was matched with.
    `distance`, `norm` (of the old array) and `largest` cover the elements that are finite in both.
    `nan` and `inf` count the elements that have become so.
    """

    kind: Kind
    weight: Weight
    old: Weight | None = None
    changed: int = 0
    distance: float = 0.0
    norm: float = 0.0
    largest: float = 0.0
    nan: int = 0
    inf: int = 0

    @property
    def relative(self) -> float | None:
        return self.distance / self.norm if self.norm else None


def compare(old: Sequence[Weight], new: Sequence[Weight]) -> list[Change]:
    """The most moved first, then what moved from zero, then the rest in the order of the files."""
    partners = {after.name: before for before, after in match(old, new)}
    matched = {each.name for each in partners.values()}
    changes = [_change(partners.get(each.name), each) for each in new]
    changes += [Change("removed", each) for each in old if each.name not in matched]
    return sorted(changes, key=lambda each: (-(each.relative or 0), -each.distance))


def _change(old: Weight | None, new: Weight) -> Change:
    if old is None or old.data.shape != new.data.shape:
        change = Change("added" if old is None else "reshaped", new, old)
        for piece in pieces(new.data):
            change.nan += int(np.isnan(piece).sum())
            change.inf += int(np.isinf(piece).sum())
        return change
    change = Change("unchanged" if old.data.dtype == new.data.dtype else "retyped", new, old)
    with np.errstate(all="ignore"):
        for before, after in zip(pieces(old.data), pieces(new.data)):
            _add(change, before, after)
    if change.changed:
        change.kind = "moved"
    return change


def _add(change: Change, before: np.ndarray, after: np.ndarray) -> None:
    differs, is_finite = before != after, np.isfinite(before) & np.isfinite(after)
    if not is_finite.all():
        differs &= ~(np.isnan(before) & np.isnan(after))
        change.nan += int((differs & np.isnan(after)).sum())
        change.inf += int((differs & np.isinf(after)).sum())
        before, after = before[is_finite], after[is_finite]
    wide = before.astype("float64")
    steps = after - wide
    change.changed += int(np.count_nonzero(differs))
    change.largest = max(change.largest, float(np.abs(steps).max(initial=0)))
    change.distance = math.hypot(change.distance, _norm(steps))
    change.norm = math.hypot(change.norm, _norm(wide))


def _norm(values: np.ndarray) -> float:
    """Scaled first, as the squares may overflow or vanish."""
    peak = float(np.abs(values).max(initial=0))
    return peak * math.sqrt(np.square(values / peak).sum()) if 0 < peak < math.inf else peak
