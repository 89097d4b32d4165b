"""The table, the picture, the page and the debugger give one tree. Each is read back from what it shows."""

import asyncio
import re
from xml.etree import ElementTree

import pygraphviz
import pytest

import hybridviz
import runtime as mx
from hybridviz.session.settings import Settings
from hybridviz.session.targets import trace_of
from runtime.gluon import nn
from tests.page.browser import chromium, why_absent
from tests.pictures.models import IMAGE, Residual, Unit, saved, unrolled
from tests.tui.driving import debugging

COUNT = re.compile(r" ×\d+$")


def nested(rows):
    """From (depth, name, kind) rows to (name, kind, children)."""
    root = []
    stack = [(-1, root)]
    for depth, name, kind in rows:
        while stack[-1][0] >= depth:
            stack.pop()
        stack[-1][1].append((name, kind, children := []))
        stack.append((depth, children))
    return root


def as_on_paper(tree):
    """Where every op can be reached, a chain opens, and so does each instance of a repeat."""
    return [
        (name, kind, [] if " · " in kind else as_on_paper(children[0][2] if COUNT.search(kind) else children))
        for name, kind, children in tree
        if kind != "input"
    ]


def table_of(run, command):
    lines = command("show", run.path, "--depth", 9).stdout.split("\n\n")[0].splitlines()
    kinds, outputs = lines[1].index("type"), lines[1].index("output")
    rows = [each for each in lines[2:] if not each.startswith("The rows")]
    found = [(len(x) - len(x.lstrip()), x[:kinds].strip().strip("·"), x[kinds:outputs].strip()) for x in rows]
    return nested(row for row in found if row[2] != "input")


def picture_of(run, tmp_path):
    """Graphviz keeps no order between boxes and frames, and a frame leaves out some kinds."""

    def heading(label):
        first = ElementTree.fromstring(
            label.removeprefix("<<").removesuffix(">>").join("<>") if label[:2] == "<<" else label
        )[0]
        return " ".join("".join(first.itertext()).split())

    def members(graph):
        inner = {node for each in graph.subgraphs() for node in each.nodes()}
        boxes = [
            heading(node.attr["label"])
            for node in graph.nodes()
            if node not in inner and node.attr["fillcolor"] != inputs
        ]
        frames = [(heading(each.graph_attr["label"]), members(each)) for each in graph.subgraphs()]
        return [(text, []) for text in boxes] + frames

    run.render(tmp_path / "a.dot", depth=9)
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"))
    (inputs,) = {node.attr["fillcolor"] for node in graph.nodes() if heading(node.attr["label"]) == "data"}
    return members(graph)


def is_drawn_as(tree, drawn):
    """Whether each part has its own box or frame, headed by its name or its kind or both."""
    left = list(drawn)
    for name, kind, children in tree:
        headings = (f"{name} {kind}".strip(), name, kind * (not name))
        twin = next((x for x in left if x[0] in headings and is_drawn_as(children, x[1])), None)
        if twin is None:
            return False
        left.remove(twin)
    return not left


async def debugger_of(run):
    async with debugging(run.path, (220, 160)) as user:
        await user.press("$", "2", "+", "z", "R")
        lines = [re.sub(r"^.[▌ ][x! ] ", "", line) for line in user.pane("graph").splitlines()[1:-1]]
    start = min(re.search(r"[\w▸▾\[]", line).start() for line in lines if line.strip(" ┃│"))
    rows = []
    for line in (line[start:].rstrip(" ┃│") for line in lines if line.strip(" ┃│")):
        cells = re.split(r"  +", re.sub(r" +(\([\d?*, ]+\)|\?)( .*)?$", "", line.lstrip(" ▸▾")))
        kind = re.sub(r" (pad \d|\w+=.*)$", "", cells[-1])
        rows.append((len(line) - len(line.lstrip()), cells[0] if cells[1:] else "", kind))
    return as_on_paper(nested(rows))


def page_of(run, tmp_path):
    run.render(tmp_path / "a.html")
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "a.html").as_uri())
        tree = page.evaluate(
            """(SHUT) => {
                for (let shut; (shut = document.querySelector(SHUT)); ) shut.click();
                const read = (entry) => [
                    entry.firstChild.querySelector(".name")?.textContent ?? "",
                    entry.firstChild.querySelector(".kind").textContent,
                    [...entry.querySelectorAll(":scope > ul > li")].map(read),
                ];
                return read(document.querySelector("#outline li"))[2];
            }""",
            '.twisty[aria-expanded="false"]',
        )
    return as_on_paper(tree)


def eager_parent():
    net = nn.Sequential()
    net.add(nn.Conv2D(4, 1), Unit(), Unit(), nn.Dense(2))
    return net


@pytest.mark.parametrize("subject", ["hybridized", "failed", "eager parent", "file"])
def test_all_views_give_the_same_tree(subject, recorded, command, tmp_path):
    if subject == "file":
        file = saved(unrolled(mx.rnn.LSTMCell(4, prefix="lstm_"), 5), tmp_path)
        run = hybridviz.load(trace_of(str(file), Settings()))
    else:
        build = {"hybridized": Residual, "failed": lambda: Residual(padding=0), "eager parent": eager_parent}
        run = recorded(build[subject], IMAGE, fails=subject == "failed")
    table = table_of(run, command)
    assert re.search(r"(Unit|step) ×\d', \[\(", str(table)), "a repeat, with its insides"
    assert is_drawn_as(table, picture_of(run, tmp_path))
    assert asyncio.run(debugger_of(run)) == table
    if reason := why_absent():
        pytest.skip(reason)
    assert page_of(run, tmp_path) == table
