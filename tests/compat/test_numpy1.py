"""Code of MXNet's era gets NumPy 1's answers however it is run, and other code is left alone."""

import json
import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import runtime as mx
from hybridviz.session.launch import SHIM
from runtime.core.support.silencing import quietly

CASES = Path(__file__).with_name("numpy1")
RECORDED = json.loads((CASES / "answers.json").read_text())
# True only where NumPy 1's behaviour is lent, on any NumPy that we support.
PROBE = """
import numpy as np
def is_lent():
    try:
        return np.array([[1], [2, 3]]).shape == (2,) and np.uint8(200) + 100 == 300
    except ValueError:
        return False
"""


def python(*words, cwd=None, lent=True, path=()):
    variables = {"PYTHONPATH": os.pathsep.join(map(str, [*[SHIM] * lent, *path]))}
    line = [sys.executable, *map(str, words)]
    return subprocess.run(
        line, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=120
    )


def printed(*words, **options):
    done = python(*words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split()


def test_answers_are_those_of_numpy_1():
    assert set((CASES / "cases.txt").read_text().splitlines()) < set(RECORDED)
    assert json.loads(python(CASES / "answer.py").stdout) == RECORDED


def test_python_means_what_it_did(script, tmp_path):
    name = script("""
        import enum, sys
        import numpy as np
        from numpy import *
        order = []
        def noted(value):
            order.append(value if isinstance(value, int) else "holder")
            return value
        class Base:
            def size(self): return 1
        class Counter(Base):
            table = {0: 1}
            noted(table)[noted(0)] += 1
            def __init__(self): self.__count = 0
            def size(self):
                self.__count += 2
                return super().size() + self.__count
        class Flags(enum.IntFlag):
            A = 1
            B = A << 1
        def steps(total: "int" | None = 0, *, text=""):
            rows = kept = [[0], [0]]
            rows += [[1]]
            noted(rows)[noted(1)][:] += noted(2) * [5]
            rows[0][0] += yield
            text += str(total)
            yield kept, text, sorted(locals())
        run = steps(); next(run)
        match -1:
            case -1 | 1 + 2j: print("matched")
        print(run.send(7), order, Counter().size(), Counter.table, list(Flags), steps.__annotations__)
        print(sum([[1, 2]], 0).tolist(), "%s%%" % [1], list(map(int, "12")), sorted(vars(Counter)))
        print(__name__, __file__, __spec__, __package__, type(__loader__).__name__, sys.argv, sys.path[0])
        print([name for name in globals() if not hasattr(np, name)])
        class Last:
            def __del__(self): print("closed %d" % (len(order) + order[1]), np.float64(1))
        last = Last()
    """)
    file = tmp_path / name
    file.write_text("from __future__ import annotations" + file.read_text())
    assert printed(name, "x", cwd=tmp_path) == printed(name, "x", cwd=tmp_path, lent=False)


@pytest.mark.parametrize(
    "source",
    [
        "def f(a, b):\n    return 1 + (a /\n        b)\nf(1, 0)",
        "import numpy as np\nrows = np.zeros(2)\nrows[2] = 1",
        "import numpy as np\nnp.concatenate([np.ones(1), np.eye(1)])",
        "totals = {}\ntotals[1] += 1",
        "x = (1 +",
    ],
)
def test_tracebacks_are_pythons_own(command, script, tmp_path, source):
    name = script(source)
    assert command("run", name).stderr.startswith(python(name, cwd=tmp_path, lent=False).stderr)


def test_warnings_name_the_users_line(script, tmp_path):
    name = script("import numpy as np\nnp.ones(1) / np.float64(0)\nnp.divide(np.zeros(1), 0)")
    warned = python(name, cwd=tmp_path).stderr
    assert "model.py:2: RuntimeWarning" in warned and "model.py:3: RuntimeWarning" in warned


def test_every_way_to_run_the_users_code_lends(script, tmp_path):
    script(PROBE, "helper.py")
    main = """
        import helper, multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(is_lent(), helper.is_lent(), pool.apply(is_lent))
    """
    script(PROBE + textwrap.dedent(main))
    assert printed("model.py", cwd=tmp_path) == printed("-m", "model", cwd=tmp_path) == ["True"] * 3
    assert printed("model.py", cwd=tmp_path, lent=False) == ["False"] * 3


def test_cached_bytecode_follows_the_source(script, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for value in 1, 1, 2:
        script(f"value = {value}", "helper.py")
        assert printed("-c", "import helper; print(helper.value)", cwd=tmp_path) == [str(value)]


def test_test_modules_are_lent_to_and_plain_pytest_is_unharmed(command, script, tmp_path):
    name = script(f"{PROBE}\ndef test_it():\n    print('lent', bool(is_lent()))", "test_it.py")
    assert "lent True" in command("run", "-m", "pytest", "-s", name).stdout
    assert "lent False" in python("-m", "pytest", "-s", name, cwd=tmp_path, lent=False).stdout


def test_cells_are_lent_to(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    driver = "import IPython, sys; list(map(IPython.InteractiveShell.instance().run_cell, sys.argv[1:]))"
    cells = "%load_ext hybridviz", PROBE, "print(is_lent())"
    assert printed("-c", driver, *cells, lent=False, path=[SHIM.parents[2]]) == ["True"]


@pytest.mark.parametrize("folder", ["site-packages", "vendored"])
def test_only_packages_of_the_era_are_lent_to(tmp_path, folder):
    packages = {
        "gluonish": ("", True),
        "needs": ("Requires-Dist: mxnet-cu102 (>=1.5)", True),
        "capped": ("Requires-Dist: numpy (<2.0.0,>1.16.0)", True),
        "pinned": ("Requires-Dist: numpy==1.18.5", True),
        "modern": ("Requires-Dist: numpy<2.7,>=1.26\n\nIt also reads MXNet's files.", False),
        "optional": ('Requires-Dist: mxnet; extra == "mx"', False),
    }
    for name, (metadata, _) in packages.items():
        files = {
            f"{name}/inner/__init__.py": PROBE,
            f"{name}-1.dist-info/METADATA": f"Name: {name}\n{metadata}\n",
            f"{name}-1.dist-info/RECORD": f"{name}/inner/__init__.py,,\n",
        }
        for path, text in files.items():
            (tmp_path / folder / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / path).write_text(text)
    lines = "; ".join(f"import {name}.inner; print({name}.inner.is_lent())" for name in packages)
    assert printed("-c", lines, path=[tmp_path / folder]) == [str(lent) for _, lent in packages.values()]


def test_what_our_arrays_give_has_numpys_own_types_in_a_script(script, tmp_path):
    name = script("""
        import mxnet as mx, numpy as np
        x = mx.nd.ones(1)
        print(type(x.asnumpy()) is np.ndarray, type(x.asscalar()) is np.float32, [x.asscalar() * 2])
    """)
    assert printed(name, cwd=tmp_path) == ["True", "True", "[2.0]"]


def test_asscalar_is_numpy_1s_even_in_code_that_is_not_rewritten():
    # `eval` compiles its text as it stands.
    scope = {"np": np, "pixels": [each.asscalar() for each in mx.nd.array([200, 100, 250], dtype="uint8")]}
    scope["loss"] = mx.nd.array([1.5]).asscalar()
    assert eval("sum(pixels), pixels[0] << 8, str(pixels)", scope) == (550, 51200, "[200, 100, 250]")
    assert json.dumps(eval("(0.0 + -loss * loss) / 2", scope)) == "-1.125"
    assert eval("np.ones(2, 'float32') / (loss + 1e-8)", scope).dtype == "float32"
    assert eval("{1.5: 'found'}[loss], loss == None, np.array([loss]).dtype", scope) == (
        "found",
        False,
        "float32",
    )
    assert type(pickle.loads(pickle.dumps(scope["loss"]))) is np.float32


def test_an_array_is_made_of_numbers_beside_arrays_of_one_element():
    assert mx.nd.array([[1, np.array([2.0])], [3, 4]]).asnumpy().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="cannot make an array"):
        mx.nd.array([1, np.ones(2)])


def test_what_went_before_numpy_1_23_is_lent_too(script, tmp_path):
    name = script("""
        import numpy as np
        np.set_printoptions(threshold=np.nan)
        print("..." in str(np.arange(2000)), np.linspace(0, 1, 6 / 2).tolist() == [0, 0.5, 1], np.rank([[1]]))
    """)
    assert printed(name, cwd=tmp_path) == ["False", "True", "2"]


def test_nested_quiet_calls_give_the_user_back_numpys_warnings():
    descend = quietly(lambda depth: descend(depth - 1) if depth else np.geterr()["divide"])
    with np.errstate(divide="raise"):
        assert (descend(2), np.geterr()["divide"]) == ("ignore", "raise")


def test_an_assignment_may_read_what_it_writes():
    x, y = mx.nd.arange(20_000), mx.nd.arange(8)
    x[mx.nd.arange(len(x) - 1, -1, -1, dtype="int32")] = x
    y[::2] = y[:4]
    np.testing.assert_array_equal(x.asnumpy(), np.arange(20_000)[::-1])
    assert y.asnumpy().tolist() == [0, 1, 1, 3, 2, 5, 3, 7]
