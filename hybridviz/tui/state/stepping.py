"""The debugger's stepping motions over a log.

Each motion gives the next position in a `direction`, or None if the log has none.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from ...replay import Call, Node, Step
from ...schema import events
from ...structure.sizes import axis_of
from .index import Index

Motion = Callable[[Index, int, int], int | None]


def settled(index: Index, position: int) -> int:
    """The end of the inference that the item at `position` set off."""
    items = index.log.items
    while position < index.last and type(items[position + 1]) is Step:
        position += 1
    return position


def opener(index: Index, position: int) -> int:
    """The item that set off the inference at `position`."""
    while type(index.log.items[position]) is Step:
        position -= 1
    return position


def is_stop(index: Index, position: int) -> bool:
    """Whether anything that the user can see changes here. A variable arrives with all that it declares."""
    log, item = index.log, index.log.items[position]
    if isinstance(item, Node | Step):
        node = item if isinstance(item, Node) else item.node
        if node.role is None:
            return isinstance(item, Node) or axis_of(log, item) is not None
        following = log.items[position + 1] if position < index.last else None
        if isinstance(following, Step) and following.node is node:
            return False
        shape = log.shape(node.outputs[0], position)
        return node.role != "parameter" or shape is None or None in shape
    return not isinstance(item, events.GraphFinished)


def _positions(index: Index, position: int, direction: int) -> range:
    return range(position + direction, index.last + 1 if direction > 0 else -1, direction)


def by_event(index: Index, position: int, direction: int) -> int | None:
    return next((each for each in _positions(index, position, direction) if is_stop(index, each)), None)


def _ends_a_statement(index: Index, position: int) -> bool:
    item = index.log.items[position]
    if isinstance(item, Node | Step):
        if position < index.last and type(index.log.items[position + 1]) is Step:
            return False
        return getattr(index.log.items[opener(index, position)], "role", None) in (None, "input")
    if isinstance(item, events.GraphCompiled | events.PartitionDecided | events.RegionFormed):
        following = index.log.items[position + 1] if position < index.last else None
        return not isinstance(following, events.PartitionDecided | events.RegionFormed)
    return item.parent is None if isinstance(item, Call) else is_stop(index, position)


def over(index: Index, position: int, direction: int) -> int | None:
    """A whole op, a whole child block or all the decisions about a graph at a time."""
    depth = index.spans[position].depth
    position += direction
    while 0 <= position <= index.last:
        span, item = index.spans[position], index.log.items[position]
        if span.depth <= depth or (direction > 0 and isinstance(item, Call) and item.parent is None):
            if _ends_a_statement(index, position):
                return position
            position += direction
            continue
        child = next(
            each for each in span.outwards() if each.depth == depth + 1 and each.subject is each.call
        )
        if direction <= 0:
            position = child.start - 1
        elif child.end is None:
            return None
        else:
            position = max(child.end, position + 1)
    return None


def out(index: Index, position: int, direction: int) -> int | None:
    """To the end of the block that is running, or back to its start. Outside any block, of the phase."""
    spans = [each for each in index.spans[position].outwards() if each is not index.root]
    for span in [each for each in spans if each.subject is each.call] or spans:
        edge = span.end if direction > 0 else span.start
        if edge != position:
            return edge
    return over(index, position, direction)


def nearest(positions: Sequence[int], position: int, direction: int) -> int | None:
    found = bisect_right(positions, position) if direction > 0 else bisect_left(positions, position) - 1
    return positions[found] if 0 <= found < len(positions) else None


def by_phase(index: Index, position: int, direction: int) -> int | None:
    return nearest([start for start, _ in index.phases], position, direction)


def by_call(index: Index, position: int, direction: int) -> int | None:
    return nearest([call.position for call in index.top_calls], position, direction)


MOTIONS: dict[str, Motion] = {"event": by_event, "over": over, "out": out, "phase": by_phase, "call": by_call}
