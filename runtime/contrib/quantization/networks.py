"""Quantizing a Gluon block."""

from __future__ import annotations

import inspect
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ... import ndarray
from ...core.compat.dialect import dialect
from ...core.devices import CPU, Context
from ...core.errors import BadArgument, KindMismatch
from ...core.grad_mode import grad_mode
from ...frontend.array import Array
from ...frontend.facade import Facade
from ...frontend.namespace import default_arrays
from ...gluon.hybrid_block import HybridBlock
from ...gluon.symbol_block import SymbolBlock
from ...gluon.symbol_round_trip import as_model, block_of
from ...io.batches import InputShapes
from .batches import Samples
from .models import Names, quantize
from .planning import Settings


def _zeros(description: Any, device: Context) -> Array:
    """`description` is a DataDesc, a (name, shape) pair or a shape."""
    shape = description[1] if isinstance(description[0], str) else description
    zeros = ndarray.zeros(shape, device, dtype=getattr(description, "dtype", None))
    return default_arrays().wrap(zeros._handle)


def _trace(network: HybridBlock, arrays: Sequence[Facade], counts: Iterable[int]) -> None:
    """Run it on the first of `arrays`, trying each of `counts`: what a batch holds beyond those is labels."""
    *fewer, most = counts
    network.hybridize()
    with grad_mode.using(taping=False, training=False):
        for count in fewer:
            try:
                network(*arrays[:count])
                return
            except TypeError:
                continue
        network(*arrays[:most])


def quantize_net_v2(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    exclude_layers: Names = None,
    exclude_layers_match: Names = None,
    exclude_operators: Names = None,
    calib_data: Iterable[object] | None = None,
    data_shapes: InputShapes | Sequence[Sequence[int]] | None = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Context = CPU,
    LayerOutputCollector: object = None,
    logger: logging.Logger | None = None,
    *,
    num_calib_batches: int | None = None,
    device: Context | None = None,
) -> SymbolBlock:
    """An int8 copy of `network`, with fused layers. See `quantize_model` for the choices.

    Layers are excluded by name, by part of a name (in 2.0, by a regular expression) or by operator.
    `network` is hybridized and traced on zeros of `data_shapes`, or else on a batch of `calib_data`.
    With `calib_mode="custom"`, `LayerOutputCollector` chooses the ranges.
    """
    if not isinstance(network, HybridBlock):
        raise KindMismatch(f"only a HybridBlock can be quantized, not a {type(network).__name__}")
    choices, device = (calib_mode, quantized_dtype, quantize_mode, quantize_granularity), device or ctx
    settings = Settings(
        *choices, exclude_layers or (), exclude_operators or (), exclude_layers_match or (), True
    )
    samples = None if calib_data is None else Samples(calib_data, num_calib_examples, num_calib_batches)
    latest, given = network._latest(), network._given_graph
    if data_shapes:
        _trace(network, [_zeros(each, device) for each in data_shapes], [len(data_shapes)])
    elif samples and not given:
        batches: Iterator[list[Facade]] = iter(samples)
        first = next(batches)
        samples = replace(samples, source=itertools.chain([first], batches))
        count = len(latest[0].inputs) if latest else len(getattr(calib_data, "provide_data", None) or ())
        arrays = [each._namespace.wrap(each.as_nd_ndarray().as_in_context(device)._handle) for each in first]
        _trace(network, arrays, [count] if count else range(1, len(first) + 1))
    elif not (latest or given):
        raise BadArgument("to trace the network, give calib_data or data_shapes", argument="data_shapes")
    model = as_model(network)
    parts = model.symbol, model.args, model.aux, model.inputs
    return block_of(
        model.with_parts(*quantize(*parts, settings, samples, device, LayerOutputCollector, logger)), device
    )


def quantize_net(network: HybridBlock, *arguments: Any, **options: Any) -> SymbolBlock:
    """`quantize_net_v2`. By position, 1.x takes no granularity or collector, and 2.0 counts batches."""
    names = [name for name in inspect.signature(quantize_net_v2).parameters if name != "network"]
    if dialect.gluon2:
        names[names.index("num_calib_examples")] = "num_calib_batches"
    else:
        names = [name for name in names if name not in ("quantize_granularity", "LayerOutputCollector")]
    return quantize_net_v2(network, **dict(zip(names, arguments)), **options)
