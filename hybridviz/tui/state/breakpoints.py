"""Breakpoints: how they are written, and where they lie in a recorded run. The gate finds the live ones."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from runtime.core import events

from ...errors import InputError
from ...replay import Block, Call, Log, Node, Param, Site, find
from ...replay.model import Member
from ...replay.names import spellings

USAGE = "break BLOCK | op NAME | shape [PARAMETER] | [FILE:]LINE | retrace | nan"


@dataclass(frozen=True)
class Breakpoint:
    """`kind` is "block", "op", "shape", "line", "retrace" or "nan". `name` is a path, an op or a file."""

    kind: str
    name: str = ""
    line: int = 0
    aliases: tuple[str, ...] = field(default=(), compare=False)  # what the script's process calls it
    file_name: str = field(default="", compare=False)  # short, but unlike that of any other file

    def __str__(self) -> str:
        if self.kind == "line":
            return f"{self.file_name or self.name}:{self.line}"
        return f"{self.kind} {self.name}".strip()

    def for_gate(self) -> dict[str, Any]:
        names = [self.name] if self.kind in ("line", "op") else [*self.aliases] or [_dotted(self.name)]
        return {"kind": self.kind, "names": names, "line": self.line, "label": str(self)}

    def is_at(self, site: Site | None) -> bool:
        if self.kind != "line" or site is None or site.line != self.line:
            return False
        return (os.sep + site.file).endswith(os.sep + self.name.lstrip(os.sep))

    def is_on(self, subject: Member | Node) -> bool:
        if isinstance(subject, Node):
            names = subject.op, subject.op_title, subject.name
            return self.kind == "op" and not subject.role and self.name.lower() in map(str.lower, names)
        if isinstance(subject, Block):
            return self.kind == "block" and _dotted(self.name) in {*spellings(subject), subject.cls}
        return self.kind == "shape" and (not self.name or _dotted(self.name) in spellings(subject))

    def is_hit(self, log: Log, item: Any) -> bool:
        match item:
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


def _dotted(path: str) -> str:
    return re.sub(r"\[(\d+)\]", r".\1", path).strip(".")


def breakpoint_on(subject: Member | Node | Site) -> Breakpoint:
    if isinstance(subject, Site):
        return Breakpoint("line", subject.file, subject.line, file_name=subject.file_name)
    if isinstance(subject, Node):
        return (
            breakpoint_on(owner)
            if (owner := subject.param or subject.layer)
            else Breakpoint("op", subject.name)
        )
    below_root = _dotted(subject.path[len(subject.root.path) :])
    alias = below_root or (subject.cls if isinstance(subject, Block) else subject.name)
    return Breakpoint("shape" if isinstance(subject, Param) else "block", subject.path, aliases=(alias,))


def parse(text: str, log: Log, file: str, is_complete: bool) -> Breakpoint:
    """A bare line number is in `file`. Unless the log `is_complete`, a name may be one still to come."""
    kind, _, rest = text.strip().partition(" ")
    if kind not in ("block", "op", "shape", "line", "retrace", "nan"):
        kind, rest = "", text
    rest = rest.strip()
    if kind in ("retrace", "nan", "shape") and not rest:
        return Breakpoint(kind)
    place = re.fullmatch(r"(?:(.+):)?([1-9][0-9]{0,8})", rest) if kind in ("", "line") else None
    if place:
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
