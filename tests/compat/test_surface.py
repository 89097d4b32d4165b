"""What a release offered keeps working. Lines are added to `surface.txt`, and never taken out."""

from tests.compat import surface


def positional(words):
    return words[: words.index("*")] if "*" in words else words


def is_numpys(member):
    return str(getattr(member, "__module__", "")).partition(".")[0] == "numpy"


def keeps(old, new):
    return positional(new)[: len(positional(old))] == positional(old) and set(old) - {"*"} <= set(new)


def test_names_and_their_arguments_are_kept():
    roots, pinned = surface.our_roots(), surface.pinned()
    found = {name: surface.find(name, roots) for name in pinned if not name.startswith("$")}
    assert len(found) > 1000
    assert [name for name, each in found.items() if each is None] == []
    # NumPy's own types and functions have the signatures of whichever NumPy is installed.
    found = {name: each for name, each in found.items() if not is_numpys(each)}
    assert [name for name, each in found.items() if not keeps(pinned[name], surface.arguments(each))] == []


def test_flags_are_kept_and_new_ones_are_pinned():
    pinned = {name: set(flags) for name, flags in surface.pinned().items() if name.startswith("$")}
    assert {name: set(flags) for name, flags in surface.flags().items()} == pinned
