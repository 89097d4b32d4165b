"""MXNet's module path for the recurrent cells."""

from .base_cell import HybridRecurrentCell, RecurrentCell
from .composite_cells import BidirectionalCell, HybridSequentialRNNCell, SequentialRNNCell
from .gated_cells import GRUCell, LSTMCell, LSTMPCell, RNNCell
from .modifier_cells import DropoutCell, ModifierCell, ResidualCell, VariationalDropoutCell, ZoneoutCell
from .sequences import dynamic_unroll

__all__ = [
    "BidirectionalCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "LSTMPCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "VariationalDropoutCell",
    "ZoneoutCell",
    "dynamic_unroll",
]
