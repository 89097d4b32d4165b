"""Scenarios: functions of `mx` whose results are compared with those that real MXNet gave.

To record them, run this from the project's root with a Python that has MXNet 1.9.1, and again with 2.0.0b1:

    python tests/symbol/recording.py tests/symbol tests/control_flow tests/autograd
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np


def in_version(version):
    def mark(scenario):
        scenario.version = version
        return scenario

    return mark


def scenarios_of(module):
    """Its public functions, by name."""
    own = {
        name: each
        for name, each in vars(module).items()
        if getattr(each, "__module__", "") == module.__name__
    }
    return {name: each for name, each in own.items() if name[0] != "_" and not isinstance(each, type)}


def wave(mx, *shape, phase=0.0):
    return mx.nd.array(np.sin(np.arange(np.prod(shape)) * 0.7 + phase + 0.3).reshape(shape))


def plain(result):
    """Arrays become {shape, values}; tuples become lists."""
    if isinstance(result, np.generic):
        return result.item()
    if hasattr(result, "shape") and hasattr(result, "dtype") and not isinstance(result, type):
        array = result.asnumpy() if hasattr(result, "asnumpy") else np.asarray(result)
        return {"shape": list(array.shape), "values": [float(f"{x:.6g}") for x in array.ravel()]}
    if isinstance(result, dict):
        return {str(key): plain(each) for key, each in result.items()}
    if isinstance(result, list | tuple):
        return [plain(each) for each in result]
    return np.dtype(result).name if isinstance(result, type) else result


def assert_same(got, want, where="the result"):
    if isinstance(want, dict):
        assert sorted(got) == sorted(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want), f"{where} is {got}, not {want}"
        for index, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(want, float):
        assert abs(got - want) <= 2e-5 + 2e-4 * abs(want), f"{where} is {got}, not {want}"
    else:
        assert got == want, f"{where} is {got!r}, not {want!r}"


def _file(module):
    return Path(module.__file__).with_name("recorded.json")


def check(mx, module, name):
    scenario = scenarios_of(module)[name]
    mx.use_dialect(getattr(scenario, "version", "1.9"))
    assert_same(plain(scenario(mx)), json.loads(_file(module).read_text())[name])


def record(folder):
    import mxnet as mx

    module = importlib.import_module(".".join([*Path(folder).parts, "scenarios"]))
    before = json.loads(_file(module).read_text()) if _file(module).exists() else {}
    lines = []
    for name, scenario in scenarios_of(module).items():
        if mx.__version__.startswith(getattr(scenario, "version", "1.9")):
            print(name, flush=True)
            with mx.name.NameManager():
                before[name] = plain(scenario(mx))
        if name in before:
            lines.append(f'"{name}": {json.dumps(before[name], separators=(",", ":"))}')
    _file(module).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])
    for each in sys.argv[1:]:
        record(each)
