"""Call resolution: which of the user's functions, methods or classes a call runs."""

from __future__ import annotations

import ast

from .refs import Frame, Ref
from .syntax import DEFINITIONS, FUNCTIONS, Definition
from .walk import Walker

MAX_FRAMES = 8
CALLED = ("__call__", "hybrid_forward", "forward")  # what calling an object runs


def frames_of(flow: Walker, call: Ref) -> list[Frame]:
    """The user's functions that `call` runs; none for other syntax."""
    return callees(flow, call.at(call.node.func), call) if isinstance(call.node, ast.Call) else []


def class_of(flow: Walker, ref: Ref) -> ast.ClassDef | None:
    """The user's class that `ref` calls, if it does."""
    makers = flow.makers(ref.at(ref.node.func)) if isinstance(ref.node, ast.Call) else []
    return next((x.node for x in makers if isinstance(x.node, ast.ClassDef) and not x.path), None)


def callees(flow: Walker, function: Ref, call: Ref | None) -> list[Frame]:
    """The user's functions that calling the value of `function` runs."""
    call = call and call.whole
    if call and len(list(call.frames())) >= MAX_FRAMES:
        return []
    makers = [maker for maker in flow.makers(function.whole) if not maker.path]
    return [frame for maker in makers if (frame := _entered(flow, maker, call))]


def _entered(flow: Walker, maker: Ref, call: Ref | None) -> Frame | None:
    """The frame of calling a function, a class or an object."""
    if isinstance(maker.node, FUNCTIONS):
        return Frame(maker.node, call, maker.this)
    if isinstance(maker.node, ast.ClassDef):
        method = method_of(flow, maker.node, "__init__")
        return Frame(method, call, call) if method else None
    cls = class_of(flow, maker)
    method = method_of(flow, cls, *CALLED) if cls else None
    return Frame(method, call, maker) if method else None


def with_bases(flow: Walker, cls: ast.ClassDef) -> list[ast.ClassDef]:
    found = [cls]
    for each in found:
        makers = [maker.node for base in each.bases for maker in flow.makers(Ref(base))]
        found += [node for node in makers if isinstance(node, ast.ClassDef) and node not in found]
    return found


def method_of(flow: Walker, cls: ast.ClassDef, *names: str) -> Definition | None:
    """The first of these that `cls` defines or inherits."""
    for owner in with_bases(flow, cls):
        for name in names:
            for member in flow.program.members(owner).get(name, ()):
                if isinstance(member, DEFINITIONS):
                    return member
    return None
