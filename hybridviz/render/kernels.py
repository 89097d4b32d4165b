"""Which kernel each op ended in and why, as text."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..errors import InputError
from ..replay import Graph, Log, Node
from ..replay.kernels import Kernels, Placement, kernels_of
from ..structure import Tree, Verdict, describe_graph, flow_of, launches, listed_graphs
from ..structure.formatting import counted
from ..structure.graph_choice import embedded_graph
from ..structure.lookup import named
from .drawing.text import clean, clipped

MAX_CASES = 8  # rows for one reason, or for the kinds of kernel
MAX_MODELS = 8
MAX_NAMED = 6  # ops that are explained one by one


def report(kernels: Kernels, is_whole: bool = True) -> Iterator[RenderableType]:
    """One mode. Unless it `is_whole`, only the ops that no kernel runs are listed."""
    headline, slow = (
        launches.headline(kernels),
        {each for each in kernels.placements.values() if each.is_slow},
    )
    if not kernels.programs and len(slow) == 1 and (told := slow.pop()).place == "op by op":
        cause = f", at {_where(told.cause)}" if told.cause else ""
        yield Text.assemble((headline, "bold"), clean(f" Why: {told.text}{cause}."))
        yield from [_indented(f"→ {told.advice}", "cyan")] * bool(told.advice)
        return
    yield Text(headline, "bold")
    yield from (_indented(line) for line in launches.launch_lines(kernels))
    yield from _sections(kernels, list(kernels.placements), is_whole)


def _sections(kernels: Kernels, nodes: Sequence[Node], is_whole: bool) -> Iterator[RenderableType]:
    reasons = launches.reasons_of(kernels, nodes)
    slow = [each for each in reasons if each.is_slow]
    yield from _reason_tables(slow, "yellow")
    if is_whole:
        chosen = set(nodes)
        regions = [each for each in kernels.all_regions() if not chosen.isdisjoint(each.nodes)]
        rows = [
            _row(
                len(group), launches.chain_text(nodes), nodes[0], launches.tally(group[0].launches, MAX_CASES)
            )
            for group in launches.grouped(regions, lambda x: (launches.chain_text(x.nodes), *x.launches))
            for nodes in [group[0].nodes]
        ]
        yield from _table("Kernels, and what each launches", _capped(rows, 2 * MAX_CASES), "green")
        yield from _reason_tables(reasons[len(slow) :], "")


def _reason_tables(reasons: Iterable[launches.Reason], style: str) -> Iterator[RenderableType]:
    for section, group in itertools.groupby(reasons, lambda each: each.section):
        rows = []
        for _, advice, cases in group:
            found = [_case_row(*case) for case in cases]
            rows += _capped(found, MAX_CASES) + [["", "", "", f"→ {advice}"]] * bool(advice)
        yield from _table(section, rows, style)


def _case_row(told: Placement, nodes: Sequence[Node]) -> list[str]:
    if told.place != "op by op":
        return _row(len(nodes), launches.tally(map(launches.op_kind, nodes)), nodes[0], told.text)
    where = f"because of {_where(told.cause)}" if told.cause else f"from {_where(nodes[0])}"
    return [f"{len(nodes):,}", "ops" if len(nodes) > 1 else "op", where, told.text]


def _row(count: int, what: str, first: Node, text: str) -> list[str]:
    what = what.removesuffix(f" ×{count:,}") if "," not in what and "·" not in what else what
    return [f"{count:,}", what, _where(first), text]


def _where(node: Node) -> str:
    site = launches.written_at(node)
    name = node.title if node.title != launches.op_kind(node) and node.title != node.op_title else ""
    return " ".join(filter(None, [clipped(name, 32), str(site) if site else ""]))


def _capped(rows: list[list[str]], most: int) -> list[list[str]]:
    rest = sum(int(row[0].replace(",", "")) for row in rows[most:])
    return rows[:most] + [[f"{rest:,}", f"of {len(rows) - most} more kinds", "", ""]] * bool(rest)


def _table(title: str, rows: list[list[str]], style: str) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2, 0, 0))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_column(overflow="fold", style="dim")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*(Text(clean(cell), "cyan" if cell.startswith("→") else "") for cell in row))
    yield from [_indented(title, style), Padding(table, (0, 0, 0, 4), expand=False)] * bool(rows)


def _indented(text: str, style: str = "", by: int = 2) -> RenderableType:
    return Padding(Text(clean(text), style), (0, 0, 0, by), expand=False)


def _latest(graphs: Sequence[Graph]) -> list[tuple[Graph, Kernels]]:
    """Of one model's graphs, for each mode the one that was compiled last, or else the one that ran last."""
    found = [(graph, kernels) for graph in graphs for kernels in kernels_of([graph])]
    modes = launches.grouped(found, lambda pair: pair[1].mode)
    chosen = [max(pairs, key=lambda pair: (bool(pair[1].programs), pair[1].position)) for pairs in modes]
    return sorted(chosen, key=lambda pair: pair[1].mode)


def _models(log: Log) -> list[list[Graph]]:
    """The graphs of each block or bound Symbol, the largest first. Hybridized children are models too."""
    listed = listed_graphs(log)
    children = (embedded_graph(log, node) for graph in listed for node in graph.nodes.values())
    graphs = dict.fromkeys([*listed, *filter(None, children)])
    models = launches.grouped(graphs, lambda graph: graph.call.block if graph.call else graph.site or graph)
    told = [each for each in models if any(graph.schedule or graph.decisions for graph in each)]
    eager = [each for each in models if each not in told and each[-1].purpose == "eager"]
    rest = [each for each in models if not told and each not in eager]
    return [model for kind in (told, eager + rest) for model in sorted(kind, key=lambda x: -len(x[-1].nodes))]


def explain_all(log: Log) -> Iterator[RenderableType]:
    models = _models(log)
    if not models:
        yield Text(launches.why_none(None))
    for number, graphs in enumerate(models[:MAX_MODELS]):
        yield from [Text()] * bool(number)
        yield from _model(log, graphs)
    if rest := models[MAX_MODELS:]:
        yield Text(f"\nand {len(rest)} smaller ones; --kernel-of NAME asks about any block", "dim")


def _model(log: Log, graphs: Sequence[Graph]) -> Iterator[RenderableType]:
    latest, shown = _latest(graphs), None
    if not latest:
        graph = max(graphs, key=lambda each: (bool(each.decisions), each.position))
        yield from _heading(log, graph)
        flow = flow_of(log, graph)
        yield from map(
            Text, launches.eager_note(flow) if launches.kernels_in(flow) else [launches.why_none(graph)]
        )
    for graph, kernels in latest:
        yield from [Text()] * bool(shown)
        yield from _heading(log, graph) if graph is not shown else ()
        yield from report(kernels)
        shown = graph
    chosen = [graph for graph, _ in latest]
    others = [kernels for graph in graphs if graph not in chosen for kernels in kernels_of([graph])]
    fates = Counter(map(_fate, others))
    yield from (Text(clean(f"{counted(n, 'other graph')} of it {fate}."), "dim") for fate, n in fates.items())


def _fate(kernels: Kernels) -> str:
    slow = next((each for each in kernels.placements.values() if each.place == "op by op"), None)
    if kernels.programs or slow is None:
        return f"ran compiled in {kernels.mode}"
    advice = f" → {slow.advice}" * bool(slow.advice and slow.reason != "not-hot")
    return f"ran op by op in {kernels.mode}: {slow.text}{advice}"


def _heading(log: Log, graph: Graph) -> Iterator[RenderableType]:
    yield Text(clean(describe_graph(log, graph)), "bold underline")
    if graph.decisions and (verdict := Verdict.of(flow_of(log, graph))):
        yield Text(clean(str(verdict)), "bold")
        yield from (_indented(line) for line in verdict.refusal_lines())


def explain_named(log: Log, name: str) -> Iterator[RenderableType]:
    """An op or a layer, in each mode; or the ops of a block, grouped."""
    mistake = InputError(f"{name!r} is no op, layer or block of any graph")
    for graphs in _models(log):
        latest = _latest(graphs)
        try:
            found = {
                graph: _ops_named(log, graph, name) for graph in [each for each, _ in latest] or graphs[-1:]
            }
        except InputError as error:
            mistake = error
            continue
        if not all(found.values()):
            continue
        for graph, nodes in found.items():
            yield Text(clean(f"{name} in {describe_graph(log, graph)}"), "bold underline")
            for node in nodes[:MAX_NAMED]:
                yield from _judged(node)
            for kernels in (kernels for each, kernels in latest if each is graph):
                yield from _some(kernels, nodes)
            yield from [Text(launches.why_none(graph))] * (not latest)
        return
    raise mistake


def _ops_named(log: Log, graph: Graph, name: str) -> list[Node]:
    flow = flow_of(log, graph)
    of_kind = [node for node in graph.ops if name in (node.op, node.op_title, launches.op_kind(node))]
    return of_kind or [
        x.node for x in named(Tree(flow), name) if x.node and not x.role and x.node.graph is graph
    ]


def _judged(node: Node) -> Iterator[RenderableType]:
    if decided := node.graph.decisions.get(node.id):
        _, each = decided
        verb = "taken" if each.accepted else "refused"
        words = each.details.get("text") or each.reason
        yield Text(clean(f"{launches.op_kind(node)}  {_where(node)}  {verb} by {each.backend!r}: {words}"))


def _some(kernels: Kernels, nodes: Sequence[Node]) -> Iterator[RenderableType]:
    nodes = [node for node in nodes if node in kernels.placements]
    yield from [Text(f"{kernels.mode.capitalize()}:", "bold")] * bool(nodes)
    if len(nodes) > MAX_NAMED:
        yield from _sections(kernels, nodes, True)
        return
    regions = {node: region for region in kernels.all_regions() for node in region.nodes}
    numbers = launches.kernel_numbers(kernels)
    for node in nodes:
        told = kernels.placements[node]
        mark = launches.mark_of(told, numbers.get(node))
        yield _indented(f"{launches.op_kind(node)}  {_where(node)}  {mark}: {told.text}")
        if (region := regions.get(node)) and len(region.nodes) + len(region.launches) > 2:
            whole = (
                f"{launches.chain_text(region.nodes)} launches {launches.tally(region.launches, MAX_CASES)}"
            )
            yield _indented(whole, "dim", 4)
        yield from [_indented("Its gradient is on the reference.", "dim", 4)] * told.slow_gradient
        yield from [_indented(f"→ {told.advice}", "cyan", 4)] * bool(told.advice)
