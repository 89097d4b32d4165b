"""Questions for real MXNet. Run this with a Python that has MXNet 1.9.1 or 2.0.0b1.

python tests/numpy_api/oracle.py record     the result dtypes and exported graph of each expression
python tests/numpy_api/oracle.py load DIR   run the graphs that `KEEP_EXPORTS=DIR pytest` wrote
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"MXNET_ENGINE_TYPE": "NaiveEngine", "OMP_NUM_THREADS": "1"}
sys.path[0] = str(Path(__file__).parents[2])

import mxnet as mx  # noqa: E402
import numpy as np  # noqa: E402

from tests.numpy_api import operands  # noqa: E402
from tests.ops.record import isolated  # noqa: E402

VERSION = mx.__version__[:3]


def dtypes_of(expression):
    arrays = operands.as_arrays(mx, operands.hosts_for(expression))
    return [each.asnumpy().dtype.name for each in operands.evaluate(expression, mx.np, mx.npx, arrays)]


def graph_of(expression):
    """[nodes, heads], where a node is an input's name or [op, attributes, inputs]."""
    if VERSION == "1.9":
        names = operands.input_names(expression)
        outputs = operands.evaluate(
            expression, mx.sym.np, mx.sym.npx, [mx.sym.var(n).as_np_ndarray() for n in names]
        )
    else:

        class Expression(mx.gluon.HybridBlock):
            def forward(self, *arrays):  # Every input must be used.
                return [*operands.evaluate(expression, mx.np, mx.npx, arrays), *(x * 1 for x in arrays)]

        block, arrays = Expression(), operands.as_arrays(mx, operands.hosts_for(expression))
        block.hybridize()
        block(*arrays)
        outputs = list(block.export(None)[0].as_nd_ndarray())[: -len(arrays)]
    document = json.loads(mx.sym.Group([each.as_nd_ndarray() for each in outputs]).tojson())
    return [compact(node) for node in document["nodes"]], [head[:2] for head in document["heads"]]


def compact(node):
    attributes = {key: value for key, value in node.get("attrs", {}).items() if not key.startswith("__")}
    return (
        node["name"]
        if node["op"] == "null"
        else [node["op"], attributes, [edge[:2] for edge in node["inputs"]]]
    )


def record():
    with operands.recording(VERSION).open("w") as stream:
        for expression in operands.EXPRESSIONS:
            if dtypes := isolated(lambda e=expression: dtypes_of(e))[0]:
                graph = isolated(lambda e=expression: graph_of(e))[0]
                print(json.dumps([expression, dtypes, graph], separators=(",", ":")), file=stream)


def run_export(path):
    saved = json.loads(path.read_text())
    expression = saved["expression"]
    symbol = (mx.sym.load_json if VERSION == "1.9" else mx.sym.fromjson)(saved["symbol"])
    arrays = dict(
        zip(operands.input_names(expression), operands.as_arrays(mx, operands.hosts_for(expression)))
    )
    # MXNet refuses a graph without a gradient, and one with an op that has none, unless that is blocked.
    symbol = mx.sym.Group([*(mx.sym.BlockGrad(each) for each in symbol), mx.sym.var("spare") * 2])
    arrays["spare"] = mx.np.ones(1)
    options = {"default_device": mx.cpu()} if VERSION == "2.0" else {}
    found = mx.nd.CachedOp(symbol)(*[arrays[name] for name in symbol.list_inputs()], **options)
    for theirs, ours in zip(found, saved["outputs"]):
        assert theirs.shape == np.shape(ours) or not theirs.size, (theirs.shape, np.shape(ours))
        if operands.is_determined(expression) and theirs.size:
            np.testing.assert_allclose(theirs.asnumpy(), ours, rtol=1e-3, atol=1e-4)


def load(folder):
    paths, failures = sorted(Path(folder).glob(f"{VERSION}-*.json")), 0
    for path in paths:
        if problem := isolated(lambda path=path: run_export(path))[1]:
            failures += 1
            print(json.loads(path.read_text())["expression"], "\n   ", " ".join(problem.split())[-170:])
    print(f"{len(paths) - failures} of {len(paths)} exported graphs give the same results")


if __name__ == "__main__":
    mx.npx.set_np()
    {"record": record, "load": load}[sys.argv[1]](*sys.argv[2:])
