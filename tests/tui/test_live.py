"""Journeys with a real script, and one in a real terminal."""

import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.tui.driving import PATIENCE, SCRIPTS, debugging, journey
from tests.tui.terminal import ROOT, Terminal

LOOPING = SCRIPTS / "looping.py"


def status(user):
    return user.status


def is_alive(pid):
    """An orphan that nothing has reaped yet does not count."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


async def go_on(user, key, text):
    before = user.app.debugger.live.pause
    await user.press(key)
    await user.until("True", lambda user: str(user.app.debugger.live.pause not in (None, before)))
    await user.until(text)


@journey
async def test_each_kind_of_breakpoint_pauses_the_process():
    async with debugging(LOOPING, breakpoints=["shape second.weight"], arguments=("3",)) as user:
        await user.until("PAUSED at shape second.weight", status)
        assert "turn 0" in user.pane("output") and "turn 1" not in user.pane("output")
        await user.type(":delete")
        await user.type(":break op log")
        await go_on(user, "c", "PAUSED at op log")
        await user.type(":delete")
        await user.type(":break second")
        await go_on(user, "c", "PAUSED at block net.second in call 2")
        assert "second has just run" in user.caption
        await user.type(":print output")
        await user.until("min 40   max 168")  # 4 × the row sums of ramp + 1, which are 10, 26 and 42.
        await user.press("escape")
        await user.type(":delete")
        await user.type(":break looping.py:24")
        await go_on(user, "c", "PAUSED at looping.py:24 in call 2")
        await user.type(":delete")
        await user.type(":break retrace")
        await user.type(":break nan")
        await go_on(user, "c", "PAUSED at retrace in call 4")
        await go_on(user, "c", "PAUSED at nan in call 5")
        await user.press("p")
        await user.until("NaN 6")
        await user.press("escape")
        await go_on(user, "c", "FINISHED")
        await user.until("done", lambda user: "".join(user.app.debugger.live.output.lines))


@journey
async def test_stepping_drives_the_process_and_replays_behind_it():
    async with debugging(LOOPING, breakpoints=["Net"], arguments=("1",)) as user:
        await user.until("PAUSED at block Net", status)
        await user.type(":delete")
        for caption in ("A graph begins", "data joins the graph"):
            await user.press("s")
            await user.until(caption)
        while "net.first returned" not in user.caption:
            await user.press("n")
            await user.until("PAUSED", status)
        assert "second" not in user.pane("graph")
        pause = user.app.debugger.live.pause
        await user.press("S", "S", "s", "s")
        assert user.app.debugger.live.pause is pause
        await go_on(user, "n", "net.second returned")
        await go_on(user, "r", "net returned")


@journey
async def test_arrays_can_be_sliced_and_outlive_the_script():
    async with debugging(LOOPING, arguments=("1",)) as user:
        await user.until("FINISHED · live", status)
        await user.type(":p ramp")
        await user.until("min 0   max 11   mean 5.5")
        assert "histogram" in user.screen and "heat map" in user.screen
        await user.type("[1:, ::2]")
        await user.until("min 4   max 10   mean 7")
        await user.press("ctrl+u")
        await user.type("ramp[9]")
        await user.until("out of bounds")
        await user.press("ctrl+u")
        await user.type("ramp[exit()]")
        await user.until("is not an index")
        await user.press("ctrl+u")
        await user.type("second.weight[0]")
        await user.until("net.second.weight[0]  (4,)")


@journey
async def test_an_error_pauses_and_the_script_runs_again_after_an_edit(tmp_path):
    script = tmp_path / "net.py"
    script.write_text((SCRIPTS / "conflict.py").read_text())
    async with debugging(script) as user:
        await user.until("FAILED in trace · live", status)
        assert "padding=1" in user.pane("problems")
        await user.type(":p stem.bias")
        await user.until("zeros 8")
        await user.press("escape", "8")
        assert "calling [/net]" in user.pane("output")
        first = user.app.debugger.live.pid
        script.write_text(script.read_text().replace("Conv2D(8, 3)", "Conv2D(8, 3, padding=1)"))
        await user.press("ctrl+r")
        await user.until("FINISHED", status)
        await user.press("$", "5")
        assert not is_alive(first) and "No problems" in user.pane("problems")
        assert "(1, 8, 16, 16)" in user.row("graph", " add ")


@journey
async def test_interrupting_and_quitting_leave_no_child(tmp_path):
    script = tmp_path / "slow.py"
    script.write_text(
        "import subprocess, time\nimport mxnet as mx\nx = mx.nd.ones(3)\n"
        "print('worker', subprocess.Popen(['sleep', '600'], start_new_session=True).pid, input(), '.')\n"
        "while True:\n    time.sleep(600)\n"
    )
    async with debugging(script) as user:
        await user.type(":input hello")
        await user.until("hello .")
        pids = user.app.debugger.live.pid, int(user.row("output", "worker").split()[2])
        await user.press("ctrl+c")
        await user.until("Interrupted at slow.py:")
        await user.press("c")
        await user.until("RUNNING", status)
        await user.pilot.press("q")
    wait_for(lambda: not any(map(is_alive, pids)))


@pytest.mark.parametrize(
    "code, report",
    [
        ("import os; os.kill(os.getpid(), 9)", "was killed by SIGKILL"),
        ("import mxnet as mx; mx.nd.ones(2) + 1; raise SystemExit(3)", "exited with status 3"),
        ("def broken(:", "SyntaxError"),
    ],
)
@journey
async def test_a_script_that_dies_is_reported(tmp_path, code, report):
    (tmp_path / "dies.py").write_text(code)
    async with debugging(tmp_path / "dies.py") as user:
        await user.until(report)


def test_in_a_real_terminal():
    with Terminal(SCRIPTS / "conflict.py", NO_COLOR="1") as terminal:
        terminal.expect("shape-conflict")
        assert not re.search(rb"\x1b\[[\d;]*[34]8;[25];", terminal.seen)  # No colour is ever set.
        terminal.send("0:why skip.weight\r")
        terminal.expect("axis 1 of skip.weight")
        terminal.send("q")
        terminal.expect(r"\x1b\[\?1049l")  # The user's screen is back.
        assert terminal.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_running_script_ends_when_the_debugger_is_killed(tmp_path, number):
    script = tmp_path / "slow.py"
    script.write_text("import os, time\nprint(f'<{os.getpid()}>')\ntime.sleep(600)\n")
    with Terminal(script) as terminal:
        pid = int(terminal.expect(r"<(\d+)>")[1])
        terminal.process.send_signal(number)
        if number == signal.SIGTERM:
            terminal.expect(r"\x1b\[\?1049l")
        wait_for(lambda: not is_alive(pid))


def test_without_a_terminal_nothing_runs(tmp_path):
    script = tmp_path / "touch.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    done = subprocess.run(
        [sys.executable, "-m", "hybridviz", "debug", script], capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 2 and "needs a terminal" in done.stderr and not (tmp_path / "ran").exists()
