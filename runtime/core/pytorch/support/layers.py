"""Layers whose MXNet form differs from PyTorch's."""

import torch
import torch.nn.functional as F
from torch import nn


class Embedding(nn.Embedding):
    """Takes ids of any dtype, and clips them to the table."""

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return super().forward(ids.long().clamp(0, self.num_embeddings - 1))


class GlobalStatsBatchNorm(nn.BatchNorm1d):
    """Normalizes by its running statistics in training too, and never changes them."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


def fix_gamma(norm: nn.Module) -> nn.Module:
    """Keep a batch norm's scale at 1."""
    norm.weight.requires_grad_(False)
    return norm


def shared_dropout(x: torch.Tensor, p: float, dims: tuple[int, ...], training: bool) -> torch.Tensor:
    """Dropout with one draw for all positions along `dims`."""
    shape = [1 if dim in dims else size for dim, size in enumerate(x.shape)]
    return x * F.dropout(x.new_ones(shape), p, training)


def padded_pool(
    x: torch.Tensor,
    kind: str,
    kernel: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    rounding: str = "valid",
    count_include_pad: bool = True,
) -> torch.Tensor:
    """Pooling by "max", "avg" or "sum", with any padding.

    Windows may hang over the end, or lie past it.
    """
    padded: list[int] = []
    total = 1
    for size, extent, step, pad in zip(x.shape[2:], kernel, stride, padding, strict=True):
        over = {"valid": 0, "full": -(size + 2 * pad - extent) % step, "same": extent - 1}[rounding]
        padded = [pad, pad + over, *padded]
    values = F.pad(x, padded, value=torch.finfo(x.dtype).min if kind == "max" else 0)
    for dim, (size, extent, step, pad) in enumerate(zip(x.shape[2:], kernel, stride, padding, strict=True)):
        windows = values.unfold(dim + 2, extent, step)
        values = windows.max(-1).values if kind == "max" else windows.sum(-1)
        starts = torch.arange(values.shape[dim + 2], device=x.device) * step - pad
        margin = pad if count_include_pad else 0
        counts = (starts + extent).clamp(max=size + margin) - starts.clamp(min=-margin)
        total = total * counts.clamp(min=1).reshape(-1, *[1] * (len(kernel) - dim - 1))
    return values / total if kind == "avg" else values


def masked_softmax(x: torch.Tensor, valid: torch.Tensor, dim: int) -> torch.Tensor:
    """Softmax over the valid positions. The others get 0."""
    return x.masked_fill(~valid, torch.finfo(x.dtype).min).softmax(dim) * valid


def positions_before(lengths: torch.Tensor, x: torch.Tensor, dim: int) -> torch.Tensor:
    """A mask for `x` that is true along `dim` up to each row's length."""
    steps = torch.arange(x.shape[dim], device=x.device).reshape(-1, *[1] * (x.dim() - dim % x.dim() - 1))
    return steps < (lengths.long().unsqueeze(dim) if x.dim() > 1 else lengths.long())


def scale_gradient(x: torch.Tensor, factor: float) -> torch.Tensor:
    """`x` itself, with its gradient multiplied by `factor`."""
    return x.detach() + (x - x.detach()) * factor


def hold_statistics(part: nn.Module) -> None:
    """Stop its running statistics, as MXNet does where no gradient passes."""
    for layer in part.modules():
        if hasattr(layer, "running_mean"):
            layer.momentum = 0.0
