"""Converting a finished model to mixed precision."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from ..context import cpu, gpu, num_gpus
from ..core.devices import Context
from ..core.errors import BadArgument, KindMismatch
from ..core.execute.autocast import Autocast, Condition, Precision
from ..core.ir.dtypes import FLOAT32, code_of, is_half
from ..core.ir.graph import Graph, Node, Value, Variable
from ..core.ir.op import Op
from ..core.ops.custom import Opaque
from ..core.ops.precision import FloatCast
from ..core.shapes.declarations import Declaration, as_declared
from ..core.shapes.scope import solve
from ..core.shapes.solver import Solver
from ..frontend.array import Array
from ..gluon.hybrid_block import HybridBlock
from ..gluon.symbol_block import SymbolBlock
from ..gluon.symbol_round_trip import as_model, block_of
from ..module.bucketing_module import BucketingModule
from ..symbol import Symbol
from ..symbol.dtype_scope import DtypeScope

__all__ = ["convert_bucketing_module", "convert_hybrid_block", "convert_model", "convert_symbol"]

Names = Iterable[str] | None
Arrays = dict[str, Array]


def _with_casts(graph: Graph, rules: Autocast, excluded: Collection[str]) -> list[Value]:
    scope = solve(graph, {}, DtypeScope(solver=Solver(check_dtypes=False)))
    known = {value: Declaration(dtype=scope.types[value].dtype.value or FLOAT32) for value in graph.inputs}
    # An input that nothing decides is taken for float32. If it is an integer, the casts let it through.
    scope = DtypeScope(None, lambda node: known[Value(node)], Solver(check_dtypes=False))
    made: dict[tuple[Op, tuple[Value, ...]], Sequence[Value]] = {}

    def dtype_of(value: Value) -> np.dtype | None:
        scope.include([value])
        return scope.types[value].dtype.value

    def cast(op: Op, values: Sequence[Value]) -> Sequence[Value]:
        if (key := (op, tuple(values))) not in made:
            name = f"{values[0].name}_{op.name}_{op.given.get('dtype', len(made))}"
            made[key] = Node(op, values, name, site=values[0].node.site, frame=values[0].node.frame).outputs
        return made[key]

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        is_closed = node.name in excluded or node.op.subgraphs or isinstance(node.op, Opaque)
        operands = rules.cast_inputs(node.op, inputs, dtype_of, cast, Precision.SINGLE if is_closed else None)
        return node.copy(inputs=operands).outputs

    def as_output(value: Value) -> Value:
        is_narrow = (dtype := dtype_of(value)) is not None and is_half(dtype)
        return cast(FloatCast(dtype=FLOAT32), [value])[0] if is_narrow else value

    twins = graph.rewrite(change)
    return [as_output(twins[value]) for value in graph.outputs]


def _with_stored_casts(graph: Graph, target: np.dtype, data_names: Collection[str] | None) -> list[Value]:
    """Declare as `target` each parameter that is only ever cast to it, and drop those casts."""
    cast, stored = FloatCast(dtype=target), {}
    for value in graph.inputs:
        users = graph.uses.get(value, [])
        if value in graph.outputs or any(user.op != cast for user in users):
            continue
        layers = [layer for user in users for layer in graph.uses.get(Value(user), [])]
        is_first_input = any(layer.inputs[0].node in users for layer in layers)
        if not (is_first_input if data_names is None else value.name in data_names):
            stored[value] = Value(
                value.node.copy(Variable(shape=as_declared(value.node).shape, dtype=target))
            )
            stored[value].node.attrs["__dtype__"] = str(code_of(target))
    twins = graph.rewrite(lambda node, inputs: inputs if stored.keys() & node.inputs else None, stored)
    return [twins[value] for value in graph.outputs]


def convert_symbol(
    sym: Symbol,
    target_dtype: object = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Iterable[Condition] | None = None,
    excluded_sym_names: Names = None,
    data_names: Names = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """`sym` with casts before its ops, and float32 outputs. The dtype and the lists are as for `init`.

    The nodes in `excluded_sym_names` run in float32. With `cast_optional_params`, the variables other than
    `data_names` that are only used in `target_dtype` are declared as that.
    """
    if not isinstance(sym, Symbol):
        raise KindMismatch(f"AMP converts a Symbol here, not a {type(sym).__name__}")
    if isinstance(excluded_sym_names, str):
        raise BadArgument("excluded_sym_names must be a list of names", argument="excluded_sym_names")
    rules = Autocast(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    outputs = _with_casts(sym._graph, rules, set(excluded_sym_names or ()))
    if cast_optional_params:
        outputs = _with_stored_casts(
            Graph(outputs), rules.target, None if data_names is None else set(data_names)
        )
    return sym._from_values(outputs)


def _as_declared(symbol: Symbol, arrays: Mapping[str, Array]) -> Arrays:
    declared = {value.name: as_declared(value.node).dtype for value in symbol._graph.inputs}
    return {
        name: array if declared.get(name) is None else array.astype(declared[name], copy=False)
        for name, array in arrays.items()
    }


def convert_model(
    sym: Symbol,
    arg_params: Mapping[str, Array],
    aux_params: Mapping[str, Array],
    target_dtype: object = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Iterable[Condition] | None = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, Arrays, Arrays]:
    """(symbol, arg_params, aux_params) in mixed precision. The options are those of `convert_symbol`."""
    data_names = isinstance(sym, Symbol) and sym.list_inputs() or []
    data_names = [name for name in data_names if name not in arg_params and name not in aux_params]
    lists = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_symbol(sym, target_dtype, *lists, data_names, cast_optional_params)
    return converted, _as_declared(converted, arg_params), _as_declared(converted, aux_params)


def convert_hybrid_block(
    block: HybridBlock,
    target_dtype: object = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Iterable[Condition] | None = None,
    excluded_sym_names: Names = None,
    ctx: Context | None = None,
    cast_optional_params: bool = False,
    device: Context | None = None,
) -> SymbolBlock:
    """A mixed-precision copy of `block`, which is hybridized and has run. See `convert_symbol`.

    Its parameters are on `ctx` or `device`: by default the first GPU, or the CPU if there is none.
    """
    model = as_model(block)
    lists = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_model(model.symbol, model.args, model.aux, target_dtype, *lists, cast_optional_params)
    return block_of(model.with_parts(*converted), ctx or device or (gpu() if num_gpus() else cpu()))


def convert_bucketing_module(
    bucketing_mod: BucketingModule,
    target_dtype: object = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Iterable[Condition] | None = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> BucketingModule:
    """A mixed-precision copy of a module that has parameters; it still needs `bind`. See `convert_symbol`."""
    if not isinstance(bucketing_mod, BucketingModule):
        raise KindMismatch(f"AMP converts a BucketingModule here, not a {type(bucketing_mod).__name__}")
    source, parameters = bucketing_mod, bucketing_mod.get_params()
    lists = target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names

    def sym_gen(key: object) -> tuple[Symbol, list[str], list[str]]:
        plain = source._make(key)
        inputs = [*plain.data_names, *plain.label_names, *plain._state_names]
        symbol = convert_symbol(plain.symbol, target_dtype, *lists, inputs, cast_optional_params)
        return symbol, plain.data_names, plain.label_names

    default = source._default
    options = {"fixed_param_names": default._fixed_names, "state_names": default._state_names}
    module = BucketingModule(
        sym_gen, source._default_bucket_key, source.logger, default._context, default._loads, **options
    )
    args, aux = (_as_declared(module.symbol, group) for group in parameters)
    module._default._unbound, module._default.params_initialized = (args, aux), True
    return module
