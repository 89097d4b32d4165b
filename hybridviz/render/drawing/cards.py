"""The text of each box in a picture, and of its tooltip."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ...origins import Stop, input_origins
from ...replay import Site, shape_text
from ...structure import Flow, Group, Item, Part, Port, items_of
from ...structure.costs import flops, parameter_count, parameters_of
from ...structure.emphasis import Emphasis
from ...structure.formatting import count_text, type_text
from ...structure.labels import contents_of, full_name, kind_of, name_of, results_of
from ..views import View
from .scene import Box, Frame
from .text import LINE, Line, Span, clipped, width_of

MAX_CELLS = 44
MAX_NAME = 26
MAX_LISTED = 6
MAX_SETTINGS = 3
MIN_WIDTH = 150


@dataclass
class Card:
    """The text and colours of one box. `border` is the tone of a mark."""

    lines: list[Line]
    tone: str
    border: str | None = None
    least_width: float = 0

    @property
    def width(self) -> float:
        return max(width_of(self.lines) + 22, self.least_width)

    @property
    def height(self) -> float:
        return LINE * len(self.lines) + 9


class Cards:
    """Makes the card of each box. Only dtypes other than the graph's usual one are written."""

    def __init__(self, flow: Flow, view: View, emphasis: Emphasis, with_params: bool) -> None:
        self.flow, self.view, self.emphasis, self.with_params = flow, view, emphasis, with_params
        dtypes = Counter(dtype for item in flow.items for dtype in item.dtypes if dtype)
        self.usual_dtype = dtypes.most_common(1)[0][0] if dtypes else None
        # Where no input has a shape, a column of question marks would say nothing.
        self.has_shapes = any(shape and shape[0] for item in flow.ops for shape in item.shapes) or any(
            item.shapes[0] is not None for item in flow.items if item.role == "input"
        )
        self._has_many_ends = sum(item.is_output or not item.users for item in flow.ops) > 1
        self._made: dict[tuple[Part, bool, int], Card] = {}

    def of(self, box: Box) -> Card:
        key = box.part, box.is_stub, len(box.items)
        if key not in self._made:
            self._made[key] = self._stub(box) if box.is_stub else self._card(box)
        return self._made[key]

    def _stub(self, box: Box) -> Card:
        name = name_of(box.part, box.frame.stems) or kind_of(box.part)
        return Card([[Span(f"↑ {clipped(name, MAX_NAME)}", "muted")]], "plain")

    def _card(self, box: Box) -> Card:
        part, look = box.part, self.view.look(box.items)
        lines = [self._heading(part, box.frame.stems)]
        if box.is_variable and len(box.items) > 1:
            lines = self._many_inputs(box.items)
        elif facts := self._facts(part):
            lines += [facts, *(self._settings(part) if isinstance(part, Item) else ())]
        if self.with_params and not box.is_variable:
            lines += [[Span(clipped(text, MAX_CELLS), "muted")] for text in self._parameters(box)]
        lines += [[Span(clipped(text, MAX_CELLS))] for text in look.lines]
        marks = [mark for item in box.items for mark in self.emphasis.marks.get(item, ())]
        for tone, text in list(dict.fromkeys(marks))[:MAX_LISTED]:
            lines.append([Span(clipped(text, MAX_CELLS), tone, True)])
        border = marks[0].tone if marks else None
        return Card(lines, look.tone, border, 0 if box.is_variable else MIN_WIDTH)

    def _origins(self, item: Item) -> dict[int, list[Stop]]:
        return input_origins(self.flow.log, item.node) if item.role == "input" and item.node else {}

    def _settings(self, item: Item) -> list[Line]:
        """The named settings behind an input's sizes. All the rest of their way is in the tooltip."""
        named = (stop for stops in self._origins(item).values() for stop in stops if stop.is_setting)
        texts = dict.fromkeys(f"{clipped(each.title, MAX_NAME)} = {each.text}  {each.site}" for each in named)
        return [[Span(clipped(text, MAX_CELLS + MAX_NAME), "muted")] for text in list(texts)[-MAX_SETTINGS:]]

    def _many_inputs(self, items: list[Item]) -> list[Line]:
        names = " … ".join(clipped(full_name(each), MAX_NAME) for each in (items[0], items[-1]))
        types = {self._type_text(Port(each)) for each in items}
        each = f", each {types.pop()}" if len(types) == 1 else ""
        return [[Span(names, is_bold=True)], [Span(clipped(f"{len(items)} inputs{each}", MAX_CELLS))]]

    def _heading(self, part: Part, stems: tuple[str, ...]) -> Line:
        name = name_of(part, stems)
        kind = "" if isinstance(part, Item) and part.role else kind_of(part)
        if kind.endswith("Sequential") and name[-1:] not in ("", "]"):  # Its name says more.
            kind = ""
        if not kind or kind.startswith("×"):
            return [Span(f"{clipped(name, MAX_CELLS - 6)} {kind}".strip() or "…", is_bold=True)]
        named = [Span(clipped(name, MAX_NAME) + "  ", "muted")] if name not in ("", kind) else []
        return [*named, Span(clipped(kind, MAX_CELLS), is_bold=True)]

    def title_of(self, frame: Frame) -> list[Line]:
        """Two short lines, so that the edge that comes in from above passes to their right."""
        stems = frame.parent.stems if frame.parent else ()
        heading = self._heading(frame.group, stems)
        if frame.group.kind.endswith("Sequential"):  # That says nothing that the picture does not.
            heading = [Span(clipped(name_of(frame.group, stems), MAX_NAME), is_bold=True)]
        lines = [[span._replace(text=span.text.rstrip(), tone="muted")] for span in heading]
        if frame.group.is_parallel and self.flow.graph:
            lines.append([Span("side by side", "muted")])
        return lines

    def _facts(self, part: Part) -> Line:
        ports = results_of(part)
        shapes = Counter(self._type_text(port) for port in ports)
        texts = [text if count == 1 else f"{count} of {text}" for text, count in shapes.items()]
        text = " and ".join(texts) if len(texts) <= 2 else f"{len(ports)} outputs"
        is_variable = isinstance(part, Item) and part.role
        line = [Span(clipped(text, MAX_CELLS))] if text and (self.has_shapes or is_variable) else []
        notes = ["output"] * (
            self._has_many_ends and not is_variable and any(port.item.is_output for port in ports)
        )
        if isinstance(part, Group) and part.form == "repeat":
            notes += ["similar"] * (not part.is_identical) + ["side by side"] * (
                part.is_parallel and bool(self.flow.graph)
            )
            part = part.parts[0]
        if isinstance(part, Group) and part.form != "chain" and notes in ([], ["output"]):
            notes.append(f"▸ {contents_of(part)}")
        return line + ([Span("  " * bool(line) + clipped(", ".join(notes), 30), "muted")] if notes else [])

    def _type_text(self, port: Port) -> str:
        return type_text(port.shape, port.dtype, self.usual_dtype)

    def _parameters(self, box: Box) -> list[str]:
        params = parameters_of(items_of(box.part))
        if params and (box.is_folded or len(params) > MAX_LISTED):
            return [
                f"{parameter_count(items_of(box.part)).text(count_text)} parameters in {len(params)} arrays"
            ]
        return [f"{_own_name(each)} {self._type_text(Port(each))}" for each in params]

    def tip(self, part: Part) -> list[str]:
        items = items_of(part)
        if isinstance(part, Item) or part.form == "chain":
            return [line for item in items for line in self._op_tip(item)]
        lines = [" ".join(filter(None, [name_of(part), kind_of(part)])), contents_of(part)]
        lines.append(
            f"{parameter_count(items).text(count_text)} parameters, {flops(items).text(count_text)} FLOPs"
        )
        return lines + (self._source(part.block.site) if part.block else [])

    def _op_tip(self, item: Item) -> list[str]:
        names = dict.fromkeys(filter(None, [full_name(item), item.name]))
        lines = [f"{item.role or item.op}  {' = '.join(names)}"]
        lines += [f"  {key} = {value}" for key, value in item.attrs.items()][:24]
        ports = [*zip(item.input_names, item.inputs), *(("→", port) for port in results_of(item))]
        lines += [f"  {name} {shape_text(port.shape)} {port.dtype or ''}" for name, port in ports[:12]]
        lines += [f"  {text}" for text in self.view.tip(item)]
        for axis, stops in self._origins(item).items():
            lines.append(f"  axis {axis}: " + " ← ".join(f"{x.title} {x.text} ({x.site})" for x in stops))
        return lines + self._source(item.written_at)

    def _source(self, site: Site | None) -> list[str]:
        if site is None:
            return []
        return [f"  {site}  {self.flow.log.sources.line(site.file, site.line).strip()}"]


def _own_name(parameter: Item) -> str:
    return (parameter.param and parameter.param.key) or parameter.name.rpartition("_")[2]
