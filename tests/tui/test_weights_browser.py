"""The array browser on a parameter file."""

import numpy as np

import runtime as mx
from hybridviz.tui.screens.array_view import array_lines
from hybridviz.tui.styled_text import width_of
from hybridviz.tui.weights_app import WeightsApp
from hybridviz.weights import open_weights
from runtime.core.formats import params
from runtime.core.watch.arrays import look
from tests.tui.driving import User, debugging, journey


def checkpoint(folder):
    weight = np.arange(12, dtype="float32").reshape(4, 3)
    weight[1] = 0
    arrays = {"arg:fc_bias": np.zeros(4, "float32"), "arg:fc_weight": weight}
    params.save(folder / "net-0000.params", arrays, False)
    return folder / "net-0000.params"


def test_no_statistic_is_cut_at_any_width():
    seen = look(np.random.default_rng(0).normal(size=(30, 20)))
    for width in range(34, 70):
        assert max(map(width_of, array_lines("a.long.name" * 4, seen, width, 20, False)[:6])) <= width


@journey
async def test_browsing_a_file_in_a_small_terminal(tmp_path):
    app = WeightsApp(open_weights(checkpoint(tmp_path)))
    async with app.run_test(size=(80, 24)) as pilot:
        user = User(app, pilot)
        await user.until("1 of 4 rows dead")
        assert all(each in user.screen for each in ("! arg:fc_weight", "std 4.21", "histogram", "heat map"))
        await user.press(*"[2:, 1]")
        await user.until("min 7   max 10")
        await user.press("ctrl+u", *"bias[9]")
        await user.until("index 9 is out of bounds")


@journey
async def test_a_model_file_has_its_weights(tmp_path):
    checkpoint(tmp_path)
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc").save(str(tmp_path / "net-symbol.json"))
    async with debugging(tmp_path / "net-symbol.json") as user:
        await user.type(":print fc_weight[3]")
        await user.until("min 9   max 11")
