"""Telling a symbol's parameters from its inputs. To a symbol, both are only variables."""

from __future__ import annotations

import re

# The names that ops give to the inputs that are learned.
PARAMETER_SLOTS = frozenset(
    {"weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters"}
    | {"min_weight", "max_weight", "min_bias", "max_bias"}
)
_LEARNED = re.compile(
    r"(weight|bias|gamma|beta|alpha|parameters|rnn_param|(moving|running)_(mean|var))(_quantize(_min|_max)?)?$"
)


def looks_learned(name: str) -> bool:
    return bool(_LEARNED.search(name))
