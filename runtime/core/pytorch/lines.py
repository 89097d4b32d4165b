"""`Line`: a statement as source text, with its literals kept apart so that they can become arguments."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from .code import Literal

Piece = str | Literal


@dataclass(frozen=True, eq=False)
class Line:
    """A statement, with its body if it has one. If it only checks a size, `checked` is that size's text."""

    pieces: tuple[Piece, ...]
    checked: tuple[Piece, ...] = ()

    @functools.cached_property
    def shape(self) -> Hashable:
        """Equal for lines that differ only in their literals."""
        runs = itertools.groupby(self.pieces, lambda piece: isinstance(piece, str))
        return tuple("".join(run) if is_text else tuple(x.omitted_at for x in run) for is_text, run in runs)  # type: ignore[arg-type, union-attr]

    @property
    def literals(self) -> list[Literal]:
        return [piece for piece in self.pieces if isinstance(piece, Literal)]

    def text(self, spell: Callable[[int, Literal], str] = lambda place, literal: literal.text) -> str:
        places = itertools.count()
        return "".join(x if isinstance(x, str) else x.written(spell(next(places), x)) for x in self.pieces)


def block(header: Sequence[Piece], body: Iterable[Line]) -> tuple[Piece, ...]:
    inner = [piece for line in body for piece in ("\n", *line.pieces)] or ["\npass"]
    return *header, ":", *(x.replace("\n", "\n    ") if isinstance(x, str) else x for x in inner)
