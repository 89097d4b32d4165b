"""Surveys a RecordIO file. It is read in evenly spaced stretches, which cover all of a small file."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from runtime.core.errors import BadFile, BadRecord, MissingFile
from runtime.core.formats import image_files
from runtime.core.formats.records import Record, RecordFile, index_entry, index_lines, split_header

from ..errors import InputError

STRETCHES = 64
# For each stretch. At least one record is read, and one image decoded.
MAX_RECORDS, MAX_BYTES, MAX_PIXELS = 256, 2 << 20, 1 << 20
MAX_CHECKED_ENTRIES = 2000
_INDEX_BYTES_PER_ENTRY = 16
_SEARCHED_BYTES = 8 << 20
_BLOCK = 4096


@dataclass
class Index:
    """A check of an `.idx` file.

    `problems` are about the index file, and `checked` counts the entries that were looked up.
    """

    path: str
    entries: int = 0
    checked: int = 0
    problems: list[str] = field(default_factory=list)


@dataclass
class RecordSurvey:
    """What a record file holds.

    Unless `is_whole`, `records` is an estimate, and what follows it is of a sample.
    """

    path: str
    size: int
    is_whole: bool = True
    records: float = 0
    lengths: dict[int, int] = field(default_factory=dict)  # by offset
    label_widths: Counter[int] = field(default_factory=Counter)
    labels: Counter[float] = field(default_factory=Counter)  # of records with one label
    header_only: int = 0
    formats: Counter[str] = field(default_factory=Counter)
    image_sizes: Counter[tuple[int, int]] = field(default_factory=Counter)  # (width, height)
    decoded: int = 0
    damage: dict[int, str] = field(default_factory=dict)  # by offset
    index: Index | None = None


def survey_records(path: Path) -> RecordSurvey:
    try:
        file = RecordFile(path)
        surveyor = _Surveyor(file)
        surveyor.read()
        if (index := path.with_suffix(".idx")).is_file():
            surveyor.found.index = _check_index(file, index, surveyor.found)
    except (BadFile, MissingFile) as error:
        raise InputError(str(error)) from None
    return surveyor.found


class _Surveyor:
    def __init__(self, file: RecordFile) -> None:
        self._file, self.found = file, RecordSurvey(file.path, file.size)
        self._not_images: dict[int, str] = {}  # This is damage only among images.
        self._pixels = 0

    def read(self) -> None:
        file, found, size = self._file, self.found, self._file.size
        if size and file.find(0, min(size, _SEARCHED_BYTES)) is None:
            file.read(0)  # It raises, and says what the file seems to be.
        # The last record has a stretch of its own, since files are most often damaged at their ends.
        edges = sorted({*(size * at // STRETCHES for at in range(STRETCHES + 1)), self._last_offset()})
        offset: int | None = 0
        for start, stop in itertools.pairwise(edges):
            offset = self._stretch(self._find(start, stop) if offset is None else offset, stop)
            found.is_whole &= offset is not None
        if offset is None and self._is_blank(size - _BLOCK):
            start = _BLOCK * bisect.bisect(range(0, size - _BLOCK, _BLOCK), False, key=self._is_blank)
            found.damage[start] = (
                f"{file.path} is zeros from about offset {start}, like an unfinished download"
            )
        if found.formats.total() >= len(self._not_images):
            found.damage |= self._not_images
        else:
            found.formats["no image"] = len(self._not_images)

    def _is_blank(self, offset: int) -> bool:
        return not self._file.bytes_at(max(offset, 0), _BLOCK).strip(b"\0")

    def _find(self, start: int, stop: int) -> int | None:
        found = self._file.find(start, min(stop, start + _SEARCHED_BYTES))
        return stop if found is None and stop <= start + _SEARCHED_BYTES else found

    def _last_offset(self) -> int:
        size, last = self._file.size, 0
        for back in (1 << 12, 1 << 16, 1 << 20, _SEARCHED_BYTES):
            while (found := self._file.find(max(size - back, last + 1), size)) is not None:
                last = found
            if last:
                break
        return last

    def _stretch(self, start: int | None, stop: int) -> int | None:
        """Read from `start`. Gives where the next stretch goes on, or None if this one was left early."""
        offset, count, self._pixels = start, 0, 0
        while offset is not None and start is not None and offset < stop:
            if count >= MAX_RECORDS or offset - start >= MAX_BYTES:
                self.found.records += count * (stop - offset) / (offset - start)
                return None
            count += 1
            try:
                record = self._file.read(offset)
            except BadRecord as error:
                self.found.damage[offset] = str(error)
                offset = self._find(offset + 1, self._file.size)
            else:
                self._add(record)
                offset = record.end
        return offset

    def _add(self, record: Record) -> None:
        found = self.found
        found.records += 1
        found.lengths[record.offset] = len(record.content)
        try:
            header, content = split_header(record.content, record)
        except BadRecord as error:
            self._not_images[record.offset] = str(error)
            return
        if not content:
            found.header_only += 1
            return
        labels = np.atleast_1d(header.label)
        found.label_widths[len(labels)] += 1
        found.labels.update(labels.tolist() if len(labels) == 1 else ())
        if (image := image_files.describe(content)) is None:
            self._not_images[record.offset] = f"{record} is not an image"
            return
        kind, mode, width, height = image
        found.formats[f"{kind} {mode}"] += 1
        found.image_sizes[width, height] += 1
        if self._pixels < MAX_PIXELS:
            self._pixels += width * height
            found.decoded += 1
            try:
                image_files.decode(content, 3, record)
            except BadRecord as error:
                found.damage[record.offset] = str(error)


def _check_index(file: RecordFile, path: Path, survey: RecordSurvey) -> Index:
    """If every record was read, every entry is checked. Otherwise some are, and always the last."""
    index, offsets = Index(str(path)), set()
    step = 1 if survey.is_whole else 1 + path.stat().st_size // (_INDEX_BYTES_PER_ENTRY * MAX_CHECKED_ENTRIES)
    lines = index_lines(path)
    while group := list(itertools.islice(lines, step)):
        index.entries += len(group)
        index.checked += 1
        try:
            _, offset = index_entry(path, *group[-1], str)
            offsets.add(offset)
            file.check_indexed(offset, index.path)
        except BadRecord as error:
            index.problems.append(str(error))
    unlisted = [at for at in survey.lengths if at not in offsets] if step == 1 else []
    if step > 1 and survey.lengths and max(offsets, default=0) < (last := max(survey.lengths)):
        listed = (line.split()[-1] for _, line in index_lines(path))  # The entries may be in any order.
        unlisted = [] if str(last) in listed else [last]
    if unlisted:
        how_many = f"{'' if survey.is_whole else 'at least '}{len(unlisted):,}"
        index.problems.append(f"{path} lacks {how_many} of the records, such as that at offset {unlisted[0]}")
    return index
