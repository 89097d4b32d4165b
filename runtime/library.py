"""`mx.library`: loading C extensions. Left out: the names import, and raise when they are used."""

from .core.compat import left_out

left_out.fill(globals())
