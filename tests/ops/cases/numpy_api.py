"""The expressions that tests/numpy_api compares with NumPy, held to MXNet's values and gradients too."""

import re

from tests.numpy_api.operands import EXPRESSIONS, OPERANDS, names_in
from tests.ops.table import Input, case

# The first pattern that matches gives a case its options.
OPTIONS = {
    r"random\.": {"random": True},
    # Neither MXNet nor we have a gradient.
    r"median|percentile|quantile|bincount|interp|lstsq|linalg\.eig(vals)?\(": {"grad": False},
    r"histogram": {"grad": False, "version": "1.9"},
    # MXNet's gradient is missing, or is not the derivative.
    r"fmod|arctan2\(1|std|var\(|returned|atleast|rot90|repeat|linalg\.(norm\(a, 2|eigh|eigvalsh|pinv\(a, )"
    r'|prod\(a \* k|cross\(a\[|"ij,kj,l': {"grad": "numeric"},
    r"pinv\(a\)": {"grad": "numeric", "version": "1.9"},
    r"\.mean\(": {"dtypes": ()},  # 2.0 rounds the mean of float64 to float32.
}
MXNET_REFUSES = r"ldexp\(a, j|insert\((a, 1, 5|w, j)|np\.inf"
TESTED_ELSEWHERE = {"tests/numpy_api/test_expressions.py": "_npi_ldexp _npi_insert_tensor"}


def operand(name):
    values = OPERANDS[name]
    return Input(name, lambda random: values, values.dtype.kind == "f" and name != "n", values.dtype.name)


def as_case(expression):
    options = next((each for pattern, each in OPTIONS.items() if re.search(pattern, expression)), {})
    inputs = {name: operand(name) for name in names_in(expression)}
    return case(expression, **inputs, **{"version": "2.0", "numpy": True, "dtypes": ("float64",)} | options)


CASES = [as_case(expression) for expression in EXPRESSIONS if not re.search(MXNET_REFUSES, expression)]
