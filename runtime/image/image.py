"""Everything in `mx.image`. Packages also import it from this module."""

from .augmenters import *  # noqa: F403
from .decoding import imdecode, imread  # noqa: F401
from .geometry import (  # noqa: F401
    _get_interp_method,
    center_crop,
    copyMakeBorder,
    fixed_crop,
    imresize,
    imrotate,
    random_crop,
    random_rotate,
    random_size_crop,
    resize_short,
    scale_down,
)
from .iterator import ImageIter  # noqa: F401
