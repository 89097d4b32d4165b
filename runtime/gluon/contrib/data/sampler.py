"""Where MXNet 1.x kept IntervalSampler."""

from ...data.sampler import IntervalSampler

__all__ = ["IntervalSampler"]
