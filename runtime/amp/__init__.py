"""Automatic mixed precision: `mx.amp`, which 1.x calls `mx.contrib.amp`."""

from . import amp as amp
from . import loss_scaler as loss_scaler
from .amp import *  # noqa: F403
from .amp import __all__ as __all__
