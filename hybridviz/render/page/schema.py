"""The data that a page embeds. Its scripts read these fields by name, and format nothing but axes.

An `int` that is named after a table is a row of it. Texts are final.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

from ..drawing.text import Span
from ..views import Arrow

Row = TypeVar("Row", bound=Hashable)
Facts = tuple[tuple[str, str], ...]  # labels and their texts
Cited = tuple[tuple[str, int], ...]  # labels and their sites
PortRow = tuple[int, int]  # a part, and which of its outputs


class Table(Generic[Row]):
    """A list of distinct rows.

    Equal rows are stored once, which is what keeps the page of a large model small.
    """

    def __init__(self) -> None:
        self._numbers: dict[Row, int] = {}

    def add(self, row: Row) -> int:
        return self._numbers.setdefault(row, len(self._numbers))

    @property
    def rows(self) -> list[Row]:
        return list(self._numbers)


class SiteRow(NamedTuple):
    """A span of source. `start` and `end` count the characters of its line."""

    file: int
    line: int
    start: int
    end: int


class FileRow(NamedTuple):
    """The lines of a file that are near a cited one. `colours` has [start, end, class] for each."""

    name: str
    lines: dict[int, str]
    colours: dict[int, list[tuple[int, int, str]]]


class DimRow(NamedTuple):
    """The size of one axis, known from log position `at` on.

    `link` decided it, and `kept` ops passed it on.
    """

    size: int | str | None
    at: int
    link: int | None
    kept: int


class LinkRow(NamedTuple):
    """One step in the derivation of a size, at `node` or out in the source. It rests on the `dims`."""

    size: str
    title: str
    reason: str
    site: int | None
    node: int | None
    dims: tuple[int, ...]


class TypeRow(NamedTuple):
    """A value's shape and dtype.

    `dims` is None while the rank is unknown. `dtype` is a row of the dims too.
    """

    dims: tuple[int, ...] | None
    dtype: int | None


class StatisticsRow(NamedTuple):
    """The statistics of one array."""

    title: str
    facts: Facts
    histogram: tuple[int, ...] = ()


class LookRow(NamedTuple):
    """A part's colour, lines and tooltips under one overlay."""

    tone: str
    lines: tuple[str, ...]
    tips: tuple[str, ...]


class PartRow(NamedTuple):
    """A group, an op or a variable. `form` is a group's form, "op", or a variable's role.

    An op has `types`, and a group the `results` that leave it.
    """

    name: str
    kind: str | None  # None where it is the form
    path: str | None  # None where it is the name
    form: str
    parent: int | None
    facts: int
    cited: int
    results: tuple[PortRow, ...] = ()
    op: str = ""
    symbol: str = ""  # MXNet's name for it
    node: int | None = None
    at: int = 0
    attrs: int | None = None
    slots: int | None = None  # the names of its inputs
    inputs: tuple[PortRow, ...] = ()
    types: tuple[int, ...] = ()
    statistics: tuple[int, ...] = ()


class CardRow(NamedTuple):
    """The text and border of a box, which are the same under every overlay."""

    lines: tuple[tuple[Span, ...], ...]
    border: str | None


class LayoutRow(NamedTuple):
    """The geometry of one level. In points, from the top left. Boxes and frames are [x, y, width, height].

    An edge is the knots of a cubic spline, and then the tip of its arrow.
    """

    width: int
    height: int
    boxes: tuple[tuple[int, ...], ...]
    frames: tuple[tuple[int, ...], ...]
    edges: tuple[tuple[int, ...], ...]


class BoxRow(NamedTuple):
    """One box of a level. A stub stands for a part that is drawn elsewhere."""

    part: int
    card: int
    is_stub: bool


class EdgeRow(NamedTuple):
    """An edge between two boxes of a level. `arrows` has one for each of the graph's overlays."""

    source: int
    target: int
    values: tuple[PortRow, ...]
    arrows: int


class LevelRow(NamedTuple):
    """The drawing of the contents of one group, `part`. The lists match those of its `layout`."""

    part: int
    layout: int
    boxes: list[BoxRow]
    frames: list[int]
    edges: list[EdgeRow]


class OverlayRow(NamedTuple):
    """One view of a graph.

    `looks` has one for each part. Without any, `summary` says why there is nothing to show.
    """

    name: str
    legend: dict[str, str]
    arrows: dict[str, str]
    summary: list[str]
    looks: list[int]


class MomentRow(NamedTuple):
    """One step of deferred initialization: at position `at`, `op` gives `axis` of the parameter `part`."""

    at: int
    title: str
    text: str
    part: int | None = None
    op: int | None = None
    axis: int | None = None


class GraphRow(NamedTuple):
    """One graph. Part 0 is the whole. `notes` say what a reader must know of it."""

    title: str
    notes: list[str]
    parts: list[PartRow]
    levels: list[LevelRow]
    overlays: list[OverlayRow]
    moments: list[MomentRow]


class FixRow(NamedTuple):
    """A suggested fix, and what checking it showed."""

    text: str
    site: int | None
    check: str


class NoticeRow(NamedTuple):
    """A finding, or an edit in a comparison. `places` has [label, graph, part]."""

    severity: str
    code: str
    title: str
    cited: Cited
    places: list[tuple[str, int, int]]
    facts: Facts = ()
    details: tuple[str, ...] = ()
    fixes: tuple[FixRow, ...] = ()
    about: str = ""
    step: int = 0


class TrackRow(NamedTuple):
    """One curve of a chart.

    A value is None where it was not finite. `bands` has [step, low, high] where steps were merged.
    """

    name: str
    steps: list[int]
    values: list[float | None]
    bands: list[tuple[int, float, float]]
    onset: int
    path: str  # of its parameter


class TrainingRow(NamedTuple):
    """The charts of a training run."""

    summary: list[str]
    steps: int
    epochs: list[tuple[int, int]]
    panels: list[tuple[str, list[TrackRow]]]


class Tables:
    """What all the graphs of a page share."""

    def __init__(self) -> None:
        self.sites = Table[SiteRow]()
        self.dims = Table[DimRow]()
        self.links = Table[LinkRow]()
        self.types = Table[TypeRow]()
        self.facts = Table[Facts]()
        self.cited = Table[Cited]()
        self.slots = Table[tuple[str, ...]]()
        self.statistics = Table[StatisticsRow]()
        self.looks = Table[LookRow]()
        self.arrows = Table[tuple[Arrow | None, ...]]()
        self.cards = Table[CardRow]()


def field_names() -> dict[str, tuple[str, ...]]:
    """Rows travel as arrays, and the page makes objects of them with these."""
    rows = (each for each in globals().values() if isinstance(each, type) and issubclass(each, tuple))
    return {row.__name__.removesuffix("Row"): vars(row)["_fields"] for row in rows if "_fields" in vars(row)}
