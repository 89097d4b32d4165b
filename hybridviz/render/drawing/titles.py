"""Places each frame's title clear of edges, which Graphviz routes around boxes but through titles."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from .unfolding import FRAME_MARGIN

Point = tuple[float, float]
_GAP = 3  # points
_SAMPLES = 48  # for each piece of a spline


def clear_indents(layout: bytes, sizes: Mapping[str, Point]) -> dict[str, int]:
    """From Graphviz's `json0`, how many points to indent each cluster's title.

    `sizes` has the width and height of each cluster's title.
    """
    document = json.loads(layout, strict=False)
    edges = [list(_points(edge["pos"])) for edge in document.get("edges", ()) if "pos" in edge]
    indents = {}
    for cluster in document.get("objects", ()):
        if cluster["name"] not in sizes or "bb" not in cluster:
            continue
        left, _, right, top = map(float, cluster["bb"].split(","))
        width, height = sizes[cluster["name"]]
        bottom = top - height - FRAME_MARGIN
        passing = ([x for x, y in edge if bottom <= y <= top - 2] for edge in edges)
        bands = [(min(xs) - _GAP, max(xs) + _GAP) for xs in passing if xs]
        start, room = left + FRAME_MARGIN, int(right - left - width) - 3 * FRAME_MARGIN
        overlaps = {
            indent: sum(
                max(min(high, start + indent + width) - max(low, start + indent), 0) for low, high in bands
            )
            for indent in range(0, max(room, 0) + 1, _GAP)
        }
        indents[cluster["name"]] = min(overlaps, key=overlaps.__getitem__)
    return indents


def _points(spline: str) -> Iterator[Point]:
    """Along its cubic Bézier pieces. Words that start with a letter are the tips of arrows."""
    knots = [complex(*map(float, word.split(","))) for word in spline.split() if not word[0].isalpha()]
    for a, b, c, d in zip(knots[::3], knots[1::3], knots[2::3], knots[3::3]):
        for t in (step / _SAMPLES for step in range(_SAMPLES + 1)):
            point = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
            yield point.real, point.imag
