"""Statistics, dead units and changes of parameter files, against NumPy on whole arrays."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import runtime as mx
from hybridviz.cli import main
from hybridviz.weights import Survey, Weight, WeightFile, compare
from hybridviz.weights.matching import match
from hybridviz.weights.statistics import statistics, view
from runtime.core.formats import params
from runtime.core.watch.arrays import look

SHARED = Path(__file__).parents[3] / "shared" / "files"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def saved(tmp_path):
    def save(name, arrays):
        params.save(tmp_path / name, arrays, True)
        return tmp_path / name

    return save


def arrays_in(path, *options):
    found = json.loads(command("show", path, "--json", *options).stdout)["weights"]["arrays"]
    return {each["name"]: each for each in found}


@pytest.mark.parametrize("shape", [(7,), (30_001,), (301, 99), (2, 3, 9000)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "bool"])
def test_statistics_taken_in_pieces_are_those_of_the_whole(shape, dtype):
    data = (np.sort(normal(*shape)) * 20 + 5).astype(dtype)
    if is_float := dtype.startswith("float"):
        data.flat[[0, 3, -1]] = np.nan, np.inf, -np.inf
    found, finite = statistics(data), data[np.isfinite(data)].astype("float64")
    assert (found["nan"], found["inf"], found["zeros"]) == (is_float, 2 * is_float, (data == 0).sum())
    for key in ("min", "max", "mean", "std"):
        assert found[key] == pytest.approx(getattr(finite, key)())
    assert found["histogram"] == look(data)["histogram"]


def test_a_large_slice_looks_as_a_live_one_does():
    data = normal(1100, 700)
    found, expected = view(data, [[1, None], [None, None, 2]], {}), look(data[1:, ::2])
    np.testing.assert_allclose(found.pop("grid"), expected.pop("grid"), atol=1e-12)
    assert found == expected | {key: pytest.approx(expected[key]) for key in ("mean", "std")}


def test_a_large_array_is_never_copied():
    data, other = normal(2000, 1000), normal(2000, 1000, seed=1)
    tracemalloc.start()
    survey = Survey(WeightFile(Path("x"), [Weight("weight", data)]))
    view(data, [[1, None]], survey.arrays[0].statistics)
    compare([Weight("a", data)], [Weight("a", other)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 5


@pytest.mark.parametrize(
    ("name", "values", "dead"),
    [
        ("fc_weight", [[1, -1], [0, 0], [0, -0.5], [1e-7, 1e-9]], [1, 3]),
        ("fc_weight", [[1e-30], [1e-30], [1e-30], [0.1]], [0, 1, 2]),
        ("fc_weight", [[1e9], [0.01], [np.nan], [np.inf]], []),
        ("fc_weight", [[1e-6], [2e-6]], []),
        ("0.weight", [[0], [1e-20]], [0, 1]),
        ("bn_gamma", [1, -0.5, 1e-6], [2]),
        ("bn_gamma", [0, 0], []),
        ("aux:bn_moving_var", [1, 1e-6, 1e-12, 0, -1], [2, 3]),
        ("fc_bias", [0, 0], None),
        ("embedding0_weight", [[0, 0], [1, 1]], None),
        ("mask", [[0, 0], [1, 1]], None),
    ],
)
def test_dead_units(saved, name, values, dead):
    assert arrays_in(saved("x.params", {name: np.array(values, "float32")}))[name]["dead"] == dead


def test_the_graph_says_what_a_unit_is(saved, tmp_path):
    x = mx.sym.Deconvolution(mx.sym.var("data"), kernel=(2, 2), num_filter=6, num_group=2, name="up")
    mx.sym.BatchNorm(x, name="bn").save(str(tmp_path / "net-symbol.json"))
    weight, ones = normal(4, 3, 2, 2), np.ones(6, "float32")
    weight[2:, 1] = weight[0] = 0
    ignored = np.array([1, 0, 1, 1, 1, 1], "float32")
    arrays = {"arg:up_weight": weight, "arg:bn_gamma": ignored, "arg:bn_beta": ones}
    path = saved("net-0007.params", arrays | {"aux:bn_moving_mean": ones, "aux:bn_moving_var": ones})
    outputs = mx.nd.Deconvolution(
        mx.nd.ones((1, 4, 3, 3)), mx.nd.array(weight), kernel=(2, 2), num_filter=6, num_group=2
    )
    assert np.flatnonzero(~outputs.asnumpy().any((0, 2, 3))).tolist() == [4]
    for target in (path, tmp_path / "net-symbol.json"):
        found = arrays_in(target)
        assert found["arg:up_weight"]["dead"] == [4] and found["arg:bn_gamma"]["dead"] is None
        text = command("show", target, "--shape", "1,4,3,3").stdout
        assert "(1, 6, 4, 4)" in text and "1 of 6 filters dead" in text


def test_a_graph_that_does_not_fit_is_left_out(saved, tmp_path):
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc").save(str(tmp_path / "n-symbol.json"))
    result = command("show", saved("n-0000.params", {"0.weight": normal(2, 3)}))
    assert result.exit_code == 0 and "0.weight" in result.stdout and "missing fc_weight" in result.stderr


def test_what_is_wrong_comes_first_and_names_stay_text(saved):
    arrays = {
        "a_weight": np.eye(3, 2),
        "[/b]\x1b[2J\n": np.array([np.nan, -np.inf, 2]),
        "bn_running_var": np.array([1.0, -2]),
        "scalar": np.array(3, "int64"),
        "empty_weight": np.zeros((0, 3), "float16"),
    }
    lines = command("show", saved("model.bin", arrays)).stdout.splitlines()
    assert "NaN or infinity in 1 array; a negative variance in 1 array; dead units in 1 array." in lines[0]
    assert lines[1] == "x [/b]\ufffd[2J : 1 NaN and 1 infinite of 3"
    assert lines[3] == "! a_weight: 1 of 3 rows dead (weights about 0): 2"
    assert " ".join(lines[9].split()) == "scalar () int64 3 3 3 0 0 0 –"


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared model files")
def test_files_that_mxnet_wrote():
    for path in sorted(SHARED.rglob("*.params")):
        loaded = params.load(path)
        expected = loaded.values() if isinstance(loaded, dict) else loaded
        for found, data in zip(arrays_in(path).values(), expected, strict=True):
            assert found["mean"] == (pytest.approx(data.mean(dtype="float64")) if data.size else None), path
            assert not found["faults"], path
        assert command("diff", path, path).exit_code == 0


def test_changes_are_numpys_and_the_largest_is_first():
    old = {"still": normal(5), "little": normal(300, 70), "much": normal(9), "bias": np.zeros(3, "float32")}
    new = old | {"little": old["little"] + normal(300, 70, seed=1) / 100, "much": -old["much"]}
    new["bias"] = np.ones(3, "float32")
    changes = compare(*([Weight(*each) for each in side.items()] for side in (old, new)))
    assert [each.weight.name for each in changes] == ["much", "little", "bias", "still"]
    for change in changes[:2]:
        before, after = (side[change.weight.name].astype("float64") for side in (old, new))
        assert change.relative == pytest.approx(np.linalg.norm(after - before) / np.linalg.norm(before))
        assert change.largest == np.abs(after - before).max()


@pytest.mark.parametrize(
    ("old", "new", "kind", "relative", "spoiled"),
    [
        ([np.nan, np.inf, 1], [np.nan, np.inf, 1], "unchanged", 0, (0, 0)),
        ([1, 1, 2.0], [np.nan, np.inf, 3], "moved", 0.5, (1, 1)),
        ([np.nan, 1], [1.0, 1], "moved", 0, (0, 0)),
        ([1e200], [3e200], "moved", 2, (0, 0)),
        (np.uint8(200), np.uint8(100), "moved", 0.5, (0, 0)),
        (np.float16(2), np.float32(2), "retyped", 0, (0, 0)),
        ([], [], "unchanged", None, (0, 0)),
        ([1.0], [[np.nan]], "reshaped", None, (1, 0)),
    ],
)
def test_awkward_changes(old, new, kind, relative, spoiled):
    (change,) = compare([Weight("a", np.array(old))], [Weight("a", np.array(new))])
    assert (change.kind, change.relative, (change.nan, change.inf)) == (
        kind,
        pytest.approx(relative),
        spoiled,
    )


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("arg:a aux:b", "b a", "arg:a=a aux:b=b"),
        ("d8_w d9_w", "d11_w d10_w", "d8_w=d10_w d9_w=d11_w"),
        ("d0_w d1_w", "d1_w d2_w", "d0_w=d1_w d1_w=d2_w"),
        ("d0_w d1_w", "d0_w d1_w d2_w", "d0_w=d0_w d1_w=d1_w"),
        ("d0_w d1_w", "d0_w d5_w", "d0_w=d0_w d1_w=d5_w"),
        ("n0_d0_w n0_d2_w", "n1_d0_w n1_d1_w n1_d2_w", "n0_d0_w=n1_d0_w n0_d2_w=n1_d2_w"),
        ("body.0.w", "body.1.w", ""),
        ("arg:a aux:a", "aux:a arg:a", "arg:a=arg:a aux:a=aux:a"),
    ],
)
def test_names_are_matched_across_prefixes_and_counters(old, new, pairs):
    found = match(*([Weight(name, np.ones(1)) for name in side.split()] for side in (old, new)))
    assert {f"{a.name}={b.name}" for a, b in found} == set(pairs.split())


def test_diff_lists_every_kind_of_change(saved, tmp_path):
    ones = np.ones(4, "float32")
    old = saved("old.params", dict.fromkeys(["same", "grown", "gone", "wider", "lost"], ones))
    arrays = {"same": ones, "grown": ones * 1.5, "fresh": ones, "wider": np.ones(5, "float32")}
    params.save_zip(new := tmp_path / "new.bin", arrays | {"lost": ones * np.nan})
    result = command("diff", old, new)
    assert result.exit_code == 1
    assert " ".join(" ".join(result.stdout.splitlines()[2:]).split()) == (
        "New NaN or infinity in 1 array. 6 arrays: 2 moved, 1 unchanged, 1 added, 1 removed, 1 reshaped. "
        "Moved: relative largest changed name 0.5 0.5 all grown (4,) – – all lost (4,) Unchanged: same (4,) "
        "Added: + fresh (4,) Removed: - gone (4,) Reshaped: ~ wider (4,) → (5,) "
        "Newly non-finite: x lost 4 NaN"
    )
    same = command("diff", new, new)
    assert (same.exit_code, same.stdout) == (0, "The weights are the same: 5 arrays.\n")


def test_bad_calls_and_damaged_files_are_named(saved, tmp_path):
    good, cut, graph = saved("a.params", [normal(99)]), tmp_path / "cut.params", tmp_path / "g.json"
    cut.write_bytes(good.read_bytes()[:200])
    mx.sym.var("x").save(str(graph))
    for words, mention in [
        (("show", cut), "truncated"),
        (("debug", cut), "truncated"),
        (("diff", good, cut), "truncated"),
        (("diff", good, tmp_path / "none.params"), "no such file"),
        (("diff", graph, good), "two of a kind"),
        (("diff", good, good, "-o", tmp_path / "x.svg"), "--output does not apply"),
        (("show", good, "--shape", "1,2"), "--shape does not apply"),
        (("show", good, "--depth", "1"), "--depth does not apply"),
        (("debug", good, "--break", "nan"), "--break does not apply"),
        (("explain", good), "not a graph"),
    ]:
        result = command(*words)
        assert result.exit_code == 2 and mention in result.stderr, words
