"""The compiler's decisions, counted and grouped, for `explain`, the table, the picture and the debugger."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ..replay import Graph, Node, Site
from ..replay.kernels import Kernels, Placement, Region, kernels_of
from .flat_graph import Flow
from .formatting import counted

T = TypeVar("T")
Case = tuple[Placement, list[Node]]  # what was told of the first of these ops
MAX_KINDS = 3
MAX_LINKS = 5  # of a chain of ops, as it is spelled

SHARING = ("starts-region", "epilogue", "elementwise")
_SECTIONS = {
    "reference": "On the reference, in NumPy",
    "op by op": "Op by op, with nothing fused",
    "kernel": "Why kernels end where they do",
    "idle": "Nothing to launch",
}


class Reason(NamedTuple):
    """The ops that the compiler placed for one reason.

    They are split into `cases` where the message names a kind of op or a dtype.
    """

    section: str
    advice: str
    cases: list[Case]

    @property
    def is_slow(self) -> bool:
        return self.cases[0][0].is_slow


def kernels_in(flow: Flow) -> list[Kernels]:
    return kernels_of({item.node.graph for item in flow.ops if item.node}, flow.at)


def eager_note(flow: Flow) -> list[str]:
    """For the ops around hybridized children."""
    count = sum(bool(item.node and item.node.graph.purpose == "eager") for item in flow.ops)
    note = (
        f"{counted(count, 'op')} outside the hybridized blocks ran alone. Hybridize the parent to fuse more."
    )
    return [note] * bool(count)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The largest group first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.values(), key=lambda group: -len(group))


def reasons_of(kernels: Kernels, nodes: Iterable[Node]) -> list[Reason]:
    """Those on the reference first. An op that ends in the kernel of another needs no reason."""
    told = kernels.placements
    apart = [node for node in nodes if node in told and told[node].reason not in SHARING]
    reasons = []
    for place, section in _SECTIONS.items():
        here = (node for node in apart if told[node].place == place)
        for group in grouped(here, lambda node: (told[node].reason, told[node].advice)):
            cases = [group] if place in ("kernel", "idle") else grouped(group, lambda node: told[node].text)
            reasons.append(Reason(section, told[group[0]].advice, [(told[each[0]], each) for each in cases]))
    return reasons


def headline(kernels: Kernels) -> str:
    """ "Inference: of 17 ops, 11 in 6 kernels, 3 on the reference, 3 with nothing to launch." """
    counts = Counter[str](each.place for each in kernels.placements.values())
    endings = {
        "kernel": f"in {counted(sum(map(_is_kernel(kernels), kernels.all_regions())), 'kernel')}",
        "reference": "on the reference",
        "op by op": f"run{'s' * (counts['op by op'] == 1)} op by op",
        "idle": "with nothing to launch",
    }
    shares = [(counts[place], ending) for place, ending in endings.items() if counts[place]]
    ops = counted(len(kernels.placements), "op")
    listed = ", ".join(f"{count:,} {ending}" for count, ending in shares)
    summary = f"{ops} {shares[0][1]}" if len(shares) == 1 else f"of {ops}, {listed}" if shares else ops
    return f"{kernels.mode.capitalize()}: {summary}."


def _is_kernel(kernels: Kernels) -> Callable[[Region], bool]:
    told = kernels.placements
    return lambda region: any(node in told and told[node].place == "kernel" for node in region.nodes)


def kernel_numbers(kernels: Kernels) -> dict[Node, int]:
    """Ops with one number end in one kernel."""
    regions = sorted(filter(_is_kernel(kernels), kernels.all_regions()), key=lambda x: x.nodes[-1].position)
    return {node: number for number, region in enumerate(regions, 1) for node in region.nodes}


def launch_lines(kernels: Kernels) -> list[str]:
    """What a call launches. A loop's body counts once."""
    parts = {"forward": "Forward", "backward": "Backward", "weights": "When weights change"}
    lines = []
    for part, title in parts.items():
        if names := kernels.launches(part):
            launches = f"{len(names):,} launch{'es' * (len(names) != 1)}"
            lines.append(f"{title}, {launches}: {tally(names, len(names))}.")
    if slow := [node for node, each in kernels.placements.items() if each.slow_gradient]:
        kinds, site = tally(map(op_kind, slow)), written_at(slow[0])
        lines.append(f"Gradients on the reference: {kinds}{f', from {site}' if site else ''}.")
    return lines + [f"Later, a call ran op by op: {each.text}." for each in kernels.lapses]


def tally(names: Iterable[str], most: int = MAX_KINDS) -> str:
    """ "loop ×3, product" """
    counts = Counter(names)
    listed = [name + f" ×{count:,}" * (count > 1) for name, count in counts.most_common(most)]
    return ", ".join(listed + ["…"] * (len(counts) > most))


def op_kind(node: Node) -> str:
    return node.attrs.get("act_type") or node.attrs.get("op_type") or node.op_title


def chain_text(nodes: Sequence[Node]) -> str:
    """ "Convolution · BatchNorm · relu" """
    runs = [(kind, len(list(run))) for kind, run in itertools.groupby(map(op_kind, nodes))]
    links = [kind + f" ×{count:,}" * (count > 1) for kind, count in runs]
    if len(links) > MAX_LINKS:
        return " · ".join([*links[: MAX_LINKS - 2], "…", links[-1]]) + f" ({counted(len(nodes), 'op')})"
    return " · ".join(links) or "a copy of an input"


def written_at(node: Node) -> Site | None:
    """The user's line that made its layer, or else the one that led to it."""
    site = node.layer.site or node.site if node.layer else node.site
    return site and site.users


def mark_of(told: Placement, number: int | None = None) -> str:
    """A few words for one op."""
    if told.place == "kernel":
        return f"✓ {told.kernel}" + f" #{number}" * bool(number)
    return f"– {told.reason}" if told.place == "idle" else f"✗ {told.place}"


def marks_of(kernels: Kernels, numbers: dict[Node, int], nodes: Sequence[Node]) -> list[str]:
    """A few words for each thing that became of these ops. Idle ones count only if all are."""
    told = {node: kernels.placements[node] for node in nodes if node in kernels.placements}
    fused = [node for node, each in told.items() if each.place == "kernel"]
    marks = []
    if (count := len({numbers.get(node) for node in fused})) > 1:
        marks.append(f"✓ {counted(len(fused), 'op')} in {count:,} kernels")
    elif fused:
        marks.append(mark_of(told[fused[-1]], numbers.get(fused[-1])))
    others = [each for each in told.values() if each.is_slow]
    found = Counter(map(mark_of, others or ([] if fused else told.values())))
    return marks + [
        mark + f" ×{n:,}" * (n > 1 and n < len(nodes)) for mark, n in found.most_common(MAX_KINDS)
    ]


def why_none(graph: Graph | None) -> str:
    """For a graph of which the compiler has said nothing."""
    if graph is None or graph.purpose in ("eager", "op"):
        return "Not hybridized: each op runs by itself. hybridize() lets ops fuse into kernels."
    if graph.purpose == "symbol" and graph.site is None:
        return (
            "A model file has no kernels until it is compiled: `show` does that with --kernels and --shape."
        )
    how = "bind it and call forward()" if graph.purpose == "symbol" else "call it, and record that"
    return f"No kernels are on record. They are chosen when the graph runs: {how}."
