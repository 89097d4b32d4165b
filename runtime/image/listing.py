"""Lists of labelled image files."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..core.errors import BadFile
from ..core.formats.files import read_bytes


def read_list(listing: Any, root: str) -> list[tuple[str, np.ndarray]]:
    """(path, labels) for each row of [labels..., path], or for each line of a `.lst` file."""
    if not isinstance(listing, str | os.PathLike):
        return [(os.path.join(root, row[-1]), np.hstack(row[:-1]).astype("float32")) for row in listing]
    items = []
    for number, line in enumerate(read_bytes(listing).decode(errors="surrogateescape").splitlines(), 1):
        if line.strip():
            try:
                _, first, *others, path = line.strip().split("\t")
                items.append((os.path.join(root, path), np.array([first, *others], "float32")))
            except ValueError:
                message = f"line {number} of {listing} is not an index, labels and a path, separated by tabs"
                raise BadFile(message, file=str(listing)) from None
    return items
