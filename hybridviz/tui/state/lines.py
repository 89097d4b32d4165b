"""Which op each line of source has added to a graph, in one call of each class."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from ...replay import Block, Call, Node, Site
from .index import position_of
from .moment import Moment

T = TypeVar("T")
Place = tuple[str, int]
_NEAR = 200


def _author(call: Call | None) -> Call | None:
    """The innermost call of a block whose code is the user's."""
    return next((each for each in call.outwards() if each.block.method), None) if call else None


def _place(site: Site | None) -> Place:
    return (site.file, site.line) if site else ("", 0)


class LineIndex:
    """An index from source lines to the ops of a graph.

    A line counts for the ops that it ran, directly or through a block that it made or called.

    Classes are told apart by their forward method, which subclasses may share.
    """

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes, self._done = nodes, 0
        self._by_line: dict[Place, dict[Call | None, list[Node]]] = defaultdict(lambda: defaultdict(list))
        self._methods: dict[Place, dict[Place, None]] = defaultdict(dict)  # those that each line works for
        self._calls: dict[Place, list[Call]] = defaultdict(list)  # of each method
        self._first: dict[Call, int] = {}  # the positions of its first and last ops
        self._last: dict[Call, int] = {}
        self._latest: dict[Block, Call] = {}

    def _extend(self) -> None:
        for node in self._nodes[self._done :]:
            if node.role == "parameter":
                continue
            calls = list(node.call.outwards()) if node.call and not node.role else []
            for call in reversed(calls):
                if call not in self._first and call.block.method:
                    self._calls[_place(call.block.method)].append(call)
                self._first.setdefault(call, node.position)
                self._last[call], self._latest[call.block] = node.position, call
            places = [(call.site, _author(call.parent)) for call in calls]
            made = node.layer.site if node.layer else None
            places += [(site, _author(node.call) if calls else None) for site in (node.site, made)]
            for line, author in dict.fromkeys((_place(site), by) for site, by in places if site):
                self._by_line[line][author].append(node)
                if author:
                    self._methods[line][_place(author.block.method)] = None
        self._done = len(self._nodes)

    def _in_view(self, moment: Moment) -> list[Call]:
        node, running = moment.node, moment.calls
        if running and running[0] not in self._first and (node is None or [node] == self._nodes[-1:]):
            # No op is chosen, and the running call is not recorded: an earlier one stands for it.
            return [self._latest[each.block] for each in running if each.block in self._latest]
        calls = node.call.outwards() if node and node.call else running
        return [each for each in calls if each in self._first]

    def _closest(self, moment: Moment, items: Sequence[T], start: Callable[[T], int]) -> tuple[int, int]:
        """The range of `items` so far that lie in the innermost call in view that has any."""
        for call in self._in_view(moment):
            low = bisect_left(items, self._first[call], key=start)
            high = bisect_right(items, min(self._last[call], moment.position), key=start)
            if low < high:
                return low, high
        return 0, bisect_right(items, moment.position, key=start)

    def _call_of(self, moment: Moment, method: Place) -> Call | None:
        """The one in view, or else the one that ran last before the selected op, or else next."""
        if call := next((x for x in self._in_view(moment) if _place(x.block.method) == method), None):
            return call
        calls, start = self._calls.get(method, []), self._first.__getitem__
        low, high = self._closest(moment, calls, start)
        anchor = moment.node.position if moment.node else moment.position
        return calls[max(bisect_right(calls, anchor, low, high, key=start) - 1, low)] if low < high else None

    def call_shown(self, moment: Moment, file: str, number: int) -> Call | None:
        """If this line defines a method that is called more than once, the call whose shapes are shown."""
        self._extend()
        return self._call_of(moment, (file, number)) if len(self._calls.get((file, number), ())) > 1 else None

    def node_at(self, moment: Moment, file: str, number: int) -> Node | None:
        """The selected op, or else the latest."""
        self._extend()
        by_author, in_view = self._by_line.get((file, number), {}), self._in_view(moment)
        chosen = (self._call_of(moment, method) for method in self._methods.get((file, number), ()))
        authors = [each for each in chosen if each in by_author]
        # A function that several classes use shows the innermost of them.
        author = min(authors, key=lambda x: in_view.index(x) if x in in_view else len(in_view), default=None)
        found = by_author.get(author, [])
        for call in reversed(in_view):  # A line that called the block in view gives that block's result.
            is_own = moment.node and moment.node.layer is call.block
            if _place(call.site) == (file, number) and _author(call.parent) is author and not is_own:
                count = bisect_right(found, min(self._last[call], moment.position), key=position_of)
                return found[count - 1] if count else None
        low, high = self._closest(moment, found, position_of)
        if moment.node in found[max(high - _NEAR, low) : high]:
            return moment.node
        return found[high - 1] if low < high else None
