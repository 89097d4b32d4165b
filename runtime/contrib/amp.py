"""`mx.amp` under its name in 1.x."""

import sys

from ..amp import *  # noqa: F403
from ..amp import __all__ as __all__
from ..amp import amp as amp
from ..amp import loss_scaler as loss_scaler

# The submodules are the same objects under both names, so that there is one state.
__path__: list[str] = []
sys.modules.update({f"{__name__}.amp": amp, f"{__name__}.loss_scaler": loss_scaler})
