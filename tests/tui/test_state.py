"""What lies under the screen, against independent answers."""

import random

import numpy as np
import pytest

from hybridviz.errors import InputError
from hybridviz.session.live import Output
from hybridviz.session.settings import Settings
from hybridviz.tui.screens.array_source import parse_index
from hybridviz.tui.screens.array_view import array_lines
from hybridviz.tui.state import lanes, stepping
from hybridviz.tui.state.debugger import Debugger
from runtime.core.watch.arrays import Found, answer, look
from tests.tui.driving import CONFLICT, DEFERRED


def test_lanes_of_a_residual_and_a_fan():
    drawn = [lanes.draw(each, 3).rstrip() for each in lanes.lay_out([[], [0], [1], [0], [0], [2, 3, 4]])]
    assert drawn == ["●", "├─○", "│ ●", "├─│─○", "● │ │", "●─┴─╯"]


@pytest.mark.parametrize("seed", range(20))
def test_every_edge_keeps_a_lane_of_its_own(seed):
    rng = random.Random(seed)
    sources = [rng.sample(range(row), min(row, rng.randint(0, 3))) for row in range(40)]
    rows = lanes.lay_out(sources)
    for row, each in enumerate(sources):
        for source in each:
            lane = rows[source].own
            assert all(rows[between].passing >> lane & 1 for between in range(source + 1, row + 1))
            assert all(rows[between].own != lane for between in range(source + 1, row))
        assert len(lanes.draw(rows[row], 4)) == 8


@pytest.mark.parametrize("trace", [CONFLICT, DEFERRED])
def test_stepping_back_visits_the_same_stops_and_every_motion_moves(trace):
    debugger = Debugger(str(trace), Settings())
    while debugger.is_busy:
        debugger.tick(1)
    index = debugger.index

    def walk(position, direction):
        while position is not None:
            yield position
            position = stepping.by_event(index, position, direction)

    assert list(walk(0, 1)) == list(walk(index.last, -1))[::-1]
    for motion in stepping.MOTIONS.values():
        for position in range(index.last + 1):
            for direction in (1, -1):
                found = motion(index, position, direction)
                assert found is None or (found - position) * direction > 0


@pytest.mark.parametrize(
    "text, index",
    [
        ("1", np.s_[1]),
        (":, -1", np.s_[:, -1]),
        ("..., 1:4:2", np.s_[..., 1:4:2]),
        ("::-1, 0, 2", np.s_[::-1, 0, 2]),
    ],
)
def test_slices_are_numpys(text, index):
    data = np.random.default_rng(0).normal(size=(3, 4, 5))
    seen = answer({"do": "look", "array": 0, "index": parse_index(text)}, [Found("variable", "a", data)])
    assert seen["shape"] == list(data[index].shape) and seen["mean"] == pytest.approx(data[index].mean())
    assert sum(seen["histogram"]) == data[index].size


@pytest.mark.parametrize("text", ["a", "1:2:3:4", "__import__('os')", "1.5"])
def test_anything_else_is_no_index(text):
    with pytest.raises(InputError):
        parse_index(text)


def test_a_large_matrix_is_averaged_in_bands():
    data = np.random.default_rng(0).normal(size=(128, 192))
    np.testing.assert_allclose(look(data)["grid"], data.reshape(64, 2, 64, 3).mean((1, 3)))


@pytest.mark.parametrize(
    "data",
    [
        [],
        3.0,
        [np.nan, np.inf],
        [[1.0, np.nan]],
        [True, False],
        [-1.7e308, 1.7e308],
        [0, 5e-324],
        np.ones((2, 0)),
    ],
)
@pytest.mark.parametrize("has_colour", [True, False])
def test_awkward_arrays_can_be_shown(data, has_colour):
    lines = array_lines("a", look(np.array(data)), 60, 20, has_colour)
    assert f"of {np.size(data)}" in lines[2][-1][0]


def test_output_is_what_a_terminal_would_leave():
    output = Output()
    for chunk in (b"10%\r20", b"%\r\x1b[1mdone\x1b[0m\r", b"\ncaf\xc3", b"\xa9"):
        output.write(chunk)
    assert output.lines == ["done", "café"]
