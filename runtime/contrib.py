"""MXNet's experimental tools. The operators are here; the rest import, and raise when they are used."""

from .core import left_out
from .ndarray import contrib as ndarray
from .symbol import contrib as symbol

nd, sym = ndarray, symbol
left_out.fill(globals())
