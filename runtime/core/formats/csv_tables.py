"""CSV files of numbers. No row is skipped, since labels in another file are paired with them by position."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..errors import BadFile
from .files import PathLike, files_at, read_bytes, recognise

_REMARK = re.compile(r"(?<=[\d.])\s+#.*")
_EXACT_IN_FLOAT64 = 1 << 53


def read_tables(paths: PathLike, width: int, dtype: np.dtype) -> np.ndarray:
    """The rows of a file, of the files in a folder, or of several of those with `;` between them."""
    tables = [_read_table(file, width, dtype) for file in files_at(paths)]
    if not any(map(len, tables)):
        raise BadFile(f"{os.fspath(paths)}: it is empty", file=os.fspath(paths))
    return tables[0] if len(tables) == 1 else np.concatenate(tables)


def _read_table(path: PathLike, width: int, dtype: np.dtype) -> np.ndarray:
    content = read_bytes(path)
    lines = enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1)
    rows = {number: _REMARK.sub("", line) if "#" in line else line for number, line in lines if line.strip()}
    try:
        return _parsed(list(rows.values()), width, dtype) if rows else np.zeros((0, width), dtype)
    except ValueError as error:
        seems = recognise(content)
        problem = f"it is {seems}" if seems else _first_problem(rows, width, dtype) or str(error)
        raise BadFile(f"{os.fspath(path)}: {problem}", file=os.fspath(path)) from None


def _trimmed(row: str) -> str:
    return row.rstrip(", \t") or ","


def _numbers(rows: Sequence[str], dtype: DTypeLike) -> np.ndarray:
    return np.loadtxt(map(_trimmed, rows), dtype, comments=None, delimiter=",", quotechar='"', ndmin=2)


def _parsed(rows: Sequence[str], width: int, dtype: np.dtype) -> np.ndarray:
    table = _numbers(rows, np.float64)
    if table.shape != (len(rows), width):
        raise ValueError(
            f"it has {table.shape[1]} number{'s' * (table.shape[1] != 1)}, but the shape needs {width}"
        )
    if dtype.kind in "iu":
        if np.abs(table).max() >= _EXACT_IN_FLOAT64:
            table = _numbers(rows, np.longdouble)
        if not np.iinfo(dtype).min <= table.min() <= table.max() <= np.iinfo(dtype).max:
            raise ValueError(f"it has a number that {dtype} cannot hold")
    with np.errstate(over="ignore"):
        return table.astype(dtype, copy=False)


def _first_problem(rows: dict[int, str], width: int, dtype: np.dtype) -> str | None:
    for number, row in rows.items():
        try:
            _parsed([row], width, dtype)
        except ValueError as error:
            cell = next((each for each in _trimmed(row).split(",") if not _is_number(each)), None)
            problem = str(error) if cell is None else f"{cell[:40]!r} is not a number"
            return (
                f"line {number}: {problem}. Each line must be {width} numbers with commas between them,"
                " and no header; write nan for a missing value."
            )
    return None


def _is_number(cell: str) -> bool:
    try:
        float(cell.strip('" '))
    except ValueError:
        return False
    return True
