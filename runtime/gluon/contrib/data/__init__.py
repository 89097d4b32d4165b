"""A sampler that MXNet 1.x kept outside its core. The datasets that were here are left out."""

from ....core.compat import left_out
from .sampler import IntervalSampler

__all__ = ["IntervalSampler"]

left_out.fill(globals())
