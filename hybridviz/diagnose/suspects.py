"""The edits that might resolve a shape conflict, each tied to the line where it would be made."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..replay import Graph, Node, Param, Site, Step, deciding_steps, shape_text
from ..replay.model import Sizes
from ..session.resolving import Edit, Resolver
from ..session.signatures import attributes_of
from . import layers, proposals
from .arguments import Argument, argument_of, deciding_line, followed

NEARBY_OPS = 60


@dataclass(frozen=True)
class Suspect:
    """`label` says what is wrong at `site`, and `fix` what to write there."""

    cost: float
    node: Node
    site: Site | None
    label: str
    fix: str
    edit: Edit
    through: tuple[Site, ...] = ()


class Lineup:
    """Gathers the suspects for the conflict at `failing`, between the sizes that `steps` gave."""

    def __init__(self, resolver: Resolver, failing: Node, steps: Sequence[Step], kind: str) -> None:
        self.resolver, self.log, self.failing, self.kind = resolver, resolver.log, failing, kind
        self.clashing = [step.value for step in steps if step.value is not None]
        self.steps = deciding_steps(steps)
        sides = [set(deciding_steps([step])) for step in steps[:2]]
        # What lies before the two sides fork moves both alike.
        self.shared = {step.node for step in sides[0] & sides[1]} if len(sides) == 2 else set()
        self.upstream = resolver.provenance.upstream([failing])

    def suspects(self) -> list[Suspect]:
        found = [*self._declarations(), *self._inputs(), *self._attributes()]
        return sorted(found, key=lambda suspect: suspect.cost)

    # Evidence

    @functools.cached_property
    def earlier_graph(self) -> Graph | None:
        """The latest graph in which the same block took other inputs without trouble."""
        call = self.failing.graph.call
        for graph in reversed(self.log.graphs.values()):
            is_same_block = call and graph.call and graph.call.block is call.outermost.block
            is_earlier = call and graph.position < call.outermost.position
            if is_same_block and is_earlier and graph.outputs is not None and graph.inputs:
                return graph
        return None

    @functools.cached_property
    def _proven_lines(self) -> set[tuple[str, int]]:
        """The lines that built a layer whose result a later layer has already accepted."""
        done = [node.layer for node in self.upstream if node.layer][:-3]
        return {(s.file, s.line) for layer in done if layer and layer.site for s in layer.site.outwards()}

    def _is_trusted(self, site: Site) -> bool:
        return (site.file, site.line) in self._proven_lines

    def _cost_of_writing(self, argument: Argument | None) -> float:
        """A line that takes a setting and ignores it is suspect. One that has already worked is less so."""
        if argument is None:
            return 0
        has_worked = argument.is_name and self._is_trusted(argument.site)
        return 0.6 * argument.is_name + 0.6 * has_worked - 1.2 * argument.ignores_a_parameter

    @property
    def _cost_of_changing_the_model(self) -> float:
        return 3 if self.earlier_graph else 0

    # Declared sizes

    def _declarations(self) -> Iterator[Suspect]:
        for step in self.steps:
            param, dims = step.node.param, self.log.dims(step.node.outputs[0]) or []
            if param and step in dims and step.value is not None:
                axis = dims.index(step)
                if self.resolver.is_fixed(param, axis):
                    yield from self._declaration(step.node, param, axis, step.value)

    def _declaration(self, node: Node, param: Param, axis: int, size: int) -> Iterator[Suspect]:
        learned, keyword = param.learned(axis), layers.input_keyword(param, axis)
        is_builtin = bool(
            param.parent and param.parent.method is None and not param.parent.is_a("SymbolBlock")
        )
        if (learned and learned.step) or (is_builtin and not keyword and not learned):
            return  # An earlier call inferred it, or an attribute such as `channels` decides it.
        for rank, new in enumerate(self._sizes_for(node, axis, size)):
            cost = 1 + rank / 10 + self._cost_of_changing_the_model
            shape = param.at().shape or ()
            wanted = (*shape[:axis], new, *shape[axis + 1 :])
            edit, label = Edit(sizes={param: {axis: new}}), f"makes axis {axis} of {param.short_path} {size}"
            if learned:
                was_loaded = any(
                    each.state == "loaded" and each.site is learned.site for each in param.history
                )
                fix = f"{'load' if was_loaded else 'give'} {param.short_path} the shape {shape_text(wanted)}"
                yield Suspect(cost + 2.5 * was_loaded, node, learned.site, label, fix, edit)
            elif keyword and param.parent:
                yield self._input_size(cost, node, param, keyword, axis, size, new)
            else:
                argument = argument_of(self.log.sources, param.site, "shape", ("name", "grad_req", "shape"))
                argument = argument and followed(argument, self._is_trusted)
                fix = f"declare {param.short_path} as {shape_text(wanted)}"
                fix = argument.rewritten(wanted, shape) if argument and argument.given else fix
                yield Suspect(cost, node, argument.marked if argument else param.site, label, fix, edit)

    def _sizes_for(self, node: Node, axis: int, size: int) -> list[int]:
        """What inference would have made of the axis comes first."""
        assert node.param is not None
        opened = {each: {axis: None} for each in self._declared_together(node.param, axis)}
        shape = self.resolver.solve(Edit(sizes=opened), [self.failing]).shapes.get(node.outputs[0])
        inferred = [each for each in (shape or ())[axis : axis + 1] if each is not None and each != size]
        return list(dict.fromkeys([*inferred, *proposals.rescaled(size, self.clashing)]))[:2]

    @staticmethod
    def _declared_together(param: Param, axis: int) -> list[Param]:
        keyword = layers.input_keyword(param, axis)
        siblings = param.parent.params() if param.parent and keyword else ()
        return [param, *(each for each in siblings if layers.input_keyword(each, axis) == keyword)]

    def _input_size(
        self, cost: float, node: Node, param: Param, keyword: str, axis: int, size: int, new: int
    ) -> Suspect:
        assert param.parent is not None
        argument, groups = (
            layers.layer_argument(self.log, param.parent, keyword, self._is_trusted),
            layers.groups_of(param),
        )
        edit = Edit(sizes={each: {axis: new} for each in self._declared_together(param, axis)})
        label = f"declares {keyword}={size * groups}"
        if argument is None:
            return Suspect(cost, node, param.parent.site, label, f"{keyword}={new * groups}", edit)
        cost += self._cost_of_writing(argument) + 0.6 * argument.is_name
        return Suspect(
            cost, node, argument.marked, label, argument.rewritten(new * groups), edit, argument.through
        )

    # The data

    def _inputs(self) -> Iterator[Suspect]:
        provenance, involved = self.resolver.provenance, {step.node for step in self.steps}
        for node in self.upstream:
            shape = self.log.shape(node.outputs[0])
            is_data = node.role in ("input", "constant") and not provenance.source_of(node.outputs[0])
            if is_data and shape and None not in shape and (node in involved or not self.steps):
                for new, cost in self._shapes_for(node, shape):
                    if new != shape:
                        yield self._input(node, shape, new, cost)

    def _input(self, node: Node, shape: Sizes, new: Sizes, cost: float) -> Suspect:
        changed = [size for size, other in itertools.zip_longest(shape, new) if size != other]
        site = deciding_line(self.log.sources, node.origin.shape if node.origin else node.site, changed)
        fix = f"give {node.title} the shape {shape_text(new)}"
        if len(new) > 2 and sorted(new) == sorted(shape) and len(set(shape)) > 1:  # type: ignore[type-var]
            order = next(
                p for p in itertools.permutations(range(len(new))) if tuple(shape[i] for i in p) == new
            )
            fix += f", with .transpose({order})"
        # Of two inputs that disagree, the later was more likely made to match the earlier.
        cost -= node.position / (100 * self.failing.position + 1)
        return Suspect(
            cost,
            node,
            site,
            f"makes {node.title} {shape_text(shape)}",
            fix,
            Edit(shapes={node.outputs[0]: new}),
        )

    def _shapes_for(self, node: Node, shape: Any) -> Iterator[tuple[Sizes, float]]:
        for before in self.earlier_graph.inputs if self.earlier_graph else ():
            worked = self.log.shape(before.outputs[0])
            if before.name == node.name and worked:
                yield ((shape[0], *worked[1:]), 0.2) if worked[1:] != shape[1:] else (worked, 0.3)
        is_label = self._is_label(node)
        base = (
            0.8 if is_label else 1.2 if self.kind == "window" or self.failing.graph.purpose == "op" else 2.6
        )
        dims = self.log.dims(node.outputs[0]) or []
        for axis in (axis for axis, step in enumerate(dims) if step in self.steps):
            sizes = proposals.rescaled(shape[axis], self.clashing)
            if self.kind != "equal":
                sizes += (
                    [shape[axis] * 2**n for n in range(1, 6)] if self.kind == "window" else [shape[axis] + 1]
                )
            sizes += [-(-shape[axis] // step) * step for step in (4, 8, 16, 32)] * (axis > 1)
            for rank, size in enumerate(dict.fromkeys(sizes)):
                alike = [other for other in range(2, len(shape)) if shape[other] == shape[axis] and axis > 1]
                for axes in dict.fromkeys(
                    [tuple(alike or [axis]), (axis,), tuple(range(2, len(shape))) if axis > 1 else (axis,)]
                ):
                    yield tuple(size if i in axes else n for i, n in enumerate(shape)), base + rank / 20
            if len(shape) == 4 and axis == 1 and shape[3] in self.clashing:
                yield (shape[0], shape[3], shape[1], shape[2]), 0.7
        if len(shape) == 2 and not is_label:
            yield shape[::-1], base - 0.2
        if self.kind == "rank" or is_label:
            yield from (
                ((1, *shape), 1.1),
                ((shape[0], 1, *shape[1:]), 1.2),
                (shape[:-1], 0.7 if is_label else 2.7),
            )
            yield from ((shape[:axis] + shape[axis + 1 :], 1.3) for axis, n in enumerate(shape) if n == 1)

    def _is_label(self, node: Node) -> bool:
        call = node.graph.call
        return bool(call and call.block.is_a("Loss") and node in node.graph.inputs[1:])

    # Attributes

    def _attributes(self) -> Iterator[Suspect]:
        on_chain = {step.node for step in self.steps if step.node.role is None} | {self.failing}
        ops = [node for node in reversed(self.upstream) if node.role is None]
        for distance, node in enumerate(ops):
            if node not in on_chain and distance > NEARBY_OPS:
                continue
            attrs, first = attributes_of(node), self.log.shape(node.inputs[0]) if node.inputs else None
            found = list(proposals.for_axes(attrs, len(first or ()))) if distance <= NEARBY_OPS else []
            if node in on_chain:
                found += proposals.for_sizes(attrs, self.clashing, [size for size in first or () if size])
            for name, new, cost in found:
                cost += (
                    self._cost_of_changing_the_model + 1.5 * (node in self.shared) + min(distance, 100) / 400
                )
                cost -= 0.5 * (node is self.failing and node.layer is None)
                if suspect := self._attribute(node, name, attrs[name], new, cost):
                    yield suspect

    def _argument(self, node: Node, name: str, old: Any) -> Argument | None:
        if node.layer is None:
            return layers.op_argument(self.log, node, name, old)
        keyword = layers.KEYWORDS.get(node.op, {}).get(name)
        return layers.layer_argument(self.log, node.layer, keyword, self._is_trusted) if keyword else None

    @functools.cache  # noqa: B019  (a Lineup lives for one diagnosis)
    def _written_at(self, node: Node, name: str) -> Argument | None:
        return self._argument(node, name, attributes_of(node).get(name))

    def _attribute(self, node: Node, name: str, old: Any, new: Any, cost: float) -> Suspect | None:
        argument = self._written_at(node, name)
        if argument is None:
            has_no_source = self.log.sources.expression(node.site) is None or (
                node.block and node.block.is_a("SymbolBlock")
            )
            if node.layer or not has_no_source:
                return None
            edit = attribute_edit([node], name, new)
            return Suspect(cost, node, node.site, f"{name}={old}", f"{node.title}.{name}={new}", edit)
        # One line may have built many layers, and an edit there changes them all.
        kin = [
            other
            for other in self.resolver.nodes
            if other.op == node.op
            and other.attrs.get(name) == node.attrs.get(name)
            and (theirs := self._written_at(other, name))
            and theirs.place == argument.place
        ]
        if node.layer:
            shown, written = (
                layers.as_argument(name, old or (int(name in ("stride", "dilate")),) if old == () else old),
                layers.as_argument(name, new),
            )
        else:
            shown, written = old, new
        label = f"{argument.keyword}={shown}" + (" by default" if argument.given is None else "")
        if argument.given is None and name in node.attrs and not node.layer:
            fix, label = f"set {name}={new}", f"{name}={old}"
        else:
            fix = argument.rewritten(written, old)
        cost += self._cost_of_writing(argument)
        return Suspect(
            cost,
            node,
            argument.marked,
            label,
            fix,
            attribute_edit(kin or [node], name, new),
            argument.through,
        )


def attribute_edit(nodes: Sequence[Node], name: str, new: Any) -> Edit:
    """Another value for an attribute. A layer's parameters follow the attributes that size them."""
    sizes: dict[Param, dict[int, int | None]] = {}
    for node in nodes if name in (*proposals.WIDTHS, "kernel", "num_group") else ():
        for param in node.layer.params() if node.layer else ():
            rank = len(param.at().shape or ())
            sizes[param] = {
                a: None for a in range(rank) if name == "num_group" or not layers.input_keyword(param, a)
            }
    return Edit(attrs={node: {name: new} for node in nodes}, sizes=sizes)
