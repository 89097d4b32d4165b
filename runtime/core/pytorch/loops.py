"""Rolling statements that repeat into a `for` loop.

A loop is made only where it provably does what the statements did: each operand is the same in every round,
or comes from the same place in this round or the last, and each number stays or advances by a fixed step.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from .code import Code, Literal, Local, Part, named, parts_of
from .statements import Statement, copy_of, walk
from .written_names import Hints

MAX_PERIOD, MAX_PERIODS_TRIED = 2000, 40
Place = tuple[int, int]  # of a variable: the statement that makes it, and which of its targets it is


def indexed(statements: Sequence[Statement], values: Sequence[Local], container: Local) -> list[Statement]:
    """`statements`, reading each of `values` as an item of `container`."""
    places, changed = {value: index for index, value in enumerate(values)}, []
    whole = [(value,) for value in values]
    for statement in statements:
        for run, spelled in (whole, Code(container)), (whole[::-1], Code("reversed")(Code(container))):
            if (
                run[0] in statement.items
                and statement.items[(at := statement.items.index(run[0])) :][: len(run)] == run
            ):
                items = [*statement.items[:at], ("*", *parts_of(spelled)), *statement.items[at + len(run) :]]
                statement = replace(statement, items=items)
        read = {
            local: Local(example=local.example)
            for s in walk([statement])
            for local in s.reads
            if local in places
        }
        for value, item in read.items():
            place = {"index": places[value], "length": len(values)}
            changed.append(
                Statement("item", (item,), (container,), statement.call, site=statement.site, **place)
            )
        changed.append(
            statement.mapped(lambda part, read=read: [read.get(part, part)]) if read else statement
        )
    return changed


def rolled(
    statements: Sequence[Statement], hints: Hints, used_later: Sequence[Local] = ()
) -> list[Statement]:
    """`used_later` are read by something other than `statements`."""
    done: list[Statement] = []
    rest = list(statements)
    while loop := _Search(rest, used_later).first_loop():
        done += rest[: loop.start]
        made, rest = loop.built(hints, rest[loop.start + loop.period * loop.count :])
        done += made
    return done + rest


def _key(statement: Statement, rewritten: Counter[Local]) -> Hashable:
    if statement.is_compound or any(rewritten[each] > 1 for each in statement.targets):
        return statement
    parts = [
        Local if isinstance(x, Local) else (x.name, x.omitted_at) if isinstance(x, Literal) else x
        for x in statement.own_parts
    ]
    return statement.form, statement.site, len(statement.targets), len(statement.items), *parts


def _numbers(statement: Statement) -> list[Literal]:
    found = [part for part in statement.own_parts if isinstance(part, Literal)]
    return found + [Literal(statement.index)] * (statement.form == "item")


def _step(first: Literal, second: Literal) -> int | None:
    if first.text == second.text:
        return 0
    is_whole = type(first.value) is type(second.value) is int and first.omitted_at is None
    return second.value - first.value if is_whole else None


class _Search:
    def __init__(self, statements: list[Statement], used_later: Sequence[Local]) -> None:
        self.statements = statements
        writes, numbers = Counter(x for each in walk(statements) for x in each.targets), dict[Hashable, int]()
        self.keys = [numbers.setdefault(_key(each, writes), len(numbers)) for each in statements]
        self.places: dict[Local, Place] = {}
        self.last_read = dict.fromkeys(used_later, len(statements))
        self.pinned = set(used_later)
        self.occurrences: dict[int, list[int]] = defaultdict(list)
        for at, statement in enumerate(statements):
            self.occurrences[self.keys[at]].append(at)
            self.places |= {local: (at, slot) for slot, local in enumerate(statement.targets)}
            for local in (local for each in walk([statement]) for local in each.reads):
                self.last_read[local] = max(at, self.last_read.get(local, 0))

    def first_loop(self) -> _Loop | None:
        for start, key in enumerate(self.keys):
            later = self.occurrences[key] = self.occurrences[key][1:]
            periods = [at - start for at in later[:MAX_PERIODS_TRIED] if at - start <= MAX_PERIOD]
            best = None
            for period in periods:
                covered = best.period * best.count if best else 0
                if best and period % best.period == 0 and period < covered:
                    continue
                loop = _Loop(self, start, period, self._count(start, period))
                if loop.is_worthwhile() and loop.period * loop.count > covered:
                    best = loop
            if best:
                return best
        return None

    def _count(self, start: int, period: int) -> int:
        count, first = 1, self.keys[start : start + period]
        while self.keys[(at := start + count * period) : at + period] == first and self._fits(
            start, period, count
        ):
            count += 1
        while count > 1 and (limit := self._first_escape(start, period, count)) is not None:
            count = limit + 1
        return count

    def _fits(self, start: int, period: int, round: int) -> bool:
        """Whether this round follows from the one before as the second does from the first."""
        starts: dict[Place, Local] = {}
        for at in range(start, start + period):
            first, second, before, now = (self.statements[at + k * period] for k in (0, 1, round - 1, round))
            steps = [list(map(_step, _numbers(a), _numbers(b))) for a, b in ((first, second), (before, now))]
            if None in steps[0] or steps[0] != steps[1]:
                return False
            for initial, old, new in zip(first.reads, before.reads, now.reads):
                place, earlier = self.places.get(new, (-1, 0)), self.places.get(old, (-1, 0))
                if place[0] < start:
                    is_alike = new is old
                elif round == 1 and place[0] < start + period:  # It is carried, and `old` starts it off.
                    is_alike = earlier[0] < start and starts.setdefault(place, initial) is initial
                else:
                    is_alike = earlier == (place[0] - period, place[1]) and earlier[0] >= start
                    is_alike &= place[0] >= start + (round - 1) * period
                if not is_alike:
                    return False
        return True

    def escaping(self, start: int, period: int, count: int) -> Iterator[tuple[list[Local], list[int]]]:
        """A variable in each round, and those rounds before the last whose value is read after the loop."""
        for at in range(start, start + period):
            for column in zip(*(self.statements[at + k * period].targets for k in range(count))):
                end = start + period * count
                if rounds := [
                    k for k, local in enumerate(column[:-1]) if self.last_read.get(local, 0) >= end
                ]:
                    yield list(column), rounds

    def _first_escape(self, start: int, period: int, count: int) -> int | None:
        """A value that is needed from every round is gathered in a list; any other ends the loop."""
        found = self.escaping(start, period, count)
        stuck = [k[0] for column, k in found if len(k) < count - 1 or self.pinned.intersection(column[:-1])]
        return min(stuck, default=None)


@dataclass
class _Loop:
    search: _Search
    start: int
    period: int
    count: int

    def round(self, number: int) -> list[Statement]:
        at = self.start + number * self.period
        return self.search.statements[at : at + self.period]

    def is_worthwhile(self) -> bool:
        if self.count < 2:
            return False
        pairs = list(zip(self.round(0), self.round(1)))
        if all(each.form == "item" for each, _ in pairs):
            return False
        visits_layers = any(a.form == "item" and a.index != b.index and not a.reads for a, b in pairs)
        return visits_layers or self.count >= (3 if self.period > 1 else 4)

    def built(self, hints: Hints, rest: list[Statement]) -> tuple[list[Statement], list[Statement]]:
        """The loop with what prepares it, and `rest` as it must then be."""
        before, closing, carried = self._carried(hints)
        self._ranges: dict[Hashable, tuple[Local, Code]] = {}
        body = [
            s
            for each in zip(self.round(0), self.round(1), self.round(self.count - 1))
            if (s := self._general(*each, carried))
        ]
        for column, _ in self.search.escaping(self.start, self.period, self.count):
            gathered = Local(
                f"{hint}s" if (hint := hints.of(column[-1])) and len(hint) > 1 else "outputs", False
            )
            before.append(copy_of(gathered, Code("[]"), body[0]))
            parts = parts_of(Code(gathered).append(Code(carried.get(column[-1], column[-1]))))
            body.append(Statement("effect", (gathered,), parts, body[0].call))
            rest = indexed(rest, column, gathered)
        used = [local for each in (*rest, *closing) for inner in walk([each]) for local in inner.reads]
        used += [*self.search.pinned, *(each.targets[0] for each in before)]
        loop = self._header(rolled([*body, *closing], hints, used))
        return [*before, loop], rest

    def _carried(self, hints: Hints) -> tuple[list[Statement], list[Statement], dict[Local, Local]]:
        """What starts each carried value off, what hands it on, and the variable for each that is read."""
        before, closing, carried = [], [], {}
        last, last_start = self.round(self.count - 1), self.start + (self.count - 1) * self.period
        reads: dict[Local, tuple[Local, int]] = {}
        for at, (first, statement) in enumerate(zip(self.round(0), last)):
            for initial, local in zip(first.reads, statement.reads):
                if self.start <= self.search.places.get(local, (-1, 0))[0] < last_start:
                    reads[local] = initial, at
        for local, (initial, last_read) in reads.items():
            at, slot = self.search.places[local]
            made = self.search.statements[at + self.period].targets[slot]
            variable = made
            if last_read > at + self.period - last_start:  # It is read again after its successor is made.
                variable = Local(hints.of(made), made.is_tensor, made.example)
                closing.append(copy_of(variable, made, last[0]))
            carried[local] = variable
            before.append(copy_of(variable, initial, last[0]))
        return before, closing, carried

    def _general(
        self, first: Statement, second: Statement, last: Statement, carried: dict[Local, Local]
    ) -> Statement | None:
        """The statement of any round. None for an item that the loop's header gives."""
        numbers = list(zip(_numbers(first), map(_step, _numbers(first), _numbers(second))))
        steps = [step for _, step in numbers]
        if last.form == "item" and first.reads == last.reads and not any(steps[:-1]) and steps[-1] in (1, -1):
            carried[last.targets[0]] = self._item(first, last)
            return None
        if last.form == "item" and numbers[-1][1]:
            last = replace(last, form="assign", parts=parts_of(Code(*last.parts)[last.index]))
        counters = {
            id(own): self._counter(start.value, step)
            for own, (start, step) in zip(_numbers(last), numbers)
            if step
        }

        def change(part: Part) -> Sequence[Part]:
            if isinstance(part, Local):
                return [carried.get(part, part)]
            return counters.get(id(part), [part])

        return last.mapped(change)

    def _item(self, first: Statement, last: Statement) -> Local:
        """The loop's variable for a container of which each round takes the next item."""
        (low, high), items = sorted((first.index, last.index)), Code(*last.parts)
        if (low, high) != (0, last.length - 1):
            items = items[low or None : None if high == last.length - 1 else high + 1]
        key = *(x.text if isinstance(x, Literal) else x for x in last.parts), first.index, last.index
        name = (last.reads[0].hint.removesuffix("s") or "item") if last.reads else "layer"
        item = Local(name, bool(last.reads), last.targets[0].example)
        return self._ranges.setdefault(key, (item, items if low == first.index else Code("reversed")(items)))[
            0
        ]

    def _counter(self, first: int, step: int) -> tuple[Part, ...]:
        count = Code("range")(named(self.count, "count"))
        counter = Code(self._ranges.setdefault("counter", (Local("i", False), count))[0])
        if step < 0:
            return parts_of(
                named(first, "start") - (counter if step == -1 else counter * named(-step, "step"))
            )
        scaled = counter if step == 1 else counter * named(step, "step")
        return parts_of(
            scaled + named(first, "start")
            if first > 0
            else scaled - named(-first, "start")
            if first
            else scaled
        )

    def _header(self, body: list[Statement]) -> Statement:
        counter, count = self._ranges.pop(
            "counter", (Local(is_tensor=False), Code("range")(named(self.count, "count")))
        )
        targets = [local for local, _ in self._ranges.values()]
        sources = [source for _, source in self._ranges.values()]
        if counter.hint and len(sources) == 1:
            targets, over = [counter, *targets], Code("enumerate")(*sources)
        else:
            if counter.hint or not sources:
                targets, sources = [counter, *targets], [count, *sources]
            over = Code("zip")(*sources, strict=True) if sources[1:] else sources[0]
        return Statement("for", tuple(targets), parts_of(over), body[0].call, body=body)
