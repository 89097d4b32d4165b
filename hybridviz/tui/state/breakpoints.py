"""Breakpoints: how they are written, and where they lie in a recorded run. The gate finds the live ones."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...errors import InputError
from ...replay import Block, Call, History, Log, Node, Param, Site, find
from ...replay.files import FileNames
from ...replay.log import Item
from ...replay.model import Member
from ...replay.names import dotted, spellings
from ...schema import events
from .source_files import python_files
from .statements import file_named, statement_line

USAGE = (
    "break BLOCK | op NAME | shape [PARAMETER] | [FILE:]LINE | step [N] | epoch [N] | retrace | nan"
    "  [count N] [if CONDITION]"
)
_KINDS = ("block", "op", "shape", "line", "retrace", "nan")
_NUMBER = "([1-9][0-9]{0,11})"
_QUALIFIED = re.compile(
    rf"(.*?)(?:\s+count\s+{_NUMBER})?(?:\s+if\b(.*?)(?:\s+count\s+{_NUMBER})?)?", re.DOTALL
)


@dataclass(frozen=True)
class Breakpoint:
    """A place to stop. `kind` is one of `_KINDS`, "step" or "epoch". `name` is a path, an op or a file.

    `line` is also the number of a step or an epoch, where 0 means each. It stops from the `count`th time that
    it is reached with its `condition` holding.
    """

    kind: str
    name: str = ""
    line: int = 0
    aliases: tuple[str, ...] = field(default=(), compare=False)  # what the script's process calls it
    condition: str = ""
    count: int = 1
    file_name: str = field(default="", compare=False)  # short, but unlike that of any other file

    def __str__(self) -> str:
        where = f"{self.kind} {self.name or self.line or ''}".strip()
        where = f"{self.file_name or self.name}:{self.line}" if self.kind == "line" else where
        return (
            where + f" count {self.count}" * (self.count > 1) + f" if {self.condition}" * bool(self.condition)
        )

    @property
    def is_conditional(self) -> bool:
        return bool(self.condition) or self.count > 1

    def for_gate(self) -> dict[str, object]:
        names = [self.name] if self.kind in ("line", "op") else [*self.aliases] or [dotted(self.name)]
        qualifiers = {"condition": self.condition, "count": self.count}
        return {"kind": self.kind, "names": names, "line": self.line, "label": str(self), **qualifiers}

    def step_beside(self, history: History, now: int, direction: int) -> int | None:
        """The training step at which it lies, in a recorded run. For each step or epoch, the nearest."""
        if self.is_conditional or self.kind not in ("step", "epoch"):
            return None
        if self.kind == "step":
            return self.line or now + direction
        start = history.first_step_of(epoch := history.epoch_of(now))
        return history.first_step_of(self.line or epoch + (direction if direction > 0 or start == now else 0))

    def names_something(self, log: Log) -> bool:
        """False for a file or a block that is misspelt, or still to come."""
        if self.kind == "block":
            return any(map(self.is_on, log.blocks.values()))
        return self.kind != "line" or os.path.isfile(self.name)

    def is_at(self, site: Site | None) -> bool:
        if self.kind != "line" or site is None or site.line != self.line:
            return False
        return (os.sep + site.file).endswith(os.sep + self.name.lstrip(os.sep))

    def is_on(self, subject: Member | Node) -> bool:
        if isinstance(subject, Node):
            names = subject.op, subject.op_title, subject.name
            return self.kind == "op" and not subject.role and self.name.lower() in map(str.lower, names)
        if isinstance(subject, Block):
            return self.kind == "block" and dotted(self.name) in {*spellings(subject), subject.cls}
        return self.kind == "shape" and (not self.name or dotted(self.name) in spellings(subject))

    def is_hit(self, log: Log, item: Item) -> bool:
        match item:
            case _ if self.is_conditional:
                return False
            case Call():
                is_outermost = item.parent is None or not self.is_at(item.parent.site)
                return self.is_on(item.block) or (self.is_at(item.site) and is_outermost)
            case Node(role=None):
                in_callee = item.call is not None and self.is_at(item.call.site)
                return self.is_on(item) or (self.is_at(item.site) and not in_callee)
            case events.BlockDeclared():
                return self.is_at(log.site(item.site))
            case events.ParamLearned():
                return self.is_on(log.params[item.param])
            case events.Retraced():
                return self.kind == "retrace"
            case events.FaultMade():
                return self.kind == "nan"
        return False


def breakpoint_on(subject: Member | Node | Site) -> Breakpoint:
    if isinstance(subject, Site):
        return Breakpoint("line", subject.file, subject.line, file_name=subject.file_name)
    if isinstance(subject, Node):
        return (
            breakpoint_on(owner)
            if (owner := subject.param or subject.layer)
            else Breakpoint("op", subject.name)
        )
    below_root = dotted(subject.path[len(subject.root.path) :])
    alias = below_root or (subject.cls if isinstance(subject, Block) else subject.name)
    return Breakpoint("shape" if isinstance(subject, Param) else "block", subject.path, aliases=(alias,))


def parse(text: str, log: Log, file: str, is_complete: bool, folder: Path | None = None) -> Breakpoint:
    """A bare line number is in `file`. Unless the log `is_complete`, a name may be one still to come.

    `folder` is that of a live script, whose files are then looked for on disk.
    """
    match = _QUALIFIED.fullmatch(text.strip())
    assert match is not None
    where, count, condition = match[1], match[2] or match[4] or 1, match[3]
    try:
        ast.parse("0" if condition is None else condition.strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(f"the condition {condition.strip()!r} is not a Python expression") from None
    if where.startswith("if "):
        return parse(f"step {text}", log, file, is_complete, folder)
    found = _located(where, log, file, is_complete, folder)
    return replace(found, condition=(condition or "").strip(), count=int(count))


def _located(text: str, log: Log, file: str, is_complete: bool, folder: Path | None) -> Breakpoint:
    if counted := re.fullmatch(r"(step|epoch)(?:\s+(.*))?", text):
        if not re.fullmatch(_NUMBER, counted[2] or "1"):
            raise InputError(f"write it as: {counted[1]} N, counting from 1")
        return Breakpoint(counted[1], line=int(counted[2] or 0))
    kind, _, rest = text.partition(" ")
    if kind not in _KINDS:
        kind, rest = "", text
    rest = rest.strip()
    if kind in ("retrace", "nan", "shape") and not rest:
        return Breakpoint(kind)
    place = re.fullmatch(r"(?:(.+):)?([1-9][0-9]{0,8})", rest) if kind in ("", "line") else None
    if place:
        if path := folder and file_named(place[1] or file, folder, log.sources.files):
            names = FileNames([*log.sources.files, *python_files(os.path.realpath(folder or ""))])
            return Breakpoint("line", path, statement_line(path, int(place[2])), file_name=names.name(path))
        return _at_line(place[1] or file, int(place[2]), log, is_complete)
    if not rest or kind in ("retrace", "nan", "line"):
        raise InputError(f"write it as: {USAGE}")
    as_op, as_class = Breakpoint("op", rest), Breakpoint("block", rest)
    if kind == "op" or (
        not kind and any(as_op.is_on(n) for g in log.graphs.values() for n in g.nodes.values())
    ):
        return as_op
    if kind != "shape" and any(block.cls == rest for block in log.blocks.values()):
        return as_class
    try:
        return breakpoint_on(find(log, rest))
    except InputError:
        if is_complete:
            raise
        return Breakpoint(kind or "block", rest)


def _at_line(name: str, line: int, log: Log, is_complete: bool) -> Breakpoint:
    wanted = Breakpoint("line", os.path.abspath(name) if os.path.isfile(name) else name, line)
    file, *others = [each for each in log.sources.files if wanted.is_at(Site(each, line, line))] or [""]
    if others:
        raise InputError(f"{name} may be {' or '.join(map(log.sources.names.name, [file, *others]))}")
    if not file and is_complete and not os.path.isfile(name):
        raise InputError(f"this run has no source file named {name}")
    if file and 0 < len(log.sources.lines(file)) < line:
        raise InputError(f"{log.sources.names.name(file)} has no line {line}")
    shown = log.sources.names.name(file) if file else os.path.relpath(name) if os.path.isabs(name) else name
    return Breakpoint("line", file or wanted.name, line, file_name=shown)
