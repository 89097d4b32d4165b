"""The source lines that a page cites, and the excerpts that it holds of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Number, String

from ...replay import Log, Site
from .schema import Cited, FileRow, SiteRow, Table, Tables

CONTEXT = 10  # lines around a cited one
MAX_LINE = 400  # characters
_CLASSES = {Comment: "comment", Keyword: "keyword", Number: "number", String: "string"}


class Citations:
    """Builds the rows of sites and files.

    Files go by their names, never by their paths. Two runs may each have a file of one name.
    """

    def __init__(self, tables: Tables) -> None:
        self._tables, self._files = tables, Table[tuple[Log, str]]()
        self._known: dict[Site, int] = {}

    def site(self, log: Log, site: Site | None) -> int | None:
        if site is not None and site not in self._known:
            row = SiteRow(self._files.add((log, site.file)), site.line, *log.sources.span(site))
            self._known[site] = self._tables.sites.add(row)
        return self._known[site] if site else None

    def labelled(self, log: Log, pairs: Iterable[tuple[str, Site | None]]) -> Cited:
        """A site that is given twice keeps its first label."""
        labels: dict[int, str] = {}
        for label, site in pairs:
            if (number := self.site(log, site)) is not None:
                labels.setdefault(number, label)
        return tuple((label, number) for number, label in labels.items())

    def files(self) -> list[FileRow]:
        wanted: dict[int, set[int]] = defaultdict(set)
        for site in self._tables.sites.rows:
            wanted[site.file].update(range(site.line - CONTEXT, site.line + CONTEXT + 1))
        return [_excerpts(log, file, wanted[at]) for at, (log, file) in enumerate(self._files.rows)]


def _excerpts(log: Log, file: str, wanted: set[int]) -> FileRow:
    lines = log.sources.lines(file)[: max(wanted)]
    lines = lines[:-1] if lines[-1:] == [""] else lines
    kept = {number: line[:MAX_LINE] for number, line in enumerate(lines, 1) if number in wanted}
    colours = defaultdict(list)
    number, column = 1, 0
    for _, token, text in PythonLexer().get_tokens_unprocessed("\n".join(lines) + "\n"):
        name = next((name for family, name in _CLASSES.items() if token in family), None)
        for index, piece in enumerate(text.split("\n")):
            number, column = (number + 1, 0) if index else (number, column)
            if name and piece and number in kept and column < MAX_LINE:
                colours[number].append((column, column + len(piece), name))
            column += len(piece)
    return FileRow(log.sources.names.name(file), kept, colours)
