"""Going to training steps, the History pane, and a diverging run in a real terminal."""

import subprocess
import sys

import pytest

from tests.tui.driving import SCRIPTS, debugging, journey
from tests.tui.terminal import Terminal

# One weight w and the loss w²/2, so a step multiplies w by 1 − rate: by 0.99, and from step 195 on by −16.
# `steady` is pulled towards 0 all along.
RUNAWAY = """\
import mxnet as mx
from mxnet import autograd, gluon


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.steady = self.params.get("steady", shape=(1,), init="ones", lr_mult=1e-3)
        self.wild = self.params.get("wild", shape=(1,), init="ones")

    def hybrid_forward(self, F, x, steady, wild):
        return (F.square(steady * x) + F.square(wild * x)) / 2


def train(net, trainer):
    x = mx.nd.ones(1)
    for epoch in range(4):
        for batch in range(100):
            done = 100 * epoch + batch
            trainer.set_learning_rate(0.01 if done < 194 else RATE)
            with autograd.record():
                loss = net(x)
            loss.backward()
            trainer.step(1)


RATE = 17
net = Net()
net.initialize()
net.hybridize()
train(net, gluon.Trainer(net.collect_params(), "sgd"))
"""


def status(user):
    return user.status


def flattened(user):
    return " ".join(user.screen.split())


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "train.py").write_text(RUNAWAY)
    return path


def test_the_script_overflows_at_step_212():
    """Its square, in float32."""
    sizes = {step: 0.99**194 * 16.0 ** (step - 195) for step in (211, 212)}
    assert sizes[211] ** 2 < 3.4e38 < sizes[212] ** 2


def test_a_diverging_run_in_a_real_terminal(script):
    with Terminal(script, "--break", "nan", size=(80, 24), NO_COLOR="1") as terminal:
        terminal.expect_on_screen(r"step 212, epoch 3.*PAUSED at nan")
        terminal.send("!done + 1, batch\r")
        terminal.expect_on_screen(r"\(212, 11\)")
        terminal.send("\x1b")
        terminal.expect_on_screen(r"q quit")
        terminal.send("9")
        terminal.expect_on_screen(r"learning rate.*\n. ?wild .*grows from step 196")
        terminal.send("I" * 16)
        terminal.expect_on_screen(r"step 196 of 212, epoch 2")
        terminal.expect_on_screen(r"Step 196, epoch 2: loss 3\.07, learning rate 17")  # (0.981² + 2.277²) / 2


@journey
async def test_a_step_ahead_is_run_to_and_one_behind_is_on_the_record(script):
    async with debugging(script, breakpoints=["step 50"]) as user:
        await user.until("PAUSED at step 50", status)
        await user.type("!done")
        await user.until("49", lambda user: user.selected("python"))
        await user.press("escape")
        await user.type(":step 150")
        await user.until("step 150, epoch 2", status)
        await user.until("PAUSED", status)
        await user.until("done 149", flattened)
        await user.press("i")
        await user.until("done 150", flattened)
        await user.type(":step 11")
        assert "step 11 of 151, epoch 1" in user.status
        assert f"loss {(1 + 0.99**20) / 2:.3g}" in user.caption
        await user.type(":epoch 2")
        assert "step 101 of 151, epoch 2" in user.status
        await user.type(":delete")
        await user.type(":rerun")
        await user.until("done 100", flattened)


@journey
async def test_a_trace_has_the_same_steps(script, tmp_path):
    command = [sys.executable, "-m", "hybridviz", "run", "--trace", tmp_path / "t.hvtrace", script]
    printed = subprocess.run(command, capture_output=True, text=True).stderr
    assert "net.wild, which grows from step 196" in printed and "in step 212" in printed
    async with debugging(tmp_path / "t.hvtrace", breakpoints=["epoch 4"]) as user:
        assert "diverged" in user.caption and "!" in user.row("history", "└")
        await user.press("j", "j")
        assert "wild" in user.selected("history") and "grows from step 196" in user.selected("history")
        await user.press("enter")
        assert "step 196 of 400, epoch 2" in user.status
        assert f"gradient norm of wild {0.99**194 * 16:.3g}" in user.pane("history")
        await user.press("v")
        assert "update ratio of wild 17" in user.pane("history")
        await user.press("z", "l", "enter")
        assert "of 400" in user.status and "step 196 " not in user.status
        await user.type(":step 250")
        await user.press("c")
        assert "step 301 of 400, epoch 4" in user.status
        await user.type(":step 401")
        assert "ends with step 400" in user.caption
        await user.type(":break 23 if loss > 5")
        assert "needs a live script" in user.caption
        await user.press("!")
        assert "Only a live script" in user.caption


@journey
async def test_a_run_without_training_has_no_steps():
    async with debugging(SCRIPTS / "looping.py", arguments=("1",)) as user:
        await user.until("FINISHED", status)
        assert "step" not in user.status and "History" not in user.screen
        await user.type(":step 3")
        assert "has no training step" in user.caption
