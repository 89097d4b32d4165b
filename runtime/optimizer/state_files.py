"""Saves and loads optimizer states.

The format is MXNet's, a pickle, but only its data is read: the names in it are never imported or called.
"""

from __future__ import annotations

import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, TypeAlias

import numpy as np

from ..core.compat.module_paths import is_ours
from ..core.devices import default_device
from ..core.eager.tensor import Tensor
from ..core.errors import BadFile, CheckpointMismatch, Unsupported
from ..core.formats import params
from ..core.ir.dtypes import as_dtype
from ..frontend.array import Array
from ..frontend.array_files import host_view
from ..frontend.namespace import default_arrays
from ..lr_scheduler import LRScheduler
from .optimizer import Index, Optimizer

Shapes: TypeAlias = Mapping[Any, tuple[int, ...] | None]  # of the weights, by number or by name
_Changes: TypeAlias = list[tuple[object, dict[str, object]]]  # objects, and the attributes to set on them

_PLAIN = (type(None), bool, int, float, str, bytes)
_TAG = "__object__"
_ARRAY_TAGS = "NDArray", "RowSparseNDArray", "CSRNDArray", "ndarray", "host array"


class _Inert:
    """Stands for an instance of any class that a pickle names, and keeps only its attributes."""

    name = ""
    arguments: tuple[Any, ...] = ()
    fields: object = None

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, fields: object) -> None:
        self.fields = fields


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., object]:
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: OrderedDict()
        return type("Inert", (_Inert,), {"name": name})


def dump(stream: IO[bytes], states: Mapping[Index, object], optimizer: Optimizer | None) -> None:
    saved = _as_data(states) if optimizer is None else (_as_data(states), _describe(optimizer))
    pickle.dump(saved, stream, protocol=5)


def _array_as_data(kind: str, host: np.ndarray) -> dict[str, object]:
    """Pickle writes a PickleBuffer from the array's own memory."""
    elements = pickle.PickleBuffer(params.elements_of(host))
    return {_TAG: kind, "dtype": host.dtype.name, "shape": host.shape, "elements": elements}


def _host_array(fields: Mapping[str, Any], source: str) -> np.ndarray:
    if "handle" in fields:  # MXNet's form, and that of our first release
        return np.asarray(params.parse_array(memoryview(_revive(fields["handle"], source)).tobytes(), source))
    dtype = as_dtype(fields["dtype"])
    host = np.frombuffer(fields["elements"], dtype.newbyteorder("<")).reshape(fields["shape"])
    return np.require(host, dtype, ["WRITEABLE", "ALIGNED"])


def _as_data(value: object) -> object:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Array):
        return _array_as_data("NDArray", host_view(value))
    if isinstance(value, np.ndarray):
        return _array_as_data("host array", value)
    if isinstance(value, LRScheduler):
        return _describe(value)
    if isinstance(value, Mapping):
        return {_as_data(key): _as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_as_data, value))
    raise Unsupported(f"an optimizer's state cannot hold a {type(value).__name__}: only data is saved")


def _describe(thing: Optimizer | LRScheduler) -> dict[str, object]:
    """The attributes that are data. Others, such as functions, stay as they are in the loading program."""
    fields: dict[str, object] = {_TAG: type(thing).__name__}
    for key, value in vars(thing).items():
        try:
            fields[key] = _as_data({} if key == "param_dict" else value)
        except Unsupported:
            continue
    return fields


def load(
    stream: IO[bytes], current: Optimizer, source: str, shapes: Shapes
) -> tuple[dict[Index, Any], Optimizer]:
    """The states, and an optimizer with the saved settings: `current`, if it is of the saved kind."""
    try:
        saved = _revive(_DataUnpickler(stream).load(), source)
    except BadFile:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise BadFile(f"{source} is not an optimizer's state, or is damaged: {error}", file=source) from None
    states, fields = saved if isinstance(saved, tuple) and len(saved) == 2 else (saved, None)
    if not isinstance(states, dict) or _TAG in states or not (fields is None or _is_object(fields)):
        raise BadFile(f"{source} is not an optimizer's state", file=source)
    for index, state in states.items():
        _check_fit(index, state, shapes, source)
    if fields is None:
        return states, current
    changes: _Changes = []
    optimizer = _restored(fields, current, Optimizer, source, changes)
    for thing, values in changes:
        for key, value in values.items():
            setattr(thing, key, value)
    optimizer._set_current_context(0)
    return states, optimizer


def _revive(value: object, source: str) -> Any:
    """Arrays as arrays, and any other object as a tagged dict of its attributes."""
    if isinstance(value, _Inert):
        if value.name == "bytearray":
            return _revive(value.arguments[0], source)
        if value.name == "encode":  # how Python 3 wrote bytes for Python 2
            return value.arguments[0].encode("latin-1")
        if value.name == "scalar":  # a NumPy number
            return np.frombuffer(value.arguments[1], value.arguments[0].arguments[0]).item()
        value = {_TAG: value.name} | (value.fields if isinstance(value.fields, dict) else {})
    if isinstance(value, dict):
        if value.get(_TAG) in _ARRAY_TAGS and {"handle", "elements"} & value.keys():
            host, device = _host_array(value, source), default_device()
            if value[_TAG] == "host array":
                return host
            return default_arrays().wrap(Tensor(device.receive(host), device))
        return {key: _revive(each, source) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)([_revive(each, source) for each in value])
    return value


def _is_object(value: object) -> bool:
    return isinstance(value, dict) and _TAG in value


def _leaves(state: object) -> Iterator[Any]:
    if isinstance(state, list | tuple):
        for each in state:
            yield from _leaves(each)
    elif state is not None:
        yield state


def _check_fit(index: Index, state: object, shapes: Shapes, source: str) -> None:
    leaves = list(_leaves(state))
    if stray := next(filter(_is_object, leaves), None):
        raise BadFile(f"{source} holds a {stray[_TAG]}, which is not data", file=source)
    found, wanted = [each.shape for each in leaves if isinstance(each, Array)], shapes.get(index)
    # An optimizer may keep one number for each row or column, so any shape that broadcasts will do.
    matching = [shape for shape in found if wanted and len(shape) == len(wanted)]
    if any(size not in (1, full) for shape in matching for size, full in zip(shape, wanted or ())):
        raise CheckpointMismatch(
            f"in {source} the state of parameter {index} has the shape {matching[0]}, "
            f"but the parameter has {wanted}",
            problem="state",
            file=source,
        )


def _restored(fields: dict[str, Any], current: Any, base: type, source: str, changes: _Changes) -> Any:
    """An object of the saved kind, which this program must define. What to set on it goes in `changes`."""
    name = fields[_TAG]
    if type(current).__name__ != name:
        cls = next((each for each in _descendants(base) if each.__name__ == name), None)
        if cls is None:
            raise CheckpointMismatch(
                f"{source} was saved with a {name}, which this program does not define",
                problem="state",
                file=source,
            )
        is_built_in = base is Optimizer and is_ours(cls)
        current = cls() if is_built_in else object.__new__(cls)
        if base is Optimizer:
            current.param_dict = {}
    values = {}
    for key, value in fields.items():
        if key.startswith("__") or key == "param_dict" or callable(getattr(type(current), key, None)):
            continue
        values[key] = _restored_field(value, getattr(current, key, None), source, changes)
    changes.append((current, values))
    return current


def _restored_field(value: Any, held: object, source: str, changes: _Changes) -> object:
    if _is_object(value):
        return _restored(value, held, LRScheduler, source, changes)
    if isinstance(value, list) and any(map(_is_object, value)):  # a scheduler made of schedulers
        parts = held if isinstance(held, list) and len(held) == len(value) else [None] * len(value)
        return [_restored_field(each, part, source, changes) for each, part in zip(value, parts)]
    return value


def _descendants(cls: type[object]) -> Iterator[type]:
    for each in cls.__subclasses__():
        yield each
        yield from _descendants(each)
