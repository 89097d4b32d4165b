"""The deformable convolutions, where 1.x keeps them."""

from .conv_layers import *  # noqa: F403
