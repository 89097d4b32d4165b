"""Run-time helpers that give rewritten code NumPy 1's behaviour. Other values pass through untouched.

Most of these only prepare operands, so that the operation itself, with its warnings and errors, stays in the
user's frame. NumPy is not imported until the user's code has done so.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType, ModuleType
from typing import Any

Call = functools.partial[object]
Function = Callable[..., object]  # one of NumPy's

np: Any = None
host: Any = None  # runtime/frontend/numpy1_scalars.py
_load_host: Callable[[], ModuleType]
_note: Callable[[str], object]
_adapters: dict[int, Callable[..., Call]] = {}
_CONTAINERS = frozenset({list, tuple, set, dict})
_PYTHON_KINDS = frozenset({int, float, bool, str})
_MAX_KINDS = 4096
_loading = threading.RLock()


def _load() -> None:
    global np, host
    np = __import__("numpy")
    with _loading:
        for path, adapter in ADAPTERS.items() if host is None else ():
            _adapters[id(operator.attrgetter(path)(np))] = adapter
        host = _load_host()


class _IsNumpy(dict[type, bool]):
    """Whether a class is one of NumPy's arrays or scalars."""

    def __missing__(self, kind: type) -> bool:
        names = {(base.__module__ == "numpy", base.__name__) for base in kind.__mro__}
        is_numpy = (True, "ndarray") in names or (True, "generic") in names
        if is_numpy and host is None:
            if sys.is_finalizing():  # Nothing can be imported any more.
                return False
            _load()
        if len(self) > _MAX_KINDS:
            self.clear()
        self[kind] = is_numpy
        return is_numpy


_is_numpy = _IsNumpy()


# Operands


def promoted(a: object, b: object) -> Any:
    if type(a) in _PYTHON_KINDS and type(b) in _PYTHON_KINDS:
        return a, b
    return host.promoted(a, b) if _is_numpy[type(a)] or _is_numpy[type(b)] else (a, b)


def promoted_or_formatted(a: object, b: object) -> tuple[object, object]:
    """The operands of `%`."""
    return (a, convertible(b)) if type(a) is str else promoted(a, b)


def sized(value: Any) -> object:
    """For `value == []`. An array that does not broadcast with it is just unequal."""
    is_array = _is_numpy[type(value)] and isinstance(value, np.ndarray)
    return None if is_array and value.ndim and value.shape[-1] > 1 else value


def convertible(value: Any, around: tuple[int, ...] = ()) -> object:
    """A value about to become a number or text: one element converts, and scalars print as bare numbers."""
    kind = type(value)
    if _is_numpy[kind]:
        if kind is np.ndarray:
            return host.convertible(value)
        return value.item() if kind in (np.bool_, np.str_, np.bytes_) else host.scalar(value)
    if kind not in _CONTAINERS or id(value) in around:
        return value
    members = [*value, *value.values()] if kind is dict else value
    if not any(_is_numpy[each] or each in _CONTAINERS for each in set(map(type, members))):
        return value
    converted = [convertible(each, (*around, id(value))) for each in members]
    if all(map(operator.is_, members, converted)):
        return value
    return dict(zip(converted, converted[len(value) :])) if kind is dict else kind(converted)


def number(value: Any) -> object:
    """For `float` and its like. An array that is too large says so, where NumPy 2 would blame its axes."""
    return value.view(host.OneElement) if _is_numpy[type(value)] and type(value) is np.ndarray else value


def each_convertible(values: Iterable[object]) -> Iterator[object]:
    return map(convertible, values)


def plain(value: object) -> object:
    return host.plain(value) if _is_numpy[type(value)] else value


# Assignment to elements


def assignable(target: object) -> object:
    return _Elements(target) if _is_numpy[type(target)] else target


class _Elements:
    """An element takes an array of one element, and an integer that is out of range wraps."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    def __setitem__(self, key: object, value: object) -> None:
        try:
            self._array[key] = value
        except (ValueError, TypeError, OverflowError) as error:
            if not _succeeds(self._assign_as_before, key, value, error):
                raise

    def _assign_as_before(self, key: object, value: object, refusal: Exception) -> None:
        self._array[key] = _numbers(value, self._array.dtype, refusal)


def _succeeds(attempt: Function, *args: object) -> bool:
    try:
        attempt(*args)
    except (ValueError, TypeError, OverflowError):
        return False
    return True


def _numbers(value: object, dtype: object, refusal: Exception) -> Any:
    """`value` as the array of `dtype` that NumPy 1 made of it, where NumPy 2 gave `refusal`."""
    if isinstance(refusal, OverflowError) and np.asarray(value).dtype.kind in "iu":
        return np.asarray(value).astype(dtype)
    return np.array(host.with_items(value), dtype)


# Attributes


def owner(value: object, name: str) -> object:
    """What to look up `name` in, which is one of `ATTRIBUTES`."""
    if _is_numpy[type(value)] and (type(value) is np.ndarray or not hasattr(value, name)):
        return _Methods(value)
    return _Aliases if name in vars(_Aliases) and value is sys.modules.get("numpy", _Aliases) else value


class _Aliases:
    """NumPy 2 has reused these names for its own types."""

    bool, long = bool, int


class _Methods:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __getattr__(self, name: str) -> object:
        return getattr(self._array, name)

    def clip(self, *args: object, **options: object) -> object:
        return _clip(np.ndarray.clip, self._array, *args, **options)()

    def ptp(self, *args: object, **options: object) -> object:
        _note("numpy.ndarray.ptp")
        return np.ptp(self._array, *args, **options)

    def tostring(self, order: str = "C") -> bytes:
        _note("numpy.ndarray.tostring")
        data: bytes = self._array.tobytes(order)
        return data

    def newbyteorder(self, order: str = "S") -> object:
        _note("numpy.ndarray.newbyteorder")
        return self._array.view(self._array.dtype.newbyteorder(order))

    def itemset(self, *args: object) -> None:
        _note("numpy.ndarray.itemset")
        *index, value = args
        where = index[0] if len(index) == 1 else tuple(index)
        if not index and self._array.size != 1:
            raise ValueError("itemset needs an index, unless the array has one element")
        (self._array if index and isinstance(where, tuple) else self._array.flat)[where if index else 0] = (
            value
        )


ATTRIBUTES = frozenset({"clip", "ptp", "tostring", "newbyteorder", "itemset", "bool", "long"})


# Calls. An adapter takes a function and its arguments, and gives the call to make instead.


def bound(function: Function, /, *args: object, **options: object) -> Call:
    if host is None and "numpy" in sys.modules:
        _load()
    adapter = _adapters.get(id(function))
    if function is sum and args and host is not None:
        adapter = _sum
    elif host is not None and type(getattr(function, "__self__", None)) is np.random.RandomState:
        adapter = _ragged
    return (adapter or functools.partial)(function, *args, **options)


def _sum(function: Function, values: Iterable[object], /, *args: object, **options: object) -> Call:
    numbers = (host.scalar(each) if _is_numpy[type(each)] else each for each in values)
    return functools.partial(lambda: plain(function(numbers, *args, **options)))


def _as_objects(value: object) -> object:
    """`value`, or an array of objects if it is a sequence whose members' lengths differ."""
    if not isinstance(value, list | tuple) or _succeeds(np.asarray, value):
        return value
    objects = np.array(value, object)
    _note("numpy.array of unequal lengths")
    return objects


def _retried(call: Call, mend: Callable[[Exception], object]) -> Call:
    """`call`; and if that refuses its arguments, what `mend` gives. If both fail, the first error stands."""

    def attempt() -> object:
        try:
            return call()
        except (ValueError, OverflowError) as error:
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                return mend(error)
            raise

    return functools.partial(attempt)


def _ragged(function: Function, /, *args: object, **options: object) -> Call:
    call = functools.partial(function, *args, **options)
    if not any(isinstance(each, list | tuple) for each in args):
        return call
    return _retried(call, lambda error: function(*map(_as_objects, args), **options))


def _array(function: Function, /, *args: object, **options: object) -> Call:
    if function is np.array and host.IS_NUMPY_2 and not options.get("copy", True):
        options["copy"] = None
    call = functools.partial(function, *args, **options)
    if not args or _is_numpy[type(args[0])]:
        return call
    value, dtype = args[0], args[1] if len(args) > 1 else options.get("dtype")

    def mend(error: Exception) -> object:
        mended = _as_objects(value) if dtype is None else _numbers(value, dtype, error)
        return function(mended, *args[1:], **options)

    return _retried(call, mend)


def _integer(kind: Function, /, *args: object, **options: object) -> Call:
    call = functools.partial(kind, *args, **options)
    return _retried(call, lambda error: _numbers(args[0], kind, error)[()])


def _full(function: Function, /, *args: object, **options: object) -> Call:
    if len(args) > 1 and type(args[1]) is int and abs(args[1]) < 2**63:
        args = args[0], np.int64(args[1]), *args[2:]
    return functools.partial(function, *args, **options)


def _save(function: Function, /, *args: object, **options: object) -> Call:
    named = {key: _as_objects(value) for key, value in options.items()}
    return functools.partial(function, *map(_as_objects, args), **named)


def _join(function: Function, /, *args: object, **options: object) -> Call:
    if not args:
        return functools.partial(function, **options)
    parts, *rest = args
    if function is not np.concatenate and hasattr(parts, "__iter__") and not hasattr(parts, "__getitem__"):
        _note("stacking arrays from an iterator")
        parts = list(parts)
    call = functools.partial(function, parts, *rest, **options)
    if not isinstance(parts, list | tuple) or not any(isinstance(each, list | tuple) for each in parts):
        return call
    return _retried(call, lambda error: function([*map(_as_objects, parts)], *rest, **options))


def _binary(function: Function, /, *args: object, **options: object) -> Call:
    if len(args) > 1 and "dtype" not in options:
        args = *promoted(*args[:2]), *args[2:]
    return functools.partial(function, *args, **options)


def _where(function: Function, /, *args: object, **options: object) -> Call:
    if len(args) == 3:
        args = args[0], *promoted(*args[1:])
    return functools.partial(function, *args, **options)


def _clip(function: Function, /, *args: object, **options: object) -> Call:
    if not args or not _is_numpy[type(args[0])]:
        return functools.partial(function, *args, **options)
    array, *rest = args
    like: Any = array

    def retyped(limit: Any) -> Any:
        nonlocal like
        limit = promoted(like, limit)[1]
        if _is_numpy[type(limit)] and like.ndim:
            like = np.empty(0, np.promote_types(like.dtype, limit.dtype))
        return limit

    rest[:2] = map(retyped, rest[:2])
    options |= {key: retyped(options[key]) for key in ("a_min", "min", "a_max", "max") if key in options}
    return functools.partial(function, array, *rest, **options)


def _quantile(function: Function, /, *args: object, **options: object) -> Call:
    if len(args) > 1 and type(args[1]) in (int, float):
        args = args[0], np.float64(args[1]), *args[2:]
    return _renaming("interpolation", "method")(function, *args, **options)


def _rounding(function: Function, /, *args: object, **options: object) -> Call:
    """Integers are rounded as the smallest floats that hold them."""
    if args and (type(args[0]) in (int, list, tuple) or _is_numpy[type(args[0])]):
        dtype = np.asarray(args[0]).dtype
        if dtype.kind in "biu":
            options.setdefault("dtype", np.promote_types(dtype, "float16"))
    return functools.partial(function, *args, **options)


def _widened(value: Any) -> object:
    is_float = _is_numpy[type(value)] and value.dtype.kind in "fc"
    return value.astype(np.promote_types(value.dtype, "float64"), copy=False) if is_float else value


def _in_double(function: Function, /, *args: object, **options: object) -> Call:
    return functools.partial(function, *map(_widened, args[:1]), *args[1:], **options)


def _spaced(function: Function, /, *args: object, **options: object) -> Call:
    def whole(count: Any) -> object:
        return int(count) if isinstance(count, float | np.floating) else count

    ends = [_widened(each) if getattr(each, "ndim", 0) == 0 else each for each in args[:2]]
    options |= {"num": whole(options["num"])} if "num" in options else {}
    return functools.partial(function, *ends, *map(whole, args[2:3]), *args[3:], **options)


def _fromstring(
    function: Function, /, string: object, dtype: object = float, count: int = -1, sep: str = ""
) -> Call:
    if sep:
        return functools.partial(function, string, dtype, count, sep=sep)
    _note("numpy.fromstring for raw bytes")
    return functools.partial(
        np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy
    )


def _renaming(old: str, new: str) -> Callable[..., Call]:
    def adapter(function: Function, /, *args: object, **options: object) -> Call:
        if old in options:
            _note(f"numpy.{function.__name__}({old}=)")
            options[new] = options.pop(old)
        return functools.partial(function, *args, **options)

    return adapter


def _reshape(function: Function, /, *args: object, **options: object) -> Call:
    first = [options.pop(key) for key in ("a", "newshape") if key in options]
    return functools.partial(function, *args, *first, **options)


def _listing(function: Function, /, *args: object, **options: object) -> Call:
    def call() -> object:
        found = function(*args, **options)
        return list(found) if type(found) is tuple else found

    return functools.partial(call)


def _unique(function: Function, /, *args: object, **options: object) -> Call:
    """The inverse is flat, whatever the array's shape."""
    if args and isinstance(args[0], np.ndarray) and len(args) < 5 and options.get("axis") is None:
        args = args[0].ravel(), *args[1:]
    return _ragged(function, *args, **options)


def _solve(function: Callable[..., Any], /, a: object, b: object) -> Call:
    """A `b` with one axis fewer than `a` is a stack of vectors."""
    if isinstance(b, np.ndarray) and 1 < b.ndim == np.ndim(a) - 1:
        return functools.partial(lambda: function(a, b[..., None])[..., 0])
    return functools.partial(function, a, b)


def _total(function: Function, /, *args: object, **options: object) -> Call:
    if len(args) == 1 and isinstance(args[0], GeneratorType):
        _note("numpy.sum of a generator")
        return _sum(sum, args[0])
    return functools.partial(function, *args, **options)


def _loadtxt(function: Callable[..., Any], /, *args: object, **options: object) -> Call:
    """Integers may be written as floats, as `savetxt` writes them."""
    call, dtype = functools.partial(function, *args, **options), options.get("dtype")
    if (
        len(args) != 1
        or not isinstance(args[0], str | os.PathLike | list)
        or np.dtype(dtype).kind not in "iu"
    ):
        return call
    return _retried(call, lambda error: function(*args, **options | {"dtype": float}).astype(dtype))


def _printoptions(function: Function, /, *args: object, **options: object) -> Call:
    if options.get("threshold") is np.nan:
        _note("threshold=numpy.nan")
        options["threshold"] = sys.maxsize
    return functools.partial(function, *args, **options)


_ADAPTED: dict[Callable[..., Call], str] = {
    _array: "array asarray asanyarray",
    _ragged: "shape ndim size split array_split delete append take random.choice random.permutation",
    _save: "save savez savez_compressed",
    _join: "concatenate stack vstack hstack dstack column_stack",
    _integer: "int8 int16 int32 uint8 uint16 uint32 uint64",
    _full: "full full_like",
    _binary: """add subtract multiply divide true_divide floor_divide power mod remainder maximum minimum
            fmax fmin left_shift right_shift bitwise_and bitwise_or bitwise_xor""",
    _where: "where",
    _clip: "clip",
    _rounding: "floor ceil trunc",
    _in_double: "fft.fft fft.ifft fft.rfft fft.irfft fft.fft2 fft.ifft2 fft.fftn fft.ifftn",
    _spaced: "linspace logspace",
    _fromstring: "fromstring",
    _renaming("normed", "density"): "histogram histogram2d histogramdd",
    _quantile: "percentile quantile nanpercentile nanquantile",
    _reshape: "reshape",
    _listing: "meshgrid gradient broadcast_arrays",
    _unique: "unique",
    _total: "sum",
    _loadtxt: "loadtxt",
    _printoptions: "set_printoptions",
    _solve: "linalg.solve",
}
ADAPTERS = {path: adapter for adapter, paths in _ADAPTED.items() for path in paths.split()}
OPERATORS = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"


class _Builtins:
    """Python resets the builtins before it finalizes the user's objects, whose `__del__` still needs ours."""

    def __init__(self, helpers: dict[str, object]) -> None:
        self._scope, self._helpers = vars(builtins), helpers
        self._scope.update({**helpers, "@keeper": self})

    def __del__(self) -> None:
        self._scope.update(self._helpers)


def install(load_host: Callable[[], ModuleType], note: Callable[[str], object]) -> None:
    """Put the helpers among the builtins, under names such as "@promoted" that no source can spell."""
    global _load_host, _note
    _load_host, _note = load_host, note
    ours = (
        promoted,
        promoted_or_formatted,
        sized,
        convertible,
        number,
        each_convertible,
        plain,
        assignable,
        owner,
        bound,
    )
    names = [*OPERATORS, *(f"i{name}" for name in OPERATORS), "lt", "le", "gt", "ge", "eq", "ne"]
    helpers = {name: getattr(operator, f"__{name}__") for name in names}
    helpers |= {each.__name__: each for each in (*ours, type, str)}
    helpers["python_kinds"] = _PYTHON_KINDS
    _Builtins({f"@{name}": helper for name, helper in helpers.items()})
