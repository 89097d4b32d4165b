"""Where each weight of a fused recurrent layer lies in its one flat array."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import CheckpointMismatch
from ..ops.recurrent import GATES

GATE_NAMES = {1: ("",), 3: ("_r", "_z", "_o"), 4: ("_i", "_f", "_c", "_o")}  # by the number of gates


class Part(NamedTuple):
    """One weight or bias of one layer and direction."""

    layer: int
    side: str  # "l" or "r"
    kind: str  # such as "i2h_weight"
    shape: tuple[int, ...]

    @property
    def attribute(self) -> str:
        return f"{self.side}{self.layer}_{self.kind}"


@dataclass(frozen=True, slots=True)
class Packing:
    """The layout of the flat parameter array, for a recurrent layer with these settings."""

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

    def gate_names(self, part: Part) -> list[str]:
        """What `mx.rnn` calls each gate's rows of `part`."""
        projection, kind = part.kind.split("_")
        return [f"{part.side}{part.layer}_{projection}{gate}_{kind}" for gate in GATE_NAMES[GATES[self.mode]]]

    def split_gates(self, flat: np.ndarray, name: str) -> dict[str, np.ndarray]:
        """The array called `name` as a piece for each gate, in the order in which they lie."""
        if (features := self.features(flat.size)) is None:
            raise CheckpointMismatch(
                f"{name} has {flat.size} elements, which fits no input size of this cell"
            )
        return {
            gate: piece
            for part, stacked in self.split(flat, features)
            for gate, piece in zip(self.gate_names(part), np.split(stacked, GATES[self.mode]))
        }
