"""`mx.random`: seeding, and the samplers of `mx.nd.random`."""

from __future__ import annotations

import operator

from .core.devices import Context, as_device, seed_streams
from .frontend import legacy_random as _legacy_random
from .frontend import op_functions as _generated
from .frontend.namespace import ND as _ND


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Seed one device or all of them. The streams are reproducible, but are not MXNet's."""
    seed_streams(operator.index(seed_state), None if ctx == "all" else as_device(ctx))


globals().update(_generated.bound_functions(_ND, _legacy_random))
