from xml.etree import ElementTree

import graphviz
import pytest

import runtime as mx

SHAPE = {"data": (1, 3, 8, 8)}


@pytest.fixture
def net():
    conv = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, name="conv")
    return mx.sym.FullyConnected(mx.sym.BatchNorm(conv, name="norm") + conv, num_hidden=5, name="fc")


def texts(dot):
    return [
        each.text for each in ElementTree.fromstring(dot.pipe("svg")).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_the_summary_counts_learned_parameters(net, capsys):
    mx.viz.print_summary(net, SHAPE)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["conv(Convolution)", "4x6x6", "112", "data"] in lines and [
        "norm(BatchNorm)",
        "4x6x6",
        "8",
        "conv",
    ] in lines
    assert ["Total", "params:", str(112 + 8 + 5 * 144 + 5)] in lines


def test_a_plot_is_a_digraph_that_needs_no_program(net, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    dot = mx.viz.plot_network(net, "net", "png", SHAPE, node_attrs={"shape": "oval", "fixedsize": "false"})
    assert isinstance(dot, graphviz.Digraph) and "shape=box" not in dot.source
    assert "<svg" in dot._repr_mimebundle_()["image/svg+xml"] and " 4x6x6" in texts(dot.copy())
    assert dot.render(directory=tmp_path, cleanup=True) == str(tmp_path / "net.gv.png")
    assert [each.read_bytes()[:4] for each in tmp_path.iterdir()] == [b"\x89PNG"]
    dot.render(outfile=tmp_path / "other.pdf")
    assert (tmp_path / "other.pdf").read_bytes().startswith(b"%PDF")


def test_weights_are_hidden_until_asked_for(net):
    assert "conv_weight" not in mx.viz.plot_network(net).source
    assert "conv_weight -> conv" in mx.viz.plot_network(net, hide_weights=False).source


def test_a_broken_model_is_still_shown(net, capsys):
    broken = mx.sym.tanh(mx.sym.elemwise_add(net, mx.sym.zeros((1, 7)), name="sum"))
    mx.viz.print_summary(broken, SHAPE)
    assert ["sum(elemwise_add)", "fails", "here"] in [
        line.split()[:3] for line in capsys.readouterr().out.splitlines()
    ]
    assert {"fails here", "tanh"} <= set(texts(mx.viz.plot_network(broken, shape=SHAPE)))


def test_names_stay_text_and_may_repeat():
    names = ['<b>"x"</b>', "a:b\\N\\", "&lt;", "same", "same"]
    found = texts(mx.viz.plot_network(mx.sym.add_n(*map(mx.sym.var, names))))
    assert sorted(each for each in found if each in names) == sorted(names)


def test_wrong_arguments(net):
    with pytest.raises(TypeError, match="takes a Symbol"):
        mx.viz.plot_network(mx.gluon.nn.Dense(2))
    with pytest.raises(mx.MXNetError, match="Did you mean 'data'"):
        mx.viz.print_summary(net, {"date": (1, 2)})
