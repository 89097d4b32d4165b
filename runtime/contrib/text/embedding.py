"""Word vectors from text files. They are read from a local folder, and never downloaded."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ... import ndarray, registry
from ...base import data_dir
from ...core.errors import BadArgument, BadFile, MissingFile
from ...core.formats.files import PathLike
from ...frontend.array import Array
from .vocab import Vocabulary


class _TokenEmbedding(Vocabulary):
    """A vocabulary with a row of `idx_to_vec` for each token."""

    idx_to_vec: Array

    @property
    def vec_len(self) -> int:
        return self.idx_to_vec.shape[1]

    def _adopt(self, vocabulary: Vocabulary, sources: list[_TokenEmbedding]) -> None:
        self.idx_to_vec = ndarray.concat(
            *(x.get_vecs_by_tokens(vocabulary.idx_to_token) for x in sources), dim=1
        )
        self.unknown_token, self.reserved_tokens = vocabulary.unknown_token, vocabulary.reserved_tokens
        self._index(vocabulary.idx_to_token)

    def get_vecs_by_tokens(self, tokens: str | list[str], lower_case_backup: bool = False) -> Array:
        """The vector of a token, or a row for each of a list."""
        if not isinstance(tokens, list):
            return self.get_vecs_by_tokens([tokens], lower_case_backup)[0]
        if lower_case_backup:
            tokens = [token if token in self.token_to_idx else token.lower() for token in tokens]
        return self.idx_to_vec.take(ndarray.array(self.to_indices(tokens), dtype="int32"))

    def update_token_vectors(self, tokens: str | list[str], new_vectors: Array) -> None:
        tokens = tokens if isinstance(tokens, list) else [tokens]
        if strays := [token for token in tokens if token not in self.token_to_idx]:
            raise BadArgument(f"{strays} have no vectors; for unknown words, update {self.unknown_token!r}")
        self.idx_to_vec[self.to_indices(tokens)] = new_vectors.reshape((len(tokens), self.vec_len))


register = registry.get_register_func(_TokenEmbedding, "token embedding")
_create = registry.get_create_func(_TokenEmbedding, "token embedding")


def create(embedding_name: str, **kwargs: object) -> _TokenEmbedding:
    return _create(embedding_name, **kwargs)


def _read(path: PathLike, delimiter: str, encoding: str) -> dict[str, np.ndarray]:
    """The first vector of each token. A line with one number is a header."""
    source, vectors, width = os.path.expanduser(path), dict[str, np.ndarray](), 0
    if not os.path.isfile(source):
        raise MissingFile(
            f"{source} is missing. Word vectors are never downloaded: put the file there.", file=source
        )
    with open(source, encoding=encoding, newline="\n") as lines:
        for number, line in enumerate(lines, 1):
            token, *elements = line.rstrip().split(delimiter)
            if len(elements) > 1:
                width = width or len(elements)
                try:
                    vectors.setdefault(token, np.array(elements, "float32").reshape(width))
                except ValueError:
                    raise BadFile(
                        f"{source}: line {number} is not a token and {width} numbers", file=source
                    ) from None
    if not vectors:
        raise BadFile(f"{source}: it holds no vectors", file=source)
    return vectors


class CustomEmbedding(_TokenEmbedding):
    """Word vectors from a text file, in which each line is a token and its numbers.

    Args:
        pretrained_file_path, encoding: The file, and its encoding.
        elem_delim: What separates the entries of a line.
        init_unknown_vec: Given `shape`, makes the vector of tokens that the file lacks.
        vocabulary: If given, only its tokens are kept, in its order.
        kwargs: For `Vocabulary`.
    """

    def __init__(
        self,
        pretrained_file_path: PathLike,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Callable[..., Array] = ndarray.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        vectors = _read(pretrained_file_path, elem_delim, encoding)
        unknown = init_unknown_vec(shape=len(next(iter(vectors.values())))).asnumpy()
        vectors = dict.fromkeys(self.idx_to_token, unknown) | vectors
        self._index(list(vectors))
        self.idx_to_vec = ndarray.array(np.stack(list(vectors.values())))
        if vocabulary is not None:
            self._adopt(vocabulary, [self])


def _folder(embedding_name: str, root: PathLike | None = None) -> Path:
    return Path(root or Path(data_dir(), "embeddings"), embedding_name.lower()).expanduser()


class _Published(CustomEmbedding):
    _default_file: str

    def __init__(
        self, pretrained_file_name: str | None = None, embedding_root: PathLike | None = None, **kwargs: Any
    ) -> None:
        super().__init__(
            _folder(type(self).__name__, embedding_root) / (pretrained_file_name or self._default_file),
            **kwargs,
        )


@register
class GloVe(_Published):
    """GloVe's `pretrained_file_name` in `embedding_root/glove`. See `CustomEmbedding` for the rest."""

    _default_file = "glove.840B.300d.txt"


@register
class FastText(_Published):
    """fastText's `pretrained_file_name` in `embedding_root/fasttext`. See `CustomEmbedding` for the rest."""

    _default_file = "wiki.simple.vec"


class CompositeEmbedding(_TokenEmbedding):
    """For each token of `vocabulary`, its vectors in all of `token_embeddings`, end to end."""

    def __init__(
        self, vocabulary: Vocabulary, token_embeddings: _TokenEmbedding | list[_TokenEmbedding]
    ) -> None:
        self._adopt(
            vocabulary, token_embeddings if isinstance(token_embeddings, list) else [token_embeddings]
        )


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """The files that are in the local folder, for one kind of embedding or by kind."""
    if embedding_name is None:
        return {name: get_pretrained_file_names(name) for name in registry.get_registry(_TokenEmbedding)}
    return sorted(path.name for path in _folder(embedding_name).glob("*") if path.suffix in (".txt", ".vec"))
