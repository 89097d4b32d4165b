"""Short, unambiguous names for source files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath


class FileNames:
    """Names each file by the shortest end of its path that no other has: `net.py`, but `data/utils.py`."""

    def __init__(self, files: Iterable[str] = ()) -> None:
        self._namesakes: dict[str, set[str]] = defaultdict(set)
        for file in files:
            self.add(file)

    def add(self, file: str) -> None:
        self._namesakes[os.path.basename(file)].add(file)

    def name(self, file: str) -> str:
        base = os.path.basename(file)
        if self._namesakes.get(base, set()) <= {file}:
            return base
        own, count = _parts(file), 1
        for other in set(map(_parts, self._namesakes[base])) - {own}:
            while count < len(own) and other[-count:] == own[-count:]:
                count += 1
        return os.path.join(*own[-count:]) if own else base


def _parts(file: str) -> tuple[str, ...]:
    return PurePath(os.path.normpath(file)).parts
