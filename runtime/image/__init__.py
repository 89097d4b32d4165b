"""`mx.image`: reading, resizing, cropping and augmenting images of (height, width, channels)."""

from .box_augmenters import *  # noqa: F403
from .detection import ImageDetIter as ImageDetIter
from .image import *  # noqa: F403
