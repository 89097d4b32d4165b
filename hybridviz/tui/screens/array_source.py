"""`ArraySource`: where the array browser gets its arrays, and how typed names are matched to them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NotRequired, Protocol, TypedDict, TypeVar

from ...errors import InputError
from ...replay.names import dotted

if TYPE_CHECKING:
    import numpy as np

Answer = TypeVar("Answer")
Take = Callable[[Answer], None]
Fail = Callable[[str], None]
Index = list[int | list[int | None] | None]  # see `parse_index`


class ArrayView(TypedDict):
    """The statistics and text of an array or a slice. `min` to `std` are None if no element is finite."""

    shape: list[int]
    dtype: str
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    nan: int
    inf: int
    zeros: int
    histogram: list[int]
    text: str
    grid: NotRequired[list[list[float]]]  # its first matrix, pooled


class Array(NamedTuple):
    """A listed array. `number` is its place in the source; `aliases` are its other paths and names."""

    number: int
    kind: str
    name: str
    shape: Sequence[int]
    aliases: Sequence[str] = ()
    is_current: bool = False  # The browser opens on it.
    faults: Sequence[tuple[str, str]] = ()  # Each is a text and its severity. The worst is first.
    notes: Sequence[tuple[str, str]] = ()  # Each is a text and its role. They hold for any slice.


class ArraySource(Protocol):
    """Lists and reads arrays. It answers, now or later, through `take`, or with an error through `fail`."""

    title: str
    view_title: str

    def arrays(self, take: Take[list[Array]], fail: Fail) -> None: ...

    def look(self, array: Array, index: Index, take: Take[ArrayView], fail: Fail) -> None:
        """The statistics of a slice."""

    def fetch(self, array: Array, index: Index, take: Take[np.ndarray], fail: Fail) -> None:
        """The values themselves, as a NumPy array."""


class Match(NamedTuple):
    """An array that the typed text names or resembles, with the subscript typed after it."""

    array: Array
    subscript: str
    is_exact: bool

    @property
    def title(self) -> str:
        return self.array.name + f"[{self.subscript}]" * bool(self.subscript)


def readings(text: str) -> list[tuple[str, str]]:
    """Each way to take `text` as a name and a subscript. Brackets may be part of a name: `outputs[1]`."""
    split = re.fullmatch(r"(.*)\[([^\[\]]*)\]?", text)
    return [(text, ""), *([(split[1].strip(), split[2])] if split else [])]


def matches(arrays: Sequence[Array], text: str) -> list[Match]:
    """The arrays that `text` names, a variable first, and then those with a name like it."""
    ways = readings(text)
    exact = [
        Match(array, subscript, True)
        for name, subscript in ways
        for array in arrays
        if name.replace('"', "'") == array.name.replace('"', "'")
        or name in array.aliases
        or (array.kind != "variable" and dotted(name) in array.aliases)
    ]
    exact.sort(key=lambda each: each.array.kind != "variable")
    named = {each.array.number for each in exact}
    others = [each for each in arrays if each.number not in named]
    for name, subscript in ways[:1] if exact and not ways[-1][0] else ways:
        if like := [each for each in others if any(name.lower() in n.lower() for n in _names(each))]:
            like.sort(key=lambda each: not f".{each.name}".endswith(f".{name}"))
            return exact + [Match(each, subscript, False) for each in like]
    if exact:
        return exact
    name, subscript = ways[-1]
    by_name = {spelling: each for each in others for spelling in _names(each)}
    near = {by_name[each].number: by_name[each] for each in difflib.get_close_matches(name, by_name, 8)}
    return [Match(each, subscript, False) for each in near.values()]


def _names(array: Array) -> list[str]:
    return [array.name, *array.aliases]


def parse_index(text: str) -> Index:
    """Integers, slices as lists, and None for `...`. The text is never evaluated."""
    index: Index = []
    for part in filter(None, map(str.strip, text.split(","))):
        bounds = [each.strip() for each in part.split(":")]
        if part != "..." and (
            len(bounds) > 3 or not all(re.fullmatch(r"(-?[0-9]{1,18})?", b) for b in bounds)
        ):
            raise InputError(f"{part!r} is not an index. Use integers, slices such as 2:8, and ...")
        numbers = [] if part == "..." else [int(each) if each else None for each in bounds]
        index.append(numbers if len(numbers) > 1 else numbers[0] if numbers else None)
    return index
