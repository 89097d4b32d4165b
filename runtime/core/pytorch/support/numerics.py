"""Rounding, statistics and searches that PyTorch lacks, or defines otherwise."""

import torch


def round_half_away(x: torch.Tensor) -> torch.Tensor:
    """Round with halves away from zero. `torch.round` takes them to the even side."""
    return x.trunc() + (2 * x.frac()).trunc().nan_to_num()


@torch.no_grad()
def percentile(
    x: torch.Tensor,
    q: torch.Tensor | float,
    dims: tuple[int, ...],
    *,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> torch.Tensor:
    """The values below which `q` percent lie, over several axes. `q`'s come first."""
    rows = x.movedim(dims, tuple(range(-len(dims), 0))).flatten(-len(dims)) if dims else x.unsqueeze(-1)
    q = torch.as_tensor(q, dtype=torch.float64, device=x.device)
    found = rows.double().quantile(q.flatten() / 100, dim=-1, interpolation=interpolation)
    shape = [1 if dim in dims else size for dim, size in enumerate(x.shape) if keepdims or dim not in dims]
    return found.reshape([*q.shape, *shape])


@torch.no_grad()
def unique_slices(x: torch.Tensor, dim: int) -> tuple[torch.Tensor, ...]:
    """The sorted distinct slices, their first places, the inverse and the counts."""
    values, inverse, counts = x.unique(return_inverse=True, return_counts=True, dim=dim)
    firsts = inverse.argsort(stable=True)[counts.cumsum(0) - counts]
    return values, firsts, inverse, counts


def count_in_bins(x: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
    """A histogram's counts. Each bin includes its left edge, and the last one both."""
    x = x[(x >= edges[0]) & (x <= edges[-1])]
    bins = torch.bucketize(x, edges[1:-1], right=True)
    return bins.bincount(minlength=len(edges) - 1)


@torch.no_grad()
def piecewise_linear(
    points: torch.Tensor,
    values: torch.Tensor,
    x: torch.Tensor,
    *,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
) -> torch.Tensor:
    """Interpolate between (`points`, `values`) at each `x`, as `numpy.interp` does."""
    points, values, x = points.double(), values.double(), x.double()
    if period is not None:
        period = abs(period)
        x, (points, order) = x % period, (points % period).sort()
        points = torch.cat([points[-1:] - period, points, points[:1] + period])
        values = values[torch.cat([order[-1:], order, order[:1]])]
    after = torch.searchsorted(points, x, right=True)
    low, high = (after - 1).clamp(min=0), after.clamp(max=len(points) - 1)
    share = torch.where(high > low, (x - points[low]) / (points[high] - points[low]), 0)
    out = torch.lerp(values[low], values[high], share)
    out = out if left is None else out.masked_fill(x < points[0], left)
    return out if right is None else out.masked_fill(x > points[-1], right)


def polyval(coefficients: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """A polynomial at each `x`. The highest power comes first."""
    total = torch.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def check_constraint(holds: torch.Tensor, *, msg: str) -> torch.Tensor:
    """True if every element is. Otherwise, raise a ValueError with `msg`."""
    if not holds.all():
        raise ValueError(msg)
    return holds.bool().all()
