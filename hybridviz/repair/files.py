"""Edits to source files that keep their encoding, line ends and all other bytes."""

from __future__ import annotations

import ast
import difflib
import io
import os
import re
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..diagnose import Edit
from ..errors import InputError
from ..output_files import save_all


def _decoded(content: bytes) -> tuple[list[str], str]:
    """Lines with their own ends, split as Python splits them, and the encoding that Python would use."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
    return io.StringIO(content.decode(encoding), newline="").readlines(), encoding


def _applied(content: bytes, edits: Iterable[Edit]) -> bytes:
    lines, encoding = _decoded(content)
    usual = next((found[0] for line in lines if (found := re.search(r"\r\n|\r|\n", line))), "\n")
    is_open_ended = bool(lines) and not lines[-1].endswith(("\r", "\n"))
    lines[-1:] = [line + usual * is_open_ended for line in lines[-1:]]
    for edit in sorted(edits, key=lambda each: (-each.line, -each.end_line)):
        near = lines[min(edit.line, len(lines)) - 1]
        end = near[len(near.rstrip("\r\n")) :]
        lines[edit.line - 1 : edit.end_line] = [line + end for line in edit.text.split("\n") if edit.text]
    text = "".join(lines)
    return (text.removesuffix(usual) if is_open_ended else text).encode(encoding)


@dataclass(frozen=True)
class Changes:
    """The new content of some files, and what each held when it was first read."""

    new: Mapping[Path, bytes] = field(default_factory=dict)
    old: Mapping[Path, bytes] = field(default_factory=dict)

    def then(self, edits: Iterable[tuple[Path, Edit]]) -> Changes | None:
        """None if the result is no Python, or cannot be written in the file's encoding."""
        edits, new, old = list(edits), dict(self.new), dict(self.old)
        for path in dict(edits):
            try:
                before = new.get(path) or old.setdefault(path, path.read_bytes())
                new[path] = _applied(before, [edit for at, edit in edits if at == path])
                ast.parse(new[path])
            except (OSError, SyntaxError, ValueError, IndexError):
                return None
        return Changes(new, old) if new != self.new and new != old else None

    def diff(self) -> str:
        parts: list[str] = []
        for path, content in self.new.items():
            name = os.path.relpath(path)
            old, new = ([x.rstrip("\r\n") for x in _decoded(each)[0]] for each in (self.old[path], content))
            parts += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
        return "\n".join(parts)

    def write(self) -> None:
        for path, content in self.old.items():
            if path.read_bytes() != content:
                raise InputError(f"{path} has changed since it was tried, so nothing is written")
        save_all(self.new)
