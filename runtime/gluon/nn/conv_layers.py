"""The layers that MXNet keeps under this module path."""

from .convolution import *  # noqa: F403
from .convolution import _Conv  # noqa: F401
from .deformable import *  # noqa: F403
from .pooling import *  # noqa: F403
from .pooling import _Pooling  # noqa: F401
from .spatial import *  # noqa: F403
