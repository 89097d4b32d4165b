"""Which op each line of source has added to a graph."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict

from ...replay import Call, Node
from .index import position_of
from .moment import Moment

_NEAR = 200


def _author(call: Call | None) -> Call | None:
    """The innermost call of a block whose code is the user's."""
    return next((each for each in call.outwards() if each.block.method), None) if call else None


class LineIndex:
    """A line counts for the ops that it ran, directly or through a block that it made or called."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes, self._done = nodes, 0
        self._by_line: dict[tuple[str, int], list[Node]] = defaultdict(list)
        self._by_call: dict[tuple[str, int, Call], list[Node]] = defaultdict(list)
        self._classes: dict[tuple[str, int], str] = {}

    def _extend(self) -> None:
        for node in self._nodes[self._done :]:
            if node.role == "parameter":
                continue
            calls = node.call.outwards() if node.call and not node.role else ()
            places = [(call.site, _author(call.parent)) for call in calls]
            made = node.layer.site if node.layer else None
            places += [(site, _author(node.call)) for site in (node.site, made)]
            for line, author in {(site.file, site.line): by for site, by in reversed(places) if site}.items():
                self._by_line[line].append(node)
                if author:
                    self._by_call[*line, author].append(node)
                    self._classes[line] = author.block.cls
        self._done = len(self._nodes)

    def node_at(self, moment: Moment, file: str, number: int) -> Node | None:
        """The latest. In a class that is used many times, only the call in view counts."""
        self._extend()
        in_view = moment.node.call.outwards() if moment.node and moment.node.call else moment.calls
        call = next((each for each in in_view if each.block.cls == self._classes.get((file, number))), None)
        found = self._by_call.get((file, number, call), []) if call else self._by_line.get((file, number), [])
        count = bisect_right(found, moment.position, key=position_of)
        if moment.node in found[max(count - _NEAR, 0) : count]:
            return moment.node
        return found[count - 1] if count else None
