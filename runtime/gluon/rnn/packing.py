"""The weights of a fused recurrent layer: one array each in MXNet 1.x, and a single flat one in 2.0."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import initializer, ndarray
from ...core.ops.recurrent import GATES


class Part(NamedTuple):
    layer: int
    side: str  # "l" or "r"
    kind: str  # such as "i2h_weight"
    shape: tuple[int, ...]

    @property
    def attribute(self) -> str:
        return f"{self.side}{self.layer}_{self.kind}"


@dataclass(frozen=True, slots=True)
class Packing:
    mode: str
    num_layers: int
    state_size: int
    bidirectional: bool
    projection_size: int | None

    def parts(self, features: int = 0) -> list[Part]:
        """In the order of their declaration, for inputs of `features` channels."""
        rows, width = GATES[self.mode] * self.state_size, self.projection_size or self.state_size
        sides, found = "lr" if self.bidirectional else "l", []
        for layer in range(self.num_layers):
            shapes = {
                "i2h_weight": (rows, width * len(sides) if layer else features),
                "h2h_weight": (rows, width),
                "i2h_bias": (rows,),
                "h2h_bias": (rows,),
                **({"h2r_weight": (width, self.state_size)} if self.projection_size else {}),
            }
            found += [Part(layer, side, *each) for side in sides for each in shapes.items()]
        return found

    def packed_parts(self, features: int = 0) -> list[Part]:
        """In the order that the op reads: every weight, and then every bias."""
        return sorted(self.parts(features), key=lambda part: part.kind.endswith("bias"))

    def size(self, features: int) -> int:
        return sum(math.prod(part.shape) for part in self.parts(features))

    def features(self, size: int) -> int | None:
        """The input size for which the flat array has `size` elements, if there is one."""
        features, left = divmod(size - self.size(0), self.size(1) - self.size(0))
        return features if features > 0 and not left else None

    def cell_path(self, part: Part) -> str:
        """Where `part` would be in the equivalent stack of cells, which is how MXNet 1.x saves it."""
        return f"_unfused.{part.layer}.{f'{part.side}_cell.' if self.bidirectional else ''}{part.kind}"

    def split(self, flat: np.ndarray, features: int) -> list[tuple[Part, np.ndarray]]:
        parts = self.packed_parts(features)
        pieces = np.split(flat, np.cumsum([math.prod(part.shape) for part in parts])[:-1])
        return [(part, piece.reshape(part.shape)) for part, piece in zip(parts, pieces)]

    def respell(self, arrays: dict[str, Any], prefix: str, flat: bool) -> None:
        """Put the saved weights at `prefix` into the form that the layer has, whichever they are in."""
        for part in self.parts():
            if prefix + part.attribute in arrays:
                arrays[prefix + self.cell_path(part)] = arrays.pop(prefix + part.attribute)
        keys, flat_key = [prefix + self.cell_path(part) for part in self.packed_parts()], f"{prefix}rnn_param"
        if flat and all(key in arrays for key in keys):
            features = arrays[keys[0]].shape[-1]
            if [arrays[key].shape for key in keys] == [part.shape for part in self.packed_parts(features)]:
                arrays[flat_key] = _array(np.concatenate([arrays.pop(key).asnumpy().ravel() for key in keys]))
        elif not flat and flat_key in arrays and (features := self.features(arrays[flat_key].size)):
            pieces = self.split(arrays.pop(flat_key).asnumpy(), features)
            arrays.update({key: _array(piece) for key, (_, piece) in zip(keys, pieces)})


def _array(host: np.ndarray) -> Any:
    return ndarray.array(host, dtype=host.dtype)


class PackedInitializer(initializer.Initializer):
    """Fills each part of the flat array as if it were a parameter of its own."""

    def __init__(self, packing: Packing, inits: Mapping[str, Any]) -> None:
        super().__init__()
        self._packing, self._inits = packing, inits

    def _init_weight(self, name: Any, arr: Any) -> None:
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
