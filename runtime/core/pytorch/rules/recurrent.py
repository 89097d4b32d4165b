"""Recurrent layers and cells. PyTorch stacks their gates in MXNet's order, so the weights only change names."""

from __future__ import annotations

import math
from typing import Any

from ...export.refusals import Refusal
from ...policy import refuses
from ..code import TRAINING, Code, Default, Local, torch
from ..members import Weight, make
from ..outline import Call
from ..tensors import Tensor
from .network import dtype_of
from .table import Translator, rule, support

_NAMES = {
    "i2h_weight": "weight_ih",
    "h2h_weight": "weight_hh",
    "i2h_bias": "bias_ih",
    "h2h_bias": "bias_hh",
    "h2r_weight": "weight_hr",
}
_CLASSES = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}


def _nonlinearity(mode: str) -> dict[str, Default]:
    return {"nonlinearity": Default(mode.removeprefix("rnn_"), "tanh")} if mode.startswith("rnn_") else {}


def _pieces(packed: Tensor) -> list[Tensor]:
    """What was flattened and joined to make the op's parameters."""
    if packed.made_by is None:
        return [packed]
    op, inputs = packed.made_by
    if op.name in ("_rnn_param_concat", "Concat") and packed.rank == 1:
        return [piece for each in inputs for piece in _pieces(each)]
    return _pieces(inputs[0]) if op.name in ("Reshape", "_np_reshape", "_npx_reshape") else [packed]


def _unpacked(op: Any, x: Tensor, packed: Tensor) -> dict[str, Tensor | Weight] | None:
    """Each weight under PyTorch's name, in its order. None if a computed piece holds several."""
    pieces, found, start = _pieces(packed), {}, 0
    for layer, side, name, shape in op._shapes(x.example[2]):
        piece, place = pieces[0], (layer, side, list(_NAMES).index(name))
        if piece.weight is None and piece.example != shape:
            return None
        part = Weight(piece.weight.stored, shape, start) if piece.weight else piece
        found[place] = f"{_NAMES[name]}_l{layer}{'_reverse' * side}", part
        if (start := start + math.prod(shape)) >= math.prod(piece.example):
            if start > math.prod(piece.example):
                return None
            pieces, start = pieces[1:], 0
    return dict(found[place] for place in sorted(found))


@rule("RNN")
def rnn(b: Translator, op: Any, x: Tensor, packed: Tensor, *rest: Tensor) -> Any:
    if not x.is_float:
        raise Refusal("its data must be floats")
    states, parts = rest[: op.state_count], _unpacked(op, x, packed)
    lengths = rest[-1] if op.use_sequence_length and not refuses("sequence-length-on-cpu") else None
    if parts is None or op.lstm_state_clip_min is not None:
        return NotImplemented
    state = states if op.mode == "lstm" else states[0]
    rate = op.p if op.num_layers > 1 else 0.0
    weights = {name: each for name, each in parts.items() if isinstance(each, Weight)}
    if len(weights) < len(parts):  # Some are computed, as in weight dropout.
        if lengths is not None or any(each.shape != each.stored.array.shape for each in weights.values()):
            return NotImplemented
        listed = [Code(each) if isinstance(each, Weight) else each for each in parts.values()]
        settings = {"num_layers": op.num_layers, "dropout": rate, "train": TRAINING}
        settings |= {"bidirectional": op.bidirectional, "batch_first": False}
        made = getattr(torch, op.mode)(x, state, listed, has_biases=True, **settings)
        return b.unpack(made, 1 + op.state_count)
    layer = make(
        f"nn.{_CLASSES[op.mode]}",
        input_size=x.example[2],
        hidden_size=op.state_size,
        num_layers=Default(op.num_layers, 1),
        **_nonlinearity(op.mode),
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


def as_standard_cell(b: Translator, call: Call) -> None:
    """Say a finished call of a cell again, as one layer. The first saying is then dropped as unused."""
    owner, mode = call.owner, call.owner.cell or ""
    given = [b.tensors.get(value) for _, value in call.arguments]
    stored = {_NAMES[name]: b.outline.stored.get(value) for name, value in owner.arrays.items()}
    weights = {name: Weight.whole(each) for name, each in stored.items() if each}
    tensors, results = [each for each in given if each is not None and each.rank == 2], call.results[1:]
    if not len(given) == len(tensors) == 1 + len(results) or len(weights) < len(stored):
        return
    x, *states = tensors
    sizes = {"input_size": x.example[1], "hidden_size": states[0].example[1]}
    layer = b.layer(
        make(f"nn.{_CLASSES[mode]}Cell", **sizes, **_nonlinearity(mode), dtype=dtype_of(x)), **weights
    )
    code = Code(layer)(x, tuple(states) if mode == "lstm" else states[0])
    statement = b.emit("unpack" if mode == "lstm" else "assign", code, *map(Local, "hc"[: len(results)]))
    for value, local in zip(results, statement.targets):
        b.bind(value, b.tensor(Code(local), b.tensors[value].example, x.numpy_dtype))
