"""Where arrays live: the array module and the random stream of each device."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ..errors import BadArgument, Unsupported
from ..state import state


class Context:
    """A device. As a `with` statement it becomes the default for new arrays."""

    devstr2type: ClassVar[dict[str, int]] = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}
    devtype2str: ClassVar[dict[int, str]] = {code: name for name, code in devstr2type.items()}

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise BadArgument(
                f"unknown device type {device_type!r}; choose from {', '.join(self.devstr2type)}"
            )
        self.device_type: str = device_type
        self.device_id: int = device_id
        self.device_typeid = self.devstr2type[device_type]
        self._outer: list[Context | None] = []

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Context) and str(self) == str(other))

    def __hash__(self) -> int:
        return self.device_typeid + 8 * self.device_id

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        self._outer.append(state.device)
        state.device = self
        return self

    def __exit__(self, *exception: object) -> None:
        state.device = self._outer.pop()

    def empty_cache(self) -> None:
        """Host memory is not pooled, so there is nothing to release."""

    @property
    def xp(self) -> Any:
        """The array module that kernels use here."""
        if self.device_type == "gpu":
            raise Unsupported(f"{self} is not available: this release has no GPU back end. Use mx.cpu().")
        return np

    @property
    def random(self) -> np.random.Generator:
        if self not in _streams:
            _streams[self] = _new_stream(_seed, self)
        return _streams[self]


CPU = Context("cpu")
_streams: dict[Context, np.random.Generator] = {}
_seed: int | None = None


def _new_stream(seed: int | None, device: Context) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else [seed % 2**64, hash(device)])


def seed_streams(seed: int, device: Context | None = None) -> None:
    """Seed every device, each differently, or one device in a way that does not depend on which."""
    global _seed
    if device is None:
        _seed = seed
        _streams.clear()
    else:
        _streams[device] = _new_stream(seed, CPU)


def default_device() -> Context:
    return state.device or CPU


def as_device(spelling: Any) -> Context:
    if spelling is None:
        return default_device()
    if not isinstance(spelling, Context):
        raise BadArgument(f"{spelling!r} is not a context; pass one such as mx.cpu()")
    return spelling
