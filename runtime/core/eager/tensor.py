"""`Tensor`: the storage behind an eager array, with its version counter and its place on the tape."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..devices import Context
from ..devices.out_of_memory import out_of_memory
from ..devices.slow_paths import to_host
from ..ir.graph import Value, next_id
from ..ir.op import Op
from ..record import Origin, Site, birthplace, here, lineage
from ..shapes.cells import Type
from ..sparse.arrays import Sparse, dense_on, take_rows


class Version:
    """Counts writes to a piece of storage. Its views share it."""

    __slots__ = ("born", "count", "is_lent", "reads", "site", "views")

    def __init__(self, born: int) -> None:
        self.born = born  # the id of the array that it was made for
        self.count = 0
        self.reads = 0  # of a gradient: how often it was asked for
        self.is_lent = False  # Another library shares it, and its writes are not counted.
        self.site: Site | None = None
        self.views: set[weakref.ref[Tensor]] | None = None  # those that the user's code holds


class Tensor:
    """Contiguous data on a device, or a `Sparse`.

    `source` is its place on the tape. While recording, `typed` is its type in the last logged graph that
    held it, and `mirrored` is (a capture, its value there).
    """

    __slots__ = (
        "__weakref__",
        "_link",
        "data",
        "device",
        "id",
        "is_view",
        "mirrored",
        "origin",
        "source",
        "typed",
        "version",
    )

    def __init__(
        self, data: Any, device: Context, origin: Origin | None = None, version: Version | None = None
    ) -> None:
        self.id = next_id()
        self.data, self.device = data, device
        self.origin = origin or lineage.source(birthplace(), data)
        self.is_view, self.version = version is not None, version or Version(self.id)
        self.source: Any = None
        self.typed: Type | None = None
        self.mirrored: tuple[int, Value] | None = None
        self._link: tuple[Tensor | weakref.ref[Tensor], Op | None] | None = None

    @classmethod
    def from_host(
        cls,
        data: np.ndarray | Sparse,
        device: Context,
        dtype: DTypeLike | None = None,
        origin: Origin | None = None,
    ) -> Tensor:
        """A copy of `data`, which may also be an array of `device`."""
        if isinstance(data, Sparse):
            return cls(data.astype(data.dtype if dtype is None else dtype), device, origin)
        try:
            with np.errstate(all="ignore"):
                if (gpu := device.gpu) and isinstance(data, np.ndarray):
                    return cls(gpu.upload(np.asarray(data, dtype)), device, origin)
                return cls(device.xp.array(data, dtype=dtype, order="C"), device, origin)
        except MemoryError as error:
            raise out_of_memory(error, "a new array", device, [data.shape], [dtype or data.dtype]) from None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype  # type: ignore[no-any-return]

    def to_host(self, op: str | None = None) -> np.ndarray:
        """A dense copy that shares nothing with it. `op` names what needs it, if the user did not ask."""
        return self.data.copy() if type(self.data) is np.ndarray else to_host(self.data, op)

    def host_view(self) -> np.ndarray | Sparse:
        """Its elements in their own storage type, to be read at once and not kept."""
        return self.data if type(self.data) in (np.ndarray, Sparse) else self.to_host()

    def copy_of_data(self) -> Any:
        return self.data.copy() if type(self.data) is Sparse else self.device.xp.array(self.data)

    def detached(self) -> Tensor:
        """The same storage, off the tape."""
        twin = Tensor(self.data, self.device, self.origin, self.version)
        twin.typed, twin.mirrored = self.typed, self.mirrored
        return twin

    def link(self, base: Tensor, op: Op | None = None) -> Tensor:
        """Remember that this is the view `op` of `base`; without an op, that it is `base` detached."""
        # A detached array must not keep its base's tape alive.
        self._link = (base if op or base.source is None else weakref.ref(base)), op
        if (views := self.version.views) is None:
            views = self.version.views = set()
        views.add(weakref.ref(self, views.discard))  # A `WeakSet` would add a tenth to each index.
        return self

    @property
    def base(self) -> Tensor | None:
        found = self._link[0] if self._link else None
        return found() if isinstance(found, weakref.ref) else found

    @property
    def view_op(self) -> Op | None:
        return self._link[1] if self._link else None

    def inherit(self, origin: Origin) -> None:
        """It now holds values of `origin`. A weight stays one, and so does a gradient."""
        if not self.origin.is_weight and self.origin.op != "gradient":
            self.origin = origin

    def lent(self) -> Tensor:
        self.version.is_lent = True
        return self

    def touch(self, site: Site | None = None) -> None:
        self.version.count += 1
        self.version.site = site

    def overwrite(self, data: Any) -> None:
        """`data` is a number, or an array of any device and storage type. This one keeps its own."""
        if type(self.data) is np.ndarray:
            data = data if type(data) is np.ndarray else dense_on(self.device, data)
        elif type(self.data) is not Sparse:
            data = self.device.xp.apart(dense_on(self.device, data), self.data)
        self.data[...] = data
        self.touch(here())

    def overwrite_rows(self, source: Tensor, rows: np.ndarray | None) -> None:
        """Take the elements of `source`, which differs from this array only in `rows`, if they are given."""
        if rows is None or type(self.data) is Sparse:
            self.overwrite(source.data)
            return
        taken = take_rows(source.data, rows, source.device).astype(self.dtype, copy=False)
        self.data[self.device.receive(rows)] = self.device.receive(taken)
        self.touch(here())

    def __reduce__(self) -> tuple[object, ...]:
        return Tensor.from_host, (self.data if type(self.data) is Sparse else self.to_host(), self.device)
