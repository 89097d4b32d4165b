"""Sentences of different lengths as batches for a BucketingModule."""

from __future__ import annotations

import bisect
import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from ..core.errors import AssertedArgument, BadArgument
from ..frontend.type_aliases import DTypeLike
from ..io import DataBatch, DataDesc
from ..io.batches import BatchIter


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: str = "\n",
    start_label: int = 0,
    unknown_token: str | None = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """The sentences as numbers, and the vocabulary. One that is given gains only `unknown_token`."""
    is_open, known = vocab is None, {invalid_key: invalid_label} if vocab is None else vocab
    following = start_label

    def encode(word: Any) -> int:
        nonlocal following
        if word not in known and not is_open:
            if not unknown_token:
                raise AssertedArgument(f"{word!r} is not in the vocabulary, and there is no unknown_token")
            word = unknown_token
        if word not in known:
            following += following == invalid_label
            known[word], following = following, following + 1
        return known[word]

    return [list(map(encode, sentence)) for sentence in sentences], known


class BucketSentenceIter(BatchIter):
    """Iterates over batches of sentences of similar length. The label of each word is the next word.

    Python's and NumPy's seeds decide the order.

    Args:
        sentences: Lists of word ids. Each is padded to the shortest bucket that holds it, or left out if none
            does.
        batch_size: The number of sentences in a batch.
        buckets: The padded lengths. None makes a bucket of each length that has enough sentences for a batch.
        invalid_label: The id to pad with.
        data_name, label_name: The names of the model's two inputs.
        dtype: The dtype of the batches.
        layout: "NT" for (batch, time), or "TN" for (time, batch).
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(batch_size)
        if layout not in ("NT", "TN"):
            raise BadArgument(f"layout must be 'NT' or 'TN', not {layout!r}", argument="layout")
        self.data_name, self.label_name, self.dtype = data_name, label_name, dtype
        self.invalid_label, self.layout, self.major_axis = invalid_label, layout, layout.index("N")
        sizes = sorted(
            buckets or (n for n, count in Counter(map(len, sentences)).items() if count >= batch_size)
        )
        rows: dict[int, list[list[int]]] = {size: [] for size in sizes}
        for sentence in sentences:
            if (at := bisect.bisect_left(sizes, len(sentence))) < len(sizes):
                rows[sizes[at]].append([*sentence, *[invalid_label] * (sizes[at] - len(sentence))])
        self.buckets = [size for size in rows if rows[size]]
        if not self.buckets:
            raise BadArgument(f"no sentence fits the buckets {sizes}: pass longer buckets")
        if dropped := len(sentences) - sum(map(len, rows.values())):
            logging.warning("%d sentences are longer than the largest bucket, and are left out", dropped)
        self.data = [np.array(rows[size], dtype) for size in self.buckets]
        self.default_bucket_key = max(self.buckets)
        self.provide_data, self.provide_label = self._descs(self.default_bucket_key)
        self.idx = [
            (bucket, start)
            for bucket, held in enumerate(self.data)
            for start in range(0, len(held) - batch_size + 1, batch_size)
        ]
        self.reset()

    def _descs(self, length: int) -> list[list[DataDesc]]:
        shape = (length, self.batch_size) if self.major_axis else (self.batch_size, length)
        return [[DataDesc(name, shape, layout=self.layout)] for name in (self.data_name, self.label_name)]

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        for held in self.data:
            np.random.shuffle(held)

    def _advance(self) -> DataBatch | None:
        if self.curr_idx == len(self.idx):
            return None
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        words, key = self.data[bucket][start : start + self.batch_size], self.buckets[bucket]
        following = np.pad(words[:, 1:], ((0, 0), (0, 1)), constant_values=self.invalid_label)
        data, label = (
            [ndarray.array(x.T if self.major_axis else x, dtype=self.dtype)] for x in (words, following)
        )
        return DataBatch(data, label, 0, None, key, *self._descs(key))

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch
