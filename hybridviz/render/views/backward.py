"""The view of gradient flow.

The backward pass is a tape and is not logged, so this follows the forward graph.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

from ...structure import Flow, Item, Port
from ...structure.costs import parameters_of
from ...structure.formatting import counted
from ...structure.operators import plain_name
from .base import Arrow, Look, View

_FLAT = re.compile(
    r"blockgrad|sign|round|rint|floor|ceil|trunc|fix"
    r"|(broadcast_)?(equal|not_equal|greater|less|lesser|logical)(_\w+)?"
)
_STATISTICS = {"moving_mean", "moving_var", "moving_avg"}
_SELECTORS = {"indices", "index", "index_vector", "condition", "label", "mask", "like", "shape_like", "rois"}
_SELECTORS |= {"sequence_length", "length", "valid_length", "data_lengths", "label_lengths"}


def _stops(item: Item) -> bool:
    from ...session.op_facts import is_differentiable  # It loads every op, which no other view needs.

    is_whole = item.op == "Cast" and "float" not in item.attrs.get("dtype", "float")
    return is_whole or bool(_FLAT.fullmatch(plain_name(item.op))) or not is_differentiable(item.op)


def _passed_to(item: Item) -> list[Port]:
    if _stops(item):
        return []
    op = plain_name(item.op)
    if op in ("reshape_like", "broadcast_like", "slice_like", "index"):
        return item.inputs[:1]
    if op == "embedding":
        return item.inputs[1:]
    if op in ("cond", "while_loop") and item.has_body:  # The first result is the condition.
        return item.inputs[1:]
    names = item.input_names or [""] * len(item.inputs)
    return [port for name, port in zip(names, item.inputs) if name not in _SELECTORS | _STATISTICS]


def _takes_gradient(variable: Item) -> bool:
    """Data takes none, unless it has `attach_grad()` or comes from a weight, as a loss's prediction does."""
    node = variable.node
    if variable.role == "parameter":
        return not (node and node.frozen)
    # The graph is that of the first call, and `attach_grad()` may have come after it.
    made = node.lineage if node else None
    return bool(made and (made.is_learned or any(each.op == "leaf" for each in made.uses)))


class Backward(View):
    """The view of which ops and parameters a gradient reaches."""

    legend = {
        "blue": "a gradient reaches it",
        "orange": "! stops it, or a parameter gets none",
        "grey": "none does",
    }
    arrows = {"blue": "gradient", "grey": "forward only"}

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        named = (pair for item in flow.ops for pair in zip(item.input_names, item.inputs))
        self._statistics = {port.item for name, port in named if name in _STATISTICS}
        wanting = {item for item in flow.items if item.role and _takes_gradient(item)} - self._statistics
        for item in flow.ops:
            if any(port.item in wanting for port in item.inputs):
                wanting.add(item)
        ends = {port.item for port in flow.outputs} or {item for item in flow.ops if not item.users}
        self._reached = ends & wanting
        self._edges: set[tuple[Port, Item]] = set()
        for item in reversed(flow.ops):
            for port in _passed_to(item) if item in self._reached else ():
                if port.item in wanting:
                    self._reached.add(port.item)
                    self._edges.add((port, item))
        self._trained = {item.param or item for item in self._reached}

    def _fates(self, items: Sequence[Item]) -> dict[str, list[Item]]:
        fates: dict[str, list[Item]] = {"trains": [], "frozen": [], "! no gradient": []}
        for each in parameters_of(items):
            if each not in self._statistics:
                is_frozen, is_reached = each.node and each.node.frozen, (each.param or each) in self._trained
                fates["frozen" if is_frozen else "trains" if is_reached else "! no gradient"].append(each)
        return fates

    def _is_barrier(self, item: Item) -> bool:
        return item in self._reached and not item.role and bool(item.inputs) and _stops(item)

    def distinction(self, item: Item) -> Hashable:
        return item in self._reached, self._is_barrier(item), bool(self._fates([item])["frozen"])

    def highlights(self) -> list[Item]:
        return [item for item in self.flow.ops if item.op == "BlockGrad" and item in self._reached][:4]

    def look(self, items: Sequence[Item]) -> Look:
        fates = self._fates(items)
        is_alike = sum(map(bool, fates.values())) == 1
        lines = [f"{fate}: {_listed(params, is_alike)}" for fate, params in fates.items() if params]
        is_barrier = all(map(self._is_barrier, items))
        if is_barrier or fates["! no gradient"]:
            return Look("orange", ["! stops the gradient"] * is_barrier + lines)
        return Look("blue" if self._reached.intersection(items) else "grey", lines)

    def arrow(self, source: Port, user: Item) -> Arrow | None:
        return (
            Arrow("blue", is_reversed=True)
            if (source, user) in self._edges
            else Arrow("grey", is_dashed=True)
        )

    def summary(self) -> list[str]:
        trained, frozen, missed = map(len, self._fates(self.flow.ops).values())
        start = "the outputs" if self.flow.outputs else "the last ops"
        is_eager = self.flow.graph and self.flow.graph.purpose == "eager"
        return [
            f"From {start}, gradients reach {counted(trained, 'parameter')}; "
            f"{frozen} frozen, {missed} not reached.",
            "Derived from the forward graph"
            + ", which omits detach() and pause() in eager code" * bool(is_eager)
            + ".",
        ]


def _listed(params: list[Item], is_alike: bool) -> str:
    """One name may stand for several parameters only if all of the box's share their fate."""
    names = [(each.param and each.param.key) or each.name.rpartition("_")[2] for each in params]
    names = list(dict.fromkeys(names)) if is_alike else names
    return ", ".join(names) if len(set(names)) == len(names) <= 4 else counted(len(params), "array")
