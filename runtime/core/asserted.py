"""Errors for the places where MXNet's Python asserts, and where packages catch AssertionError."""

from .errors import BadArgument, ShapeConflict


class AssertedArgument(BadArgument, AssertionError):
    pass


class AssertedShape(ShapeConflict, AssertionError):
    pass
