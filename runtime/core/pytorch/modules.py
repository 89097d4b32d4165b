"""Cutting the flat list of statements into modules, one for each call of a block."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..ir.graph import Value
from . import names
from .attributes import Attributes
from .code import DEVICE_PLACE, Code, Local, Part, parts_of
from .loops import indexed
from .members import Layer, Member, Module, Weight
from .outline import Call
from .statement_cleanup import tidied
from .statements import Statement, walk
from .user_names import Hints
from .variable_names import named_lines


@dataclass(frozen=True)
class Probe:
    """A call of a member, whose outputs can be compared with `values` of the graph."""

    member: Layer | Module
    values: Sequence[Value | None]
    call: Call


class Modules:
    """Builds the tree of modules. `anchor` is a tensor that gives code without any other its device."""

    def __init__(
        self,
        statements: Sequence[Statement],
        parts: Mapping[Value, Part],
        hints: Mapping[Call, Hints],
        anchor: Local | None,
    ) -> None:
        self._parts, self._hints, self._anchor = parts, hints, anchor
        self._values = {part: value for value, part in reversed(list(parts.items()))}
        self._positions = {each: at for at, each in enumerate(walk(statements))}
        self._last_reads = {local: at for each, at in self._positions.items() for local in each.reads}
        self._born = {local: at for each, at in self._positions.items() for local in each.targets}
        self._known: dict[Hashable, Module] = {}
        self._probes: list[tuple[int, Probe]] = []

    @property
    def probes(self) -> list[Probe]:
        """In the order in which they end."""
        return [probe for _, probe in sorted(self._probes, key=lambda pair: pair[0])]

    def root(self, call: Call, statements: Sequence[Statement], parameters: Sequence[Local]) -> Module:
        body = self._grouped(statements, call, wants_layers=call.owner.kind == "sequence")
        *steps, result = body
        is_plain = call.owner.kind == "sequence" and len(parameters) == len(result.parts) == 1
        if is_plain and _is_chain(steps, parameters, result.reads):
            return self._sequence(call, steps)
        owner = call.owner
        if owner.kind == "sequence":  # Its children need a name to be under.
            owner = replace(owner, kind="composite", children={"layers": owner})
        return self._class(Module(owner, "class"), call, body, parameters)

    def _grouped(
        self, statements: Sequence[Statement], call: Call, wants_layers: bool = False
    ) -> list[Statement]:
        """The statements of `call` itself, with one for each call inside it that becomes a module."""
        done: list[Statement] = []
        for child, run in itertools.groupby(statements, lambda each: _child_of(call, each.call)):
            if child:
                done += self._invoked(child, list(run), wants_layers)
                continue
            for each in run:
                each.body, each.orelse = self._grouped(each.body, call), self._grouped(each.orelse, call)
                done.append(each)
        return done

    def _invoked(self, call: Call, statements: list[Statement], wants_layers: bool) -> list[Statement]:
        kind, outputs = call.owner.kind, self._outputs(call, statements)
        body = self._grouped(statements, call, kind == "sequence" or (kind == "layer" and wants_layers))
        inputs = self._inputs(call, body)
        is_chain = _is_chain(body, inputs, outputs)
        if kind == "sequence":
            return [self._call_of(self._sequence(call, body), call, inputs, outputs)] if is_chain else body
        if (
            kind == "layer"
            and _fits_one_attribute(body)
            and (is_chain or not wants_layers or len(inputs + outputs) != 2)
        ):
            if is_chain and len(body) == 1 and call.parent and call.parent.owner.kind != "layer":
                body[0].parts = parts_of(Code(body[0].module)(Code(*inputs)))  # type: ignore[arg-type]
            return body
        is_inner_part = kind == "layer" and call.parent and call.parent.owner.kind == "layer"
        if (
            not outputs
            or is_inner_part
            or any(each.owner is call.owner for each in list(call.outwards())[1:])
        ):
            return body
        codes = [Code(each) for each in outputs]
        body.append(Statement("return", (), parts_of(tuple(codes) if codes[1:] else codes[0]), call))
        packing = []
        for name, members in self._lists_among(call, inputs).items():
            packing.append(
                Statement("list", (container := Local(name, is_tensor=False),), (), call, site=call.site)
            )
            packing[-1].items = [(each,) for each in members]
            body = indexed(body, members, container)
            inputs = list(dict.fromkeys(container if each in members else each for each in inputs))
        module = self._interned(self._class(Module(call.owner, "class"), call, body, inputs))
        return [*packing, self._call_of(module, call, inputs, outputs)]

    def _lists_among(self, call: Call, inputs: Sequence[Local]) -> dict[str, list[Local]]:
        """The arguments that were lists of arrays, and can still be."""
        lists: dict[str, list[Local]] = defaultdict(list)
        given = [self._parts.get(value) for _, value in call.arguments]
        for (name, _), part in zip(call.arguments, given):
            match = re.fullmatch(r"(\w+)\[(\d+)\]", name)
            if match and isinstance(part, Local) and part in inputs and given.count(part) == 1:
                lists[names.variable(match[1])].append(part)
        return {name: members for name, members in lists.items() if len(members) > 1}

    def _outputs(self, call: Call, statements: Sequence[Statement]) -> list[Local]:
        """What is read later, and what the block returned."""
        inner = list(walk(statements))
        made, end = dict.fromkeys(x for each in inner for x in each.targets), self._positions[inner[-1]]
        parts = map(self._parts.get, call.results)
        returned = [each for each in parts if isinstance(each, Local) and each in made]
        kept = returned if call.owner.kind in ("written", "composite") else []
        return list({x: None for x in (*returned, *made) if x in kept or self._last_reads.get(x, 0) > end})

    def _inputs(self, call: Call, body: Sequence[Statement]) -> list[Local]:
        made = {local for each in walk(body) for local in each.targets}
        read = dict.fromkeys(local for each in walk(body) for local in each.reads if local not in made)
        if not read and self._anchor and any(DEVICE_PLACE in each.parts for each in walk(body)):
            return [self._anchor]
        given = [x for _, value in call.arguments if isinstance(x := self._parts.get(value), Local)]
        if call.owner.kind in ("written", "composite") and read:  # Its instances then share a signature.
            read = dict.fromkeys([*(x for x in given if x in self._born or x in self._last_reads), *read])
        return list(dict.fromkeys([*(each for each in given if each in read), *read]))

    def _class(
        self, module: Module, call: Call, body: Sequence[Statement], parameters: Sequence[Local]
    ) -> Module:
        self._watch(each for each in walk(body) if each.parts and isinstance(each.parts[0], Layer | Module))
        hints = self._hints[call]
        statements = tidied(Attributes(module, self._interned).resolved(body), hints)
        module.parameters, module.lines = named_lines(statements, parameters, hints)
        return module

    def _sequence(self, call: Call, body: Sequence[Statement]) -> Module:
        self._watch(body)
        members = {str(at): each.module for at, each in enumerate(body) if each.module}
        return self._interned(Module(call.owner, "sequence", {**members}))

    def _watch(self, statements: Iterable[Statement]) -> None:
        for each in statements:
            if isinstance(member := each.module or each.parts[0], Layer | Module) and each.targets:
                values = [self._values.get(target) for target in each.targets]
                self._probes.append(
                    (max(self._born[x] for x in each.targets), Probe(member, values, each.call))
                )

    def _interned(self, module: Module) -> Module:
        """Calls of one block that do the same are calls of one module."""
        text = tuple(line.text() for line in module.lines)
        key = module.owner, module.form, module.parameters, text, *module.members.items()
        return self._known.setdefault(key, module)

    def _call_of(
        self, module: Module, call: Call, inputs: Sequence[Local], outputs: Sequence[Local]
    ) -> Statement:
        code = Code(module)(*map(Code, inputs))
        statement = Statement(
            "unpack" if outputs[1:] else "assign", tuple(outputs), parts_of(code), call, site=call.site
        )
        statement.module = module if len(inputs) == len(outputs) == 1 else None
        return statement


def _child_of(call: Call, inner: Call) -> Call | None:
    return next((each for each in inner.outwards() if each.parent is call), None)


def _is_chain(body: Sequence[Statement], inputs: Sequence[Local], outputs: Sequence[Local]) -> bool:
    """Whether each statement is a layer that takes what the one before gives."""
    if not body or not all(each.module for each in body):
        return False
    reads = [list(dict.fromkeys(each.reads)) for each in body]
    return [*reads, list(outputs)] == [list(inputs), *(list(each.targets) for each in body)] and len(
        inputs
    ) == 1


def _fits_one_attribute(body: Sequence[Statement]) -> bool:
    """Whether a built-in layer is a standard one, with at most some plain ops around it."""
    members = {x for each in walk(body) for x in each.own_parts if isinstance(x, Member)}
    if members:
        return len(members) == 1 and not isinstance(members.pop(), Weight)
    return len(body) == 1 and body[0].module is not None
