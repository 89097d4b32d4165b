"""Loop detection: finding runs of statements that a `for` loop provably reproduces.

In each round, an operand comes from before the loop, or from the same place in this round or the last.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .code import Literal, Local
from .statements import Statement, walk
from .user_names import Hints

MAX_PERIOD, MAX_PERIODS_TRIED = 2000, 40
MAX_LISTED = 4  # operands and numbers that follow no rule, and so are listed in the loop's header
Place = tuple[int, int]  # of a variable: the statement that makes it, and which of its targets it is
_OUTSIDE = -1, 0


def numbers_in(statement: Statement) -> list[Literal]:
    found = [part for part in statement.own_parts if isinstance(part, Literal)]
    return found + [Literal(statement.index)] * (statement.form == "item")


def step_of(column: Sequence[Literal]) -> int | None:
    """By how much a number advances in each round; None if it follows no rule."""
    if all(each.text == column[0].text for each in column):
        return 0
    if any(type(each.value) is not int or each.omitted_at is not None for each in column):
        return None
    steps = {second.value - first.value for first, second in pairwise(column)}
    return steps.pop() if len(steps) == 1 else None


@dataclass(frozen=True)
class Repeat:
    """A run of statements that could be a loop: `count` rounds of `period` statements, from `start` on."""

    search: Search
    start: int
    period: int
    count: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.count

    @property
    def columns(self) -> list[list[Statement]]:
        """Each statement of a round, in every round."""
        return [self.search.statements[self.start + at : self.end : self.period] for at in range(self.period)]

    def is_from_before(self, local: Local) -> bool:
        return self.search.places.get(local, _OUTSIDE)[0] < self.start

    def escaping(self) -> Iterator[tuple[tuple[Local, ...], list[int]]]:
        """A variable in each round, and those rounds before the last whose value is read after the loop."""
        for column in self.columns:
            for targets in zip(*(each.targets for each in column)):
                reads = [self.search.last_read.get(local, 0) for local in targets[:-1]]
                if rounds := [number for number, at in enumerate(reads) if at >= self.end]:
                    yield targets, rounds

    def _listed(self) -> int:
        count = 0
        for column in self.columns:
            count += sum(step_of(each) is None for each in zip(*map(numbers_in, column)))
            operands = {
                each for each in zip(*(statement.reads for statement in column)) if len(set(each)) > 1
            }
            count += sum(self.is_from_before(each[-1]) for each in operands)
        return count

    def is_worthwhile(self, hints: Hints) -> bool:
        """The user's own loops and those over layers are. Others must be long and regular."""
        columns = self.columns
        items = [column for column in columns if column[0].form == "item"]
        if len(items) == len(columns) or any(
            self.search.last_read.get(x[-1].targets[0], 0) >= self.end for x in items
        ):
            return False
        steps = [(step_of([Literal(x.index) for x in column]), column[0]) for column in items]
        if any(step is None or (abs(step) > 1 and self.count < 3) for step, _ in steps):
            return False
        visits_layers = any(step and not first.reads for step, first in steps)
        if visits_layers or any(column[0].site in hints.in_loops for column in columns):
            return self._listed() <= MAX_LISTED
        are_copies = all(column[0].reads == column[1].reads for column in columns) and not items
        are_copies &= all(step_of(each) == 0 for column in columns for each in zip(*map(numbers_in, column)))
        return self.count >= (3 if self.period > 1 else 4) and not self._listed() and not are_copies


def _key(statement: Statement, writes: Counter[Local]) -> Hashable:
    if statement.is_compound or any(writes[each] > 1 for each in statement.targets):
        return statement
    parts = [
        Local if isinstance(x, Local) else (x.name, x.omitted_at) if isinstance(x, Literal) else x
        for x in statement.own_parts
    ]
    return statement.form, statement.span, len(statement.targets), *map(len, statement.items), *parts


class Search:
    """A search for repeats in `statements`. `used_later` are variables that something else reads."""

    def __init__(self, statements: Sequence[Statement], used_later: Sequence[Local]) -> None:
        self.statements, self._pinned = list(statements), set(used_later)
        writes, numbers = Counter(x for each in walk(statements) for x in each.targets), dict[Hashable, int]()
        self._keys = [numbers.setdefault(_key(each, writes), len(numbers)) for each in statements]
        self._occurrences: dict[int, list[int]] = defaultdict(list)
        self.places: dict[Local, Place] = {}
        self.last_read = dict.fromkeys(used_later, len(statements))
        for at, statement in enumerate(statements):
            self._occurrences[self._keys[at]].append(at)
            self.places |= {local: (at, slot) for slot, local in enumerate(statement.targets)}
            for local in (local for each in walk([statement]) for local in each.reads):
                self.last_read[local] = max(at, self.last_read.get(local, 0))

    def first_repeat(self, hints: Hints) -> Repeat | None:
        """The longest of those that start first."""
        for start, key in enumerate(self._keys):
            later = self._occurrences[key] = self._occurrences[key][1:]
            best = None
            for period in (at - start for at in later[:MAX_PERIODS_TRIED] if at - start <= MAX_PERIOD):
                if best and period % best.period == 0 and start + period < best.end:
                    continue
                found = self._longest(start, period)
                if found.count > 1 and (best is None or found.end > best.end) and found.is_worthwhile(hints):
                    best = found
            if best:
                return best
        return None

    def _longest(self, start: int, period: int) -> Repeat:
        count, first = 1, self._keys[start : start + period]
        while self._keys[(at := start + count * period) : at + period] == first and self._fits(
            start, period, count
        ):
            count += 1
        while True:
            # A value that is needed from every round is gathered in a list. Any other ends the loop.
            found = Repeat(self, start, period, count)
            stuck = [
                rounds[0]
                for targets, rounds in found.escaping()
                if len(rounds) < count - 1 or not self._pinned.isdisjoint(targets[:-1])
            ]
            if not stuck:
                return found
            count = min(stuck) + 1

    def _fits(self, start: int, period: int, round: int) -> bool:
        """Whether this round takes its operands from where the one before does."""
        starts: dict[Place, Local] = {}
        begun = start + round * period
        for at in range(begun, begun + period):
            for old, new in zip(self.statements[at - period].reads, self.statements[at].reads):
                place, earlier = self.places.get(new, _OUTSIDE), self.places.get(old, _OUTSIDE)
                if place[0] < start:
                    is_alike = earlier[0] < start
                elif place[0] < begun - period or (
                    place[0] < begun and self.statements[place[0]].form == "item"
                ):
                    is_alike = False
                elif round == 1 and place[0] < begun:  # It is carried, and `old` starts it off.
                    is_alike = earlier[0] < start and starts.setdefault(place, old) is old
                else:
                    is_alike = earlier == (place[0] - period, place[1])
                if not is_alike:
                    return False
        return True
