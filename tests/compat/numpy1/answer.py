"""Prints what each line of cases.txt gives, and the dtypes of a grid of operations, as JSON.

answers.json is what it printed on NumPy 1.23.5, the last that MXNet can import.
"""

import io
import json
import logging
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

PREAMBLE = """
import io, json, logging, math, types
from math import sqrt
import numpy as np
from numpy import array
f32, u8 = np.array([1.5, 0.1, 4], "float32"), np.array([200, 100, 250], "uint8")
RAGGED, box = [[4, 1], [2], [5, 3]], types.SimpleNamespace()
def logged(template, a, b):
    logger.warning(template, a, b)
    return stream.getvalue()
"""
DTYPES = "bool", "uint8", "int8", "int32", "int64", "uint64", "float16", "float32", "float64", "complex64"
NUMBERS = True, 1, -1, 127, 128, -129, 300, 70_000, 2**40, 2**63, 0.5, 1e5, 1e300, float("nan"), 1j


def described(value):
    if isinstance(value, np.ndarray | np.generic):
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return f"{kind} {value.dtype} {described(value.tolist())}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(described, value))})"
    return described(list(value.items())) if isinstance(value, dict) else repr(value)


def answer(case, file):
    *statements, expression = case.split("; ")
    file.write_text("\n".join([PREAMBLE, *statements, f"result = {expression}"]))
    stream, logger = io.StringIO(), logging.Logger("case")
    logger.addHandler(logging.StreamHandler(stream))
    try:
        return described(runpy.run_path(str(file), {"stream": stream, "logger": logger})["result"])
    except Exception as error:
        return type(error).__name__


def grid():
    """For each array and scalar, a letter for the dtype of its product with each number, from either side."""
    numbers = [*NUMBERS, *(np.array(value).astype(dtype)[()] for dtype in DTYPES for value in (1, 200, -1))]
    rows = {}
    for dtype in DTYPES:
        for kind, ours in ("array", np.ones(2, dtype)), ("scalar", np.ones((), dtype)[()]):
            products = [each for number in numbers for each in (ours * number, number * ours)]
            rows[f"{dtype} {kind}"] = "".join(np.dtype(np.asarray(each).dtype.name).char for each in products)
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        cases = Path(__file__).with_name("cases.txt").read_text().splitlines()
        answers = {case: answer(case, Path(folder, "case.py")) for case in cases}
    json.dump(answers | grid(), sys.stdout, indent=1)
    print()
