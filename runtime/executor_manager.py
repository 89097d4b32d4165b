"""The executor manager that came before Module. It is left out, but for the helper that loaders import."""

from .core.compat import left_out
from .module.replicas import split_batch

_split_input_slice = split_batch

left_out.fill(globals())
