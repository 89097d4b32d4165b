"""Laying out DOT with the Graphviz inside the pygraphviz wheel.

It runs in a child process, because it holds the GIL, cannot be interrupted, and warns on standard error.
"""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from ..errors import MXNetError

_CHILD = """
import sys
engine, format, home = sys.argv[1:]
sys.path.append(home)
import pygraphviz
for number, source in enumerate(sys.stdin.buffer.read().decode().split("\\0")):
    graph = pygraphviz.AGraph(string=source)
    sys.stdout.buffer.write(b"\\0" * bool(number) + graph.draw(format=format, prog=engine))
"""


class LayoutFailed(MXNetError):
    """Graphviz could not lay out a graph."""

    code = "layout-failed"


class LayoutTooSlow(LayoutFailed, TimeoutError):
    """Graphviz ran out of time."""


def lay_out(
    source: str, format: str, seconds: float, engine: str = "dot", tick: Callable[[float], None] | None = None
) -> bytes:
    """The picture in `format`. `tick` is told the time spent, twice a second after the first.

    Several graphs may be given at once, between NULs. Their pictures come back between NULs too.
    """
    # Isolated, so that the child imports nothing from the working folder or a script's PYTHONPATH.
    command = [sys.executable, "-I", "-S", "-c", _CHILD, engine, format, _home_of_pygraphviz()]
    started, pipe = time.monotonic(), subprocess.PIPE
    with tempfile.TemporaryFile() as given:
        given.write(source.encode())
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=pipe, stderr=pipe) as child:
            try:
                while (left := seconds - (time.monotonic() - started)) > 0:
                    try:
                        picture, complaints = child.communicate(timeout=min(left, 0.5))
                        break
                    except subprocess.TimeoutExpired:
                        if tick and (spent := time.monotonic() - started) > 1:
                            tick(spent)
                else:
                    raise LayoutTooSlow(f"Graphviz did not finish the layout in {seconds:g} s")
            finally:
                child.kill()
    if child.returncode or not picture:
        lines = [
            line for line in complaints.decode(errors="replace").splitlines() if "Fontconfig" not in line
        ]
        reason = lines[-1] if lines else f"it ended with status {child.returncode}"
        raise LayoutFailed(f"Graphviz could not draw the graph as {format}: {reason}")
    return picture


def _home_of_pygraphviz() -> str:
    spec = importlib.util.find_spec("pygraphviz")
    if spec is None or spec.origin is None:
        raise LayoutFailed("drawing needs the package pygraphviz, which is not installed")
    return os.path.dirname(os.path.dirname(spec.origin))
