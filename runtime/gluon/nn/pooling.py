"""Max, average and global pooling layers."""

from __future__ import annotations

from typing import ClassVar, Unpack

from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ..hybrid_block import HybridBlock
from .block_options import BlockOptions
from .convolution import Sizes, checked_layout, per_axis
from .inherited_docs import inherits_args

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
    """The base of pooling layers. Packages subclass it, so it has MXNet's signature."""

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
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        rank = len(layout) - 2
        self._kwargs: dict[str, object] = {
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

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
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
    """The base of max pooling layers.

    Args:
        pool_size: The size of the window: one number, or one for each spatial axis, as with the sizes below.
        strides: The step between windows. None means `pool_size`.
        padding: How much is added on both sides of the input.
        layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put them
            last.
        ceil_mode: Round the output's size up instead of down, which keeps a last, partial window.
        prefix, params: See `Block`.
    """

    _rank: ClassVar[int]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        layout = checked_layout(layout, self._rank)
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class _AvgPooling(_Pooling):
    """The base of average pooling layers.

    Args:
        pool_size: The size of the window: one number, or one for each spatial axis, as with the sizes below.
        strides: The step between windows. None means `pool_size`.
        padding: How much is added on both sides of the input.
        ceil_mode: Round the output's size up instead of down, which keeps a last, partial window.
        layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put them
            last.
        count_include_pad: Whether the padding's zeros count towards the average.
        prefix, params: See `Block`.
    """

    _rank: ClassVar[int]

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        layout = checked_layout(layout, self._rank)
        super().__init__(
            pool_size, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs
        )


class _GlobalPooling(_Pooling):
    """The base of global pooling layers.

    Args:
        layout: The order of the axes. None means channels first, as in "NCHW"; "NHWC" and the like put them
            last.
        prefix, params: See `Block`.
    """

    _rank: ClassVar[int]
    _pool_type: ClassVar[str]

    def __init__(self, layout: str | None = None, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(
            1, None, 0, True, True, self._pool_type, checked_layout(layout, self._rank), **kwargs
        )


@inherits_args
class MaxPool1D(_MaxPooling):
    """Max pooling: the maximum of each window of (batch, channels, width)."""

    _rank = 1


@inherits_args
class MaxPool2D(_MaxPooling):
    """Max pooling: the maximum of each window of (batch, channels, height, width)."""

    _rank = 2


@inherits_args
class MaxPool3D(_MaxPooling):
    """Max pooling: the maximum of each window of (batch, channels, depth, height, width)."""

    _rank = 3


@inherits_args
class AvgPool1D(_AvgPooling):
    """Average pooling: the mean of each window of (batch, channels, width)."""

    _rank = 1

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        # MXNet takes `layout` and `ceil_mode` in this order here, and in the other for 2-D and 3-D.
        super().__init__(pool_size, strides, padding, ceil_mode, layout, count_include_pad, **kwargs)


@inherits_args
class AvgPool2D(_AvgPooling):
    """Average pooling: the mean of each window of (batch, channels, height, width)."""

    _rank = 2


@inherits_args
class AvgPool3D(_AvgPooling):
    """Average pooling: the mean of each window of (batch, channels, depth, height, width)."""

    _rank = 3


@inherits_args
class GlobalMaxPool1D(_GlobalPooling):
    """Global max pooling: (batch, channels, width) becomes (batch, channels, 1)."""

    _rank, _pool_type = 1, "max"


@inherits_args
class GlobalMaxPool2D(_GlobalPooling):
    """Global max pooling: (batch, channels, height, width) becomes (batch, channels, 1, 1)."""

    _rank, _pool_type = 2, "max"


@inherits_args
class GlobalMaxPool3D(_GlobalPooling):
    """Global max pooling: (batch, channels, depth, height, width) becomes (batch, channels, 1, 1, 1)."""

    _rank, _pool_type = 3, "max"


@inherits_args
class GlobalAvgPool1D(_GlobalPooling):
    """Global average pooling: (batch, channels, width) becomes (batch, channels, 1)."""

    _rank, _pool_type = 1, "avg"


@inherits_args
class GlobalAvgPool2D(_GlobalPooling):
    """Global average pooling: (batch, channels, height, width) becomes (batch, channels, 1, 1)."""

    _rank, _pool_type = 2, "avg"


@inherits_args
class GlobalAvgPool3D(_GlobalPooling):
    """Global average pooling: (batch, channels, depth, height, width) becomes (batch, channels, 1, 1, 1)."""

    _rank, _pool_type = 3, "avg"
