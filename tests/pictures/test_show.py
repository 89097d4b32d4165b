import json
import math

import pytest

import runtime as mx
from runtime.gluon import nn
from tests.pictures.models import IMAGE, Lambda, Residual


def rows(result):
    return [" ".join(line.split()) for line in result.output.splitlines()]


def test_the_table_lists_blocks_with_their_costs(recorded, command):
    lines = rows(command("show", recorded(Residual, IMAGE).path))
    # 4 filters of 3×3×3 and a bias, at 64 places.
    assert f"stem Conv 3×3 (1, 4, 8, 8) 112 {(2 * 27 + 1) * 4 * 64 / 1000:.3g} k 1 KiB" in lines
    assert any(line.startswith("[0–2] Unit ×3 (1, 4, 8, 8) 492") for line in lines)


@pytest.mark.parametrize("hybridize", [True, False])
def test_json_counts_each_parameter_once(recorded, command, hybridize):
    nets = []
    twice = Lambda(
        lambda F, self, x: self.dense(self.dense(self.inner(x))), inner=Residual(), dense=nn.Dense(8)
    )
    run = recorded(lambda: twice, IMAGE, hybridize=hybridize, then=lambda net, x: nets.append(net))
    found = json.loads(command("show", run.path, "--json").output)
    assert found["totals"]["params"] == sum(
        math.prod(each.shape) for each in nets[0].collect_params().values()
    )
    assert found["outputs"] == [{"shape": [1, 8], "dtype": "float32"}]
    assert [each["name"] for each in found["blocks"][0]["blocks"]] == ["inner.body", "inner.head"]


@pytest.mark.parametrize(
    ("build", "shape", "expected"),
    [
        (lambda: nn.Dense(5, use_bias=False, flatten=False), (2, 7, 3), 2 * 14 * 3 * 5),
        (lambda: nn.Conv2D(6, 3, groups=3, use_bias=False), (1, 3, 5, 5), 2 * 6 * 9 * 9),
        (lambda: nn.Conv2DTranspose(2, 2, strides=2, use_bias=False), (1, 3, 4, 4), 2 * 48 * 2 * 4),
        (
            lambda: Lambda(lambda F, self, x: F.batch_dot(x, x, transpose_a=True)),
            (2, 3, 4),
            2 * 2 * 4 * 4 * 3,
        ),
        (lambda: Lambda(lambda F, self, x: F.broadcast_add(x, x).reshape((-1,))), (2, 3), 6),
        (lambda: Lambda(lambda F, self, x: F.contrib.foreach(lambda a, b: (a * 2, b), x, [])[0]), (5, 3), 15),
    ],
)
def test_flops(recorded, command, build, shape, expected):
    assert (
        json.loads(command("show", recorded(build, shape).path, "--json").output)["totals"]["flops"]
        == expected
    )


def test_the_partition_verdict_comes_first_with_refusals_by_reason(partitioned, command):
    lines = rows(command("show", partitioned.path))
    assert lines[:3] == [
        "Backend 'picky' took 3 of 6 ops, in 2 regions, with 2 transfers.",
        "2 refused overflows cannot do exp ×2",
        "1 refused periodic cannot do sin",
    ]
    assert any(line.startswith("· sin") and line.endswith("✗ periodic") for line in lines)
    found = json.loads(command("show", partitioned.path, "--json").output)["partition"]
    assert (found["taken"], found["regions"], found["transfers"]) == (3, 2, 2)
    assert [each["why"] for each in found["refused"]["overflows"]] == ["cannot do exp"] * 2


def test_a_failed_run_is_shown_as_far_as_it_got(recorded, command):
    result = command("show", recorded(lambda: Residual(padding=0), IMAGE, fails=True).path)
    assert result.exit_code == 0 and "error[shape-conflict]" in result.output
    assert any(line.startswith("· add ? ✗ fails here") for line in rows(result))


def test_a_script_keeps_its_output_out_of_the_json(command, tmp_path):
    (script := tmp_path / "net.py").write_text(
        "import mxnet as mx\nnet = mx.gluon.nn.Dense(2)\nnet.initialize()\nprint(net(mx.nd.ones((1, 3))))\n"
    )
    assert json.loads(command("show", script, "--json").stdout)["totals"]["params"] == 8


def test_dtypes_change_memory(recorded, command):
    run = recorded(lambda: Lambda(lambda F, self, x: mx.sym.cast(x, "float16")), (8,))
    assert "· Cast (8,) float16 16 B" in rows(command("show", run.path))
