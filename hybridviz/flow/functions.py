"""One step back through a function: from a call to its result, and from a parameter to its argument."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .libraries import argument, positional, through_library
from .objects import method_of, part_of_object
from .refs import Frame, Path, Ref, Step, field_of
from .syntax import FUNCTIONS, arguments_in, defaults_in, defined_name, ordered_parameters

if TYPE_CHECKING:
    from .walk import Flow

MAX_FRAMES = 8
MAX_CALLERS = 8
MAX_SEQUENTIAL_CALLS = 4
_CALLED = ("__call__", "hybrid_forward", "forward")  # what calling an object runs


# From a call to the function


def _call(flow: Flow, ref: Ref) -> Iterator[Step]:
    if cls := flow.class_of(ref):
        yield from part_of_object(flow, ref, cls)
    elif frames := flow.frames_of(ref):
        yield from ((each, True) for frame in frames for each in flow.results(frame, ref.path))
    elif origin := through_library(flow, ref):
        yield from ((each, True) for each in origin.same if each)
        yield from ((ref.at(each), False) for each in origin.operands)
    else:
        yield from ((ref.at(each), False) for each in (_subject(flow, ref), *arguments_in(ref.node)))


def _subject(flow: Flow, call: Ref) -> Any:
    """What an unknown call works on besides its arguments: `x` in `x.sum()`, but all of `self.dense`."""
    function = call.node.func
    is_method = isinstance(function, ast.Attribute) and not flow.is_written_out(call.at(function))
    return function.value if is_method else function


def callees(flow: Flow, function: Ref, call: Ref | None) -> list[Frame]:
    call = call and call.whole
    if call and len(list(call.frames())) >= MAX_FRAMES:
        return []
    makers = [maker for maker in flow.makers(function.whole) if not maker.path]
    return [frame for maker in makers if (frame := _entered(flow, maker, call))]


def _entered(flow: Flow, maker: Ref, call: Ref | None) -> Frame | None:
    """The frame of calling a function, a class or an object."""
    if isinstance(maker.node, FUNCTIONS):
        return Frame(maker.node, call, maker.this)
    if isinstance(maker.node, ast.ClassDef):
        method = method_of(flow, maker.node, "__init__")
        return method and Frame(method, call, call)
    cls = flow.class_of(maker)
    method = method_of(flow, cls, *_CALLED) if cls else None
    return method and Frame(method, call, maker)


def _function_as_value(flow: Flow, ref: Ref) -> Iterator[Step]:
    """A function that is passed as a value bears on the result through what it returns."""
    yield from ((each, False) for each in flow.results(Frame(ref.node, None, ref.this, ()), ()))


# From a function to its calls


def callers(flow: Flow, function: Any) -> list[Frame]:
    if _builds_buckets(flow, function):
        keys = [argument(batch, None, "bucket_key") for batch in flow.program.calls_of("DataBatch")]
        return [Frame(function, Ref(key), None, (Ref(key),)) for key in keys if key]
    frames = [frame for call in _possible_calls(flow, function) for frame in flow.frames_of(Ref(call))]
    own = [frame for frame in frames if frame.function is function]
    return own[:MAX_CALLERS] or list(_in_a_sequential(flow, function))


def _builds_buckets(flow: Flow, function: Any) -> bool:
    """A BucketingModule calls its function with the key of each batch."""
    name = defined_name(function)
    return bool(name) and any(name in ast.unparse(call) for call in flow.program.calls_of("BucketingModule"))


def _possible_calls(flow: Flow, function: Any) -> list[ast.Call]:
    name, owner = defined_name(function), defined_name(flow.program.parent(function))
    calls = flow.program.calls_of(name)
    if name == "__init__" and owner:
        calls += flow.program.calls_of(owner)
    if name in _CALLED:
        ran = [flow.sources.expression(call.site) for call in flow.block_calls if call.block.cls == owner]
        calls += [node for node in ran if isinstance(node, ast.Call)]
    return list(dict.fromkeys(calls))


def _in_a_sequential(flow: Flow, function: Any) -> Iterator[Frame]:
    """A block in a Sequential is given what the block before it returns."""
    if defined_name(function) not in _CALLED:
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


def _parameter(flow: Flow, ref: Ref) -> Iterator[Step]:
    function = flow.program.parent(flow.program.parent(ref.node))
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


def _is_method(flow: Flow, function: Any) -> bool:
    is_in_class = isinstance(flow.program.parent(function), ast.ClassDef)
    return is_in_class and "staticmethod" not in map(ast.unparse, function.decorator_list)


def _default(function: Any, parameter: Ref) -> Ref | None:
    default = defaults_in(function.args).get(parameter.node)
    return Ref(default, None, parameter.path) if default else None


def _passed(flow: Flow, frame: Frame, parameter: ast.arg, path: Path) -> Ref | None:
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


RULES = {ast.Call: _call, ast.arg: _parameter, **dict.fromkeys(FUNCTIONS, _function_as_value)}
