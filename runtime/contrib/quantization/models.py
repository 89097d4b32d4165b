"""Quantizing a symbol with its parameters."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...core.devices import CPU, Context
from ...core.errors import BadArgument, KindMismatch
from ...core.ir.dtypes import FLOAT32
from ...core.ir.graph import Graph
from ...core.ops.quantize import QuantizeV2
from ...frontend.array import Array
from ...frontend.namespace import ND
from ...symbol import Symbol
from .batches import Samples, observe
from .calibration import EntropyCollector, MinMaxCollector
from .planning import Plan, Settings, for_inference, has_regions
from .rewriting import WEIGHT_SUFFIXES, Quantizer, awaited_ranges, calibrated

Arrays = dict[str, Array]
Params = Mapping[str, Array]
Names = Sequence[str] | None
Quantized = tuple[Symbol, Arrays, Arrays]


def _uncalibrated(sym: Symbol, params: Params, settings: Settings) -> tuple[Graph, Symbol]:
    """The float graph whose values are to be measured, and the quantized symbol."""
    if not isinstance(sym, Symbol):
        raise KindMismatch(f"a Symbol is quantized here, not a {type(sym).__name__}")
    settings = replace(settings, fuses=settings.fuses or has_regions(sym._graph))
    graph = for_inference(sym._graph)
    plan = Plan(graph, {name for name, array in params.items() if array.dtype == FLOAT32}, settings)
    return graph, sym._from_values(Quantizer(plan, settings).outputs)


def _parameters(qsym: Symbol, arg_params: Params, aux_params: Params) -> tuple[Arrays, Arrays]:
    """Those that `qsym` reads, with the weights that it takes as int8."""
    arrays, names = {**arg_params, **aux_params}, set(qsym.list_inputs())
    for name, array in arg_params.items():
        if name + WEIGHT_SUFFIXES[0] in names:
            parts = ND.apply(QuantizeV2(), array.as_nd_ndarray())
            arrays |= {name + end: array._namespace.wrap(x._handle) for end, x in zip(WEIGHT_SUFFIXES, parts)}
    args, aux = qsym.list_arguments(), qsym.list_auxiliary_states()
    return {x: arrays[x] for x in args if x in arrays}, {x: arrays[x] for x in aux if x in arrays}


def _collector_for(qsym: Symbol, calib_mode: str, own: object) -> Any:
    if calib_mode == "none":
        return None
    built_in = {"naive": MinMaxCollector, "entropy": EntropyCollector}.get(calib_mode)
    if built_in is None and own is None:
        raise BadArgument(f"calib_mode={calib_mode!r} needs a LayerOutputCollector", argument="calib_mode")
    collector: Any = built_in() if built_in else own  # A user's need not derive from ours.
    # 1.x has it in the singular.
    collector.include_layers = collector.include_layer = awaited_ranges(qsym._graph)
    return collector


def quantize(
    sym: Symbol,
    arg_params: Params,
    aux_params: Params,
    inputs: Sequence[str],
    settings: Settings,
    samples: Samples | None,
    device: Context,
    own_collector: object = None,
    logger: logging.Logger | None = None,
) -> Quantized:
    """All the steps. Each batch of `samples` feeds the variables `inputs`."""
    params = {**arg_params, **aux_params}
    graph, qsym = _uncalibrated(sym, params, settings)
    if (collector := _collector_for(qsym, settings.calib_mode, own_collector)) is not None:
        if samples is None:
            raise BadArgument(f"calib_mode={settings.calib_mode!r} needs calib_data", argument="calib_data")
        observe(graph, params, inputs, samples, collector, device)
    return calib_graph(qsym, arg_params, aux_params, collector, settings.calib_mode, logger=logger)


def quantize_graph(
    sym: Symbol,
    arg_params: Params,
    aux_params: Params,
    ctx: Context = CPU,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    LayerOutputCollector: object = None,
    logger: logging.Logger | None = None,
    device: Context | None = None,
) -> tuple[Symbol, Arrays, Arrays, Any]:
    """What `quantize_model` gives before it calibrates, and a collector. Nothing runs, on any device.

    Run `sym` with `collector.collect` as its monitor or op hook, and then call `calib_graph`.
    """
    choices = calib_mode, quantized_dtype, quantize_mode, quantize_granularity
    settings = Settings(*choices, excluded_sym_names or (), excluded_op_names or ())
    qsym = _uncalibrated(sym, {**arg_params, **aux_params}, settings)[1]
    collector = _collector_for(qsym, calib_mode, LayerOutputCollector)
    return qsym, *_parameters(qsym, arg_params, aux_params), collector


def calib_graph(
    qsym: Symbol,
    arg_params: Params,
    aux_params: Params,
    collector: Any,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    logger: logging.Logger | None = None,
) -> Quantized:
    """Write the ranges that `collector` found into `qsym`. `quantize_graph` made both, and chose dtypes."""
    if calib_mode != "none":
        ranges = collector.post_collect() if hasattr(collector, "post_collect") else collector.min_max_dict
        if not ranges and awaited_ranges(qsym._graph):
            raise BadArgument("the collector has seen no values: run the float model with it first")
        qsym = qsym._from_values(calibrated(qsym._graph, ranges))
        if logger:
            logger.info("Calibrated %d ranges (%s)", len(ranges), calib_mode)
    return qsym, *_parameters(qsym, arg_params, aux_params)


def quantize_model(
    sym: Symbol,
    arg_params: Params,
    aux_params: Params,
    data_names: Names = ("data",),
    label_names: Names = ("softmax_label",),
    ctx: Context = CPU,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str = "entropy",
    calib_data: Iterable[object] | None = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "tensor-wise",
    logger: logging.Logger | None = None,
    *,
    num_calib_batches: int | None = None,
    device: Context | None = None,
) -> Quantized:
    """(symbol, arg_params, aux_params) in int8. Layers are fused if `sym` has been through a backend.

    `calib_mode` chooses ranges: "naive" the extremes in `calib_data`, "entropy" those that lose the least
    information, and "none" each batch's own when the model runs. Calibration runs on `ctx` or `device`, and
    stops after `num_calib_examples` or `num_calib_batches`. `quantized_dtype` is "int8", "uint8" or "auto".
    `quantize_mode="full"` also quantizes embeddings, and pooling that no int8 layer follows.
    `quantize_granularity="channel-wise"` scales each unit of a dense layer by itself.
    """
    choices = calib_mode, quantized_dtype, quantize_mode, quantize_granularity
    settings = Settings(*choices, excluded_sym_names or (), excluded_op_names or ())
    samples = None if calib_data is None else Samples(calib_data, num_calib_examples, num_calib_batches)
    inputs = [*(data_names or ()), *(label_names or ())]
    return quantize(sym, arg_params, aux_params, inputs, settings, samples, device or ctx, logger=logger)


def quantize_model_mkldnn(sym: Symbol, *arguments: Any, **options: Any) -> Quantized:
    """`quantize_model`, with each layer fused with its batch norm and rectifier."""
    if not isinstance(sym, Symbol):
        raise KindMismatch(f"a Symbol is quantized here, not a {type(sym).__name__}")
    return quantize_model(sym.get_backend_symbol("fuse"), *arguments, **options)


quantize_model_onednn = quantize_model_mkldnn
