"""`:print`, `p`, `:watch` and `:save` on activations, by keys at 80×24."""

import numpy as np
import pytest
from PIL import Image

import runtime as mx
from hybridviz.errors import InputError
from hybridviz.render.array_files import GAP, INFINITY, NAN, picture
from hybridviz.session.settings import Settings
from hybridviz.tui.state.debugger import Debugger
from hybridviz.tui.weights_app import WeightsApp
from hybridviz.weights import open_weights
from tests.tui.driving import CONFLICT, User, debugging, journey

# The weights stay 1, so in step n the layers give 2n and 6n, then 24n and 96n.
SCRIPT = """
import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn

class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body = nn.HybridSequential()
        self.body.add(nn.Dense(3), nn.Dense(4))
        self.twice, self.idle = nn.Dense(4), nn.Dense(1, in_units=1)

    def hybrid_forward(self, F, x):
        return F.negative(self.twice(self.twice(self.body(x))))

net = Net()
net.initialize(mx.init.One())
{how}
trainer = gluon.Trainer(net.collect_params(), "sgd", {{"learning_rate": 0}})
for n in range(1, 9):
    with autograd.record():
        loss = net(mx.nd.full((5, 2), n)).sum()
    loss.backward()
    trainer.step(1, ignore_stale_grad=True)
raise ValueError("late")
"""


def script_in(folder, how="net.hybridize()"):
    (script := folder / "train.py").write_text(SCRIPT.format(how=how))
    return script


async def look(user, keys, *shown):
    await (user.type(keys) if keys.startswith(":") else user.press(keys))
    for each in shown:
        await user.until(each)
    await user.press("escape")


@pytest.mark.parametrize("how", ["", "net.hybridize()"])
@journey
async def test_print_and_p_at_each_kind_of_pause(tmp_path, how):
    async with debugging(script_in(tmp_path, how), (80, 24), ["step 4"]) as user:
        await user.until("PAUSED at step 4")
        await look(user, ":print net.body[1]", "From step 3, in training mode.", "min 18   max 18")
        await look(user, ":print body[-2][0, :2]", "net.body[0][0, :2]  (2,)", "min 6   max 6")
        await look(user, ":print twice", "call 2 of 2", "min 288")
        await look(user, ":print twice#1", "min 72")
        await look(user, ":print negative", "min -288")
        await look(user, ":print net.body[2]", "net.body has no child 2")
        await look(user, ":print idle", "It has given no array")
        for row, shown in [("body", "min 18"), ("×2", "min 288"), ("negative", "min -288")]:
            await user.press("2", "g")
            while row not in user.selected("graph"):
                await user.press("j")
            await look(user, "p", shown)
        await user.type(":break op negative count 2")
        await user.type(":step 6")
        await user.until("PAUSED at op negative")
        await look(user, ":print body[0]", "From step 5", "min 10")
        await user.type(":delete")
        await user.type(":step 20")
        await user.until("late")
        await look(user, ":print body[0]", "From step 8", "min 16")


@journey
async def test_watches_reach_history_and_last_over_a_rerun(tmp_path):
    async with debugging(script_in(tmp_path), (80, 24), ["step 4"], watches=["bodi"]) as user:
        await user.until("The watch on bodi has no values")
        await user.type(":watch body[5]")
        assert "no block, parameter or value named" in user.screen
        await user.type(":watch body[-1]")
        await user.type(":watch twice#1")
        await user.type(":unwatch bodi")
        await user.type(":step 6")
        await user.until("step 6", lambda user: user.status)
        await user.until("body[-1] mean")
        await user.type(":watch")
        assert "Watching body[-1], twice#1." in user.caption
        watched = user.app.debugger.index.log.history.watched
        assert (watched["body[-1] mean"].steps, watched["twice#1 max |x|"].values) == ([4, 5], [96, 120])
        await user.press("ctrl+r")
        await user.until("PAUSED at step 4")
        assert user.app.debugger.index.log.history.watched["body[-1] mean"].values == [6, 12, 18]


MODULE = """
import mxnet as mx

fc1 = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1")
halves = mx.sym.split(fc1 * 2, 2, name="halves")
module = mx.mod.Module(halves, label_names=None)
module.bind([("data", (5, 3))], for_training=False)
module.init_params(mx.init.One())
module.forward(mx.io.DataBatch([mx.nd.ones((5, 3))]))
"""


@journey
async def test_the_nodes_of_a_module(tmp_path):
    (script := tmp_path / "predict.py").write_text(MODULE)
    async with debugging(script, (80, 24)) as user:
        await user.until("FINISHED")
        await look(user, ":print fc1_output[0]", "Computed in predict mode.", "fc1[0]  (4,)", "min 3")
        await look(user, ":print halves_output1", "halves.output1  (5, 2)", "min 6")
        await user.press("$", "2", "g")
        while "fc1 " not in user.selected("graph"):
            await user.press("j")
        await look(user, "p", "fc1  (5, 4)")


def test_a_trace_cannot_be_watched():
    with pytest.raises(InputError, match="live script"):
        Debugger(str(CONFLICT), Settings(), watches=["stem"])


@journey
async def test_save_asks_before_replacing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with debugging(script_in(tmp_path), (80, 24), ["step 4"]) as user:
        await user.until("PAUSED at step 4")
        await user.type(":save body[1][:2, 1:] my file.npy")
        await user.until("Wrote my file.npy")
        np.testing.assert_array_equal(np.load("my file.npy"), np.full((2, 3), 18, "float32"), strict=True)
        for key, said, shape in [("escape", "is as it was", (2, 3)), ("enter", "Wrote", (4,))]:
            await user.type(":save body[1].bias.grad my file.npy")
            await user.until("my file.npy exists")
            await user.press(key)
            await user.until(said)
            assert np.load("my file.npy").shape == shape
        assert np.load("my file.npy").tolist() == [-80] * 4
        for typed, said in [
            ("loss a.png", "(1,) is no image"),
            ("los a.npy", "No array is named 'los'"),
            ("loss a.txt", "must end in .npy or .png"),
            ("loss nowhere/a.npy", "cannot write"),
            ("idle a.npy", "has given no array"),
        ]:
            await user.type(f":save {typed}")
            await user.until(said)
        assert sorted(each.name for each in tmp_path.iterdir() if "." in each.name[1:]) == [
            "my file.npy",
            "train.py",
        ]


@journey
async def test_the_browser_saves_from_a_parameter_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filters = np.random.RandomState(0).rand(2, 3, 70, 80).astype("float32")
    mx.nd.save("net.params", {"conv_weight": mx.nd.array(filters)})
    app = WeightsApp(open_weights(tmp_path / "net.params"))
    async with app.run_test(size=(80, 24)) as pilot:
        user = User(app, pilot)
        await user.press(*"[1]")
        await user.until("conv_weight[1]")
        await user.press("ctrl+s")
        await user.type("one.png")
        await user.until("Wrote one.png")
    np.testing.assert_allclose(Image.open("one.png"), filters[1].transpose(1, 2, 0) * 255, atol=0.501)


def pixels(data, channels_last=None):
    return np.asarray(picture(data, channels_last)[0])


def test_channels_share_one_scale_in_either_layout():
    maps = np.arange(-2.0, 4).reshape(1, 6, 1, 1) + np.zeros((1, 6, 64, 64))
    maps[0, 1, 0, :3] = np.nan, np.inf, -np.inf
    sheet = pixels(maps)
    assert sheet.shape == (2 * 65 - 1, 3 * 65 - 1, 3) and tuple(sheet[64, 0]) == GAP
    assert sheet[9::65, 9::65, 0].tolist() == [[0, 51, 102], [153, 204, 255]]
    assert list(map(tuple, sheet[0, 65:68])) == [NAN, INFINITY, INFINITY]
    np.testing.assert_array_equal(pixels(maps.transpose(0, 2, 3, 1)), sheet)
    np.testing.assert_array_equal(pixels(maps[0]), sheet)


def test_a_batch_of_images_keeps_its_bytes():
    images = np.random.RandomState(0).randint(9, 200, (3, 64, 70, 3), "uint8")
    for batch in (images, images.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(pixels(batch)[66:, :70], images[2])
    assert pixels(images[0], channels_last=False).shape != images[0].shape


def test_small_tiles_are_enlarged_without_blurring():
    assert pixels(np.eye(2))[:, :, 0].tolist() == np.kron(np.eye(2) * 255, np.ones((32, 32))).tolist()


@pytest.mark.parametrize("shape", [(), (5,), (1, 2, 3, 4, 5), (0, 3, 4, 4)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(InputError, match="is no image"):
        picture(np.zeros(shape))
