"""The tracer: builds a graph from ops on traced arrays, infers shapes as it grows, and records guards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from ..devices import Context
from ..eager.signatures import declaration_of
from ..eager.tensor import Tensor
from ..errors import NotImplementedForSymbol
from ..grad_mode import grad_mode
from ..ir.graph import Node, Value, Variable, next_id
from ..ir.naming import current_names, node_scope
from ..ir.op import Op
from ..ir.size import Expression, Read, Size
from ..ops.unary import BlockGrad
from ..record import Frame, Site, call_stack, here, here_and_callers, on_fork
from ..record.policy import dry_run, permits
from ..shapes.declarations import Declaration, as_declared
from ..shapes.scope import Scope
from ..shapes.solver import Default
from ..support.scopes import Setting, ThreadModes
from .bodies import body_scope
from .eager_capture import Capture
from .eager_side_effects import EagerCode
from .fixed_arrays import FixedArrays
from .traced import Traced


class TraceAbandoned(BaseException):
    """Raised when traced code needs a value, so that the block runs eagerly instead.

    Python asked for a value. Not an Exception, and backed by a flag, since users write bare `except:`.
    """


@dataclass(frozen=True, slots=True)
class Guard:
    """A condition on the inputs under which a trace may be reused.

    Python saw `answer` for `expression` after `position` nodes. Other inputs must give the same.
    """

    expression: Expression
    answer: object
    position: int
    site: Site | None


def give_up_for(what: str) -> None:
    """Record that a block is to run eagerly because of the write `what`, or refuse under strict rules."""
    if not permits("shared-write", what=what):
        raise NotImplementedForSymbol(f"{what} cannot be traced", use=what)


def describe(node: Node) -> Declaration:
    if isinstance(node.binding, Tensor):
        return declaration_of(node.binding, "constant")
    return as_declared(node) if node.binding is None else node.binding._declaration()


class Trace:
    """A graph under construction, with its solver scope and guards."""

    def __init__(self, device: Context, purpose: str = "trace") -> None:
        self.device, self.started = device, next_id()
        self.scope = Scope.recorded(purpose, describe)
        self.is_dry = purpose == "deferred"
        self.guards: list[Guard] = []
        self.is_open = True
        self.abandoned_in: Frame | None = None
        self.is_abandoned = False
        self.inputs: dict[Value, Tensor | None] = {}
        self.freeze: Callable[[Value], Tensor] | None = None  # how strict 2.0 answers a request for a value
        self._guarded: set[Expression] = set()
        self.is_guarding = True
        self.fixed = FixedArrays(self.started)

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            scope = tracing.using(trace=self, capture=None).also(body_scope, body_started=0)
            with scope.also(dry_run, is_on=self.is_dry):
                yield
                if self.fixed.reads_what_it_wrote():
                    self.cannot_follow("a write to an array from outside the block")
        finally:
            self.is_open = False
            if self.is_abandoned or self.is_dry:
                self.fixed.undo_outer_writes()
        if self.is_abandoned:
            raise TraceAbandoned

    def add_input(self, name: str, declaration: Declaration, tensor: Tensor | None = None) -> Traced:
        node = Node(Variable(), (), name, site=declaration.origin.made if declaration.origin else None)
        self.scope.declare(node, declaration)
        self.inputs[Value(node)] = tensor
        return Traced(Value(node))

    def current(self, handle: Traced | Tensor) -> Traced | Tensor:
        """What `handle` is now: an array is traced from when its storage is given a traced value."""
        if isinstance(handle, Traced) or handle.version not in self.fixed.promoted:
            return handle
        if (base := handle.base) is None:
            return self.fixed.promoted[handle.version]
        traced, op = self.current(base), handle.view_op or BlockGrad()
        assert isinstance(traced, Traced)
        return Traced(_add_value(op, [value_of(traced)]), traced, op)

    def promote(self, tensor: Tensor) -> Traced:
        """Trace an array that the traced code made, and all that share its storage."""
        owner = tensor
        while owner.base is not None:
            owner = owner.base
        root = self.fixed.promoted[tensor.version] = Traced(self.fixed.constant(owner))
        root.is_sealed = tensor.version in self.fixed.sealed
        traced = self.current(tensor)
        assert isinstance(traced, Traced)
        return traced

    def seal(self, handle: Traced | Tensor) -> None:
        """From now on, a write to `handle` or to what shares its storage cannot be traced."""
        if isinstance(handle := self.current(handle), Tensor):
            self.fixed.sealed.add(handle.version)
        else:
            for link in handle.chain(certain=False):
                link.is_sealed = True

    def cannot_follow(self, what: str) -> None:
        """Give the trace up, since a graph would give another answer. One that only sizes weights goes on."""
        if not self.is_dry:
            give_up_for(what)
            self.abandon()

    def abandon(self) -> NoReturn:
        self.is_abandoned, self.abandoned_in = True, self.abandoned_in or call_stack.frame
        raise TraceAbandoned

    def guard(self, expression: Expression, answer: object) -> None:
        if self.is_guarding and expression not in self._guarded:
            self._guarded.add(expression)
            self.guards.append(Guard(expression, answer, len(self.scope.nodes), here()))

    def guarding(self, enabled: bool) -> AbstractContextManager[None]:
        """Guards may be off for Python whose looks cannot change the graph, such as `infer_shape`."""
        return Setting(self, {"is_guarding": enabled})

    def read(self, read: Read) -> Any:
        return answer(read, self.scope, self.device)

    def look(self, what: str, value: Value) -> Any:
        """The rank, dtype or device of a value, guarded; None if it is not known."""
        read = Read(what, value)
        if (found := self.read(read)) is not None:
            self.guard(read, found)
        return found

    def shape_of(self, value: Value) -> tuple[Any, ...] | None:
        """Sizes that follow the inputs; plain numbers for a parameter. None if the rank is not known."""
        self.scope.include([value])
        if value.node.binding is not None and self.scope.types[value].is_known:
            return self.scope.types[value].sizes
        rank = self.look("rank", value)
        if rank is None:
            return None
        reads = [Read("size", value, axis) for axis in range(rank)]
        return tuple(Unknown(self) if (n := self.read(r)) is None else Size(n, r, self) for r in reads)


class Tracing(ThreadModes):
    """This thread's tracing state: whether ops are traced, or mirrored for the log."""

    trace: Trace | None = None  # the one that is being built
    symbolic = False  # a block is being called on Symbols outside any trace
    capture: Capture | None = None  # mirrors eager ops for the log
    eager_code: EagerCode | None = None  # for a trace that stands for what the blocks do eagerly
    inlines_functions = False  # the trace is for inference only, and looks inside an autograd.Function


tracing = Tracing()
tracing.reset_aside("trace", "symbolic", "capture")
on_fork.append(lambda: vars(tracing).update(capture=None))


def active_trace() -> Trace:
    """The trace that is being built, for code that only runs in one."""
    assert tracing.trace is not None
    return tracing.trace


def current_eager_code() -> EagerCode | None:
    """None inside a hybridized block."""
    call = call_stack.frame and call_stack.frame.traced
    return None if tracing.trace is None or (call and call.is_hybridized) else tracing.eager_code


def autograd_scope(**modes: bool) -> Setting:
    """Sets autograd's modes, and notes them for an export of the eager code that does so."""
    scope = grad_mode.using(**modes)
    if tracing.eager_code is None or (eager := current_eager_code()) is None:
        return scope
    return scope.also(eager, chosen_modes=eager.chosen_modes | modes, chosen_in=call_stack.frame)


class Unknown:
    """A data-dependent size, which is not known while tracing.

    It may be unpacked and dropped; any use needs the value.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def __repr__(self) -> str:
        return "?"

    def _need(self, *ignored: object) -> NoReturn:
        permits("value-in-trace", use="a size that depends on values")
        self._trace.abandon()

    __index__ = __int__ = __float__ = __bool__ = __neg__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _need
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = __pow__ = __hash__ = _need
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _need


def answer(read: Read, scope: Scope, device: Context) -> Any:
    if read.what == "device":
        return device
    scope.include([read.value])
    found = scope.types[read.value]
    if read.what == "dtype":
        return found.dtype.value
    scope.settle([found], Default.BROADCAST)
    sizes = found.sizes
    return None if sizes is None else len(sizes) if read.what == "rank" else sizes[read.axis]


def add_node(
    op: Op,
    inputs: Sequence[Value],
    name: str | None = None,
    hint: str = "",
    attrs: Mapping[str, str] | None = None,
) -> Node:
    """A named node, solved at once if a trace is active."""
    name = current_names().get(name, hint or op.name.lower())
    return add_named_node(op, inputs, name, attrs)


def add_named_node(
    op: Op, inputs: Sequence[Value], name: str, attrs: Mapping[str, str] | None = None
) -> Node:
    attrs = {**(node_scope.node_attrs or {}), **(attrs or {})}
    # Symbolic models are built by helper functions, whose callers choose the sizes.
    site = here() if call_stack.frame else here_and_callers()
    eager = tracing.trace and tracing.eager_code
    node = Node(
        eager.in_chosen_mode(op) if eager else op,
        inputs,
        name,
        attrs=attrs,
        site=site,
        frame=call_stack.frame,
    )
    if eager:
        eager.note(node)
    if tracing.trace is not None:
        tracing.trace.scope.include(inputs)
        tracing.trace.scope.add(node)
    return node


def _add_value(op: Op, inputs: Sequence[Value]) -> Value:
    return Value(add_node(op, inputs))


def value_of(handle: Traced | Tensor) -> Value:
    if isinstance(handle, Tensor):
        handle = active_trace().current(handle)
    if isinstance(handle, Traced) and any(each.is_spoiled for each in handle.chain(certain=False)):
        active_trace().cannot_follow("a loop's write to its initial state")
    value = active_trace().fixed.constant(handle) if isinstance(handle, Tensor) else handle.read(_add_value)
    return value if tracing.eager_code is None else tracing.eager_code.read(value, _add_value)


def assign(handle: Traced, value: Value) -> None:
    handle.write(value, _add_value)
