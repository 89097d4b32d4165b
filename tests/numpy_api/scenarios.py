"""What real MXNet is asked about each expression: its results' dtypes, and the graph that it exports."""

import json

from tests.numpy_api import operands
from tests.oracle import isolated, version_of
from tests.recorded_answers import VERSIONS, Suite

SUITE = Suite(__file__)


def dtypes_of(mx, expression):
    arrays = operands.as_arrays(mx, operands.hosts_for(expression))
    return [each.asnumpy().dtype.name for each in operands.evaluate(expression, mx.np, mx.npx, arrays)]


def graph_of(mx, expression):
    """[nodes, heads], where a node is an input's name or [op, attributes, inputs]."""
    if version_of(mx) == "1.9":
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


def ask(mx, expression):
    """[dtypes, graph], or None if MXNet refuses the expression. The graph is None if it cannot export it."""
    mx.npx.set_np()
    dtypes, _ = isolated(dtypes_of, mx, expression)
    return [dtypes, isolated(graph_of, mx, expression)[0]] if dtypes else None


for expression in operands.EXPRESSIONS:
    SUITE.add(expression, ask, expression, versions=VERSIONS)
