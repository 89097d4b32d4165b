import functools
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from click.testing import CliRunner

import hybridviz
from hybridviz.cli import main
from hybridviz.render.pictures import sheet_of
from runtime.core.backends import BACKENDS
from runtime.partition import accept, backend, reject
from tests.pictures.models import Lambda


@pytest.fixture
def recorded(tmp_path):
    """Calls `net` on arrays of these shapes under a recorder. With `fails`, that must raise."""
    import runtime as mx

    def record(build, *shapes, hybridize=True, fails=False, values=False, then=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.hvtrace"
        try:
            with hybridviz.record(path, values=values):
                net = build()
                net.initialize()
                net.hybridize(hybridize)
                inputs = [mx.nd.ones(shape) for shape in shapes]
                net(*inputs)
                if then:
                    then(net, *inputs)
        except Exception:
            if not fails:
                raise
        else:
            assert not fails
        return hybridviz.load(path)

    return record


@pytest.fixture
def partitioned(recorded, monkeypatch):
    """A run of tanh, exp, exp, sin and tanh twice, under a backend that takes only tanh."""
    monkeypatch.setitem(BACKENDS, "picky", None)
    del BACKENDS["picky"]

    @backend("picky")
    class Picky:
        def judge(self, node):
            reason = "overflows" if node.op == "exp" else "periodic"
            return accept() if node.op == "tanh" else reject(reason, "cannot do {op}", op=node.op)

        def compile(self, region):
            return lambda x: [functools.reduce(lambda y, _: np.tanh(y), region.nodes, x)]

    def chain(F, self, x):
        return F.tanh(F.tanh(F.sin(F.exp(F.exp(F.tanh(x))))))

    return recorded(lambda: Lambda(chain), (1, 3), then=lambda net, x: net.optimize_for(x, backend="picky"))


@pytest.fixture
def drawn():
    """A run's picture, read back from its DOT: its boxes, frames, edges and caption."""

    def text(label):
        rows = ElementTree.fromstring(
            label.removeprefix("<<").removesuffix(">>").join("<>") if label[:2] == "<<" else label
        )
        return " | ".join(re.sub(r"\s+", " ", "".join(row.itertext())).strip() for row in rows)

    def frames(graph):
        return [
            each for inner in graph.subgraphs() for each in (text(inner.graph_attr["label"]), *frames(inner))
        ]

    def draw(run, **options):
        sheet = sheet_of(run.log, run.findings, **options)
        graph = pygraphviz.AGraph(string=sheet.draw("dot").decode())
        boxes = {node: text(node.attr["label"]) for node in graph.nodes()}

        def box(words):
            (found,) = [each for each in boxes.values() if words in each]
            return found

        def edge(source, user):
            (found,) = [each for each in graph.edges() if source in boxes[each[0]] and user in boxes[each[1]]]
            return found.attr

        caption = text(graph.graph_attr["label"])
        return SimpleNamespace(
            boxes=list(boxes.values()),
            frames=frames(graph),
            caption=caption,
            box=box,
            edge=edge,
            advice=" ".join(sheet.advice),
        )

    return draw


@pytest.fixture
def command():
    return lambda *words, **more: CliRunner().invoke(
        main, list(map(str, words)), catch_exceptions=False, **more
    )
