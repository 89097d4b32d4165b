"""Decoding MXNet's special reshape codes (0, -1 to -4) into sizes."""

from __future__ import annotations

from collections.abc import Sequence

from ..ops.reshape import WithCodes
from .sizes import Extent, varies


def decoded_shape(op: WithCodes, shape: Sequence[Extent]) -> list[Extent]:
    """What `op` makes of `shape`. A -1 that takes what remains is left in."""
    order = -1 if op.given.get("reverse") else 1
    return _decoded(list(shape[::order]), op._codes()[::order], op.meanings)[::order]


def _decoded(source: list[Extent], codes: list[Extent], meanings: dict[int, str]) -> list[Extent]:
    shape = []
    while codes:
        code = codes.pop(0)
        match None if varies(code) else meanings.get(code):
            case "keep":
                shape.append(source.pop(0))
            case "drop":
                source.pop(0)
            case "rest":
                shape, source = shape + source, []
            case "merge":
                shape.append(source.pop(0) * source.pop(0))
            case "split":
                whole, halves = source.pop(0), [codes.pop(0), codes.pop(0)]
                shape += [n if varies(n) or n != -1 else whole // halves[1 - i] for i, n in enumerate(halves)]
            case _:
                shape.append(code)
                source = source[1:]
    return shape
