"""The layers that 1.x keeps in `contrib`. 2.0 moved most of them to `gluon.nn`."""

from .basic_layers import *  # noqa: F403
