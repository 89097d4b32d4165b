"""Counting words."""

from __future__ import annotations

import re
from collections import Counter


def count_tokens_from_str(
    source_str: str,
    token_delim: str = " ",
    seq_delim: str = "\n",
    to_lower: bool = False,
    counter_to_update: Counter[str] | None = None,
) -> Counter[str]:
    """The delimiters are regular expressions."""
    counter = Counter[str]() if counter_to_update is None else counter_to_update
    tokens = re.split(f"{token_delim}|{seq_delim}", source_str)
    counter.update(token.lower() if to_lower else token for token in tokens if token)
    return counter
