"""Seeded random blocks, whose loops, flags and reused names test how the source is put together."""

import linecache
import random

import numpy as np
import pytest

import runtime as mx
from runtime.core.pytorch import files

NAMES = ["x", "y", "h", "out"]
HEAD = """
class {name}(nn.HybridBlock):
    def __init__(self, depth, flag, scale):
        super().__init__()
        self.depth, self.flag, self.scale = depth, flag, scale
        self.layers = nn.HybridSequential()
        self.layers.add(*[make_layer() for _ in range(depth)])
        self.dense, self.extra = nn.Dense(3, flatten=False), make_layer() if flag else None
        self.gain = self.params.get("gain", shape=(3,))
        self.parts = [make_child() for _ in range(depth)]
        for part in self.parts:
            self.register_child(part)

    def hybrid_forward(self, F, x, y, gain):
        h, out, kept = x, y, []
"""


def expression(draw, loop):
    a, b = draw.choices(NAMES, k=2)
    forms = [
        f"F.tanh({a})",
        f"{a} + {b}",
        f"{a} * F.sigmoid({b})",
        f"{a} * self.scale",
        f"self.dense({a})",
        a,
    ]
    forms += [f"F.tanh({a} * gain) - {b}", f"self.layers({a})", f"{a} + kept[-1] if kept else {a}"]
    if loop:
        forms += [
            f"self.layers[i]({a})",
            f"{a} + i",
            f"{a} * (1 + i * i) / 9",
            f"self.layers[-1 - i]({a})",
        ] * 2
        forms += [f"kept[i] - {a} if i < len(kept) else {b}", f"{a} + F.slice_axis(y, 0, i, i + 1)"]
    return draw.choice(forms)


def statements(draw, depth, loop=False):
    lines = []
    for _ in range(draw.randint(1, 4) if depth else draw.randint(2, 6)):
        kind, (a, b, c, d) = draw.random(), draw.choices(NAMES, k=4)
        if kind < 0.2 and depth < 2:
            lines += ["for i in range(self.depth):", *(f"    {x}" for x in statements(draw, depth + 1, True))]
        elif kind < 0.3 and depth < 2:
            lines += ["if self.flag:", f"    {a} = self.extra({b})"]
            lines += [f"    {x}" for x in statements(draw, depth + 1, loop)]
        elif kind < 0.4:
            lines.append(f"kept.append({a})")
        elif kind < 0.47:
            lines.append(f"{a}, {b} = {c}, {d}")
        elif kind < 0.6:
            lines.append(f"{a}, {b} = self.parts[{'i' if loop else 0}]({c}, {d})")
        else:
            lines.append(f"{a} = {expression(draw, loop)}")
    return lines


def random_block(seed):
    draw, source = random.Random(seed), ""
    for name in ("Inner", "Outer"):
        lines = [*statements(draw, 0), "return F.add_n(h, x, *kept), F.tanh(out) + y"]
        source += HEAD.format(name=name) + "".join(f"        {line}\n" for line in lines)
    file, depth = f"<block {seed}>", [0]
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    nn, shared = mx.gluon.nn, mx.gluon.nn.Dense(3, flatten=False)

    class Pair(nn.HybridBlock):
        def hybrid_forward(self, F, first, second):
            return second * 0.5, F.tanh(first + second)

    def make_layer():
        kinds = [
            lambda: nn.Dense(3, "tanh", flatten=False),
            nn.LayerNorm,
            lambda: nn.Activation("tanh"),
            lambda: shared,
        ]
        return kinds[draw.randrange(4) if seed % 2 else 0]()

    def make(name):
        depth[0] += 1
        made = scope[name](draw.randint(1, 4), draw.random() < 0.5, draw.choice([0.5, 0.25, -1]))
        depth[0] -= 1
        return made

    scope = {
        "nn": nn,
        "make_layer": make_layer,
        "make_child": lambda: make("Inner") if depth[0] < 2 else Pair(),
    }
    exec(compile(source, file, "exec"), scope)
    return make("Outer")


def check(exported, seed):
    mx.random.seed(seed)
    net, values = random_block(seed), np.random.default_rng(seed).uniform(-1, 1, (2, 4, 3))
    net.initialize(mx.init.Normal(0.4))
    export = exported(net, *map(mx.nd.array, values))
    assert len(export.report["differences"]) == 2
    return export


@pytest.mark.parametrize("seed", range(20))
def test_the_source_computes_what_the_block_does(exported, monkeypatch, seed):
    monkeypatch.setattr(files, "_formatted", lambda source: source)
    check(exported, seed)
