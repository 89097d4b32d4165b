"""Random draws from categories."""

import math

import torch


def draw_categories(chances: torch.Tensor, shape: tuple[int, ...] = ()) -> tuple:
    """Draw `shape` positions on the last axis, and give their log-probabilities too."""
    rows, size = chances.reshape(-1, chances.shape[-1]), (*chances.shape[:-1], *shape)
    drawn = torch.multinomial(rows, math.prod(shape), replacement=True)
    return drawn.reshape(size), rows.gather(1, drawn).log().reshape(size)


def count_outcomes(trials: int, chances: torch.Tensor, shape: tuple[int, ...] = ()) -> torch.Tensor:
    """How often each outcome comes up. The last one takes the chance that remains."""
    rest = (1 - chances[:-1].sum(0, keepdim=True)).clamp(min=0)
    return torch.distributions.Multinomial(trials, torch.cat([chances[:-1], rest])).sample(shape).long()
