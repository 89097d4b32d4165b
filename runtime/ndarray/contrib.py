"""`mx.nd.contrib`. The package adds the `_contrib_` ops and control flow."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..core.devices import Context
from ..frontend.namespace import ND
from .ndarray import NDArray

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...


def isnan(data: NDArray) -> NDArray:
    """1 where an element is NaN, else 0."""
    return data != data


def isinf(data: NDArray) -> NDArray:
    """1 where an element is infinite, else 0."""
    return (abs(data).astype("float64") == math.inf).astype(data.dtype)


def isfinite(data: NDArray) -> NDArray:
    """1 where an element is neither infinite nor NaN, else 0."""
    return (abs(data).astype("float64") < math.inf).astype(data.dtype)


def rand_zipfian(
    true_classes: NDArray, num_sampled: int, range_max: int, ctx: Context | None = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Classes drawn log-uniformly below `range_max`, with the expected counts of true and drawn ones."""
    log_range = math.log(range_max + 1)

    def expected_count(classes: NDArray) -> NDArray:
        ranks = classes.as_in_context(drawn.context).astype("float64") + 1
        return (1 / ranks).log1p() * (num_sampled / log_range)

    logs = ND.call("_random_uniform", high=log_range, shape=num_sampled, dtype="float64", ctx=ctx)
    drawn = logs.expm1().astype("int64") % range_max
    return drawn, expected_count(true_classes), expected_count(drawn)
