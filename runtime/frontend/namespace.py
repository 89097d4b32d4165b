"""`Namespace`: applies an op to arrays or Symbols, after checking their kinds, and wraps the results."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np

from ..core.compat.dialect import dialect
from ..core.devices import Context, as_device
from ..core.dispatch import Handle, invoke
from ..core.errors import ArgumentKindMismatch, KindMismatch
from ..core.execute.sparse_updates import step_in_place
from ..core.ir.op import Op, interned, lookup
from ..core.record import Site, called_from_runtime
from ..core.record.policy import permits
from ..core.trace.tracer import tracing

Result = TypeVar("Result")


class Wrapper(Protocol):
    """The members of `Facade` that a namespace uses."""

    _namespace: ClassVar[Namespace]
    _kind: ClassVar[str]

    @property
    def _handle(self) -> Handle: ...

    @property
    def _made_at(self) -> Site | None: ...

    def _take(self, source: Any) -> None: ...


Destination: TypeAlias = Wrapper | list[Wrapper] | tuple[Wrapper, ...]  # an op's `out`


class Namespace:
    """One of `mx.nd`, `mx.sym`, `mx.np` and `mx.sym.np`. A graph never records which one built it.

    Results are untyped, since their class depends on the namespace and the inputs, and their count on the op.
    """

    def __init__(self, label: str, home: str, facade: str, *, symbolic: bool, numpy: bool) -> None:
        self.label, self.symbolic, self.numpy = label, symbolic, numpy
        self._home, self._facade = home, facade

    def __repr__(self) -> str:
        return self.label

    def __reduce__(self) -> tuple[Callable[[bool, bool], Namespace], tuple[bool, bool]]:
        return namespace_for, (self.symbolic, self.numpy)

    @functools.cached_property
    def facade(self) -> Any:
        # By name, because each facade can turn into the others.
        return getattr(importlib.import_module(f"..{self._home}", __package__), self._facade)

    def wrap(self, handle: Handle) -> Any:
        return self.facade._of([handle])

    def call(
        self,
        op_name: str,
        /,
        *inputs: Wrapper,
        name: Any = None,
        out: Any = None,
        ctx: Any = None,
        **attributes: object,
    ) -> Any:
        """Apply a registered op by name. `name`, `out` and `ctx` often come in one dict with the rest."""
        return self.run(interned(lookup(op_name), attributes), inputs, hint_for(op_name), name, out, ctx)

    def apply(self, op: Op, *inputs: Wrapper, **options: Any) -> Any:
        return self.run(op, inputs, **options)

    def run(
        self,
        op: Op,
        inputs: Sequence[Wrapper],
        hint: str = "",
        name: str | None = None,
        out: Destination | None = None,
        ctx: Context | None = None,
        view: bool = False,
        attrs: Mapping[str, str] | None = None,
    ) -> Any:
        """One facade for one output; for several, a list of arrays or a Symbol that groups them."""
        result, operands = self, []
        for each in inputs:
            if getattr(each, "_namespace", None) is not self:
                result = self._reconcile(op, inputs)
                break
        for each in inputs:
            operands.append(each._handle)
        if (
            out is not None
            and inputs
            and out is inputs[0]
            and not tracing.trace
            and step_in_place(op, operands)
        ):
            return out
        device = None if inputs or self.symbolic else as_device(ctx)
        handles = invoke(op, operands, device, view, result.symbolic, name, hint, attrs)
        if out is not None:
            return result._write_out(out, handles)
        if len(handles) == 1 or result.symbolic:
            return result.facade._of(handles)
        return [result.wrap(handle) for handle in handles]

    def _write_out(self, out: Destination, handles: Sequence[Handle]) -> Destination:
        if self.symbolic:
            permits("out-lost-in-trace")
            return self.facade._of(handles)
        for target, handle in zip(out if isinstance(out, list | tuple) else [out], handles):
            target._take(self.wrap(handle))
        return out

    def _reconcile(self, op: Op, inputs: Sequence[Wrapper]) -> Namespace:
        """The namespace of the result, when some input belongs to another."""
        use = f"{self.label}.{hint_for(op.name) if op.name.startswith('_np') else op.name}"
        for each in inputs:
            if not isinstance(getattr(each, "_namespace", None), Namespace):
                raise not_an_array(use, each, self)
        spaces = [self, *(each._namespace for each in inputs)]
        strays = [each for each in inputs if each._namespace.symbolic != self.symbolic]
        if strays and not ((tracing.trace or tracing.symbolic) and permits("array-in-trace", use=use)):
            raise self._mismatch(ArgumentKindMismatch, use, strays[0])
        strays = [each for each in inputs if each._namespace.numpy != self.numpy]
        # Built-in layers are written once, with the legacy functions, and serve both flavours.
        if strays and not (dialect.np_array and called_from_runtime("gluon")):  # noqa: SIM102
            if not permits("mixed-flavours", use=use):
                raise self._mismatch(KindMismatch, use, strays[0])
        return namespace_for(any(space.symbolic for space in spaces), any(space.numpy for space in spaces))

    def _mismatch(self, error: type[KindMismatch], use: str, stray: Wrapper) -> KindMismatch:
        wanted, got, made = self.facade._kind, stray._kind, stray._made_at
        message = f"{use} takes {wanted}s, but got a{'n' * (got[0] in 'Nn')} {got}"
        return error(
            message + (f" made at {made}" if made else ""), use=use, wanted=wanted, got=got, made=made
        )

    def bind(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """`function(namespace, ...)` as a function of this namespace."""

        @functools.wraps(function)
        def bound(*arguments: object, **keywords: object) -> Result:
            return function(self, *arguments, **keywords)

        del bound.__wrapped__
        return bound


ND = Namespace("mx.nd", "ndarray", "NDArray", symbolic=False, numpy=False)
SYM = Namespace("mx.sym", "symbol", "Symbol", symbolic=True, numpy=False)
NP = Namespace("mx.np", "numpy", "ndarray", symbolic=False, numpy=True)
SYM_NP = Namespace("mx.sym.np", "symbol.numpy", "_Symbol", symbolic=True, numpy=True)


def namespace_for(symbolic: bool, numpy: bool) -> Namespace:
    return (SYM_NP if numpy else SYM) if symbolic else (NP if numpy else ND)


def default_arrays() -> Namespace:
    """The flavour of parameters and loaded data."""
    return NP if dialect.np_array else ND


@functools.cache
def hint_for(op_name: str) -> str:
    """What MXNet names an unnamed node after, when it is made by the function `op_name`."""
    for prefix in ("_npi_", "_npx_", "_np_", "_contrib_", "_linalg_", "_image_", "_sparse_"):
        op_name = op_name.removeprefix(prefix)
    return op_name.lower()


def not_an_array(use: str, item: object, namespace: Namespace) -> KindMismatch:
    wanted, is_numpy = namespace.facade._kind, isinstance(item, np.ndarray)
    got = "NumPy array" if is_numpy else type(item).__name__
    advice = f" Convert it with {'mx.np' if namespace.numpy else 'mx.nd'}.array." if is_numpy else ""
    return ArgumentKindMismatch(
        f"{use} takes {wanted}s, but got a {got}.{advice}", use=use, wanted=wanted, got=got
    )
