"""The statements of the generated code, before variables are named, and dead code elimination."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..ir.graph import Node
from ..record import Site
from .code import Code, Local, Part, parts_of
from .members import Layer, Module
from .outline import Call

# An "item" takes `index` from the container in `parts`. A "list" makes one of `items`. A "check" is a
# comparison of sizes that must hold. An "effect" changes its targets in place. "for", "while" and "if" have
# bodies.
Form = Literal["assign", "unpack", "item", "list", "check", "effect", "for", "while", "if", "return"]


@dataclass(eq=False)
class Statement:
    """One statement of the generated code: `targets` get the value of the expression in `parts`."""

    form: Form
    targets: tuple[Local, ...]
    parts: tuple[Part, ...]
    call: Call
    node: Node | None = None
    site: Site | None = None
    body: list[Statement] = field(default_factory=list)
    orelse: list[Statement] = field(default_factory=list)
    items: list[tuple[Part, ...]] = field(default_factory=list)
    index: int = 0
    length: int = 0  # of an item's container
    module: Layer | Module | None = None  # one that does the same to its only operand
    message: str = ""  # of a check
    problem: str = ""  # why its node cannot be written

    @property
    def span(self) -> Hashable:
        """Where it was written. One place has several Sites, once Python has specialized its bytecode."""
        site = self.site
        return site and (site.file, site.line, site.column, site.end_line, site.end_column)

    @property
    def is_compound(self) -> bool:
        return self.form in ("for", "while", "if")

    @property
    def own_parts(self) -> list[Part]:
        """Without those of its bodies."""
        return [*self.parts, *(part for item in self.items for part in item)]

    @property
    def reads(self) -> list[Local]:
        found = [part for part in self.own_parts if isinstance(part, Local)]
        return found + list(self.targets) if self.form == "effect" else found

    def mapped(self, change: Callable[[Part], Sequence[Part]]) -> Statement:
        """A copy with `change` applied to each part and target, at any depth."""

        def changed(parts: Iterable[Part]) -> tuple[Any, ...]:  # Targets stay Locals.
            return tuple(new for part in parts for new in change(part))

        return replace(
            self,
            targets=changed(self.targets),
            parts=changed(self.parts),
            items=list(map(changed, self.items)),
            body=[each.mapped(change) for each in self.body],
            orelse=[each.mapped(change) for each in self.orelse],
        )

    def renamed(self, variables: Mapping[Local, Local]) -> Statement:
        return self.mapped(lambda part: [variables.get(part, part) if isinstance(part, Local) else part])


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if statement.is_compound:
            yield from walk([*statement.body, *statement.orelse])


def copy_of(target: Local, source: Local | Code, call: Call) -> Statement:
    parts = (source,) if isinstance(source, Local) else parts_of(source)
    return Statement("assign", (target,), parts, call)


class Needs:
    """Liveness: finds the statements that some variables depend on, whatever their order."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.kept: dict[Statement, None] = {}
        self._writers: dict[Local, list[Statement]] = defaultdict(list)
        self._implied: dict[Statement, list[Statement]] = defaultdict(list)
        for statement in walk(statements):
            for target in statement.targets:
                self._writers[target].append(statement)
            for inner in (*statement.body, *statement.orelse):
                self._implied[inner].append(statement)

    def behind(self, wanted: Iterable[Local], statements: Iterable[Statement] = ()) -> dict[Statement, None]:
        """Those that are not `kept` yet."""
        found: dict[Statement, None] = {}
        stack = [*statements, *(each for local in wanted for each in self._writers[local])]
        while stack:
            if (statement := stack.pop()) not in found and statement not in self.kept:
                found[statement] = None
                stack += [each for local in statement.reads for each in self._writers[local]]
                stack += self._implied[statement]
        return found

    def keep_if_writable(self, wanted: Iterable[Local], statements: Iterable[Statement] = ()) -> bool:
        found = self.behind(wanted, statements)
        is_writable = not any(each.problem for each in found)
        self.kept |= found if is_writable else {}
        return is_writable

    def pruned(self, statements: Sequence[Statement]) -> list[Statement]:
        left = [each for each in statements if each in self.kept]
        for each in left:
            each.body, each.orelse = self.pruned(each.body), self.pruned(each.orelse)
        return left
