"""What `explain`, `show`, the picture and the debugger say was launched, against what was."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import hybridviz
import runtime as mx
from hybridviz.cli import main
from runtime.core.events import PartitionDecided
from runtime.gluon import nn, rnn
from tests.kernels.compiler_log import call, recorded
from tests.kernels.conftest import Function
from tests.tui.driving import debugging, journey


def sequence(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def convolutional():
    layers = nn.Conv2D(16, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D()
    return sequence(*layers, nn.Dropout(0.3), nn.Dense(24)), (2, 16, 12, 12)


def attention():
    def attend(F, x):
        return F.batch_dot(F.softmax(F.batch_dot(x, x, transpose_b=True) / 4), F.sort(x)) + x

    return sequence(nn.Dense(16, flatten=False), nn.HybridLambda(attend), nn.LayerNorm()), (2, 20, 8)


class Unrolled(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.cell = rnn.GRUCell(16, input_size=16)

    def hybrid_forward(self, F, x):
        return self.cell.unroll(6, x, [x.sum(1)], merge_outputs=True)[0]


def in_stretches():
    def select(F, x):
        return F.contrib.boolean_mask(x, F.ones_like(x.sum(1)))

    return sequence(nn.Dense(24, "tanh"), nn.HybridLambda(select), nn.HybridLambda("exp")), (20, 8)


MODELS = {
    "convolutional": convolutional,
    "attention": attention,
    "unrolled": lambda: (Unrolled(), (20, 6, 16)),
    "stretches": in_stretches,
}


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def untallied(text):
    """The counts in "loop ×3, product"."""
    pairs = (each.partition(" ×")[::2] for each in text.split(", "))
    return Counter({name: int(count or 1) for name, count in pairs})


def launches_in(text):
    lines = re.findall(r"(Forward|Backward|When weights change), (\d+) launch(?:es)?: (.*?)\.", text)
    assert all(untallied(names).total() == int(count) for _, count, names in lines)
    return sum((untallied(names) for _, _, names in lines), Counter())


def words_of(svg):
    root = ElementTree.parse(svg).getroot()
    return "\n".join("".join(each.itertext()) for each in root.iter("{http://www.w3.org/2000/svg}text"))


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("model", MODELS)
@journey
async def test_what_is_shown_is_what_is_launched(paths, tmp_path, model, train):
    path = tmp_path / "run.hvtrace"
    # Only a backward pass shows which outputs get gradients, so training settles at its second call.
    log = recorded(paths, path, *MODELS[model](), train=train, calls=1 + train).log
    launched, mode = Counter(paths.kernels), "Training" if train else "Inference"
    assert launched.keys() - {"reference"}

    explained = command("explain", path, "--kernels")
    (headline,) = re.findall(r"(?m)^(?:Training|Inference): .*", explained)
    assert headline.startswith(mode) and launches_in(explained) == launched
    shown = command("show", path)
    assert headline in shown and launches_in(shown) == launched

    # The rows of kernels add up to the forward pass, but for the ops that run alone on the reference.
    (found,) = json.loads(command("show", path, "--json"))["kernels"]
    forward, rows = Counter(found["launches"]["forward"]), Counter()
    for row in explained.partition("what each launches\n")[2].partition("\n  Why")[0].splitlines():
        count, *_, names = re.split(r"\s{2,}", row.strip())
        rows.update([*untallied(names).elements()] * int(count))
    slow = [each for each in found["ops"] if each["place"] == "reference"]
    alone = {each.node: each.details.get("launches", []) for each in log.events_of(PartitionDecided)}
    assert rows + Counter(name for names in alone.values() for name in names) == forward
    assert forward["reference"] == sum(each["reason"] != "dynamic-shape" for each in slow)
    kernels = {each["number"]: each["kernel"] for each in found["ops"] if each["place"] == "kernel"}
    assert Counter(kernels.values()) <= forward and f"in {len(kernels)} kernel" in headline

    command("render", path, "--view", "partitions", "--unfold", "--depth", 9, "-o", tmp_path / "drawn.svg")
    drawn = words_of(tmp_path / "drawn.svg")
    assert headline in " ".join(drawn.split())
    marks = [f"✓ {each['kernel']} #{each['number']}" for each in found["ops"] if each["place"] == "kernel"]
    assert Counter(re.findall(r"✓ [\w ]+ #\d+", drawn)) == Counter(marks)
    assert drawn.count("✗ reference") == len(slow)

    async with debugging(path, size=(200, 100)) as user:
        await user.press("$", "7", "+")
        pane = user.pane("partitions")
    assert headline in pane and launches_in(pane) == launched
    listed = re.findall(r"▣ ([A-Za-z]+(?: input| output)?)(?: ×(\d+))?", pane)
    assert sum((Counter({name: int(n or 1)}) for name, n in listed), Counter()) == Counter(kernels.values())


def run_of(paths, tmp_path, work, mode="tuned"):
    with paths.using(mode), hybridviz.record(tmp_path / "run.hvtrace"):
        work()
    return tmp_path / "run.hvtrace"


def ready(net, **options):
    net.initialize()
    net.hybridize(**options)
    return net


def test_each_mode_shows_its_latest_program(paths, tmp_path, monkeypatch):
    def work():
        net, x = ready(sequence(nn.Dense(24), nn.Dropout(0.5))), mx.nd.ones((20, 8))
        call(net, [x], False)
        monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned")
        call(net, [x], False)
        monkeypatch.setenv("HYBRIDVIZ_KERNELS", "reference")
        call(net, [x], True)

    path = run_of(paths, tmp_path, work, "auto")
    inference, _, training = command("explain", path, "--kernels").partition("Training: ")
    assert "1 in 1 kernel" in inference and "op by op" not in inference
    assert training.startswith(
        "2 ops run op by op. Why: HYBRIDVIZ_KERNELS is set to reference.\n  → unset it"
    )
    command("render", path, "--view", "partitions", "-o", tmp_path / "drawn.svg")
    assert "inference: ✓ product #1\ntraining: ✗ op by op" in words_of(tmp_path / "drawn.svg")


def test_another_backends_decisions_stand_beside_the_compilers(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(mx.core.backends, "BACKENDS", dict(mx.core.backends.BACKENDS))

    @mx.partition.backend("negator")
    class Negator:
        def judge(self, node):
            return mx.partition.accept() if node.op == "negative" else mx.partition.reject("other")

        def compile(self, region):
            return lambda x: [-x]

    def work():
        net = Function(lambda F, x: F.tanh(F.exp(F.negative(x, name="theirs"), name="ours")))
        ready(net, backend="negator")(mx.nd.ones((4, 8)))

    path = run_of(paths, tmp_path, work)
    for text in (command("show", path), command("explain", path, "--kernels")):
        assert "'negator' took 1 of 3 ops, in 1 region" in text and "Inference: 2 ops in 1 kernel." in text
        assert launches_in(text) == Counter(paths.kernels)
    ours, theirs = (command("explain", path, "--kernel-of", name) for name in ("ours", "theirs"))
    assert "refused by 'negator'" in ours and "✓ loop #1: it is computed in one pass with `tanh`" in ours
    assert "taken by 'negator'" in theirs and "Inference" not in theirs


def test_like_reasons_are_grouped_and_advised_once(paths, tmp_path):
    def function(F, x):
        for _ in range(30):
            x = F.argsort(F.sort(F.exp(x)))
        return x

    recorded(paths, tmp_path / "run.hvtrace", function, (4, 8))
    text = command("explain", tmp_path / "run.hvtrace", "--kernels")
    line = function.__code__.co_firstlineno + 2
    assert re.search(rf"30 +sort +test_shown.py:{line} +there is no kernel for sort", text)
    assert text.count("→") == 1 and len(text.splitlines()) < 15
    assert text.index("On the reference") < text.index("Kernels, and")


def test_names_stay_text(paths, tmp_path):
    name, path = "[red]<b>&{x}\x1b[2J", tmp_path / "run.hvtrace"
    inner = sym_with(name)
    run_of(paths, tmp_path, lambda: inner.eval(x=mx.nd.ones((4, 8))))
    text = command("explain", path, "--kernels")
    assert "`[red]<b>&{x}" in text and "\x1b" not in text
    command("render", path, "--view", "partitions", "-o", tmp_path / "drawn.svg")
    assert "[red]<b>&{x}" in words_of(tmp_path / "drawn.svg")


def sym_with(name):
    return mx.sym.sort(mx.sym.exp(mx.sym.var("x")), name=name)


def test_without_decisions_it_says_how_to_get_them(paths, tmp_path):
    def eager():
        ready(nn.Dense(2), active=False)(mx.nd.ones((1, 3)))

    cases = {
        "each op runs by itself. hybridize() lets": eager,
        "bind it and call forward()": lambda: sym_with("s").optimize_for("fuse", shape_dict={"x": (2, 2)}),
    }
    for words, work in cases.items():
        path = run_of(paths, tmp_path, work)
        command("render", path, "--view", "partitions", "-o", tmp_path / "drawn.svg")
        drawn = " ".join(words_of(tmp_path / "drawn.svg").split())
        assert all(
            words in text for text in (command("explain", path, "--kernels"), command("show", path), drawn)
        )


def test_a_model_file_is_compiled_on_demand_to_what_a_call_launches(paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net, shape = convolutional()
    recorded(paths, tmp_path / "run.hvtrace", net, shape)
    launched, given = Counter(paths.kernels), ["m-symbol.json", "--shape", ",".join(map(str, shape))]
    net.export("m")
    assert "--kernels and --shape" in command("show", *given)
    assert launches_in(command("show", *given, "--kernels")) == launched
    assert launches_in(command("explain", *given, "--kernels")) == launched
    command("render", *given, "--view", "partitions", "-o", "drawn.svg")
    assert "✓ window #2" in words_of("drawn.svg") and Counter(paths.kernels) == launched
    refused = CliRunner().invoke(main, ["explain", "m-symbol.json", "--kernels"])
    assert refused.exit_code == 2 and "--shape data=" in refused.output
