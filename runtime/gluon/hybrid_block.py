"""HybridBlock: a block that can be traced into a graph."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, overload

from .. import ndarray, symbol
from ..core import record
from ..core.backends import backend_named, default_backend
from ..core.compat.dialect import dialect
from ..core.errors import (
    BadArgument,
    DeferredInitializationError,
    NothingToExport,
    NotHybrid,
    NotInitialized,
    StyleRemoved,
    suggestion,
)
from ..core.formats.files import PathLike
from ..core.passes.partition import Backend
from ..core.record.policy import permits, refuses
from ..core.shapes.declarations import Declaration
from ..core.support.memo import per_class
from ..core.trace.deferred import resolve_weights
from ..core.trace.plan import FinishedTrace, Plan
from ..core.trace.traced import Traced
from ..core.trace.tracer import TraceAbandoned, current_eager_code, tracing
from ..core.watch import traced_reads
from ..frontend.array import Array
from ..frontend.facade import Facade
from ..frontend.namespace import namespace_for
from ..frontend.type_aliases import DTypeLike
from . import calls, exporting
from .base_block import Block, Hook, HookHandle
from .cached_graphs import CachedGraphs, infer_parameters, trace_block
from .call_arguments import Args, Arguments, Body, Kwargs, Signature, facades_among
from .loaded_graph import Exported, GivenGraph
from .parameter import Parameter
from .private_names import Format

# Options of MXNet's executor, which never change a result.
_EXECUTOR_HINTS = (
    "static_alloc",
    "static_shape",
    "inline_limit",
    "forward_bulk_size",
    "backward_bulk_size",
    "partition_if_dynamic",
)


class HybridBlock(Block):
    """A block that `hybridize` can trace into a graph. Its arguments are those of Block.

    Define either `hybrid_forward(self, F, x, ..., **params)` or `forward(self, x, ...)`. Blocks of the two
    styles nest freely.
    """

    _is_abstract = True
    _active = False
    _in_format: Format | None = None  # MXNet's, which packages save beside an exported graph
    _out_format: Format | None = None
    _backend: str | None = None
    _backend_options: dict[str, object] | None = None
    _cached: CachedGraphs | None = None
    _last_signature: Signature | None = None
    _given_graph: GivenGraph | None = None  # stands in for its Python, as after `Block.load`

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cached": None, "_last_signature": None}

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if record.current():
            traced_reads.attribute_set(self, name, sys._getframe(1).f_code)

    def register_forward_pre_hook(self, hook: Hook) -> HookHandle:
        traced_reads.hook_added(self, hook)
        return super().register_forward_pre_hook(hook)

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        traced_reads.hook_added(self, hook)
        return super().register_forward_hook(hook)

    def _hybrid_divergence(self) -> str | None:
        """The row of the divergence table, if any, under which MXNet does not count this block as hybrid."""
        return None

    def register_child(self, block: Block, name: str | None = None) -> None:
        if isinstance(block, Block):
            code = block._hybrid_divergence() if isinstance(block, HybridBlock) else "block-not-hybrid"
            names = {"child": type(block).__name__, "parent": type(self).__name__}
            if code and not permits(code, site=block._site, frame=None, **names):
                raise NotHybrid(
                    f"{names['child']} is not a HybridBlock, as the children of {names['parent']} must be",
                    child=block._identity,
                    parent=self._identity,
                )
        super().register_child(block, name)
        self._clear_cached_op()

    def _clear_cached_op(self) -> None:
        self._cached = None
        vars(self).pop("_given_graph", None)

    def hybridize(
        self, active: bool = True, backend: str | None = None, clear: bool = True, **options: Any
    ) -> None:
        """From now on, trace this block once and run the graph.

        Args:
            active: False goes back to running its Python at every call.
            backend: The name of a backend to partition the graph for.
            clear: Drop the graphs that are already cached.
            options: The backend's options. MXNet's executor hints, such as `static_alloc`, have no effect.
        """
        own = _backend_options(options, backend)
        chosen = None if backend is None else backend_named(backend, own)
        has_changed = (backend, own) != (self._backend, self._backend_options or {})
        self._active, self._backend, self._backend_options = active, backend, own
        if clear:
            self._clear_cached_op()
        elif has_changed and self._cached is not None:
            self._cached.cache.partition_for(chosen or default_backend())
        super().hybridize(active, **{key: value for key, value in options.items() if key in _EXECUTOR_HINTS})

    def optimize_for(
        self, x: object, *args: object, backend: str | None = None, clear: bool = False, **options: object
    ) -> None:
        """Hybridize, and partition the graph for `backend` with these inputs. Nothing is run."""
        self.hybridize(True, backend, clear, **options)
        cached, arguments = self._cached_graphs(), Arguments(self, (x, *args), {})
        cached.cache.partition_for(self._chosen_backend())
        if backend is not None and any(arguments.is_numpy):
            cached.loses_flavour = not permits(
                "partition-loses-flavour", backend=backend, set_np=dialect.np_array
            )
        calls.call(self, lambda *ignored: self._plan_or_explain(cached, arguments), (x, *args), {})

    def _plan_or_explain(self, cached: CachedGraphs, arguments: Arguments) -> None:
        try:
            plan = cached.plan(self, arguments)[1]
        except TraceAbandoned:
            raise NothingToExport(
                f"{type(self).__name__} reads a value while it is traced, so it has no graph"
            ) from None
        plan.prepare(arguments.tensors, arguments.device)

    def cast(self, dtype: DTypeLike) -> None:
        self._clear_cached_op()
        super().cast(dtype)

    # Calling

    def _cached_graphs(self) -> CachedGraphs:
        if self._cached is None:
            backend, self._cached = self._chosen_backend(), CachedGraphs(self)
            self._cached.cache.partition_for(backend)
        return self._cached

    def _chosen_backend(self) -> Backend | None:
        return backend_named(self._backend, self._backend_options) if self._backend else default_backend()

    def _traces_symbols(self) -> bool:
        """Whether a trace starts at `hybrid_forward`, rather than at `forward`."""
        return has_hybrid_forward(type(self))

    def _wants_arrays(self) -> bool:
        return self._identity.style == "forward" and self._identity.method is not None

    def _input_names(self, count: int) -> Sequence[str]:
        return calls.input_names(count)

    def _traced_body(self, *args: object, **kwargs: object) -> object:
        if self._given_graph:
            return self._given_graph.apply(args, kwargs)
        if self._traces_symbols():
            return self._call_on_symbols(args, kwargs)
        self._infer_in_trace(args)
        return self.forward(*args, **kwargs)

    def _run(self, args: Args, kwargs: Kwargs) -> object:
        if self._traces_symbols():
            return self.forward(*args, **kwargs)
        if dialect.gluon2 and self._reg_params:
            self._note_missing_rule()
        if tracing.trace is not None or tracing.symbolic:
            self._infer_in_trace(args)
            return self.forward(*args, **kwargs)
        if self._active and (dialect.gluon2 or self._backend):
            return self._run_cached(self._forward_eagerly, args, kwargs)
        if self._active:
            permits("forward-not-traced", site=self._identity.method)
            self._last_signature = Arguments(self, args, kwargs).signature()
        return self._forward_eagerly(args, kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call `hybrid_forward` with the `F` and the parameters that suit the arguments."""
        arrays = facades_among(args, kwargs)
        if tracing.trace is None and not tracing.symbolic and calls.are_concrete(arrays):
            if self._active:
                return self._run_cached(self._call_on_arrays, args, kwargs)
            params = self._params_for(args, kwargs, arrays)  # Each frame less is one less for `here` to pass.
            return self.hybrid_forward(ndarray, *args, **kwargs, **params)
        if tracing.trace is None or refuses("array-in-trace"):
            calls.refuse_mixed_inputs(self, arrays)
        out = calls.call_rewrapped(self._call_on_symbols, args, kwargs, True)
        from_arrays = arrays and not any(each._namespace.symbolic for each in arrays)
        return calls.rewrapped(out, False) if from_arrays else out

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        """The computation, in MXNet 1.x's style. Override it with any signature.

        Args:
            F: `mx.nd` in an eager call, and `mx.sym` in a trace.
            args: The call's inputs.
            kwargs: The call's keywords, and each of this block's own parameters under its attribute's name.
        """
        raise NotImplementedError(f"{type(self).__name__} must define hybrid_forward or forward")

    def _run_cached(self, eagerly: Body, args: Args, kwargs: Kwargs) -> object:
        cached = self._cached_graphs()
        if not cached.needs_values:
            if cached.cache.latest is None:
                self._infer_by_override(args)
            try:
                return cached.run(self, Arguments(self, args, kwargs), eagerly)
            except TraceAbandoned:
                cached.needs_values = True
        return eagerly(args, kwargs)

    def _check_style(self) -> None:
        method = self._identity.method
        if (dialect.gluon2 or dialect.strict) and method and self._identity.style == "hybrid_forward":  # noqa: SIM102
            if not permits("hybrid-forward-removed", site=method):
                raise StyleRemoved(
                    f"{type(self).__name__} defines hybrid_forward, which MXNet 2.0 does not call"
                )

    def _call_on_symbols(self, args: Args, kwargs: Kwargs) -> object:
        self._infer_in_trace(args)
        symbols = namespace_for(True, _is_numpy(facades_among(args, kwargs)))
        params = {key: symbols.wrap(Traced(param._value)) for key, param in self._reg_params.items()}
        for each in params.values():
            each._handle.is_borrowed = True
        if current_eager_code():  # An overridden `data` may drop weights, and the values may have changed.
            params = {key: symbols.wrap(param.data()._handle) for key, param in self._reg_params.items()}
        with self.name_scope():
            self._check_style()
            return self.hybrid_forward(symbol, *args, **kwargs, **params)

    def _call_on_arrays(self, args: Args, kwargs: Kwargs) -> object:
        params = self._params_for(args, kwargs, facades_among(args, kwargs))
        return self.hybrid_forward(ndarray, *args, **kwargs, **params)

    def _params_for(self, args: Args, kwargs: Kwargs, given: Sequence[Facade]) -> dict[str, Array]:
        """Get ready for an eager `hybrid_forward`. `given` are the arrays among its arguments."""
        params = {}
        if own := self._reg_params:
            for param in own.values():
                if param._deferred_init is not None:
                    self._finish_deferred(args, kwargs)
                    break
            wrap = namespace_for(False, _is_numpy(given)).facade._of
            device = given[0]._handle.device if given else None
            for key, param in own.items():
                params[key] = wrap((param._tensor(device),))
        if dialect.gluon2 or dialect.strict:
            self._check_style()
        return params

    def _forward_eagerly(self, args: Args, kwargs: Kwargs) -> object:
        self._infer_by_override(args)
        try:
            return self.forward(*args, **kwargs)
        except DeferredInitializationError as error:
            if error.fields["param"] not in [param._identity for param in self._deferred_params()]:
                raise
        self._finish_deferred(args, kwargs)
        return self.forward(*args, **kwargs)

    # Deferred initialization

    def _deferred_params(self) -> list[Parameter]:
        return [param for param in self._reg_params.values() if param._is_deferred()]

    def _has_own_rule(self) -> bool:
        return type(self).infer_shape is not HybridBlock.infer_shape

    def _note_missing_rule(self) -> None:
        method = self._identity.method
        if method and type(self).infer_shape is HybridBlock.infer_shape:
            for param in self._deferred_params():
                if not param._has_shape and not permits("infer-shape-missing", site=method, param=param.name):
                    problem = f"{type(self).__name__} must define infer_shape, to give {param.name} its shape"
                    raise NotInitialized(problem, param=param._identity)

    def _infer_by_override(self, args: Args) -> None:
        if self._has_own_rule() and (pending := self._deferred_params()):
            self.infer_shape(*args)
            for param in pending:
                if param._has_shape:
                    param._finish_deferred_init()

    def _infer_in_trace(self, args: Args) -> None:
        """A block's own `infer_shape` is honoured at any depth."""
        trace = tracing.trace
        if trace is not None and not refuses("shape-in-trace"):
            with trace.guarding(False):
                self._infer_by_override(calls.rewrapped(args, False) if self._has_own_rule() else args)

    def _finish_deferred(self, args: Args, kwargs: Kwargs) -> None:
        self._infer_by_override(args)
        if pending := self._deferred_params():
            resolve_weights(infer_parameters(self, Arguments(self, args, kwargs), pending), pending)

    def infer_shape(self, *args: Any) -> None:
        """Work out the shapes of deferred parameters from these inputs. Override it to set them yourself."""
        if tracing.trace is not None:
            return  # The trace that is under way will.
        scope = infer_parameters(self, Arguments(self, args, {}), [])
        open_params = [node for node, each in scope.declarations.items() if each.param and node.binding]
        scope.settle([scope.types[node.outputs[0]] for node in open_params])
        for node in open_params:
            if (sizes := scope.types[node.outputs[0]].sizes) is not None:
                node.binding._learn(sizes)

    def infer_type(self, *args: object) -> None:
        """Parameters have their dtypes from the start, so there is nothing to infer."""

    # The graph

    def _latest(self) -> tuple[FinishedTrace, Plan, Sequence[Declaration]] | None:
        """The latest (trace, plan, input declarations). A top-level `forward` block is traced for this."""
        if self._cached is not None and self._cached.cache.latest:
            return self._cached.cache.latest
        if (signature := self._last_signature) is None:
            return None
        try:
            finished, scope = trace_block(self, signature)
        except TraceAbandoned:
            return None
        return finished, finished.plan(scope, signature.device, None), signature.declarations

    @property
    def _cached_graph(self) -> tuple[list[symbol.Symbol], symbol.Symbol] | tuple[()]:
        """(the input Symbols, the output Symbol) of the latest call, or () before there is one."""
        latest = self._cached and self._cached.cache.latest
        return exporting.as_symbols(*latest) if latest else ()

    @overload
    def export(
        self, path: None, epoch: int = 0, remove_amp_cast: bool = True
    ) -> tuple[symbol.Symbol, dict[str, Array]]: ...
    @overload
    def export(
        self, path: PathLike, epoch: int = 0, remove_amp_cast: bool = True
    ) -> tuple[str, str] | Any: ...
    def export(self, path: PathLike | None, epoch: int = 0, remove_amp_cast: bool = True) -> Exported:
        """Write `path-symbol.json` and `path-0000.params`, for `SymbolBlock.imports` or any MXNet binding.

        Args:
            path: The start of both names, which 2.0 returns. With None, return the Symbol and arrays instead.
            epoch: The number in the parameter file's name.
            remove_amp_cast: Leave AMP's casts out of the graph.
        """
        latest = self._latest()
        if latest is None and self._given_graph:
            return self._given_graph.export(path, epoch, remove_amp_cast)
        if latest is None:
            needs_values = self._cached is not None and self._cached.needs_values
            why = (
                "it reads a value while it is traced, or writes to an array that the graph cannot change"
                if needs_values
                else "call hybridize(), then run it once"
            )
            raise NothingToExport(
                f"cannot export {type(self).__name__}, which has no graph: {why}",
                block=self._identity,
                hybridized=self._active,
                needs_values=needs_values,
            )
        return exporting.export(self, path, epoch, remove_amp_cast, *latest)


@per_class
def has_hybrid_forward(cls: type[HybridBlock]) -> bool:
    return cls.hybrid_forward is not HybridBlock.hybrid_forward or cls.forward is HybridBlock.forward


def _is_numpy(arrays: Sequence[Facade]) -> bool:
    for each in arrays:
        if each._namespace.numpy:
            return True
    return not arrays and dialect.np_array


def _backend_options(options: dict[str, Any], backend: str | None) -> dict[str, object]:
    """Those that are not the executor's. MXNet 1.7 takes them as `backend_opts`."""
    own = {key: value for key, value in options.items() if key not in _EXECUTOR_HINTS}
    own |= own.pop("backend_opts", None) or {}
    if backend is None and (stray := next(iter(own), None)):
        raise BadArgument(
            f"the option {stray!r} is not supported.{suggestion(stray, _EXECUTOR_HINTS)}", argument=stray
        )
    return own
