"""A model as a table of blocks, or as JSON."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ..diagnose import Finding
from ..errors import InputError
from ..replay import Log
from ..replay.kernels import Kernels
from ..structure import (
    Flow,
    Group,
    Item,
    Part,
    Port,
    Tree,
    Verdict,
    choose_graph,
    describe_graph,
    flow_of,
    items_of,
    launches,
)
from ..structure.costs import bytes_of, flops, op_count, output_bytes, parameter_count, parameters_of, total
from ..structure.emphasis import Emphasis, leading_finding
from ..structure.flat_graph import caveats, shape_advice, why_empty
from ..structure.formatting import bytes_text, count_text, counted, type_text
from ..structure.graph_choice import listed_graphs, most_decided, other_graphs
from ..structure.labels import full_name, results_of
from . import kernels
from .drawing.scene import MANY_INPUTS
from .drawing.text import clean, clipped
from .drawing.unfolding import is_detail, required
from .views.partitions import Partitions

MAX_ROWS = 60


class _Row(NamedTuple):
    part: Part
    level: int


class Summary:
    """The table of a model's blocks, with totals and the compiler's and the backend's decisions."""

    def __init__(self, log: Log, findings: Sequence[Finding], graph: int | None = None) -> None:
        has_failed = any(finding.severity == "error" for finding in findings)
        self.flow = flow = flow_of(
            log, choose_graph(log, graph, None, None if has_failed else most_decided(log))
        )
        self.findings, self.finding = findings, leading_finding(flow, findings)
        if not flow.items and self.finding is None:
            raise InputError(f"there is nothing to show: {why_empty(log)}")
        self.verdict, self.ops, self.view = Verdict.of(flow), flow.ops, Partitions(flow)

    def as_text(
        self, depth: int | None = None, unfold: bool = False, all_kernels: bool = False
    ) -> Iterator[RenderableType]:
        flow = self.flow
        if self.verdict:
            yield from self._verdict_text(self.verdict)
        yield Text(
            clean(describe_graph(flow.log, flow.graph) if flow.graph else "The blocks that were declared"),
            "bold",
        )
        if flow.items:
            yield self._table(depth, unfold)
            yield Text()
            yield from map(Text, self._totals())
            yield from self._kernel_text(all_kernels)
        for finding in self.findings:
            if finding.severity != "note":
                yield Text(clean(str(finding)), "red" if finding.severity == "error" else "yellow")
        yield from (Text(clean(line), "dim") for line in other_graphs(flow.log, flow.graph))

    def _verdict_text(self, verdict: Verdict) -> Iterator[RenderableType]:
        yield Text(clean(str(verdict)), "bold")
        table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        table.add_column(justify="right", no_wrap=True)
        table.add_column(overflow="fold")
        table.add_column(overflow="fold")
        for reason, items in verdict.refusals().items():
            cells = f"{len(items)} refused", reason, verdict.examples(items)
            table.add_row(*(Text(clean(cell)) for cell in cells))
        yield from [table] * bool(verdict.refused)
        yield Text()

    def _kernel_text(self, is_whole: bool) -> Iterator[RenderableType]:
        flow, modes = self.flow, self.view.modes
        for each in modes:
            yield Text()
            yield from kernels.report(each, is_whole)
        if modes:
            yield from map(Text, launches.eager_note(flow))
        elif flow.graph and flow.graph.outputs is not None:
            yield Text(launches.why_none(flow.graph), "dim")
        if not is_whole and any(each.programs for each in modes):
            yield Text("--kernels lists the kernels, and why each ends where it does.", "dim")

    def _table(self, depth: int | None, unfold: bool) -> Table:
        emphasis = Emphasis.of(self.flow, self.finding)
        view, compiled = self.view, [each for each in self.view.modes if each.programs]
        tree = Tree(self.flow, emphasis.pinned, fold=not unfold)
        deepest = max((level for _, _, level in tree.levels()), default=0) + 1
        rows = list(_rows(tree, tree.root, required(tree, emphasis, depth or (deepest if unfold else 1))))
        least = required(tree, emphasis, None)
        for level in range(2, deepest + 1) if depth is None and not unfold else ():
            opened = {
                group for group in required(tree, emphasis, level) if group in least or not is_detail(group)
            }
            if len(more := list(_rows(tree, tree.root, opened))) > MAX_ROWS:
                break
            rows = more
        repeats = (above for above, below in zip(rows, rows[1:]) if below.level > above.level)
        is_shared = any(isinstance(row.part, Group) and row.part.is_shared for row in repeats)
        caption = "The rows inside a ×N are those of one repeat." if is_shared else None
        table = Table(caption=caption, caption_justify="left", box=None, pad_edge=False, header_style="dim")
        for title in ("name", "type", "output"):
            table.add_column(title, overflow="fold")
        for title in ("params", "FLOPs", "memory"):
            table.add_column(title, justify="right", no_wrap=True)
        for title in ["backend"] * view.is_judged + [each.mode for each in compiled]:
            table.add_column(title, overflow="fold")
        for alike in _input_families(self.flow, unfold):
            name, kind, *rest = _cells(tree, _Row(alike[0], 0), emphasis)
            if len(alike) > 1:
                name.append(f" … {clipped(tree.name(alike[-1]), 36)}")
                kind.append(f" ×{len(alike)}")
            table.add_row(name, kind, *rest)
        for row in rows:
            items = items_of(row.part)
            marks = [view.judged(items).lines] * view.is_judged + [view.marks(x, items) for x in compiled]
            table.add_row(*_cells(tree, row, emphasis), *(Text(clean(", ".join(each))) for each in marks))
        return table

    def _totals(self) -> list[str]:
        params, size = (
            parameter_count(self.ops),
            total(bytes_of(Port(each)) for each in parameters_of(self.ops)),
        )
        lines = [f"{params.text('{:,}'.format)} parameters ({size.text(bytes_text)})"]
        if self.flow.graph:
            work, memory = flops(self.ops).text(count_text), output_bytes(self.ops).text(bytes_text)
            lines[0] = f"{counted(op_count(self.ops), 'op')}, {lines[0]}, {work} FLOPs, {memory} of outputs"
        return lines + caveats(self.flow) + list(map(clean, shape_advice(self.flow)))

    def as_json(self) -> dict[str, object]:
        """Nothing is folded. Unknown sizes and totals are null."""
        flow, log, verdict = self.flow, self.flow.log, self.verdict
        graphs = [
            {"number": number, "title": describe_graph(log, graph), "shown": graph is flow.graph}
            for number, graph in enumerate(listed_graphs(log), 1)
        ]
        root = Tree(flow, fold=False).root
        return {
            "title": flow.title,
            "graphs": graphs,
            "totals": _costs(self.ops),
            "inputs": [
                {"name": each.name, "path": full_name(each), **_type(Port(each))}
                for each in flow.items
                if each.role == "input"
            ],
            "outputs": list(map(_type, flow.outputs)),
            "blocks": [_block_json(part) for part in root.parts if isinstance(part, Group)],
            "ops": list(map(_op_json, self.ops)),
            "parameters": [
                {"name": each.name, "path": full_name(each), **_type(Port(each))}
                for each in parameters_of(self.ops)
            ],
            "partition": verdict and _verdict_json(verdict),
            "kernels": list(map(_kernels_json, self.view.modes)),
            "findings": [finding.as_json() for finding in self.findings],
        }


def _input_families(flow: Flow, unfold: bool) -> list[list[Item]]:
    """An unrolled network may have an input for each step. Those share a row."""
    families: dict[Hashable, list[Item]] = defaultdict(list)
    for item in (each for each in flow.items if each.role == "input"):
        families[re.sub(r"\d+", "", full_name(item)), *item.shapes, *item.dtypes].append(item)
    merged = [each for each in families.values() if len(each) > MANY_INPUTS and not unfold]
    single = [[item] for each in families.values() if each not in merged for item in each]
    return sorted(merged + single, key=lambda each: each[0].index)


def _rows(tree: Tree, group: Group, opened: set[Group], level: int = 0) -> Iterator[_Row]:
    for part in tree.shown(group):
        is_open = isinstance(part, Group) and part in opened
        is_seamless = is_open and isinstance(part, Group) and part.form == "span"
        if not is_seamless:
            yield _Row(part, level)
        if is_open and isinstance(part, Group):
            yield from _rows(tree, part, opened, level + (not is_seamless))


def _cells(tree: Tree, row: _Row, emphasis: Emphasis) -> list[Text]:
    part, items = row.part, items_of(row.part)
    ports = results_of(part)
    shapes = [type_text(port.shape, port.dtype) for port in ports]
    output = Text(
        clean(", ".join(shapes))
        if len(shapes) == 1 or len("".join(shapes)) < 24
        else f"{len(shapes)} outputs"
    )
    for mark in emphasis.marks.get(part, ()) if isinstance(part, Item) else ():
        output.append(f"  {clean(mark.text)}", "bold red" if mark.tone == "red" else "bold yellow")
    costs = [
        (parameter_count(items), "{:,}".format),
        (flops(items), count_text),
        (output_bytes(items), bytes_text),
    ]
    name = Text("  " * row.level + (clipped(tree.name(part), 36) or "·"))
    return [
        name,
        Text(clipped(tree.kind(part), 48)),
        output,
        *(Text(each.text(spell) if any(each) else "") for each, spell in costs),
    ]


def _type(port: Port) -> dict[str, object]:
    return {"shape": port.shape, "dtype": port.dtype}


def _costs(items: list[Item]) -> dict[str, int | None]:
    found = {"params": parameter_count(items), "flops": flops(items), "output_bytes": output_bytes(items)}
    return {"ops": op_count(items)} | {key: each.exact for key, each in found.items()}


def _block_json(group: Group) -> dict[str, object]:
    return {
        "name": group.name,
        "type": group.kind or None,
        "outputs": list(map(_type, results_of(group))),
        **_costs(group.items),
        "blocks": [_block_json(part) for part in group.parts if isinstance(part, Group)],
    }


def _op_json(item: Item) -> dict[str, object]:
    return {
        "name": item.name,
        "op": item.op,
        "block": item.call.block.path if item.call else None,
        "attrs": item.attrs,
        "inputs": [[port.item.name, port.output] for port in item.inputs],
        "outputs": list(map(_type, results_of(item))),
        **{key: value for key, value in _costs([item]).items() if key != "ops"},
    }


def _kernels_json(found: Kernels) -> dict[str, object]:
    numbers = launches.kernel_numbers(found)
    keys = "place", "kernel", "reason", "text", "advice", "slow_gradient"
    return {
        "mode": found.mode,
        "launches": {part: found.launches(part) for part in ("weights", "forward", "backward")},
        "ops": [
            {"op": node.name, "number": numbers.get(node), **{key: getattr(told, key) for key in keys}}
            for node, told in found.placements.items()
        ],
    }


def _verdict_json(verdict: Verdict) -> dict[str, object]:
    return {
        "backend": verdict.backend,
        "taken": len(verdict.taken),
        "regions": verdict.region_count(),
        "transfers": verdict.transfer_count(),
        "refused": {
            reason: [{"op": item.name, "why": verdict.refused[item].text} for item in items]
            for reason, items in verdict.refusals().items()
        },
    }
