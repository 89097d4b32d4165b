"""Walking back from an expression to all that flows into it.

One step back is a rule for each kind of syntax, in `variables`, `functions`, `objects` and `containers`.
"""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

from ..replay import Log, Site
from . import containers, functions, objects, variables
from .caching import per_log
from .libraries import PARSING, option_name
from .numbers import evaluate
from .program import Program
from .refs import EACH, Frame, Path, Ref, Step, Visit
from .syntax import callee_name, constant_of

MAX_VISITS = 3000
MAX_COPIES = 200
MAX_PATH = 6
MAX_NESTING = 40  # of steps that need other steps to be worked out

_RULES: dict[type, Callable[[Flow, Ref], Iterator[Step]]] = {
    **variables.RULES,
    **functions.RULES,
    **objects.RULES,
    **containers.RULES,
}


class Flow:
    def __init__(self, log: Log) -> None:
        self.sources, self.program = log.sources, Program(log.sources)
        self.block_calls = [call for call in log.calls.values() if call.block.method]  # of the user's blocks
        self._steps: dict[Ref, list[Step]] = {}
        self._nesting = 0

    def ref_at(self, site: Site | None) -> Ref | None:
        """The user's expression at `site`, in the call that its callers tell of."""
        stack = [each for each in site.outwards() if not each.in_library] if site else []
        ref = None
        for each in reversed(stack):
            node = self.sources.expression(each)
            ref = None if node is None else self._reached_from(ref, node)
        return ref

    def _reached_from(self, caller: Ref | None, node: Any) -> Ref:
        function = self.program.scope_of(node)
        if caller is None:
            return Ref(node)
        if self.program.scope_of(caller.node) is function:  # a comprehension
            return caller.at(node)
        frames = self.frames_of(caller)
        return Ref(node, next((frame for frame in frames if frame.function is function), None))

    # Walking

    def steps(self, ref: Ref) -> list[Step]:
        """What flows directly into `ref`."""
        if ref in self._steps:
            return self._steps[ref]
        self._steps[ref] = []  # A value that is defined by itself has nothing behind it.
        if len(ref.path) <= MAX_PATH and self._nesting <= MAX_NESTING:
            rule = _RULES.get(type(ref.node), containers.operands)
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

    # Calls

    def callees(self, function: Ref, call: Ref | None) -> list[Frame]:
        """The user's functions that calling the value of `function` runs."""
        return functions.callees(self, function, call)

    def frames_of(self, call: Ref) -> list[Frame]:
        """The user's functions that `call` runs; none for other syntax."""
        return self.callees(call.at(call.node.func), call) if isinstance(call.node, ast.Call) else []

    def callers(self, function: Any) -> list[Frame]:
        """Each call of `function` that the source or the run shows."""
        return functions.callers(self, function)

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

    # Objects and containers

    def class_of(self, ref: Ref) -> ast.ClassDef | None:
        """The user's class that `ref` calls, if it does."""
        makers = self.makers(ref.at(ref.node.func)) if isinstance(ref.node, ast.Call) else []
        return next((x.node for x in makers if isinstance(x.node, ast.ClassDef) and not x.path), None)

    def selector(self, index: Ref) -> Any:
        """The step of a path that subscripting with `index` takes."""
        key = evaluate(self, index)
        if type(key) is int:
            return key
        return ("key", key) if type(key) is str else EACH

    def has_key(self, ref: Ref, key: str) -> bool:
        return self.is_written_out(ref.at(ref.node, ("key", key)))

    def fields(self, ref: Ref) -> list[str]:
        """The attributes or keys that the source gives to the value of `ref`."""
        names = [name for maker in self.makers(ref) for name in self._fields_given_by(maker)]
        return [name for name in names if isinstance(name, str)]

    def _fields_given_by(self, maker: Ref) -> Iterable[Any]:
        node = maker.node
        if isinstance(node, ast.Module):
            return self.program.names_in(node)
        if isinstance(node, ast.Dict):
            return map(constant_of, node.keys)
        if cls := node if isinstance(node, ast.ClassDef) else self.class_of(maker):
            return self.program.members(cls)
        if callee_name(node) in PARSING:
            return map(option_name, self.program.calls_of("add_argument"))
        return [each.arg for each in node.keywords] if isinstance(node, ast.Call) else []

    def variables_at(self, ref: Ref) -> dict[str, Ref]:
        """The variables that could be written in the place of `ref`, each by the binding that it sees."""
        program, found = self.program, {}
        own = program.scope_of(ref.node)
        for scope in dict.fromkeys([own, program.module_of(ref.node)]):
            for name in program.names_in(scope):
                bindings = [x for x in program.bindings(scope, name) if isinstance(x, ast.Name | ast.arg)]
                if scope is own:
                    bindings = [x for x in bindings if isinstance(x, ast.arg) or x.lineno < ref.node.lineno]
                if bindings and name not in found:
                    found[name] = Ref(bindings[-1], ref.frame if scope is own else None)
        return found


flow_of = per_log(Flow)
