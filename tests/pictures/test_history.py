"""`render --view history`."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import hybridviz
from hybridviz.cli import main
from hybridviz.render.pictures import chart_of
from hybridviz.replay import Series
from runtime import autograd, gluon, nd

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ODD_NAMES = ["$x^2$", "_$\\bad{$", "<b>&amp;", "中文"]


@pytest.fixture
def trained(tmp_path):
    """Each weight w adds w²/2 to the loss. From step `wild` on, the last one is multiplied by -3 at each."""

    def trained(names=("calm", "wild"), steps=40, wild=None, sign=1):
        with hybridviz.record(tmp_path / "trace") as run:
            weights = [gluon.Parameter(name, shape=1, init="ones") for name in names]
            for each in weights:
                each.initialize()
            trainer = gluon.Trainer(weights, "sgd", {"learning_rate": 0.01})
            for step in range(1, steps + 1):
                epoch = (step - 1) // 10  # noqa: F841
                if step == wild:
                    weights[-1].lr_mult = 400
                with autograd.record():
                    loss = sign * nd.add_n(*(each.data() ** 2 for each in weights)) / 2
                loss.backward()
                trainer.step(1)
        return run

    return trained


def panels_of(run):
    figure = chart_of(run.log, run.findings).figure()
    return {axes.get_title("left"): axes for axes in figure.axes}


def legend_of(axes):
    return [each.get_text() for each in axes.get_legend().get_texts()]


def texts_of(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_curves_are_those_of_the_run(trained):
    panels = panels_of(trained())
    assert list(panels) == ["loss", "learning rate", "gradient norm", "update ratio"]
    expected = [lambda x: 0.99 ** (2 * x - 2), lambda x: 0 * x + 0.01, lambda x: 0.99 ** (x - 1)]
    for axes, formula in zip(panels.values(), [*expected, expected[1]]):
        steps, values = axes.lines[0].get_data()
        assert len(steps) > 20 and axes.get_yscale() == "linear"
        np.testing.assert_allclose(values, formula(steps), rtol=1e-3)
    epochs = [(each.get_text(), each.xy[0]) for each in panels["loss"].texts]
    assert epochs == [("epoch 1", 1), ("2", 11), ("3", 21), ("4", 31)]


def test_the_first_of_many_to_run_away_is_named_and_its_finding_marked(trained):
    run = trained([f"w{at}" for at in range(160)], steps=80, wild=20)
    panels, (finding,) = panels_of(run), [each for each in run.findings if each.code == "diverged"]
    gradients = panels["gradient norm"]
    (onset,) = run.history.runaways.values()
    assert onset in (21, 22, 23, 24)
    assert (
        legend_of(gradients)[0] == f"w159\ngrows from step {onset}"
        and legend_of(gradients)[-1] == "157 others"
    )
    assert max(gradients.lines, key=lambda line: line.get_linewidth()) is gradients.lines[0]
    assert gradients.get_yscale() == panels["loss"].get_yscale() == "log"
    assert ("[1]", finding.step) in [(each.get_text(), each.xy[0]) for each in panels["loss"].texts]
    overflow = next(step for step in range(20, 80) if (0.99**19 * 3.0 ** (step - 20)) ** 2 > 3.4028e38)
    (crosses,) = [line for line in panels["loss"].lines if line.get_marker() == "x"]
    assert crosses.get_xdata()[0] == overflow


def test_merged_steps_have_a_band(trained):
    assert not panels_of(trained(steps=40))["loss"].collections
    assert panels_of(trained(["only"], steps=700))["loss"].collections


def test_a_loss_that_sinks_keeps_its_sign(trained):
    axes = panels_of(trained(sign=-1, wild=20))["loss"]
    assert axes.get_yscale() == "symlog" and axes.get_ylim()[0] < -(5.0**40) / 2


@pytest.mark.parametrize("values", [[1e-320, 1e308], [np.nan, np.nan], [0.0, 0.0], [-1e308, 1.0]], ids=str)
def test_what_is_watched_has_a_panel_whatever_its_values(trained, values):
    run = trained()
    run.log.history.watched["$hidden$ mean"] = Series([1, 2], values)
    assert "$hidden$ mean" in texts_of(run.history._repr_svg_())


def test_names_stay_text(trained):
    assert set(ODD_NAMES) <= set(texts_of(trained(ODD_NAMES).history._repr_svg_()))


@pytest.mark.parametrize("format", ["svg", "png", "pdf"])
def test_the_same_run_gives_the_same_bytes_whatever_matplotlibs_settings(trained, tmp_path, format):
    run, first, second = trained(wild=20), tmp_path / f"a.{format}", tmp_path / f"b.{format}"
    run.render(first, view="history")
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "lines.marker": "o"}):
        result = CliRunner().invoke(main, ["render", str(run.path), "--view", "history", "-o", str(second)])
    assert result.exit_code == 0, result.output
    assert first.read_bytes() == second.read_bytes()
    assert first.read_bytes().startswith({"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF"}[format])
    assert b"Date" not in first.read_bytes()


@pytest.mark.parametrize(("theme", "paper"), [("light", (255, 255, 255)), ("dark", (0x14, 0x17, 0x1C))])
def test_themes(trained, tmp_path, theme, paper):
    trained().render(tmp_path / "h.png", view="history", theme=theme)
    assert Image.open(tmp_path / "h.png").convert("RGB").getpixel((0, 0)) == paper


@pytest.mark.parametrize(
    "words",
    ["--depth 2", "--graph 1", "--at 0", "--open a", "--focus a", "--unfold", "--params", "--timeout 20"],
)
def test_an_option_for_graphs_is_refused_before_the_script_runs(tmp_path, words):
    (script := tmp_path / "model.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    line = ["render", str(script), "--view", "history", "-o", str(tmp_path / "h.svg"), *words.split()]
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 2 and f"takes no {words.split()[0]}" in result.output
    assert list(tmp_path.iterdir()) == [script]


def test_the_library_refuses_likewise(trained, tmp_path):
    run = trained()
    with pytest.raises(hybridviz.InputError, match="takes no --depth"):
        run.render(tmp_path / "h.svg", view="history", depth=1)
    with pytest.raises(hybridviz.InputError, match=r"no \.dot form"):
        run.render(tmp_path / "h.dot", view="history")
    with pytest.raises(hybridviz.InputError, match="no theme 'pink'"):
        run.render(tmp_path / "h.svg", view="history", theme="pink")


@pytest.mark.parametrize(("steps", "reason"), [(0, "no training steps"), (1, "only one training step")])
def test_a_run_that_does_not_train_has_no_history(trained, tmp_path, steps, reason):
    run = trained(steps=steps)
    with pytest.raises(hybridviz.InputError, match=reason):
        run.render(tmp_path / "h.svg", view="history")
    assert run.history._repr_svg_() is None and not (tmp_path / "h.svg").exists()


def test_other_views_do_not_import_matplotlib():
    source = "import sys, hybridviz.runs, hybridviz.render.pictures; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0
