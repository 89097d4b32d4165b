"""What the debugger does outside its screen: read source, start an editor, and name a file."""

from __future__ import annotations

import difflib
import importlib.util
import itertools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..replay import Site

MAX_SOURCE_BYTES = 1 << 24


def lines_on_disk(file: str) -> list[str] | None:
    """None unless it is a plain file that can be read as source."""
    try:
        if not os.path.isfile(file) or os.path.getsize(file) > MAX_SOURCE_BYTES:
            return None
        return importlib.util.decode_source(Path(file).read_bytes()).split("\n")
    except (OSError, SyntaxError, ValueError, LookupError):
        return None


def line_now(site: Site, recorded: Sequence[str]) -> int:
    """Where a recorded line stands in the file, which may have been edited since."""
    now = lines_on_disk(site.file)
    if not now or not recorded or now == recorded:
        return site.line
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, recorded, now).get_opcodes():
        if start < site.line <= end:
            return max(min(new_start + site.line - start, new_end), 1)
    return site.line


def editor_command(site: Site) -> list[str]:
    """A trace may name any file, so the path is made absolute: it can then never pass for an option."""
    file = os.path.abspath(site.file)
    if not os.path.isfile(file):
        raise InputError(f"{site.file} is not on this machine. The Source pane shows the trace's copy.")
    try:
        words = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "") or ["vi"]
    except ValueError as error:
        raise InputError(f"$EDITOR cannot be read: {error}") from None
    if shutil.which(words[0]) is None:
        raise InputError(f"There is no editor named {words[0]}. Set $EDITOR.")
    name = Path(words[0]).stem
    if name in ("code", "code-insiders", "codium", "cursor"):
        return [*words, "--goto", f"{file}:{site.line}"]
    return (
        [*words, f"{file}:{site.line}"] if name in ("subl", "zed", "hx") else [*words, f"+{site.line}", file]
    )


def run_editor(command: list[str]) -> str:
    """What went wrong, if anything."""
    try:
        status = subprocess.call(command)
    except OSError as error:
        return f"Cannot start {command[0]}: {error.strerror}"
    return f"{command[0]} exited with status {status}." if status else ""


def free_path(stem: str) -> Path:
    """An SVG file in the working folder that does not exist yet."""
    stem = re.sub(r"[^\w-]+", "_", stem)[-100:].lstrip("-")  # It comes from the trace.
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path(f"{name}.svg")).exists())
