"""A fused layer's weights in both their forms: separate arrays in MXNet 1.x, and one flat array in 2.0."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

from ... import initializer, ndarray
from ...core.formats.rnn_weights import Packing
from ...frontend.array import Array
from ...initializer import InitializerLike


def respell(packing: Packing, arrays: dict[str, Array], prefix: str, flat: bool) -> None:
    """Put the saved weights at `prefix` into the form that the layer has, whichever they are in."""
    for part in packing.parts():
        if prefix + part.attribute in arrays:
            arrays[prefix + packing.cell_path(part)] = arrays.pop(prefix + part.attribute)
    keys, flat_key = (
        [prefix + packing.cell_path(part) for part in packing.packed_parts()],
        f"{prefix}rnn_param",
    )
    if flat and all(key in arrays for key in keys):
        width = arrays[keys[0]].shape[-1]
        if [arrays[key].shape for key in keys] == [part.shape for part in packing.packed_parts(width)]:
            arrays[flat_key] = _array(np.concatenate([arrays.pop(key).asnumpy().ravel() for key in keys]))
    elif not flat and flat_key in arrays and (features := packing.features(arrays[flat_key].size)):
        pieces = packing.split(arrays.pop(flat_key).asnumpy(), features)
        arrays.update({key: _array(piece) for key, (_, piece) in zip(keys, pieces)})


def _array(host: np.ndarray) -> Array:
    return ndarray.array(host, dtype=host.dtype)


class PackedInitializer(initializer.Initializer):
    """Fills each part of the flat array as if it were a parameter of its own."""

    def __init__(self, packing: Packing, inits: Mapping[str, InitializerLike]) -> None:
        super().__init__()
        self._packing, self._inits = packing, inits

    def _init_weight(self, name: str, arr: Array) -> None:
        default, pieces = getattr(name, "global_init", None), []
        default = initializer.Uniform() if default in (None, self) else default
        for part in self._packing.packed_parts(self._packing.features(arr.size) or 0):
            piece = ndarray.zeros(part.shape, dtype=arr.dtype)._as(numpy=arr._namespace.numpy)
            default(
                initializer.InitDesc(part.attribute, {"__init__": self._inits[part.kind] or default}), piece
            )
            pieces.append(piece.asnumpy().ravel())
        arr[:] = np.concatenate(pieces)

    def dumps(self) -> str:
        return json.dumps(["rnnfused", {name: getattr(self._packing, name) for name in Packing.__slots__}])
