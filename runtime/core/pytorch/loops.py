"""Rolling statements that repeat into `for` loops."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from . import names
from .code import Code, Literal, Local, Part, named, parts_of
from .repeats import Repeat, Search, numbers_in, step_of
from .statements import Statement, copy_of, walk
from .user_names import Hints


def indexed(statements: Sequence[Statement], values: Sequence[Local], container: Local) -> list[Statement]:
    """`statements`, reading each of `values` as an item of `container`."""
    places, changed = {value: index for index, value in enumerate(values)}, []
    whole: list[tuple[Part, ...]] = [(value,) for value in values]
    for statement in statements:
        for run, spelled in (whole, Code(container)), (whole[::-1], Code("reversed")(Code(container))):
            at = statement.items.index(run[0]) if run[0] in statement.items else 0
            if statement.items[at : at + len(run)] == run:
                items = [*statement.items[:at], ("*", *parts_of(spelled)), *statement.items[at + len(run) :]]
                statement = replace(statement, items=items)
        read = {x: Local(example=x.example) for each in walk([statement]) for x in each.reads if x in places}
        for value, item in read.items():
            taking = Statement("item", (item,), (container,), statement.call, site=statement.site)
            changed.append(replace(taking, index=places[value], length=len(values)))
        changed.append(statement.renamed(read) if read else statement)
    return changed


def rolled(
    statements: Sequence[Statement], hints: Hints, used_later: Sequence[Local] = ()
) -> list[Statement]:
    """`used_later` are read by something other than `statements`."""
    done: list[Statement] = []
    rest = list(statements)
    while repeat := Search(rest, used_later).first_repeat(hints):
        made, later = _Loop(repeat, hints).built(rest[repeat.end :], used_later)
        done, rest = [*done, *rest[: repeat.start], *made], later
    return done + rest


class _Loop:
    """Its body is the last round, so whatever reads that round's values afterwards still can."""

    def __init__(self, repeat: Repeat, hints: Hints) -> None:
        self._repeat, self._hints, self._columns = repeat, hints, repeat.columns
        self._call = self._columns[0][0].call
        self._sources: dict[Hashable, tuple[Local, Code]] = {}  # each variable of the header, and its values
        self._variables: dict[
            Local, Local
        ] = {}  # for what the last round reads from the header or the round before
        self._counter: Local | None = None

    def built(
        self, rest: list[Statement], used_later: Sequence[Local]
    ) -> tuple[list[Statement], list[Statement]]:
        """The loop with what prepares it, and `rest` as it must then be."""
        before, closing = self._carried()
        body = [statement for column in self._columns if (statement := self._general(column))]
        for targets, _ in self._repeat.escaping():
            name = self._hints.of(targets[-1])
            gathered = Local(names.plural(name) if len(name) > 1 else "outputs", is_tensor=False)
            before.append(copy_of(gathered, Code("[]"), self._call))
            appending = parts_of(Code(gathered).append(Code(targets[-1])))
            body.append(Statement("effect", (gathered,), appending, self._call))
            rest = indexed(rest, targets, gathered)
        used = [local for each in walk(rest) for local in each.reads]
        used += [*used_later, *(each.targets[0] for each in before)]
        return [*before, self._headed(rolled([*body, *closing], self._hints, used))], rest

    def _carried(self) -> tuple[list[Statement], list[Statement]]:
        """What starts off each value that one round hands to the next, and what hands it on."""
        repeat, before, closing = self._repeat, [], []
        last_start, reads = repeat.end - repeat.period, dict[Local, tuple[Local, int]]()
        for at, column in enumerate(self._columns):
            for initial, local in zip(column[0].reads, column[-1].reads):
                if not repeat.is_from_before(local) and repeat.search.places[local][0] < last_start:
                    reads[local] = initial, at
        for local, (initial, last_read) in reads.items():
            at, slot = repeat.search.places[local]
            made = variable = repeat.search.statements[at + repeat.period].targets[slot]
            if last_read > at + repeat.period - last_start:  # It is read again after its successor is made.
                variable = Local(
                    self._hints.of(initial) or self._hints.of(made), made.is_tensor, made.example
                )
                closing.append(copy_of(variable, made, self._call))
            self._variables[local] = variable
            before.append(copy_of(variable, initial, self._call))
        return before, closing

    def _general(self, column: Sequence[Statement]) -> Statement | None:
        """The statement of any round. None for an item that the header gives."""
        last, operands = column[-1], list(zip(*(each.reads for each in column)))
        numbers = list(zip(*map(numbers_in, column)))
        if last.form == "item" and step_of(numbers[-1]):
            is_one_container = all(len(set(x)) == 1 for x in operands) and all(
                step_of(x) == 0 for x in numbers[:-1]
            )
            if is_one_container and step_of(numbers[-1]) in (1, -1):
                self._variables[last.targets[0]] = self._item(column[0], last)
                return None
            last = replace(last, form="assign", parts=parts_of(Code(*last.parts)[last.index]))
        each_operand, each_number = iter(operands), iter(numbers)

        def change(part: Part) -> Sequence[Part]:
            if isinstance(part, Local):
                return [self._operand(next(each_operand))]
            return self._number(next(each_number)) if isinstance(part, Literal) else [part]

        return replace(replace(last, targets=()).mapped(change), targets=last.targets)

    def _operand(self, values: tuple[Local, ...]) -> Local:
        last = values[-1]
        if len(set(values)) == 1 or not self._repeat.is_from_before(last):
            return self._variables.get(last, last)
        listed = Code(*parts_of(tuple(map(Code, values))))
        return self._sources.setdefault(values, (Local("item", last.is_tensor, last.example), listed))[0]

    def _item(self, first: Statement, last: Statement) -> Local:
        """The variable for a container of which each round takes the next item."""
        (low, high), items = sorted((first.index, last.index)), Code(*last.parts)
        if (low, high) != (0, last.length - 1):
            items = items[low or None : None if high == last.length - 1 else high + 1]
        key = *(x.text if isinstance(x, Literal) else x for x in last.parts), first.index, last.index
        whole = self._hints.of(last.reads[0]) if last.reads else str(last.parts[-1]).rpartition(".")[2]
        name = names.singular(whole) or ("item" if last.reads else "layer")
        item = Local(name, bool(last.reads), last.targets[0].example)
        return self._sources.setdefault(
            key, (item, items if low == first.index else Code("reversed")(items))
        )[0]

    def _number(self, column: Sequence[Literal]) -> Sequence[Part]:
        first, step = column[0], step_of(column)
        if step == 0:
            return [first]
        # Blocks of one class may differ in whether the numbers for their layers happen to advance evenly.
        is_per_layer = any(each[0].form == "item" and not each[0].reads for each in self._columns)
        if step is None or (is_per_layer and first.name != "index"):
            name, values = names.variable(first.name or "value"), tuple(each.value for each in column)
            key = tuple(each.text for each in column)
            local = self._sources.setdefault(
                key, (Local(name, is_tensor=False), named(values, names.plural(name)))
            )[0]
            return [local] if first.omitted_at is None else [f"{first.name}=", local, ", "]
        self._counter = self._counter or Local("i", is_tensor=False)
        scaled = Code(self._counter) if abs(step) == 1 else Code(self._counter) * named(abs(step), "step")
        if step < 0:
            return parts_of(named(first.value, "start") - scaled)
        offset = named(abs(first.value), "start")
        return parts_of(scaled + offset if first.value > 0 else scaled - offset if first.value else scaled)

    def _headed(self, body: list[Statement]) -> Statement:
        targets = [local for local, _ in self._sources.values()]
        sources = [source for _, source in self._sources.values()]
        if self._counter and len(sources) == 1:
            targets, over = [self._counter, *targets], Code("enumerate")(*sources)
        else:
            if self._counter or not sources:
                targets = [self._counter or Local(is_tensor=False), *targets]
                sources = [Code("range")(named(self._repeat.count, "count")), *sources]
            over = Code("zip")(*sources, strict=True) if sources[1:] else sources[0]
        return Statement("for", tuple(targets), parts_of(over), self._call, body=body)
