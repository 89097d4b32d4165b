"""Batch, layer, instance and group normalization layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

from ...core.compat.dialect import dialect
from ...core.ir.dtypes import as_dtype, is_half
from ...frontend.facade import Facade
from ...frontend.type_aliases import DTypeLike, OpModule
from ...initializer import InitializerLike
from ..hybrid_block import HybridBlock
from ..parameter import Parameter
from .block_options import BlockOptions
from .dense import size_text
from .inherited_docs import inherits_args

__all__ = ["BatchNorm", "BatchNormReLU", "GroupNorm", "InstanceNorm", "LayerNorm", "SyncBatchNorm"]


class _Normalization(HybridBlock):
    _kwargs: dict[str, object]
    gamma: Parameter

    def _vector(
        self, name: str, size: int, init: InitializerLike, learned: bool, differentiable: bool = True
    ) -> Parameter:
        request = "write" if learned else "null"
        return self.params.get(
            name,
            grad_req=request,
            shape=(size,),
            init=init,
            allow_deferred_init=True,
            differentiable=differentiable,
        )

    def _channel_count(self) -> int:
        return (self.gamma.shape or ())[0]

    def _describe(self, **more: object) -> str:
        settings = (f"{key}={value}" for key, value in (self._kwargs | more).items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def __repr__(self) -> str:
        return self._describe(in_channels=self._channel_count())


class _BatchNorm(_Normalization):
    """The base of batch normalization layers.

    Args:
        axis: The channel axis. Statistics are taken over all the others.
        momentum: How much of the running statistics each step keeps: `running = momentum * running + (1 -
            momentum) * batch`.
        epsilon: Added to the variance, to avoid dividing by zero.
        center: Whether the shift `beta` is learned.
        scale: Whether to multiply by a learned `gamma`.
        use_global_stats: Use the running statistics in training too, and do not update them.
        beta_initializer, gamma_initializer: Initialize the shift and the scale.
        running_mean_initializer, running_variance_initializer: Initialize the running statistics.
        in_channels: The number of input channels. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

    fuse_relu = False

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        running_mean_initializer: InitializerLike = "zeros",
        running_variance_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"axis": axis, "eps": epsilon, "momentum": momentum, "fix_gamma": not scale}
        self._kwargs["use_global_stats"] = use_global_stats
        self.in_channels, self._axis = in_channels, axis
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale, differentiable=scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center, differentiable=center)
        self.running_mean = self._vector(
            "running_mean", in_channels, running_mean_initializer, False, differentiable=False
        )
        self.running_var = self._vector(
            "running_var", in_channels, running_variance_initializer, False, differentiable=False
        )

    def cast(self, dtype: DTypeLike) -> None:
        """The statistics of a half-precision layer stay float32."""
        super().cast("float32" if is_half(as_dtype(dtype)) else dtype)

    def hybrid_forward(
        self, F: OpModule, x: Facade, gamma: Facade, beta: Facade, running_mean: Facade, running_var: Facade
    ) -> Facade:
        return self._op(F)(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def _op(self, F: OpModule) -> Callable[..., Facade]:
        return F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm

    def __repr__(self) -> str:
        return self._describe(in_channels=size_text(self._channel_count()))


@inherits_args
class BatchNorm(_BatchNorm):
    """Batch normalization: `gamma * (x - mean) / sqrt(variance + epsilon) + beta` for each channel.

    Training uses the batch's statistics, and keeps running averages of them for inference.
    """


@inherits_args
class BatchNormReLU(_BatchNorm):
    """`BatchNorm`, then ReLU, as one op."""

    fuse_relu = True


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` over axis 1, whose statistics MXNet shares among devices.

    Args:
        in_channels: The number of input channels. 0 infers it at the first call.
        num_devices: The number of devices; None means 1. Training on several is not supported.
        *args, **kwargs: The arguments of `BatchNorm`, from `momentum` on.
    """

    def __init__(
        self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)
        del self._kwargs["axis"]
        self._kwargs |= {"ndev": num_devices or 1, "key": self.prefix}

    def _op(self, F: OpModule) -> Callable[..., Facade]:
        return F.contrib.SyncBatchNorm

    def __repr__(self) -> str:
        return self._describe(key=repr(self._kwargs["key"]), in_channels=size_text(self._channel_count()))


class _InstanceWise(_Normalization):
    """Normalizes by each instance's own statistics, so training and inference are alike."""

    def _declare(
        self,
        over: dict[str, int],
        epsilon: float,
        center: bool,
        scale: bool,
        inits: tuple[InitializerLike, InitializerLike],
        size: int,
    ) -> None:
        self._kwargs = {"eps": epsilon, **over, "center": center, "scale": scale}
        self._epsilon, self._center, self._scale = epsilon, center, scale
        self.gamma = self._vector("gamma", size, inits[0], scale)
        self.beta = self._vector("beta", size, inits[1], center)


class LayerNorm(_InstanceWise):
    """Layer normalization: `gamma * (x - mean) / sqrt(variance + epsilon) + beta` along one axis.

    Args:
        axis: The axis over which the statistics are taken.
        epsilon: Added to the variance, to avoid dividing by zero.
        center: Whether the shift `beta` is learned.
        scale: Whether the scale `gamma` is learned.
        beta_initializer, gamma_initializer: Initialize the shift and the scale.
        in_channels: The size of that axis. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._declare(
            {"axis": axis}, epsilon, center, scale, (gamma_initializer, beta_initializer), in_channels
        )

    def hybrid_forward(self, F: OpModule, data: Facade, gamma: Facade, beta: Facade) -> Facade:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class InstanceNorm(_InstanceWise):
    """Instance normalization: standardizes each channel of each sample over its spatial axes.

    Args:
        axis: The channel axis.
        epsilon: Added to the variance, to avoid dividing by zero.
        center: Whether the shift `beta` is learned.
        scale: Whether the scale `gamma` is learned.
        beta_initializer, gamma_initializer: Initialize the shift and the scale.
        in_channels: The number of input channels. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._declare(
            {"axis": axis}, epsilon, center, scale, (gamma_initializer, beta_initializer), in_channels
        )

    def hybrid_forward(self, F: OpModule, x: Facade, gamma: Facade, beta: Facade) -> Facade:
        if self._axis == 1:
            return F.InstanceNorm(x, gamma, beta, name="fwd", eps=self._epsilon)
        out = F.InstanceNorm(F.swapaxes(x, 1, self._axis), gamma, beta, name="fwd", eps=self._epsilon)
        return F.swapaxes(out, 1, self._axis)


class GroupNorm(_InstanceWise):
    """Group normalization: standardizes each group of channels of each sample, in (batch, channels, ...).

    Args:
        num_groups: The number of groups, which must divide the number of channels.
        epsilon: Added to the variance, to avoid dividing by zero.
        center: Whether the shift `beta` is learned.
        scale: Whether the scale `gamma` is learned.
        beta_initializer, gamma_initializer: Initialize the shift and the scale.
        in_channels: The length of `gamma` and `beta`. 0 gives one for each group in 1.x, and one for each
            channel in 2.0.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._num_groups, inits = num_groups, (gamma_initializer, beta_initializer)
        self._declare({"num_groups": num_groups}, epsilon, center, scale, inits, in_channels)

    def hybrid_forward(self, F: OpModule, data: Facade, gamma: Facade, beta: Facade) -> Facade:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def __repr__(self) -> str:
        return super().__repr__() if dialect.gluon2 else self._describe()
