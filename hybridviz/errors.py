"""The error that the commands report in one line."""


class InputError(Exception):
    """A trace, a model file, a name or an option cannot be used. The message says why."""
