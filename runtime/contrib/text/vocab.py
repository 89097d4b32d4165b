"""`Vocabulary`: a mapping between tokens and their indices."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ...core.errors import AssertedArgument, BadArgument


class Vocabulary:
    """Numbers tokens: the unknown token is 0, then come the reserved ones, and the rest by falling frequency.

    Args:
        counter: How often each token occurs.
        most_freq_count: How many of its tokens to keep; by default all.
        min_freq: Rarer tokens are left out.
        unknown_token: It stands for every token that is left out.
        reserved_tokens: Tokens that are always kept, such as padding.
    """

    def __init__(
        self,
        counter: Mapping[Any, int] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Hashable = "<unk>",
        reserved_tokens: Sequence[Hashable] | None = None,
    ) -> None:
        special = [unknown_token, *(reserved_tokens or ())]
        if len(set(special)) != len(special):
            raise AssertedArgument(f"the unknown token and the reserved ones must all differ: {special}")
        self.unknown_token, self.reserved_tokens = unknown_token, reserved_tokens
        counts = {token: n for token, n in (counter or {}).items() if n >= min_freq and token not in special}
        self._index(special + sorted(counts, key=lambda token: (-counts[token], token))[:most_freq_count])

    def _index(self, tokens: Sequence[Hashable]) -> None:
        self.idx_to_token: list[Any] = list(tokens)
        self.token_to_idx = {token: index for index, token in enumerate(tokens)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: Hashable | list[Any]) -> Any:
        """The number of a token, or those of a list."""
        if isinstance(tokens, list):
            return [self.token_to_idx.get(token, 0) for token in tokens]
        return self.token_to_idx.get(tokens, 0)

    def to_tokens(self, indices: int | list[int]) -> Any:
        if isinstance(indices, list):
            return list(map(self.to_tokens, indices))
        if not -len(self) <= indices < len(self):
            raise BadArgument(f"there is no token {indices} in a vocabulary of {len(self)}")
        return self.idx_to_token[indices]
