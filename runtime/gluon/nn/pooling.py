"""Pooling layers."""

from __future__ import annotations

from typing import Any, ClassVar

from ..hybrid_block import HybridBlock
from .convolution import Sizes, checked_layout, per_axis

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
]


class _Pooling(HybridBlock):
    """Any pooling layer. Packages subclass it, so it has MXNet's signature."""

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes | None,
        padding: Sizes,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str,
        count_include_pad: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = len(layout) - 2
        self._kwargs: dict[str, Any] = {
            "kernel": per_axis(pool_size, rank, "pool_size"),
            "stride": per_axis(pool_size if strides is None else strides, rank, "strides"),
            "pad": per_axis(padding, rank, "padding"),
            "global_pool": global_pool,
            "pool_type": pool_type,
            "layout": layout,
            "pooling_convention": "full" if ceil_mode else "valid",
        }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        template = (
            "{}(size={kernel}, stride={stride}, padding={pad}, ceil_mode={}, global_pool={global_pool}, "
        )
        template += "pool_type={pool_type}, layout={layout})"
        return template.format(
            type(self).__name__, self._kwargs["pooling_convention"] == "full", **self._kwargs
        )


class _MaxPooling(_Pooling):
    """Reduces each window to its maximum. `strides` defaults to `pool_size`."""

    _rank: ClassVar[int]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        layout = checked_layout(layout, self._rank)
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class _AvgPooling(_Pooling):
    """Reduces each window to its average. `strides` defaults to `pool_size`."""

    _rank: ClassVar[int]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        layout = checked_layout(layout, self._rank)
        super().__init__(
            pool_size, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs
        )


class _GlobalPooling(_Pooling):
    """Reduces all of space to its maximum or average."""

    _rank: ClassVar[int]
    _pool_type: ClassVar[str]

    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(
            1, None, 0, True, True, self._pool_type, checked_layout(layout, self._rank), **kwargs
        )


class MaxPool1D(_MaxPooling):
    _rank = 1


class MaxPool2D(_MaxPooling):
    _rank = 2


class MaxPool3D(_MaxPooling):
    _rank = 3


class AvgPool1D(_AvgPooling):
    _rank = 1

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        # MXNet takes `layout` and `ceil_mode` in this order here, and in the other for 2-D and 3-D.
        super().__init__(pool_size, strides, padding, ceil_mode, layout, count_include_pad, **kwargs)


class AvgPool2D(_AvgPooling):
    _rank = 2


class AvgPool3D(_AvgPooling):
    _rank = 3


class GlobalMaxPool1D(_GlobalPooling):
    _rank, _pool_type = 1, "max"


class GlobalMaxPool2D(_GlobalPooling):
    _rank, _pool_type = 2, "max"


class GlobalMaxPool3D(_GlobalPooling):
    _rank, _pool_type = 3, "max"


class GlobalAvgPool1D(_GlobalPooling):
    _rank, _pool_type = 1, "avg"


class GlobalAvgPool2D(_GlobalPooling):
    _rank, _pool_type = 2, "avg"


class GlobalAvgPool3D(_GlobalPooling):
    _rank, _pool_type = 3, "avg"
