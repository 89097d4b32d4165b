"""Normalization layers."""

from __future__ import annotations

from typing import Any

from ...core.compat.dialect import dialect
from ...core.ir.dtypes import as_dtype, is_half
from ..hybrid_block import HybridBlock
from ..parameter import Parameter
from .dense import size_text

__all__ = ["BatchNorm", "BatchNormReLU", "GroupNorm", "InstanceNorm", "LayerNorm", "SyncBatchNorm"]


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]
    gamma: Any

    def _vector(self, name: str, size: int, init: Any, learned: bool, **settings: Any) -> Parameter:
        request = "write" if learned else "null"
        return self.params.get(
            name, grad_req=request, shape=(size,), init=init, allow_deferred_init=True, **settings
        )

    def _describe(self, **more: Any) -> str:
        settings = (f"{key}={value}" for key, value in (self._kwargs | more).items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0])


class _BatchNorm(_Normalization):
    fuse_relu = False

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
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

    def cast(self, dtype: Any) -> None:
        """The statistics of a half-precision layer stay float32."""
        super().cast("float32" if is_half(as_dtype(dtype)) else dtype)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        return self._op(F)(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def _op(self, F: Any) -> Any:
        return F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm

    def __repr__(self) -> str:
        return self._describe(in_channels=size_text(self.gamma.shape[0]))


class BatchNorm(_BatchNorm):
    """Normalizes each channel over the batch, and keeps running statistics for inference."""


class BatchNormReLU(_BatchNorm):
    """`BatchNorm`, then ReLU, as one op."""

    fuse_relu = True


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` whose statistics MXNet shares among `num_devices`. Training on several is not supported."""

    def __init__(
        self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)
        del self._kwargs["axis"]
        self._kwargs |= {"ndev": num_devices or 1, "key": self.prefix}

    def _op(self, F: Any) -> Any:
        return F.contrib.SyncBatchNorm

    def __repr__(self) -> str:
        return self._describe(key=repr(self._kwargs["key"]), in_channels=size_text(self.gamma.shape[0]))


class _InstanceWise(_Normalization):
    """Normalizes by each instance's own statistics, so training and inference are alike."""

    def _declare(
        self,
        over: dict[str, int],
        epsilon: float,
        center: bool,
        scale: bool,
        inits: tuple[Any, Any],
        size: int,
    ) -> None:
        self._kwargs = {"eps": epsilon, **over, "center": center, "scale": scale}
        self._epsilon, self._center, self._scale = epsilon, center, scale
        self.gamma = self._vector("gamma", size, inits[0], scale)
        self.beta = self._vector("beta", size, inits[1], center)


class LayerNorm(_InstanceWise):
    """Normalizes each instance along one axis."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._declare(
            {"axis": axis}, epsilon, center, scale, (gamma_initializer, beta_initializer), in_channels
        )

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class InstanceNorm(_InstanceWise):
    """Normalizes each channel of each instance over space."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._declare(
            {"axis": axis}, epsilon, center, scale, (gamma_initializer, beta_initializer), in_channels
        )

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        if self._axis == 1:
            return F.InstanceNorm(x, gamma, beta, name="fwd", eps=self._epsilon)
        out = F.InstanceNorm(F.swapaxes(x, 1, self._axis), gamma, beta, name="fwd", eps=self._epsilon)
        return F.swapaxes(out, 1, self._axis)


class GroupNorm(_InstanceWise):
    """Normalizes groups of channels. 1.x scales each group; 2.0, or giving `in_channels`, each channel."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._num_groups, inits = num_groups, (gamma_initializer, beta_initializer)
        self._declare({"num_groups": num_groups}, epsilon, center, scale, inits, in_channels)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def __repr__(self) -> str:
        return super().__repr__() if dialect.gluon2 else self._describe()
