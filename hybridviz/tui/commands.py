"""The commands that can be typed after `:`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ..errors import InputError
from ..replay import Block, Log, Param, find, nodes_of, shape_text
from ..session.settings import FIX_SECONDS
from ..structure.sizes import param_shape
from .app_protocol import DebuggerUI
from .screens.page import PageScreen
from .state.breakpoints import USAGE
from .styled_text import Line, one_line

Handler = Callable[[DebuggerUI, str], None]


class Command(NamedTuple):
    """A command's usage, its line of help, and its handler."""

    usage: str
    text: str
    run: Handler


MAX_COMPLETED = 500
COMMANDS: dict[str, Command] = {}
_ALIASES = {"b": "break", "p": "print", "q": "quit", "w": "why", "bt": "where", "o": "write", "s": "step"}


def command(usage: str, text: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[usage.split()[0]] = Command(usage, text, handler)
        return handler

    return register


def run(app: DebuggerUI, line: str) -> None:
    """A command may be shortened to any prefix that is its alone. A bare number is `goto`."""
    word, _, rest = line.strip().partition(" ")
    if word.isdigit():
        word, rest = "goto", word
    names = [_ALIASES[word]] if word in _ALIASES else [name for name in COMMANDS if name.startswith(word)]
    if word and len(names) != 1:
        raise InputError(f"{word!r} is not a command. They are: {', '.join(COMMANDS)}")
    if word:
        COMMANDS[names[0]].run(app, rest.strip())


def completions(log: Log) -> list[str]:
    blocks, params = (
        [one_line(each.short_path) for each in list(kind.values())[:MAX_COMPLETED]]
        for kind in (log.blocks, log.params)
    )
    return [
        *COMMANDS,
        *("break nan", "break retrace", "break shape", "break op", "break step", "break epoch"),
        *(f"{verb} {name}" for verb in ("why", "print", "watch", "save", "break shape") for name in params),
        *(f"{verb} {name}" for verb in ("why", "print", "watch", "save", "break", "try") for name in blocks),
    ]


def _need(text: str, name: str) -> str:
    if not text:
        raise InputError(f"write it as: {COMMANDS[name].usage}")
    return text


@command(USAGE, "Set a breakpoint. Alone, list them")
def _break(app: DebuggerUI, text: str) -> None:
    debugger = app.debugger
    if text:
        app.add_breakpoint(debugger.parse_breakpoint(text))
    elif debugger.breakpoints:
        app.say("  ".join(f"{number}: {each}" for number, each in enumerate(debugger.breakpoints, 1)))
    else:
        app.say(f"No breakpoint is set. {USAGE}")


@command("delete [NUMBER]", "Clear one breakpoint, or all")
def _delete(app: DebuggerUI, text: str) -> None:
    held = app.debugger.breakpoints
    kept = [each for number, each in enumerate(held, 1) if text and text not in (str(number), str(each))]
    if len(kept) == len(held):
        raise InputError(f"there is no breakpoint {text}".strip())
    app.debugger.set_breakpoints(kept)
    app.say(f"Cleared {', '.join(str(each) for each in held if each not in kept)}.")


@command("why NAME[:AXIS]", "Explain the shape of a parameter, a block's output or a node")
def _why(app: DebuggerUI, text: str) -> None:
    debugger, log = app.debugger, app.debugger.index.log
    match = re.fullmatch(r"(.+):(-?\d{1,3})", _need(text, "why"))
    found = find(log, match[1] if match else text)
    if isinstance(found, Block):
        nodes = nodes_of(log, found)
        if not nodes:
            raise InputError(f"{found.path} was never called, or added no op")
        found = nodes[-1]
    shape = (
        param_shape(log, found, debugger.index.last)
        if isinstance(found, Param)
        else log.shape(found.outputs[0])
    )
    if match and not -len(shape or ()) <= int(match[2]) < len(shape or ()):
        raise InputError(f"{match[1]} is {shape_text(shape)}, which has no axis {match[2]}")
    debugger.reveal(found, int(match[2]) % len(shape or ()) if match else None)
    app.panes.activate("why")


@command("try BLOCK.ARGUMENT=VALUE", "Solve the recorded graph again with an edit. The script does not run")
def _try(app: DebuggerUI, text: str) -> None:
    log, edit = app.debugger.index.log, _need(text, "try")

    def solve() -> tuple[str, str]:
        from ..diagnose.edit_checks import try_edit

        trial = try_edit(log, *re.split(r"\s+(?=[\w.\[\]]+=)", edit))
        return (f"✓ {trial}", "ok") if trial.ok else (f"x {trial}", "error")

    app.work_on(f"Trying {edit}…", solve)


@command("fix [SECONDS]", "Run the script again with edits, for at most that long, and offer a repair")
def _fix(app: DebuggerUI, text: str) -> None:
    if text and not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise InputError("fix takes a whole number of seconds, from 1 up")
    app.offer_fix(int(text or FIX_SECONDS))


@command("print [NAME[INDEX]]", "Look at an activation or any live array, as in print stem.weight[0, :, 1]")
def _print(app: DebuggerUI, text: str) -> None:
    app.show_arrays(text)


@command("goto EVENT", "Move the cursor to an event's number")
def _goto(app: DebuggerUI, text: str) -> None:
    last = app.debugger.index.last
    if not re.fullmatch(r"[0-9]{1,12}", text) or int(text) > last:
        raise InputError(f"goto takes a number from 0 to {last}")
    app.debugger.seek(int(text), remember=True)


def _number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", digits := re.sub("[,_]", "", text)):
        raise InputError(f"write it as: {COMMANDS[name].usage}")
    return int(digits)


@command("step NUMBER", "Go to a training step. A live script is run as far as that")
def _step(app: DebuggerUI, text: str) -> None:
    app.debugger.go_to_step(_number(text, "step"))


@command("epoch NUMBER", "Go to the first step of an epoch. A live script is run as far as that")
def _epoch(app: DebuggerUI, text: str) -> None:
    app.debugger.go_to_epoch(_number(text, "epoch"))


@command("rerun [STEP]", "Run the script again, and pause at that step or the cursor's")
def _rerun(app: DebuggerUI, text: str) -> None:
    if app.debugger.live is None:
        raise InputError("only a script can be run again")
    app.debugger.restart(_number(text, "rerun") if text else app.debugger.moment.step)


@command("where", "List the blocks that are running")
def _where(app: DebuggerUI, text: str) -> None:
    moment = app.debugger.moment
    lines: list[Line] = []
    for call in reversed(moment.calls):
        lines.append(
            [(call.block.path, "strong"), (f"  {call.block.cls}  ", "dim"), (str(call.site or ""), "site")]
        )
        if call.site:
            lines.append([("    " + moment.log.sources.line(call.site.file, call.site.line).strip(), "")])
    if not lines:
        raise InputError("no block is running at the cursor")
    app.push_screen(PageScreen("Blocks that are running, outermost first", lines))


@command("write [FILE]", "Write this moment as a picture, or the run as a .html page")
def _write(app: DebuggerUI, text: str) -> None:
    app.write_picture(text)


@command("input TEXT", "Give a line to the script's standard input")
def _input(app: DebuggerUI, text: str) -> None:
    live = app.debugger.live
    if live is None or live.status is not None:
        raise InputError("no script is running")
    live.type(text)


@command("quit", "Quit")
def _quit(app: DebuggerUI, text: str) -> None:
    app.exit()
