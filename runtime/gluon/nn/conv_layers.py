"""MXNet's module path for the convolution, pooling and padding layers."""

from .convolution import *  # noqa: F403
from .convolution import _Conv  # noqa: F401
from .deformable import *  # noqa: F403
from .pooling import *  # noqa: F403
from .pooling import _Pooling  # noqa: F401
from .spatial import *  # noqa: F403
