"""A training project of several files: namesakes, a class used at several sizes, and a late NaN."""

import re

import pytest

import hybridviz
from hybridviz.render.pictures import sheet_of
from hybridviz.session.launch import Script
from hybridviz.session.settings import Settings
from hybridviz.tui.state.source_files import python_files
from tests.tui.driving import debugging, journey

FILES = {
    "models/utils.py": """\
from mxnet.gluon import nn


class Stage(nn.HybridBlock):
    def __init__(self, width):
        super().__init__()
        self.width, self.dense = width, nn.Dense(width)

    def hybrid_forward(self, F, x, floor):
        y = F.tanh(self.dense(x))
        if self.width == 3:
            y = F.negative(y)  # narrow
        return F.sqrt(F.broadcast_mul(y * y, floor))  # needle


class Wide(Stage):
    pass
""",
    "data/utils.py": """\
import mxnet as mx


def batch(size):
    return mx.nd.ones((size, 2))  # needle
""",
    "report.py": "def show(step):\n    text = f'reached {step}'\n    print(text)\n",
    "train.py": """\
import sys

import mxnet as mx
from data.utils import batch
from models.utils import Stage, Wide
from mxnet import autograd, gluon


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c, self.d = Stage(3), Stage(5), Stage(5), Wide(7)

    def hybrid_forward(self, F, x, one, floor):
        return self.d(self.c(self.b(self.a(x, one), floor), one), one)


mx.random.seed(0)
net, one, how = Net(), mx.nd.ones((1, 1)), sys.argv[1:]
net.initialize(mx.init.Normal(1))
net.hybridize("eager" not in how)
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4})
for step in range(1, 21):
    late = step == 20
    floor = -1 if late and "forwards" in how else 0 if late and "backwards" in how else 1
    with autograd.record():
        loss = net(batch(4), one, one * floor).sum()
        loss = loss + mx.nd.log(loss * (-1 if late and "outside" in how else 1))
    loss.backward()
    trainer.step(4)
    net(batch(2), one, one)
from report import show

show(step)
""",
}


@pytest.fixture
def train(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "train.py"


def recorded(train, *arguments, values=False):
    trace = train.with_suffix(".hvtrace")
    Script([str(train)], Settings(trace=trace, arguments=arguments, values=values)).run()
    return trace


def caption_of(run, **options):
    sheet = sheet_of(run.log, run.findings, **options)
    return " ".join(span.text for line in sheet.caption for span in line)


@pytest.mark.parametrize("mode", ["eager", "hybridized"])
@journey
async def test_source_shows_one_instance_of_a_class(train, mode):
    async with debugging(recorded(train, mode), (200, 60)) as user:
        for name, width in ("a", 3), ("b", 5), ("d", 7):
            await user.press("$")
            await user.type(f":why {name}")
            assert f"in {name}" in user.row("source", "def hybrid_forward")
            assert f"(4, {width})" in user.row("source", "F.tanh")
            assert f"(4, {width})" in user.row("source", "F.sqrt")
            assert ("(4, " in user.row("source", "# narrow")) == (width == 3)
        await user.type(":why a.dense")
        await user.press("4")
        await user.type("/loss = net(")
        assert "(4, 7)" in user.selected("source")


@journey
async def test_search_goes_through_every_file_and_says_where(train):
    async with debugging(recorded(train), (200, 60)) as user:
        await user.press("4")
        await user.type("/needle")
        places = []
        for key in ";;,":
            places.append(re.search(r"\S+\.py:\d+", user.caption)[0])
            assert "# needle" in user.selected("source") and places[-1].split(":")[0] in user.pane("source")
            await user.press(key)
        assert set(places) == {"models/utils.py:13", "data/utils.py:5"} and places[0] == places[2]
        assert places[1] in user.caption
        await user.type("/haystack")
        assert "Nothing in any file" in user.caption


@journey
async def test_a_file_that_has_not_run_takes_a_breakpoint(train):
    async with debugging(train, (200, 60), ["step 2"]) as user:
        await user.until("PAUSED")
        await user.type(":delete")
        await user.press("4")
        await user.type("/report.py")
        await user.press("j", "b")
        assert "●" in user.selected("source") and "report.py · from disk" in user.pane("source")
        await user.press("c")
        await user.until("PAUSED at report.py:2")
        await user.type("/data/utils.py")
        await user.press("G", "b")
        assert "Breakpoint on data/utils.py:5" in user.caption


def test_only_the_users_files_are_listed(train):
    for name in (".git/hook.py", "env/pyvenv.cfg", "env/lib/six.py", "lib/site-packages/six.py"):
        (train.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (train.parent / name).write_text("x = 1")
    (train.parent / "data" / "__init__.py").touch()
    assert set(python_files(str(train.parent))) == {str(train.parent / name) for name in FILES}


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize("mode", ["eager", "hybridized"])
@pytest.mark.parametrize("way", ["forwards", "backwards"])
def test_a_late_nan_is_drawn_on_the_op_that_made_it(train, way, mode, values):
    run = hybridviz.Run(recorded(train, way, mode, values=values))
    (finding,) = run.findings
    node = finding.symptom
    assert (node.op, node.block.path, run.log.shape(node.outputs[0])) == ("sqrt", "net.b", (4, 5))
    assert "sqrt in net.b" in finding.title and str(finding).endswith("(models/utils.py:13)")
    for options in {"view": "values"}, {"at": finding.position}, {}:
        text = caption_of(run, **options)
        assert "in step 20: 20 of 20" in text and "0 gave NaN" not in text and "Outside" not in text


@journey
async def test_a_nan_outside_the_model_shows_no_graph(train):
    trace = recorded(train, "outside", values=True)
    text = caption_of(hybridviz.Run(trace), view="values")
    assert "Outside this graph, log makes the first NaN at train.py:28" in text and "0 gave NaN" not in text
    async with debugging(trace, (200, 60)) as user:
        assert "Outside any recorded graph" in user.pane("graph") and "Dense" not in user.pane("graph")


@pytest.mark.parametrize(("way", "mode"), [("forwards", "eager"), ("backwards", "hybridized")])
@journey
async def test_a_pause_at_a_nan_shows_its_graph(train, way, mode):
    async with debugging(train, (200, 60), ["nan"], arguments=(way, mode)) as user:
        await user.until("PAUSED at nan")
        await user.press("2")
        assert "sqrt" in user.selected("graph") and "(4, 5)" in user.selected("graph")
        assert "in b" in user.row("source", "def hybrid_forward")
        await user.press("v")
        assert re.search("20 (NaN|inf)", user.selected("graph"))
