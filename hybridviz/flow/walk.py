"""One step back from an expression, and the slice that repeating it gives."""

from __future__ import annotations

import ast
import weakref
from collections import deque
from collections.abc import Container, Iterable, Iterator
from typing import Any

from ..replay import Log, Site
from .libraries import argument, option_name, positional, through_library
from .numbers import evaluate
from .program import Program, callee_name, start_of
from .refs import EACH, Frame, Function, Path, Ref, Visit

MAX_VISITS = 3000
MAX_PATH = 6
MAX_FRAMES = 8
_CALLED = ("__call__", "hybrid_forward", "forward")
_GROWING = {"append": (), "add": (), "insert": (), "extend": (EACH,)}
_CHANGING = frozenset({*_GROWING, "update", "bind", "cast", "reshape", "forward", "forward_backward"})

# A value that flows in, and whether it is the same value rather than an operand.
Step = tuple[Ref, bool]


class Flow:
    def __init__(self, log: Log) -> None:
        self.sources, self.program = log.sources, Program(log.sources)
        self._calls = [call for call in log.calls.values() if call.block.method]
        self._steps: dict[Ref, list[Step]] = {}
        self._depth = 0

    # Where to begin

    def ref_at(self, site: Site | None) -> Ref | None:
        """The user's expression at `site`, in the call that its callers tell of."""
        chain = [x for x in site.outwards() if not x.in_library] if site else []
        ref = None
        for each in reversed(chain):
            if (node := self.sources.expression(each)) is None:
                ref = None
                continue
            function = self.program.scope_of(node)
            if ref and self.program.scope_of(ref.node) is function:  # a comprehension
                ref = ref.at(node)
                continue
            called = (
                self.callees(ref.at(ref.node.func), ref) if ref and isinstance(ref.node, ast.Call) else []
            )
            frame = next((x for x in called if x.function is function), None)
            ref = Ref(node, frame)
        return ref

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
        while stack and len(found) < 200:
            fresh = [each for each, same in self.steps(stack.pop()) if same and each not in found]
            found.update(dict.fromkeys(fresh))
            stack += reversed(fresh)
        return list(found)

    def makers(self, ref: Ref) -> list[Ref]:
        """The expressions that make the value of `ref`, rather than pass it on."""
        return [each for each in self.copies(ref) if not any(same for _, same in self.steps(each))]

    def steps(self, ref: Ref) -> list[Step]:
        if (found := self._steps.get(ref)) is None:
            self._steps[ref] = []  # A value that is defined by itself has nothing behind it.
            handler = getattr(self, "_" + type(ref.node).__name__, self._operands)
            is_lost = len(ref.path) > MAX_PATH or self._depth > 40
            self._depth += 1
            try:
                found = self._steps[ref] = [] if is_lost else [x for x in handler(ref) if x[0] is not None]
            finally:
                self._depth -= 1
        return found

    def selector(self, ref: Ref) -> Any:
        key = evaluate(self, ref)
        return key if type(key) is int else ("key", key) if type(key) is str else EACH

    def variables_at(self, ref: Ref) -> dict[str, Ref]:
        """The variables that could be written in the place of `ref`, each by the binding that it would see."""
        found: dict[str, Ref] = {}
        own = self.program.scope_of(ref.node)
        for scope in dict.fromkeys([own, list(self.program.around(ref.node))[-1]]):
            for name in self.program.names_in(scope):
                bindings = [
                    x for x in self.program.bindings(scope, name) if isinstance(x, ast.Name | ast.arg)
                ]
                if reaching := [
                    x
                    for x in bindings
                    if scope is not own or x.lineno < ref.node.lineno or isinstance(x, ast.arg)
                ]:
                    found.setdefault(name, Ref(reaching[-1], ref.frame if scope is own else None))
        return found

    def fields(self, ref: Ref) -> list[str]:
        """The attributes or keys that the source gives to the value of `ref`."""
        found: list[Any] = []
        for maker in self.makers(ref):
            node = maker.node
            if isinstance(node, ast.Module):
                found += self.program.names_in(node)
            elif isinstance(node, ast.Dict):
                found += [getattr(key, "value", None) for key in node.keys]
            elif cls := node if isinstance(node, ast.ClassDef) else self.class_of(maker):
                found += self.program.members(cls)
            elif callee_name(node) in ("parse_args", "parse_known_args"):
                found += map(option_name, self.program.calls["add_argument"])
            elif isinstance(node, ast.Call):
                found += [each.arg for each in node.keywords]
        return [each for each in found if isinstance(each, str)]

    # Names

    def _Name(self, ref: Ref) -> Iterator[Step]:
        if _is_stored(ref.node) and not isinstance(self.sources.parent(ref.node), ast.AugAssign):
            yield from self._bound(ref, ref.node)
            return
        scope, bindings = self.program.lookup(ref.node)
        use, frame = ref.node, ref.frame
        while frame and isinstance(frame.function, ast.comprehension):
            if frame.given and frame.function.target in bindings:
                yield Ref(frame.given[0].node, frame.given[0].frame, frame.given[0].path + ref.path), True
                return
            frame = frame.call and frame.call.frame
        if scope is not self.program.scope_of(use):
            frame = next((x for x in ref.frames() if x.function is scope), None)
            calls = [x.call.node for x in ref.frames() if x.call]
            use = next((x for x in calls if self.program.scope_of(x) is scope), None)
        if not bindings:
            yield from self._imported_by_star(ref)
        yield from self._variable(Ref(ref.node, frame, ref.path), scope, ref.node.id, bindings, use)

    def _variable(self, ref: Ref, scope: Any, name: str, bindings: list[Any], use: Any) -> Iterator[Step]:
        reaching = self.program.reaching(bindings, use) if bindings else []
        since = min(map(start_of, reaching), default=(0, 0))
        uses = [
            x
            for x in self.program.names_in(scope).get(name, ())
            if isinstance(getattr(x, "ctx", 0), ast.Load)
        ]
        earlier = [x for x in uses if since < start_of(x) and (use is None or start_of(x) < start_of(use))]
        changes = [step for each in reversed(earlier) for step in self._changed(ref, each)]
        yield from changes
        if not (ref.path and isinstance(ref.path[0], tuple) and any(same for _, same in changes)):
            for binding in reaching:
                yield from self._bound(ref, binding)

    def _changed(self, ref: Ref, holder: Any) -> Iterator[Step]:
        """`holder` names an object. What the syntax around it puts into that object."""
        outer, path = self.sources.parent(holder), ref.path
        call = self.sources.parent(outer) if outer else None
        if isinstance(getattr(outer, "ctx", None), ast.Store) and getattr(outer, "value", None) is holder:
            key = (
                ("attr", outer.attr)
                if isinstance(outer, ast.Attribute)
                else self.selector(ref.at(outer.slice))
            )  # type: ignore[union-attr]
            is_field = bool(path) and isinstance(key, tuple) and isinstance(path[0], tuple)
            if not is_field or key[1] == path[0][1]:
                yield from (
                    (x, is_field) for x, _ in self._bound(Ref(holder, ref.frame, path[1:] * is_field), outer)
                )
        elif (
            isinstance(call, ast.Call)
            and call.func is outer
            and isinstance(self.sources.parent(call), ast.Expr)
        ):
            name = callee_name(call)
            if name in _GROWING and path and not isinstance(path[0], tuple):
                yield from (
                    (ref.at(x, *_GROWING[name], *path[1:]), True) for x in call.args if name != "insert"
                )
            elif name == "update" and path and isinstance(path[0], tuple):
                given = argument(call, None, path[0][1])
                if given or any(self._has_key(ref.at(x), path[0][1]) for x in call.args):
                    yield (ref.at(given, *path[1:]) if given else ref.at(call.args[0], *path)), True
            elif name in _CHANGING and not (path and isinstance(path[0], tuple) and name in _GROWING):
                yield ref.at(call), False

    def _bound(self, ref: Ref, target: Any) -> Iterator[Step]:
        """What the statement around `target` gives it."""
        path, outer = ref.path, self.sources.parent(target)
        if isinstance(target, ast.FunctionDef | ast.ClassDef | ast.alias | ast.arg):
            yield ref.at(target, *path), True
            return
        while isinstance(outer, ast.Tuple | ast.List | ast.Starred):
            if not isinstance(outer, ast.Starred):
                index = outer.elts.index(target)
                if isinstance(target, ast.Starred):
                    path = (index + path[0], *path[1:]) if path and type(path[0]) is int else path
                else:
                    is_after_star = any(isinstance(each, ast.Starred) for each in outer.elts[:index])
                    path = (index - len(outer.elts) * is_after_star, *path)
            target, outer = outer, self.sources.parent(outer)
        if isinstance(outer, ast.For | ast.comprehension):
            yield ref.at(outer.iter, EACH, *path), True
        elif isinstance(outer, ast.AugAssign):
            yield ref.at(outer), True
        elif value := getattr(outer, "value", None) or getattr(outer, "context_expr", None):
            yield ref.at(value, *path), True

    def _AugAssign(self, ref: Ref) -> Iterator[Step]:
        yield from ((ref.at(each), False) for each in (ref.node.target, ref.node.value))

    def _alias(self, ref: Ref) -> Iterator[Step]:
        alias, statement = ref.node, self.sources.parent(ref.node)
        if not isinstance(statement, ast.ImportFrom):
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            yield from (
                (Ref(tree, None, ref.path), True) for tree in [self.program.module(name, alias)] if tree
            )
            return
        package = statement.module or ""
        if tree := self.program.module(f"{package}.{alias.name}".lstrip("."), alias, statement.level):
            yield Ref(tree, None, ref.path), True
        elif tree := self.program.module(package, alias, statement.level):
            yield Ref(tree, None, (("attr", alias.name), *ref.path)), True

    def _imported_by_star(self, ref: Ref) -> Iterator[Step]:
        for alias in self.program.names_in(list(self.program.around(ref.node))[-1]).get("*", ()):
            statement: Any = self.sources.parent(alias)
            if tree := self.program.module(statement.module or "", alias, statement.level):
                yield Ref(tree, None, (("attr", ref.node.id), *ref.path)), True

    def _Module(self, ref: Ref) -> Iterator[Step]:
        if ref.path and isinstance(ref.path[0], tuple):
            name = ref.path[0][1]
            bindings = self.program.bindings(ref.node, name)[-1:]
            yield from self._variable(Ref(ref.node, None, ref.path[1:]), ref.node, name, bindings, None)

    # Functions

    def _arg(self, ref: Ref) -> Iterator[Step]:
        function = self.sources.parent(self.sources.parent(ref.node))  # type: ignore[arg-type]
        is_known = ref.frame and ref.frame.function is function and (ref.frame.call or ref.frame.this)
        frames = [ref.frame] if is_known and ref.frame else self.callers(function)
        if self._is_receiver(function, ref.node):
            this = [frame.this for frame in frames if frame.this]
            cls = Ref(self.sources.parent(function))  # type: ignore[arg-type]
            yield from ((Ref(each.node, each.frame, ref.path), True) for each in dict.fromkeys(this or [cls]))
            return
        if is_known and not frames[0].call:
            frames = [x for x in self.callers(function) if x.this in (None, frames[0].this)]
        for frame in frames:
            if found := self._passed(frame, ref.node, ref.path):
                yield found, True
            elif ref.node is function.args.vararg and frame.call and frame.given is None:
                skipped = len(function.args.args) - self._is_method(function)
                yield from ((frame.call.at(each), False) for each in frame.call.node.args[skipped:])

    def _is_receiver(self, function: Any, parameter: ast.arg) -> bool:
        return self._is_method(function) and function.args.args[:1] == [parameter]

    def _is_method(self, function: Any) -> bool:
        is_static = "staticmethod" in map(ast.unparse, getattr(function, "decorator_list", ()))
        return isinstance(self.sources.parent(function), ast.ClassDef) and not is_static

    def _passed(self, frame: Frame, parameter: ast.arg, path: Path) -> Ref | None:
        function, call = frame.function, frame.call
        listed = function.args
        ordered = [*listed.posonlyargs, *listed.args]
        hidden = self._is_method(function) + (getattr(function, "name", "") == "hybrid_forward")
        index = ordered.index(parameter) - hidden if parameter in ordered else None
        if frame.given is not None:
            given = frame.given[index] if index is not None and 0 <= index < len(frame.given) else None
            if given:
                return Ref(given.node, given.frame, given.path + path)
        elif call and isinstance(call.node, ast.Call):
            if parameter is listed.vararg and path and type(path[0]) is int:
                return positional(call, len(ordered) - hidden + path[0], *path[1:])
            key = path[0][1] if parameter is listed.kwarg and path and isinstance(path[0], tuple) else None
            if named := argument(call.node, None, key or parameter.arg):
                return call.at(named, *path[bool(key) :])
            if index is not None and index >= 0 and (found := positional(call, index, *path)):
                return found
            for each in (x.value for x in call.node.keywords if x.arg is None):
                if self._has_key(call.at(each), parameter.arg):
                    return call.at(each, ("key", parameter.arg), *path)
        defaults = dict(zip(ordered[::-1], listed.defaults[::-1])) | dict(
            zip(listed.kwonlyargs, listed.kw_defaults)
        )
        return Ref(default, None, path) if (default := defaults.get(parameter)) else None

    def _has_key(self, ref: Ref, key: str) -> bool:
        return any(not each.path for each in self.makers(ref.at(ref.node, ("key", key))))

    def callers(self, function: Any) -> list[Frame]:
        """Each call of `function` that the source or the run shows."""
        name, owner = getattr(function, "name", ""), self.sources.parent(function)
        if any(name and name in ast.unparse(each) for each in self.program.calls.get("BucketingModule", ())):
            keys = [argument(each, None, "bucket_key") for each in self.program.calls["DataBatch"]]
            return [Frame(function, Ref(each), None, (Ref(each),)) for each in keys if each]
        calls = list(self.program.calls.get(name, ()))
        if name == "__init__" and isinstance(owner, ast.ClassDef):
            calls += self.program.calls.get(owner.name, ())
        if name in _CALLED:
            ran = [x for x in self._calls if x.block.cls == getattr(owner, "name", "")]
            calls += [node for x in ran if isinstance(node := self.sources.expression(x.site), ast.Call)]
        found = [x for call in dict.fromkeys(calls) for x in self.callees(Ref(call.func), Ref(call))]
        return [frame for frame in found if frame.function is function][:8] or self._in_a_row(function)

    def _in_a_row(self, function: Any) -> list[Frame]:
        """A block in a Sequential is given what the block before it returns."""
        frames = []
        name = (
            getattr(self.sources.parent(function), "name", "")
            if getattr(function, "name", "") in _CALLED
            else ""
        )
        for call in [x for x in self._calls if x.block.cls == name and x.parent and x.block.key.isdigit()][
            :4
        ]:
            members = call.parent.block.members if call.parent else []
            before = members[: members.index(call.block)][-1:] if call.block in members else []
            method = self.sources.expression(getattr(before[0], "method", None)) if before else None
            if method := self.sources.enclosing(method, ast.FunctionDef):
                frames += [Frame(function, each, None, (each,)) for each in self.results(Frame(method), ())]
        return frames

    def callees(self, function: Ref, call: Ref | None) -> list[Frame]:
        """The user's functions that calling the value of `function` runs."""
        call = call and call.whole
        if call and len(list(call.frames())) >= MAX_FRAMES:
            return []
        found = []
        for maker in self.makers(function.whole):
            node, path = maker.node, maker.path
            if isinstance(node, ast.FunctionDef | ast.Lambda) and not path:
                found.append(Frame(node, call, maker.frame.this if maker.frame else None))
            elif isinstance(node, ast.ClassDef) and not path:
                found += [Frame(each, call, call) for each in self._methods(node, "__init__")]
            elif not path and (cls := self.class_of(maker)):
                found += [Frame(each, call, maker) for each in self._methods(cls, *_CALLED)]
        return found

    def results(self, frame: Frame, path: Path) -> Iterator[Ref]:
        if isinstance(frame.function, ast.Lambda):
            yield Ref(frame.function.body, frame, path)
            return
        for node in self.program.inside(frame.function):
            if isinstance(node, ast.Return | ast.YieldFrom) and node.value:
                yield Ref(node.value, frame, path)
            elif isinstance(node, ast.Yield) and node.value:
                yield Ref(node.value, frame, path[1:])

    def _Call(self, ref: Ref) -> Iterator[Step]:
        call = ref.node
        if cls := self.class_of(ref):
            yield from self._part_of_object(ref, cls)
        elif frames := self.callees(ref.at(call.func), ref):
            yield from ((each, True) for frame in frames for each in self.results(frame, ref.path))
        elif found := through_library(self, ref):
            yield from ((each, True) for each in found[0] if each)
            yield from ((ref.at(each), False) for each in found[1])
        else:
            target = call.func.value if isinstance(call.func, ast.Attribute) else call.func
            given = [*call.args, *(each.value for each in call.keywords)]
            is_member = isinstance(call.func, ast.Attribute) and any(
                not each.path for each in self.makers(ref.at(call.func))
            )
            yield from ((ref.at(each), False) for each in (call.func if is_member else target, *given))

    # Objects

    def class_of(self, ref: Ref) -> ast.ClassDef | None:
        makers = self.makers(ref.at(ref.node.func)) if isinstance(ref.node, ast.Call) else []
        return next((x.node for x in makers if isinstance(x.node, ast.ClassDef) and not x.path), None)

    def _lineage_of_class(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        found = [cls]
        for each in found:
            makers = [x.node for base in each.bases for x in self.makers(Ref(base))]
            found += [x for x in makers if isinstance(x, ast.ClassDef) and x not in found]
        return found

    def _methods(self, cls: ast.ClassDef, *names: str) -> list[Function]:
        members = (
            x
            for each in self._lineage_of_class(cls)
            for name in names
            for x in self.program.members(each).get(name, ())
        )
        return [x for x in members if isinstance(x, ast.FunctionDef)][:1]

    def _ClassDef(self, ref: Ref) -> Iterator[Step]:
        if ref.path:
            yield from self._part_of_object(ref, ref.node)

    def _part_of_object(self, ref: Ref, cls: ast.ClassDef) -> Iterator[Step]:
        this = ref.whole if isinstance(ref.node, ast.Call) else None
        head = ref.path[0] if ref.path else None
        if isinstance(head, tuple):
            yield from self._attribute(ref, cls, this, head[1])
        elif head is not None:
            for method in self._methods(cls, "__getitem__", "next", "__next__", "__iter__"):
                path = ref.path if getattr(method, "name", "") == "__iter__" else ref.path[1:]
                yield from ((each, True) for each in self.results(Frame(method, None, this, ()), path))
        elif this:
            yield from (
                (ref.at(x), False) for x in (*ref.node.args, *(each.value for each in ref.node.keywords))
            )
            for each in self._lineage_of_class(cls):
                stored = [
                    name for name, nodes in self.program.members(each).items() if any(map(_is_stored, nodes))
                ]
                yield from ((ref.at(ref.node, ("attr", name)), False) for name in stored)

    def _attribute(self, ref: Ref, cls: ast.ClassDef, this: Ref | None, name: str) -> Iterator[Step]:
        rest, classes = ref.path[1:], self._lineage_of_class(cls)
        fields = [x.target.id for c in classes[::-1] for x in c.body if isinstance(x, ast.AnnAssign)]  # type: ignore[union-attr]
        if this and name in fields and not self._methods(cls, "__init__"):
            given = argument(ref.node, None, name)
            if found := (ref.at(given, *rest) if given else positional(ref, fields.index(name), *rest)):
                yield found, True
                return
        for owner in classes:
            nodes = self.program.members(owner).get(name, [])
            for node in nodes:
                method = self.sources.enclosing(node, ast.FunctionDef)
                is_built = method is not None and method.name == "__init__" and owner is cls
                frame = (
                    Frame(method, this if is_built else None, this)
                    if method and self.program.holds(owner, method)
                    else None
                )
                if (
                    node is method
                    and frame
                    and any("property" in ast.unparse(x) for x in node.decorator_list)
                ):
                    yield from ((each, True) for each in self.results(frame, rest))
                elif node is method:
                    yield Ref(node, frame, rest), True
                elif _is_stored(node):
                    yield from self._bound(Ref(node, frame, rest), node)
                else:
                    yield from self._changed(Ref(node, frame, rest), node)
            if any(_is_stored(node) or isinstance(node, ast.FunctionDef) for node in nodes):
                return

    def _Attribute(self, ref: Ref) -> Iterator[Step]:
        part = ref.at(ref.node.value, ("attr", ref.node.attr), *ref.path)
        if ref.node.attr in ("shape", "size", "T", "ndim", "dtype") and not self._has_attribute(part):
            yield ref.at(ref.node.value), False
        else:
            yield part, True

    def _has_attribute(self, part: Ref) -> bool:
        return any(part.path[0] not in each.path for each in self.makers(part))

    # Containers

    def _Subscript(self, ref: Ref) -> Iterator[Step]:
        node = ref.node
        is_range = isinstance(node.slice, ast.Slice)
        key = () if is_range else (self.selector(ref.at(node.slice)),)
        part = ref.at(node.value, *key, *ref.path)
        is_found = not isinstance(node.slice, ast.Tuple) and (
            ref.path or any(len(each.path) < len(part.path) for each in self.makers(part))
        )
        yield (part, True) if is_found else (ref.at(node.value), False)
        if not isinstance(node.slice, ast.Constant):
            yield ref.at(node.slice), False

    def _Tuple(self, ref: Ref) -> Iterator[Step]:
        head, rest = (ref.path[0], ref.path[1:]) if ref.path else (None, ())
        if type(head) is int:
            yield from ((each, True) for each in [positional(ref, head, *rest)] if each)
        elif head == EACH:
            for each in ref.node.elts:
                yield (
                    (ref.at(each.value, *ref.path) if isinstance(each, ast.Starred) else ref.at(each, *rest)),
                    True,
                )
        elif head is None:
            yield from self._operands(ref)

    _List = _Set = _Tuple

    def _Dict(self, ref: Ref) -> Iterator[Step]:
        head, rest = (ref.path[0], ref.path[1:]) if ref.path else (None, ())
        for key, value in reversed(list(zip(ref.node.keys, ref.node.values))):
            if not isinstance(head, tuple):
                yield (ref.at(value, *rest), head is not None)
            elif (
                self._has_key(ref.at(value), head[1])
                if key is None
                else evaluate(self, ref.at(key)) == head[1]
            ):
                yield (ref.at(value, *ref.path) if key is None else ref.at(value, *rest)), True
                return

    def _ListComp(self, ref: Ref) -> Iterator[Step]:
        if ref.path and isinstance(ref.path[0], tuple):
            return
        frame, (clause, *more) = ref.frame, ref.node.generators
        if ref.path and type(ref.path[0]) is int and not more and not clause.ifs:  # one turn of the loop
            frame = Frame(clause, ref.whole, frame and frame.this, (ref.at(clause.iter, ref.path[0]),))
        yield Ref(ref.node.elt, frame, ref.path[1:]), bool(ref.path)
        if not ref.path:
            yield from ((ref.at(each.iter), False) for each in ref.node.generators)

    _GeneratorExp = _SetComp = _ListComp

    def _DictComp(self, ref: Ref) -> Iterator[Step]:
        yield ref.at(ref.node.value, *ref.path[1:]), bool(ref.path)

    def _IfExp(self, ref: Ref) -> Iterator[Step]:
        test = evaluate(self, ref.at(ref.node.test))
        arms = [ref.node.body, ref.node.orelse]
        yield from ((ref.at(each, *ref.path), True) for each in (arms if test is None else [arms[not test]]))
        yield ref.at(ref.node.test), False

    def _BoolOp(self, ref: Ref) -> Iterator[Step]:
        yield from ((ref.at(each, *ref.path), True) for each in ref.node.values)

    def _FunctionDef(self, ref: Ref) -> Iterator[Step]:
        """A function that is passed as a value bears on the result through what it returns."""
        frame = Frame(ref.node, None, ref.frame and ref.frame.this, ())
        yield from ((each, False) for each in self.results(frame, ()))

    _Lambda = _FunctionDef

    def _operands(self, ref: Ref) -> Iterator[Step]:
        yield from ((ref.at(x), False) for x in ast.iter_child_nodes(ref.node) if isinstance(x, ast.expr))


def _is_stored(node: Any) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


_flows: weakref.WeakKeyDictionary[Log, tuple[int, Flow]] = weakref.WeakKeyDictionary()


def flow_of(log: Log) -> Flow:
    if log not in _flows or _flows[log][0] != log.count:
        _flows[log] = log.count, Flow(log)
    return _flows[log][1]
