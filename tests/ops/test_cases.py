"""The checks that every case in `cases/` is held to. Select a family with `-k "family/"`."""

import functools

import numpy as np
import pytest

import runtime as mx
from runtime.core.shapes.declarations import Declaration
from runtime.core.shapes.scope import Scope, solve
from tests import recorded_answers
from tests.ops import running, scenarios, table
from tests.ops.running import assert_same

ALL = [(family, case) for family in table.families() for case in table.cases_of(family)]


def each_case(wanted=lambda case: True):
    chosen = [pytest.param(f, case, id=f"{f}/{case.expression}") for f, case in ALL if wanted(case)]
    return pytest.mark.parametrize(("family", "case"), chosen)


@pytest.fixture(autouse=True)
def case_semantics(fresh_runtime, case):
    mx.use_dialect(case.version)
    with running.semantics(mx, case):
        yield


def run_eagerly(case, hosts):
    return running.forward(mx, case, running.eagerly(mx, case), hosts)


@each_case(lambda case: case.reference)
def test_matches_numpy(family, case):
    hosts = case.arrays()
    assert_same(case, run_eagerly(case, hosts), [np.asarray(case.reference(*hosts))])
    for dtype in set(case.dtypes) & set(table.FLOATS):
        check_against_float32(case, dtype)


@each_case(lambda case: not case.reference)
def test_matches_mxnet(family, case):
    scenario = scenarios.scenario_of(family, case)
    answer = scenario.answer
    same = functools.partial(recorded_answers.assert_same, tolerance=scenario.tolerance)
    same(scenarios.outputs_of(mx, case), answer["outputs"])
    if answer.get("gradients") and case.checks_gradient("mxnet"):
        same(scenarios.gradients_of(mx, case), answer["gradients"])
    for dtype, wanted in answer.get("dtypes", {}).items():
        if dtype in case.dtypes:
            same({dtype: scenarios.in_dtype(mx, case, dtype)}, {dtype: wanted})
            if dtype in table.FLOATS:
                check_against_float32(case, dtype)


def check_against_float32(case, dtype):
    hosts = case.arrays(dtype)
    found = run_eagerly(case, hosts)
    if dtype == "float64":
        in_float32 = run_eagerly(case, case.arrays())
        assert_same(case, found, [each.astype(like.dtype) for each, like in zip(in_float32, found)])
    else:
        # From the same rounded inputs, since rounding can change an order or cross a step.
        widened = [host.astype(like.dtype) for host, like in zip(hosts, case.arrays())]
        exact = [each.astype(like.dtype) for each, like in zip(run_eagerly(case, widened), found)]
        assert_same(case, found, exact, tolerance=max(case.tolerance, 3e-2))


@each_case(lambda case: case.checks_gradient("numeric"))
def test_gradient_matches_finite_differences(family, case):
    hosts, step = case.arrays("float64"), 1e-6
    found = running.gradients(mx, case, running.eagerly(mx, case), hosts)
    positions = [index for index, each in enumerate(case.inputs.values()) if each.is_data]

    def objective(position, shift):
        moved = [np.asarray(host + shift) if i == position else host for i, host in enumerate(hosts)]
        outputs = running.float_outputs(run_eagerly(case, moved))
        return sum((out * head).sum() for out, head in zip(outputs, running.head_gradients(case, outputs)))

    random = case.random_state("directions")
    for position, gradient in zip(positions, found):
        direction = np.asarray(random.standard_normal(gradient.shape))
        slope = (objective(position, step * direction) - objective(position, -step * direction)) / (2 * step)
        wanted = pytest.approx(slope, rel=10 * case.tolerance, abs=case.tolerance)
        assert (gradient * direction).sum() == wanted, f"for {list(case.inputs)[position]}"


@each_case(lambda case: case.traces)
def test_traces_exports_and_infers(family, case):
    wanted, block = run_eagerly(case, case.arrays()), running.hybridized(mx, case)
    hosts = running.block_inputs(case)
    assert_same(case, running.forward(mx, case, block, hosts), wanted)
    if case.checks_gradient("mxnet") or case.checks_gradient("numeric"):
        eager = running.gradients(mx, case, running.eagerly(mx, case), hosts)
        assert_same(case, running.gradients(mx, case, block, hosts), eager)
    if case.exports:
        text, arrays = running.exported(block, hosts)
        symbol = mx.sym.load_json(text)
        assert_same(case, running.run_symbol(mx, case, symbol, arrays), wanted)
        check_inference(case, symbol._graph, arrays, wanted)


def check_inference(case, graph, arrays, outputs):
    """Forwards, relations give the kernel's shapes. Backwards, they may give less, but nothing wrong."""
    truth = {value: arrays[value.name] for value in graph.inputs}

    def solved(hidden=None, shape=None):
        known = {
            value.node: Declaration(shape if value == hidden else array.shape, np.dtype(array.dtype))
            for value, array in truth.items()
        }
        return solve(graph, known, Scope())

    scope = solved()
    scope.settle([scope.types[value] for value in graph.outputs])
    is_dynamic = any(node.op.is_dynamic for node in graph.nodes)
    for value, output in zip(graph.outputs, outputs):
        sizes = scope.types[value].sizes
        assert agrees(sizes, output.shape) if is_dynamic else sizes == output.shape
        assert scope.types[value].dtype.value == output.dtype

    own_names = dict(zip(running.input_names(len(case.inputs)), case.inputs))
    for hidden, array in truth.items():
        shape = array.shape
        for shown in (None, *((*shape[:axis], None, *shape[axis + 1 :]) for axis in range(len(shape)))):
            scope = solved(hidden, shown)
            for value, output in zip(graph.outputs, outputs):
                scope.observe(value, Declaration(output.shape), "given")
            assert agrees(scope.types[hidden].sizes, shape), f"{hidden.name} from {shown}"
            if own_names.get(hidden.name) in case.infers.split():
                scope.settle([scope.types[hidden]])
                assert scope.types[hidden].sizes == shape, f"{hidden.name} from {shown}"


def agrees(sizes, shape):
    return sizes is None or (len(sizes) == len(shape) and all(a in (None, b) for a, b in zip(sizes, shape)))
