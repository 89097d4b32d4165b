"""Writing the files that the commands produce."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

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


def save_all(contents: Mapping[Path, bytes]) -> None:
    """Every file or none."""
    from runtime.core.formats.files import together

    with together():
        for path, content in contents.items():
            save(path, content)
