"""The vocabulary of the case tables in `cases/`, one module to a family.

    CASES = [
        case("F.sum(a, axis=1)", (2, 3)),
        case("F.take(a, b)", (5, 2), indices((3,), 5)),
        case("np.log(x) * y", x=positive(2, 3), y=(3,)),
    ]

A case is an expression over its inputs, which are a, b, c... unless keywords name them. `F` is `mx.nd` or
`mx.sym`; `np` and `npx` make the inputs `mx.np` arrays. `tests/record.py ops` runs new cases on real
MXNet, and `test_cases.py` holds every case to the same checks. Both import this, so it needs only NumPy.
"""

import importlib
import math
import re
import string
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np

FLOATS = ("float16", "float64")
DTYPES = (*FLOATS, "int32", "int64", "uint8")


@dataclass(frozen=True)
class Input:
    """`draw` takes a RandomState. Only data is differentiated, and tried in other dtypes."""

    text: str
    draw: Callable
    is_data: bool = True
    dtype: str = "float32"


def _spread(random, shape, low, high):
    """Distinct values in random order, so that finite differences meet no ties."""
    count = math.prod(shape)
    places = (random.permutation(count) + random.uniform(0.2, 0.8, count)) / max(count, 1)
    return (low + (high - low) * places).reshape(shape)


def floats(shape, low=-2, high=2):
    """Data between `low` and `high`. A bare tuple in a case means `floats(shape)`."""
    bounds = "" if (low, high) == (-2, 2) else f" in {low}..{high}"
    return Input(f"{shape}{bounds}", lambda random: _spread(random, shape, low, high))


def positive(*shape):
    return floats(shape, 0.5, 3)


def indices(shape, high, low=0, dtype="float32"):
    """Whole numbers from `low` up to but excluding `high`."""
    return Input(
        f"{shape} of {dtype} {low}..{high}", lambda random: random.randint(low, high, shape), False, dtype
    )


def fixed(values, dtype="float32"):
    """These values as they are: labels, lengths, masks, running statistics."""
    return Input(f"{dtype} {np.asarray(values).tolist()}", lambda random: np.asarray(values), False, dtype)


def data(values):
    """These values, as data."""
    return Input(f"data {np.asarray(values).tolist()}", lambda random: np.asarray(values))


def shaped(source, function):
    """`source` after `function`, whose name goes into the case's key."""
    source = _as_input(source)
    text = f"{function.__name__} {source.text}"
    return Input(text, lambda random: function(source.draw(random)), source.is_data, source.dtype)


def _as_input(item):
    return item if isinstance(item, Input) else floats(tuple(item))


@dataclass(frozen=True)
class Case:
    expression: str
    inputs: dict = field(repr=False)
    # What the gradient is held to. "mxnet" alone suits loss heads, whose gradient is no derivative;
    # "numeric" alone suits ops whose gradient MXNet gets wrong.
    grad: str | bool = "mxnet numeric"
    dtypes: tuple = DTYPES  # tried wherever MXNet accepts them
    tolerance: float = 1e-4
    train: bool = False
    random: bool = False  # only shapes and dtypes can be compared
    numpy: bool = False  # `mx.np` inputs, although the expression names neither np nor npx
    version: str = "1.9"  # the MXNet that answers, and the dialect that we run under
    traces: bool = True  # False for what only arrays offer
    exports: bool = True  # False for what MXNet's file format cannot say
    # In place of MXNet's recorded answer: a function from the inputs to the output, on NumPy arrays.
    reference: Callable | None = None
    infers: str = ""  # the inputs whose shapes must follow from the other inputs and the outputs

    @property
    def key(self):
        inputs = "; ".join(f"{name}: {each.text}" for name, each in self.inputs.items())
        modes = " train" * self.train + " numpy" * self.numpy + f" {self.version}" * (self.version != "1.9")
        return f"{self.expression} | {inputs}{modes}"

    @property
    def uses_numpy(self):
        return self.numpy or self.version == "2.0" or bool(re.search(r"\bnpx?\.", self.expression))

    def checks_gradient(self, against):
        has_data = any(each.is_data for each in self.inputs.values())
        return has_data and not self.random and against in (self.grad or "")

    def random_state(self, purpose=""):
        return np.random.RandomState(zlib.crc32((self.key + purpose).encode()))

    def arrays(self, dtype="float32"):
        """The inputs as NumPy arrays, with the data in `dtype`."""
        random, arrays = self.random_state(), []
        for each in self.inputs.values():
            values = np.asarray(each.draw(random)).astype(each.dtype)
            if each.is_data and np.dtype(dtype).kind != "f":
                values = np.sign(values) * np.ceil(np.abs(values) * 2)  # never 0, which would be a divisor
                values = np.abs(values) if np.dtype(dtype).kind == "u" else values
            arrays.append(np.asarray(values).astype(dtype if each.is_data else each.dtype))
        return arrays


def case(expression, /, *inputs, **keywords):
    """Keywords are the fields of `Case`; any other names an input."""
    options = {each.name: keywords.pop(each.name) for each in fields(Case) if each.name in keywords}
    named = dict(zip(string.ascii_lowercase, inputs)) | keywords
    return Case(expression, {name: _as_input(item) for name, item in named.items()}, **options)


def families():
    return sorted(path.stem for path in (Path(__file__).parent / "cases").glob("[!_]*.py"))


def cases_of(family):
    return importlib.import_module(f"tests.ops.cases.{family}").CASES
