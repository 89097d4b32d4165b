"""The RNN, LSTM and GRU layers, which run whole sequences on the fused op."""

from __future__ import annotations

from typing import Any, Unpack, cast

from ...core.compat.dialect import dialect
from ...core.errors import BadArgument, UnknownOperator
from ...core.formats.rnn_weights import Packing
from ...core.record import call_stack
from ...core.record.policy import refuses
from ...frontend.array import Array
from ...frontend.facade import Facade
from ...frontend.type_aliases import DTypeLike, OpModule
from ...initializer import InitializerLike
from ..hybrid_block import HybridBlock
from ..nn.block_options import BlockOptions
from ..nn.inherited_docs import inherits_args
from ..parameter import Parameter
from .gated_cells import WEIGHT_KINDS
from .packing import PackedInitializer, respell
from .states import StateInfo, StateMaker, States, make_state, zero_states

__all__ = ["GRU", "LSTM", "RNN"]


class _LayerOptions(BlockOptions, total=False):
    use_sequence_length: bool


class _RNNLayer(HybridBlock):
    """The base of the fused layers.

    Parameters are attributes such as `l0_i2h_weight`: "l" or "r" for the direction, then the layer. Under
    2.0's rules there is one, the flat `rnn_param`. Either form loads the other's files.

    Args:
        hidden_size: The width of the hidden state.
        num_layers: The number of stacked layers.
        layout: The axes of the input and the output: "TNC" or "NTC", for time (T), batch (N) and channels
            (C).
        dropout: The dropout rate between layers.
        bidirectional: Also read the sequence backwards, and concatenate both outputs, which doubles their
            width.
        input_size: The number of input features. 0 infers it at the first call.
        i2h_weight_initializer, h2h_weight_initializer: Initialize the input and the recurrent weights. None
            leaves them to `initialize()`.
        i2h_bias_initializer, h2h_bias_initializer: Initialize the input and the recurrent biases.
        dtype: The dtype of the parameters and the states.
        use_sequence_length: Whether each call passes `sequence_length`, the length of each sample.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: dict[str, InitializerLike],
        dtype: DTypeLike,
        projection_size: int | None = None,
        use_sequence_length: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        if layout not in ("TNC", "NTC"):
            raise BadArgument(f"layout must be 'TNC' or 'NTC', not {layout!r}", argument="layout")
        self._mode, self._hidden_size, self._num_layers, self._layout = mode, hidden_size, num_layers, layout
        self._dropout, self._dir, self._dtype = dropout, 1 + bool(bidirectional), dtype
        self._input_size, self._projection_size = max(input_size, 0), projection_size or None
        self._use_sequence_length = use_sequence_length
        self._clipping: dict[str, float | None] = {}
        self._packing = Packing(mode, num_layers, hidden_size, bool(bidirectional), self._projection_size)
        if dialect.gluon2:
            size = self._packing.size(input_size) if self._input_size else -1
            self._declare("rnn_param", (size,), PackedInitializer(self._packing, initializers))
        else:
            for part in self._packing.parts(input_size):
                self._declare(part.attribute, part.shape, initializers[part.kind])

    def _declare(self, key: str, shape: tuple[int, ...], init: InitializerLike) -> None:
        param = self.params.get(key, shape=shape, init=init, dtype=self._dtype, allow_deferred_init=True)
        setattr(self, key, param)

    def __getattr__(self, name: str) -> Parameter:
        if name == "rnn_param" or (name[:1] in ("l", "r") and name.endswith(WEIGHT_KINDS) and self._is_flat):
            version = "2.0" if name == "rnn_param" else "1.9"
            raise UnknownOperator(
                f"{type(self).__name__} has {name} only in MXNet {version}: pass --mxnet {version}",
                op=name,
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _is_flat(self) -> bool:
        return "rnn_param" in self._reg_params

    def _hybrid_divergence(self) -> str:
        return "rnn-not-hybrid"

    def _collect_params_with_prefix(
        self, prefix: str = "", select: str | None = None
    ) -> dict[str, Parameter]:
        found = super()._collect_params_with_prefix(prefix, select)
        if self._is_flat:
            return found
        start = f"{prefix}." if prefix else ""
        saved = {
            start + part.attribute: start + self._packing.cell_path(part) for part in self._packing.parts()
        }
        return {saved.get(path, path): param for path, param in found.items()}

    def _respell_saved(self, arrays: dict[str, Array], prefix: str) -> None:
        respell(self._packing, arrays, prefix, self._is_flat)

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> list[StateInfo]:
        widths = [self._projection_size or self._hidden_size] + [self._hidden_size] * (self._mode == "lstm")
        shapes = [(self._num_layers * self._dir, batch_size, width) for width in widths]
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: StateMaker | None = None, **kwargs: object
    ) -> list[Facade]:
        """Initial states, made by `func`: zeros unless it is given."""
        prefix = (
            "" if call_stack.frame is not None and call_stack.frame.block is self._identity else self._prefix
        )
        infos = enumerate(self.state_info(batch_size))
        return [make_state(func, f"{prefix}h0_{index}", info, kwargs) for index, info in infos]

    def __call__(
        self, inputs: Facade, states: States | None = None, sequence_length: Facade | None = None
    ) -> Any:
        if (sequence_length is not None) != self._use_sequence_length:
            raise BadArgument(
                "sequence_length must be passed if, and only if, the layer has use_sequence_length=True"
            )
        if refuses("rnn-not-hybrid"):  # As a plain Block it read its input size from the data.
            for param in self._deferred_params():
                param.shape = (0, inputs.shape[2])
                param._finish_deferred_init()
        states = [states] if isinstance(states, Facade) else states
        if isinstance(states, list | tuple) and len(states) != len(self.state_info()):
            raise BadArgument(
                f"{type(self).__name__} takes a list of {len(self.state_info())} states, not {len(states)}",
                fix="pass the whole list that begin_state() or the previous call gave",
            )
        return super().__call__(
            inputs, *([states, sequence_length] if self._use_sequence_length else [states])
        )

    def hybrid_forward(
        self,
        F: OpModule,
        inputs: Facade,
        states: States | None = None,
        sequence_length: Facade | None = None,
        **params: Facade,
    ) -> Facade | tuple[Facade, list[Facade]]:
        if self._layout == "NTC":
            inputs = F.swapaxes(inputs, dim1=0, dim2=1)
        packed = params.get("rnn_param")
        if packed is None:
            flat = [F.reshape(params[part.attribute], shape=-1) for part in self._packing.packed_parts()]
            packed = cast(OpModule, F._internal)._rnn_param_concat(*flat, dim=0)
        out, *finals = F.RNN(
            inputs,
            packed,
            *(zero_states(self, inputs, 1) if states is None else states),
            sequence_length=sequence_length,
            state_size=self._hidden_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            mode=self._mode,
            p=self._dropout,
            state_outputs=True,
            projection_size=self._projection_size,
            use_sequence_length=self._use_sequence_length,
            **self._clipping,
        )
        if self._layout == "NTC":
            out = F.swapaxes(out, dim1=0, dim2=1)
        return out if states is None else (out, finals)

    def __repr__(self) -> str:
        *_, last = next(iter(self._reg_params.values()))._identity.shape or [None]
        features = self._packing.features(last) if last and self._is_flat else last
        parts = [f"{features} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers > 1)
        parts += [f"dropout={self._dropout}"] * bool(self._dropout) + ["bidirectional"] * (self._dir == 2)
        return f"{type(self).__name__}({', '.join(parts)})"


@inherits_args
class RNN(_RNNLayer):
    """A multi-layer Elman RNN over whole sequences. `RNNCell` gives the formula.

    `layer(x)` gives the last layer's output at every step. `layer(x, states)` gives that and the final
    states: a list of one array of (num_layers * directions, batch, hidden_size).

    Args:
        activation: "relu" or "tanh".
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_LayerOptions],
    ) -> None:
        if activation not in ("relu", "tanh"):
            raise BadArgument(
                f"activation must be 'relu' or 'tanh', not {activation!r}", argument="activation"
            )
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__(f"rnn_{activation}", *shape, dict(zip(WEIGHT_KINDS, inits)), dtype, **kwargs)


@inherits_args
class LSTM(_RNNLayer):
    """A multi-layer long short-term memory network over whole sequences. `LSTMCell` gives the formula.

    `layer(x)` gives the last layer's output at every step. `layer(x, states)` gives that and the final
    states: `[h, c]`, each of (num_layers * directions, batch, hidden_size).

    Args:
        projection_size: If given, `h` and the output are projected to this width.
        h2r_weight_initializer: Initializes the weight of that projection.
        state_clip_min, state_clip_max: Bounds to which `c` is clipped at each step. Give both or neither.
        state_clip_nan: Whether that clipping replaces NaN with `state_clip_min`.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: InitializerLike = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_LayerOptions],
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        named = dict(zip(WEIGHT_KINDS, (*inits, h2r_weight_initializer)))
        super().__init__("lstm", *shape, named, dtype, projection_size, **kwargs)
        self._clipping = {
            "lstm_state_clip_min": state_clip_min,
            "lstm_state_clip_max": state_clip_max,
            "lstm_state_clip_nan": state_clip_nan,
        }


@inherits_args
class GRU(_RNNLayer):
    """A multi-layer gated recurrent unit network over whole sequences. `GRUCell` gives the formula.

    `layer(x)` gives the last layer's output at every step. `layer(x, states)` gives that and the final
    states: a list of one array of (num_layers * directions, batch, hidden_size).
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = "zeros",
        h2h_bias_initializer: InitializerLike = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_LayerOptions],
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__("gru", *shape, dict(zip(WEIGHT_KINDS, inits)), dtype, **kwargs)
