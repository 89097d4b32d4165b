"""The terminal debugger. Importing this package does not load Textual."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..session import targets
from ..session.settings import Settings

__all__ = ["has_terminal", "open_debugger"]


def has_terminal() -> bool:
    streams = sys.stdin, sys.stdout, sys.stderr
    return all(each is not None and each.isatty() for each in streams) and os.environ.get("TERM") != "dumb"


def open_debugger(target: str | None, settings: Settings, breakpoints: Sequence[str] = ()) -> None:
    """Debug a script, a trace, a model or its weights until the user quits. No target is the last run."""
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)) if has_terminal() else ():
        # Unwind, to end the script and restore the screen.
        signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if target and targets.holds_weights(target):
        _browse_weights(Path(target), settings, breakpoints)
        return
    targets.check_options(targets.resolve(target)[0], settings)
    _need_terminal()
    from .state.debugger import Debugger

    debugger = Debugger(target, settings, breakpoints)  # First, so that a script starts while Textual loads.
    try:
        from .app import DebuggerApp

        app = DebuggerApp(debugger)
        app.run()
    finally:
        debugger.close()
    if app.return_code:
        sys.exit(app.return_code)


def _need_terminal() -> None:
    if not has_terminal():
        raise InputError(
            "debug needs a terminal. Without one, `hybridviz explain` and `hybridviz show` print text"
        )


def _browse_weights(path: Path, settings: Settings, breakpoints: Sequence[str]) -> None:
    from ..weights import open_weights
    from .weights_app import WeightsApp

    targets.check_options("parameter", settings)
    if breakpoints:
        raise InputError("--break does not apply to a parameter file")
    file = open_weights(path)
    _need_terminal()
    app = WeightsApp(file)
    app.run()
    if app.return_code:
        sys.exit(app.return_code)
