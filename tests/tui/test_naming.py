"""What files, functions and the sources of sizes are called."""

import ast

import pytest

import hybridviz
import runtime as mx
from hybridviz.replay.files import FileNames
from hybridviz.replay.sources import Sources
from hybridviz.structure.sizes import step_reason


def test_a_file_is_named_by_the_shortest_end_that_is_its_own():
    expected = {
        "/p/train.py": "train.py",
        "/p/data/utils.py": "data/utils.py",
        "/p/utils.py": "p/utils.py",
        "/p/a/x/net.py": "a/x/net.py",
        "/p/b/x/net.py": "b/x/net.py",
        "/p/y/net.py": "y/net.py",
        "/p/twice.py": "twice.py",
        "/p/./twice.py": "twice.py",
    }
    names = FileNames(expected)
    assert {file: names.name(file) for file in expected} == expected


def test_a_place_knows_its_async_function_and_later_namesakes():
    sources = Sources()
    sources.add("/p/a/utils.py", "def outer():\n    async def fetch():\n        return 1\n")
    site = sources.place(next(x for x in ast.walk(sources.tree("/p/a/utils.py")) if type(x) is ast.Return))
    assert (site.function, str(site)) == ("fetch", "utils.py:3")
    sources.add("/p/b/utils.py", "")
    assert str(site) == "a/utils.py:3"


@pytest.mark.parametrize(
    ("rule", "reasons"),
    [
        (lambda h, w: [h, w], ["follows from axis 0 of x", "follows from axis 1 of x"]),
        (lambda h, w: [w, h], ["follows from axis 1 of x", "follows from axis 0 of x"]),
        (lambda h, w: [h, 4], ["follows from axis 0 of x", "= infer_shape((4, 4))"]),
    ],
)
def test_a_size_does_not_follow_from_one_that_is_only_equal(rule, reasons):
    @mx.operator.register("square")
    class Square(mx.operator.CustomOpProp):
        def infer_shape(self, in_shape):
            return in_shape, [rule(*in_shape[0])], []

    with hybridviz.record() as run:
        mx.sym.Custom(mx.sym.var("x"), op_type="square").infer_shape(x=(4, 4))
    (graph,) = run.log.graphs.values()
    assert [step_reason(run.log, step) for step in run.log.dims(graph.ops[-1].outputs[0])] == reasons
