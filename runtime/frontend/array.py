"""`Array`, the base class of NDArray and `mx.np.ndarray`: reading values, copying, and gradients."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from ..core.compat.dialect import dialect
from ..core.devices import Context, as_device
from ..core.devices.out_of_memory import out_of_memory
from ..core.dispatch import Handle, current, need_value
from ..core.eager import tape
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.execute.backward import backward
from ..core.formats import params
from ..core.grad_mode import grad_mode
from ..core.ir.dtypes import as_dtype, is_bfloat16
from ..core.record import here, lineage
from ..core.sparse.arrays import Sparse
from ..core.watch import data_watch
from . import subscripts
from .facade import Facade
from .namespace import Namespace
from .numpy1_scalars import convertible, numbers, scalar

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

SameArray = TypeVar("SameArray", bound="Array")


class Array(Facade):
    """An array on a device. Inside a trace it stands for a value of the graph, and cannot be read."""

    stype = "default"
    writable = True
    _sparse_classes: ClassVar[dict[str, type[Array]]] = {}  # by storage type

    @classmethod
    def _of(cls, handles: Sequence[Handle]) -> Self:
        (handle,) = handles
        if type(handle) is Tensor and type(handle.data) is Sparse:
            cls = cls._sparse_classes[handle.data.stype]  # type: ignore[assignment]
        array = object.__new__(cls)
        array._handle = handle
        return array

    def _tensor(self, use: str) -> Tensor:
        return need_value(self._handle, use)

    @property
    def _is_traced(self) -> bool:
        return not isinstance(current(self._handle), Tensor)

    @property
    def handle(self) -> Handle:
        return self._handle

    def _read(self, use: str) -> np.ndarray:
        tensor = self._tensor(use)
        if tensor.origin.is_learned and tensor.origin.parents and (watch := data_watch()):
            watch.read(tensor.origin)
        return tensor.to_host()

    def asnumpy(self) -> np.ndarray:
        return convertible(self._read("asnumpy()"))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._read("conversion to a NumPy array"), dtype)

    def _single(self, use: str) -> Any:
        data = self._read(use)
        if data.size != 1:
            raise BadArgument(f"{use} needs an array of one element, but this one has the shape {data.shape}")
        return data.reshape(())[()]

    def asscalar(self) -> Any:
        return scalar(self._single("asscalar()"))

    def __bool__(self) -> bool:
        use = "a truth test (if, while, and, or)"
        return self._tensor(use).data.size > 0 and bool(self._single(use))

    def __int__(self) -> int:
        return int(self._single("int()"))

    def __float__(self) -> float:
        return float(self._single("float()"))

    def __index__(self) -> int:
        return operator.index(self._single("use as an index"))

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a scalar array has no length")
        return operator.index(shape[0])

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: object) -> Self:
        return subscripts.get_item(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        subscripts.set_item(self, key, value)

    def __dlpack__(self, **options: Any) -> CapsuleType:
        return self._tensor("DLPack export").lent().data.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor("DLPack export").data.__dlpack_device__()

    def to_dlpack_for_read(self) -> CapsuleType:
        """A DLPack capsule that shares this array's memory."""
        return self.__dlpack__()

    to_dlpack_for_write = to_dlpack_for_read

    def wait_to_read(self) -> None:
        """Wait until the device has finished what it was given. On the CPU, ops finish when called."""
        if not self._is_traced:
            self._handle.device.synchronize()

    def astype(self, dtype: DTypeLike | None, copy: bool = True) -> Self:
        if not copy and not self._is_traced and as_dtype(dtype) == self.dtype:
            return self
        return self._cast(as_dtype(dtype), copy)

    def copy(self) -> Self:
        return self._namespace.call("_copy", self)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self.copy() if self._is_traced else self.detach().copy()

    @overload
    def copyto(self, other: Context) -> Self: ...
    @overload
    def copyto(self, other: SameArray) -> SameArray: ...
    def copyto(self, other: Context | Array) -> Array:
        """Copy into the array `other`, or to a new array on the context `other`, and return that array."""
        if isinstance(other, Array):
            other._take(self.copy() if other._is_traced else self.copyto(other.context))
            return other
        device, moved = as_device(other), self.copy()
        if not moved._is_traced and device != moved._handle.device:
            tensor = moved._handle
            try:
                tensor.data, tensor.device = device.receive(tensor.data), device
            except MemoryError as error:
                raise out_of_memory(error, "copyto", device, [tensor.shape], [tensor.dtype]) from None
            tensor.origin = tensor.origin.then("moved", here())
        return moved

    def as_in_context(self, context: Context) -> Self:
        """A traced value follows the device of the call."""
        return self if self._is_traced or self._handle.device == context else self.copyto(context)

    as_in_ctx = to_device = as_in_context

    def tostype(self, stype: str) -> Any:
        """A copy with the storage type "default", "csr" or "row_sparse", which decides its class."""
        return self._namespace.call("cast_storage", self, stype=stype)

    def detach(self) -> Self:
        if self._is_traced:
            return self._detached_in_trace()
        twin = self._handle.detached().link(self._handle)
        (before,) = lineage.parents_of([twin])
        twin.origin = before.then("detach", here()) if before.is_learned else before
        return self._of([twin])

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Collect this array's gradient in `grad`, whose storage type is `stype` or else this array's."""
        tape.attach_grad(self._tensor("attach_grad()"), grad_req, stype=stype)

    def drop_grad(self) -> None:
        self.attach_grad("null")

    @property
    def grad(self) -> Self | Any:  # With `Self | None`, each `x.grad.asnumpy()` would be a type error.
        """The gradient that `backward` writes; None before `attach_grad`."""
        found = tape.grad_of(self._tensor(".grad"))
        return None if found is None else self._of([found])

    @property
    def _fresh_grad(self) -> bool:
        """Whether `backward` has written the gradient since an optimizer last cleared this flag."""
        return getattr(self._tensor("_fresh_grad").source, "is_fresh", False)

    @_fresh_grad.setter
    def _fresh_grad(self, is_fresh: bool) -> None:
        if isinstance(source := self._tensor("_fresh_grad").source, tape.Leaf):
            source.is_fresh = bool(is_fresh)

    def backward(
        self, out_grad: Array | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Each op is differentiated in the mode that it ran in; `train_mode` is what users' own code sees."""
        head_grad = None if out_grad is None else out_grad._tensor("backward()")
        with grad_mode.using(training=train_mode):
            backward([self._tensor("backward()")], [head_grad], retain_graph)

    def __getstate__(self) -> dict[str, object]:
        tensor = self._tensor("pickling")
        return {"handle": params.pack_array(tensor.host_view(), True), "device": tensor.device}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        data = params.parse_array(bytes(saved["handle"]), "a pickled array", sparse=True)
        self._handle = Tensor.from_host(data, as_device(saved.get("device")))


def from_host(namespace: Namespace, data: object, ctx: Context | None, dtype: DTypeLike | None) -> Any:
    """A new array of `namespace` that holds a copy of `data`."""
    try:
        host = numbers(data)
    except ValueError as error:
        raise BadArgument(f"cannot make an array of this {type(data).__name__}: {error}") from None
    if host.dtype.kind not in "biufO" and not is_bfloat16(host.dtype):
        raise BadArgument(f"cannot make an array of elements of type {host.dtype}")
    if host.ndim == 0 and not namespace.numpy and not dialect.np_shape:
        host = host.reshape(1)
    tensor = Tensor.from_host(host, as_device(ctx), as_dtype(dtype))
    may_round = host.dtype != tensor.dtype and tensor.dtype.kind == "f" and host.dtype.kind in "iuf"
    if may_round and host.itemsize >= tensor.data.itemsize and (watch := data_watch()):
        watch.converted(tensor.origin, host)
    return namespace.wrap(tensor)
