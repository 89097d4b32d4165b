"""LibSVM text files: on each line a label, and then `column:value` for the elements that are not 0."""

from __future__ import annotations

import array
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..errors import BadFile
from ..sparse.arrays import CSR, Sparse
from .files import PathLike, files_at, read_bytes, recognise


class Samples(NamedTuple):
    """The features and labels of LibSVM files.

    `offsets` are the bytes at which the samples' lines start, in files that hold `size` in all.
    """

    features: Sparse
    labels: np.ndarray
    offsets: np.ndarray
    size: int


def read_libsvm(paths: PathLike, width: int) -> Samples:
    """Columns count from 0. A label's `:weight`, a `qid:` and what follows `#` are passed over."""
    labels, values, size = array.array("d"), array.array("d"), 0
    columns, ends, offsets = array.array("q"), array.array("q", [0]), array.array("q")
    needed, too_wide = width, None
    for path in files_at(paths):
        content = read_bytes(path)
        for number, line in enumerate(content.splitlines(keepends=True), 1):
            try:
                if fields := line.decode("utf-8-sig", "replace").partition("#")[0].split():
                    labels.append(float(fields[0].partition(":")[0]))
                    for column, value in _elements(fields[1:]):
                        if column >= needed:
                            needed, too_wide = column + 1, (os.fspath(path), number)
                        columns.append(column)
                        values.append(value)
                    ends.append(len(columns))
                    offsets.append(size)
            except (ValueError, OverflowError) as error:
                problem = (
                    f"it is {seems}" if (seems := recognise(content)) else f"line {number}: {error!s:.200}"
                )
                fix = "give it a LibSVM file" if seems else f"correct or remove line {number} of the file"
                raise BadFile(f"{os.fspath(path)}: {problem}", file=os.fspath(path), fix=fix) from None
            size += len(line)
    if not labels:
        raise BadFile(f"{os.fspath(paths)}: it is empty", file=os.fspath(paths))
    if too_wide:
        file, number = too_wide
        problem = f"columns count from 0, so the column {needed - 1} does not fit a shape of ({width},)"
        raise BadFile(f"{file}: line {number}: {problem}", file=file, have=(width,), want=(needed,))
    with np.errstate(over="ignore"):
        features = Sparse(
            CSR, (len(labels), width), np.array(values, "float32"), np.array(columns), np.array(ends)
        )
        return Samples(features, np.array(labels, "float32"), np.array(offsets), size)


def _elements(fields: list[str]) -> Iterator[tuple[int, float]]:
    for field in fields:
        key, colon, value = field.partition(":")
        if key == "qid":
            continue
        if not key.isdigit():
            raise ValueError(f"{field!r} is not column:value")
        yield int(key), float(value) if colon else 1.0
