"""Recurrent layers and cells. PyTorch stacks gates in MXNet's order, so the weights only change names."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...ops.recurrent import RNN
from ...record.policy import refuses
from ..code import TRAINING, Code, Default, Local, attribute, torch
from ..members import Weight, make
from ..tensors import Tensor
from ..translator import Translator
from .network import dtype_of
from .table import needs_floats, rule, support, with_settings

WEIGHT_NAMES = {
    "i2h_weight": "weight_ih",
    "h2h_weight": "weight_hh",
    "i2h_bias": "bias_ih",
    "h2h_bias": "bias_hh",
    "h2r_weight": "weight_hr",
}
CLASSES = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}


def nonlinearity(mode: str) -> dict[str, Default]:
    return {"nonlinearity": Default(mode.removeprefix("rnn_"), "tanh")} if mode.startswith("rnn_") else {}


def _pieces(packed: Tensor) -> list[Tensor]:
    """What was flattened and joined to make the op's parameters."""
    if packed.made_by is None:
        return [packed]
    op, inputs = packed.made_by
    if op.name in ("_rnn_param_concat", "Concat") and packed.rank == 1:
        return [piece for each in inputs for piece in _pieces(each)]
    return _pieces(inputs[0]) if op.name in ("Reshape", "_np_reshape", "_npx_reshape") else [packed]


def _unpacked(op: RNN, x: Tensor, packed: Tensor) -> dict[str, Tensor | Weight] | None:
    """Each weight under PyTorch's name, in its order. None if a computed piece holds several."""
    pieces, found, start = _pieces(packed), {}, 0
    for layer, side, name, shape in op._shapes(x.example[2]):
        piece, place = pieces[0], (layer, side, list(WEIGHT_NAMES).index(name))
        if piece.weight is None and piece.example != shape:
            return None
        part = Weight(piece.weight.stored, shape, start) if piece.weight else piece
        found[place] = f"{WEIGHT_NAMES[name]}_l{layer}{'_reverse' * side}", part
        if (start := start + math.prod(shape)) >= math.prod(piece.example):
            if start > math.prod(piece.example):
                return None
            pieces, start = pieces[1:], 0
    return dict(found[place] for place in sorted(found))


def _with_listed_weights(
    op: RNN, x: Tensor, states: Sequence[Tensor], weights: Code | list[Code], lengths: Tensor | None
) -> Code:
    """For what no layer can hold or do: computed weights, as in weight dropout, or a clipped cell state."""
    rate = op.p if op.num_layers > 1 else 0.0
    clip = None if op.lstm_state_clip_min is None else (op.lstm_state_clip_min, op.lstm_state_clip_max)
    if lengths is None and clip is None:
        settings = {"num_layers": op.num_layers, "dropout": rate, "train": TRAINING}
        settings |= {"bidirectional": op.bidirectional, "batch_first": False}
        state = states if op.mode == "lstm" else states[0]
        return attribute(torch, op.mode)(x, state, weights, has_biases=True, **settings)
    settings = {"dropout": Default(rate, 0.0), "bidirectional": Default(op.bidirectional, False)}
    settings |= {"lengths": Default(lengths, None), "clip": Default(clip, None)}
    settings["clip_nan"] = Default(op.lstm_state_clip_nan, False)
    return support("run_stepwise")(x, list(states), weights, op.mode, TRAINING, **settings)


def _listed(op: RNN, x: Tensor, packed: Tensor, parts: dict[str, Tensor | Weight]) -> Code | list[Code]:
    stored = [each for each in parts.values() if isinstance(each, Weight)]
    if not parts or any(each.shape != each.stored.array.shape for each in stored):
        return with_settings("split_rnn_weights", op, packed, x.shape[2])
    return [Code(each) if isinstance(each, Weight) else each for each in parts.values()]


@rule("RNN")
def rnn(b: Translator, op: RNN, x: Tensor, packed: Tensor, *rest: Tensor) -> list[Code]:
    needs_floats(x)
    states, parts = rest[: op.state_count], _unpacked(op, x, packed) or {}
    lengths = rest[-1] if op.use_sequence_length and not refuses("sequence-length-on-cpu") else None
    weights = {name: each for name, each in parts.items() if isinstance(each, Weight)}
    if not weights or len(weights) < len(parts) or op.lstm_state_clip_min is not None:
        made = _with_listed_weights(op, x, states, _listed(op, x, packed, parts), lengths)
        return b.unpack(made, 1 + op.state_count)
    state, rate = states if op.mode == "lstm" else states[0], op.p if op.num_layers > 1 else 0.0
    layer = make(
        f"nn.{CLASSES[op.mode]}",
        input_size=x.example[2],
        hidden_size=op.state_size,
        num_layers=Default(op.num_layers, 1),
        **nonlinearity(op.mode),
        dropout=Default(rate, 0.0),
        bidirectional=Default(op.bidirectional, False),
        **({"proj_size": Default(op.projection_size or 0, 0)} if op.mode == "lstm" else {}),
        dtype=dtype_of(x),
    )
    module, start = Code(b.layer(layer, **weights)), [state] * (not all(each.is_zeros for each in states))
    made = module(x, *start) if lengths is None else support("run_packed")(module, x, lengths, *start)
    out, final = map(Code, b.emit("unpack", made, Local(), Local("state", op.mode != "lstm")).targets)
    if op.mode != "lstm":
        return [out, final]
    return [out, *map(Code, b.emit("unpack", final, Local("h"), Local("c")).targets)]
