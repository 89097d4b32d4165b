"""A pane is one file: the package finds it, and the layout, the keys, the help and the palette follow."""

import subprocess
import sys

import pytest

from hybridviz.tui.keys import check_pane_keys
from hybridviz.tui.panes import PANES, Pane, by_name
from tests.tui.terminal import ROOT

ADDED = """
from .base import SLOTS, Pane

for number, slot in enumerate(SLOTS, 13):
    class Added(Pane[str]):
        TITLE, KEY, SLOT = f"No {number}", f"f{number}", slot

        def build(self, follow):
            return [f"a row in {self.SLOT}"], None

        def line(self, row, width):
            return [(row, "")]

    globals()[f"Added{number}"] = Added
"""

# The key table is made on import, so the panes must be there before a new process imports it.
JOURNEY = """
import asyncio, importlib.util, sys

spec = importlib.util.find_spec("hybridviz.tui.panes")
spec.submodule_search_locations.append(sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])

from hybridviz.tui.panes.base import SLOTS
from tests.tui.driving import DEFERRED, debugging

async def main():
    async with debugging(DEFERRED) as user:
        for size in (160, 44), (80, 24), (40, 10):
            await user.pilot.resize_terminal(*size)
            for number, slot in enumerate(SLOTS, 13):
                await user.press(f"f{number}")
                await user.until(f"a row in {slot} ")
                assert f"a row in {slot} " in user.selected(f"no-{number}")
        await user.pilot.resize_terminal(100, 90)
        await user.press("?")
        await user.until("f18     No 18 pane")
        await user.press("escape", "ctrl+p")
        await user.press(*"14 pane")
        await user.until("f14     No 14 pane")

asyncio.run(main())
"""


def pane(**declared):
    return type(Pane)("NewPane", (Pane,), declared)


def test_a_file_of_panes_is_reachable_in_every_slot_and_size(tmp_path):
    (tmp_path / "added.py").write_text(ADDED)
    done = subprocess.run([sys.executable, "-c", JOURNEY, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("key", "use"),
    [
        ("2", "the (Graph|New) pane"),
        ("s", "'Step to the next event"),
        ("_", "'Zoom this pane"),
        (";", "'next match'"),
        ("H", "'producer' in Graph"),
        ("ctrl+q", "'Quit'"),
    ],
)
def test_a_key_that_is_taken_names_its_other_use(key, use):
    with pytest.raises(ValueError, match=f"KEY is .*, which is taken by {use}"):
        check_pane_keys([*PANES.values(), pane(TITLE="New", KEY=key)])


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"TITLE": "New"}, "NewPane needs a TITLE, a KEY"),
        ({"TITLE": "New", "KEY": "f1", "SLOT": "top"}, "a SLOT among left, middle"),
        ({"TITLE": "Graph", "KEY": "f1"}, "GraphPane and NewPane both have the TITLE 'Graph'"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(ValueError, match=message):
        by_name([*PANES.values(), pane(**declared)])
