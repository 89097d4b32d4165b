"""Constructor calls: building them for members, finding what varies among them, and writing them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from . import names
from .code import Default, literal_text
from .members import REQUIRED, Argument, Make, Module, Weight, make

BY_NAME = object()  # the default of an argument that is required, but written with its name
CONTAINERS = {"sequence": "nn.Sequential", "list": "nn.ModuleList"}
MAX_PERIOD = 4
MAX_HANDED_ON = 8  # parameters that only serve to construct one member. With more, it is passed in itself.
_GENERATORS = _TIMES, _SIZES = "for _ in", "for size in"  # callees that repeat their arguments over the last
_SIZE_WORDS = (
    "channels",
    "features",
    "size",
    "dim",
    "groups",
    "embeddings",
    "normalized_shape",
    "num_parameters",
)

Column = Mapping[Module, object]  # a value for some or all instances of a class


@dataclass(frozen=True)
class Name:
    """A variable of the constructor in which a call is written."""

    text: str


def weight_make(weight: Weight, name: str) -> Make:
    """It starts as a new model's would, and `load` replaces it."""
    dtype = Default(weight.stored.array.dtype, np.dtype("float32"))
    rank = len(weight.shape)
    words = (
        ["features"]
        if rank == 1
        else ["out_features", "in_features"]
        if rank == 2
        else ["out_channels", "in_channels"]
    )
    words += ["kernel_size" + "_" * axis for axis in range(rank)]
    sizes: dict[str, object] = dict(zip(words, weight.shape)) or {"size": ()}
    is_scale = any(word in name for word in ("gamma", "var", "scale"))
    data = make("torch.ones" if is_scale else "torch.zeros", **sizes, dtype=dtype)
    if weight.stored.role == "buffer":
        return make("buffer", data=data)
    if len(weight.shape) > 1 and not is_scale and all(weight.shape):
        data = make("nn.init.xavier_uniform_", data=replace(data, callee="torch.empty"))
    return make("nn.Parameter", data=data)


def container_make(form: str, items: Sequence[object]) -> Make:
    """Runs of like items become generators."""
    done, at = list[object](), 0
    while at < len(items):
        runs = [_repeated(items[at:], period) for period in range(1, MAX_PERIOD + 1)] + [
            _advancing(items[at:])
        ]
        length, made = max(runs, key=lambda run: run[0])
        done.append(made if length else items[at])
        at += length or 1
    return Make(CONTAINERS[form], tuple(Argument("", each) for each in done))


def _generator(callee: str, items: Sequence[object], **bounds: int) -> Make:
    return Make(callee, (*(Argument("", each) for each in items), Argument("", make("range", **bounds))))


def _repeated(items: Sequence[object], period: int) -> tuple[int, Make | None]:
    count = 1
    while items[count * period : (count + 1) * period] == items[:period]:
        count += 1
    is_class = isinstance(items[0], Make) and not items[0].callee.startswith("nn.")
    if count < (2 if period == 1 and is_class else 3):
        return 0, None
    return count * period, _generator(_TIMES, items[:period], depth=count)


def _advancing(items: Sequence[object]) -> tuple[int, Make | None]:
    """Items that differ only in one size, which grows by a fixed step."""
    if (
        len(items) < 3
        or not isinstance(items[0], Make)
        or any(x.callee == _SIZES for x in makes_in(items[0]))
    ):
        return 0, None
    changes = set(_changes(items[0], items[1]))
    first, second = changes.pop() if len(changes) == 1 else (None, None)
    if type(first) is not int or type(second) is not int:
        return 0, None
    general, step, count = _generalized(items[0], items[1]), second - first, 2
    while count < len(items) and items[count] == _instantiated(general, first + count * step):
        count += 1
    bounds = {"first_size": first, "end_size": first + count * step, "growth": step}
    return (count, _generator(_SIZES, [general], **bounds)) if count > 2 else (0, None)


def _outline(value: object) -> Hashable:
    return (value.callee, *(each.name for each in value.arguments)) if isinstance(value, Make) else None


def _changes(first: object, second: object) -> Iterator[tuple[object, object]]:
    if isinstance(first, Make) and isinstance(second, Make) and _outline(first) == _outline(second):
        for one, other in zip(first.arguments, second.arguments):
            yield from _changes(one.value, other.value)
    elif first != second:
        yield first, second


def _generalized(first: object, second: Any) -> object:
    if not isinstance(first, Make):
        return first if first == second else Name("size")
    pairs = zip(first.arguments, second.arguments)
    return Make(first.callee, tuple(replace(a, value=_generalized(a.value, b.value)) for a, b in pairs))


def _instantiated(value: object, size: int) -> object:
    if not isinstance(value, Make):
        return size if value == Name("size") else value
    return Make(value.callee, tuple(replace(x, value=_instantiated(x.value, size)) for x in value.arguments))


def makes_in(value: object) -> Iterator[Make]:
    if isinstance(value, Make):
        yield value
        for each in value.arguments:
            yield from makes_in(each.value)


def written(value: object) -> str:
    if not isinstance(value, Make):
        return value.text if isinstance(value, Name) else literal_text(value)
    given = [each for each in value.arguments if each.default in (REQUIRED, BY_NAME) or not _is_default(each)]
    texts = [f"{x.name}=" * (x.default is not REQUIRED) + written(x.value) for x in given]
    if value.callee in _GENERATORS:
        *items, over = texts
        if len(items) == 1:
            return f"*({items[0]} {value.callee} {over})"
        return f"*(layer {value.callee} {over} for layer in ({', '.join(items)}))"
    if value.callee == CONTAINERS["list"]:
        is_generator = len(texts) == 1 and texts[0].startswith("*")
        texts = [texts[0][1:] if is_generator else f"[{', '.join(texts)}]"]
    return f"{value.callee}({', '.join(texts)})"


def _is_default(argument: Argument) -> bool:
    value, default = argument.value, argument.default
    return (value is None) == (default is None) and not isinstance(value, Make | Name) and value == default


@dataclass
class _Parameter:
    name: str
    role: str  # Columns of equal values are one parameter only if they have the same role.
    column: dict[Module, object]
    default: object


class Parameters:
    """The parameters of one generated `__init__`: whatever differs among the class's instances."""

    def __init__(self, instances: Sequence[Module]) -> None:
        self._instances = instances
        self._found: list[_Parameter] = []
        self._is_repeating = False  # inside a generator, where a module that is passed in would be shared
        self.purpose = ""  # the attribute in hand, which tells apart parameters of one name

    def unified(self, column: Column, name: str, default: object = REQUIRED) -> object:
        """One expression for these values, in terms of parameters."""
        values = list(column.values())
        if all(each == values[0] for each in values) and not _holds_module(values[0]):
            return values[0]
        if not _can_be_unified(values):
            return self.parameter(column, name, default)
        calls = {instance: value for instance, value in column.items() if isinstance(value, Make)}
        arguments, known, was_repeating = [], len(self._found), self._is_repeating
        self._is_repeating |= values[0].callee in _GENERATORS
        for place, argument in enumerate(values[0].arguments):
            inner = {instance: value.arguments[place].value for instance, value in calls.items()}
            own = argument.name.rstrip("_") or f"{name}_layer"
            arguments.append(replace(argument, value=self.unified(inner, own, argument.default)))
        is_repeating, self._is_repeating = self._is_repeating, was_repeating
        if len(self._found) - known > MAX_HANDED_ON and not is_repeating:
            del self._found[known:]
            return self.parameter(column, name, default)
        return Make(values[0].callee, tuple(arguments))

    def parameter(self, column: Column, name: str, default: object = REQUIRED) -> Name:
        values = list(column.values())
        is_size = name.endswith(_SIZE_WORDS) and name != "kernel_size" and all(type(x) is int for x in values)
        role = "size" if is_size else name
        for each in self._found if all(map(_can_serve_twice, values)) else ():
            if each.role == role and all(x in each.column and each.column[x] == column[x] for x in column):
                return Name(each.name)
        if all(type(value) is bool for value in values):
            default = Counter(values).most_common(1)[0][0]
        elif any(value is None for value in values):
            default = None
        elif default in (REQUIRED, BY_NAME) or not any(_is_default(Argument("", x, default)) for x in values):
            default = None if len(column) < len(self._instances) else REQUIRED if is_size else BY_NAME
        taken = {"size", "layer", *(each.name for each in self._found)}
        if name in taken and self.purpose:
            name = f"{self.purpose}_{name.rpartition('_')[2] if is_size else name}"
        self._found.append(_Parameter(names.unused(names.variable(name), taken), role, dict(column), default))
        return Name(self._found[-1].name)

    def _ordered(self) -> list[_Parameter]:
        return sorted(
            self._found, key=lambda each: (each.default is not REQUIRED, each.default is not BY_NAME)
        )

    def signature(self) -> list[str]:
        return [
            x.name if x.default in (REQUIRED, BY_NAME) else f"{x.name}={written(x.default)}"
            for x in self._ordered()
        ]

    def arguments(self, instance: Module) -> tuple[Argument, ...]:
        return tuple(Argument(x.name, x.column.get(instance, x.default), x.default) for x in self._ordered())


def _holds_module(value: object) -> bool:
    return isinstance(value, Module) or any(
        isinstance(x.value, Module) for each in makes_in(value) for x in each.arguments
    )


def _can_serve_twice(value: object) -> bool:
    return value.is_stateless if isinstance(value, Make) else not isinstance(value, Module)


def _are_alike(values: Sequence[object]) -> TypeGuard[Sequence[Make]]:
    return all(isinstance(each, Make) for each in values) and len(set(map(_outline, values))) == 1


def _columns(values: Sequence[Make]) -> Iterator[list[object]]:
    return ([each.value for each in arguments] for arguments in zip(*(value.arguments for value in values)))


def _needs_module(values: Sequence[object]) -> bool:
    """Whether, somewhere in these calls, a module with weights would have to be passed in."""
    if _can_be_unified(values):
        return any(map(_needs_module, _columns(values)))
    if all(each == values[0] for each in values) and not _holds_module(values[0]):
        return False
    return not all(map(_can_serve_twice, values))


def _can_be_unified(values: Sequence[object]) -> TypeGuard[Sequence[Make]]:
    """A container is passed in whole if several items differ in kind, or if a generator would share one."""
    if not _are_alike(values):
        return False
    if values[0].callee not in CONTAINERS.values():
        return True
    columns = list(_columns(values))
    repeated = [
        x for x in columns if any(isinstance(each, Make) and each.callee in _GENERATORS for each in x)
    ]
    return not any(map(_needs_module, repeated)) and sum(not _are_alike(each) for each in columns) < 2
