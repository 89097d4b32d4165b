"""What `render` writes, and what it does with bad input."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hybridviz
import runtime as mx
from hybridviz.cli.picture_options import progress_line
from hybridviz.render.drawing import picture as drawing
from hybridviz.render.drawing.titles import clear_indents
from hybridviz.render.drawing.unfolding import FRAME_MARGIN
from runtime.core.formats import dot
from tests.pictures.models import IMAGE, Residual, flat_residual, saved

ROOT = Path(__file__).parents[2]
FILES = ROOT.parent / "shared" / "files"
SVG = "{http://www.w3.org/2000/svg}"
NAMES = ["a\"b'c", "<script>x</script>", "back\\N\\n\\", "&amp;&#0;", "]]>{|}:", "层名🙂 עברית"]


def size_of(path):
    return max(int(each) for each in re.findall(r'"(\d+)pt"', path.read_text())[:2])


@pytest.mark.parametrize(
    ("extension", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")]
)
def test_the_extension_chooses_the_format_with_no_program_on_the_path(
    recorded, tmp_path, monkeypatch, extension, start
):
    monkeypatch.setenv("PATH", "")
    recorded(Residual, IMAGE).render(path := tmp_path / f"picture.{extension}", theme="dark")
    assert path.read_bytes().startswith(start)


def test_an_svg_stands_alone_and_has_tooltips(recorded):
    svg = recorded(Residual, IMAGE)._repr_svg_()
    assert "href" not in svg and "DOCTYPE" not in svg
    tips = [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}title")]
    assert any("num_filter = 4" in tip and "self.stem = nn.Conv2D(" in tip for tip in tips)


def test_names_stay_text(command, tmp_path):
    inputs = [mx.sym.var(name) for name in (*NAMES, "bell\a\nline\ufffe")]
    model = saved(mx.sym.add_n(*inputs), tmp_path)
    assert command("render", model, "-o", tmp_path / "a.svg").exit_code == 0
    svg = ElementTree.parse(tmp_path / "a.svg")
    texts, tips = ([each.text for each in svg.iter(SVG + tag)] for tag in ("text", "title"))
    for name in NAMES:
        assert name in texts and any(name in tip for tip in tips)
    assert not list(svg.iter(f"{SVG}script"))
    shown = command("show", model).output
    assert all(name in shown for name in NAMES) and "\a" not in shown


def test_text_fits_its_box(command, tmp_path):
    symbol = mx.sym.FullyConnected(mx.sym.var("W" * 300), num_hidden=2, name="M" * 300)
    command("render", saved(symbol, tmp_path), "-o", tmp_path / "a.svg", "--params")
    nodes = [
        each for each in ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}g") if each.get("class") == "node"
    ]
    assert len(nodes) == 2
    for node in nodes:
        xs = [float(x) for x in re.findall(r"(-?[\d.]+),", node.find(f".//{SVG}path").get("d"))]
        for text in node.iter(f"{SVG}text"):
            assert min(xs) < float(text.get("x")) < max(xs) - 6.03 * len(text.text)


def test_the_same_input_gives_the_same_dot(tmp_path):
    model = saved(flat_residual(5), tmp_path)
    for seed in "12":
        words = ["-m", "hybridviz", "render", model, "--shape", "1,3,8,8", "-o", tmp_path / f"{seed}.dot"]
        subprocess.run(
            [sys.executable, *words], check=True, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
    assert (tmp_path / "1.dot").read_bytes() == (tmp_path / "2.dot").read_bytes()


def test_an_op_that_we_lack_is_drawn_and_listed(command, tmp_path):
    document = json.loads(mx.sym.tanh(mx.sym.exp(mx.sym.var("data"))).tojson())
    document["nodes"][1]["op"] = "_contrib_Mystery"
    (model := tmp_path / "odd-symbol.json").write_text(json.dumps(document))
    assert (
        command("render", model, "--shape", "2,3", "--view", "backward", "-o", tmp_path / "a.dot").exit_code
        == 0
    )
    assert "Mystery" in (tmp_path / "a.dot").read_text()
    assert json.loads((shown := command("show", model, "--json")).stdout)["totals"]["flops"] is None
    assert "not supported: '_contrib_Mystery'" in shown.stderr


def test_a_model_file_that_conflicts_with_its_shape_is_drawn_with_the_failure(command, tmp_path):
    model = saved(mx.sym.tanh(mx.sym.var("a") + mx.sym.var("b")), tmp_path)
    command("render", model, "--shape", "a=2,3", "--shape", "b=2,4", "-o", tmp_path / "a.dot")
    assert "fails here" in (tmp_path / "a.dot").read_text()


def test_params_is_a_flag_or_names_a_file(command, tmp_path):
    model, picture = (
        saved(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), tmp_path),
        tmp_path / "a.dot",
    )
    mx.nd.save(str(tmp_path / "other.params"), {"fc_weight": mx.nd.ones((2, 9)), "fc_bias": mx.nd.ones(2)})
    command("render", "--params", model, "--params", tmp_path / "other.params", "-o", picture)
    assert ">weight (2, 9)<" in picture.read_text()


def test_too_many_boxes_are_folded_further(recorded, drawn, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_BOXES", 12)
    picture = drawn(recorded(Residual, IMAGE), unfold=True)
    assert len(picture.boxes) <= 12 and "Folded further: 24 boxes" in picture.caption


def test_a_slow_layout_is_folded_further(recorded, tmp_path, monkeypatch):
    lay_out, sizes = drawing.lay_out, []

    def slow_at_first(source, *options):
        sizes.append(len(source))
        return lay_out(source, *options) if len(sizes) > 1 else None

    monkeypatch.setattr(drawing, "lay_out", slow_at_first)
    recorded(Residual, IMAGE).render(tmp_path / "a.svg", unfold=True)
    assert sizes[1] < sizes[0] and "took over 20 s" in (tmp_path / "a.svg").read_text()


def test_the_layout_has_a_time_limit_and_reports_bad_dot():
    with pytest.raises(dot.LayoutTooSlow):
        dot.lay_out("digraph { a -> b }", "svg", 0.001)
    with pytest.raises(dot.LayoutFailed, match="could not draw"):
        dot.lay_out("digraph { a -> ", "svg", 60)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "a.bmp"], "end it in .svg"),
        (["-o", "missing/a.svg"], "cannot write"),
        (["-o", "a.svg", "--graph", "4"], "there is no graph 4"),
        (["-o", "a.svg", "--focus", "nowhere"], "no block, parameter or value named"),
        (["-o", "a.svg", "--timeout", "0.001"], "raise --timeout"),
        (["-o", "a.svg", "--shape", "date=1,2"], "Did you mean 'data'"),
    ],
)
def test_a_wrong_call_says_why_and_keeps_the_old_picture(command, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("a.svg").write_text("old")
    result = command("render", saved(flat_residual(1), tmp_path), *words)
    assert (result.exit_code, Path("a.svg").read_text()) == (2, "old") and message in result.output


def test_a_damaged_model_file_is_refused(command, tmp_path):
    (model := tmp_path / "torn-symbol.json").write_text('{"nodes": [')
    result = command("render", model, "-o", tmp_path / "a.svg")
    assert result.exit_code == 2 and "not valid JSON" in result.output


def test_a_run_with_nothing_to_draw_has_no_picture_in_jupyter(tmp_path):
    with hybridviz.record(tmp_path / "run") as run:
        pass
    assert run._repr_svg_() is None


def test_resnet50_fits_a_page(tmp_path):
    net = mx.gluon.model_zoo.vision.resnet50_v1()
    with hybridviz.record(tmp_path / "run") as run:
        net(mx.sym.var("data")).infer_shape(data=(1, 3, 224, 224))
    run.render(picture := tmp_path / "a.svg")
    assert size_of(picture) <= 1200 and "×5" in picture.read_text()


@pytest.mark.skipif(not FILES.is_dir(), reason="needs the third-party model files")
@pytest.mark.parametrize(("name", "repeat"), [("djl_bert_qa", "×12"), ("djl_ssd_resnet50", "×20")])
def test_large_model_files_fit(command, tmp_path, name, repeat):
    command("render", FILES / f"{name}-symbol.json", "-o", picture := tmp_path / "a.svg")
    assert size_of(picture) <= 2500 and repeat in picture.read_text()


def test_a_cut_trace_says_so(recorded, command, tmp_path):
    run, cut = recorded(Residual, IMAGE), tmp_path / "cut.hvtrace"
    content = run.path.read_bytes()
    for size in (content.index(b"\n") + 9, content.index(b'"BatchNorm"', content.index(b'"Convolution"'))):
        cut.write_bytes(content[:size])
        assert "incomplete" in command("show", cut).output
    assert "incomplete" in command("render", cut, "-o", tmp_path / "a.dot").stderr
    assert "incomplete" in (tmp_path / "a.dot").read_text()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress_line() as progress:
        progress("laying out")
    assert ("laying out" in capsys.readouterr().err) == is_terminal


def test_a_title_moves_out_of_the_way_of_an_edge():
    def indent(x):
        layout = {
            "objects": [{"name": "cluster0", "bb": "0,0,300,100"}],
            "edges": [{"pos": f"e,{x},40 {x},150 {x},120 {x},80 {x},50"}],
        }
        return clear_indents(json.dumps(layout).encode(), {"cluster0": (80, 12)})["cluster0"]

    assert indent(200) == 0 and 40 < indent(40) + FRAME_MARGIN < 50


def test_jupyter_is_given_the_picture(recorded):
    formatters = pytest.importorskip("IPython.core.formatters")
    bundle, _ = formatters.DisplayFormatter().format(recorded(Residual, IMAGE))
    assert "Unit ×3" in bundle["image/svg+xml"]
