"""Helpers that the neural-network ops share."""

from collections.abc import Sequence

from ._common import Dim, Relations, Type


def spaced(names: str) -> tuple[str, ...]:
    return tuple(names.split())


def like_output(s: Relations, data: Type) -> Type:
    """`data`, for an op whose first output has its shape: it learns that shape even before it has a rank."""
    return s.same_shape(data, *s.outputs[:1])


def has_pixels(s: Relations, space: Sequence[Dim]) -> None:
    for dim in space:
        s.check(lambda size: size > 0, [dim], "an image cannot be empty")
