"""Stand-ins for the parts of `distutils` that scripts used, for Pythons that no longer have it."""

from __future__ import annotations

import functools
import re
import shutil
from typing import Any


@functools.total_ordering
class Version:
    """A version number that compares with another, or with a string."""

    def __init__(self, vstring: str | None = None) -> None:
        if vstring:
            self.parse(vstring)

    def parse(self, vstring: str) -> None:
        raise NotImplementedError

    def _rank(self) -> Any:
        raise NotImplementedError

    def _rank_of(self, other: object) -> Any:
        other = type(self)(other) if isinstance(other, str) else other
        return other._rank() if isinstance(other, type(self)) else None

    def __eq__(self, other: object) -> bool:
        rank = self._rank_of(other)
        return NotImplemented if rank is None else self._rank() == rank

    def __lt__(self, other: object) -> bool:
        rank = self._rank_of(other)
        return NotImplemented if rank is None else self._rank() < rank

    def __repr__(self) -> str:
        return f"{type(self).__name__} ('{self}')"


class LooseVersion(Version):
    """Any text, compared by its runs of digits and letters."""

    def parse(self, vstring: str) -> None:
        runs = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.vstring, self.version = vstring, [int(run) if run.isdecimal() else run for run in runs]

    def _rank(self) -> list[tuple[bool, int | str]]:
        return [(isinstance(part, int), part) for part in self.version]

    def __str__(self) -> str:
        return self.vstring


class StrictVersion(Version):
    """Two or three numbers, then perhaps a pre-release tag such as "b1"."""

    def parse(self, vstring: str) -> None:
        match = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", vstring)
        if match is None:
            raise ValueError(f"{vstring!r} is not a strict version number")
        self.version = tuple(int(number or 0) for number in match.groups()[:3])
        self.prerelease = (match[4], int(match[5])) if match[4] else None

    def _rank(self) -> tuple[tuple[int, ...], tuple[str, int]]:
        return self.version, self.prerelease or ("final", 0)

    def __str__(self) -> str:
        numbers = self.version if self.version[2] else self.version[:2]
        return ".".join(map(str, numbers)) + "".join(map(str, self.prerelease or ()))


def strtobool(val: str) -> int:
    for truth, words in enumerate(("n no f false off 0", "y yes t true on 1")):
        if val.lower() in words.split():
            return truth
    raise ValueError(f"{val!r} is neither true nor false")


def find_executable(executable: str, path: str | None = None) -> str | None:
    return shutil.which(executable, path=path)
