"""Recurrent layers that `torch.nn`'s cannot stand for alone."""

import torch
import torch.nn.functional as F
from torch import nn


def run_packed(
    rnn: nn.Module, x: torch.Tensor, lengths: torch.Tensor, state: torch.Tensor | tuple | None = None
) -> tuple:
    """Run a recurrent layer up to each length. The outputs past it are zeros."""
    lengths = lengths.long().clamp(max=len(x))
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths.clamp(min=1).cpu(), enforce_sorted=False)
    out, last = rnn(packed, state)
    # An empty sequence cannot be packed, so it took one step, which is undone here.
    is_empty = (lengths < 1).unsqueeze(1)
    out = nn.utils.rnn.pad_packed_sequence(out, total_length=len(x))[0].masked_fill(is_empty, 0)
    if isinstance(last, tuple):
        return out, tuple(torch.where(is_empty, *pair) for pair in zip(state or (0, 0), last, strict=True))
    return out, torch.where(is_empty, 0 if state is None else state, last)


def split_rnn_weights(
    flat: torch.Tensor,
    input_size: int,
    *,
    mode: str,
    state_size: int,
    num_layers: int = 1,
    bidirectional: bool = False,
    projection_size: int | None = None,
) -> list[torch.Tensor]:
    """MXNet's flat parameters, which end with all biases, in PyTorch's order."""
    rows = {"lstm": 4, "gru": 3}.get(mode, 1) * state_size
    sides, width = 1 + bidirectional, projection_size or state_size
    start, weights = 0, []
    for cell, biases in enumerate(flat[-num_layers * sides * 2 * rows :].reshape(-1, 2, rows)):
        shapes = [(rows, input_size if cell < sides else sides * width), (rows, width)]
        matrices = []
        for height, columns in shapes + [(width, state_size)] * bool(projection_size):
            matrices.append(flat[start : start + height * columns].reshape(height, columns))
            start += height * columns
        weights += [*matrices[:2], *biases, *matrices[2:]]
    return weights


def rnn_step(
    x: torch.Tensor, states: list, weights: list, mode: str, clip: tuple | None, clip_nan: bool
) -> list[torch.Tensor]:
    """One cell's next states. `clip` bounds an LSTM's cell state."""
    if mode != "lstm":
        return [getattr(torch, f"{mode}_cell")(x, states[0], *weights)]
    w_ih, w_hh, b_ih, b_hh, *projection = weights
    admit, forget, candidate, emit = (F.linear(x, w_ih, b_ih) + F.linear(states[0], w_hh, b_hh)).chunk(4, 1)
    c = forget.sigmoid() * states[1] + admit.sigmoid() * candidate.tanh()
    if clip:
        c = (c.nan_to_num(clip[0]) if clip_nan else c).clamp(*clip)
    h = emit.sigmoid() * c.tanh()
    return [F.linear(h, *projection) if projection else h, c]


def run_stepwise(
    x: torch.Tensor,
    states: list[torch.Tensor],
    weights: list[torch.Tensor],
    mode: str,
    training: bool,
    dropout: float = 0.0,
    bidirectional: bool = False,
    lengths: torch.Tensor | None = None,
    clip: tuple[float, float] | None = None,
    clip_nan: bool = False,
) -> tuple[torch.Tensor, ...]:
    """Stacked recurrent layers over (time, batch, features), one step at a time.

    `weights` are in PyTorch's order. Gives the outputs, and then each last state.
    """
    sides, count, finals = 1 + bidirectional, len(weights) // len(states[0]), []
    for first in range(0, len(states[0]), sides):
        steps, outputs = (F.dropout(x, dropout, training) if first else x).unbind(), []
        for cell in range(first, first + sides):
            state, own = [each[cell] for each in states], weights[cell * count : (cell + 1) * count]
            out = list(steps)
            for time in range(len(steps))[:: 1 if cell == first else -1]:
                new = rnn_step(steps[time], state, own, mode, clip, clip_nan)
                out[time] = new[0]
                if lengths is not None:
                    live = lengths.unsqueeze(1) > time
                    out[time] = torch.where(live, new[0], 0)
                    new = [torch.where(live, *pair) for pair in zip(new, state, strict=True)]
                state = new
            outputs.append(torch.stack(out))
            finals.append(state)
        x = torch.cat(outputs, dim=2)
    return x, *map(torch.stack, zip(*finals, strict=True))
