import random

import pygraphviz
import pytest

import hybridviz
import runtime as mx
from runtime.gluon import nn
from tests.pictures.models import IMAGE, Lambda, Residual, saved, sequence


@pytest.fixture
def diff(command, tmp_path):
    """The status, and the lines that name edits and consequences."""

    def compare(old, new, *options):
        paths = [
            getattr(each, "path", None) or saved(each, tmp_path, name)
            for each, name in ((old, "a"), (new, "b"))
        ]
        result = command("diff", *paths, *options)
        edits, _, rest = result.stdout.partition("Following from that:")
        edits = [" ".join(line.split()) for line in edits.splitlines() if line[:2] in ("+ ", "- ", "~ ")]
        return result.exit_code, edits, rest

    return compare


def test_two_builds_of_one_model_are_equal_hybridized_or_not(recorded, diff):
    first = recorded(Residual, IMAGE)
    assert diff(first, recorded(Residual, IMAGE)) == (0, [], "")
    assert diff(first, recorded(Residual, IMAGE, hybridize=False)) == (0, [], "")


@pytest.mark.parametrize("options", [(), ("--shape", "1,3,8,8")])
def test_a_model_equals_its_export(recorded, command, tmp_path, options):
    run = recorded(Residual, IMAGE, then=lambda net, x: net.export(str(tmp_path / "net")))
    result = command("diff", run.path, tmp_path / "net-symbol.json", *options)
    assert (result.exit_code, result.stdout) == (0, "The graphs are the same: 23 ops.\n")


def test_a_default_that_is_spelled_out_is_no_edit(diff):
    x, given = mx.sym.var("data"), {"kernel": (3, 3), "num_filter": 2}
    assert (
        diff(mx.sym.Convolution(x, **given), mx.sym.Convolution(x, **given, stride=(1, 1), num_group=1))[0]
        == 0
    )


def test_an_edit_is_told_apart_from_what_follows(recorded, diff):
    def build(width):
        return lambda: sequence(nn.Dense(4), nn.Dense(width), nn.Activation("relu"), nn.Dense(2))

    status, (edit,), following = diff(recorded(build(5), (1, 3)), recorded(build(6), (1, 3)))
    assert status == 1 and "[1] Dense 6 num_hidden 5 → 6" in edit
    assert "(1, 5) → (1, 6)" in following and "weight (2, 5) → (2, 6)" in following


def test_another_input_shape_is_the_edit(recorded, diff):
    _, edits, following = diff(*(recorded(lambda: nn.Dense(2), (batch, 3)) for batch in (1, 4)))
    assert [each.split(" test_")[0].split(" conftest")[0] for each in edits] == [
        "~ data input (1, 3) → (4, 3)"
    ]
    assert "(1, 2) → (4, 2)" in following


def test_an_added_unit_disturbs_nothing_else(recorded, diff):
    short, long = recorded(Residual, IMAGE), recorded(lambda: Residual(4), IMAGE)
    assert [each[0] for each in diff(short, long)[1]] == ["+"] * 4
    assert [each[0] for each in diff(long, short)[1]] == ["-"] * 4


def test_rewiring_alone_is_an_edit(diff):
    x = mx.sym.var("data")
    first = mx.sym.tanh(x, name="first")
    second = mx.sym.exp(first)
    assert diff(second + x, second + first)[1] == ["~ _plus1 add rhs comes from first, not data"]
    assert diff(mx.sym.concat(first, mx.sym.sin(x)), mx.sym.concat(mx.sym.sin(x), first))[0] == 1
    assert diff(second, mx.sym.Group([second, first]))[0] == 1
    halves = mx.sym.split(x, 2)
    assert diff(halves[0] - halves[1], halves[1] - halves[0])[0] == 1


def test_tying_weights_is_an_edit(recorded, diff):
    def build(tied):
        first = nn.Dense(3)
        return Lambda(lambda F, self, x: self.b(self.a(x)), a=first, b=first if tied else nn.Dense(3))

    _, (edit,), _ = diff(recorded(lambda: build(False), (1, 3)), recorded(lambda: build(True), (1, 3)))
    assert "weight is shared with a" in edit


@pytest.mark.parametrize("seed", range(10))
def test_settings_changed_among_equal_layers_are_found_exactly(diff, seed):
    edited = set(random.Random(seed).sample(range(20), 3))

    def build(changed):
        x = mx.sym.var("data")
        for index in range(20):
            x = mx.sym.tanh(x) + mx.sym.clip(x, 0, 2 if index in changed else 1, name=f"layer{index}")
        return x

    assert [each.split()[1] for each in diff(build(()), build(edited))[1]] == [
        f"layer{i}" for i in sorted(edited)
    ]


def test_a_failed_run_is_compared_with_its_fix(recorded, diff):
    _, edits, _ = diff(recorded(lambda: Residual(padding=0), IMAGE, fails=True), recorded(Residual, IMAGE))
    assert edits[0].startswith("~ stem Conv 3×3 pad (0, 0) → (1, 1)")


def test_the_picture_has_both_sides(diff, tmp_path):
    x = mx.sym.var("data")
    assert diff(mx.sym.abs(mx.sym.tanh(x)), mx.sym.abs(mx.sym.exp(x)), "-o", tmp_path / "a.svg")[0] == 1
    svg = (tmp_path / "a.svg").read_text()
    assert all(f">{text}<" in svg for text in ("tanh", "exp", "− removed", "+ added"))


def test_trouble_is_status_2(recorded, command, tmp_path):
    path = recorded(lambda: nn.Dense(2), (1, 3)).path
    assert command("diff", path, tmp_path / "missing.json").exit_code == 2
    assert "does not apply" in command("diff", path, path, "--shape", "1,2").output


def test_a_removed_op_is_drawn_in_its_block_although_indices_shift(recorded, diff, tmp_path):
    def build(before, *extra):
        inner = sequence(nn.Dense(3), *extra, nn.Dense(4), nn.Dense(5))
        return sequence(*before, inner, nn.Dense(2))

    old = recorded(lambda: build([], nn.Dropout(0.5)), (1, 3))
    diff(old, recorded(lambda: build([nn.LayerNorm()]), (1, 3)), "-o", tmp_path / "a.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"))  # It must outlive its subgraphs.
    (frame,) = graph.subgraphs()
    assert sum("Dropout" in node.attr["label"] for node in frame.nodes()) == 1


@pytest.fixture
def ensemble(tmp_path):
    """A run with one model for each width, and a large one that is always the same."""

    def record(*widths):
        with hybridviz.record(tmp_path / f"{'-'.join(map(str, widths))}.hvtrace") as run:
            large = Residual()
            large.initialize()
            large(mx.nd.ones(IMAGE))
            for width in widths:
                net = nn.Dense(width)
                net.initialize()
                net(mx.nd.ones((1, 3)))
        return run.path

    return record


def test_every_graph_of_two_runs_is_compared(ensemble, command, tmp_path):
    first = ensemble(2, 3, 4, 5)
    same = command("diff", first, ensemble(5, 4, 3, 2))
    assert same.exit_code == 0 and "Compared 5 pairs of graphs: 5 the same." in same.stdout
    edited = command("diff", first, ensemble(2, 3, 4, 6), "-o", tmp_path / "a.dot")
    assert edited.exit_code == 1 and "4 the same, 1 different" in edited.stdout
    assert "num_hidden 5 → 6" in edited.stdout and "Drawn: graph 5" in (tmp_path / "a.dot").read_text()
    assert command("diff", first, ensemble(2, 3, 4, 7), "--graphs", 2, 2).exit_code == 0


def test_a_graph_that_only_one_run_has_is_a_difference(ensemble, command):
    result = command("diff", ensemble(2, 4), more := ensemble(2, 3, 4))
    assert result.exit_code == 1 and f"Only in {more}: graph 3" in result.stdout


def test_a_file_is_compared_with_its_like_and_the_rest_are_named(ensemble, command, tmp_path):
    file = saved(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), tmp_path)
    result = command("diff", ensemble(2, 3), file)
    assert result.exit_code == 0 and "Same: graphs 3 and 1" in result.stdout
    assert result.stdout.count("Not compared") == 2


@pytest.mark.parametrize("hybridize", [True, False])
def test_it_says_where_calls_were_not_recorded(recorded, command, hybridize):
    run = recorded(Residual, IMAGE, hybridize=hybridize, then=lambda net, x: net(x))
    assert ("only the first call" in command("diff", run.path, run.path).stderr) != hybridize
