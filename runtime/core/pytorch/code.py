"""`Code`: Python expressions as data, built with Python's own syntax, as in `torch.relu(x) + 1`.

Text only ever comes from the rules. Whatever comes from a model is a `Literal`, which is printed by `repr`,
or a `Local`, which gets its name later. Parentheses are generous, as the finished file is formatted.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..export.refusals import Refusal
from ..ir.size import Apply, Expression, Read, Size


@dataclass(eq=False)
class Local:
    """A variable of the generated code."""

    hint: str = ""  # the name that it should have
    is_tensor: bool = True
    example: tuple[int, ...] | None = None  # its shape


@dataclass(frozen=True)
class Default:
    """An argument that is only written if it differs from the callee's `default`."""

    value: object
    default: object


@dataclass(frozen=True, eq=False)
class Literal:
    """A number, or a tuple of them. Where the instances of a class differ in it, it becomes a setting."""

    value: Any
    name: str = ""  # what it is to the op
    omitted_at: str | None = None  # for a `Default`: the text at which the whole argument is left out

    @property
    def text(self) -> str:
        return literal_text(self.value)

    def written(self, text: str) -> str:
        if self.omitted_at is None:
            return f"({text})"
        return "" if text == self.omitted_at else f"{self.name}={text}, "


class Placeholder:
    """Stands for text that depends on the module in which the code ends up."""


Part = str | Local | Literal | Placeholder


def literal_text(value: object) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.dtype):
        return f"torch.{value.name}"
    if isinstance(value, tuple | list):
        return f"({''.join(f'{literal_text(each)}, ' for each in value)})"
    if isinstance(value, float) and not math.isfinite(value):
        return "math.nan" if math.isnan(value) else f"{'-' * (value < 0)}math.inf"
    if value is not None and type(value) not in (bool, int, float, str):
        raise Refusal(f"a {type(value).__name__} cannot be written as source")
    return repr(value)


def _binary(symbol: str, is_reflected: bool = False) -> Callable[[Code, object], Code]:
    return lambda self, other: infix(other, symbol, self) if is_reflected else infix(self, symbol, other)


class Code:
    """A Python expression of the generated code.

    Attributes, calls, subscripts and operators make larger ones; `==` is `infix`.
    """

    __array_ufunc__ = None

    def __init__(self, *parts: Part) -> None:
        self._parts = parts

    def __getattr__(self, name: str) -> Code:
        if name.startswith("_"):
            raise AttributeError(name)
        return attribute(self, name)

    def __call__(self, *arguments: object, **keywords: object) -> Code:
        parts = _listed(arguments)
        for name, value in keywords.items():
            if isinstance(value, Default) and _is_plain(value.value):
                parts.append(Literal(value.value, name, literal_text(value.default)))
            else:
                given = value.value if isinstance(value, Default) else value
                parts += [f"{name}=", *parts_of(given, name), ", "]
        return Code(*self._parts, "(", *parts, ")")

    def __getitem__(self, key: object) -> Code:
        keys = key if isinstance(key, tuple) else (key,)
        parts = [part for each in keys for part in (", ", *_subscript(each))]
        return Code(*self._parts, "[", *parts[1:], "]")

    def __iter__(self) -> NoReturn:
        raise TypeError("code has no items; write star(code)")

    def __bool__(self) -> NoReturn:
        raise TypeError("code has no value")

    def __neg__(self) -> Code:
        return Code("(-", *self._parts, ")")

    def __invert__(self) -> Code:
        return Code("(~", *self._parts, ")")

    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", True)
    __mod__, __rmod__ = _binary("%"), _binary("%", True)
    __pow__, __rpow__ = _binary("**"), _binary("**", True)
    __matmul__, __and__, __or__, __xor__ = map(_binary, "@&|^")
    __lt__, __le__, __gt__, __ge__ = map(_binary, ("<", "<=", ">", ">="))


torch, F, nn = Code("torch"), Code("F"), Code("nn")
TRAINING = Code("self.training")
DEVICE_PLACE = Placeholder()
DEVICE = Code(DEVICE_PLACE)  # that of some tensor at hand


def infix(left: object, symbol: str, right: object) -> Code:
    return Code("(", *parts_of(left), f" {symbol} ", *parts_of(right), ")")


def attribute(code: Code, name: str) -> Code:
    """`code.name`, for a name that a rule works out."""
    return Code(*code._parts, f".{name}")


def star(items: Code) -> Code:
    return Code("*", *parts_of(items))


def named(value: object, name: str) -> Code:
    """A positional argument, with the name that it should get if it becomes a setting."""
    return Code(*parts_of(value, name))


def parts_of(value: object, name: str = "") -> tuple[Part, ...]:
    """`value` is code, a Size, a literal, or a list or tuple of those."""
    if isinstance(value, Code):
        return value._parts
    if type(value) is Size:
        return parts_of(_size_code(value.expression), name)
    if isinstance(value, list):
        return "[", *_listed(value, name), "]"
    if isinstance(value, tuple) and (whole := whole_shape(value)) is not None:
        return parts_of(whole)
    if isinstance(value, tuple) and not _is_plain(value):
        return "(", *_listed(value, name), ")"
    return (Literal(value, name),)


def whole_shape(sizes: Sequence[object]) -> Code | None:
    """`x.shape`, if these are all the sizes of one tensor."""
    reads = [each.expression if type(each) is Size else None for each in sizes]
    tensor = reads[0].value if len(reads) > 1 and isinstance(reads[0], Read) else None
    is_whole = tensor is not None and reads == [Read("size", tensor, axis) for axis in range(tensor.rank)]
    return tensor.shape if is_whole and tensor is not None else None


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return type(value) is not Size and not isinstance(value, Code | list)


def _listed(values: Iterable[object], name: str = "") -> list[Part]:
    return [part for value in values for part in (*parts_of(value, name), ", ")]


def _subscript(key: object) -> Iterator[Part]:
    if isinstance(key, slice):
        # So that the first of several slices is like the others. The finished source drops the 0 again.
        start = 0 if key.start is None and type(key.stop) is int and key.step is None else key.start
        bounds = {"start": start, "stop": key.stop} | ({} if key.step is None else {"step": key.step})
        for place, (name, bound) in enumerate(bounds.items()):
            yield from (":" * bool(place), *(() if bound is None else parts_of(bound, name)))
    elif key is None or key is ...:
        yield "None" if key is None else "..."
    else:
        yield from parts_of(key, "index")


def _functions(table: dict[str, Sequence[Callable[..., object]]]) -> dict[Callable[..., object], str]:
    return {function: text for text, functions in table.items() for function in functions}


_SYMBOLS = _functions(
    {
        "+": (operator.add, np.add),
        "-": (operator.sub, np.subtract),
        "*": (operator.mul, np.multiply),
        "/": (operator.truediv, np.true_divide),
        "//": (operator.floordiv, np.floor_divide),
        "%": (operator.mod, np.mod),
        "**": (operator.pow, np.power),
        "<<": (operator.lshift,),
        ">>": (operator.rshift,),
        "&": (operator.and_,),
        "|": (operator.or_,),
        "^": (operator.xor,),
        "==": (operator.eq, np.equal),
        "!=": (operator.ne, np.not_equal),
        "<": (operator.lt, np.less),
        "<=": (operator.le, np.less_equal),
        ">": (operator.gt, np.greater),
        ">=": (operator.ge, np.greater_equal),
    }
)
_CALLS = _functions(
    {
        "-": (operator.neg, np.negative),
        "+": (operator.pos,),
        "~": (operator.invert,),
        "abs": (abs, np.abs),
        "round": (round, np.rint),
        "max": (np.maximum,),
        "min": (np.minimum,),
        **{f"math.{x}": (getattr(math, x), getattr(np, x)) for x in ("ceil", "floor", "trunc", "sqrt")},
        **{f"math.{x}": (getattr(np, x),) for x in ("log", "log2", "log10", "exp")},
    }
)
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "//": 1}


def _size_code(expression: Expression) -> object:
    """The expression of a Size that was read from code."""
    if isinstance(expression, Read):
        return expression.value.shape[expression.axis]
    if not isinstance(expression, Apply):
        return expression
    function, operands = expression.function, [_size_code(each) for each in expression.operands]
    if symbol := _SYMBOLS.get(function):
        is_neutral = [type(each) is int and each == _NEUTRAL.get(symbol) for each in operands]
        if is_neutral[1] or (is_neutral[0] and symbol in "+*"):
            return operands[is_neutral[0] and not is_neutral[1]]
        return infix(operands[0], symbol, operands[1])
    if function not in _CALLS:
        raise Refusal(f"it applies {function.__name__} to a size")
    return Code("(", *parts_of(Code(_CALLS[function])(*operands))[:-2], "))")
