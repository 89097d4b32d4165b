"""Partition backends, by the names that `optimize_for` takes."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from ..errors import BadArgument, Unsupported, suggestion
from ..passes.partition import Backend
from ..record.policy import permits
from .fuse import Fusion

VARIABLE = "MXNET_SUBGRAPH_BACKEND"
ALIASES = dict.fromkeys(("mkldnn", "onednn", "mkldnn_quantize", "onednn_quantize"), "fuse")
# Options of MXNet's partitioner, which never change a result.
_HINTS = frozenset({"dedup_subgraph"})


def _plain(name: str, make: Callable[[], Backend]) -> Callable[..., Backend]:
    def without_options(**options: object) -> Backend:
        if stray := next(iter(options), None):
            raise BadArgument(f"the backend {name} takes no option {stray!r}", argument=stray)
        return make()

    return without_options


def _onnx_runtime() -> Backend:
    from .onnx_runtime import OnnxRuntime  # It needs a package that is optional, and slow to import.

    return OnnxRuntime()


# By name in lower case: what makes the backend from its options.
BACKENDS: dict[str, Callable[..., Backend]] = {
    "fuse": _plain("fuse", Fusion),
    "onnxruntime": _plain("onnxruntime", _onnx_runtime),
}
BUILT_IN = frozenset({*BACKENDS, *ALIASES, "none"})


def backend_named(name: str, options: Mapping[str, object] | None = None, source: str = "") -> Backend:
    if not isinstance(name, str):
        raise BadArgument(f"a backend is given by its name, not as a {type(name).__name__}")
    key = name.lower()
    if key in ALIASES:
        permits("backend-alias", backend=name)
    if (make := BACKENDS.get(ALIASES.get(key, key))) is None:
        known = [*BACKENDS, *map(str.upper, ALIASES)]
        problem = f"the partition backend {name!r}{source} is not supported; choose from {', '.join(known)}."
        raise Unsupported(problem + suggestion(name, known), backend=name)
    return make(**{key: value for key, value in (options or {}).items() if key not in _HINTS})


def default_backend() -> Backend | None:
    """The one that the environment names, for graphs that were given none."""
    name = os.environ.get(VARIABLE, "").strip()
    return None if name.lower() in ("", "none") else backend_named(name, source=f" in {VARIABLE}")
