"""The Elman, LSTM and GRU cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from ...core.errors import BadArgument
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ...initializer import InitializerLike
from ..nn.inherited_docs import inherits_args
from ..parameter_dict import ParameterDict
from .base_cell import HybridRecurrentCell
from .gates import CellActivation, Elman, GatedRecurrent, Gates, LongShortTerm
from .states import StateInfo, States

WEIGHT_KINDS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")


class GatedCell(Gates, HybridRecurrentCell):
    """The base of the Elman, LSTM and GRU cells.

    It projects the input ("i2h") and the first state ("h2h") to `_gate_count` blocks of channels each.
    """

    def _declare(self, shapes: Mapping[str, tuple[int, ...]], *initializers: InitializerLike) -> None:
        """`initializers` are in the order of `WEIGHT_KINDS`."""
        inits = dict(zip(WEIGHT_KINDS, initializers))
        rows = shapes["i2h_weight"][:1]
        for kind, shape in {**shapes, "i2h_bias": rows, "h2h_bias": rows}.items():
            setattr(
                self, kind, self.params.get(kind, shape=shape, init=inits[kind], allow_deferred_init=True)
            )

    def _named(self, part: str) -> str:
        return f"t{self._counter}_{part}"

    def _project(self, F: OpModule, side: str, x: Facade, weight: Facade, bias: Facade) -> Facade:
        raise NotImplementedError

    def hybrid_forward(
        self,
        F: OpModule,
        inputs: Facade,
        states: States,
        i2h_weight: Facade,
        h2h_weight: Facade,
        i2h_bias: Facade,
        h2h_bias: Facade,
    ) -> tuple[Facade, list[Facade]]:
        given = self._project(F, "i2h", inputs, i2h_weight, i2h_bias)
        recurrent = self._project(F, "h2h", self._checked(states)[0], h2h_weight, h2h_bias)
        states = self._advance(F, given, recurrent, states)
        return states[0], states

    def _checked(self, states: States) -> States:
        count = (
            len(states)
            if isinstance(states, list | tuple) or cast(Facade, states)._namespace.symbolic
            else None
        )
        if count is None or count < self._state_count:
            wanted = f"a list of {self._state_count}, as begin_state gives"
            raise BadArgument(f"the states of {type(self).__name__} must be {wanted}", argument="states")
        return states


class _DenseCell(GatedCell):
    """The base of cells whose inputs are (batch, input_size), and whose projections are dense.

    Args:
        hidden_size: The width of the hidden state.
        input_size: The number of input features. 0 infers it at the first call.
        i2h_weight_initializer, h2h_weight_initializer: Initialize the input and the recurrent weights. None
            leaves them to `initialize()`.
        i2h_bias_initializer, h2h_bias_initializer: Initialize the input and the recurrent biases.
        prefix, params: See `Block`.
    """

    def _declare_dense(self, hidden_size: int, input_size: int, *initializers: InitializerLike) -> None:
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gate_count * hidden_size
        self._declare({"i2h_weight": (rows, input_size), "h2h_weight": (rows, hidden_size)}, *initializers)

    def _project(self, F: OpModule, side: str, x: Facade, weight: Facade, bias: Facade) -> Facade:
        rows = self._gate_count * self._hidden_size
        return F.FullyConnected(x, weight, bias, num_hidden=rows, name=self._named(side))

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        return [_flat_state(batch_size, self._hidden_size) for _ in range(self._state_count)]

    def _summary(self) -> str:
        rows, features = self._reg_params["i2h_weight"].shape or ()
        return f"{features or None} -> {rows}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._summary()})"


def _flat_state(batch_size: int, width: int) -> StateInfo:
    return {"shape": (batch_size, width), "__layout__": "NC"}


@inherits_args
class RNNCell(Elman, _DenseCell):
    """An Elman RNN cell: `h = activation(i2h(x) + h2h(h))`, where both projections are dense layers.

    The input is (batch, input_size). The output `h`, of (batch, hidden_size), is also the one state.

    Args:
        activation: A name, such as "tanh" or "relu", or a function.
    """

    def __init__(
        self,
        hidden_size: int,
        activation: CellActivation = "tanh",
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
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
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: CellActivation = "tanh",
        recurrent_activation: CellActivation = "sigmoid",
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        self._declare_dense(hidden_size, input_size, *inits)


@inherits_args
class LSTMCell(LongShortTerm, _TwoActivations):
    """A long short-term memory cell: `c = forget * c + input * candidate`, and `h = output * activation(c)`.

    The input is (batch, input_size), and the states are `[h, c]`, each (batch, hidden_size). The weights'
    rows are stacked as input, forget, candidate, output.

    Args:
        activation: The activation of the candidate and of `c`: a name or a function.
        recurrent_activation: That of the gates.
    """

    def _alias(self) -> str:
        return "lstm"


@inherits_args
class GRUCell(GatedRecurrent, _TwoActivations):
    """A gated recurrent unit: `h = (1 - update) * activation(i2h(x) + reset * h2h(h)) + update * h`.

    The input is (batch, input_size). The output `h`, of (batch, hidden_size), is also the one state. The
    weights' rows are stacked as reset, update, candidate.

    Args:
        activation: The activation of the candidate: a name or a function.
        recurrent_activation: That of the gates.
    """

    def _alias(self) -> str:
        return "gru"


@inherits_args
class LSTMPCell(LongShortTerm, _DenseCell):
    """An LSTM cell whose output, which is also its first state, is projected to another width.

    Args:
        projection_size: The width of the projected output.
        h2r_weight_initializer: Initializes the weight of that projection.
    """

    _hidden_name = "hidden"

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        h2r_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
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

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        return [_flat_state(batch_size, width) for width in (self._projection_size, self._hidden_size)]

    def hybrid_forward(  # type: ignore[override]
        self,
        F: OpModule,
        inputs: Facade,
        states: States,
        i2h_weight: Facade,
        h2h_weight: Facade,
        h2r_weight: Facade,
        i2h_bias: Facade,
        h2h_bias: Facade,
    ) -> tuple[Facade, list[Facade]]:
        hidden, (_, memory) = super().hybrid_forward(
            F, inputs, states, i2h_weight, h2h_weight, i2h_bias, h2h_bias
        )
        options = {"num_hidden": self._projection_size, "no_bias": True, "name": self._named("out")}
        out = F.FullyConnected(hidden, h2r_weight, **options)
        return out, [out, memory]

    def _summary(self) -> str:
        return f"{super()._summary()} -> {self._projection_size}"
