"""Parameters: arrays that belong to a block, and whose shapes may be left to inference."""

from __future__ import annotations

import importlib
import operator
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import initializer
from ..context import num_gpus
from ..core.compat.dialect import dialect
from ..core.devices import CPU, Context, as_device, default_device
from ..core.eager import tape
from ..core.eager.tensor import Tensor
from ..core.errors import (
    AssertedArgument,
    BadArgument,
    CheckpointMismatch,
    DeferredInitializationError,
    DeviceConflict,
    NotInitialized,
    ParameterShapeConflict,
)
from ..core.ir.dtypes import as_dtype
from ..core.ir.graph import Value
from ..core.record import Origin, ParamIdentity, call_stack, here, here_and_callers
from ..core.record.policy import refuses
from ..core.shapes.cells import Type, shape_text
from ..core.shapes.declarations import Declaration
from ..core.sparse.arrays import DENSE, ROW_SPARSE, Sparse, as_stype, check_stype, retained
from ..core.support.scopes import ThreadModes, aside
from ..core.trace.traced import Traced
from ..core.trace.tracer import current_eager_code, tracing, value_of
from ..frontend.array import Array
from ..frontend.array_files import host_view
from ..frontend.facade import Facade
from ..frontend.namespace import ND, NP, Namespace, default_arrays, namespace_for
from ..frontend.type_aliases import Contexts, DTypeLike, ShapeLike
from ..symbol import symbol as symbols
from ..symbol.inference import api_shape
from .private_names import PrivateNames

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "tensor_types"]  # noqa: F822

OpenShape = tuple[int | None, ...]
Init: TypeAlias = initializer.Initializer | str  # an initializer, or its registered name
tensor_types = (symbols.Symbol, ND.facade)
_first_use = threading.RLock()  # Threads that share a block may make its first call together.


def as_devices(ctx: Contexts) -> list[Context]:
    return [as_device(each) for each in (ctx if isinstance(ctx, list | tuple) else [ctx])]


def _open_shape(shape: ShapeLike | None) -> OpenShape | None:
    """Both 0 and -1 mean unknown, in every dialect."""
    if shape is None:
        return None
    sizes = [operator.index(size) for size in (shape if isinstance(shape, Sequence) else [shape])]
    if min(sizes, default=0) < -1:
        raise BadArgument(f"{shape} is not a shape")
    return tuple(size if size > 0 else None for size in sizes)


def _compatible(known: OpenShape, other: OpenShape) -> bool:
    return len(known) == len(other) and all(None in pair or pair[0] == pair[1] for pair in zip(known, other))


class NoValuesYet(NotInitialized, ValueError, AssertionError):
    """Raised for `reset_ctx` or `set_data` before `initialize`.

    It has the classes that MXNet's users catch.
    """


@dataclass
class _Deferred:
    """What `initialize` asked for, kept until the shape is known."""

    init: Init
    devices: list[Context]
    default_init: Init
    data: Array | None = None


class ParameterScope(ThreadModes):
    """The parameters that this thread's trace has used."""

    parameters: list[Parameter] | None = None  # keeps those that a trace meets alive, until it is bound


parameter_scope = ParameterScope()


class Parameter(PrivateNames):
    """A weight of a block, with one copy of its values and one gradient on each device.

    Args:
        name: What errors, graphs and 1.x's parameter files call it.
        grad_req: Whether a backward pass overwrites the gradient ("write"), adds to it ("add") or makes
            none ("null").
        shape, dtype: Those of its values. A size of 0 or -1 is inferred at the block's first call.
        lr_mult, wd_mult: Factors on the optimizer's learning rate and weight decay.
        init: Its own initializer, or the name of one. It wins over the one given to `Block.initialize`.
        allow_deferred_init: Let `initialize` wait for an unknown size, instead of raising.
        differentiable: If False, `grad_req` is always "null".
        stype: The storage type in which it is saved and declared in graphs. The copies themselves are
            dense, since a table that is trained needs every row.
        grad_stype: The storage type of its gradients.
    """

    _grad_req = ""
    _is_numpy: bool | None = None  # the flavour of its arrays, from when it got them

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: ShapeLike | None = None,
        dtype: DTypeLike = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Init | None = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        check_stype(stype)
        check_stype(grad_stype)
        self.name, self.init, self.lr_mult, self.wd_mult = name, init, lr_mult, wd_mult
        self._dtype, self._stype, self._grad_stype = dtype, stype, grad_stype
        self._allow_deferred_init, self._differentiable = allow_deferred_init, differentiable
        self._identity = ParamIdentity(
            name=name, site=here_and_callers(), shape=_open_shape(shape), dtype=as_dtype(dtype).name
        )
        self._declared_minus_one = isinstance(shape, Sequence) and -1 in shape
        self._qualified_name: str | None = None
        self._tensors: dict[Context, Tensor] = {}
        self._deferred_init: _Deferred | None = None
        self._variable: Value | None = None
        self._typed: Type | None = None
        self._trainer = None
        self.grad_req = grad_req

    def __repr__(self) -> str:
        name = "" if dialect.gluon2 else f" {self.name}"
        return f"{type(self).__name__}{name} (shape={self.shape}, dtype={self.dtype})"

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_variable": None, "_typed": None, "_trainer": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "_identity" in saved:
            vars(self).update(saved)
            for tensor in self._tensors.values():
                self._claim(tensor)
            self._attach_gradients()
        else:
            self._adopt(saved)

    def _adopt(self, saved: dict[str, Any]) -> None:
        """Become the parameter whose attributes MXNet pickled."""
        name, request = saved.get("name") or saved["_name"], saved["_grad_req"] or "null"
        Parameter.__init__(self, name, request, saved["_shape"], saved["_dtype"])
        derived = {"_grad_req", "_deferred_init", "_trainer", *dir(Parameter)}
        vars(self).update({key: value for key, value in saved.items() if key not in derived})
        if saved["_deferred_init"]:
            self._deferred_init = _Deferred(*saved["_deferred_init"])
            self._identity.change("deferred")
        elif saved["_data"]:
            self._is_numpy = saved["_data"][0]._namespace.numpy
            devices = saved.get("_ctx_list") or saved["_device_list"]
            # As with a parameter file, values from a GPU that this machine lacks come to the host.
            is_absent = any(each.device_type == "gpu" and each.device_id >= num_gpus() for each in devices)
            self._place(saved["_data"][0].asnumpy(), [CPU] if is_absent else devices)
            for ours, theirs in zip(self._grad or (), saved["_grad"] or ()):
                ours._handle.overwrite(theirs._handle.data)
            self._identity.change("loaded", "a pickle")

    # What it is

    @property
    def _full_name(self) -> str:
        """With its block's prefix, which `name` lacks in 2.0's style."""
        return self._qualified_name or self.name

    @property
    def shape(self) -> tuple[int, ...] | None:
        sizes, unknown = self._identity.shape, -1 if self._declared_minus_one else dialect.unknown_size
        return None if sizes is None else tuple(unknown if size is None else size for size in sizes)

    @shape.setter
    def shape(self, shape: ShapeLike | None) -> None:
        if shape is not None:
            self._learn(_open_shape(shape) or ())

    @property
    def _shape(self) -> tuple[int, ...] | None:
        return self.shape

    @_shape.setter
    def _shape(self, shape: ShapeLike | None) -> None:
        self._identity.shape = _open_shape(shape)

    def _learn(self, shape: OpenShape, because: list[int | None] | None = None) -> None:
        known = self._identity.shape
        if known is not None:
            if not _compatible(known, shape):
                raise ParameterShapeConflict(
                    f"{self._full_name} is {shape_text(known)}, which does not fit {shape_text(shape)}",
                    param=self._identity,
                    shape=shape,
                )
            shape = tuple(old if new is None else new for old, new in zip(known, shape))
        self._identity.learn(shape, because)

    @property
    def _has_shape(self) -> bool:
        return self._identity.shape is not None and None not in self._identity.shape

    @property
    def dtype(self) -> DTypeLike:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the values to `dtype`. Gradients start again from zero."""
        before, self._identity.dtype, self._dtype = self._identity.dtype, as_dtype(dtype).name, dtype
        if self._identity.dtype != before:
            self._identity.change(self._identity.state, "cast")
        self._variable = self._typed = None
        if self._tensors:
            self._place(self._tensor_anywhere().to_host(), self.list_ctx())

    @property
    def grad_req(self) -> str:
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if request not in ("write", "add", "null"):
            raise AssertedArgument(f"grad_req must be 'write', 'add' or 'null', not {request!r}")
        request = request if self._differentiable else "null"
        if request != self._grad_req:
            self._grad_req = request
            self._attach_gradients()

    def _attach_gradients(self) -> None:
        """New ones, of zeros."""
        for tensor in self._tensors.values():
            tape.attach_grad(tensor, self._grad_req, stype=self._grad_stype)

    @property
    def _arrays(self) -> Namespace:
        return default_arrays() if self._is_numpy is None else namespace_for(False, self._is_numpy)

    # Getting values

    def initialize(
        self,
        init: Init | None = None,
        ctx: Contexts = None,
        default_init: Init | None = None,
        force_reinit: bool = False,
        device: Contexts = None,
    ) -> None:
        """Give it values now or, if its shape is open, as soon as that is known.

        Args:
            init: The initializer. Without one, the parameter's own `init` is used, and then `default_init`.
            ctx, device: The device or devices that get a copy. By default, the current one.
            default_init: The last resort, `Uniform()` by default.
            force_reinit: Replace existing values. Otherwise they are kept, with a warning.
        """
        if self._tensors and not force_reinit:
            message = f"{self._full_name} is already initialized; pass force_reinit=True to do it again"
            warnings.warn(message, stacklevel=2)
            return
        default_init = default_init or initializer.Uniform()
        if not self._has_shape and not self._allow_deferred_init:
            shape = shape_text(self._identity.shape)
            raise BadArgument(
                f"cannot initialize {self._full_name} of the open shape {shape} without allow_deferred_init"
            )
        self._tensors, self._is_numpy = {}, None
        self._deferred_init = _Deferred(
            init or self.init or default_init, as_devices(ctx or device), default_init
        )
        if self._has_shape:
            self._finish_deferred_init()
        else:
            self._identity.change("deferred")

    def _is_deferred(self) -> bool:
        return self._deferred_init is not None

    def _finish_deferred_init(self, found: Type | None = None) -> None:
        if self._deferred_init is not None:
            with _first_use:
                if self._deferred_init is not None:
                    self._give_values(self._deferred_init, found)

    def _give_values(self, pending: _Deferred, found: Type | None) -> None:
        if not self._has_shape:
            raise self._not_ready()
        data, init = pending.data, initializer.create(pending.init)
        with aside():
            if data is None:
                data = default_arrays().call("_npi_zeros", shape=self.shape, dtype=self._dtype, ctx=CPU)
                default = initializer.create(pending.default_init)
                default(initializer.InitDesc(self.name, {"__init__": init}, default), data)
            self._place(host_view(data), pending.devices)
        self._typed = found
        self._identity.change("initialized", type(init).__name__ if pending.data is None else "set_data")

    def _claim(self, tensor: Tensor) -> None:
        tensor.origin = Origin("parameter", self._identity.site, tensor.shape, tensor.dtype)
        tensor.origin.device, tensor.origin.param = here(), self._identity

    def _place(self, data: np.ndarray, devices: Sequence[Context]) -> None:
        tensors = {device: Tensor.from_host(data, device, as_dtype(self._dtype)) for device in devices}
        for tensor in tensors.values():
            self._claim(tensor)
            tape.attach_grad(tensor, self._grad_req, stype=self._grad_stype)
        self._is_numpy = self._arrays.numpy
        # Last, and in this order, since another thread may be looking.
        self._tensors = tensors
        self._deferred_init = None

    def _check_loadable(self, data: Array, cast_dtype: bool, dtype_source: str, source: str) -> None:
        if dtype_source not in ("current", "saved"):
            raise BadArgument(f"dtype_source must be 'current' or 'saved', not {dtype_source!r}")
        identity, where = self._identity, source or "the loaded array"
        if (known := identity.shape) is not None and not _compatible(known, data.shape):
            message = (
                f"{self._full_name} has the shape {shape_text(known)}, but in {where} it has {data.shape}"
            )
            raise CheckpointMismatch(message, problem="shape", param=identity, saved=data.shape, file=source)
        if not cast_dtype and as_dtype(self._dtype) != data.dtype:
            saved = np.dtype(data.dtype).name
            message = (
                f"{self._full_name} is {identity.dtype}, but in {where} it is {saved}. Pass cast_dtype=True."
            )
            raise CheckpointMismatch(message, problem="dtype", param=identity, saved=saved, file=source)

    def _load_init(
        self,
        data: Array,
        ctx: Contexts,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        source: str = "",
    ) -> None:
        self._check_loadable(data, cast_dtype, dtype_source, source)
        if cast_dtype and dtype_source == "saved" and as_dtype(self._dtype) != data.dtype:
            self.cast(data.dtype)
        self._learn(data.shape)
        if self._tensors and (ctx is None or set(as_devices(ctx)) == self._tensors.keys()):
            self.set_data(data)
        else:
            wanted = self._deferred_init.devices if self._deferred_init else [CPU]
            self._place(data.asnumpy(), wanted if ctx is None else as_devices(ctx))
        self._identity.change("loaded", source or None)

    def set_data(self, data: Facade | ArrayLike) -> None:
        """Overwrite the values on every device with `data`, whose shape completes an open one."""
        if (eager := current_eager_code()) and type(handle := getattr(data, "_handle", None)) is Traced:
            eager.write(self._value, value_of(handle))
            return
        host = host_view(data) if isinstance(data, Array) else np.asarray(data)
        self._learn(host.shape)
        if self._deferred_init:
            self._deferred_init.data = ND.wrap(Tensor.from_host(host, CPU))
            self._finish_deferred_init()
            return
        self._tensor_anywhere(NoValuesYet)
        for tensor in self._tensors.values():
            tensor.overwrite(host)

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move the values to the device or devices `ctx`. Gradients start again from zero."""
        if self._deferred_init:
            self._deferred_init.devices = as_devices(ctx)
        else:
            self._place(self._tensor_anywhere(NoValuesYet).to_host(), as_devices(ctx))

    reset_device = reset_ctx

    # Reading

    def _not_ready(self, kind: type[NotInitialized] = NotInitialized) -> Exception:
        identity = self._identity
        name = f"Parameter {self._full_name!r}" + (f" (declared at {identity.site})" if identity.site else "")
        if self._deferred_init:
            message = (
                f"{name} has no values yet: its shape {shape_text(identity.shape)} waits for a first call."
            )
            return DeferredInitializationError(
                f"{message} Call the block once, or declare the shape.", param=identity
            )
        message = f"{name} has not been initialized. Call initialize() on a block that it belongs to."
        return kind(message, param=identity)

    def _tensor_anywhere(self, kind: type[NotInitialized] = NotInitialized) -> Tensor:
        if not self._tensors:
            raise self._not_ready(kind)
        return next(iter(self._tensors.values()))

    def _tensor(self, device: Context | None) -> Tensor:
        """What a block computes with. A subclass may override `data`, for instance to drop weights."""
        if type(self).data is not Parameter.data:
            return self.data(device)._handle
        if not tracing.capture:
            for tensor in self._tensors.values():
                if tensor.device is device or tensor.device == device:
                    return tensor
        return self._stored(device)

    def _stored(self, device: Context | None) -> Tensor:
        first = self._tensor_anywhere()
        if device is None:
            device = first.device if len(self._tensors) == 1 else default_device()
        tensor = self._tensors.get(device)
        if tensor is None:
            devices = ", ".join(map(str, self._tensors))
            raise DeviceConflict(
                f"Parameter {self._full_name!r} is needed on {device}, but was initialized on {devices}",
                devices=[str(device), devices],
                sites=[None, first.origin.device],
            )
        if tracing.capture:
            tracing.capture.note_weight(tensor, self)
        return tensor

    def data(self, ctx: Context | None = None, device: Context | None = None) -> Array:
        """The array on `ctx` (2.0: `device`), which one copy does not need. In a trace, a traced array."""
        if (tracing.trace is not None or tracing.symbolic) and not refuses("array-in-trace"):
            eager = tracing.eager_code
            handle = Traced(eager.written.get(self._value, self._value) if eager else self._value)
            handle.is_borrowed = True
            return self._arrays_here().wrap(handle)
        return self._arrays_here().wrap(self._stored(ctx or device))

    def _arrays_here(self) -> Namespace:
        """Inside a block that was given `mx.np` arrays, parameters are such arrays too."""
        return (
            NP
            if call_stack.frame is not None and call_stack.frame.received == NP.facade._kind
            else self._arrays
        )

    def list_data(self) -> list[Array]:
        """The array on each device, in the order of `list_ctx`."""
        return [Parameter.data(self, device) for device in self.list_ctx()]

    def row_sparse_data(self, row_id: Array) -> Array:
        """The rows `row_id`, on its device, as a row_sparse array whose gradient is this parameter's."""
        if self._stype != ROW_SPARSE:
            raise BadArgument(f"Parameter {self._full_name!r} is not row_sparse; read it with data()")
        if tracing.trace is not None or tracing.symbolic:
            return self.data()
        whole = self._stored(row_id.context)
        rows = retained(whole.data, row_id._tensor("row_sparse_data").data, whole.device)
        part = Tensor(rows, whole.device, whole.origin, whole.version)
        part.source = whole.source
        if tracing.capture:
            tracing.capture.note_weight(part, self)
        return ND.wrap(part)

    def list_row_sparse_data(self, row_id: Array) -> list[Array]:
        return [self.row_sparse_data(row_id.as_in_context(device)) for device in self.list_ctx()]

    def grad(self, ctx: Context | None = None, device: Context | None = None) -> Array:
        """The gradient on `ctx` (2.0: `device`), which one copy does not need."""
        found = tape.grad_of(self._stored(ctx or device))
        if found is None:
            raise NotInitialized(
                f"Parameter {self._full_name!r} has no gradient: its grad_req is 'null'",
                fix="take only the parameters whose grad_req is not 'null'",
            )
        return self._arrays.wrap(found)

    def list_grad(self) -> list[Array]:
        return [self.grad(device) for device in self.list_ctx()]

    def zero_grad(self) -> None:
        for tensor in self._tensors.values():
            if found := tape.grad_of(tensor):
                found.overwrite(0)

    def list_ctx(self) -> list[Context]:
        if self._deferred_init:
            return list(self._deferred_init.devices)
        self._tensor_anywhere()
        return list(self._tensors)

    list_device = list_ctx

    def _reduce(self) -> Array:
        """The mean of its copies, on the host."""
        self._tensor_anywhere()
        copies = [tensor.to_host() for tensor in self._tensors.values()]
        mean = (
            copies[0]
            if len(copies) == 1
            else np.mean(copies, axis=0, dtype="float64").astype(copies[0].dtype)
        )
        if self._stype == ROW_SPARSE:  # With every row, as MXNet's updates need.
            return ND.wrap(Tensor(Sparse.of_rows(mean.shape, mean, np.arange(len(mean), dtype="int64")), CPU))
        return default_arrays().wrap(Tensor(as_stype(mean, self._stype), CPU))

    def _to_save(self) -> Array:
        """As `_reduce`, but a single dense copy is given as it is."""
        tensor = self._tensor_anywhere()
        is_whole = len(self._tensors) == 1 and self._stype == DENSE
        return default_arrays().wrap(tensor) if is_whole else self._reduce()

    # In graphs

    @property
    def _value(self) -> Value:
        if self._variable is None:
            with _first_use:
                self._variable = self._variable or self._new_variable()
        if parameter_scope.parameters is not None:
            parameter_scope.parameters.append(self)
        return self._variable

    def _new_variable(self) -> Value:
        init = self.init if isinstance(self.init, str | initializer.Initializer) else None
        name = self._full_name if dialect.gluon2 else self.name
        shape = None if self._identity.shape is None else api_shape(self._identity.shape)
        (value,) = symbols.var(
            name, None, shape, self.lr_mult, self.wd_mult, self._dtype, init, self._stype
        )._values
        value.node.binding, value.node.site = self, self._identity.site
        return value

    def var(self) -> symbols.Symbol:
        """The Symbol that stands for it."""
        return namespace_for(True, dialect.np_array).wrap(Traced(self._value))

    def _declaration(self) -> Declaration:
        identity, frozen = self._identity, self._grad_req == "null"
        return Declaration(
            identity.shape,
            as_dtype(self._dtype),
            "parameter",
            param=identity,
            earlier=self._typed,
            frozen=frozen,
        )


def __getattr__(name: str) -> Any:
    # MXNet keeps these in this module, and packages import them from here.
    if name in ("Constant", "ParameterDict"):
        return getattr(importlib.import_module(".", __package__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
