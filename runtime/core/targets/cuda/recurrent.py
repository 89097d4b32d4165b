"""RNN, LSTM and GRU layers. A step is one product and one fused cell, forward and backward alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...devices.cuda import Gpu
from ...ir.env import Array, Env
from ...ops.recurrent import GATES, RNN
from .blas import gemm, matmul
from .launching import each
from .normalization import channel_sum

# `gates` arrives as the products, and leaves as the activations. `memory` is an LSTM's cell, or what a
# GRU's candidate took from the state.
_CELL = """
    int j = i % H, first = i / H * G * H + j;
    auto given = [=](int k) { return A(gates[first + k * H]) + A(i2h_bias[j + k * H]); };
    auto old = [=](int k) {
      return A(h2h_bias[j + k * H]) + (recurrent ? A(recurrent[first + k * H]) : A(0));
    };
    if (G == 4) {
      A admit = sigmoid(given(0) + old(0)), forget = sigmoid(given(1) + old(1));
      A candidate = tanh(given(2) + old(2)), emit = sigmoid(given(3) + old(3));
      A cell = forget * A(before[i]) + admit * candidate;
      memory[i] = cell;
      hidden[i] = emit * tanh(cell);
      if (SAVES) {
        gates[first] = admit; gates[first + H] = forget;
        gates[first + 2 * H] = candidate; gates[first + 3 * H] = emit;
      }
    } else if (G == 3) {
      A reset = sigmoid(given(0) + old(0)), update = sigmoid(given(1) + old(1));
      A candidate = tanh(given(2) + reset * old(2));
      hidden[i] = (1 - update) * candidate + update * A(before[i]);
      if (SAVES) {
        memory[i] = old(2);
        gates[first] = reset; gates[first + H] = update; gates[first + 2 * H] = candidate;
      }
    } else {
      A sum = given(0) + old(0);
      hidden[i] = RELU ? greatest(sum, 0) : tanh(sum);
    }"""
_CELL_GRADIENT = """
    int first = i / H * G * H + i % H;
    auto gate = [=](int k) { return A(gates[first + k * H]); };
    auto slope = [=](int k) { return gate(k) * (1 - gate(k)); };
    A g = A(grad[i]) + A(carried[i]);
    if (G == 4) {
      A squashed = tanh(A(memory[i])), cell = A(carried_cell[i]) + g * gate(3) * (1 - squashed * squashed);
      for_given[first] = cell * gate(2) * slope(0);
      for_given[first + H] = cell * A(before[i]) * slope(1);
      for_given[first + 2 * H] = cell * gate(0) * (1 - gate(2) * gate(2));
      for_given[first + 3 * H] = g * squashed * slope(3);
      carried_cell[i] = cell * gate(1);
    } else if (G == 3) {
      A candidate = g * (1 - gate(1)) * (1 - gate(2) * gate(2));
      for_given[first] = for_old[first] = candidate * A(memory[i]) * slope(0);
      for_given[first + H] = for_old[first + H] = g * (A(before[i]) - gate(2)) * slope(1);
      for_given[first + 2 * H] = candidate;
      for_old[first + 2 * H] = candidate * gate(0);
      carried[i] = g * gate(1);
    } else {
      A y = hidden[i];
      for_given[first] = g * (RELU ? A(y > 0) : 1 - y * y);
    }"""


def covers(op: RNN) -> bool:
    return op.projection_size is None and op.lstm_state_clip_min is None and not op.use_sequence_length


def _unpacked(op: RNN, packed: Array, features: int) -> dict[tuple[int, int], dict[str, Array]]:
    views, start = dict[tuple[int, int], dict[str, Array]](), 0
    for layer, side, name, shape in op._shapes(features):
        stop = start + math.prod(shape)
        views.setdefault((layer, side), {})[name], start = packed[start:stop].reshape(shape), stop
    return views


class _Sweep:
    """One direction of one layer. Each of its `histories` has the initial state at the end it starts from."""

    def __init__(self, gpu: Gpu, op: RNN, weights: dict[str, Array], backwards: bool, saves: bool) -> None:
        self._gpu, self._weights, self._backwards = gpu, weights, backwards
        self._is_gru, self._size = op.mode == "gru", op.state_size
        self._constants = ("G", GATES[op.mode]), ("RELU", op.mode == "rnn_relu"), ("SAVES", saves)
        self._befores, self._afters = (slice(1, None), slice(-1))[:: 1 if backwards else -1]

    def forward(self, data: Array, states: Sequence[Array]) -> Array:
        gpu, weights, xp = self._gpu, self._weights, self._gpu.xp
        self._data, self._gates = data, matmul(gpu, data, weights["i2h_weight"].T)
        self.histories = [xp.empty((len(data) + 1, *state.shape), state.dtype) for state in states]
        for history, state in zip(self.histories, states):
            history[-1 if self._backwards else 0] = state
        hidden, recurrent = self.histories[0], xp.empty_like(self._gates[0]) if self._is_gru else None
        self._memory = xp.empty_like(hidden[1:]) if self._is_gru else self.histories[-1][self._afters]
        biases = {name: weights[name] for name in ("i2h_bias", "h2h_bias")}
        earlier, transposed = hidden[self._befores], weights["h2h_weight"].T
        for step in self._steps():
            views = self._views(step)
            target = recurrent if self._is_gru else views["gates"]
            gemm(gpu, earlier[step], transposed, target, accumulate=not self._is_gru)
            each(gpu, _CELL, states[0].size, self._constants, **views, **biases, recurrent=recurrent)
        return hidden[self._afters]

    @property
    def finals(self) -> list[Array]:
        return [history[0 if self._backwards else -1] for history in self.histories]

    def _steps(self) -> range:
        return range(len(self._data))[:: -1 if self._backwards else 1]

    def _views(self, step: int) -> dict[str, Any]:
        before, after = (step + 1, step) if self._backwards else (step, step + 1)
        memory = self._memory[step] if self._is_gru or len(self.histories) > 1 else None
        views = {"gates": self._gates[step], "before": self.histories[-1][before], "memory": memory}
        return views | {"hidden": self.histories[0][after], "H": self._size}

    def backward(self, grad: Array, carried: Sequence[Array], slopes: dict[str, Array]) -> Array:
        """Fills `slopes`, and turns `carried` from the final states' gradients into the initial ones'."""
        gpu, weights = self._gpu, self._weights
        for_given = gpu.xp.empty_like(self._gates)
        for_old = gpu.xp.empty_like(for_given) if self._is_gru else for_given
        states = dict(zip(("carried", "carried_cell"), (*carried, None)))
        for step in reversed(self._steps()):
            named = {"grad": grad[step], "for_given": for_given[step], **states, **self._views(step)}
            named["for_old"] = for_old[step] if self._is_gru else None
            each(gpu, _CELL_GRADIENT, carried[0].size, self._constants, **named)
            gemm(gpu, for_old[step], weights["h2h_weight"], carried[0], accumulate=self._is_gru)
        read = ("i2h", for_given, self._data), ("h2h", for_old, self.histories[0][self._befores])
        for name, slope, source in read:
            flat = slope.reshape(-1, slope.shape[2])
            gemm(gpu, flat.T, source.reshape(len(flat), -1), slopes[f"{name}_weight"])
            slopes[f"{name}_bias"][...] = channel_sum(gpu, flat, 1)
        return matmul(gpu, for_given, weights["i2h_weight"])


def run(
    gpu: Gpu, op: RNN, env: Env, arrays: Sequence[Array], saves: bool
) -> tuple[list[Array], Callable[..., list[Array]]]:
    """The outputs and, if it `saves` what that needs, a function from their gradients to the inputs'."""
    (data, packed, *states), xp = arrays, gpu.xp
    features, sides, size = data.shape[2], 1 + op.bidirectional, op.state_size
    weights, sweeps, masks = _unpacked(op, packed, features), list[_Sweep](), dict[int, Array]()
    for layer in range(op.num_layers):
        if layer and op.p and env.training:
            kept = env.random.random(data.shape, "float32") >= op.p
            masks[layer] = kept.astype(data.dtype) / (1 - op.p if op.p < 1 else 1)
            data = data * masks[layer]
        outputs = []
        for side in range(sides):
            sweep = _Sweep(gpu, op, weights[layer, side], bool(side), saves)
            outputs.append(sweep.forward(data, [state[len(sweeps)] for state in states]))
            sweeps.append(sweep)
        data = xp.concatenate(outputs, 2) if op.bidirectional else outputs[0]

    def pullback(grad: Array, *finals: Array) -> list[Array]:
        carried = [final.copy() for final in finals] or [xp.zeros_like(state) for state in states]
        for_packed = xp.empty_like(packed)
        slopes = _unpacked(op, for_packed, features)
        for layer in reversed(range(op.num_layers)):
            found = []
            for side, index in enumerate(range(layer * sides, (layer + 1) * sides)):
                own = xp.ascontiguousarray(grad[:, :, side * size : (side + 1) * size])
                found.append(sweeps[index].backward(own, [c[index] for c in carried], slopes[layer, side]))
            grad = sum(found[1:], found[0])
            grad = grad * masks[layer] if layer in masks else grad
        return [grad, for_packed, *carried]

    finals = zip(*(sweep.finals for sweep in sweeps)) if op.state_outputs else ()
    return [data.copy() if saves else data, *map(xp.stack, finals)], pullback
