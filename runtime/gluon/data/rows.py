"""Indexing a dataset's storage, with a fast path for the rows of an array."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from ...core.compat.dialect import dialect
from ...core.eager.tensor import Tensor
from ...core.execute.observers import observer
from ...core.grad_mode import grad_mode
from ...core.ops.indexing import Index
from ...core.record import here, lineage
from ...core.trace.tracer import tracing
from ...frontend.array import Array
from .override_checks import is_unpatched


class Indexable(Protocol):
    """A dataset, a list or an array. Its samples and their keys can be anything."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> Any: ...


def row_of(held: Indexable, index: object) -> Any:
    """`held[index]`. Each index is a new op to the solver, so a plain row of an array goes around that."""
    if not isinstance(held, Array) or not (type(index) is int or isinstance(index, np.integer)):
        return held[index]
    whole, namespace = held._handle, held._namespace
    if type(held) is not namespace.facade or type(whole) is not Tensor or type(whole.data) is not np.ndarray:
        return held[index]
    is_followed = grad_mode.taping or tracing.trace is not None or tracing.capture or observer()
    is_row = whole.data.ndim > 1 and whole.data.size and 0 <= index < len(whole.data)
    if is_followed or not is_row or not is_unpatched(held, "__getitem__"):
        return held[index]
    op, data = Index(key=(int(index),), legacy=not (namespace.numpy or dialect.np_shape)), whole.data[index]
    row = Tensor(data, whole.device, lineage.derive(op, here(), data, [whole]), whole.version)
    return namespace.wrap(row.link(whole, op))
