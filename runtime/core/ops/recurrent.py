"""The fused recurrent op, and the packing of its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from ..record.policy import refuses
from ._common import Functional, Op, Operand, Relations, Type, op
from .layout import Concat, Split

MAX_LAYERS = 1024
GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


@op("_rnn_param_concat", "_npi_rnn_param_concat")
class ParamConcat(Concat):
    """Pack flat parameters. Only the first layer's input weights can be open, so open parts are equal."""

    def relate(self, s: Relations, *parts: Type) -> Type:
        dims = [s.rank(part, 1)[0] for part in parts]
        shared = s.unknown()
        for dim in dims:
            if dim.value is None:
                s.equal(dim, shared)
        return s.tensor([s.sum(shared if dim.value is None else dim for dim in dims)], s.same_dtype(*parts))


@op("RNN", npx="rnn")
class RNN(Op):
    """Stacked RNN, LSTM or GRU layers over (time, batch, features).

    `parameters` holds every weight, by layer and then direction, followed by every bias in that order.
    """

    inputs = ("data", "parameters", "state", "state_cell", "sequence_length")
    outputs = ("output", "state_output", "statecell_output")
    state_size: int
    num_layers: int
    bidirectional: bool = False
    mode: Literal["rnn_relu", "rnn_tanh", "lstm", "gru"]
    p: float = 0.0
    state_outputs: bool = False
    projection_size: int | None = None
    lstm_state_clip_min: float | None = None
    lstm_state_clip_max: float | None = None
    lstm_state_clip_nan: bool = False
    use_sequence_length: bool = False
    is_random = reads_train_mode = True

    def validate(self) -> None:
        if self.num_layers > MAX_LAYERS:
            raise self.invalid(f"num_layers is {self.num_layers}, and at most {MAX_LAYERS} are supported")
        if self.projection_size is not None and self.mode != "lstm":
            raise self.invalid("projection_size needs mode='lstm'")
        if (self.lstm_state_clip_min is None) != (self.lstm_state_clip_max is None):
            raise self.invalid("lstm_state_clip_min and lstm_state_clip_max must be given together")

    @property
    def state_count(self) -> int:
        return 2 if self.mode == "lstm" else 1

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    @property
    def _width(self) -> int:
        return self.projection_size or self.state_size

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[: 2 + self.state_count] + self.inputs[4:] * self.use_sequence_length

    @property
    def output_count(self) -> int:
        return 1 + self.state_count * self.state_outputs

    def _shapes(self, features: int) -> Iterator[tuple[int, int, str, tuple[int, ...]]]:
        """(layer, direction, name, shape) of each packed parameter, in order."""
        rows = GATES[self.mode] * self.state_size
        cells = [(layer, side) for layer in range(self.num_layers) for side in range(self._directions)]
        for layer, side in cells:
            yield layer, side, "i2h_weight", (rows, self._width * self._directions if layer else features)
            yield layer, side, "h2h_weight", (rows, self._width)
            if self.projection_size:
                yield layer, side, "h2r_weight", (self.projection_size, self.state_size)
        for layer, side in cells:
            yield layer, side, "i2h_bias", (rows,)
            yield layer, side, "h2h_bias", (rows,)

    def relate(self, s: Relations, data: Type, parameters: Type, *rest: Type) -> list[Type]:
        states = rest[: self.state_count]
        dtype = s.same_dtype(data, parameters, *states)
        steps, batch, features = s.rank(data, 3)
        fixed = sum(math.prod(shape) for *_, shape in self._shapes(0))
        s.expect(
            parameters, [s.scaled(features, GATES[self.mode] * self.state_size * self._directions, fixed)]
        )
        cells = s.size(
            self.num_layers * self._directions, "2·num_layers" if self.bidirectional else "num_layers"
        )
        for each, width in zip(states, (self._width, self.state_size)):
            s.expect(each, [cells, batch, s.size(width, "state_size")])
        if self.use_sequence_length:
            s.expect(rest[-1], [batch])
        out = s.tensor([steps, batch, s.size(self._width * self._directions, "state_size")], dtype)
        return [out, *states][: self.output_count]

    def divergence(self, shapes: Sequence[Sequence[int | None] | None]) -> tuple[str, dict[str, str]] | None:
        return ("sequence-length-on-cpu", {}) if self.use_sequence_length else None

    def expand(self, F: Functional, *inputs: Operand) -> list[Operand]:
        return self.stacked(RNN.unrolled, F, *inputs)

    def unpacked(self, parameters: Operand, features: int) -> dict[tuple[int, int], dict[str, Operand]]:
        """The weights and biases by name, for each layer and direction."""
        weights: dict[tuple[int, int], dict[str, Operand]] = {}
        start = 0
        for layer, side, name, shape in self._shapes(features):
            part = parameters[start : (start := start + math.prod(shape))]
            weights.setdefault((layer, side), {})[name] = part.reshape(shape)
        return weights

    def stacked(
        self,
        sweep: Callable[..., tuple[Operand, list[Operand]]],
        F: Functional,
        data: Operand,
        parameters: Operand,
        *rest: Operand,
    ) -> list[Operand]:
        """`sweep` runs one direction of one layer, as `unrolled` does."""
        weights = self.unpacked(parameters, data.shape[2])
        honours_length = self.use_sequence_length and not refuses("sequence-length-on-cpu")
        lengths = rest[-1].astype("float64").reshape((-1, 1)) if honours_length else None
        finals = []
        for layer in range(self.num_layers):
            if layer and self.p:
                data = F.Dropout(data, p=self.p)
            sides = []
            for side in range(self._directions):
                states = [each[layer * self._directions + side] for each in rest[: self.state_count]]
                own, rows = weights[layer, side], GATES[self.mode] * self.state_size
                projected = F.FullyConnected(
                    data, own["i2h_weight"], own["i2h_bias"], num_hidden=rows, flatten=False
                )
                out, states = sweep(self, F, projected, states, own, lengths, bool(side))
                sides.append(out)
                finals.append(states)
            data = F.concat(*sides, dim=2) if self.bidirectional else sides[0]
        return [data, *(F.stack(*each) for each in zip(*finals))] if self.state_outputs else [data]

    def unrolled(
        self,
        F: Functional,
        projected: Operand,
        states: list[Operand],
        weights: dict[str, Operand],
        lengths: Operand | None,
        backwards: bool,
    ) -> tuple[Operand, list[Operand]]:
        steps = projected.shape[0]
        inputs = F.all(Split(num_outputs=steps, axis=0, squeeze_axis=True), projected)
        outputs = []
        for step in reversed(range(steps)) if backwards else range(steps):
            new = self.step(F, inputs[step], states, weights)
            if lengths is None:
                states = new
                outputs.append(new[0])
            else:
                live = (lengths > step).reshape((-1,))
                states = [F.where(live, after, before) for after, before in zip(new, states)]
                outputs.append(F.where(live, new[0], F.zeros_like(new[0])))
        return F.stack(*(outputs[::-1] if backwards else outputs)), states

    def step(
        self, F: Functional, projected: Operand, states: list[Operand], weights: dict[str, Operand]
    ) -> list[Operand]:
        rows, split = GATES[self.mode] * self.state_size, Split(num_outputs=GATES[self.mode])
        recurrent = F.FullyConnected(states[0], weights["h2h_weight"], weights["h2h_bias"], num_hidden=rows)
        sides = (projected, recurrent) if self.mode == "gru" else (projected + recurrent,)
        new = self.cell(F, [gate for side in sides for gate in F.all(split, side)], states)
        if self.projection_size:
            new[0] = F.dot(new[0], weights["h2r_weight"], transpose_b=True)
        return new

    def cell(self, F: Functional, gates: list[Operand], states: list[Operand]) -> list[Operand]:
        """The new states. A GRU has the input's gates and then the state's; the others have their sums."""
        if self.mode == "gru":
            given_r, given_z, given_n, old_r, old_z, old_n = gates
            reset, update = F.sigmoid(given_r + old_r), F.sigmoid(given_z + old_z)
            return [(1 - update) * F.tanh(given_n + reset * old_n) + update * states[0]]
        if self.mode != "lstm":
            return [F.Activation(gates[0], act_type=self.mode.removeprefix("rnn_"))]
        admit, forget, candidate, emit = gates
        cell = F.sigmoid(forget) * states[1] + F.sigmoid(admit) * F.tanh(candidate)
        if self.lstm_state_clip_min is not None:
            if self.lstm_state_clip_nan:
                cell = F.where(cell.equals(cell), cell, F.zeros_like(cell) + self.lstm_state_clip_min)
            cell = F.clip(cell, a_min=self.lstm_state_clip_min, a_max=self.lstm_state_clip_max)
        return [F.sigmoid(emit) * F.tanh(cell), cell]
