"""Journeys through recorded runs."""

import errno
import itertools
import json
import random
import re
import stat
import subprocess
from unittest.mock import Mock

import pytest

import runtime as mx
from hybridviz.session.launch import Script
from hybridviz.session.settings import Settings
from hybridviz.tui.state import event_feed
from tests.tui.driving import CONFLICT, DEFERRED, SCRIPTS, debugging, journey


def recorded(name, folder, **settings):
    script = Script([str(SCRIPTS / f"{name}.py")], Settings(trace=folder / "run.hvtrace", **settings))
    return script.run(stdout=subprocess.DEVNULL).trace


@journey
async def test_a_deferred_size_is_found_and_lost_again():
    async with debugging(DEFERRED) as user:
        assert "event 0/" in user.status and "Nothing is traced yet" in user.pane("graph")
        await user.press(")")
        await user.repeat("s", "(1, ↓20, ?, ?)")
        assert "(20, ?, 5, 5) deferred" in user.row("parameters", "conv.weight")
        assert "norm" not in user.pane("graph")
        await user.press("s")
        assert "conv.weight (20, →3, 5, 5)" in user.caption
        assert "(20, 3, 5, 5)" in user.row("parameters", "conv.weight")
        assert "← data" in user.row("parameters", "conv.weight")
        assert "must equal axis 1 of data" in user.pane("why")
        await user.press("s")
        assert "(28 + 2·0 − 5)/1 + 1" in user.caption and "(1, 20, ↓24, ?)" in user.pane("graph")
        await user.press("S", "S")
        assert "(20, ?, 5, 5) deferred" in user.row("parameters", "conv.weight")
        await user.press("}", "}")
        assert "partition" in user.status
        assert user.row("parameters", "conv.weight").startswith("│ ●")


@journey
async def test_stepping_over_and_out_of_blocks_and_calls():
    async with debugging(DEFERRED) as user:
        await user.press(")")
        await user.repeat("n", "net.conv returned", most=4)
        await user.press("n")
        assert "net.norm returned" in user.caption
        await user.press("N")
        assert "net.conv returned" in user.caption
        await user.press("S")
        assert "axis 3 is 24" in user.caption
        await user.press("u")
        assert "net.conv was called at deferred.py:14" in user.caption and ">14" in user.pane("source")
        await user.type(":where")
        assert "net.conv  Conv2D  deferred.py:14" in user.screen
        await user.press("escape", "R")
        assert "Calling net.conv" in user.caption
        await user.press("r", "r")
        assert "net returned" in user.caption
        await user.press(")")
        assert "call 2/2" in user.status
        await user.press("r")
        assert "(4, 10)" in user.row("graph", "dense")
        await user.press("(", "(", "0", "S")
        assert "This is the start of the run" in user.caption


@journey
async def test_a_conflict_opens_on_its_problem_and_leads_to_its_cause():
    async with debugging(CONFLICT) as user:
        assert "FAILED" in user.status and "shape-conflict" in user.caption
        assert "x ●─╯" in user.selected("graph") and "(1, 8, *14, *14)" in user.row("graph", "! ├─○ stem")
        assert "fails here" in user.row("source", "return y + self.skip(x)")
        assert "padding=1" in user.pane("problems")
        assert "= (16 + 2·0 − 3)/1 + 1" in user.pane("why")
        await user.press("5", "enter")
        assert "skip" not in user.pane("graph") and "stem" in user.caption
        await user.press("ctrl+o", "w", "j", "j", "j")
        assert "stem, axis 2" in user.selected("why")
        await user.press("enter")
        assert "axis 2 is 14" in user.caption
        await user.press("<")
        assert "set by num_filter" in user.pane("why")
        await user.press("0", "]")
        assert "shape-conflict" in user.caption


@journey
async def test_trying_an_edit_and_mistyping_commands():
    async with debugging(CONFLICT) as user:
        for line, answer in [
            (":try stem.padding=1", "shapes resolve"),
            (":try stem.padding=2", "shapes do not resolve"),
            (":try", "write it as"),
            (":why stme", "Did you mean 'stem'?"),
            (":why stem:7", "has no axis 7"),
            (":goto 99999", "goto takes a number from 0 to"),
            (":break conflict.py:999", "has no line 999"),
            (":[/x]", "'[/x]' is not a command"),
            (":print x", "Only a live script has arrays"),
            (":goto 3", "event 3/"),
            (":why skip.weight", "skip.weight (8, ▸3, 1, 1)"),
        ]:
            await user.type(line)
            await user.until(answer)


@journey
async def test_folding_filtering_and_following_edges():
    async with debugging(CONFLICT) as user:
        await user.press("z", "M")
        assert "▸ body" in user.pane("graph") and "relu" not in user.pane("graph")
        await user.type("/relu")
        assert user.pane("graph").count("relu") == 4  # Three rows, and the filter.
        assert "stem" not in user.pane("graph")
        await user.press("j", "escape")
        assert "[3]" in user.selected("graph") and "stem" in user.pane("graph")
        await user.press(";")
        assert "[5]" in user.selected("graph")
        await user.press("L")
        assert " add " in user.selected("graph")
        await user.press("H", ";")
        assert "skip" in user.selected("graph")
        await user.press("H")
        assert "data" in user.selected("graph")
        await user.press("1", "z", "M", "g", "j")
        assert "▸ call 1" in user.selected("steps") and "net failed" in user.caption
        await user.press("l", "l", "l", "j", "j")
        assert "stem" in user.selected("steps") and "net.stem returned" in user.caption


@journey
async def test_breakpoints_in_a_recorded_run():
    async with debugging(DEFERRED, breakpoints=["pool"]) as user:
        await user.type(":break shape dense.weight")
        await user.type(":break op relu")
        for expected in ("op relu", "block pool", "shape net.dense.weight"):
            await user.press("c")
            assert f"At the breakpoint on {expected}" in user.caption
        await user.press("C")
        assert "block pool" in user.caption
        await user.type(":delete")
        await user.press("4")
        await user.type("/self.pool(y)")
        await user.press("b", "0", "c")
        assert "deferred.py:15" in user.caption and "●" in user.row("source", "self.pool(y)")


@journey
async def test_partitions_show_regions_and_refusals():
    async with debugging(DEFERRED) as user:
        await user.press("7")
        assert "Nothing is partitioned yet" in user.pane("partitions")
        await user.press("$", "g")
        assert "✗ pool no pattern (op Pooling)" in user.selected("partitions")
        assert "refused by fuse: no pattern" in user.pane("why")
        assert "took 4 of 5 ops" in user.pane("partitions")
        await user.press("2", "v", "v", "v", "z", "M")
        assert "✓ 3 of 3 taken" in user.row("graph", "Conv 5×5 · BatchNorm")
        await user.press("g", "j", "enter")
        assert "✓ batch norm" in user.row("graph", "✓ batch")


@journey
async def test_eager_blocks_loop_bodies_and_measured_values(tmp_path):
    async with debugging(recorded("eager", tmp_path, values=True)) as user:
        await user.press("$")
        assert "eager call" in user.pane("graph") and "(3, 6)" in user.row("graph", "dense")
        assert "(6,)" in user.row("source", "self.summer(self.dense(x))")
        await user.press("v")
        assert "mean" in user.row("graph", "dense")
        await user.press("v")
        assert "72 B" in user.row("graph", "dense") and "s " in user.row("graph", "dense")
        await user.press("v", "v", "k", "enter")
        assert "net.summer: trace" in user.pane("graph") and "tanh" in user.pane("graph")
        await user.press("space")
        assert "▸ foreach" in user.selected("graph") and "tanh" not in user.pane("graph")


@journey
async def test_a_model_file_folds_by_name(tmp_path):
    value = mx.sym.var("data")
    for stage in range(8):
        value = mx.sym.FullyConnected(value, num_hidden=5, name=f"stage{stage}_fc")
        value = mx.sym.tanh(mx.sym.relu(value, name=f"stage{stage}_relu"), name=f"stage{stage}_tanh")
    value.save(str(tmp_path / "m-symbol.json"))
    async with debugging(tmp_path / "m-symbol.json", shapes={"data": (2, 9)}) as user:
        await user.press("c", "z", "M")
        assert "3 ops, 1 Dense (2, 5)" in user.row("graph", "▸ stage0")
        await user.type(":why stage0_fc_weight")
        assert "(5, ▸9)" in user.pane("why") and "data, axis 1: given" in user.pane("why")
        await user.press("0", "}", "2")
        assert "(2, 5)" not in user.row("graph", "stage1–7")  # It is there, but not yet solved.
        await user.press("G")
        assert "(2, 5)" in user.selected("graph")


@journey
async def test_copy_edit_and_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho "$@" > opened\n')
    editor.chmod(stat.S_IRWXU)
    monkeypatch.setenv("EDITOR", f"{editor} --wait")
    async with debugging(CONFLICT) as user:
        await user.press("5", "e")
        assert "conflict.py is not on this machine" in user.caption
        (tmp_path / "conflict.py").write_text("# Two\n# more\n" + (SCRIPTS / "conflict.py").read_text())
        await user.press("e")
        assert "the file has changed since" in user.pane("source")
        assert (tmp_path / "opened").read_text() == f"--wait +10 {tmp_path / 'conflict.py'}\n"
        await user.press("y")
        assert "error[shape-conflict]" in user.app.clipboard and "padding=1" in user.app.clipboard
        for suffix in ("", "-2"):  # The second must not overwrite the first.
            await user.press("o")
            await user.until(f"Wrote conflict-{user.app.debugger.moment.position}{suffix}.svg")
        assert all("stem" in path.read_text() for path in tmp_path.glob("*.svg"))
        before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
        monkeypatch.setattr("os.replace", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        await user.type(f":write {next(tmp_path.glob('*.svg')).name}")
        await user.until("No space left")
        assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


@journey
async def test_help_and_the_palette_find_things():
    async with debugging(CONFLICT, size=(100, 70)) as user:
        await user.press("?")
        assert "Step back one event" in user.screen and "H       producer" in user.screen
        await user.press("G")
        assert "Glyphs" in user.screen and "Step back one event" not in user.screen
        await user.press("escape", "ctrl+p", *"skip.we")
        await user.until("Go to net.skip.weight")
        await user.press("enter")
        await user.until("skip.weight (8, ▸3, 1, 1)")
        await user.press("ctrl+p", *"light")
        await user.until("Light or dark theme")
        await user.press("enter")
        await user.until("light", lambda user: user.app.theme)


@journey
async def test_the_mouse():
    async with debugging(CONFLICT) as user:
        await user.click("body[4].weight")
        assert "body[4].weight (8, ▸8, 3, 3)" in user.pane("why")
        await user.click("▾ body", times=2)
        assert "▸ body" in user.selected("graph")
        await user.click("7 Partitions")
        assert "No kernels are on record" in user.pane("partitions")
        await user.click("build ━")
        assert "event 0/" in user.status
        await user.click("s/S step")
        assert "event 1/" in user.status
        assert "print(" not in user.pane("source")
        await user.wheel("net = Net()")
        assert "print(" in user.pane("source")


@journey
async def test_resizing_keeps_the_place():
    async with debugging(CONFLICT, size=(200, 60)) as user:
        for size in [(80, 24), (30, 8), (120, 36)]:
            await user.pilot.resize_terminal(*size)
            await user.until("▌x ●─╯")
            assert "q quit" in user.lines[-1]
        await user.pilot.resize_terminal(80, 24)
        await user.until("padding=1", lambda user: user.pane("problems"))
        await user.press("tab")
        assert "[3 Why]" in user.pane("why") and not user.app.panes.panes["graph"].display


@journey
async def test_users_text_stays_text(tmp_path):
    hostile = "[/x][b]\x1b[2J"
    trace = tmp_path / "odd.hvtrace"
    spelled = json.dumps(hostile)[1:-1]
    trace.write_text(
        CONFLICT.read_text()
        .replace("conflict.py", f"[@click=app.quit]{spelled[4:]}")
        .replace('"skip"', f'"{spelled}"')
    )
    async with debugging(trace) as user:
        assert "[/x][b]\ufffd[2J" in user.pane("graph") and "[@click=app.quit][b]" in user.pane("source")
        await user.press(":", *"why [")
        assert "\x1b" not in user.screen
        await user.press("escape", "ctrl+p", *"[/x")
        await user.until("Go to net.[/x][b]")
        assert "\x1b" not in user.screen


@pytest.mark.parametrize(
    "ending, shown", [('{"e":"node.ad', "INCOMPLETE"), ("nonsense\n", "damaged at line 101")]
)
@journey
async def test_what_precedes_a_torn_or_damaged_line_is_shown(tmp_path, ending, shown):
    trace = tmp_path / "cut.hvtrace"
    trace.write_text("".join(CONFLICT.read_text().splitlines(keepends=True)[:100]) + ending)
    async with debugging(trace) as user:
        await user.until(shown)
        await user.press("$")
        assert "(1, 8, 14, 14)" in user.row("graph", "stem")


@pytest.mark.parametrize("length", [0, 10, 3000])
@journey
async def test_a_trace_cut_at_any_byte_says_so(tmp_path, length):
    trace = tmp_path / "cut.hvtrace"
    trace.write_bytes(CONFLICT.read_bytes()[:length])
    async with debugging(trace) as user:
        assert "INCOMPLETE" in user.status and "trace-incomplete" in user.pane("problems")


@journey
async def test_the_start_shows_the_graph_ahead():
    async with debugging(DEFERRED, (80, 24)) as user:
        assert "(1, 10)" in user.row("graph", "dense") and "net = Net()" in user.pane("source")
        await user.press("enter")
        assert "dense" in user.selected("graph") and "set by num_hidden" in user.pane("why")


@journey
async def test_source_keeps_to_the_call_in_view_and_sizes_travel_backwards(tmp_path):
    async with debugging(recorded("repeated", tmp_path)) as user:
        await user.type(":break net[1].inner")
        await user.press("c", "r")
        assert "(2, 7)" in user.row("source", "self.inner(x)")
        assert "(2, " not in user.row("source", "F.concat")  # Only net[0] has got there, with (2, 10).
        await user.repeat("s", "then backwards to net[1].shift")
        assert "(↑14,)" in user.pane("graph") and "(14,)" in user.row("parameters", "net[1].shift")


@journey
async def test_a_long_trace_can_be_used_while_it_is_indexed(monkeypatch):
    """Reading is held after its first few lines."""
    clock = Mock(perf_counter=Mock(side_effect=itertools.chain([0, 0], itertools.count(step=100, start=100))))
    monkeypatch.setattr(event_feed, "time", clock)
    monkeypatch.setattr(event_feed, "_BATCH", 20)
    async with debugging(CONFLICT, waits=False) as user:
        await user.press("s")
        assert re.search(r"event 1/.*indexing \d+%", user.status)
        monkeypatch.undo()
        await user.until("FAILED")
        assert "event 1/" in user.status  # The problem does not take the cursor from one who has moved it.


@pytest.mark.parametrize("trace, size", [(CONFLICT, (120, 36)), (DEFERRED, (40, 13))])
@journey
async def test_no_order_of_keys_breaks_it(trace, size):
    keys = [
        *"sSnNrRcC}{)(][0$w><udvb12345678+jkgGhlHLf;,y",
        "enter",
        "space",
        "escape",
        "ctrl+o",
        "zR",
        "zM",
        "/o",
    ]
    async with debugging(trace, size) as user:
        chosen = random.Random(0).choices(keys, k=150)
        await user.press(*(each for key in chosen for each in ([*key, "enter"] if len(key) == 2 else [key])))
        await user.press("0")
        assert "The start of" in user.caption
