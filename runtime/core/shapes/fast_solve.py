"""Shape inference without the trail of reasons, which is several times faster."""

from __future__ import annotations

import functools
from typing import cast

import numpy as np

from ..ir.graph import Node
from .cells import Dim, Step, Type
from .declarations import Declaration
from .scope import Scope
from .solver import Clash

_GIVEN = Step(0, None, None, cast(Node, None), "given", "", [])


@functools.lru_cache(maxsize=1024)
def _known_dim(size: int) -> Dim:
    dim = Dim()
    dim.low = dim.high = dim.value = size
    dim.step = _GIVEN
    return dim


@functools.lru_cache(maxsize=1024)
def known_type(shape: tuple[int, ...], dtype: np.dtype) -> Type:
    """A cell that is known never changes, so all brief scopes share these."""
    found = Type()
    found.cell.value = tuple(map(_known_dim, shape))
    found.dtype.value, found.dtype.step = dtype, _GIVEN
    return found


class BriefScope(Scope):
    """A `Scope` that keeps no reasons.

    It cannot explain a conflict, and raises the bare `Clash`: solve again in a `Scope` for the error.
    """

    def declare(self, node: Node, declaration: Declaration) -> None:
        if declaration.shape is None or None in declaration.shape or declaration.dtype is None:
            super().declare(node, declaration)
            return
        self.nodes.append(node)
        self.declarations[node] = declaration
        self._bind(node, [known_type(declaration.shape, declaration.dtype)])

    def _error_for(self, clash: Clash) -> Exception:
        return clash
