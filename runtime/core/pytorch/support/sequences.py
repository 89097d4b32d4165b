"""Padded batches of sequences."""

import torch
from torch import nn


def sequence_mask(x: torch.Tensor, lengths: torch.Tensor, dim: int = 0, value: float = 0.0) -> torch.Tensor:
    """Fill the steps past each length. The steps are along `dim`, and the batch along the other first axis."""
    steps = torch.arange(x.shape[dim], device=x.device).unsqueeze(1 - dim)
    past = steps >= lengths.long().unsqueeze(dim)
    return x.masked_fill(past.reshape(*past.shape, *[1] * (x.dim() - 2)), value)


def run_packed(rnn: nn.Module, x: torch.Tensor, lengths: torch.Tensor, state: object = None) -> tuple:
    """Run a recurrent layer up to each length. The outputs past it are zeros."""
    lengths = lengths.long().clamp(max=len(x)).cpu()
    out, state = rnn(nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), state)
    return nn.utils.rnn.pad_packed_sequence(out, total_length=len(x))[0], state


def stack_padded(
    steps: list[torch.Tensor], count: int, shape: tuple[int, ...], like: torch.Tensor
) -> torch.Tensor:
    """`steps`, followed by zeros up to `count`. With no step at all, each has `shape`."""
    zeros = torch.zeros_like(steps[0]) if steps else like.new_zeros(shape)
    return torch.stack([*steps, *[zeros] * (count - len(steps))])
