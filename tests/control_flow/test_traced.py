import json

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadArgument, ShapeConflict
from tests.control_flow.programs import PROGRAMS, listed
from tests.control_flow.scenarios import SUITE, _differentiated
from tests.recorded_answers import assert_same
from tests.waves import wave

EAGER = SUITE.get("eager_programs")


def hybridized(function):
    block = mx.gluon.nn.HybridLambda(function)
    block.hybridize()
    return block


def inputs():
    return wave(mx, 3, 2), wave(mx, 2)


@pytest.mark.parametrize("name", PROGRAMS)
def test_hybridized_gives_the_eager_outputs_and_gradients(name):
    assert_same(_differentiated(mx, hybridized(PROGRAMS[name]), *inputs()), EAGER.answer[name])


@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_json_round_trip(name, version):
    mx.use_dialect(version)
    text = mx.sym.Group(listed(PROGRAMS[name](mx.sym, mx.sym.var("x"), mx.sym.var("s")))).tojson()
    loaded = mx.sym.load_json(text)
    assert_same(loaded.eval(**dict(zip("xs", inputs()))), EAGER.answer[name][0])
    assert_loadable(json.loads(text))
    assert len(json.loads(loaded.tojson())["nodes"]) == len(json.loads(text)["nodes"])


def assert_loadable(document):
    """What MXNet asks of subgraphs."""
    for node in document["nodes"]:
        if node["op"] in ("_cond", "_while_loop"):
            assert node["subgraphs"][0]["nodes"][-1]["attrs"] == {"dtype": "float32"}
        for inner in node.get("subgraphs", ()):
            heads = [tuple(head[:2]) for head in inner["heads"]]
            read = {edge[0] for each in inner["nodes"] for edge in each["inputs"]}
            assert len(set(heads)) == len(heads)
            assert not {index for index, _ in heads} & set(inner["arg_nodes"])
            assert read >= set(inner["arg_nodes"])
            assert_loadable(inner)


def test_one_trace_serves_other_lengths_and_the_other_branch():
    traces = []

    def program(F, x, s):
        traces.append(F)
        return PROGRAMS["branch_in_loop"](F, x, s)

    block = hybridized(program)
    for steps in (3, 5, 1):
        x, s = wave(mx, steps, 2, phase=steps), wave(mx, 2)
        assert_same(block(x, s), PROGRAMS["branch_in_loop"](mx.nd, x, s))
    assert len(traces) == 1


def test_a_loop_that_never_runs_gives_zeros_and_its_variables():
    block = hybridized(lambda F, s: F.contrib.while_loop(lambda v: F.sum(v) > 9, lambda v: (v, v * 2), s, 3))
    outputs, last = block(mx.nd.ones(2))
    assert outputs.asnumpy().tolist() == [[0, 0]] * 3 and last.asnumpy().tolist() == [1, 1]


@pytest.mark.parametrize("form", ["foreach", "while_loop", "cond"])
def test_npx_forms_hybridize_with_deferred_layers(form, tmp_path):
    mx.use_dialect("2.0")

    class Net(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.layer = mx.gluon.nn.Dense(2, flatten=False)

        def forward(self, x):
            if form == "foreach":
                return mx.npx.foreach(lambda row, t: (self.layer(row) * t, t + row[0]), x, x.sum())[0]
            if form == "while_loop":
                return mx.npx.while_loop(lambda v: v.sum() < 99, lambda v: (self.layer(v), v * 2), x, 3)[0]
            return mx.npx.cond(lambda v: v.sum() > 0, lambda v: self.layer(v), lambda v: -self.layer(v), x)

    net, x = Net(), wave(mx, 3, 4).as_np_ndarray()
    net.initialize()
    net.hybridize()
    traced = net(x)
    symbol_file, params_file = net.export(tmp_path / "net")
    net.hybridize(False)
    np.testing.assert_allclose(traced.asnumpy(), net(x).asnumpy(), rtol=1e-5)
    imported = mx.gluon.SymbolBlock.imports(symbol_file, ["data"], params_file)
    np.testing.assert_allclose(imported(x).asnumpy(), traced.asnumpy(), rtol=1e-5)


def test_a_value_that_leaks_out_of_a_body_is_named():
    def program(F, x, s):
        kept = []
        F.contrib.foreach(lambda row, t: (kept.append(row * 2) or row, t), x, s)
        return kept[0]

    with pytest.raises(BadArgument, match="outside"):
        hybridized(program)(*inputs())


def test_the_limit_of_a_while_loop_follows_the_input():
    def program(F, x):
        return F.contrib.while_loop(lambda v: F.sum(v) > -99, lambda v: (v, v + 1), F.zeros(1), x.shape[0])[0]

    block = hybridized(program)
    assert [block(mx.nd.ones(count)).reshape(-1).asnumpy().tolist() for count in (2, 3)] == [
        [0, 1],
        [0, 1, 2],
    ]


def test_batch_norm_in_a_body_updates_its_statistics_at_each_step():
    means = []
    for active in (False, True):
        net = mx.gluon.nn.HybridSequential()
        norm = mx.gluon.nn.BatchNorm()
        net.add(
            mx.gluon.nn.HybridLambda(
                lambda F, x, n=norm: F.contrib.foreach(lambda r, _: (n(r), []), x, [])[0]
            )
        )
        net[0].norm = norm
        net.initialize()
        net.hybridize(active)
        with mx.autograd.record():
            out = net(wave(mx, 3, 4, 2))
        out.backward()
        means.append(norm.running_mean.data().asnumpy())
    assert means[0].any()
    np.testing.assert_allclose(*means, rtol=1e-5)


@pytest.mark.parametrize(
    ("program", "error", "words"),
    [
        (
            lambda F, x, s: F.contrib.foreach(lambda r, t: (r, F.concat(t, r, dim=0)), x, s),
            ShapeConflict,
            "4",
        ),
        (lambda F, x, s: F.contrib.foreach(lambda r, t: (r[0], t), [x, s], s), ShapeConflict, "3"),
        (lambda F, x, s: F.contrib.foreach(lambda r, t: r + t, x, s), BadArgument, "two things"),
        (lambda F, x, s: F.contrib.foreach(lambda r, t: (r, [t, t]), x, s), BadArgument, "as many"),
        (
            lambda F, x, s: F.contrib.while_loop(lambda v: v, lambda v: (v, v), s),
            BadArgument,
            "max_iterations",
        ),
        (lambda F, x, s: F.contrib.cond(s > 0, lambda: x, lambda: x), ShapeConflict, "condition"),
        (lambda F, x, s: F.contrib.cond(F.sum(s), lambda: x, lambda: [x, s]), BadArgument, "as many"),
    ],
)
def test_mistakes_are_named(program, error, words):
    with pytest.raises(error, match=words):
        hybridized(program)(*inputs())


def in_foreach(F, x, act):
    F.contrib.foreach(lambda row, _: (act() or row, []), x, [])


def in_while_loop(F, x, act):
    F.contrib.while_loop(lambda v: F.sum(v) < 3, lambda v: (act() or v, [v + 1]), [F.zeros(1) * x.sum()], 5)


def in_untaken_branch(F, x, act):
    F.contrib.cond(F.sum(x * x) < 0, lambda: act() or x, lambda: x)


def add_to(array):
    array += 1


def assign_to(array):
    array[:] = array + 1


@pytest.mark.parametrize("write", [add_to, assign_to, lambda array: add_to(array.reshape((1, 2)))])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(("body", "times"), [(in_foreach, 3), (in_while_loop, 3), (in_untaken_branch, 0)])
def test_a_write_to_an_outer_array_happens_as_often_as_its_body_runs(body, times, is_constant, write):
    def program(F, x, s):
        outer = mx.nd.zeros(2) if is_constant else s * 0
        body(F, x, lambda: write(outer))
        return outer + s * 0

    block = hybridized(program)
    assert [block(*inputs())[0].asscalar() for _ in range(2)] == [times, times]


def test_a_body_that_writes_to_its_own_arrays_is_still_traced():
    traces = []

    def step(row, total):
        mask, doubled = mx.nd.zeros((1, 2)), row * 2
        mask[0][1] = 1
        doubled += 1
        total += doubled * mask[0]
        return [], total

    def program(F, x, s):
        traces.append(F)
        return F.contrib.foreach(step, x, s * 0)[1]

    block, (x, s) = hybridized(program), inputs()
    for _ in range(2):
        np.testing.assert_allclose(block(x, s).asnumpy(), [0, (x.asnumpy()[:, 1] * 2 + 1).sum()], rtol=1e-5)
    assert len(traces) == 1


def test_a_symbolic_body_refuses_to_write_to_an_outer_symbol():
    x, outer = mx.sym.var("x"), mx.sym.var("s") * 1
    with pytest.raises(mx.base.NotImplementedForSymbol, match="outer array"):
        in_foreach(mx.sym, x, lambda: add_to(outer))
