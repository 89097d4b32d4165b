"""Gathering and scattering as MXNet does it."""

import torch


def take(x: torch.Tensor, index: torch.Tensor, dim: int = 0, wrap: bool = False) -> torch.Tensor:
    """Index one axis. An index outside it is clipped or, with `wrap`, wraps around."""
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


def flat_indices(x: torch.Tensor) -> torch.Tensor:
    """Each element's place in `x.flatten()`."""
    return torch.arange(x.numel(), device=x.device).reshape(x.shape)


def assigned(x: torch.Tensor, places: torch.Tensor, value: torch.Tensor | float) -> torch.Tensor:
    """A copy of `x` with `value` at `places`, which count its elements in order."""
    flat = x.flatten().clone()
    flat[places] = value
    return flat.reshape(x.shape)


def stable_topk(x: torch.Tensor, count: int | None, dim: int, descending: bool = True) -> tuple:
    """`torch.topk`, but equal values keep their order. A `count` of None takes all."""
    values, places = x.sort(dim=dim, descending=descending, stable=True)
    count = x.shape[dim] if count is None else count
    return values.narrow(dim, 0, count), places.narrow(dim, 0, count)


def delete_slices(x: torch.Tensor, places: torch.Tensor, dim: int) -> torch.Tensor:
    """`x` without the slices at `places` along `dim`."""
    kept = torch.ones(x.shape[dim], dtype=torch.bool, device=x.device)
    kept[places] = False
    return x.index_select(dim, kept.nonzero()[:, 0])


def insert_slices(
    x: torch.Tensor, places: torch.Tensor, values: torch.Tensor | float, dim: int
) -> torch.Tensor:
    """`x` with `values` before `places` along `dim`, as `numpy.insert` does it."""
    values = torch.as_tensor(values, device=x.device).to(x.dtype)
    values = values.reshape(*[1] * (x.dim() - values.dim()), *values.shape)
    if places.dim() == 0:
        values = values.movedim(0, dim)
    shape = list(x.shape)
    shape[dim] = values.shape[dim] if places.numel() == 1 else places.numel()
    places = torch.where(places < 0, places + x.shape[dim], places).flatten().expand(shape[dim])
    order = torch.cat([places, torch.arange(x.shape[dim], device=x.device)]).argsort(stable=True)
    return torch.cat([values.expand(shape), x], dim).index_select(dim, order)


def pad_axes(x: torch.Tensor, widths: tuple[tuple[int, int], ...], mode: str) -> torch.Tensor:
    """Extend each axis by (before, after) elements, in one of `numpy.pad`'s modes."""
    for dim, (before, after) in enumerate(widths):
        if not before + after:
            continue
        size = x.shape[dim]
        places = torch.arange(-before, size + after, device=x.device)
        if mode in ("maximum", "minimum"):
            extreme = x.amax(dim, keepdim=True) if mode == "maximum" else x.amin(dim, keepdim=True)
            x, places = torch.cat([x, extreme], dim), places.masked_fill(places < 0, size).clamp(max=size)
        elif mode in ("reflect", "symmetric"):
            repeats_edge = int(mode == "symmetric")
            period = max(2 * (size - 1 + repeats_edge), 1)
            places = torch.minimum(places % period, period - repeats_edge - places % period)
        else:
            places = places % size if mode == "wrap" else places.clamp(0, size - 1)
        x = x.index_select(dim, places)
    return x
