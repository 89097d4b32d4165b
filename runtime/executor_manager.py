"""The executors behind FeedForward. Left out: the names import, and raise when they are used."""

from .core import left_out

left_out.fill(globals())
