"""Dead units: outputs of a layer that its weights keep from depending on its input."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

import numpy as np

from runtime.core.ir.graph import Graph
from runtime.core.ir.op import Op
from runtime.core.ops.deconvolution import Deconvolution
from runtime.core.ops.gather import Embedding
from runtime.core.ops.normalization import BatchNorm

NEGLIGIBLE = 1e-4  # as a share of the strongest unit, or of 1 if that is less
NOTHING = 1e-12  # whatever the other units are


class Role(NamedTuple):
    """How a graph uses an array.

    A weight's outputs lie along `axis`. Unless that is 0, each of its `groups` of inputs has its own.
    """

    kind: Literal["weight", "scale", "variance", "other"]
    axis: int = 0
    groups: int = 1


class Units(NamedTuple):
    """How many units an array has, and which of them are dead."""

    noun: str
    total: int
    dead: list[int]


_BY_NAME = (
    (r"embed[^.]*[._]weight$", Role("other")),  # A row of zeros is padding, or a word that never came up.
    (r"(deconv|transpose)\d*[._]weight$", Role("weight", 1)),
    (r"(weights?|kernel|(^|[._])w\d*)$", Role("weight")),
    (r"gamma$", Role("scale")),
    (r"(moving|running)_var$", Role("variance")),
)


def role_by_name(name: str) -> Role:
    return next((role for pattern, role in _BY_NAME if re.search(pattern, name.lower())), Role("other"))


def roles_in(graph: Graph) -> dict[str, Role]:
    """For the variables whose first reader says what they are."""
    roles: dict[str, Role] = {}
    for node in graph.nodes:
        for slot, value in zip(node.input_names(), node.inputs):
            if value.node.is_variable and (role := _role(node.op, slot)):
                roles.setdefault(value.name, role)
    return roles


def _role(op: Op, slot: str) -> Role | None:
    if slot == "weight" and isinstance(op, Deconvolution):
        return Role("weight", (op.layout or "NC").index("C"), op.num_group)
    if slot == "weight":
        return Role("other" if isinstance(op, Embedding) else "weight")
    if slot == "gamma":
        is_read = not (isinstance(op, BatchNorm) and op.fix_gamma)
        return Role("scale" if is_read and "Norm" in type(op).__name__ else "other")
    return Role("variance") if slot == "moving_var" else None


def units_of(data: np.ndarray, role: Role) -> Units | None:
    """None for an array that cannot have dead units, such as a bias."""
    if not data.size:
        return None
    if role.kind == "weight" and data.ndim > max(role.axis, 1) and len(data) % role.groups == 0:
        noun, strengths = "row" if data.ndim == 2 else "filter", _peaks(data, role)
    elif role.kind == "scale" and data.ndim == 1:
        if not data.any():  # This is how a residual branch is often started.
            return Units("channel", len(data), [])
        noun, strengths = "channel", np.abs(data.astype("float64"))
    elif role.kind == "variance" and data.ndim == 1:
        noun, strengths = "channel", np.sqrt(np.where(data < 0, np.nan, data.astype("float64")))
    else:
        return None
    strongest = strengths.max(initial=0, where=np.isfinite(strengths))
    limit = max(NEGLIGIBLE * min(strongest, 1), NOTHING)
    return Units(noun, len(strengths), np.flatnonzero(strengths <= limit).tolist())


def _peaks(data: np.ndarray, role: Role) -> np.ndarray:
    """Each unit's largest magnitude, without a copy of the array."""
    if role.axis:
        data = data.reshape(role.groups, -1, *data.shape[1:])
    kept = (0, role.axis + 1) if role.axis else (0,)
    others = tuple(axis for axis in range(data.ndim) if axis not in kept)
    largest: np.ndarray = np.maximum(data.max(others).astype("float64"), -data.min(others).astype("float64"))
    return largest.ravel()
