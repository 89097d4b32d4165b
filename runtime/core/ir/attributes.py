"""Reading op attributes from Python values and from the strings in symbol files.

An attribute's annotation chooses its reader: `int`, `float`, `bool`, `str`, a `Literal`, one of the
aliases below, or any of those `| None`. Other annotations take the value as it is.
"""

from __future__ import annotations

import ast
import operator
import re
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import as_dtype

Shape = tuple[int, ...]
Floats = tuple[float, ...]
OptionalInts = tuple[int | None, ...]
Nested = tuple[Any, ...]
Scalar = int | float
DType = np.dtype

Reader = Callable[[Any], object]  # from what a user or a file gives, to an attribute's value

MAX_LITERAL_CHARACTERS = 100_000


def parse_literal(text: str) -> Any:
    """A number or nested tuple as any MXNet version wrote it. Never runs code."""
    if len(text) > MAX_LITERAL_CHARACTERS:
        raise ValueError("it is too long")
    try:
        return ast.literal_eval(re.sub(r"(?<=\d)L\b", "", text.strip()))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return float(text)  # inf and nan


def _read_scalar(value: Any) -> Scalar:
    if isinstance(value, str):
        value = parse_literal(value)
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, int) else float(value)


def _read_int(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str | float | np.floating):
        number = _read_scalar(value)
        if number != int(number):
            raise ValueError("it is not a whole number")
        return int(number)
    return int(operator.index(value))


def _read_bool(value: object) -> bool:
    spelled = str(value).lower()
    if spelled not in ("true", "false", "1", "0"):
        raise ValueError("it is neither true nor false")
    return spelled in ("true", "1")


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


def _tuple_of(read: Reader) -> Reader:
    def read_tuple(value: object) -> tuple[object, ...]:
        if isinstance(value, str):
            value = parse_literal(value or "()")
        if isinstance(value, np.ndarray):
            value = value.tolist()
        return tuple(map(read, value if isinstance(value, list | tuple | range) else [value]))

    return read_tuple


def _optional(read: Reader) -> Reader:
    return lambda value: (
        None if value is None or (isinstance(value, str) and value == "None") else read(value)
    )


def _one_of(choices: tuple[object, ...]) -> Reader:
    def read_choice(value: object) -> object:
        if value not in choices:
            raise ValueError(f"choose from {', '.join(map(repr, choices))}")
        return value

    return read_choice


_READERS: dict[object, Reader] = {
    int: _read_int,
    float: lambda value: float(_read_scalar(value)),
    bool: _read_bool,
    str: str,
    Scalar: _read_scalar,
    DType: as_dtype,
    Shape: _tuple_of(_read_int),
    Floats: _tuple_of(float),
    OptionalInts: _tuple_of(_optional(_read_int)),
    Nested: _tuple_of(_as_tuples),
}


def reader_for(annotation: object) -> Reader:
    if annotation in _READERS:
        return _READERS[annotation]
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return _one_of(parts)
    if origin in (typing.Union, types.UnionType) and type(None) in parts:
        rest = [part for part in parts if part is not type(None)]
        return _optional(reader_for(rest[0] if len(rest) == 1 else Scalar))
    return lambda value: value


def spell(value: object) -> str:
    """An attribute as symbol files hold it."""
    return str(value).replace("Ellipsis", "...") if isinstance(value, tuple) else str(value)
