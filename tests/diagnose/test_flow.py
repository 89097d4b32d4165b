"""Following values back through source, and editing that source. Python itself gives the right answers."""

import ast
import runpy
import sys
import textwrap

import pytest

from hybridviz.diagnose.editing import Editor
from hybridviz.diagnose.leads import Case
from hybridviz.diagnose.leads.wrong_sizes import sizes
from hybridviz.flow import Ref, callee_name, evaluate, flow_of, literals_behind, name_given_to, trail_text
from hybridviz.replay import Log


def log_of(source, file="main.py", **modules):
    log = Log()
    log.sources.add(file, source)
    for name, text in modules.items():
        log.sources.modules[name] = f"{name}.py"
        log.sources.add(f"{name}.py", text)
    return log


def call_of(log, name, file="main.py"):
    return next(node for node in ast.walk(log.sources.tree(file)) if callee_name(node) == name)


def probed(source, **modules):
    """The flow of `source`, and what it passes to `probe`."""
    log = log_of(textwrap.dedent(source), **modules)
    return flow_of(log), Ref(call_of(log, "probe").args[0])


CONFIG = "WIDTH = 12\nSIZES = {'hidden': WIDTH * 2}\n"
PROGRAMS = {
    "arithmetic": "a = 4\nb = a * 3 + 1\nprobe(max(b // 2, -a))",
    "rebinding": "a = 1\na = 2\nprobe(a)\na = 3",
    "call": "def f(a, b):\n    return a - b\nf(1, 1)\nprobe(f(b=2, a=9))",
    "default": "def f(a, b=5):\n    probe(b)\nf(1)",
    "keyword-only": "def f(*rest, size=7):\n    return size\nprobe(f(1, 2))",
    "positional-only": "class A:\n    def __init__(self, n, /):\n        self.n = n\nprobe(A(6).n)",
    "spread": "def f(a, b, c=0):\n    return b * c\nprobe(f(*(1, 2), **{'c': 8}))",
    "varargs": "def f(*sizes, **options):\n    return sizes[1] + options['k']\nprobe(f(1, 20, k=3))",
    "closure": "def make(n):\n    probe((lambda: n + 1)())\nmake(4)",
    "decorated": "import functools\n@functools.cache\ndef f(n):\n    return n * 2\nprobe(f(4))",
    "async": """
        import asyncio
        async def f(n):
            return n
        async def g(n):
            probe(await f(n + 1))
        asyncio.run(g(3))
    """,
    "walrus": "if (n := 6) > 2:\n    probe(n + (m := 2))",
    "property": "class A:\n  k = 3\n  @property\n  def n(self):\n    return self.k * 2\nprobe(A().n)",
    "inheritance": "class A:\n    n = 3\nclass B(A):\n    pass\nprobe(B().n)",
    "stored attribute": "class A:\n    n = 3\na = A()\na.n = 4\nprobe(a.n)",
    "dict": "base = {'a': 1, 'b': 2}\nmine = {**base, 'a': 5}\nprobe(mine['a'] * mine.get('b'))",
    "updated dict": "d = dict(a=1, b=2)\nd.update(a=7)\nd['b'] = 3\nprobe(d['a'] * d['b'])",
    "dataclass": """
        from dataclasses import dataclass
        @dataclass
        class Config:
            a: int = 1
            b: int = 2
            c: int = 3
        config = Config(10, c=30)
        probe((config.a, config.b, config.c))
    """,
    "argparse": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("-b", "--batch-size", default=32)
        parser.add_argument("--hidden", dest="units", default=5)
        options = parser.parse_args([])
        probe(options.batch_size + options.units)
    """,
    "import": "import flow_config as c\nprobe(c.SIZES['hidden'])",
    "from import": "from flow_config import WIDTH as w\nprobe(w)",
    "star import": "from flow_config import *\nprobe(WIDTH)",
    "unpacking": "a, (b, c), *rest, z = 1, (2, 3), 4, 5, 6\nprobe((a, c, rest[1], z))",
    "comprehension": "doubled = [2 * n for n in (3, 4)]\nprobe(doubled[1])",
    "length": "names = ['a', 'b', 'c']\nprobe(len(names))",
    "condition": "wide = False\nprobe(8 if wide else 2)",
    "tabs and accents": "def größe(n):\n\treturn n * 2\nprobe(größe(len('é')))",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_value_is_what_python_makes_it(name, tmp_path, monkeypatch):
    source, seen = textwrap.dedent(PROGRAMS[name]), []
    (tmp_path / "main.py").write_text(source, encoding="utf-8")
    (tmp_path / "flow_config.py").write_text(CONFIG)
    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path(str(tmp_path / "main.py"), {"probe": seen.append})
    sys.modules.pop("flow_config", None)
    assert [evaluate(*probed(source, flow_config=CONFIG))] == seen


@pytest.mark.parametrize(
    "source",
    [
        "n = 1\nif input():\n    n = 2\nprobe(n)",
        "n = 1\nwhile input():\n    probe(n)\n    n = n + 1",
        "def f(n):\n    return f(n)\nprobe(f(1))",
        "names = ['a']\nnames.append('b')\nprobe(len(names))",
        "probe(1 // 0)",
        "probe(((((((9**31) ** 31) ** 31) ** 31) ** 31) ** 31) ** 31)",
    ],
)
def test_a_value_that_is_not_plain_is_unknown(source):
    assert evaluate(*probed(source)) is None


@pytest.mark.parametrize(("field", "behind"), [("x", {28, 4}), ("y", {10, 4})])
def test_each_field_of_a_batch_has_its_own_sources(field, behind):
    flow, ref = probed(f"""
        images, labels = np.zeros(28), np.arange(10)
        for step, (x, y) in enumerate(DataLoader(ArrayDataset(images, labels), batch_size=4)):
            probe({field})
    """)
    assert {each.node.value for each in literals_behind(flow, ref)} == behind


def test_a_trail_names_each_stop():
    flow, ref = probed("tile = 20\nside = tile * 2\nprobe(side)")
    literal = next(each for each in literals_behind(flow, ref) if each.node.value == 20)
    assert trail_text(flow, literal, "data") == "tile → side (main.py:2) → data"


@pytest.mark.parametrize("parameters", ["size=7", "size=7, /", "*, size=7", "size=7, /, other=1"])
def test_a_default_goes_by_the_name_of_its_parameter(parameters):
    flow, ref = probed(f"def f({parameters}):\n    probe(size)\nf()")
    assert name_given_to(flow, flow.makers(ref)[0].node) == "size"


@pytest.mark.parametrize(("source", "have", "want"), [("10000000000 // 5", 2 * 10**9, 7), ("6 - 2", 4, 0)])
def test_a_sum_with_extreme_numbers_is_solved(source, have, want):
    log = log_of(f"probe({source})")
    leads = sizes(Case(log, [Ref(call_of(log, "probe").args[0])], have, want))
    fix = next(each.fix for each in leads if each.fix)
    assert eval(fix.edits[0].text, {"probe": int}) == want


def after(source, change):
    """`source` once `change` has edited its call of `f`, or None if it offers no edit."""
    log = log_of(source)
    fix = change(Editor(log.sources), call_of(log, "f"))
    if fix is None:
        return None
    lines = source.split("\n")
    for edit in sorted(fix.edits, key=lambda each: -each.line):
        lines[edit.line - 1 : edit.end_line] = edit.text.splitlines()
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("f()", "f(k=1)"),
        ("f(k=2)  # why", "f(k=1)  # why"),
        ("é = f('ü', *rest)", "é = f('ü', *rest, k=1)"),
        ("f(**options)", "f(k=1, **options)"),
        ("f(a, **options)", "f(a, k=1, **options)"),
        ("f(\n\ta,  # (first)\n)", "f(\n\ta, k=1,  # (first)\n)"),
        ("f((a + b))", "f(a + b, k=1)"),
        ("f(x for x in y)", "f((x for x in y), k=1)"),
    ],
)
def test_passing_an_argument(source, expected):
    assert after(source, lambda edit, call: edit.pass_argument(call, "k", "1")) == expected


def test_edits_of_expressions_keep_the_rest_of_the_line():
    source = "s = 'é'; f(a + b,\n  'ü', k=2)  # ß"
    assert after(source, lambda edit, call: edit.swap(*call.args)) == "s = 'é'; f('ü',\n  a + b, k=2)  # ß"
    assert after(source, lambda edit, call: edit.follow(call.args[0], ".T")) == source.replace(
        "a + b", "(a + b).T"
    )
    assert (
        after(source, lambda edit, call: edit.drop_argument(call, call.args[1]))
        == "s = 'é'; f(a + b, k=2)  # ß"
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("if a:\n\tf()", "if a:\n\tg()\n\tf()"),
        ("@cached\ndef h(a=f()):\n    pass", "g()\n@cached\ndef h(a=f()):\n    pass"),
        ("if a: f()", None),
        ("if a:\n    pass\nelif f():\n    pass", None),
    ],
)
def test_inserting_a_line(source, expected):
    assert after(source, lambda edit, call: edit.insert(call, "g()")) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [("f(\n)\ng()", "g()"), ("for a in b:\n\tf()", "for a in b:\n\tpass"), ("f(); g()", None)],
)
def test_removing_a_line_loses_nothing_else(source, expected):
    assert after(source, lambda edit, call: edit.remove(call)) == expected


def test_enclosing_follows_the_indentation_and_joins_a_block():
    def enclosed(source):
        return after(source, lambda edit, call: edit.enclose(call, call, "with r():"))

    assert enclosed("if a:\n\tf()") == "if a:\n\twith r():\n\t\tf()"
    assert enclosed("with r():\n    g()\nf()") == "with r():\n    g()\n    f()"


def test_an_installed_package_is_not_edited():
    file = "/env/site-packages/tool.py"
    log = log_of("f(1)", file)
    assert Editor(log.sources).pass_argument(call_of(log, "f", file), "k", "1") is None
