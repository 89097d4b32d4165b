"""Random programs of views and writes give the same answers, hybridized or not."""

import random

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon

SOURCES = ("x * 1", "x", "y", "F.ones((3, 4))", "F.zeros((3, 4)) + 2", "x + y", "self.outer * 2")
VIEWS = (
    "{}[1]", "{}[1:3]", "{}[1:2, 0:2]", "{}[:, 1]", "{}[::2]", "{}[1, 1:3]", "{}[..., 0:1]", "{}[0:1, ::2]",
    "{}.reshape((-1,))", "{}.T", "{}.detach()", "{}.astype('float32', copy=False)", "{}.copy()", "{} * 2",
)  # fmt: skip
WRITES = (
    "{a} += 1", "{a} *= {b}.mean()", "{a}[0] = 5", "{a}[:] = {b}.mean()", "{a}[0:1] += {b}.max()",
    "{a} -= {a} * 0.5",
)  # fmt: skip
LOOPS = (
    "{new} = loops.foreach(lambda row, s: (row * 2, s), {a}, [{b}])[1][0]",
    "{new} = loops.foreach(lambda row, s: (row.__iadd__(1), s), {a}, [])[0]",
    "{new} = loops.foreach(lambda row, s: (row, [s[0].__iadd__(1)]), {a}, [{b}])[1][0]",
    "{new} = loops.foreach(lambda row, s: (row, [s[0] + 1]), {a}, [{b}])[1][0]",
    "{new} = loops.foreach(lambda row, s: (s[0] * 1, [s[0].__imul__({b}.mean())]), x, [{a}])[0]",
    "{new} = loops.foreach(lambda row, s: (s[0], [s[0].__iadd__(1)]), {a}, [{b} * 1])[0]",
    "{new} = loops.cond(x.sum() > 0, lambda: {a}, lambda: {a} * 2)",
)


def program(rng):
    lines = [f"v{index} = {rng.choice(SOURCES)}" for index in range(2)]
    names = ["v0", "v1"]
    for _ in range(rng.randint(3, 7)):
        a, b, new, kind = rng.choice(names), rng.choice(names), f"v{len(names)}", rng.random()
        if kind < 0.45:
            lines.append(rng.choice(WRITES).format(a=a, b=b))
            continue
        names.append(new)
        loop = rng.choice(LOOPS).format(a=a, b=b, new=new)
        lines.append(loop if kind > 0.9 else f"{new} = {rng.choice(VIEWS).format(a)}")
    result = f"return [each * x.mean() for each in ({', '.join(names)})]"
    return "def forward(self, x, y):\n" + "".join(f"    {line}\n" for line in [*lines, result])


def outcome(source, F, hybridize, same, recording):
    space = {"F": F, "loops": mx.nd.contrib}
    exec(source, space)
    block = type("Random", (gluon.HybridBlock,), {"forward": space["forward"]})()
    block.outer = F.ones((3, 4))
    net = gluon.nn.HybridLambda(lambda F, x, y: block(x, y))
    net.hybridize(hybridize)
    seen = []
    for call in range(2):
        leaf = F.array(np.arange(12).reshape(3, 4) / 8 + call)
        leaf.attach_grad()
        with autograd.record() if recording else autograd.pause():
            x = leaf * 1
            y = x if same else leaf + 1
            outputs = net(x, y)
            total = sum(each.sum() for each in outputs)
        if recording:
            total.backward()
        seen += [each.asnumpy() for each in (*outputs, x, y, leaf.grad)]
        block.outer += 1
    return seen


@pytest.mark.parametrize("recording", [False, True])
@pytest.mark.parametrize("F", [mx.nd, mx.np], ids=["nd", "np"])
def test_hybridizing_changes_no_answer(F, recording, seeds=range(120)):
    compared = 0
    for seed in seeds:
        source, same = program(random.Random(seed)), seed % 5 == 0
        if recording and "detach" in source:
            continue  # A write through detach() changes what the tape saved.
        try:
            expected = outcome(source, F, False, same, recording)
        except (mx.MXNetError, IndexError, TypeError):
            continue  # Not every random program is valid.
        compared += 1
        for got, wanted in zip(outcome(source, F, True, same, recording), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, err_msg=f"{seed}\n{source}")
    assert compared > len(seeds) / 3


def test_a_view_follows_a_write_on_the_tape():
    x = mx.nd.array([[1, 2], [3, 4]])
    x.attach_grad()
    with autograd.record():
        y = x * 1
        first = y[0]
        y *= 3
        y[1][:] = first * 2
        total = y.sum()
    total.backward()
    assert y.asnumpy().tolist() == [[3, 6], [6, 12]]
    assert x.grad.asnumpy().tolist() == [[9, 9], [0, 0]]
