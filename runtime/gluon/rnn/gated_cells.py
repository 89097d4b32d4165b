"""The Elman, LSTM and GRU cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...core.errors import BadArgument
from .base_cell import HybridRecurrentCell
from .gates import Elman, GatedRecurrent, Gates, LongShortTerm

WEIGHT_KINDS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")


class GatedCell(Gates, HybridRecurrentCell):
    """Projects the input ("i2h") and the first state ("h2h") to `_gate_count` blocks of channels each."""

    def _declare(self, shapes: Mapping[str, tuple[int, ...]], *initializers: Any) -> None:
        """`initializers` are in the order of `WEIGHT_KINDS`."""
        inits = dict(zip(WEIGHT_KINDS, initializers))
        rows = shapes["i2h_weight"][:1]
        for kind, shape in {**shapes, "i2h_bias": rows, "h2h_bias": rows}.items():
            setattr(
                self, kind, self.params.get(kind, shape=shape, init=inits[kind], allow_deferred_init=True)
            )

    def _named(self, part: str) -> str:
        return f"t{self._counter}_{part}"

    def _project(self, F: Any, side: str, x: Any, weight: Any, bias: Any) -> Any:
        raise NotImplementedError

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any, i2h_weight: Any, h2h_weight: Any, i2h_bias: Any, h2h_bias: Any
    ) -> tuple[Any, list[Any]]:
        given = self._project(F, "i2h", inputs, i2h_weight, i2h_bias)
        recurrent = self._project(F, "h2h", self._checked(states)[0], h2h_weight, h2h_bias)
        states = self._advance(F, given, recurrent, states)
        return states[0], states

    def _checked(self, states: Any) -> Any:
        count = len(states) if isinstance(states, list | tuple) or states._namespace.symbolic else None
        if count is None or count < self._state_count:
            wanted = f"a list of {self._state_count}, as begin_state gives"
            raise BadArgument(f"the states of {type(self).__name__} must be {wanted}", argument="states")
        return states


class _DenseCell(GatedCell):
    def _declare_dense(self, hidden_size: int, input_size: int, *initializers: Any) -> None:
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gate_count * hidden_size
        self._declare({"i2h_weight": (rows, input_size), "h2h_weight": (rows, hidden_size)}, *initializers)

    def _project(self, F: Any, side: str, x: Any, weight: Any, bias: Any) -> Any:
        rows = self._gate_count * self._hidden_size
        return F.FullyConnected(x, weight, bias, num_hidden=rows, name=self._named(side))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [_flat_state(batch_size, self._hidden_size) for _ in range(self._state_count)]

    def _summary(self) -> str:
        rows, features = self._reg_params["i2h_weight"].shape or ()
        return f"{features or None} -> {rows}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._summary()})"


def _flat_state(batch_size: int, width: int) -> dict[str, Any]:
    return {"shape": (batch_size, width), "__layout__": "NC"}


class RNNCell(Elman, _DenseCell):
    """`h = activation(i2h(x) + h2h(h))`."""

    def __init__(
        self,
        hidden_size: int,
        activation: Any = "tanh",
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._activation = activation
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *inits)

    def _alias(self) -> str:
        return "rnn"

    def _summary(self) -> str:
        return f"{super()._summary()}, {self._activation}"


class _TwoActivations(_DenseCell):
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *inits)


class LSTMCell(LongShortTerm, _TwoActivations):
    """The states are the output and the memory. Gates are stacked as input, forget, candidate, output."""

    def _alias(self) -> str:
        return "lstm"


class GRUCell(GatedRecurrent, _TwoActivations):
    """Gates are stacked as reset, update, candidate. The reset gate applies after the h2h projection."""

    def _alias(self) -> str:
        return "gru"


class LSTMPCell(LongShortTerm, _DenseCell):
    """An LSTM cell whose output, which is also its first state, is projected to `projection_size`."""

    _hidden_name = "hidden"

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, self._projection_size, self._input_size = hidden_size, projection_size, input_size
        shapes = {
            "i2h_weight": (4 * hidden_size, input_size),
            "h2h_weight": (4 * hidden_size, projection_size),
            "h2r_weight": (projection_size, hidden_size),
        }
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        self._declare(shapes, *inits, h2r_weight_initializer)

    def _alias(self) -> str:
        return "lstmp"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [_flat_state(batch_size, width) for width in (self._projection_size, self._hidden_size)]

    def hybrid_forward(  # type: ignore[override]
        self,
        F: Any,
        inputs: Any,
        states: Any,
        i2h_weight: Any,
        h2h_weight: Any,
        h2r_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, list[Any]]:
        hidden, (_, memory) = super().hybrid_forward(
            F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias
        )
        options = {"num_hidden": self._projection_size, "no_bias": True, "name": self._named("out")}
        out = F.FullyConnected(hidden, h2r_weight, **options)
        return out, [out, memory]

    def _summary(self) -> str:
        return f"{super()._summary()} -> {self._projection_size}"
