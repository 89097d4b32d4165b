"""Why an axis has its size: the chain back to where the number came from, with the arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from textual.binding import Binding

from ...origins import WRITTEN, Stop, beyond, beyond_declaration
from ...replay import Node, Param, Site, Step, Value, chain_of
from ...replay.chains import site_of
from ...schema import events
from ...structure.costs import byte_count
from ...structure.formatting import bytes_text, counted
from ...structure.labels import op_summary
from ...structure.launches import grouped, mark_of
from ...structure.sizes import (
    arrow_of,
    find_axis,
    param_shape,
    param_step,
    step_reason,
    step_title,
    value_title,
)
from ..messages import Seek, Visit
from ..state.moment import moment_of_step
from ..styled_text import Line, fit, plain, shape_line, spread, tail, width_of, wrap
from ..wording import refusal_text
from .base import Pane
from .overlays import mark_line

MAX_LINKS = 60
MAX_VALUES = 12

Link = Step | Stop | Value | int | None


class Entry(NamedTuple):
    """A line of the pane. Enter goes to its `link`."""

    line: Line
    link: Link = None
    site: Site | None = None


class WhyPane(Pane[Entry]):
    """The chain of inferences behind the selected axis."""

    TITLE = "Why"
    KEY = "3"
    SLOT = "upper-right"
    BINDINGS = [Binding("enter", "activate", "follow")]
    filters = False

    def build(self, follow: bool) -> tuple[Sequence[Entry], int | None]:
        moment, subject = self.moment, self.moment.subject
        if (
            not follow
            and self.rows
            and self._built_for == (subject, moment.axis, moment.position, self.columns)
        ):
            return self.rows, None
        self._built_for = subject, moment.axis, moment.position, self.columns
        self.heading = ""
        if subject is None:
            return [], None
        if moment.axis is None and moment.conflict and moment.node:
            entries = list(self._conflict(moment.node, moment.conflict))
        elif isinstance(subject, Param):
            entries = list(self._parameter(subject, moment.axis or 0))
        else:
            entries = list(self._value(subject, moment.axis or 0))
        return [*entries, *(self._around(moment.node) if moment.node and not moment.node.role else ())], 0

    _built_for: object = None

    def placeholder(self) -> list[Line]:
        return [[("Select a value or a parameter to see why it has its shape.", "dim")]]

    def line(self, row: Entry, width: int) -> Line:
        return fit(row.line, width)

    def _wrapped(
        self, line: Line, indent: int, link: Link = None, site: Site | None = None, depth: int = 0
    ) -> Iterator[Entry]:
        lines = wrap([(" " * indent, ""), *line], self.text_width - depth, indent)
        return (Entry([("│" * depth, "dim"), *each], link, site) for each in lines)

    def _head(self, title: str, shape: Sequence[int | None] | None, axis: int) -> Iterator[Entry]:
        self.heading = f"axis {axis} of {tail(title, self.text_width - 14)}" if shape else title
        line = [(f"{tail(title, self.text_width - 1)} ", "strong"), *shape_line(shape, {axis: "▸"})]
        parts = [line] if width_of(line) <= self.text_width else [line[:1], line[1:]]
        return (Entry(part) for part in parts)

    def _value(self, value: Value, axis: int) -> Iterator[Entry]:
        log, at = self.moment.log, self.moment.position
        dims = log.dims(value, at)
        yield from self._head(value_title(value), log.shape(value, at), axis)
        if dims and (step := dims[min(axis, len(dims) - 1)]):
            yield from self._chain(step)
        else:
            text = "It is a scalar." if dims == [] else "Nothing has decided this yet."
            yield from self._wrapped([(text, "dim")], 0)
        if (step := log.latest(value.dtype_cell, at)) and step.value != "float32":
            yield Entry([("its dtype", "strong")], step)
            yield from self._chain(step)

    def _parameter(self, param: Param, axis: int) -> Iterator[Entry]:
        log, at = self.moment.log, self.moment.position
        shape, learned = param_shape(log, param, at), param.learned(axis)
        yield from self._head(param.short_path, shape, axis)
        size = shape[axis] if shape and axis < len(shape) else None
        if step := param_step(log, param, axis, at):
            yield from self._chain(step)
        elif size is not None:
            verb, position, site = (
                ("assigned", learned.position, learned.site)
                if learned
                else ("declared", param.position, param.site)
            )
            yield Entry(self._link_line(str(size), "·", verb, site, 0), position, site)
            yield from self._stops([] if learned else beyond_declaration(log, param, axis, size), 0)
        elif learned:
            position = learned.step.position if learned.step else learned.position
            text = f"Not known yet. It is decided at event {position}; Enter here goes there."
            yield from self._wrapped([(text, "dim")], 0, position)
        else:
            later = param_step(log, param, axis, self.moment.index.last)
            text = (
                f"Not known yet. It is found at event {later.position}."
                if later
                else "Nothing decides this axis."
            )
            yield from self._wrapped([(text, "dim")], 0, later)
        now = param.at(at)
        facts = [now.state + f" {'from' if now.state == 'loaded' else 'by'} {now.source}" * bool(now.source)]
        facts += filter(
            None, [now.dtype, bytes_text(count) if (count := byte_count(shape, now.dtype)) else ""]
        )
        yield from self._wrapped([(" · ".join(facts), "dim")], 0, now.position, now.site)

    def _conflict(self, node: Node, error: events.ErrorRaised) -> Iterator[Entry]:
        log = self.moment.log
        self.heading = f"the conflict at {node.title}"
        yield from self._wrapped([(str(error.fields.get("problem", error.code)), "error")], 0)
        told: set[Step] = set()
        for id in error.fields.get("steps", ())[:3]:
            if step := log.steps.get(id):
                side = find_axis(log, step.cell, node.inputs)
                names = dict(zip(node.inputs, node.input_names))
                title = (
                    f"axis {side.axis} of {names.get(side.value, 'an input')}" if side else "what is needed"
                )
                yield Entry([("its dtype" if step.is_dtype else title, "strong")], step)
                yield from self._chain(step, told)

    def _link_line(self, size: str, arrow: str, title: str, site: Site | None, depth: int) -> Line:
        line: Line = [("│" * depth, "dim"), (f"{size:>4} ", "shape"), (f"{arrow} ", "key")]
        line.append((tail(title, self.text_width - width_of(line)), ""))
        where = str(site or "")
        fits = width_of(line) + len(where) < self.text_width
        return spread(line, [(where, "site")], min(self.text_width, 60)) if fits else line

    def _chain(self, step: Step, told: set[Step] | None = None) -> Iterator[Entry]:
        """It ends where it meets a step that another chain has `told` of, and adds its own."""
        links = chain_of(step, MAX_LINKS)
        for link in links:
            depth, kept = min(link.depth, 4), link.kept
            is_restated = step.node is link.step.node and link.step.rule != "attribute"
            if kept and kept[0] is step and not (step.formula or step.node.role or is_restated):
                yield from self._step(step, depth)
                kept = kept[1:]
            for each in (each for each in kept[:MAX_LINKS] if arrow_of(self.moment.log, each) == "↑"):
                yield from self._step(each, depth)
            if keepers := {each.node for each in kept if each.node.role is None and each.formula}:
                line: Line = [("│" * depth + f"{'⋮':>4}   kept by {counted(len(keepers), 'op')}", "dim")]
                yield Entry(line, kept[0], site_of(kept[0]))
            if told is not None and link.step in told and not depth:
                title = f"{link.step.node.title}, as above"
                yield Entry(self._link_line(link.step.text, "·", title, None, 0), link.step, link.site)
                return
            if told is not None:
                told.add(link.step)
            yield from self._step(link.step, depth)
            yield from self._stops(beyond(self.moment.log, link.step), depth)
        if len(links) == MAX_LINKS:
            yield from self._wrapped(
                [("The chain goes on. Enter here follows it.", "dim")], 0, links[-1].step
            )

    def _step(self, step: Step, depth: int) -> Iterator[Entry]:
        log, node, site = self.moment.log, step.node, site_of(step)
        title = step_title(log, step)
        arrow = "·" if node.role or not step.premises else arrow_of(log, step)
        if node.role:
            yield Entry(
                self._link_line(step.text, arrow, f"{title}: {step_reason(log, step)}", site, depth),
                step,
                site,
            )
            return
        yield Entry(self._link_line(step.text, arrow, title, site, depth), step, site)
        yield from self._wrapped([(step_reason(log, step), "")], 5, step, site, depth)
        if step.rule == "window" and arrow == "↓" and "kernel" in node.attrs:
            yield from self._wrapped([(f"  {op_summary(node)}", "dim")], 5, step, site, depth)

    def _stops(self, stops: Sequence[Stop], outer: int) -> Iterator[Entry]:
        """Outside the model there are no events to go to, so each stop shows its line."""
        sources, shown = self.moment.log.sources, None
        for stop in stops:
            depth, site = min(outer + stop.depth, 4), stop.site
            yield Entry(self._link_line(stop.text, "◦", stop.title, site, depth), stop, site)
            code = sources.line(site.file, site.line).strip() if site else ""
            if stop.reason and not (code and stop.reason == WRITTEN):
                yield from self._wrapped([(stop.reason, "")], 5, stop, site, depth)
            if site and code and shown != (shown := (site.file, site.line)):
                yield Entry([("│" * depth + " " * 5, "dim"), (self._excerpt(site, depth), "dim")], stop, site)

    def _excerpt(self, site: Site, depth: int) -> str:
        """Its line, from far enough along for the marked part to show."""
        sources, room = self.moment.log.sources, self.text_width - depth - 5
        line, (start, end) = sources.line(site.file, site.line), sources.span(site)
        indent = len(line) - len(line.lstrip())
        first = max(indent, min(start, end - room + 2))
        return "…" * (first > indent) + line[first:]

    def _around(self, node: Node) -> Iterator[Entry]:
        """The op's inputs and outputs, any of which can be asked about next."""
        log, at = self.moment.log, self.moment.position
        yield Entry([])
        yield Entry([(node.op_title, "strong"), (f" {node.name}", "dim")])
        position, decision = node.graph.decisions.get(node.id, (0, None))
        if decision and position <= at:
            verb = "taken" if decision.accepted else "refused"
            verdict = f"{verb} by {decision.backend}: {refusal_text(decision)}"
            yield from self._wrapped([(verdict, "ok" if decision.accepted else "warning")], 1, position)
        yield from self._kernels(node)
        names = [*node.input_names, *["input"] * len(node.inputs)]
        named = [
            *zip(names, node.inputs[:MAX_VALUES]),
            *(("out", each) for each in node.outputs[:MAX_VALUES]),
        ]
        width = max(len(name) for name, _ in named)
        for name, value in named:
            line = [(f" {name:{width}} ", ""), *shape_line(log.shape(value, at)), (" ", "")]
            source = "" if value.node is node else tail(value_title(value), self.text_width - width_of(line))
            yield Entry([*line, (source, "dim")], value)
        attributes = " ".join(f"{key}={text.replace(' ', '')}" for key, text in node.attrs.items())
        yield from self._wrapped([(attributes[:600], "dim")], 1)

    def _kernels(self, node: Node) -> Iterator[Entry]:
        """Modes in which the op fared alike share their lines."""
        found = [
            (kernels.mode, mark_of(told, numbers.get(node)), told)
            for kernels, numbers in self.moment.kernels(node.graph)
            if (told := kernels.placements.get(node))
        ]
        for alike in grouped(found, lambda each: (each[1], each[2].text)):
            modes, (_, mark, told) = " and ".join(each[0] for each in alike), alike[0]
            line = [(f"{modes}: ", "dim"), *mark_line([mark]), (f"  {told.text}", "")]
            yield from self._wrapped(
                [*line, (f" → {told.advice}" * bool(told.advice), "dim")], 1, told.position
            )

    def words(self, row: Entry) -> str:
        return plain(row.line).strip()

    def copied(self) -> str:
        return "\n".join(plain(row.line).rstrip() for row in self.rows)

    def target(self, row: Entry) -> Site | None:
        return row.site

    def action_move(self, rows: int) -> None:
        """A link may take several lines, and is one stop."""
        number = self.selected + rows
        while 0 <= number < len(self.rows) - 1 and number and self._continues(number):
            number += 1 if rows > 0 else -1
        self.select(number)

    def _continues(self, number: int) -> bool:
        row = self.rows[number]
        return not row.line or (row.link is not None and row.link is self.rows[number - 1].link)

    def choose(self, row: Entry) -> None:
        if row.site:
            self.post_message(Visit(replace(self.moment, site=row.site), sender=self))

    def activate(self, row: Entry) -> None:
        link = row.link
        if isinstance(link, Value):
            self.post_message(Visit(self.moment.looking_at(link), jump=True))
        elif isinstance(link, Step):
            self.post_message(Visit(moment_of_step(self.moment.index, link), jump=True))
        elif isinstance(link, Stop):
            self.choose(row)
            self.app.call_later(self.app.run_action, "pane('source')")
        elif link is not None:
            self.post_message(Seek(link, jump=True))
        else:
            self.action_move(1)
