"""Whole-sequence recurrent layers, on the fused op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ndarray
from ...core.errors import BadArgument
from ...core.ops.recurrent import GATES
from ...core.policy import refuses
from ...frontend.facade import Facade
from ...frontend.namespace import default_arrays
from ..hybrid_block import HybridBlock
from ..parameter import Parameter

__all__ = ["GRU", "LSTM", "RNN"]


class _RNNLayer(HybridBlock):
    """Call it as `layer(x)` for the outputs, or `layer(x, states)` for the outputs and the final states.

    Parameters are attributes such as `l0_i2h_weight`: "l" or "r" for the direction, then the layer.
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
        initializers: dict[str, Any],
        dtype: Any,
        projection_size: int | None = None,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if layout not in ("TNC", "NTC"):
            raise BadArgument(f"layout must be 'TNC' or 'NTC', not {layout!r}", argument="layout")
        self._mode, self._hidden_size, self._num_layers, self._layout = mode, hidden_size, num_layers, layout
        self._dropout, self._dir, self._input_size, self._dtype = (
            dropout,
            1 + bool(bidirectional),
            input_size,
            dtype,
        )
        self._projection_size, self._use_sequence_length = projection_size or None, use_sequence_length
        self._clipping: dict[str, Any] = {}
        rows, width = GATES[mode] * hidden_size, projection_size or hidden_size
        for layer, cell in self._cells():
            shapes = {
                "i2h_weight": (rows, width * self._dir if layer else input_size),
                "h2h_weight": (rows, width),
                "i2h_bias": (rows,),
                "h2h_bias": (rows,),
                **({"h2r_weight": (width, hidden_size)} if projection_size else {}),
            }
            for kind, shape in shapes.items():
                settings = {
                    "shape": shape,
                    "init": initializers[kind],
                    "dtype": dtype,
                    "allow_deferred_init": True,
                }
                setattr(self, f"{cell}_{kind}", self.params.get(f"{cell}_{kind}", **settings))

    def _cells(self) -> list[tuple[int, str]]:
        return [(layer, f"{side}{layer}") for layer in range(self._num_layers) for side in "lr"[: self._dir]]

    def _hybrid_divergence(self) -> str:
        return "rnn-not-hybrid"

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Under the names of the equivalent stack of cells, as MXNet 1.x saves them."""
        found = {}
        for key, param in self._reg_params.items():
            cell, _, kind = key.partition("_")
            side = f"{cell[0]}_cell." if self._dir == 2 else ""
            found[f"{prefix}{'.' if prefix else ''}_unfused.{cell[1:]}.{side}{kind}"] = param
        return found

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        widths = [self._projection_size or self._hidden_size] + [self._hidden_size] * (self._mode == "lstm")
        shapes = [(self._num_layers * self._dir, batch_size, width) for width in widths]
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """Initial states, made by `func`: zeros unless it is given."""
        states = []
        for index, info in enumerate(self.state_info(batch_size)):
            if func is None or not func.__module__.endswith(("generated", "legacy")):
                del info["__layout__"]
                made = (func or ndarray.zeros)(**info | kwargs)
            else:
                made = func(name=f"h0_{index}", **info | kwargs)
            states.append(made.as_np_ndarray() if default_arrays().numpy else made)
        return states

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        if (sequence_length is not None) != self._use_sequence_length:
            raise BadArgument(
                "sequence_length must be passed if, and only if, the layer has use_sequence_length=True"
            )
        if refuses("rnn-not-hybrid"):  # As a plain Block it read its input size from the data.
            for param in self._deferred_params():
                param.shape = (0, inputs.shape[2])
                param._finish_deferred_init()
        states = [states] if isinstance(states, Facade) else states
        return super().__call__(
            inputs, *([states, sequence_length] if self._use_sequence_length else [states])
        )

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **params: Any
    ) -> Any:
        if self._layout == "NTC":
            inputs = F.swapaxes(inputs, dim1=0, dim2=1)
        kinds = (
            ["i2h_weight", "h2h_weight"] + ["h2r_weight"] * bool(self._projection_size),
            ["i2h_bias", "h2h_bias"],
        )
        names = [f"{cell}_{kind}" for group in kinds for _, cell in self._cells() for kind in group]
        packed = F._internal._rnn_param_concat(*(F.reshape(params[name], shape=-1) for name in names), dim=0)
        out, *finals = F.RNN(
            inputs,
            packed,
            *(self._zero_states(F, inputs) if states is None else states),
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

    def _zero_states(self, F: Any, inputs: Any) -> list[Any]:
        """In a graph the batch size is left at 0, for inference to fill in."""
        placement = {"ctx": inputs.context} if F is ndarray else {}
        infos = self.state_info(inputs.shape[1] if F is ndarray else 0)
        zeros = [F.zeros(name=f"h0_{index}", **info, **placement) for index, info in enumerate(infos)]
        return [each._as(numpy=inputs._namespace.numpy) for each in zeros]

    def __repr__(self) -> str:
        features = self._reg_params["l0_i2h_weight"]._identity.shape
        parts = [f"{features and features[1]} -> {self._hidden_size}", self._layout]
        parts += [f"num_layers={self._num_layers}"] * (self._num_layers > 1)
        parts += [f"dropout={self._dropout}"] * bool(self._dropout) + ["bidirectional"] * (self._dir == 2)
        return f"{type(self).__name__}({', '.join(parts)})"


_KINDS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")


class RNN(_RNNLayer):
    """Elman layers with a "relu" or "tanh" activation."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        if activation not in ("relu", "tanh"):
            raise BadArgument(
                f"activation must be 'relu' or 'tanh', not {activation!r}", argument="activation"
            )
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__(f"rnn_{activation}", *shape, dict(zip(_KINDS, inits)), dtype, **kwargs)


class LSTM(_RNNLayer):
    """Long short-term memory layers, optionally with a projection and a clipped cell state."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        named = dict(zip(_KINDS, (*inits, h2r_weight_initializer)))
        super().__init__("lstm", *shape, named, dtype, projection_size, **kwargs)
        self._clipping = {
            "lstm_state_clip_min": state_clip_min,
            "lstm_state_clip_max": state_clip_max,
            "lstm_state_clip_nan": state_clip_nan,
        }


class GRU(_RNNLayer):
    """Gated recurrent layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__("gru", *shape, dict(zip(_KINDS, inits)), dtype, **kwargs)
