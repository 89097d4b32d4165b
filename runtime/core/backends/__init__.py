"""Partition backends, by the names that `optimize_for` takes."""

from __future__ import annotations

from ..errors import Unsupported
from ..passes.partition import Backend
from ..policy import permits
from .fuse import Fusion

BACKENDS: dict[str, Backend] = {"fuse": Fusion()}
ALIASES = {"MKLDNN": "fuse", "ONEDNN": "fuse"}


def backend_named(name: str) -> Backend:
    if name in ALIASES:
        permits("backend-alias", backend=name)
    backend = BACKENDS.get(ALIASES.get(name, name))
    if backend is None:
        known = ", ".join([*BACKENDS, *ALIASES])
        raise Unsupported(
            f"the partition backend {name!r} is not supported; choose from {known}", backend=name
        )
    return backend
