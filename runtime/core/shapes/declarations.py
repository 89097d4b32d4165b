"""What is declared of a graph's variables before it is solved: their shapes, dtypes and roles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..ir.graph import Node, Variable
from ..record import Origin, ParamIdentity
from .cells import Type


@dataclass(slots=True)
class Declaration:
    """The shape, dtype and role that are known of a variable before solving.

    What is known of a variable. `earlier` is its type in the graph that made it, to continue chains.
    """

    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype | None = None
    role: str = "input"
    origin: Origin | None = None
    param: ParamIdentity | None = None
    earlier: Type | None = None
    frozen: bool = False  # a parameter that takes no gradient
    argument: str = ""  # what the user's code calls an input


def as_declared(node: Node) -> Declaration:
    assert isinstance(node.op, Variable)
    return Declaration(node.op.shape, node.op.dtype)
