"""`:print` shows the array that it names, or none."""

import math

import pytest

from hybridviz.render.terminal import sparkline
from hybridviz.tui.screens.array_source import Array, matches
from tests.tui.driving import debugging, journey

SCRIPT = """
import mxnet as mx
from mxnet.gluon import nn

net = nn.Sequential()
net.middle = nn.Sequential()
net.middle.add(nn.Dense(2), nn.Dense(3), nn.Dense(5, prefix="last_"))
net.initialize(mx.init.Constant(7))
net(mx.nd.ones((1, 2))).wait_to_read()
middle = mx.nd.arange(12).reshape((3, 4))
"""


@journey
async def test_print_shows_only_what_it_names(tmp_path):
    (script := tmp_path / "names.py").write_text(SCRIPT)
    async with debugging(script, size=(80, 24)) as user:
        await user.until("FINISHED")
        for text, shown in [
            ("middle[2]", "min 8   max 11"),
            ("middle[2].weight", "net.middle[2].weight  (5, 3)"),
            ("net.middle.1.bias[:2]", "net.middle[1].bias[:2]  (2,)"),
            ("last_weight[0]", "net.middle[2].weight[0]  (3,)"),
        ]:
            await user.type(f":print {text}")
            await user.until(shown)
            await user.press("escape")
        await user.type(":print net.middle[1]")
        await user.until("No array is named 'net.middle[1]'")
        assert "net.middle[1].weight" in user.screen and "mean" not in user.screen
        await user.press("enter")
        await user.until("net.middle[1].weight  (3, 2)")


ARRAYS = [
    Array(0, "op", "data", (1,)),
    Array(1, "variable", "data", (2,)),
    Array(2, "variable", "outputs[1]", (2,)),
    Array(3, "variable", "batch['x']", (2,)),
    Array(4, "value", "output of data[0]", (2,), ["data.0"]),
    Array(5, "parameter", "net.stem.weight", (2,), ["stem.weight", "conv0_weight"]),
]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("data", (1, "", True)),
        ("data[0]", (1, "0", True)),
        ("outputs[1]", (2, "", True)),
        ("outputs[1][0]", (2, "0", True)),
        ('batch["x"]', (3, "", True)),
        ("conv0_weight[:, 1", (5, ":, 1", True)),
        ("outputs[2]", (2, "2", False)),
        ("weight", (5, "", False)),
        ("stem.wieght[3]", (5, "3", False)),
    ],
)
def test_the_best_match(text, first):
    array, subscript, is_exact = matches(ARRAYS, text)[0]
    assert (array.number, subscript, is_exact) == first


def test_a_sparkline_hides_no_count():
    assert sparkline([0, 1, 500, 1000, math.nan]) == " ▁▄█x"
    assert sparkline([0, 0]) == "  " and sparkline([]) == ""
