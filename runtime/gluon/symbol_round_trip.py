"""Converting a block to a Symbol with its arrays and back, for tools that rewrite a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .. import symbol as symbols
from ..core.devices import Context
from ..core.errors import KindMismatch
from ..frontend.array import Array
from .hybrid_block import HybridBlock
from .private_names import Format
from .symbol_block import SymbolBlock


@dataclass(frozen=True)
class Model:
    """A block's graph and weights. `inputs` are in argument order; `out_format` is how results are nested."""

    symbol: symbols.Symbol
    args: dict[str, Array]
    aux: dict[str, Array]
    inputs: list[str]
    out_format: Format

    def with_parts(self, symbol: symbols.Symbol, args: dict[str, Array], aux: dict[str, Array]) -> Model:
        return replace(self, symbol=symbol, args=args, aux=aux)


def as_model(block: HybridBlock) -> Model:
    """The graph of the latest call of `block`."""
    if not isinstance(block, HybridBlock):
        raise KindMismatch(f"only a HybridBlock has a graph to convert, and this is a {type(block).__name__}")
    symbol, arrays = block.export(None)
    args, aux = ({key[4:]: x for key, x in arrays.items() if key[:3] == kind} for kind in ("arg", "aux"))
    latest, given = block._latest(), block._given_graph
    inputs = [value.name for value in latest[0].inputs] if latest else list(given.inputs if given else ())
    assert block._out_format is not None  # Tracing or loading the graph has set it.
    return Model(symbol, args, aux, inputs, block._out_format)


def block_of(model: Model, device: Context) -> SymbolBlock:
    """It shares nothing with the block that the model came from. Its parameters are on `device`."""
    symbol = symbols.load_json(model.symbol.tojson(remove_amp_cast=False))
    block, arrays = SymbolBlock(symbol, list(map(symbols.var, model.inputs))), model.args | model.aux
    block._out_format = model.out_format
    for name, param in block._params.items():
        param._load_init(arrays[name], device, cast_dtype=True, dtype_source="saved")
    return block
