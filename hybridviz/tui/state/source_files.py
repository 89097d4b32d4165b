"""The files that Source can open: those of the run, and for a live script, those that lie around it."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ...replay.files import FileNames
from ...replay.sources import Sources
from ..external_programs import lines_on_disk

MAX_FILES = 2000
MAX_FOLDERS = 1000
MAX_ENTRIES = 2000  # A folder with more, and no code among the first of them, holds data.
_INSTALLED = ("pyvenv.cfg", "conda-meta")
_FOREIGN = ("__pycache__", "site-packages", "dist-packages", "node_modules")


def python_files(folder: str) -> Iterator[str]:
    """Nearest first, without hidden folders, environments and empty files."""
    waiting = deque([folder])
    for _ in range(MAX_FOLDERS):
        if not waiting:
            return
        try:
            with os.scandir(here := waiting.popleft()) as listing:
                entries = list(islice(listing, MAX_ENTRIES))
                if here == folder or any(each.name.endswith(".py") for each in entries):
                    entries += listing
        except OSError:
            continue
        if here != folder and any(each.name in _INSTALLED for each in entries):
            continue
        for entry in sorted(entries, key=lambda each: each.name):
            if entry.name.startswith(".") or entry.name in _FOREIGN:
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            elif entry.name.endswith(".py") and os.path.isfile(entry) and os.path.getsize(entry):
                yield entry.path


class Shelf:
    """The list of source files. `script` is given if it runs on this machine."""

    def __init__(self, sources: Sources, script: str | None) -> None:
        self._sources, self._script = sources, script
        self._read: dict[str, tuple[int | None, list[str]]] = {}
        self._counts, self._files, self._names = (-1, -1), list[str](), FileNames()

    @cached_property
    def _around(self) -> list[str]:
        folder = self._script and os.path.dirname(os.path.realpath(self._script))
        return list(islice(python_files(folder), MAX_FILES)) if folder else []

    def _catch_up(self) -> None:
        sources = self._sources
        if self._counts != (counts := (len(sources.files), len(sources.modules))):
            known = list(dict.fromkeys([*sources.files, *sources.modules.values()]))
            real = set(map(os.path.realpath, known)) if self._around else set()
            self._counts, self._files = counts, known + [each for each in self._around if each not in real]
            self._names = FileNames(self._files)

    @property
    def files(self) -> list[str]:
        self._catch_up()
        return self._files

    @property
    def names(self) -> FileNames:
        self._catch_up()
        return self._names

    def is_from_disk(self, file: str) -> bool:
        return self._script is not None and file not in self._sources.files

    def lines(self, file: str) -> list[str]:
        """The same list for as long as the text stays the same."""
        if not self.is_from_disk(file):
            return self._sources.lines(file)
        stamp = os.stat(file).st_mtime_ns if os.path.isfile(file) else None
        if file not in self._read or self._read[file][0] != stamp:
            self._read[file] = stamp, lines_on_disk(file) or []
        return self._read[file][1]
