"""Every parameter at the cursor: its shape, its state, who decided it, and its size."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence

from textual.binding import Binding

from ...replay import Node, Param, Step, chain_of, shape_text
from ...structure.costs import byte_count
from ...structure.formatting import bytes_text
from ...structure.sizes import known_at, open_axes, param_shape, param_step, telling_axis
from ..messages import Seek, Visit
from ..state.index import position_of
from ..state.moment import Moment
from ..styled_text import Line, fit, plain, shape_line, tail
from .base import Pane

_STATES = {
    "declared": ("○", "dim"),
    "deferred": ("◌", "warning"),
    "inferred": ("◐", "changed"),
    "initialized": ("●", "ok"),
    "loaded": ("◆", "ok"),
}
_MAX_SUMMED = 2000
_MAX_WALK = 50
_SIZE_WIDTH, _WORD_WIDTH, _NAME_WIDTH = 8, 12, 22


class ParametersPane(Pane[Param]):
    """A table of the parameters at the cursor."""

    TITLE = "Parameters"
    SHORT_TITLE = "Params"
    SHORTEST_TITLE = "Par"
    KEY = "6"
    SLOT = "right"
    BINDINGS = [Binding("enter", "activate", "to its cause")]

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self._names = self._shapes = 0
        self._sources: dict[Step, Node] = {}

    def reset(self) -> None:
        self._sources.clear()

    def build(self, follow: bool) -> tuple[Sequence[Param], int | None]:
        moment = self.moment
        params = list(moment.log.params.values())
        rows = params[: bisect_right(params, moment.position, key=position_of)]
        self.heading = self._total(rows) if 0 < len(rows) <= _MAX_SUMMED else f"{len(rows):,}" * bool(rows)
        current = moment.subject if isinstance(moment.subject, Param) else self._nearest()
        return rows, bisect_right(rows, current.position, key=position_of) - 1 if current else None

    def _nearest(self) -> Param | None:
        """The weight of the op in view, or of the closest one that leads to it."""
        node = self.moment.node
        for _ in range(_MAX_WALK):
            if node is None or not node.inputs:
                break
            if weight := next(filter(None, (value.node.param for value in node.inputs)), None):
                return weight
            node = node.inputs[0].node
        return None

    def _total(self, params: list[Param]) -> str:
        states = [param.at(self.moment.position) for param in params]
        ready = sum(each.state in ("initialized", "loaded") for each in states)
        counts = [math.prod(size or 0 for size in each.shape or [None]) for each in states]
        tally = f"{ready} of {len(params)} ready" if ready else f"{len(params)} declared"
        return tally + f", {sum(counts):,} values" * all(counts)

    def placeholder(self) -> list[Line]:
        return [
            [("None is declared yet." if self.moment.log.params else "This run has no parameters.", "dim")]
        ]

    def _facts(self, param: Param) -> tuple[str, Line, str, str]:
        """Its state, its shape, what decided that, and its size."""
        log, at = self.moment.log, self.moment.position
        now, shape = param.at(at), param_shape(log, param, at)
        found = [axis for axis in open_axes(param, len(shape or ())) if shape and shape[axis] is not None]
        size = byte_count(shape, now.dtype)
        state = (
            "inferred" if found and size is not None and now.state in ("declared", "deferred") else now.state
        )
        decider = "" if size is None else "as declared"
        if found and (step := param_step(log, param, telling_axis(log, param, at), at)):
            decider = f"← {self._source(step).title}"
        elif found:
            learned = param.learned(found[0])
            decider = f"← {learned.site}" if learned and learned.site else "assigned"
        return state, shape_line(shape, dict.fromkeys(found, "")), decider, bytes_text(size) if size else ""

    def _source(self, step: Step) -> Node:
        """The op that last changed the size, before the one that merely multiplies it out."""
        if step not in self._sources:
            nodes = [link.step.node for link in chain_of(step, 3)]
            others = (each for each in nodes if each is not step.node and step.follows_input)
            self._sources[step] = next(others, nodes[0])
        return self._sources[step]

    def measure(self, rows: Sequence[Param]) -> None:
        log, at = self.moment.log, self.moment.position
        self._names = max(len(each.short_path) for each in rows)
        self._shapes = max(len(shape_text(param_shape(log, each, at))) for each in rows)

    def line(self, row: Param, width: int) -> Line:
        state, shape, decider, size = self._facts(row)
        shapes = self._shapes
        spare = width - shapes - 4 - min(self._names, _NAME_WIDTH)
        sizes = _SIZE_WIDTH * (spare >= _SIZE_WIDTH + _WORD_WIDTH)
        names = max(min(self._names, width - shapes - 4 - (sizes + _WORD_WIDTH) * bool(sizes)), 8)
        room = min(width - names - shapes - 4 - sizes, 48)
        glyph, role = _STATES.get(state, ("●", "ok"))
        has_break = any(each.is_on(row) for each in self.moment.breakpoints)
        name = fit([(tail(row.short_path, names), "error underline" * has_break)], names + 1)
        words: Line = [(f"{state:{_WORD_WIDTH}}", role), (decider, "dim")]
        if room < 2 * _WORD_WIDTH:  # The glyph has to speak for a state that does not fit.
            words = [
                (decider if decider.startswith("←") and room > 4 else state * (len(state) <= room), "dim")
            ]
        line = [(f"{glyph} ", role), *name, *fit(shape, shapes + 1), *fit(words, room)]
        return [*line, (f"{size:>{_SIZE_WIDTH}}" * bool(sizes), "")]

    def words(self, row: Param) -> str:
        state, shape, decider, size = self._facts(row)
        return f"{row.path} {plain(shape)} {state} {decider} {size} {row.name}"

    def target(self, row: Param) -> Param:
        return row

    def choose(self, row: Param) -> None:
        self.post_message(Visit(self.moment.looking_at(row), sender=self))

    def activate(self, row: Param) -> None:
        self.post_message(Seek(known_at(self.moment.log, row), jump=True))
