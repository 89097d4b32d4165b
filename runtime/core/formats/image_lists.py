"""Lists of labelled image files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import BadFile
from .files import PathLike, read_bytes

Key = int | str | tuple[int | str, int]  # An index that a file repeats is paired with its line's number.


def read_list(listing: PathLike | Iterable[Sequence[Any]]) -> dict[Key, tuple[np.ndarray, str]]:
    """(labels, path) for each row of [labels..., path], by its number, or each line of a `.lst`, by index."""
    if not isinstance(listing, str | os.PathLike):
        return {
            str(number): (np.hstack(row[:-1]).astype("float32"), row[-1])
            for number, row in enumerate(listing, 1)
        }
    items: dict[Key, tuple[np.ndarray, str]] = {}
    for number, line in enumerate(read_bytes(listing).decode("utf-8-sig", "surrogateescape").splitlines(), 1):
        if line.strip():
            try:
                index, first, *others, path = line.strip().split("\t")
                key = int(index) if index.isdecimal() else index
                items[(key, number) if key in items else key] = np.array([first, *others], "float32"), path
            except ValueError:
                message = f"line {number} of {listing} is not an index, labels and a path, separated by tabs"
                raise BadFile(message, file=str(listing)) from None
    return items
