"""Raises Python's recursion limit for deeply nested blocks, and stops a block that calls itself endlessly."""

from __future__ import annotations

import sys

SHALLOW = 16  # block calls that any stack has room for
_FRAMES_IN_MXNET = 3  # for each block call. We take up to 14, and lend the difference.
_LENT = 5000


def descend(depth: int) -> None:
    """Before a call at `SHALLOW` or deeper. Blocks nest as far as MXNet's would fit on the stack."""
    if depth == SHALLOW:
        sys.setrecursionlimit(sys.getrecursionlimit() + _LENT)
    elif depth * _FRAMES_IN_MXNET > sys.getrecursionlimit() - _LENT:
        raise RecursionError(f"maximum recursion depth exceeded: block calls are nested {depth} deep")


def ascend() -> None:
    """After a call at the depth `SHALLOW`."""
    if (own := sys.getrecursionlimit() - _LENT) > 0:
        sys.setrecursionlimit(own)
