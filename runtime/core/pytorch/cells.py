"""Recognizing one step of a recurrent cell, and replacing its ops by `nn.LSTMCell` or the like."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from .code import Code, Local
from .members import Layer, Weight, make
from .outline import Call
from .rules.network import dtype_of
from .rules.recurrent import CLASSES, WEIGHT_NAMES, nonlinearity
from .tensors import Tensor
from .translator import Translator

_SUMS, _PRODUCTS = ("elemwise_add", "broadcast_add"), ("elemwise_mul", "broadcast_mul")
Pair = tuple[Tensor, Tensor]


def _step(
    b: Translator, mode: str, x: Tensor, states: Sequence[Tensor], weights: Mapping[str, Weight]
) -> tuple[Layer, list[Tensor]]:
    sizes = {"input_size": x.example[1], "hidden_size": states[0].example[1]}
    layer = b.layer(
        make(f"nn.{CLASSES[mode]}Cell", **sizes, **nonlinearity(mode), dtype=dtype_of(x)), **weights
    )
    code = Code(layer)(x, tuple(states) if mode == "lstm" else states[0])
    targets = b.emit("unpack" if mode == "lstm" else "assign", code, *map(Local, "hc"[: len(states)])).targets
    return layer, [b.tensor(Code(each), states[0].example, x.numpy_dtype) for each in targets]


def as_standard_cell(b: Translator, call: Call) -> None:
    """For a finished call of one of Gluon's cells."""
    given = [b.tensors.get(value) for _, value in call.arguments]
    stored = {WEIGHT_NAMES[name]: b.outline.stored.get(value) for name, value in call.owner.arrays.items()}
    weights = {name: Weight.whole(each) for name, each in stored.items() if each}
    tensors, results = [each for each in given if each is not None and each.rank == 2], call.results[1:]
    if len(given) == len(tensors) == 1 + len(results) and len(weights) == len(stored):
        for value, tensor in zip(
            results, _step(b, call.owner.cell or "", tensors[0], tensors[1:], weights)[1]
        ):
            b.bind(value, tensor)


def as_unrolled_cell(b: Translator, out: Tensor) -> Tensor:
    """For a file, where a cell is only arithmetic. `out` itself, unless it ends an LSTM's or a GRU's."""
    for mode, given, recurrent, memory in itertools.chain(_lstm_steps(out), _gru_steps(out)):
        (x, *own), (hidden, *others) = (
            _operands(each, "FullyConnected") or [out] for each in (given, recurrent)
        )
        names = "weight_ih", "bias_ih", "weight_hh", "bias_hh"
        weights = {name: each.weight for name, each in zip(names, (*own, *others)) if each.weight}
        states = [hidden, *memory[:1]]
        if len(weights) == len(names) and x.rank == 2 and all(each.example == out.example for each in states):
            layer, (new, *rest) = _step(b, mode, x, states, weights)
            layer.label = weights["weight_ih"].stored.name.removesuffix("weight").removesuffix("i2h_") or mode
            for value, tensor in list(b.tensors.maps[0].items()) if rest else ():
                if tensor is memory[1]:
                    b.bind(value, rest[0])
            return new
    return out


def _operands(x: Tensor, *names: str) -> Sequence[Tensor]:
    """Those of the op that made `x`, if it has one of these names."""
    op, inputs = x.made_by or (None, ())
    return inputs if op and (op.name in names or getattr(op, "act_type", None) in names) else ()


def _pairs(x: Tensor, names: Sequence[str]) -> Iterator[Pair]:
    """The two operands of a sum or a product, in both orders."""
    return itertools.permutations(_operands(x, *names), 2)


def _under(x: Tensor, function: str) -> Tensor | None:
    return next(iter(_operands(x, function)), None)


def _whole(*parts: Tensor | None) -> Tensor | None:
    """The matrix whose columns were split into just these."""
    sources = set()
    for place, part in enumerate(parts):
        if part is None or not part.made_by or (part.place, part.rank) != (place, 2):
            return None
        op, (source, *_) = part.made_by[0], part.made_by[1] or [part]
        if (op.name, op.output_count) != ("SliceChannel", len(parts)) or op.given.get("axis", 1) not in (
            1,
            -1,
        ):
            return None
        sources.add(source)
    return sources.pop() if len(sources) == 1 else None


def _lstm_steps(out: Tensor) -> Iterator[tuple[str, Tensor, Tensor, Sequence[Tensor]]]:
    """Each reading of `out` as an LSTM's output: both projections, and the memory before and after."""
    for emit, shown in _pairs(out, _PRODUCTS):
        if (memory := _under(shown, "tanh")) is None:
            continue
        for kept, added in _pairs(memory, _SUMS):
            for (forget, old), (admit, candidate) in itertools.product(
                _pairs(kept, _PRODUCTS), _pairs(added, _PRODUCTS)
            ):
                gates = zip((admit, forget, candidate, emit), ("sigmoid", "sigmoid", "tanh", "sigmoid"))
                if (total := _whole(*itertools.starmap(_under, gates))) is not None:
                    yield from (("lstm", *pair, (old, memory)) for pair in _pairs(total, _SUMS))


def _gru_steps(out: Tensor) -> Iterator[tuple[str, Tensor, Tensor, Sequence[Tensor]]]:
    for fresh, kept in _pairs(out, _SUMS):
        for (rest, candidate), (update, old) in itertools.product(
            _pairs(fresh, _PRODUCTS), _pairs(kept, _PRODUCTS)
        ):
            is_rest = (
                _under(rest, "_rminus_scalar") is update
                and rest.made_by
                and rest.made_by[0].given["scalar"] == 1
            )
            total, updating = _under(candidate, "tanh"), _under(update, "sigmoid")
            if not is_rest or total is None or updating is None:
                continue
            for new, gated in _pairs(total, _SUMS):
                for reset, earlier in _pairs(gated, _PRODUCTS):
                    resetting = _under(reset, "sigmoid")
                    for r, z in itertools.product(
                        () if resetting is None else _pairs(resetting, _SUMS), _pairs(updating, _SUMS)
                    ):
                        given, recurrent = _whole(r[0], z[0], new), _whole(r[1], z[1], earlier)
                        if (
                            given is not None
                            and recurrent is not None
                            and _under(recurrent, "FullyConnected") is old
                        ):
                            yield "gru", given, recurrent, ()
