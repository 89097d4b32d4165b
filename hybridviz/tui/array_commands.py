"""The commands that watch and save arrays."""

from __future__ import annotations

import re

from ..errors import InputError
from ..session.live import LiveScript
from .app_protocol import DebuggerUI
from .commands import COMMANDS, command
from .screens.array_source import Array, matches
from .screens.saving import Destination, SaveScreen, save_array


def _script(app: DebuggerUI) -> LiveScript:
    if app.debugger.live is None:
        raise InputError("Only a live script can be watched. Debug the script itself.")
    return app.debugger.live


@command("watch [NAME]", "Record a block, a node or a parameter in History. Alone, list what is watched")
def _watch(app: DebuggerUI, text: str) -> None:
    live, watches, log = _script(app), app.debugger.watches, app.debugger.index.log
    if not text:
        waiting = watches.without_values(log)
        listed = ", ".join(each + " (no values yet)" * (each in waiting) for each in watches.names)
        app.say(f"Watching {listed}." if listed else "Nothing is watched. Write :watch NAME.")
        return
    can_go_on = app.debugger.can_run_on
    is_known = watches.add(text, log, can_go_on)
    live.set_watches(watches.names)
    if not is_known:
        app.say(f"Nothing is named {text} yet. The watch waits for the model to be built and called.")
    elif can_go_on:
        app.say(f"Watching {text}. History has its mean, std, max |x| and zero share from here on.")
    else:
        app.say(f"Watching {text}. The run is over: ^r runs it again, and records it in History.")


@command("unwatch [NAME]", "Stop watching one name, or all. What is recorded stays")
def _unwatch(app: DebuggerUI, text: str) -> None:
    live, watches = _script(app), app.debugger.watches
    gone = watches.remove(text)
    live.set_watches(watches.names)
    app.say(f"No longer watching {', '.join(gone)}.")


@command("save NAME[INDEX] FILE [nchw|nhwc]", "Write an array as .npy, or images and feature maps as .png")
def _save(app: DebuggerUI, text: str) -> None:
    if not (parts := re.fullmatch(r"((?:[^\s\[]|\[[^\]]*\])+)\s+(.+)", text)):
        raise InputError(f"write it as: {COMMANDS['save'].usage}")
    name, file = parts.groups()
    destination, source = Destination.parse(file), app.array_source()

    def done(said: str | None) -> None:
        app.say(said or f"{destination.path} is as it was.", "ok" if said else "note")

    def fail(problem: str) -> None:
        app.say(problem, "warning")

    def take(arrays: list[Array]) -> None:
        found = matches(arrays, name)
        if not found or not found[0].is_exact:
            fail(
                f"No array is named {name!r}." + (f" Did you mean {found[0].array.name!r}?" if found else "")
            )
        elif destination.is_taken:
            app.push_screen(SaveScreen(source, found[0], file), done)
        else:
            save_array(source, found[0], destination, done, fail)

    app.say(f"Writing {destination.path}…", "dim")
    source.arrays(take, fail)
