"""Checkpoints that hold an array for each gate, so that fused and unfused cells can both load them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from .. import model, symbol
from ..core.formats.files import PathLike
from ..frontend.array import Array
from ..symbol import Symbol
from .base import Arrays, BaseRNNCell, SymbolSeries
from .wrappers import SequentialRNNCell

Cells: TypeAlias = BaseRNNCell | Sequence[BaseRNNCell]


def _as_one(cells: Cells) -> BaseRNNCell:
    return cells if isinstance(cells, BaseRNNCell) else SequentialRNNCell(None, *cells)


def save_rnn_checkpoint(
    cells: Cells,
    prefix: PathLike,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, Array],
    aux_params: Mapping[str, Array],
) -> None:
    model.save_checkpoint(prefix, epoch, symbol, _as_one(cells).unpack_weights(arg_params), aux_params)


def load_rnn_checkpoint(cells: Cells, prefix: PathLike, epoch: int) -> tuple[Symbol, Arrays, Arrays]:
    graph, arguments, auxiliary = model.load_checkpoint(prefix, epoch)
    return graph, _as_one(cells).pack_weights(arguments), auxiliary


def do_rnn_checkpoint(cells: Cells, prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """An `epoch_end_callback` that saves every `period` epochs."""

    def callback(iter_no: int, sym: Symbol | None = None, arg: Any = None, aux: Any = None) -> None:
        if (iter_no + 1) % max(1, int(period)) == 0:
            save_rnn_checkpoint(cells, prefix, iter_no + 1, sym, arg, aux)

    return callback


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: SymbolSeries | None = None,
    begin_state: SymbolSeries | None = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> tuple[Any, list[Symbol]]:
    """The older spelling of `cell.unroll`. Without `inputs`, each step reads a variable of its own."""
    if inputs is None:
        inputs = [symbol.var(f"{input_prefix}t{step}_data") for step in range(length)]
    return cell.unroll(length, inputs, begin_state, layout)
