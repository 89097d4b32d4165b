"""Scenarios, which are functions of the `mx` module, and the answers that real MXNet gave to them.

A folder of tests declares its scenarios in `scenarios.py`:

    SUITE = Suite(__file__)

    @SUITE.scenario("1.9", "2.0")
    def doubling(mx):
        return mx.nd.ones(2) * 2

`tests/record.py` writes the answers to `recorded.jsonl` beside it, and a test calls `check` on each scenario.
Real MXNet imports all these modules too, so they import `runtime` and `pytest` nowhere at the top.
"""

import base64
import contextlib
import functools
import json
import math
import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

VERSIONS = "1.9", "2.0"


class Tolerance(NamedTuple):
    """Two numbers agree if they are within either bound."""

    absolute: float
    relative: float = 0


CLOSE, EXACT = Tolerance(2e-5, 2e-4), Tolerance(0)


def encode(result):
    """As JSON holds it. An array becomes its dtype, shape and values, to six digits; bytes become Base64."""
    if isinstance(result, type):
        return np.dtype(result).name
    if isinstance(result, np.generic):
        return result.item()
    if hasattr(result, "asnumpy"):
        result = result.asnumpy()
    if isinstance(result, np.ndarray):
        values = list(map(_shortened, result.ravel().tolist()))
        return {"dtype": result.dtype.name, "shape": list(result.shape), "values": values}
    if isinstance(result, dict):
        return {str(key): encode(each) for key, each in result.items()}
    if isinstance(result, list | tuple):
        return [encode(each) for each in result]
    return base64.b64encode(result).decode() if isinstance(result, bytes) else result


def _shortened(value):
    if not isinstance(value, float):
        return value
    value = float(f"{value:.6g}")
    return int(value) if value.is_integer() and abs(value) < 1e9 else value


def raised(action):
    """The built-in kinds of exception that `action()` raises. Ours may be of more kinds than MXNet's."""
    try:
        action()
    except Exception as error:
        kinds = AssertionError, AttributeError, KeyError, TypeError, ValueError, RuntimeError
        return {"raises": [kind.__name__ for kind in kinds if isinstance(error, kind)]}
    return "runs"


def assert_same(found, wanted, tolerance=CLOSE):
    """Floats and the values of arrays agree within `tolerance`, and all else is equal."""

    def compare(ours, theirs, where, in_array=False):
        if isinstance(theirs, dict):
            agrees = isinstance(ours, dict) and ours.keys() == theirs.keys()
            if agrees and "raises" in theirs:
                agrees = set(ours["raises"]) >= set(theirs["raises"])
            elif agrees:
                for key in theirs:
                    compare(ours[key], theirs[key], f"{where}[{key!r}]", key == "values")
        elif isinstance(theirs, list):
            if agrees := isinstance(ours, list) and len(ours) == len(theirs):
                for index, pair in enumerate(zip(ours, theirs)):
                    compare(*pair, f"{where}[{index}]", in_array)
        elif in_array or isinstance(theirs, float):
            agrees = math.isclose(ours, theirs, abs_tol=tolerance.absolute, rel_tol=tolerance.relative)
            agrees = agrees or (math.isnan(ours) and math.isnan(theirs))
        else:
            agrees = ours == theirs
        assert agrees, f"{where} is {ours!r}, not {theirs!r}"

    compare(encode(found), encode(wanted), "the result")


@dataclass(frozen=True)
class Scenario:
    suite: "Suite"
    name: str
    version: str  # the MXNet that answers, and the dialect that we run under
    function: Callable
    tolerance: Tolerance

    def __str__(self):
        return f"{self.version}-{self.name}"

    def run(self, mx):
        """The encoded result, from fixed seeds and fresh name counters, in an empty folder."""
        for generator in (mx.random, np.random, random):
            generator.seed(0)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), mx.name.NameManager():
            return encode(self.function(mx))

    @property
    def answer(self):
        """What MXNet gave, encoded."""
        advice = f"no answer: run `tests/record.py {self.suite.file.parent.name}` with MXNet {self.version}"
        assert (self.name, self.version) in self.suite.answers, advice
        return self.suite.answers[self.name, self.version]

    def check(self):
        """Our runtime gives MXNet's answer."""
        import runtime

        runtime.use_dialect(self.version)
        assert_same(self.run(runtime), self.answer, self.tolerance)


class Suite:
    """The scenarios of the module at `path`. Each has `tolerance` unless it is given its own."""

    def __init__(self, path, tolerance=CLOSE):
        self.file, self._tolerance, self._scenarios = Path(path).with_name("recorded.jsonl"), tolerance, {}

    def __iter__(self):
        return iter(self._scenarios.values())

    def get(self, name, version="1.9"):
        return self._scenarios[name, version]

    def add(self, name, function, *arguments, versions=("1.9",), tolerance=None):
        """Add `function(mx, *arguments)` as a scenario for each of `versions`."""
        for version in versions:
            assert (name, version) not in self._scenarios, f"two scenarios are named {name}"
            self._scenarios[name, version] = Scenario(
                self, name, version, lambda mx: function(mx, *arguments), tolerance or self._tolerance
            )

    def scenario(self, *versions):
        """A decorator that adds a function under its own name."""

        def register(function):
            self.add(function.__name__, function, versions=versions)
            return function

        return register

    @functools.cached_property
    def answers(self):
        """By name and version."""
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        return {(name, version): answer for name, version, answer in map(json.loads, lines)}

    def save(self):
        """Write `answers`, one to a line, without those whose scenario is gone."""
        rows = ([*key, self.answers[key]] for key in self._scenarios if key in self.answers)
        self.file.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
