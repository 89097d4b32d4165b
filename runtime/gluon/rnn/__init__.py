"""Recurrent layers, which take whole sequences, and cells, which take one step."""

from .conv_rnn_cell import *  # noqa: F403
from .rnn_cell import *  # noqa: F403
from .rnn_layer import *  # noqa: F403
