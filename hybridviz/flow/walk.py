"""`Walker`: backward slicing of the user's source, given a rule for each kind of syntax."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from ..replay import Log
from .program import Program
from .refs import Frame, Path, Ref, Step, Visit

MAX_VISITS = 3000
MAX_COPIES = 200
MAX_PATH = 6
MAX_NESTING = 40  # of steps that need other steps to be worked out

Rule = Callable[["Walker", Ref], Iterator[Step]]  # one step back from an expression
Rules = Mapping[type[ast.AST], Rule]


class Walker:
    """Follows values backwards through the source of a run, and remembers each step."""

    def __init__(self, log: Log, rules: Rules) -> None:
        self.sources, self.program = log.sources, Program(log.sources)
        self.block_calls = [call for call in log.calls.values() if call.block.method]  # of the user's blocks
        self._rules = rules
        self._steps: dict[Ref, list[Step]] = {}
        self._nesting = 0

    def steps(self, ref: Ref) -> list[Step]:
        """What flows directly into `ref`."""
        if ref in self._steps:
            return self._steps[ref]
        self._steps[ref] = []  # A value that is defined by itself has nothing behind it.
        if len(ref.path) <= MAX_PATH and self._nesting <= MAX_NESTING:
            rule = self._rules.get(type(ref.node), operands)
            self._nesting += 1
            try:
                self._steps[ref] = list(rule(self, ref))
            finally:
                self._nesting -= 1
        return self._steps[ref]

    def slice(self, seeds: Iterable[Ref | None], avoid: Container[Ref] = ()) -> dict[Ref, Visit]:
        """All that flows into `seeds`, nearest first, unless it flows through one to `avoid`."""
        found: dict[Ref, Visit] = {}
        queue = deque(Visit(seed, None, 0) for seed in seeds if seed)
        while queue and len(found) < MAX_VISITS:
            visit = queue.popleft()
            if visit.ref not in found and visit.ref not in avoid:
                found[visit.ref] = visit
                steps = self.steps(visit.ref)
                queue.extendleft(Visit(ref, visit, visit.hops) for ref, same in reversed(steps) if same)
                queue.extend(Visit(ref, visit, visit.hops + 1) for ref, same in steps if not same)
        return found

    def copies(self, ref: Ref) -> list[Ref]:
        """`ref`, and each earlier expression that has the very same value."""
        found, stack = {ref: None}, [ref]
        while stack and len(found) < MAX_COPIES:
            fresh = [each for each, same in self.steps(stack.pop()) if same and each not in found]
            found.update(dict.fromkeys(fresh))
            stack += reversed(fresh)
        return list(found)

    def makers(self, ref: Ref) -> list[Ref]:
        """The expressions that make the value of `ref`, rather than pass it on."""
        return [each for each in self.copies(ref) if not self.is_passed_on(each)]

    def is_passed_on(self, ref: Ref) -> bool:
        return any(same for _, same in self.steps(ref))

    def is_made_here(self, ref: Ref) -> bool:
        return self.makers(ref) == [ref]

    def is_written_out(self, part: Ref) -> bool:
        """Whether the source has an expression for the very part of a value that `part` means."""
        return any(not each.path for each in self.makers(part))

    def has_key(self, ref: Ref, key: str) -> bool:
        return self.is_written_out(ref.at(ref.node, ("key", key)))

    def results(self, frame: Frame, path: Path) -> Iterator[Ref]:
        """The part `path` of what the function returns or yields."""
        if isinstance(frame.function, ast.Lambda):
            yield Ref(frame.function.body, frame, path)
            return
        for node in self.program.inside(frame.function):
            if isinstance(node, ast.Return | ast.YieldFrom) and node.value:
                yield Ref(node.value, frame, path)
            elif isinstance(node, ast.Yield) and node.value:
                yield Ref(node.value, frame, path[1:])


def operands(flow: Walker, ref: Ref) -> Iterator[Step]:
    """The rule for all syntax that has none of its own."""
    yield from ((ref.at(x), False) for x in ast.iter_child_nodes(ref.node) if isinstance(x, ast.expr))
