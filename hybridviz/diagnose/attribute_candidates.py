"""Other values that an op's attributes could have had, and how far-fetched each is.

A cost of 1 is the commonest kind of slip, and 4 is hardly worth mentioning. The solver decides which work.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

Proposal = tuple[str, Any, float]

WIDTHS = ("num_filter", "num_hidden", "output_dim", "depth")
_COUNTS = (
    "num_outputs",
    "sections",
    "k",
    "scale",
    "repeats",
    "block_size",
    "height",
    "width",
    "begin",
    "end",
)
_AXES = ("axis", "dim", "dim1", "dim2")
_FLAGS = ("flatten", "keepdims", "transpose_a", "transpose_b", "squeeze_axis")
_USUAL_SIDES = (224, 32, 28, 299, 64, 96, 112, 128, 256)
_FORGOTTEN = (("flatten", True), ("keepdims", False), ("transpose_b", False))
_SHAPES = ("shape", "newshape", "reps", "size", "output_size", "pad_width", "begin", "end")


def rescaled(size: int, clashing: Sequence[int]) -> list[int]:
    """What `size` would have to be, if one of two clashing sizes is proportional to it or offset from it."""
    found = [want for have, want in itertools.permutations(clashing[:2], 2) if have == size]
    for have, want in itertools.permutations(clashing[:2], 2):
        found += [size * want // have] if have and size * want % have == 0 else []
    for have, want in itertools.permutations(clashing[:2], 2):
        found.append(size + want - have)
    return [each for each in dict.fromkeys(found) if each > 0 and each != size]


def divisible(size: int, divisor: int) -> int:
    """The multiple of `divisor` that `size` was most likely meant to be: often, one part is missing."""
    is_a_part_short = divisor > 2 and size % (divisor - 1) == 0
    return (size // (divisor - 1) if is_a_part_short else -(-size // divisor)) * divisor


def for_sizes(attrs: dict[str, Any], clashing: Sequence[int], inputs: Sequence[int]) -> Iterator[Proposal]:
    """For an op that a clashing size passed through. `inputs` are the sizes of its first input."""
    if attrs.get("kernel") and not attrs.get("global_pool"):
        yield from _for_window(attrs)
    for name, old in attrs.items():
        if name in WIDTHS + _COUNTS and type(old) is int:
            near = [old - 1, old + 1, old * 2, old // 2] * (name not in WIDTHS)
            for rank, new in enumerate(dict.fromkeys([*rescaled(old, clashing), *near])):
                if new > 0 and new != old:
                    yield name, new, 2 + rank / 10
        elif name in _SHAPES and isinstance(old, tuple):
            yield from _for_shape(name, old, clashing, inputs)


def _for_window(attrs: dict[str, Any]) -> Iterator[Proposal]:
    kernel = attrs["kernel"]
    rank, is_pooling = len(kernel), "pooling_convention" in attrs
    pad, stride, dilate = (
        attrs.get(key) or (fill,) * rank for key, fill in (("pad", 0), ("stride", 1), ("dilate", 1))
    )
    same = tuple(step * (size - 1) // 2 for size, step in zip(kernel, dilate))
    keeps_size = 2 * pad[0] == dilate[0] * (kernel[0] - 1)
    if pad != same:
        yield "pad", same, 1.6 if is_pooling else 1
    for name, old, choices, cost in (
        ("stride", stride, (1, 2, 4, kernel[0]), 1.5),
        ("pad", pad, (0, 1, 2, 3), 4 if pad == same else 2.8),
        ("kernel", kernel, (1, 2, 3, 4, 5, 7), 4.2 if keeps_size else 3.4),
        ("dilate", dilate, (1, 2, pad[0]) if "dilate" in attrs else (), 3.2),
        ("adj", attrs.get("adj") or (0,) * rank, (0, 1) if "adj" in attrs else (), 1.8),
    ):
        for size in dict.fromkeys(choices):
            new = (size,) * rank
            restores_size = {"kernel": dilate[0] * (size - 1), "dilate": size * (kernel[0] - 1)}.get(name)
            if new != old and (name, new) != ("pad", same):
                if name == "kernel" and is_pooling and size == 1:  # That is no pooling at all.
                    continue
                is_restoring = not keeps_size and restores_size == 2 * pad[0]
                is_restoring &= name == "dilate" or dilate[0] == 1
                skips_input = name == "stride" and size > max(kernel[0], 2)
                yield name, new, 1.1 if is_restoring else cost + skips_input
    if is_pooling:
        yield "pooling_convention", "valid" if attrs["pooling_convention"] == "full" else "full", 1.7


def _for_shape(
    name: str, old: Sequence[Any], clashing: Sequence[int], inputs: Sequence[int]
) -> Iterator[Proposal]:
    for index, size in enumerate(old):
        if size is None or size <= 0:
            continue
        choices = [(new, 1.8) for new in rescaled(size, clashing)]
        if name.endswith("shape"):
            choices += [(-1, 2)] * (-1 not in old) + [(new, 2.2) for new in inputs if new not in (1, size)]
            if tuple(old) == (-1, size):  # It flattens each sample, or each step of each.
                choices += [(new, 1.5 + abs(math.log(new / size)) / 20) for new in _row_lengths(inputs)]
        for new, cost in choices:
            # The later entries of a shape are the ones that people work out by hand.
            yield name, (*old[:index], new, *old[index + 1 :]), cost - index / 100


def _row_lengths(shape: Sequence[int]) -> set[int]:
    return {math.prod(shape[1:]), *(shape[-1:] if len(shape) == 3 else ())}


def for_axes(attrs: dict[str, Any], rank: int) -> Iterator[Proposal]:
    """For any op near the conflict. One that moves or drops axes leaves no step in a chain."""
    axis_cost = 2.2 if "keepdims" in attrs else 1.9  # Reducing along another axis computes something else.
    for name, old in attrs.items():
        if name in _FLAGS and isinstance(old, bool):
            yield name, not old, 1.6 if (name, old) in _FORGOTTEN else 3.0 if name == "transpose_a" else 2.1
        elif name in _AXES and type(old) is int:
            for axis in set(range(rank)) - {old % max(rank, 1)}:
                # Images are hardly ever joined side by side, or normalized along the batch.
                is_rare = (name == "dim" and rank > 3 and axis > 1) or ("eps" in attrs and axis == 0)
                yield name, axis, 4 if is_rare else axis_cost
        elif name == "axis" and isinstance(old, tuple) and len(old) == 1:
            yield from ((name, axis, axis_cost) for axis in range(rank) if axis != old[0] % max(rank, 1))
        elif name in ("shape", "newshape") and isinstance(old, tuple):
            for i in range(len(old) - 1):
                if old[i] != old[i + 1] and -4 not in old[i : i + 2]:
                    yield name, (*old[:i], old[i + 1], old[i], *old[i + 2 :]), 1.7
        elif name == "axes" and isinstance(old, tuple) and sorted(old) == list(range(rank)) and 2 < rank <= 5:
            for new in itertools.permutations(range(rank)):
                moved = sum(a != b for a, b in zip(old, new))
                if 0 < moved <= 3:
                    yield (
                        name,
                        new,
                        1.5 + moved / 10 + (new == tuple(range(rank))) / 2 + (new[0] != old[0]) / 10,
                    )


def for_input_axis(
    shape: tuple[int, ...], axis: int, clashing: Sequence[int], kind: str, cost: float
) -> Iterator[tuple[tuple[int, ...], float]]:
    """Other shapes for an input, one of whose axes leads to the conflict."""
    sizes, is_spatial = rescaled(shape[axis], clashing), axis > 1
    if kind == "window":
        sizes += [shape[axis] * 2**n for n in range(1, 6)]
    sizes += [shape[axis] + 1] * (kind != "equal")
    sizes += [-(-shape[axis] // step) * step for step in (4, 8, 16, 32)] * is_spatial
    sizes += [shape[axis] // 2, shape[axis] * 2, *_USUAL_SIDES] * (is_spatial and len(shape) == 4)
    space = tuple(range(2, len(shape)))
    groups = [tuple(i for i in space if shape[i] == shape[axis]), (axis,), space] if is_spatial else [(axis,)]
    for rank, size in enumerate(dict.fromkeys(sizes)):
        for axes in dict.fromkeys(groups):
            yield tuple(size if i in axes else n for i, n in enumerate(shape)), cost + min(rank, 10) / 20
    if len(shape) in (3, 4) and axis == 1 and shape[-1] in clashing:  # channels last
        yield (shape[0], shape[-1], *shape[1:-1]), 0.7
    elif len(shape) == 3 and axis == 2 and shape[1] in clashing:  # features before time
        yield (shape[0], shape[2], shape[1]), 0.7
