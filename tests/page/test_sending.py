"""What a page holds, what it leaves out, and that any run gives one that works."""

import json
import re
from pathlib import Path

import pytest

import hybridviz
import runtime as mx
from runtime.gluon import nn
from tests.page.browser import STRAY, crawl
from tests.pictures.models import IMAGE, Lambda, Residual, flat_residual, saved, sequence

SHARED = Path(__file__).parents[3] / "shared" / "files"
HOSTILE = "</script><!--<script>\"'&amp;<img src=x onerror=alert(1)>$data\u2028\\😀"
SECRET = """
import mxnet as mx
from mxnet.gluon import nn

HIDDEN_WIDTH = 5  # hidden remark


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Dense(HIDDEN_WIDTH), nn.Dense(HIDDEN_WIDTH + 1)

    def hybrid_forward(self, F, x):
        hidden_local = self.first(x)
        return hidden_local + self.second(x)


net = Net()
net.initialize()
net.hybridize()
net(mx.nd.ones((1, HIDDEN_WIDTH)))
"""


def test_names_source_and_errors_stay_text(command, opened, tmp_path):
    lines = [
        "import mxnet as mx",
        f"net = mx.gluon.nn.HybridSequential()  # {HOSTILE.replace(chr(0x2028), '')}",
        f"net.register_child(mx.gluon.nn.Dense(2, prefix={HOSTILE!r}), {HOSTILE!r})",
        "net.initialize(); net(mx.nd.ones((1, 3)))",
        f"raise ValueError({HOSTILE!r})",
    ]
    (script := tmp_path / '<b>"it\'s"&lt;<script>$title.py').write_text("\n".join(lines), "utf-8")
    assert command("render", script, "-o", tmp_path / "a.html").exit_code == 0
    page = opened(tmp_path / "a.html")
    assert page.title() == script.name and script.name in page.locator("footer").inner_text()
    assert HOSTILE in page.locator(".notice > summary").first.text_content()
    assert page.locator(".notice mark").first.text_content() == lines[-1]
    text = crawl(page)
    assert HOSTILE in text and lines[1] in text
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


@pytest.mark.parametrize("suffix", ["html", "svg"])
def test_no_source_leaves_out_all_code_and_keeps_the_finding(command, tmp_path, suffix):
    (script := tmp_path / "net.py").write_text(SECRET)
    file = tmp_path / f"a.{suffix}"
    told = command("render", script, "-o", file).stderr
    assert re.search("hidden_local", file.read_text()) and ("holds source code from net.py" in told) == (
        suffix == "html"
    )
    for words in (["render"], ["diff", script, script]):
        assert "holds source" not in command(*words, "--no-source", "-o", file).stderr
        text = file.read_text()
        assert not re.search("HIDDEN_WIDTH|hidden_local|hidden remark|nn\\.Dense", text)
        assert re.search("shape(-|&#45;)conflict", text) and str(tmp_path) not in text


def test_a_page_says_whether_it_holds_source_and_holds_only_what_is_near(command, opened, tmp_path):
    (script := tmp_path / "net.py").write_text("PASSWORD = 1\n" + "\n" * 20 + SECRET)
    command("render", script, "-o", tmp_path / "a.html")
    command("render", "--no-source", "-o", tmp_path / "b.html")
    assert "PASSWORD" not in (tmp_path / "a.html").read_text()
    assert "holds source code from net.py" in opened(tmp_path / "a.html").locator("footer").inner_text()
    page = opened(tmp_path / "b.html")
    assert "holds no source" in page.locator("footer").inner_text() and "net.py:36" in crawl(page)


def looping(F, self, x):
    return F.contrib.foreach(lambda row, total: (self.dense(row), total + row), x, F.zeros((1, 3)))[0]


def eager_parent():
    net = nn.Sequential()
    net.add(nn.Dense(3), twice := sequence(nn.Dense(3), nn.Dropout(0.1)), twice)
    return net


def test_every_part_of_odd_runs_can_be_shown(recorded, opened, tmp_path):
    with hybridviz.record(tmp_path / "declared") as declared:
        Residual()
    runs = {
        "foreach": recorded(lambda: Lambda(looping, dense=nn.Dense(2)), (2, 1, 3), values=True),
        "Dropout": recorded(eager_parent, (1, 3)),
        "NaN": recorded(lambda: Lambda(lambda F, self, x: F.log(x - 2)), (2,), values=True),
        "fails here": recorded(lambda: Lambda(lambda F, self, x: x.no_such_method()), (2,), fails=True),
        "were declared": declared,
    }
    for text, run in runs.items():
        shown = crawl(opened(run), 8)
        assert text in shown and not STRAY.search(shown)


def test_a_line_that_failed_before_it_made_an_op_has_one_box(recorded, opened):
    run = recorded(lambda: Lambda(lambda F, self, x: F.tanh(x).no_such_method()), (2,), fails=True)
    assert opened(run).locator(".box").count() == 3


def test_a_long_repeat_is_cut_into_lists_that_fit(command, opened, tmp_path):
    command("render", saved(flat_residual(90), tmp_path), "--shape", "1,3,8,8", "-o", tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    page.locator(".box", has_text="×90").locator(".opener").click()
    assert page.locator(".box:not(.stub)").count() == 9


def test_a_model_file_has_the_statistics_of_its_weights(command, opened, tmp_path):
    file = saved(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), tmp_path)
    weights = {"arg:fc_weight": mx.nd.array([[1, 2], [6, float("nan")]]), "arg:fc_bias": mx.nd.zeros(2)}
    mx.nd.save(str(tmp_path / "model-0000.params"), weights)
    command("render", file, "--focus", "fc_weight", "-o", tmp_path / "a.html")
    facts = opened(tmp_path / "a.html").locator("#panel dl").first.inner_text().split("\n")
    assert {"mean": "3", "NaN": "1"}.items() <= dict(zip(facts[::2], facts[1::2])).items()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared model files")
@pytest.mark.parametrize("name", ["djl_bert_qa", "djl_ssd_resnet50", "mtcnn_det1"])
def test_real_files(name, command, opened, tmp_path):
    expected = json.loads((SHARED / "expected.json").read_text())[name]
    shapes = [f"--shape={key}={','.join(map(str, sizes))}" for key, sizes in expected["inputs"].items()]
    command("render", SHARED / expected["symbol"], *shapes, "-o", tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    shown = page.locator("#panel section:has(h3:text-matches('^Output')) .shape").all_text_contents()
    assert sorted(shown) == sorted(str(tuple(each)) for each in expected["output_shapes"])
    assert not STRAY.search(crawl(page, 4))


@pytest.mark.parametrize("options", [{"depth": 2}, {"at": 3}, {"params": True}, {"open": ["stem", "skip"]}])
def test_options_that_a_page_cannot_follow_are_refused(recorded, tmp_path, options):
    with pytest.raises(hybridviz.InputError, match=f"--{next(iter(options))}"):
        recorded(Residual, IMAGE).render(tmp_path / "a.html", **options)
    assert not (tmp_path / "a.html").exists()
