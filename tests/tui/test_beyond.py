"""Journeys beyond the model: to a config file, to a silent mistake, and to a repair."""

import psutil

from tests.origins.project import write_project
from tests.tui.driving import CONFLICT, SCRIPTS, debugging, journey
from tests.tui.test_live import is_alive, wait_for


@journey
async def test_why_goes_on_to_the_line_of_a_config_file(tmp_path):
    async with debugging(write_project(tmp_path)) as user:
        await user.until("FAILED")
        await user.type(":why data:2")
        await user.press("+")
        assert "config.py:7" in user.row("why", "6 ◦ eval_tile")
        assert "eval_tile: int = 6" in user.pane("why") and "decoy" not in user.pane("why")
        await user.click("6 ◦ eval_tile")
        await user.press("enter")
        await user.until("[4 Source]")
        assert "7 eval_tile: int = 6" in user.selected("source")


@journey
async def test_silent_mistakes_have_their_moments():
    async with debugging(SCRIPTS / "silent.py") as user:
        await user.until("squashed-twice", lambda user: user.caption)
        assert user.lines[1].index("!") > user.lines[1].index("infer")
        await user.press("5", "enter")
        assert "!" in user.row("graph", "softmax") and "!12" in user.row("source", "F.softmax")
        await user.press("]")
        assert "empty-epoch" in user.caption and "a loop got no batch" in user.row("steps", ">!")


@journey
async def test_a_repair_is_announced_shown_and_written_only_when_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, config = write_project(tmp_path), tmp_path / "config.py"
    before = config.read_text()
    async with debugging(script.name, arguments=("--batch-size", "3")) as user:
        await user.until("F fix")
        await user.press("F", "y")
        assert "This runs main.py --batch-size 3 again" in user.screen
        await user.press("enter", "y")
        await user.until("proved: with this the script runs to its end")
        assert "-    eval_tile: int = 6" in user.screen and "+    eval_tile: int = 4" in user.screen
        await user.press("enter")
        assert config.read_text() == before
        config.write_text(before + "# edited meanwhile\n")
        await user.press("y")
        assert "has changed since" in user.screen and config.read_text().endswith("meanwhile\n")
        config.write_text(before)
        await user.press("y")
        await user.until("Wrote config.py")
        assert config.read_text() == before.replace("eval_tile: int = 6", "eval_tile: int = 4")
        await user.press("ctrl+r")
        await user.until("FINISHED")


@journey
async def test_cancelling_and_quitting_end_the_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.py").write_text("import time\nimport mxnet\nwhile True:\n    time.sleep(0.1)\n")

    def trials():
        children = filter(lambda each: is_alive(each.pid), psutil.Process().children())
        return [each.pid for each in children if "hybridviz-fix-" in " ".join(each.cmdline())]

    async def start(user):
        await user.type(":fix 500")
        await user.press("enter")
        await user.until("of 500 s · Esc cancel")
        await user.until("True", lambda _: str(bool(trials())))
        return trials()[0]

    async with debugging("slow.py") as user:
        trial = await start(user)
        await user.press("escape")
        await user.until("Cancelled. Nothing is written.")
        wait_for(lambda: not is_alive(trial))
        trial = await start(user)
    wait_for(lambda: not is_alive(trial))


@journey
async def test_for_a_trace_it_says_what_to_run():
    async with debugging(CONFLICT) as user:
        await user.press("F")
        assert "run: hybridviz fix conflict.py" in user.screen
