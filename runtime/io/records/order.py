"""Which records make up each batch. That follows from the settings alone, whatever is read ahead."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.errors import BadArgument
from ...core.formats.files import files_at
from ...core.formats.records import Record, RecordFile, local_path, read_index
from .settings import Reading

SHUFFLE_CHUNK_MIB = 64


class Position(NamedTuple):
    """A position in the reading order: the record `number` of the pass `lap` over the data."""

    lap: int = 0
    number: int = 0


class Plan(NamedTuple):
    """The records of one batch. The last `pad` only fill it up; after it, a new epoch starts at `restart`."""

    records: list[tuple[Position, Record]]
    pad: int
    restart: Position


class Order:
    """The reading order of one part of the records. Parts go by count with an index, and else by bytes."""

    def __init__(self, settings: Reading) -> None:
        self._settings = settings
        paths = files_at(local_path(settings.path_imgrec).rstrip(";"))
        self._files = [_closed(RecordFile(path)) for path in paths if not _is_companion(path, len(paths))]
        self._bounds: np.ndarray | None = None
        if settings.path_imgidx:
            if len(self._files) != 1:
                raise BadArgument(f"path_imgidx needs one record file, not {len(self._files)}")
            offsets = np.fromiter((at for _, at in read_index(settings.path_imgidx, str)), "int64")
            # As in MXNet, an entry stands for all the records up to the next.
            self._bounds = np.append(np.unique(offsets), self._files[0].size)
            if len(offsets):
                self._files[0].check_indexed(int(offsets.max()), settings.path_imgidx)
        if next(self._places(0, shuffles=False), None) is None:
            part = f"part {settings.part_index} of {settings.num_parts} of " * (settings.num_parts > 1)
            problem = f"{part}{settings.path_imgidx or settings.path_imgrec} has no records"
            raise BadArgument(problem, fix="use fewer parts" if part else "pack the dataset again")

    def records(self) -> Iterator[Record]:
        """Each once, in the order of the files."""
        return (file.read(offset) for file, offset in self._places(0, shuffles=False))

    def epoch(self, start: Position) -> Iterator[Plan]:
        size, earlier = self._settings.batch_size, []
        records = self._lap(*start)
        while len(batch := list(itertools.islice(records, size))) == size:
            yield Plan(batch, 0, Position(start.lap + 1))
            earlier = batch
        if not batch:
            return
        pad, restart = size - len(batch), Position(start.lap + 1)
        if self._settings.round_batch:
            later = (each for lap in itertools.count(start.lap + 1) for each in self._lap(lap, 0))
            *filling, (restart, _) = itertools.islice(later, pad + 1)
        else:
            filling = earlier[-pad:] or list(itertools.islice(itertools.cycle(batch), pad))
        yield Plan(batch + filling, pad, restart)

    def _lap(self, lap: int, skipped: int) -> Iterator[tuple[Position, Record]]:
        places = itertools.islice(enumerate(self._places(lap, shuffles=True)), skipped, None)
        return ((Position(lap, number), file.read(offset)) for number, (file, offset) in places)

    def _places(self, lap: int, shuffles: bool) -> Iterator[tuple[RecordFile, int]]:
        settings = self._settings
        draw = np.random.default_rng([settings.seed % 2**64, settings.shuffle_chunk_seed % 2**64, lap])
        if self._bounds is not None:
            yield from self._indexed(self._bounds, draw if shuffles and settings.shuffle else None)
            return
        megabytes = max(settings.shuffle_chunk_size, 0) or SHUFFLE_CHUNK_MIB * settings.shuffle
        chunks = list(self._chunks(megabytes << 20))
        for number in draw.permutation(len(chunks)) if shuffles and megabytes else range(len(chunks)):
            file, *edges = chunks[number]
            offsets = file.offsets(*(_first_from(file, edge) for edge in edges))
            for offset in (
                draw.permutation(list(offsets)).tolist() if shuffles and settings.shuffle else offsets
            ):
                yield file, offset
            file.close()  # There may be more files than a process can have open.

    def _indexed(
        self, bounds: np.ndarray, draw: np.random.Generator | None
    ) -> Iterator[tuple[RecordFile, int]]:
        file, entries = self._files[0], np.arange(*self._part_of(len(bounds) - 1, 1))
        for entry in entries if draw is None else draw.permutation(entries):
            start, stop = bounds[entry : entry + 2].tolist()
            file.check_indexed(start, self._settings.path_imgidx)
            for offset in file.offsets(start, stop):
                yield file, offset

    def _part_of(self, total: int, unit: int) -> tuple[int, int]:
        step, part = -(-total // (self._settings.num_parts * unit)) * unit, self._settings.part_index
        return min(part * step, total), min((part + 1) * step, total)

    def _chunks(self, size: int) -> Iterator[tuple[RecordFile, int, int]]:
        """This part's ranges of bytes, cut to `size` unless that is 0."""
        start, stop = self._part_of(sum(file.size for file in self._files), 4)
        for file in self._files:
            end = min(stop, file.size)
            for edge in range(max(start, 0), end, size or end or 1):
                yield file, edge, min(edge + (size or end), end)
            start, stop = start - file.size, stop - file.size


def _first_from(file: RecordFile, edge: int) -> int:
    """Chunks meet at a sound record, so that a damaged one is inside a chunk and never passed over."""
    return edge and (file.find(edge, file.size) or file.size)


def _is_companion(path: str | os.PathLike[str], count: int) -> bool:
    return count > 1 and os.fspath(path).endswith((".idx", ".lst"))


def _closed(file: RecordFile) -> RecordFile:
    file.close()
    return file
