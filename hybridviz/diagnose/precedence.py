"""The priorities (`rank`) of the rules that explain an error.

Of those that answer, the lowest wins; the default is 0.
"""

UPSTREAM_CAUSE = -1  # It finds an earlier mistake, of which the error is only the symptom.
GENERAL = 1  # It takes any error of its code, so rules for special cases come first.
BY_STRUCTURE = 2  # It takes any error, and judges by how the model is put together.
BY_VERSION = 3  # It takes any error that another version of MXNet or NumPy would not raise.
BY_RUNTIME_MESSAGE = 9  # It has only the runtime's message to go by.
BY_ANY_MESSAGE = 10  # It has only the text of an exception, which may be anyone's.
