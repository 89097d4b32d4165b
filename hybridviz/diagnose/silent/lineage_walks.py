"""Predicates on lineage records, and walks upstream and downstream from them."""

from __future__ import annotations

import functools
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator

from ...replay import Block, Lineage

Predicate = Callable[[Lineage], bool]

_DECORATION = re.compile(r"^_(np[ix]?_|contrib_|image_)?|^(elemwise|broadcast)_(?!to|like|axis)|_scalar$")
_SYNONYMS = {
    "subtract": "sub", "minus": "sub", "rminus": "sub", "rsubtract": "sub", "plus": "add", "multiply": "mul",
    "truedivide": "div", "softmaxactivation": "softmax", "maskedsoftmax": "softmax", "lesser": "less",
    "syncbatchnorm": "batchnorm", "batchnormwithrelu": "batchnorm", "concatenate": "concat",
    "swapaxis": "swapaxes", "argmaxchannel": "argmax", "absolute": "abs", "slicechannel": "split",
    "ampcast": "cast",
}  # fmt: skip
# These leave every value as it is.
REARRANGING = frozenset(
    {"reshape", "reshapelike", "flatten", "transpose", "swapaxes", "expanddims", "squeeze", "copy", "moved"}
    | {"batch", "carried", "detach", "blockgrad", "cast"}
)
RESHAPES = frozenset({"reshape", "reshapelike", "flatten", "expanddims", "squeeze"})
REDUCTIONS = frozenset(
    {"sum", "mean", "max", "min", "prod", "norm", "argmax", "argmin", "pick", "std", "var"}
)
SOFTMAXES = frozenset({"softmax", "logsoftmax", "softmaxoutput"})
# These compute each value from one value.
POINTWISE = REARRANGING | {"relu", "tanh", "sigmoid", "mul", "div", "dropout", "leakyrelu", "add", "exp"}
# These give scores of any size and sign.
UNBOUNDED = frozenset({"fullyconnected", "convolution", "batchnorm"})
# The built-in losses that measure a distance, so that any target suits them, in either order.
DISTANCE_LOSSES = ("L2Loss", "L1Loss", "HuberLoss")


def kind(record: Lineage) -> str:
    """What it computes, under one name for all of MXNet's spellings."""
    return _plain_name(record.attrs.get("act_type", record.op) if record.op == "Activation" else record.op)


@functools.cache
def _plain_name(op: str) -> str:
    name = _DECORATION.sub("", op).lower().replace("_", "")
    return _SYNONYMS.get(name, name)


def shape_of(record: Lineage) -> tuple[int, ...]:
    """Empty unless every size is known."""
    known = tuple(size for size in record.shape or () if size is not None)
    return known if known == record.shape else ()


def axis_of(record: Lineage, default: int | None = -1) -> int | None:
    """The one axis of its first input that it works along."""
    axis, shape = record.attrs.get("axis", default), record.parents[0].shape
    if isinstance(axis, list) and len(axis) == 1:
        axis = axis[0]
    return axis % len(shape) if type(axis) is int and shape else None


def reduced_axes(record: Lineage) -> list[int]:
    rank, given = len(record.parents[0].shape or ()), record.attrs.get("axis")
    if given is None or given == [] or not rank:
        return list(range(rank))
    named = [axis % rank for axis in (given if isinstance(given, list) else [given])]
    is_inverted = bool(record.attrs.get("exclude"))
    return [axis for axis in range(rank) if (axis in named) != is_inverted]


def loss_of(record: Lineage) -> Block | None:
    """The built-in loss that it is part of."""
    return record.layer if record.layer and record.layer.is_a("Loss") else None


def name_of(record: Lineage) -> str:
    """What to call it in prose. An op within a loss goes by the loss's class."""
    loss = loss_of(record)
    return loss.cls if loss else record.title


def takes_a_weight(record: Lineage) -> bool:
    return any(parent.is_weight for parent in record.parents)


def was_loaded(weight: Lineage) -> bool:
    return weight.param is not None and any(each.state == "loaded" for each in weight.param.history)


def behind(record: Lineage, passing: Collection[str] = REARRANGING) -> Lineage:
    """The op that computed the values which `record` only passes on."""
    while kind(record) in passing and record.parents:
        record = record.parents[0]
    return record


def ahead(record: Lineage) -> Iterator[Lineage]:
    """The ops that compute with the values of `record`, however these are rearranged on the way."""
    for use in record.uses:
        if kind(use) not in REARRANGING:
            yield use
        elif use.parents[0] is record and use.op != "carried":
            yield from ahead(use)


def downstream(
    records: Iterable[Lineage],
    limit: int | None = None,
    within: Predicate = lambda each: True,
    stop: Predicate = lambda each: False,
) -> Iterator[Lineage]:
    """Up to `limit` ops that `records` lead to, nearest first, keeping `within` and ending at each `stop`."""
    waiting = deque(use for record in records for use in record.uses)
    seen: set[Lineage] = set()
    while waiting and len(seen) != limit:
        record = waiting.popleft()
        if record not in seen and within(record):
            seen.add(record)
            yield record
            if not stop(record):
                waiting += record.uses


def upstream(records: Iterable[Lineage]) -> dict[Lineage, None]:
    """`records` and all that they came from, in the order made."""
    found: set[Lineage] = set()
    waiting = list(records)
    while waiting:
        if (record := waiting.pop()) not in found:
            found.add(record)
            waiting += record.parents
    return dict.fromkeys(sorted(found, key=lambda each: each.position))
