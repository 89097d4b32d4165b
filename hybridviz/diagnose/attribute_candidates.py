"""Candidate values for an op's attributes and an input's shape, each with a cost.

Costs are in the unit of `leads.costs`: 1 is the commonest kind of slip, and 4 is hardly worth mentioning.
They only order the candidates; the solver decides which work.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .leads.costs import NUDGE

Proposal = tuple[str, object, float]  # an attribute, another value for it, and the cost

# The window of a convolution or a pooling.
SAME_PADDING = 1.0  # The padding that keeps the size is the one most often forgotten,
SAME_PADDING_OF_POOLING = 1.6  # though pooling is mostly meant to shrink.
SUITS_THE_PADDING = 1.1  # The padding was written for this kernel or dilation.
OTHER_STRIDE = 1.5  # Strides are often copied from another layer.
SKIPS_INPUT = 1.0  # More, for a stride beyond the kernel, which leaves pixels out.
OTHER_ROUNDING = 1.7  # Frameworks differ in how pooling rounds.
OTHER_OUTPUT_PADDING = 1.8  # A transposed convolution often comes out one short.
OTHER_PADDING = 2.8  # It does not keep the size, so it is seldom meant,
AWAY_FROM_SAME_PADDING = 4.0  # least of all in the place of one that does.
OTHER_DILATION = 3.2  # A dilation is set on purpose.
OTHER_KERNEL = 3.4  # The kernel is part of the design,
OTHER_KERNEL_THAN_PADDED = 4.2  # and is surely right if the padding suits it.

# Widths, counts and the entries of a shape.
OTHER_COUNT = 2.0  # It changes the model's capacity, and not just its wiring.
COUNTS_PER_UNIT = 10  # Each later guess at a count costs a little more.
ROW_LENGTH = 1.5  # The size that a reshape flattens to is worked out by hand.
LOG_RATIO_PER_UNIT = 20  # Of two such lengths, the one nearer to what is written comes first.
RESCALED_ENTRY = 1.8  # It follows from the two sizes that clash.
INFERRED_ENTRY = 2.0  # A -1 fits anything, and so shows little.
ENTRY_FROM_INPUT = 2.2  # The input merely has an axis of that size.
ENTRIES_PER_UNIT = 100  # The later entries of a shape are the ones that people work out by hand.

# Flags and axes.
FORGOTTEN_FLAG = 1.6  # Its default often surprises.
OTHER_FLAG = 2.1  # It was set on purpose, or is seldom needed.
TRANSPOSED_FIRST_OPERAND = 3.0  # That would move the batch axis.
OTHER_AXIS = 1.9  # Axes are easily miscounted.
OTHER_REDUCED_AXIS = 2.2  # Reducing along another axis computes something else.
RARE_AXIS = 4.0  # Images are hardly ever joined side by side, or normalized along the batch.
SWAPPED_ENTRIES = 1.7  # Neighbours in a shape, such as height and width, are easily mixed up.
OTHER_ORDER = 1.5  # The axes of a transpose are hard to get right.
EACH_MOVED_AXIS = NUDGE  # More, since the smaller slip is the likelier.
MOVES_THE_BATCH = NUDGE  # More, since the first axis is seldom the one in doubt.
NO_TRANSPOSE_LEFT = 0.5  # More, since the transpose was written to move something.

# Inputs.
OTHER_LAYOUT = 0.7  # Data often comes with its channels or its features last.
SIZES_PER_UNIT, MAX_COUNTED_SIZES = 20, 10  # Each later guess at a size costs a little more, up to a limit.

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
                    yield name, new, OTHER_COUNT + rank / COUNTS_PER_UNIT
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
        yield "pad", same, SAME_PADDING_OF_POOLING if is_pooling else SAME_PADDING
    for name, old, choices, cost in (
        ("stride", stride, (1, 2, 4, kernel[0]), OTHER_STRIDE),
        ("pad", pad, (0, 1, 2, 3), AWAY_FROM_SAME_PADDING if pad == same else OTHER_PADDING),
        ("kernel", kernel, (1, 2, 3, 4, 5, 7), OTHER_KERNEL_THAN_PADDED if keeps_size else OTHER_KERNEL),
        ("dilate", dilate, (1, 2, pad[0]) if "dilate" in attrs else (), OTHER_DILATION),
        ("adj", attrs.get("adj") or (0,) * rank, (0, 1) if "adj" in attrs else (), OTHER_OUTPUT_PADDING),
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
                yield name, new, SUITS_THE_PADDING if is_restoring else cost + SKIPS_INPUT * skips_input
    if is_pooling:
        yield (
            "pooling_convention",
            "valid" if attrs["pooling_convention"] == "full" else "full",
            OTHER_ROUNDING,
        )


def _for_shape(
    name: str, old: Sequence[int | None], clashing: Sequence[int], inputs: Sequence[int]
) -> Iterator[Proposal]:
    for index, size in enumerate(old):
        if size is None or size <= 0:
            continue
        choices = [(new, RESCALED_ENTRY) for new in rescaled(size, clashing)]
        if name.endswith("shape"):
            choices += [(-1, INFERRED_ENTRY)] * (-1 not in old) + [
                (new, ENTRY_FROM_INPUT) for new in inputs if new not in (1, size)
            ]
            if tuple(old) == (-1, size):  # It flattens each sample, or each step of each.
                choices += [
                    (new, ROW_LENGTH + abs(math.log(new / size)) / LOG_RATIO_PER_UNIT)
                    for new in _row_lengths(inputs)
                ]
        for new, cost in choices:
            yield name, (*old[:index], new, *old[index + 1 :]), cost - index / ENTRIES_PER_UNIT


def _row_lengths(shape: Sequence[int]) -> set[int]:
    return {math.prod(shape[1:]), *(shape[-1:] if len(shape) == 3 else ())}


def for_axes(attrs: Mapping[str, object], rank: int) -> Iterator[Proposal]:
    """For any op near the conflict. One that moves or drops axes leaves no step in a chain."""
    axis_cost = OTHER_REDUCED_AXIS if "keepdims" in attrs else OTHER_AXIS
    for name, old in attrs.items():
        if name in _FLAGS and isinstance(old, bool):
            cost = TRANSPOSED_FIRST_OPERAND if name == "transpose_a" else OTHER_FLAG
            yield name, not old, FORGOTTEN_FLAG if (name, old) in _FORGOTTEN else cost
        elif name in _AXES and type(old) is int:
            for axis in set(range(rank)) - {old % max(rank, 1)}:
                is_rare = (name == "dim" and rank > 3 and axis > 1) or ("eps" in attrs and axis == 0)
                yield name, axis, RARE_AXIS if is_rare else axis_cost
        elif name == "axis" and isinstance(old, tuple) and len(old) == 1:
            yield from ((name, axis, axis_cost) for axis in range(rank) if axis != old[0] % max(rank, 1))
        elif name in ("shape", "newshape") and isinstance(old, tuple):
            for i in range(len(old) - 1):
                if old[i] != old[i + 1] and -4 not in old[i : i + 2]:
                    yield name, (*old[:i], old[i + 1], old[i], *old[i + 2 :]), SWAPPED_ENTRIES
        elif name == "axes" and isinstance(old, tuple) and sorted(old) == list(range(rank)) and 2 < rank <= 5:
            for new in itertools.permutations(range(rank)):
                moved = sum(a != b for a, b in zip(old, new))
                if 0 < moved <= 3:
                    cost = OTHER_ORDER + EACH_MOVED_AXIS * moved
                    cost += NO_TRANSPOSE_LEFT * (new == tuple(range(rank)))
                    yield name, new, cost + MOVES_THE_BATCH * (new[0] != old[0])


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
        own = cost + min(rank, MAX_COUNTED_SIZES) / SIZES_PER_UNIT
        for axes in dict.fromkeys(groups):
            yield tuple(size if i in axes else n for i, n in enumerate(shape)), own
    if len(shape) in (3, 4) and axis == 1 and shape[-1] in clashing:  # channels last
        yield (shape[0], shape[-1], *shape[1:-1]), OTHER_LAYOUT
    elif len(shape) == 3 and axis == 2 and shape[1] in clashing:  # features before time
        yield (shape[0], shape[2], shape[1]), OTHER_LAYOUT
