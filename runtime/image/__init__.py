"""`mx.image`: reading, resizing, cropping and augmenting images of (height, width, channels)."""

from ..core import left_out as _left_out
from .image import *  # noqa: F403

_left_out.fill(globals())
