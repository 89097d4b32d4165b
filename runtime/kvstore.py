"""`mx.kv`: a store that sums arrays from several devices of one process, and hands them back."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .core.devices.array_module import Array as DeviceArray
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, ShapeConflict, Unsupported
from .core.formats.files import PathLike, reading
from .core.sparse.arrays import DENSE, ROW_SPARSE, Sparse, retained, total
from .frontend.array import Array
from .optimizer import Optimizer, Updater

__all__ = ["KVStore", "KVStoreBase", "create"]

_LOCAL_TYPES = ("local", "device", "nccl")

Key: TypeAlias = int | str
Keys: TypeAlias = Key | Sequence[Key]
Values: TypeAlias = Array | Sequence[Array | Sequence[Array]]
Update: TypeAlias = Callable[[Any, Array, Array], object]  # Its key is of the type that the script uses.


def summed(tensors: Sequence[Tensor]) -> DeviceArray | Sparse:
    """The sum of the tensors' data, as a new array on the device of the first."""
    device = tensors[0].device
    if any(type(tensor.data) is Sparse for tensor in tensors):
        return device.receive(total([tensor.data for tensor in tensors]))
    result = tensors[0].copy_of_data()
    for tensor in tensors[1:]:
        result += device.receive(tensor.data)
    return result


def _grouped(keys: Any, values: object) -> Iterator[tuple[Key, list[Array]]]:
    """Each key with its arrays. There may be one key or a list, and for each key one array or a list."""
    if not isinstance(keys, list | tuple):
        keys, values = [keys], [values]
    if not isinstance(values, list | tuple) or len(keys) != len(values):
        raise BadArgument(f"{len(keys)} keys need a list of {len(keys)} values")
    groups: dict[Key, list[Array]] = {}
    for key, value in zip(keys, values):
        arrays = value if isinstance(value, list | tuple) else [value]
        if not arrays or not all(isinstance(each, Array) for each in arrays):
            raise BadArgument(f"the value for the key {key!r} must be an array or a list of arrays")
        groups.setdefault(key, []).extend(arrays)
    return iter(groups.items())


def _flat(values: object) -> list[Any]:
    return [x for each in values for x in _flat(each)] if isinstance(values, list | tuple) else [values]


class KVStoreBase:
    """The base class of key-value stores."""

    OPTIMIZER = "optimizer"


class KVStore(KVStoreBase):
    """Arrays by key, made by `create`. Every call finishes at once, so `priority` has no effect.

    Methods take one key or a list of them, and for each key one array or a list with one for each device.
    """

    rank = 0
    num_workers = 1

    def __init__(self, name: str = "local") -> None:
        self.type = name
        self._values: dict[Key, Array] = {}
        self._updater: Update | None = None

    @staticmethod
    def is_capable(capability: str) -> bool:
        if capability.lower() != KVStoreBase.OPTIMIZER:
            raise BadArgument(f"there is no capability {capability!r}")
        return True

    def _stored(self, key: Key, arrays: Sequence[Array]) -> Array:
        if key not in self._values:
            raise BadArgument(f"the key {key!r} has not been initialized; call init first")
        stored = self._values[key]
        for array in arrays:
            if array.shape != stored.shape:
                raise ShapeConflict(f"the key {key!r} holds the shape {stored.shape}, not {array.shape}")
        return stored

    def init(self, key: Keys, value: Values) -> None:
        for name, arrays in _grouped(key, value):
            if name in self._values:
                raise BadArgument(f"the key {name!r} is already initialized")
            self._values[name] = arrays[0].detach().copy()

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        """Store the sum of each key's arrays or, if there is an optimizer, apply it as a gradient."""
        for name, arrays in _grouped(key, value):
            stored = self._stored(name, arrays)
            pushed = summed([array._tensor("push") for array in arrays])
            if self._updater is None:
                stored._handle.overwrite(pushed)
            else:
                self._updater(name, stored._of([Tensor(pushed, stored.context)]), stored)

    def pull(
        self, key: Keys, out: Values | None = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy each key's array into `out`. With `ignore_sparse`, a sparse `out` is left as it is."""
        for name, arrays in _grouped(key, out):
            stored = self._stored(name, arrays)
            for array in arrays:
                if array.stype == DENSE or not ignore_sparse:
                    array._tensor("pull").overwrite(stored._handle.data)
                else:
                    message = f"pull skips the {array.stype} array for {name!r}"
                    warnings.warn(f"{message}; use row_sparse_pull, or ignore_sparse=False", stacklevel=2)

    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        self.push(key, value)
        self.pull(key, value if out is None else out, ignore_sparse=False)

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        self.init(key, value)
        self.pull(key, out, ignore_sparse=False)

    def row_sparse_pull(
        self, key: Keys, out: Values | None = None, priority: int = 0, row_ids: Values | None = None
    ) -> None:
        """Make each row_sparse array in `out` hold the rows `row_ids` of its key's array, and no others.

        `row_ids` is one array for all, or is laid out as `out` is.
        """
        targets, ids = _flat(out), _flat(row_ids)
        if len(ids) not in (1, len(targets)) or not all(isinstance(each, Array) for each in ids):
            raise BadArgument(f"row_ids must be one array, or one for each of the {len(targets)} in out")
        wanted = dict(zip(map(id, targets), itertools.cycle(ids)))
        for name, arrays in _grouped(key, out):
            stored = self._stored(name, arrays)._handle
            for array in arrays:
                if array.stype != ROW_SPARSE:
                    raise BadArgument(
                        f"row_sparse_pull writes to row_sparse arrays, not to {array.stype} ones"
                    )
                rows = wanted[id(array)]._tensor("row_sparse_pull").data
                array._tensor("row_sparse_pull").overwrite(retained(stored.data, rows, stored.device))

    def set_gradient_compression(self, compression_params: Mapping[str, object]) -> None:
        raise Unsupported("gradient compression is not supported")

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Update) -> None:
        """`updater(key, pushed, stored)` changes `stored` in place."""
        self._updater = updater

    def _barrier(self) -> None:
        """There is no other worker to wait for."""

    def _optimizing(self) -> Updater:
        if not isinstance(self._updater, Updater):
            raise BadArgument("this store has no optimizer; call set_optimizer first")
        return self._updater

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        self._optimizing()._save(fname, dump_optimizer)

    def load_optimizer_states(self, fname: PathLike) -> None:
        with reading(fname) as stream:
            self._optimizing()._load(stream, str(fname))


def create(name: str = "local") -> KVStore:
    """A store of the type "local", "device" or "nccl", which all behave alike."""
    if not isinstance(name, str):
        raise BadArgument(f"the type of a kvstore is a string, not a {type(name).__name__}")
    if name.lower().startswith(_LOCAL_TYPES):
        return KVStore(name.lower())
    if name.lower().startswith(("dist", "horovod", "byteps", "p3")):
        raise Unsupported(f"the kvstore {name!r} is not supported: distributed training is left out")
    raise BadArgument(f"there is no kvstore {name!r}; choose from {', '.join(_LOCAL_TYPES)}")
