"""Which boxes of a scene Graphviz is to keep in a straight line."""

from __future__ import annotations

from collections import defaultdict

from .scene import Box, Scene


def spine_of(scene: Scene, lanes: dict[Box, str]) -> set[tuple[Box, Box]]:
    """The edges between neighbours in a lane. Across clusters, only weight keeps them straight."""
    following: dict[Box, Box] = {}
    for source, user in sorted(scene.edges, key=lambda edge: -edge[1].row):
        if lanes[source] == lanes[user]:
            following[source] = user
    return set(following.items())


def lanes_of(scene: Scene) -> dict[Box, str]:
    """Graphviz keeps a `group` in a straight line. Each is a longest path of what is left."""
    above: dict[Box, list[Box]] = defaultdict(list)
    length: dict[Box, int] = defaultdict(int)
    for source, user in sorted(scene.edges, key=lambda edge: edge[1].row):
        if not source.is_stub and source.row < user.row:
            above[user].append(source)
            is_main = not source.is_variable or source.items[0].role == "input"
            length[user] = max(length[user], length[source] + 1)
            length[source] -= not is_main
    lanes: dict[Box, str] = {}
    for number, last in enumerate(sorted(scene.boxes, key=lambda box: -length[box])):
        box: Box | None = last
        while box is not None and box not in lanes:
            lanes[box] = f"g{number}"
            box = max(
                (each for each in above[box] if each not in lanes), key=length.__getitem__, default=None
            )
    return lanes
