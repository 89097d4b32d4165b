"""An LLVM IR builder with Python's operators. Python's own numbers and loops are unrolled while writing.

Sizes, strides and most constants are left open, and read from a table as a kernel runs. So a model needs a
few dozen kernels, however many layers and input shapes it has.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import struct
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np


class Machine(NamedTuple):
    """A CPU's SIMD shape: the floats in a vector register, and the number of those registers."""

    lanes: int
    registers: int

    def is_whole(self, size: int) -> bool:
        """Whether `size` floats get code without masks. With AVX-512 a mask is free, so one kernel does."""
        return self.lanes < 16 and size % self.lanes == 0


class Kernel(Hashable, Protocol):
    """The description of a native kernel: a named tuple that writes a function, called once for each task."""

    def write(self, code: Code) -> None:
        """Each `Open` in the fields has become a register by now."""


class Launch(NamedTuple):
    """A kernel with its run-time numbers and its count of tasks. `name` is what users are shown."""

    name: str
    kernel: Kernel
    numbers: tuple[int, ...]
    tasks: int
    helper: tuple[int, Kernel] | None = None  # which number is the address of which other kernel


class Open:
    """A placeholder, in a kernel's fields, for the entry `index` of its run-time numbers."""

    def __init__(self, index: int, is_float: bool) -> None:
        self.index, self.is_float = index, is_float


_open = functools.cache(Open)


class Numbers(list[int]):
    """Collects a kernel's run-time numbers, and gives an `Open` for each."""

    def open(self, value: int) -> Any:
        self.append(value)
        return _open(len(self) - 1, False)

    def all(self, values: Iterable[int]) -> tuple[Any, ...]:
        return tuple(map(self.open, values))

    def real(self, value: float) -> Open:
        with np.errstate(over="ignore"):
            self.append(int(np.float32(value).view("uint32")))
        return _open(len(self) - 1, True)


class Register:
    """An SSA value or a constant, of an LLVM `type`."""

    __slots__ = ("code", "name", "type")

    def __init__(self, code: Code, type: str, name: str) -> None:
        self.code, self.type, self.name = code, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Self | float) -> Self:
        return other if isinstance(other, Register) else self.code.constant(self.type, other)

    def derived(self, text: str) -> Self:
        """The result of an instruction that keeps this type."""
        result: Self = self.code.emit(self.type, text)
        return result

    def apply(self, instruction: str, other: Self | float) -> Self:
        return self.derived(f"{instruction} {self}, {self.like(other).name}")

    def compare(self, instruction: str, other: Self | float, type: str = "i1") -> Register:
        result: Register = self.code.emit(type, f"{instruction} {self}, {self.like(other).name}")
        return result

    def cast(self, type: str, instruction: str = "bitcast") -> Any:
        return self.code.emit(type, f"{instruction} {self} to {type}")

    def __and__(self, other: Self | bool) -> Self:
        return self if other is True else self.apply("and", other)

    def __or__(self, other: Self | bool) -> Self:
        return self.apply("or", other)

    __rand__ = __and__


class Int(Register):
    """An index, or a vector of integers."""

    __slots__ = ()

    def __add__(self, other: Index) -> Int:
        return self if other == 0 else self.apply("add", other)

    def __sub__(self, other: Index) -> Int:
        return self if other == 0 else self.apply("sub", other)

    def __mul__(self, other: Index) -> Index:
        return 0 if other == 0 else self if other == 1 else self.apply("mul", other)

    def __divmod__(self, other: Int) -> tuple[Int, Int]:
        """For what is not negative, and fits 32 bits: a wider division is several times slower."""
        narrow = self.cast("i32", "trunc").apply("udiv", other.cast("i32", "trunc"))
        quotient = narrow.cast("i64", "zext")
        return quotient, self - quotient * other

    __radd__, __rmul__ = __add__, __mul__


Index = Int | int  # known at run time, or while writing


class Pointer(Register):
    """The address of a float."""

    __slots__ = ()

    def __add__(self, floats: Index) -> Pointer:
        if floats == 0:
            return self
        return self.derived(f"getelementptr float, {self}, {self.code.index(floats)}")


class Vector(Register):
    """A vector of floats. Only `fma` fuses a product and a sum, so a term always gives the same bits."""

    __slots__ = ()

    def __add__(self, other: Vector | float) -> Vector:
        return self.apply("fadd", other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self.apply("fsub", other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self.apply("fmul", other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self.apply("fdiv", other)

    def __neg__(self) -> Vector:
        return self.derived(f"fneg {self}")

    def test(self, relation: str, other: Vector | float) -> Register:
        return self.compare(f"fcmp {relation}", other, self.code.mask_type)

    def call(self, name: str, *others: Vector | float) -> Vector:
        name = f"llvm.{name}.v{self.code.lanes}f32"
        result: Vector = self.code.call(self.type, name, self, *map(self.like, others))
        return result

    def fma(self, factor: Vector | float, addend: Vector | float) -> Vector:
        return self.call("fmuladd", factor, addend)


Held = TypeVar("Held", bound=Register)


class Variable(Generic[Held]):
    """A register that a loop may change."""

    def __init__(self, initial: Held) -> None:
        self._code, self._initial = initial.code, initial
        self._place = self._code.reserve(initial.type)
        self.value = initial

    @property
    def value(self) -> Held:
        return self._initial.derived(f"load {self._initial.type}, {self._place}")

    @value.setter
    def value(self, new: Held) -> None:
        self._code.lines.append(f"store {new}, {self._place}")


class Code:
    """The IR of one function of (addresses, task, alarm). The first address is that of its numbers.

    A kernel sets the alarm to disown its result.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine, self.lanes = machine, machine.lanes
        self.vector_type, self.mask_type = f"<{self.lanes} x float>", f"<{self.lanes} x i1>"
        self.bits_type = f"<{self.lanes} x i32>"
        self.lines: list[str] = []
        self.task, self._table = Int(self, "i64", "%task"), Pointer(self, "ptr", "%numbers")
        self._start = ["%numbers = load ptr, ptr %arrays"]
        self._declarations: dict[str, None] = {}
        self._numbers = itertools.count()
        self._classes = {"ptr": Pointer, "i64": Int, self.bits_type: Int, self.vector_type: Vector}

    def text(self, name: str) -> str:
        width = f'"min-legal-vector-width"="{32 * self.lanes}" "prefer-vector-width"="{32 * self.lanes}"'
        head = f"define void @{name}(ptr %arrays, i64 %task, ptr %alarm) nounwind {width} {{"
        return "\n".join([*self._declarations, head, *self._start, *self.lines, "ret void", "}"])

    def emit(self, type: str, text: str) -> Any:
        name = f"%r{next(self._numbers)}"
        self.lines.append(f"{name} = {text}")
        return self._classes.get(type, Register)(self, type, name)

    def constant(self, type: str, value: float) -> Any:
        if type == self.vector_type:
            with np.errstate(over="ignore"):
                text = f"splat (float 0x{struct.pack('>d', np.float32(value)).hex()})"
        else:
            text = f"splat (i32 {value})" if type == self.bits_type else str(int(value))
        return self._classes.get(type, Register)(self, type, text)

    def number(self, value: float) -> Vector:
        number: Vector = self.constant(self.vector_type, value)
        return number

    def index(self, value: Index) -> Int:
        return self.task.like(value)

    def call(self, type: str, name: str, *arguments: Register) -> Any:
        self._declarations[f"declare {type} @{name}({', '.join(each.type for each in arguments)})"] = None
        text = f"call {type} @{name}({', '.join(map(str, arguments))})"
        return self.lines.append(text) if type == "void" else self.emit(type, text)

    def reserve(self, type: str) -> Pointer:
        """Room on the stack."""
        name = f"%r{next(self._numbers)}"
        self._start.append(f"{name} = alloca {type}, align 64")
        return Pointer(self, "ptr", name)

    def _word(self, type: str, table: Pointer | str, index: int) -> Any:
        place = self.emit("ptr", f"getelementptr i64, {table}, i64 {index}")
        return self.emit(type, f"load {type}, {place}")

    def arrays(self, count: int) -> list[Pointer]:
        return [self._word("ptr", "ptr %arrays", 1 + index) for index in range(count)]

    def filled(self, item: Any) -> Any:
        """Nested tuples, with a register in place of each `Open`."""
        if isinstance(item, Open) and item.is_float:
            return self._spread(self._word("float", self._table, item.index), self.vector_type)
        if isinstance(item, Open):
            return self._word("i64", self._table, item.index)
        return tuple.__new__(type(item), map(self.filled, item)) if isinstance(item, tuple) else item

    def call_kernel(self, index: int, arrays: Sequence[Pointer], task: Int) -> None:
        """Call the kernel whose address is the number `index`. Its own numbers follow that."""
        address, numbers = self._word("ptr", self._table, index), self._table + 2 * (index + 1)
        room = self.reserve(f"[{1 + len(arrays)} x ptr]")
        for place, each in enumerate([numbers, *arrays]):
            self.lines.append(f"store {each}, {room + 2 * place}")
        self.lines.append(f"call void {address.name}({room}, {task}, ptr %alarm)")

    def sound_alarm(self) -> None:
        self.lines.append("store atomic i64 1, ptr %alarm monotonic, align 8")

    # Choices and loops

    def select(self, condition: Register | bool, then: Held, otherwise: Held | float) -> Held:
        if condition is True:
            return then
        return then.derived(f"select {condition}, {then}, {then.like(otherwise)}")

    def within(self, index: Index, stop: Index) -> Register:
        """Whether 0 <= index < stop."""
        return self.index(index).compare("icmp ult", stop)

    def least(self, first: Index, second: Index) -> Int:
        least: Int = self.call("i64", "llvm.smin.i64", self.index(first), self.index(second))
        return least

    @contextlib.contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        label = f"if{next(self._numbers)}"
        self.lines += [f"br {condition}, label %{label}, label %{label}.end", f"{label}:"]
        yield
        self.lines += [f"br label %{label}.end", f"{label}.end:"]

    def either(self, condition: Register) -> Iterator[bool]:
        """Write both branches: the body of a `for` over this is run with True and with False."""
        label = f"if{next(self._numbers)}"
        self.lines.append(f"br {condition}, label %{label}.True, label %{label}.False")
        for branch in (True, False):
            self.lines.append(f"{label}.{branch}:")
            yield branch
            self.lines.append(f"br label %{label}.end")
        self.lines.append(f"{label}.end:")

    def loop(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Int]:
        """A loop over a range, which must not be empty."""
        label, counter = f"for{next(self._numbers)}", Variable(self.index(start))
        self.lines += [f"br label %{label}", f"{label}:"]
        index = counter.value
        yield index
        counter.value = following = index.apply("add nsw", step)
        again = following.compare("icmp slt", stop)
        self.lines += [f"br {again}, label %{label}, label %{label}.end", f"{label}.end:"]

    def counts(self, left: Int, is_whole: bool) -> Iterator[Index]:
        """How many lanes exist, where `left` floats remain. Where masks are slow, that takes a branch."""
        if is_whole or self.lanes == 16:
            yield self.lanes if is_whole else self.least(left, self.lanes)
            return
        for is_partial in self.either(self.within(left, self.lanes)):
            yield left if is_partial else self.lanes

    def vectors(self, size: Int, is_whole: bool) -> Iterator[tuple[Int, Index]]:
        """A loop over `size` floats: each vector's position and count."""
        for position in self.loop(0, size, self.lanes):
            for count in self.counts(size - position, is_whole):
                yield position, count

    # Memory. `count` is how many lanes exist.

    def _ramp(self, type: str) -> Register:
        lanes = ", ".join(f"{type} {lane}" for lane in range(self.lanes))
        return Register(self, f"<{self.lanes} x {type}>", f"<{lanes}>")

    def first_lanes(self, count: Index) -> Register:
        limit = self._spread(self.index(count).cast("i32", "trunc"), self.bits_type)
        return self._ramp("i32").compare("icmp slt", limit, self.mask_type)

    def _spread(self, scalar: Register, type: str) -> Any:
        first = self.emit(type, f"insertelement {type} poison, {scalar}, i32 0")
        return self.emit(type, f"shufflevector {first}, {type} poison, {self.bits_type} zeroinitializer")

    def shuffle(self, first: Vector, second: Vector, lanes: Iterable[int]) -> Vector:
        chosen = ", ".join(f"i32 {lane}" for lane in lanes)
        return first.derived(f"shufflevector {first}, {second}, {self.bits_type} <{chosen}>")

    def _masked(
        self, action: str, at: Pointer, stride: Index, count: Index
    ) -> tuple[str, Register, Register, Register]:
        """The name of an intrinsic, and its address, alignment and mask."""
        name, rest = (
            f"llvm.masked.{action}.v{self.lanes}f32.p0",
            (self.constant("i32", 4), self.first_lanes(count)),
        )
        if stride == 1:
            return name, at, *rest
        ramp = self._ramp("i64")
        offsets = ramp.apply("mul", self._spread(self.index(stride), ramp.type))
        places = self.emit(f"<{self.lanes} x ptr>", f"getelementptr float, {at}, {offsets}")
        name = name.replace(action, "gather" if action == "load" else "scatter")
        return name.replace(".p0", f".v{self.lanes}p0"), places, *rest

    def load(self, at: Pointer, stride: Index = 1, count: Index | None = None) -> Vector:
        type, count = self.vector_type, self.lanes if count is None else count
        if stride == 0:
            loaded: Vector = self._spread(self.emit("float", f"load float, {at}"), type)
        elif stride == 1 and count == self.lanes:
            loaded = self.emit(type, f"load {type}, {at}, align 4")
        else:
            loaded = self.call(type, *self._masked("load", at, stride, count), self.number(0))
        return loaded

    def store(self, value: Vector, at: Pointer, stride: Index = 1, count: Index | None = None) -> None:
        count = self.lanes if count is None else count
        if count == 1:
            self.lines.append(f"store {self.emit('float', f'extractelement {value}, i32 0')}, {at}")
        elif stride == 1 and count == self.lanes:
            self.lines.append(f"store {value}, {at}, align 4")
        else:
            name, *arguments = self._masked("store", at, stride, count)
            self.call("void", name, value, *arguments)

    def prefetch(self, at: Pointer) -> None:
        """Ask for a line in the second cache. Any address will do: this never faults."""
        self.call("void", "llvm.prefetch.p0", at, *[self.constant("i32", each) for each in (0, 2, 1)])
