"""CuPy's array and its functions, computed by NumPy."""

import functools
import json
import operator
import types
from pathlib import Path

import numpy as np

from . import machine, numerics

SURFACE = json.loads(Path(__file__).with_name("cupy-14.json").read_text())
# Only these take no device array first.
_CREATORS = """arange blackman bartlett broadcast_shapes can_cast diag_indices empty eye full hamming hanning
identity indices isscalar kaiser linspace logspace ones promote_types result_type tri tril_indices
triu_indices zeros""".split()  # noqa: SIM905
_TAKE_LISTS = (
    "broadcast_arrays column_stack concatenate dstack einsum hstack ravel_multi_index select stack vstack"
)
# These read a size or a status back, upload a table or call cuBLAS.
_UNCAPTURABLE = """argwhere bincount compress delete dot einsum extract flatnonzero histogram inner matmul
median nonzero percentile quantile tensordot unique vdot"""
_IN_PLACE = {"copyto", "fill", "fill_diagonal", "put", "put_along_axis", "putmask", "place"}
_SCATTERED = {"add": "i4 i8 u4 u8 f2 f4 f8", "maximum": "i4 i8 u4 u8 f4 f8", "minimum": "i4 i8 u4 u8 f4 f8"}


def poison(host):
    host[...] = np.nan if host.dtype.kind == "f" else 255 if host.dtype == "u1" else 113  # NaN, as bytes


class Allocation:
    """A graph does not keep memory alive."""

    def __init__(self, host):
        if host.nbytes > machine.limits["bytes"]:
            raise machine.OutOfMemoryError(f"Out of memory allocating {host.nbytes:,} bytes.")
        self.host, self.device, self.is_in_graph = host, machine.thread.device, False
        machine.allocated[id(self)] = host.nbytes

    def __del__(self, allocated=machine.allocated, addressed=machine.addressed):
        allocated.pop(id(self), None)
        addressed.pop(id(self), None)
        if getattr(self, "is_in_graph", False):
            poison(self.host)


class MemoryPointer:
    def __init__(self, owner, ptr):
        self.owner, self.ptr = owner, ptr

    def __add__(self, offset):
        return MemoryPointer(self.owner, self.ptr + offset)

    def elements(self, shape, dtype, strides):
        """NumPy checks that they lie in the allocation."""
        whole = self.owner._allocation.host.ravel("K").view("u1")
        return np.ndarray(shape, dtype, whole, self.ptr - whole.ctypes.data, strides)


class DefaultPool:
    def malloc(self, size):
        return ndarray(np.empty(size, "u1")).data

    def used_bytes(self):
        return sum(machine.allocated.copy().values())

    def free_bytes(self):
        return 0

    def free_all_blocks(self):
        machine.counts["emptied"] += 1


def _allocated(host):
    """A new array with these elements, from the thread's allocator if it has one."""
    if not machine.thread.allocator or not host.size:
        return ndarray(host)
    memory = machine.thread.allocator(host.nbytes)
    made = ndarray(shape=host.shape, dtype=host.dtype, memptr=memory, strides=host.strides)
    made.used()[...] = host
    return made


class ndarray:
    __array_priority__ = 100
    __hash__ = None
    __cuda_array_interface__ = property(lambda self: {"shape": self.shape})

    def __init__(self, host=None, base=None, *, memptr=None, **layout):
        if memptr:
            host, base = memptr.elements(**layout), memptr.owner
        self._host, self.base = host, base if base is None or base.base is None else base.base
        self._allocation = Allocation(host) if base is None else base._allocation
        self.shape, self.dtype, self.strides = host.shape, host.dtype, host.strides
        self.ndim, self.size, self.nbytes, self.itemsize = host.ndim, host.size, host.nbytes, host.itemsize

    def used(self):
        """The elements, for work on the current device."""
        if self._allocation.device != machine.thread.device:
            raise ValueError(f"the array is on device {self.device.id}, which is not the current one")
        if graph := machine.capturing():
            self._allocation.is_in_graph = True
            graph.buffers.append(self._host)
        return self._host

    @property
    def device(self):
        return machine.Device(self._allocation.device)

    @property
    def data(self):
        memory = self._allocation
        if id(memory) not in machine.addressed:
            start = memory.host.ctypes.data
            machine.addressed[id(memory)] = start, start + memory.host.nbytes, memory.device
        return MemoryPointer(self, self.used().ctypes.data)

    @property
    def flags(self):
        flags = self._host.flags
        return types.SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    T = property(lambda self: ndarray(self._host.T, self))
    real = property(lambda self: call("real", np.real, (self,), {}))
    imag = property(lambda self: call("imag", lambda host: host.imag.copy(), (self,), {}))

    def get(self):
        machine.refuse_in_capture("a transfer to the host")
        machine.counts["download" if self.size > 1 else "wait"] += 1
        machine.counts["downloaded"] += self.size
        return self._host.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __repr__(self):
        return str(self._host)

    def __format__(self, spec):
        return format(self.get(), spec)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, function, method, *arguments, **keywords):
        return getattr(Ufunc(function.__name__, function), method)(*arguments, **keywords)

    def __array_function__(self, function, kinds, arguments, keywords):
        raise TypeError(f"numpy.{function.__name__} was given a device array")

    def __getitem__(self, key):
        key = _key(key)
        if not any(isinstance(part, ndarray) for part in key):
            return ndarray(self._host[key if ... in key else (*key, ...)], self)
        return call("getitem", lambda host, at: host[_wrapped(host, at)], (self, key), {})

    def __setitem__(self, key, value):
        def assign(host, at, new):
            host[_wrapped(host, at)] = numerics.astype(np.asarray(new), host.dtype)

        if isinstance(value, list | tuple):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        if isinstance(value, ndarray) and np.may_share_memory(self._host, value._host):
            assert not any(isinstance(part, ndarray) for part in _key(key)), "threads would race"
            target, source = self[key]._host, value._host
            is_same = target.__array_interface__ == source.__array_interface__  # as after `a[key] += b`
            assert is_same or not np.shares_memory(target, source), "threads would race"
        call("setitem", assign, (self, _key(key), value), {}, mutates=True)

    def __getattr__(self, name):
        if name not in SURFACE["ndarray"] or not callable(method := getattr(np.ndarray, name)):
            raise AttributeError(f"the device array has no attribute {name!r}")
        return functools.partial(checked(f"ndarray.{name}", method, SURFACE["ndarray"][name]), self)


def _key(key):
    def part_of(part):
        if isinstance(part, slice):
            return slice(
                *(int(n) if isinstance(n, ndarray) else n for n in (part.start, part.stop, part.step))
            )
        part = array(part) if isinstance(part, list | np.ndarray) else part
        if isinstance(part, ndarray) and part.dtype == bool:
            machine.refuse_in_capture("boolean indexing")
        return part

    return tuple(map(part_of, key if isinstance(key, tuple) else (key,)))


def _wrapped(host, key):
    """An index out of range wraps silently."""

    def width(part):
        return 0 if part is None or part is ... else part.ndim if np.asarray(part).dtype.kind == "b" else 1

    axis, parts = 0, []
    for part in key:
        is_integers = isinstance(part, np.ndarray) and part.dtype.kind in "iu"
        parts.append(part % host.shape[axis] if is_integers and host.shape[axis] else part)
        axis += host.ndim - sum(map(width, key)) if part is ... else width(part)
    return tuple(parts)


def _unwrapped(item, seen):
    if isinstance(item, ndarray):
        seen.append(item)
        return item.used()
    if isinstance(item, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(item, list | tuple):
        return type(item)(_unwrapped(each, seen) for each in item)
    return item


def call(name, function, arguments, keywords, mutates=False):
    """Run `function` on the arrays' elements, now or whenever the graph being captured is launched."""
    seen = []
    hosts, named = (
        _unwrapped(arguments, seen),
        {key: _unwrapped(each, seen) for key, each in keywords.items()},
    )

    def run():
        with np.errstate(all="ignore"):
            return function(*hosts, **named)

    if mutates or keywords.get("out") is not None:
        machine.enqueue(run)
        return keywords.get("out")
    made = []

    def wrap(result, path=()):
        if isinstance(result, list | tuple):
            kind = list if isinstance(result, list) else tuple
            return kind(wrap(each, (*path, index)) for index, each in enumerate(result))
        if not isinstance(result, np.ndarray | np.generic):
            return result
        for each in seen:
            if result is each._host:
                return each
            if isinstance(result, np.ndarray) and np.may_share_memory(result, each._host):
                return ndarray(result, each)
        new = _allocated(np.array(result))
        made.append((path, new._host))
        return new

    def again():
        result = run()
        for path, host in made:
            host[...] = functools.reduce(operator.getitem, path, result)

    wrapped, is_empty = wrap(run()), name.startswith("empty")
    if made and (is_empty or machine.capturing()):
        for _, host in made:
            poison(host)
    if made and not is_empty:
        machine.enqueue(again if machine.capturing() else lambda: None)
    return wrapped


def array(data, dtype=None, copy=True, order="K", blocking=False):
    if isinstance(data, ndarray) and data.device.id == machine.thread.device:
        return call("array", numerics.astype, (data, dtype or data.dtype), {"order": order, "copy": copy})
    machine.refuse_in_capture("a transfer from the host")
    return ndarray(np.array(data._host if isinstance(data, ndarray) else data, dtype, order=order))


def asarray(data, dtype=None, order=None):
    return array(data, dtype, False, order or "K")


def checked(name, function, parameters):
    """`function`, refusing what CuPy's of this name does."""
    short = name.rpartition(".")[2]

    def refusing(*arguments, **keywords):
        if parameters is not None and (unknown := keywords.keys() - parameters.split()):
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown.pop()!r}")
        first = arguments[0] if arguments else None
        if not isinstance(first, ndarray) and short not in (*_CREATORS, *_TAKE_LISTS.split(), "where"):
            raise TypeError(f"{name}() takes a device array, not a {type(first).__name__}")
        is_long = short in _TAKE_LISTS.split() and isinstance(first, list | tuple) and len(first) > 8
        if is_long or short in _UNCAPTURABLE.split() or name.startswith("linalg."):
            machine.refuse_in_capture(name)
        assert machine.thread.linalg == "raise" or not name.startswith("linalg."), "it would fail in silence"
        mutates = short in _IN_PLACE or name in ("ndarray.sort", "ndarray.partition")
        return call(name, numerics.UNLIKE_NUMPY.get(name, function), arguments, keywords, mutates)

    return refusing


class Ufunc:
    def __init__(self, name, function):
        self._name, self._function = name, function

    def __call__(self, *arguments, out=None, **keywords):
        if unknown := keywords.keys() - {"dtype", "casting"}:
            raise TypeError(f"Wrong arguments {unknown}")
        if any(isinstance(each, list | tuple) for each in arguments):
            raise TypeError("Unsupported type <class 'list'>")
        if self._function is np.matmul:
            machine.refuse_in_capture("calling cuBLAS")
        keywords |= {} if out is None else {"out": out[0] if isinstance(out, tuple) else out}
        return call(self._name, numerics.UNLIKE_NUMPY.get(self._name, self._function), arguments, keywords)

    def at(self, target, key, values):
        if target.dtype.str[1:] not in _SCATTERED.get(self._name, "").split():
            raise TypeError(f"cupy.{self._name}.at does not support {target.dtype}")

        def scatter(host, at, new):
            self._function.at(host, _wrapped(host, at), new)

        call(f"{self._name}.at", scatter, (target, _key(key), values), {}, mutates=True)


def _add_operators():
    binary = """add:add sub:subtract mul:multiply truediv:true_divide floordiv:floor_divide mod:mod pow:power
    matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift rshift:right_shift"""
    plain = "lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal"
    for pair in f"{binary} {plain} neg:negative abs:absolute invert:invert".split():
        method, name = pair.split(":")
        each = Ufunc(name, getattr(np, name))
        setattr(ndarray, f"__{method}__", lambda *operands, f=each: f(*operands))
        if pair in binary.split():
            setattr(ndarray, f"__r{method}__", lambda a, b, f=each: f(b, a))
            setattr(ndarray, f"__i{method}__", lambda a, b, f=each: f(a, b, out=a))


_add_operators()


class Module(types.ModuleType):
    """What `host` has of the names that CuPy's `section` has."""

    def __init__(self, name, section, host, **members):
        super().__init__(name)
        vars(self).update(members, _section=section, _module=host, __path__=[])

    def __getattr__(self, name):
        if name not in SURFACE[self._section]:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        found, prefix = getattr(self._module, name), "" if self._section == "cupy" else f"{self._section}."
        if isinstance(found, np.ufunc):
            return Ufunc(prefix + name, found)
        if isinstance(found, type) or not callable(found):
            return found
        return checked(prefix + name, found, SURFACE[self._section][name])


class RandomState:
    def __init__(self, seed):
        self._host = np.random.RandomState(seed)

    def seed(self, seed):
        self._host.seed(seed)

    def __getattr__(self, name):
        machine.refuse_in_capture("cuRAND")
        return checked(f"RandomState.{name}", getattr(self._host, name), SURFACE["RandomState"][name])
