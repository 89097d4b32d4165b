"""Numbers for words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import AssertedArgument, BadArgument


class Vocabulary:
    """The unknown token is 0. Then come the reserved ones, and the rest from the most frequent down."""

    def __init__(
        self,
        counter: Mapping[Any, int] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Any = "<unk>",
        reserved_tokens: Sequence[Any] | None = None,
    ) -> None:
        special = [unknown_token, *(reserved_tokens or ())]
        if len(set(special)) != len(special):
            raise AssertedArgument(f"the unknown token and the reserved ones must all differ: {special}")
        self.unknown_token, self.reserved_tokens = unknown_token, reserved_tokens
        counts = {token: n for token, n in (counter or {}).items() if n >= min_freq and token not in special}
        self._index(special + sorted(counts, key=lambda token: (-counts[token], token))[:most_freq_count])

    def _index(self, tokens: Sequence[Any]) -> None:
        self.idx_to_token = list(tokens)
        self.token_to_idx = {token: index for index, token in enumerate(tokens)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: Any) -> Any:
        """The number of a token, or those of a list."""
        if isinstance(tokens, list):
            return [self.token_to_idx.get(token, 0) for token in tokens]
        return self.token_to_idx.get(tokens, 0)

    def to_tokens(self, indices: Any) -> Any:
        if isinstance(indices, list):
            return list(map(self.to_tokens, indices))
        if not -len(self) <= indices < len(self):
            raise BadArgument(f"there is no token {indices} in a vocabulary of {len(self)}")
        return self.idx_to_token[indices]
