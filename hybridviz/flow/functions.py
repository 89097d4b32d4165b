"""Flow rules for functions: from a call to its result, and from a parameter to its argument."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .call_targets import CALLED, class_of, frames_of
from .libraries import argument, positional, through_library
from .objects import part_of_object
from .refs import Frame, Path, Ref, Step, field_of
from .syntax import FUNCTIONS, Function, arguments_in, defaults_in, defined_name, ordered_parameters
from .walk import Rules, Walker

MAX_CALLERS = 8
MAX_SEQUENTIAL_CALLS = 4


# From a call to the function


def _call(flow: Walker, ref: Ref) -> Iterator[Step]:
    if cls := class_of(flow, ref):
        yield from part_of_object(flow, ref, cls)
    elif frames := frames_of(flow, ref):
        yield from ((each, True) for frame in frames for each in flow.results(frame, ref.path))
    elif origin := through_library(flow, ref):
        yield from ((each, True) for each in origin.same if each)
        yield from ((ref.at(each), False) for each in origin.operands)
    else:
        yield from ((ref.at(each), False) for each in (_subject(flow, ref), *arguments_in(ref.node)))


def _subject(flow: Walker, call: Ref) -> ast.expr:
    """What an unknown call works on besides its arguments: `x` in `x.sum()`, but all of `self.dense`."""
    function: ast.expr = call.node.func
    if isinstance(function, ast.Attribute) and not flow.is_written_out(call.at(function)):
        return function.value
    return function


def _function_as_value(flow: Walker, ref: Ref) -> Iterator[Step]:
    """A function that is passed as a value bears on the result through what it returns."""
    yield from ((each, False) for each in flow.results(Frame(ref.node, None, ref.this, ()), ()))


# From a function to its calls


def callers(flow: Walker, function: ast.AST | None) -> list[Frame]:
    if _builds_buckets(flow, function):
        keys = [argument(batch, None, "bucket_key") for batch in flow.program.calls_of("DataBatch")]
        return [Frame(function, Ref(key), None, (Ref(key),)) for key in keys if key]
    frames = [frame for call in _possible_calls(flow, function) for frame in frames_of(flow, Ref(call))]
    own = [frame for frame in frames if frame.function is function]
    return own[:MAX_CALLERS] or list(_in_a_sequential(flow, function))


def _builds_buckets(flow: Walker, function: ast.AST | None) -> bool:
    """A BucketingModule calls its function with the key of each batch."""
    name = defined_name(function)
    return bool(name) and any(name in ast.unparse(call) for call in flow.program.calls_of("BucketingModule"))


def _possible_calls(flow: Walker, function: ast.AST | None) -> list[ast.Call]:
    name, owner = defined_name(function), defined_name(flow.program.parent(function))
    calls = flow.program.calls_of(name)
    if name == "__init__" and owner:
        calls += flow.program.calls_of(owner)
    if name in CALLED:
        ran = [flow.sources.expression(call.site) for call in flow.block_calls if call.block.cls == owner]
        calls += [node for node in ran if isinstance(node, ast.Call)]
    return list(dict.fromkeys(calls))


def _in_a_sequential(flow: Walker, function: ast.AST | None) -> Iterator[Frame]:
    """A block in a Sequential is given what the block before it returns."""
    if defined_name(function) not in CALLED:
        return
    owner = defined_name(flow.program.parent(function))
    calls = [x for x in flow.block_calls if x.block.cls == owner and x.parent and x.block.key.isdigit()]
    for call in calls[:MAX_SEQUENTIAL_CALLS]:
        members = call.parent.block.members if call.parent else []
        if call.block not in members[1:]:
            continue
        before = members[members.index(call.block) - 1]
        syntax = flow.sources.expression(getattr(before, "method", None))  # A member may be a parameter.
        if method := flow.sources.enclosing(syntax, ast.FunctionDef):
            yield from (Frame(function, each, None, (each,)) for each in flow.results(Frame(method), ()))


# From a parameter to its argument


def _parameter(flow: Walker, ref: Ref) -> Iterator[Step]:
    function = flow.program.parent(flow.program.parent(ref.node))
    assert isinstance(function, FUNCTIONS)
    known = ref.frame if ref.frame and ref.frame.function is function else None
    if known and not (known.call or known.this):
        known = None
    frames = [known] if known else callers(flow, function)
    if _is_method(flow, function) and ordered_parameters(function.args)[:1] == [ref.node]:
        owners = [frame.this for frame in frames if frame.this] or [Ref(flow.program.parent(function))]
        yield from ((each.at(each.node, *ref.path), True) for each in dict.fromkeys(owners))
        return
    if known and not known.call:
        frames = [frame for frame in callers(flow, function) if frame.this in (None, known.this)]
    for frame in frames:
        if found := _passed(flow, frame, ref.node, ref.path) or _default(function, ref):
            yield found, True
        elif ref.node is function.args.vararg and frame.call and frame.given is None:
            named = len(ordered_parameters(function.args)) - _is_method(flow, function)
            yield from ((frame.call.at(each), False) for each in frame.call.node.args[named:])


def _is_method(flow: Walker, function: Function) -> bool:
    if isinstance(function, ast.Lambda) or not isinstance(flow.program.parent(function), ast.ClassDef):
        return False
    return "staticmethod" not in map(ast.unparse, function.decorator_list)


def _default(function: Function, parameter: Ref) -> Ref | None:
    default = defaults_in(function.args).get(parameter.node)
    return Ref(default, None, parameter.path) if default else None


def _passed(flow: Walker, frame: Frame, parameter: ast.arg, path: Path) -> Ref | None:
    """What the call of `frame` gives for `parameter`."""
    listed, call = frame.function.args, frame.call
    takes_f = defined_name(frame.function) == "hybrid_forward"
    implicit = _is_method(flow, frame.function) + takes_f  # No call writes `self` or `F`.
    written = ordered_parameters(listed)[implicit:]
    index = written.index(parameter) if parameter in written else None
    if frame.given is not None:
        return frame.given[index].part(*path) if index is not None and index < len(frame.given) else None
    if call is None or not isinstance(call.node, ast.Call):
        return None
    if parameter is listed.vararg and path and type(path[0]) is int:
        return positional(call, len(ordered_parameters(listed)) - implicit + path[0], *path[1:])
    key = field_of(path) if parameter is listed.kwarg else None
    if named := argument(call.node, None, key or parameter.arg):
        return call.at(named, *(path[1:] if key else path))
    for spread in (each.value for each in call.node.keywords if each.arg is None):
        if flow.has_key(call.at(spread), parameter.arg):
            return call.at(spread, ("key", parameter.arg), *path)
    return None if index is None else positional(call, index, *path)


RULES: Rules = {ast.Call: _call, ast.arg: _parameter, **dict.fromkeys(FUNCTIONS, _function_as_value)}
