"""Writing the files that the commands produce."""

from __future__ import annotations

import os

from .errors import InputError


def save(path: str | os.PathLike[str], content: bytes) -> None:
    """All of `content` or nothing: a failure leaves any earlier file as it was."""
    from runtime.core.formats.files import replacing

    try:
        with replacing(path) as stream:
            stream.write(content)
    except Exception as error:
        raise InputError(
            f"cannot write {os.fspath(path)}: {getattr(error, 'strerror', None) or error}"
        ) from None
