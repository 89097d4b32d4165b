"""Gathering and scattering as MXNet does it."""

import torch


def take(x: torch.Tensor, index: torch.Tensor, dim: int = 0, wrap: bool = False) -> torch.Tensor:
    """Index one axis. An index outside it is clipped, or with `wrap` taken modulo its size."""
    index = index.long() % x.shape[dim] if wrap else index.long().clamp(0, x.shape[dim] - 1)
    return x[(*[slice(None)] * (dim % x.dim()), index)]


def pick(
    x: torch.Tensor, index: torch.Tensor, dim: int, keepdim: bool = False, wrap: bool = False
) -> torch.Tensor:
    """One element along `dim` for each position of the other axes."""
    index = index.long() % x.shape[dim] if wrap else index.long().clamp(0, x.shape[dim] - 1)
    picked = x.gather(dim, index if index.dim() == x.dim() else index.unsqueeze(dim))
    return picked if keepdim else picked.squeeze(dim)


def stepped(x: torch.Tensor, dim: int, start: int | None, stop: int | None, step: int) -> torch.Tensor:
    """A slice of one axis whose step may be negative."""
    places = list(range(x.shape[dim])[start:stop:step])
    return x.index_select(dim, torch.tensor(places, dtype=torch.long, device=x.device))


def assigned(x: torch.Tensor, places: torch.Tensor, value: torch.Tensor | float) -> torch.Tensor:
    """A copy of `x` with `value` at `places`, which count its elements in order."""
    flat = x.flatten().clone()
    flat[places] = value
    return flat.reshape(x.shape)


def top(x: torch.Tensor, count: int | None, dim: int, descending: bool = True) -> tuple:
    """The first values in order, and their places. Equal ones keep their order, as `torch.topk`'s do not."""
    values, places = x.sort(dim=dim, descending=descending, stable=True)
    count = x.shape[dim] if count is None else count
    return values.narrow(dim, 0, count), places.narrow(dim, 0, count)
