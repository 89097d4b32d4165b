"""The cells that MXNet 2.0 moved to `gluon.rnn`."""

from ..rnn import conv_rnn_cell, rnn_cell
from ..rnn.conv_rnn_cell import *  # noqa: F403
from ..rnn.rnn_cell import LSTMPCell, VariationalDropoutCell

__all__ = ["LSTMPCell", "VariationalDropoutCell", "conv_rnn_cell", "rnn_cell"]
__all__ += conv_rnn_cell.__all__
__path__: list[str] = []  # MXNet's is a package, so scripts import the two modules through it.
