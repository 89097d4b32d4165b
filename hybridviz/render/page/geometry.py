"""Lays out the boxes and edges of each level. Graphviz gets only sizes, so like levels share one layout."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...errors import InputError
from ...session.layout import lay_out
from ..drawing.alignment import lanes_of, spine_of
from ..drawing.scene import Box, Frame, Scene
from .schema import LayoutRow

DENSE = 120  # edges; a level with more gets straight lines, as routing them takes seconds
MAX_PROCESSES = 4
BATCH = 50  # levels that are worth a process of their own
_SPACING = "ranksep=0.3; nodesep=0.22; newrank=true"
_HASTY = "splines=line; nslimit=1; mclimit=0.2"


def dot_of(scene: Scene, sizes: Mapping[Box, tuple[float, float]]) -> str:
    """Boxes, frames and edges are named by their places in the scene."""
    lanes, numbers = lanes_of(scene), {box: number for number, box in enumerate(scene.boxes)}
    spine = spine_of(scene, lanes)

    def members(frame: Frame) -> Iterator[str]:
        for each in frame.members:
            if isinstance(each, Box):
                width, height = (points / 72 for points in sizes[each])
                yield f"b{numbers[each]} [width={width:.3f} height={height:.3f} group={lanes[each]}]"
            else:
                yield f'subgraph cluster{scene.frames.index(each)} {{ label=" "; fontsize=9; margin=9'
                yield from (*members(each), "}")

    edges = (
        f"b{numbers[source]} -> b{numbers[user]} [id={at} weight={30 if (source, user) in spine else 1}]"
        for at, (source, user) in enumerate(scene.edges)
    )
    lines = [_SPACING, *[_HASTY] * (len(scene.edges) > DENSE), 'node [shape=box label="" fixedsize=true]']
    lines += ["edge [arrowsize=0.5]", *members(scene.root), *edges]
    if scene.tree.flow.graph is None:  # Blocks that were only declared have no edges to stack them.
        ops = [numbers[box] for box in scene.boxes if not box.is_variable]
        lines += [f"b{above} -> b{below}" for above, below in zip(ops, ops[1:])]
    return "digraph {\n" + "\n".join(lines) + "\n}"


def layouts_of(sources: Sequence[str], seconds: float) -> list[LayoutRow]:
    count = min(MAX_PROCESSES, os.cpu_count() or 1, len(sources) // BATCH + 1)
    with ThreadPoolExecutor(count) as pool:
        batches = list(pool.map(lambda at: _laid_out(sources[at::count], seconds), range(count)))
    return [batches[at % count][at // count] for at in range(len(sources))]


def _laid_out(sources: Sequence[str], seconds: float) -> list[LayoutRow]:
    if not sources:
        return []
    if (found := lay_out("\0".join(sources), "json0", seconds)) is None:
        raise InputError(f"the page's blocks were not laid out in {seconds:g} s; raise --timeout")
    return [_layout(json.loads(each)) for each in found.split(b"\0")]


def _layout(graph: dict[str, Any]) -> LayoutRow:
    *_, width, top = _numbers(graph.get("bb", "0,0,0,0"))
    boxes, frames, edges = {}, {}, {}
    for each in graph.get("objects", ()):
        if "bb" in each:
            left, low, right, high = _numbers(each["bb"])
            frames[int(each["name"].removeprefix("cluster"))] = left, top - high, right - left, high - low
        else:
            (x, y), wide, high = _numbers(each["pos"]), 72 * float(each["width"]), 72 * float(each["height"])
            boxes[int(each["name"][1:])] = x - wide / 2, top - y - high / 2, wide, high
    for each in (each for each in graph.get("edges", ()) if each.get("id")):
        tip, *knots = map(_numbers, each["pos"].removeprefix("e,").split())
        edges[int(each["id"])] = [value for x, y in (*knots, tip) for value in (x, top - y)]
    return LayoutRow(round(width), round(top), _listed(boxes), _listed(frames), _listed(edges))


def _numbers(text: str) -> list[float]:
    return list(map(float, text.split(",")))


def _listed(found: Mapping[int, Sequence[float]]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(round, found[at])) for at in range(len(found)))
