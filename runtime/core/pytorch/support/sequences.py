"""Padded batches of sequences."""

import torch
import torch.nn.functional as F


def sequence_mask(x: torch.Tensor, lengths: torch.Tensor, dim: int = 0, value: float = 0.0) -> torch.Tensor:
    """Fill the steps past each length. Time is axis `dim`, and the batch `1 - dim`."""
    steps = torch.arange(x.shape[dim], device=x.device).unsqueeze(1 - dim)
    past = steps >= lengths.long().unsqueeze(dim)
    return x.masked_fill(past.reshape(*past.shape, *[1] * (x.dim() - 2)), value)


def sequence_last(x: torch.Tensor, lengths: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """Each sequence's last step. Time is axis `dim`, and the batch `1 - dim`."""
    batch = torch.arange(len(lengths), device=x.device)
    return x.movedim(dim, 0)[(lengths.long() - 1).clamp(min=0), batch]


def sequence_reverse(x: torch.Tensor, lengths: torch.Tensor, dim: int = 0) -> torch.Tensor:
    """Reverse each sequence but not its padding. Time is `dim`, the batch `1 - dim`."""
    steps, ends = torch.arange(x.shape[dim], device=x.device).unsqueeze(1), lengths.long()
    sources = torch.where(steps < ends, ends - 1 - steps, steps)
    return x.movedim(dim, 0)[sources, torch.arange(len(ends), device=x.device)].movedim(0, dim)


def ctc_loss(
    scores: torch.Tensor,
    label: torch.Tensor,
    data_lengths: torch.Tensor | None = None,
    label_lengths: torch.Tensor | None = None,
    *,
    blank_label: str = "first",
) -> torch.Tensor:
    """Each row's CTC loss, for unnormalized scores of (time, batch, classes).

    Labels are padded with 0 or, if the blank is the "last" class, with -1. One that is
    too long for its sequence has no loss.
    """
    blank, padding = (0, 0) if blank_label == "first" else (scores.shape[2] - 1, -1)
    if data_lengths is None:
        data_lengths = torch.full((len(label),), len(scores), device=label.device)
    if label_lengths is None:
        label_lengths = (label != padding).cumprod(1).sum(1)
    logs = scores.log_softmax(2, dtype=torch.promote_types(scores.dtype, torch.float32))
    targets = label.long().clamp(min=0), data_lengths.long(), label_lengths.long()
    return F.ctc_loss(logs, *targets, blank, reduction="none", zero_infinity=True).to(scores.dtype)


def stack_padded(
    steps: list[torch.Tensor], count: int, shape: tuple[int, ...], like: torch.Tensor
) -> torch.Tensor:
    """`steps`, then zeros up to `count`. With no step at all, each has `shape`."""
    zeros = torch.zeros_like(steps[0]) if steps else like.new_zeros(shape)
    return torch.stack([*steps, *[zeros] * (count - len(steps))])
