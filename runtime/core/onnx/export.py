"""Exporting a whole model as an ONNX file, with as many dynamic axes as it allows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..errors import Unsupported
from ..export.axes import Axis, Group
from ..export.model import Model, sizes_in
from ..export.refusals import described, place, refusal
from ..export.sizes import Extent, NeedsNumber, all_known, reads_only_sizes, size_of, varies
from ..ir.graph import Node, Value
from ..shapes.scope import Scope
from . import files
from .rules import RULES
from .terms import Lifted, Term
from .translator import Translator


@dataclass(frozen=True)
class Port:
    """An input or an output of the exported model. An axis that varies has a name, or else None."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]


@dataclass(frozen=True)
class Exported:
    """The content of an ONNX file, and what is reported about it.

    `sizes` has, for each named axis, its size in the example and another that the model takes.
    """

    content: bytes = field(repr=False)
    inputs: list[Port]
    outputs: list[Port]
    variables: dict[str, Value]  # what each input stands for
    sizes: dict[str, tuple[int, int]]
    fixed: dict[Axis, str]  # the axes that were to vary but cannot, and why; "" if no other size fits
    conditions: list[str]
    node_count: int
    is_random: bool


def export(model: Model, dynamic: Collection[Axis] | None = None) -> Exported:
    """By default, every axis varies that can."""
    with model.aside():
        scope = model.solved_example()
        groups, fixed = model.free_axes(dynamic)
        try:
            attempt = _Attempt(model, scope, groups)
        except NeedsNumber:
            attempt = _with_fewer_axes(model, scope, groups, fixed)
        return attempt.finish(fixed)


def _with_fewer_axes(model: Model, scope: Scope, groups: list[Group], fixed: dict[Axis, str]) -> _Attempt:
    try:
        attempt = _Attempt(model, scope, [])
    except NeedsNumber as need:
        assert need.node  # With no axis that varies, no condition on sizes is written.
        raise refusal({need.node: "it needs a fixed size, and this one depends on values"}) from None
    for group in groups:
        try:
            attempt = _Attempt(model, scope, [*attempt.groups, group])
        except NeedsNumber as need:
            who = described(need.node) if need.node else "a condition on sizes"
            fixed.update(dict.fromkeys(group.axes, f"in ONNX, {who} needs a fixed size"))
    return attempt


class _Attempt:
    """One translation, in which the axes of `groups` vary."""

    def __init__(self, model: Model, scope: Scope, groups: list[Group]) -> None:
        self.groups, self._model, self._scope = groups, model, scope
        self._variables = dict(model.inputs)
        self._b = b = Translator(RULES, self._variable, self._closing)
        terms = {name: b.input(name, scope.types[value].dtype.value) for name, value in model.inputs.items()}
        self._sizes = {g: size_of(terms[g.axes[0][0]], g.axes[0][1], g.size) for g in groups}
        by_axis = {axis: size for group, size in self._sizes.items() for axis in group.axes}
        for name, term in terms.items():
            term.shape = tuple(by_axis.get((name, axis), n) for axis, n in enumerate(model.shapes[name]))
        b.bind({model.inputs[name]: term for name, term in terms.items()})
        names = [b.name(value.name) for value in model.outputs]
        outputs = b.translate(model.outputs)
        if b.refused:
            raise refusal(b.refused)
        self._conditions: list[str] = []
        self._terms = terms
        for term, name in zip(self._guarded(outputs), names):
            b.output(term, name)

    def _variable(self, value: Value) -> Term:
        if value in self._model.weights:
            name, array = self._model.weights[value]
            return self._b.constant(array, name=name)
        found = self._scope.types[value]
        term = Term(self._b, self._b.name(value.name), found.dtype.value)
        if found.is_known:
            term = self._b.sized(term, self._followed(value), found.sizes or ())
        self._b.main.inputs.append(term)
        self._variables[term.name] = value
        return term

    def _followed(self, value: Value) -> list[Extent | None]:
        """The shape of a value that only inference gives. None varies, but is no axis of an input."""
        shape = []
        for axis, size in enumerate(sizes_in(self._scope, value)):
            others = {group: sizes_in(group.scope, value)[axis] for group in self.groups}
            moved = [group for group in self.groups if others[group] != size]
            follows = len(moved) == 1 and (size, others[moved[0]]) == (moved[0].size, moved[0].other)
            shape.append(self._sizes[moved[0]] if follows else None if moved else size)
        return shape

    def _closing(self, node: Node) -> list[Extent]:
        return all_known(self._followed(Value(node)))

    def _needs(self) -> Iterator[tuple[Lifted, str]]:
        """What the file takes for granted about sizes, each with its words."""
        b = self._b
        # One axis is read for its whole group, and a runtime lets the others be 1 and broadcast.
        for group in self.groups if any(step.kind == "Shape" for step in b.body.walk()) else ():
            for name, axis in group.axes[1:]:
                own = size_of(self._terms[name], axis, group.size)
                yield (
                    np.equal(own, self._sizes[group]),
                    f"axis {axis} of {name} is {self._axis_names()[group]}",
                )
        for guard in self._model.guards if self.groups else ():
            if reads_only_sizes(guard.expression) and varies(
                holds := b.holds(guard.expression, guard.answer)
            ):
                yield holds, f"the sizes must take the branch that was traced{place(guard.site)}"

    def _guarded(self, outputs: list[Term]) -> list[Term]:
        """The trace holds only for sizes that take Python the same way. The file fails on others."""
        b, zeros = self._b, []
        for holds, condition in self._needs():
            zeros.append(b.require(holds, condition))
            self._conditions += [condition] * (condition not in self._conditions)
        if not zeros:
            return outputs
        first, b.label = outputs[0], "checked"
        return [b.Reshape(first, sum(zeros, b.Shape(first)), allowzero=1).shaped(first.shape), *outputs[1:]]

    def _axis_names(self) -> dict[Group, str]:
        """They must be identifiers: tools that read them as expressions take a "/" for a division."""
        names: dict[Group, str] = {}
        for group in self.groups:
            name = re.sub(r"\W", "_", "{}_axis{}".format(*group.axes[0]), flags=re.ASCII)
            name = "_" * name[0].isdigit() + name
            while name in names.values():
                name += "_"
            names[group] = name
        return names

    def finish(self, fixed: dict[Axis, str]) -> Exported:
        body, names = self._b.body, self._axis_names()
        needed = body.prune()
        body.inputs = [term for term in body.inputs if term.name in needed or term.name in self._model.inputs]
        if lost := next((term for term in body.inputs if term.shape is None), None):
            raise Unsupported(f"cannot export: nothing gives the shape of the input {lost.name!r}")
        by_id = {id(self._sizes[group]): name for group, name in names.items()}

        def port(term: Term) -> Port:
            return Port(
                term.name, term.dtype.name, tuple(by_id.get(id(n)) if varies(n) else n for n in term.shape)
            )

        steps = list(body.walk())
        return Exported(
            files.serialized(self._b, by_id),
            list(map(port, body.inputs)),
            list(map(port, body.outputs)),
            self._variables,
            {name: (group.size, group.other) for group, name in names.items()},
            fixed,
            self._conditions,
            len(steps),
            any(step.kind.startswith(("Random", "Multinomial")) for step in steps),
        )
