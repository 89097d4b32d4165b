"""Every line of expressions.txt against NumPy, and against the graphs that real MXNet exported for it.

Gradients and shape inference are checked by tests/ops, whose cases include these lines.
"""

import json
import os
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

import runtime as mx
from tests.numpy_api import operands
from tests.numpy_api.operands import EXPRESSIONS, as_arrays, hosts_for, is_determined
from tests.numpy_api.scenarios import SUITE

# MXNet's answers that we do not follow.
BETTER_THAN_MXNET = {
    "1.9": {
        "np.sqrt(j)": "truncated to integers",
        "np.exp(i)": "truncated to integers",
        "k * 2.5": "truncated to integers",
    },
    "2.0": {},
}
# Graphs that do not say what their expression does, because MXNet left out or changed an argument.
MISEXPORTED = {"1.9": r"constant_values|diag_indices_from", "2.0": r"random\.choice|triu_indices"}
# NumPy 2.5 dropped the cross product of 2-vectors. MXNet's recorded answer still checks ours.
NOT_IN_NUMPY = r"npx|cross\(a\[:, :2\]" + "|bitwise_left_shift" * (np.__version__ < "2")


def each(wanted=lambda expression: True):
    return pytest.mark.parametrize("expression", [each for each in EXPRESSIONS if wanted(each)])


def run(expression, hosts=None):
    arrays = as_arrays(mx, hosts_for(expression) if hosts is None else hosts)
    return [each.asnumpy() for each in operands.evaluate(expression, mx.np, mx.npx, arrays)]


def assert_same(expression, found, wanted):
    found = [np.asarray(each) for each in found]
    assert [(each.shape, each.dtype) for each in found] == [(each.shape, each.dtype) for each in wanted]
    for ours, theirs in zip(found, wanted if "random" not in expression else ()):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@each(lambda expression: is_determined(expression) and not re.search(NOT_IN_NUMPY, expression))
def test_values_are_numpys(expression, modern):
    found, wanted = run(expression), operands.evaluate(expression, np, None, hosts_for(expression))
    assert_same(
        expression, found, [np.asarray(x).astype(like.dtype) for x, like in zip(wanted, found, strict=True)]
    )


@each()
def test_dtypes_and_graphs_are_mxnets(expression, version):
    answer = SUITE.get(expression, version).answer
    if not answer or expression in BETTER_THAN_MXNET[version]:
        pytest.skip("MXNet has no answer to follow")
    (dtypes, graph), wanted = answer, run(expression)
    assert [each.dtype.name for each in wanted] == dtypes
    if graph and "Custom" not in str(graph) and not re.search(MISEXPORTED[version], expression):
        assert_same(expression, run_graph(expression, as_json(*graph)), wanted)


def as_json(nodes, heads):
    def entry(position, node):
        if isinstance(node, str):
            return {"op": "null", "name": node, "inputs": []}
        return {"op": node[0], "name": f"node{position}", "attrs": node[1], "inputs": node[2]}

    return json.dumps({"nodes": [entry(*pair) for pair in enumerate(nodes)], "heads": heads})


def run_graph(expression, text):
    symbol = mx.sym.load_json(text)
    arrays = dict(zip(operands.input_names(expression), as_arrays(mx, hosts_for(expression))))
    return symbol.eval(**{name: arrays[name].as_nd_ndarray() for name in symbol.list_arguments()})


@each()
def test_traces_and_exports(expression, version):
    block = operands.as_block(mx, expression, "hybrid_forward" if version == "1.9" else "forward")
    wanted, arrays = run(expression), as_arrays(mx, hosts_for(expression))
    block(*arrays)
    assert_same(expression, block(*arrays), wanted)
    assert block.calls == 1
    symbol, constants = block.export(None)
    if not constants:
        assert_same(expression, run_graph(expression, symbol.tojson()), wanted)
        if (folder := os.environ.get("KEEP_EXPORTS")) and SUITE.get(expression, version).answer:
            saved = {
                "expression": expression,
                "symbol": symbol.tojson(),
                "outputs": [x.tolist() for x in wanted],
            }
            Path(folder, f"{version}-{zlib.crc32(expression.encode())}.json").write_text(json.dumps(saved))
