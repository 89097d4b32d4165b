"""Shaping the statements of one method as a person would write them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .code import Code, Local, Part, parts_of
from .loops import indexed, rolled
from .statements import Statement, walk
from .user_names import Hints

MAX_UNPACKED = 4  # More results than this are kept in a list.
# Operations in one expression. Where the user wrote them as one statement, it may have more.
MAX_NESTED, MAX_NESTED_AS_WRITTEN = 3, 8


def tidied(statements: Sequence[Statement], hints: Hints) -> list[Statement]:
    statements = _rolled(_with_lists(statements, hints), hints)
    reads = Counter(local for each in walk(statements) for local in each.reads)
    writes = Counter(local for each in walk(statements) for local in each.targets)
    return _Nesting(reads, writes, hints).nested(statements)


def _with_lists(statements: Sequence[Statement], hints: Hints) -> list[Statement]:
    """The steps of a sequence stay in the tuple that they come in."""
    done, rest = [], list(statements)
    while rest:
        statement, *rest = rest
        is_steps = ".unbind" in statement.parts and len(statement.targets) > 2
        is_many = len(statement.targets) > MAX_UNPACKED
        if statement.form == "unpack" and (is_steps or is_many) and not any(map(hints.of, statement.targets)):
            name = hints.wholes.get(statement.targets[0], "steps" if is_steps else "parts")
            container = Local(name, is_tensor=False)
            rest = indexed(rest, statement.targets, container)
            statement = replace(statement, form="assign", targets=(container,))
        done.append(statement)
    return done


def _rolled(statements: Sequence[Statement], hints: Hints) -> list[Statement]:
    for each in statements:
        each.body, each.orelse = _rolled(each.body, hints), _rolled(each.orelse, hints)
    return rolled(statements, hints)


def expression_of(statement: Statement) -> tuple[Part, ...]:
    if statement.form == "item":
        return parts_of(Code(*statement.parts)[statement.index])
    if statement.form != "list":
        return statement.parts
    items = statement.items
    if len(items) == 1 and items[0][0] == "*" and len(items[0]) == 2:
        return items[0][1:]
    return "[", *(part for item in items for part in (*item, ", ")), "]"


class _Nesting:
    """Writes a value that has no name and is used once where it is used."""

    def __init__(self, reads: Counter[Local], writes: Counter[Local], hints: Hints) -> None:
        self._reads, self._writes, self._hints = reads, writes, hints
        self._costs: dict[Statement, int] = {}

    def nested(self, statements: Sequence[Statement]) -> list[Statement]:
        done: dict[Statement, None] = {}
        waiting: dict[Local, Statement] = {}
        for original in statements:
            statement = replace(original, parts=expression_of(original), items=[])
            statement.form = "assign" if original.form in ("item", "list") else original.form
            statement.body, statement.orelse = self.nested(original.body), self.nested(original.orelse)
            is_copy = len(statement.parts) == 1
            self._costs[statement] = int(original.form not in ("item", "list") and not is_copy)
            for local in statement.reads if statement.form != "while" else ():
                if (source := waiting.get(local)) and self._fits(source, statement):
                    at = statement.parts.index(local)
                    statement.parts = (*statement.parts[:at], *source.parts, *statement.parts[at + 1 :])
                    self._costs[statement] += self._costs[source]
                    del done[source]
            done[statement] = None
            if statement.form == "effect" and not statement.targets:  # It may change what they read.
                waiting = {}
            if changed := {x for each in walk([statement]) for x in each.targets if self._writes[x] > 1}:
                waiting = {local: each for local, each in waiting.items() if changed.isdisjoint(each.reads)}
            if statement.form == "assign" and self._is_nameless(target := statement.targets[0]):
                waiting[target] = statement
        return list(done)

    def _is_nameless(self, local: Local) -> bool:
        return self._reads[local] == self._writes[local] == 1 and not self._hints.names.get(local)

    def _fits(self, source: Statement, user: Statement) -> bool:
        if not self._costs[source]:
            return True
        if user.form == "return" and len(user.parts) == 1:  # Variants of a class line up better without.
            return False
        is_as_written = source.call.owner.kind != "recovered" and source.site is not None
        if not is_as_written and source.node is None:  # A call of a recovered block gets a line of its own.
            return False
        return self._costs[source] + self._costs[user] <= (
            MAX_NESTED_AS_WRITTEN if is_as_written else MAX_NESTED
        )
