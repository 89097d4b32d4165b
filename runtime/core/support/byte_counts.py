"""A number of bytes, as every message and view writes it."""


def bytes_text(count: float) -> str:
    """ "812 B", "97.5 MiB"."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if (size := count / 1024**power) >= 1:
            return f"{size:.3g} {unit}" if size < 999 else f"{size:.0f} {unit}"
    return f"{count:.0f} B"
