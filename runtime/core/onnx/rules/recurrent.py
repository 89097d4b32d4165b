"""The fused recurrent op: one ONNX layer for each of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...export.refusals import Refusal
from ...ir.functional import Operand
from ...ops.recurrent import RNN
from ...record.policy import refuses
from ..terms import FLOAT64, INT32, INT64, Term
from ..translator import Translator
from .table import rule

# ONNX's op, and its order of our gates.
_CELLS = {
    "rnn_relu": ("RNN", [0]),
    "rnn_tanh": ("RNN", [0]),
    "gru": ("GRU", [1, 0, 2]),
    "lstm": ("LSTM", [0, 3, 1, 2]),
}


@rule("RNN")
def rnn(b: Translator, op: RNN, x: Term, parameters: Term, *rest: Term) -> list[Term]:
    if not x.is_float:
        raise Refusal("its data must be floats")
    sides, states = op._directions, rest[: op.state_count]
    has_lengths = op.use_sequence_length and not refuses("sequence-length-on-cpu")
    is_plain = not op.projection_size and op.lstm_state_clip_min is None and x.dtype != FLOAT64
    # Of constant parameters, the parts are computed now.
    weights, finals, steps = op.unpacked(b.F.wrap([parameters])[0], x.shape[2]), [], x.shape[0]
    for layer in range(op.num_layers):
        own = [weights[layer, side] for side in range(sides)]
        starts = [state.cut(0, layer * sides, (layer + 1) * sides) for state in states]
        lengths = rest[-1] if has_lengths else None
        if is_plain:
            out, *last = _layer(b, op, x, own, starts, lengths)
        else:
            swept = [_sweep(b, op, x, own[side], side, states, layer, lengths) for side in range(sides)]
            out, *last = (b.stack(parts, 0 if index else 1) for index, parts in enumerate(zip(*swept)))
        shape = [steps, x.shape[1], sides * op._width]
        x = (out.squeeze(1) if sides == 1 else b.Reshape(out.transpose([0, 2, 1, 3]), [0, 0, -1])).shaped(
            shape
        )
        finals.append(last)
    return [x, *(b.Concat(*parts, axis=0) for parts in zip(*finals))][: op.output_count]


def _layer(
    b: Translator,
    op: RNN,
    x: Term,
    weights: Sequence[Mapping[str, Operand]],
    starts: list[Term],
    lengths: Term | None,
) -> list[Term]:
    (kind, order), F, size = _CELLS[op.mode], b.F, op.state_size

    def joined(*names: str) -> Term:
        sides = [[own[name] for name in names] for own in weights]
        gates = [[part[i * size : (i + 1) * size] for part in side for i in order] for side in sides]
        stacked: Term = F.stack(*(F.concat(*side, dim=0) for side in gates)).handle
        return stacked

    options: dict[str, object] = {
        "hidden_size": size,
        "direction": "bidirectional" if op.bidirectional else "forward",
    }
    if kind == "GRU":
        options["linear_before_reset"] = 1
    elif op.mode == "rnn_relu":
        options["activations"] = ["Relu"] * op._directions
    arrays = joined("i2h_weight"), joined("h2h_weight"), joined("i2h_bias", "h2h_bias")
    ends = None if lengths is None else lengths.astype(INT64).clip(0, x.shape[0]).astype(INT32)
    out, *last = b.emit_all(kind, [x.dtype] * (1 + len(starts)), x, *arrays, ends, *starts, **options)
    if ends is not None:  # An empty sequence keeps its state.
        last = [b.Where((ends > 0).unsqueeze(1), *pair) for pair in zip(last, starts)]
    return [out, *last]


def _sweep(
    b: Translator,
    op: RNN,
    x: Term,
    own: dict[str, Operand],
    side: int,
    states: Sequence[Term],
    layer: int,
    lengths: Term | None,
) -> list[Term]:
    """A loop over the op's own cell, for what ONNX's layers lack: projection, clipping and float64."""
    F, steps, rows = b.F, x.shape[0], own["h2h_weight"].shape[0]
    before = [each[layer * op._directions + side].handle for each in F.wrap(states)]
    given = F.FullyConnected(*F.wrap([x]), own["i2h_weight"], own["i2h_bias"], num_hidden=rows, flatten=False)

    def body(count: Term, *old: Term) -> list[Term]:
        step = (steps - 1) - count if side else count
        (now,) = F.wrap([given.handle.at(0, step).shaped(given.shape[1:])])
        new = [each.handle for each in op.step(F, now, F.wrap(old), own)]
        out = new[0]
        if lengths is not None:
            live = (lengths.astype(INT64) > step).unsqueeze(1)
            out, new = b.Where(live, out, 0), [b.Where(live, *pair) for pair in zip(new, old)]
        return [term.shaped(like.shape) for term, like in zip([*new, out], [*old, old[0]])]

    *last, out = b.loop(steps, body, *before)
    return [out.at(0, (steps - 1) - b.arange(steps)) if side else out, *last]
