"""What is not lent is diagnosed, and the edit makes the script give the old answer."""

import textwrap

import numpy as np
import pytest

from .conftest import edited

VERSION = np.lib.NumpyVersion(np.__version__)
# Numba reads bytecode, so a function that it may compile is left as written.
LEFT_ALONE = """def jit(function): return function
@jit
def run(x):
    return {}  # <- here
result = run(np.array([2.5]))"""

CASES = {
    "pickle": (
        "1.16.3",
        'np.save("a.npy", {"é": 1})\nresult = "é", np.load("a.npy").item()  # <- here',
        ("é", {"é": 1}),
    ),
    "pickle in an archive": (
        "1.16.3",
        'np.savez("a", x=[None])\nwith np.load("a.npz") as f:  # <- here\n    result = f["x"].tolist()',
        [None],
    ),
    "list of slices": (
        "1.23.0",
        "index = [slice(None)] * 2\nresult = (\n    np.eye(2)[index].sum()  # <- here\n)",
        2,
    ),
    "unequal lengths": ("1.24.0", "result = np.flip([[1], [2, 3]]).tolist()  # <- here", [[2, 3], [1]]),
    "empty array": ("2.2.0", "result = 0\nif not np.where([0])[0]:  # <- here\n    result = 1", 1),
    "one element": ("2.4.0", LEFT_ALONE.format("float(x * 2)"), 5),
    "copy": ("2.0.0", LEFT_ALONE.format("np.array(x, 'float32', copy=False)[0]"), 2.5),
    "ptp": ("2.0.0", LEFT_ALONE.format("x.ptp(axis=0) + 1"), 1),
    "tostring": ("2.3.0", LEFT_ALONE.format("len(x.tostring())"), 8),
    "common type": ("2.0.0", "result = np.find_common_type(['uint8', 'int8'], [])  # <- here", "int16"),
}


@pytest.mark.parametrize(("since", "source", "answer"), CASES.values(), ids=CASES)
def test_the_edit_gives_the_old_answer(run_source, since, source, answer):
    if since > VERSION:
        pytest.skip("this NumPy still allows it")
    source = f"import numpy as np\n{source}\n"
    fix = run_source(source).only("needs-older-numpy").fixes[0]
    assert run_source(edited(source, fix)).scope["result"] == answer


def test_a_package_built_for_numpy_1_is_told_from_other_failed_imports(run_source):
    source = """
        def load(): raise ImportError("numpy.core.multiarray failed to import")  # <- here
        load()
    """
    assert "numpy<2" in run_source(textwrap.dedent(source)).only("needs-older-numpy").fixes[0].text


@pytest.mark.parametrize(
    "line",
    [
        "np.eye(2)['a']",
        "np.array([[1], [2, 3]], dtype=float)",
        "np.save('a.npy', [None]); np.load('a.npy', allow_pickle=False)",
        "float(np.ones(2))",
        "int(np.ones((2, 1)) * 2)",
    ],
)
def test_what_numpy_1_refused_too_is_not_blamed_on_the_version(run_source, line):
    assert [each.code for each in run_source(f"import numpy as np\n{line}").loud] == ["python-exception"]
