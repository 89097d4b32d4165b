"""`Flow`: the data-flow analysis of a run's source, as diagnoses query it.

Its rules, one for each kind of syntax, are in `variables`, `functions`, `objects` and `containers`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ..replay import Log, Site
from . import call_targets, containers, functions, objects, variables
from .caching import per_log
from .libraries import PARSING, option_name
from .refs import Frame, Ref
from .syntax import callee_name, constant_of
from .walk import Rules, Walker

_RULES: Rules = {**variables.RULES, **functions.RULES, **objects.RULES, **containers.RULES}


class Flow(Walker):
    """A `Walker` with all the rules, and with queries about calls, fields and variables."""

    def __init__(self, log: Log) -> None:
        super().__init__(log, _RULES)

    def ref_at(self, site: Site | None) -> Ref | None:
        """The user's expression at `site`, in the call that its callers tell of."""
        stack = [each for each in site.outwards() if not each.in_library] if site else []
        ref = None
        for each in reversed(stack):
            node = self.sources.expression(each)
            ref = None if node is None else self._reached_from(ref, node)
        return ref

    def _reached_from(self, caller: Ref | None, node: ast.AST) -> Ref:
        function = self.program.scope_of(node)
        if caller is None:
            return Ref(node)
        if self.program.scope_of(caller.node) is function:  # a comprehension
            return caller.at(node)
        frames = self.frames_of(caller)
        return Ref(node, next((frame for frame in frames if frame.function is function), None))

    # Calls

    def callees(self, function: Ref) -> list[Frame]:
        return call_targets.callees(self, function, None)

    def frames_of(self, call: Ref) -> list[Frame]:
        return call_targets.frames_of(self, call)

    def callers(self, function: ast.AST | None) -> list[Frame]:
        """Each call of `function` that the source or the run shows."""
        return functions.callers(self, function)

    def class_of(self, ref: Ref) -> ast.ClassDef | None:
        return call_targets.class_of(self, ref)

    # Objects and variables

    def fields(self, ref: Ref) -> list[str]:
        """The attributes or keys that the source gives to the value of `ref`."""
        names = [name for maker in self.makers(ref) for name in self._fields_given_by(maker)]
        return [name for name in names if isinstance(name, str)]

    def _fields_given_by(self, maker: Ref) -> Iterable[object]:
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
        for scope in dict.fromkeys([own, program.module_of(ref.node) or own]):
            for name in program.names_in(scope):
                bindings = [x for x in program.bindings(scope, name) if isinstance(x, ast.Name | ast.arg)]
                if scope is own:
                    bindings = [x for x in bindings if isinstance(x, ast.arg) or x.lineno < ref.node.lineno]
                if bindings and name not in found:
                    found[name] = Ref(bindings[-1], ref.frame if scope is own else None)
        return found


flow_of = per_log(Flow)
