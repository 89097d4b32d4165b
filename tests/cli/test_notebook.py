"""`%load_ext hybridviz`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hybridviz.diagnose.catalogue import pages

pytest.importorskip("IPython")

DRIVER = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor")
for cell in ["%load_ext hybridviz", *sys.argv[1:]]:
    shell.run_cell(cell, store_history=True)
    print("== end of cell", flush=True)
"""


def test_each_cell_is_diagnosed_in_place(tmp_path):
    definition, _, use = pages()["shape-conflict"].script.partition("net = Residual()")
    cells = [
        definition,
        "net = Residual()" + use,
        "1 / 0",
        pages()["stale-trace"].example,
        "print(hybridviz_run)",
    ]
    variables = {"PYTHONPATH": str(Path(__file__).parents[2]), "IPYTHONDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-u", "-c", DRIVER, *cells],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | variables,
    )
    _, defined, conflict, division, stale, run, _ = done.stdout.split("== end of cell\n")
    assert defined == ""
    assert "self.conv = nn.Conv2D(3, 3)" in conflict
    assert "padding=1" in conflict
    assert "ZeroDivisionError" in division
    assert "warning[stale-trace]" in stale
    assert "shape-conflict" not in stale
    assert run.startswith("<Run of notebook")
