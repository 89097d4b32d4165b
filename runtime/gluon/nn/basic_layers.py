"""MXNet's module path for the dense, container and normalization layers."""

from .activations import Activation  # noqa: F401
from .containers import *  # noqa: F403
from .dense import *  # noqa: F403
from .normalization import *  # noqa: F403
from .normalization import _BatchNorm  # noqa: F401
