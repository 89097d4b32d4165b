"""SymbolBlock: a block made from a graph."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from ..core.compat.dialect import dialect
from ..core.errors import AssertedArgument, BadArgument, CheckpointMismatch, suggestion
from ..core.formats.files import PathLike
from ..core.ir.dtypes import as_dtype, is_half
from ..core.ir.graph import Value, Variable
from ..core.shapes.declarations import as_declared
from ..core.trace.pytrees import leaves_of
from ..frontend.control_flow import ungrouped
from ..frontend.facade import Facade, is_facade
from ..frontend.namespace import namespace_for
from ..frontend.type_aliases import Contexts, DTypeLike
from ..symbol import symbol as symbols
from ..symbol.inference import split_inputs
from .call_arguments import Args, Kwargs
from .hybrid_block import HybridBlock
from .loaded_graph import GivenGraph
from .parameter import Parameter
from .parameter_dict import ParameterDict
from .private_names import Format, Nested, _flatten

Symbols: TypeAlias = "Facade | Sequence[Symbols]"


class SymbolBlock(HybridBlock):
    """A block that runs a Symbol's graph. Every variable that is not an input becomes a parameter.

    Args:
        outputs: The Symbol to compute, or a list of them.
        inputs: The variable, or list of variables, that a call's arguments are given to.
        params: Parameters to share, matched with the variables by name.
    """

    _out_format: Format

    def __init__(
        self, outputs: Symbols, inputs: Symbols, params: Mapping[str, Parameter] | None = None
    ) -> None:
        super().__init__(prefix=None, params=None)
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            outputs = outputs[0]
        self._prefix, self._params, self._active = "", ParameterDict("", _by_variable_name(params)), True
        if isinstance(outputs, symbols.Symbol):
            outputs = outputs if len(outputs) == 1 else list(outputs)
        leaves, self._out_format = _flatten(outputs, "output")
        self._inputs = _names_of_inputs(inputs)
        self._in_format = _flatten([inputs] if is_facade(inputs) else inputs, "input")[1]
        heads = [each for each in leaves if isinstance(each, symbols.Symbol)]
        if not heads or len(heads) != len(leaves):
            raise BadArgument("the outputs of a SymbolBlock must be Symbols", argument="outputs")
        symbol = symbols.Group(heads)
        self._graph = symbol._graph
        self._is_numpy = heads[0]._namespace.numpy
        variables = {value.name: value for value in self._graph.inputs}
        names = [*symbol.list_arguments(), *symbol.list_auxiliary_states()]
        dtypes = dict(zip(names, _declared_dtypes(symbol)))
        names = [name for name in dict.fromkeys(names) if name not in self._inputs]
        shared_start = 0 if dialect.gluon2 else len(os.path.commonprefix(names))
        for name in names:
            self._reg_params[name[shared_start:]] = param = self._parameter(variables[name], dtypes[name])
            param._identity.attach(self._identity, name)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        if "_graph" not in saved:  # MXNet pickled it.
            inputs, symbol = saved["_cached_graph"]
            vars(self).update(_inputs=_names_of_inputs(inputs), _graph=symbol._graph, _active=True)
            vars(self).update(_is_numpy=symbol._namespace.numpy)
            for name, param in self._reg_params.items() if "_params" not in saved else ():
                self._params._params[name] = param

    @property
    def _given_graph(self) -> GivenGraph:  # type: ignore[override]
        symbol = namespace_for(True, self._is_numpy).facade._from_values(self._graph.outputs)
        return GivenGraph(symbol, self._inputs, self._params, self._out_format)

    def _check_unused_inputs(self, unfed: Sequence[str]) -> None:
        """An unused input is allowed. Beside a variable that has no values, it is that one misspelled."""
        variables = [value.name for value in self._graph.inputs]
        if unfed and (stray := next((name for name in self._inputs if name not in variables), None)):
            inputs = [name for name in variables if name in unfed or name in self._inputs]
            hint = suggestion(stray, unfed)
            hint = f".{hint}" if hint else f"; its inputs are {', '.join(inputs)}"
            raise BadArgument(f"the graph has no input {stray!r}{hint}", argument=stray) from None

    def _parameter(self, variable: Value, dtype: DTypeLike | None) -> Parameter:
        if shared := self._params._find(variable.name):
            return shared
        declared = variable.node.op
        assert isinstance(declared, Variable)
        return self._params.get(
            variable.name,
            shape=None if declared.shape is None else [size or 0 for size in declared.shape],
            dtype=dtype or np.float32,
            grad_req="null" if variable in self._graph.auxiliary else "write",
            allow_deferred_init=True,
        )

    def _register_param(self, key: str, param: Parameter) -> None:
        """The graph finds a parameter under its variable's name, whatever its own is."""
        if replaced := self._reg_params.get(key):
            held = self._params._params
            held.update({name: param for name, each in held.items() if each is replaced})
        self._reg_params[key] = param

    def cast(self, dtype: DTypeLike) -> None:
        """As with the layer itself, what a half-precision graph's batch norms hold stays float32."""
        self._clear_cached_op()
        norms = [node for node in self._graph.nodes if "BatchNorm" in node.op.name]
        kept = {value.name for node in norms for value in node.inputs[1:]} if is_half(as_dtype(dtype)) else ()
        for name, param in self._params.items():
            param.cast("float32" if name in kept else dtype)

    @classmethod
    def imports(
        cls,
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        device: Contexts = None,
    ) -> Self:
        """Load what `HybridBlock.export` or a Module checkpoint wrote.

        Args:
            symbol_file, param_file: The `-symbol.json` and the `.params`. Without the latter, initialize it.
            input_names: The graph's input, or its inputs in the order of a call's arguments.
            ctx, device, allow_missing, ignore_extra: As for `load_parameters`.
        """
        names = [input_names] if isinstance(input_names, str) else input_names
        block = cls(symbols.load(symbol_file), [symbols.var(name) for name in names])
        if param_file is not None:
            try:
                block._params.load(param_file, ctx or device, allow_missing, ignore_extra, "", True, "saved")
            except CheckpointMismatch as error:
                if error.fields.get("missing"):
                    block._check_unused_inputs(error.fields["missing"])
                error.fields["inputs"] = list(names)
                raise
        return block

    def hybridize(self, active: bool = True, *arguments: Any, **options: Any) -> None:
        """It is a graph either way."""
        super().hybridize(True, *arguments, **options)

    def _input_names(self, count: int) -> Sequence[str]:
        self._given_graph.check_count(count)
        self._check_unused_inputs(
            [name for name, param in self._params.items() if not param._tensors and not param._is_deferred()]
        )
        return self._inputs

    def _call_on_symbols(self, args: Args, kwargs: Kwargs) -> Nested:
        return self._given_graph.apply(args, kwargs)

    def __repr__(self) -> str:
        outputs = ", ".join(value.name for value in self._graph.outputs)
        return f"{type(self).__name__}({', '.join(self._inputs)} -> {outputs})"


def _by_variable_name(params: Mapping[str, Parameter] | None) -> dict[str, Parameter] | None:
    if params is None:
        return None
    return {name: param for key, param in params.items() for name in (param.name, param._full_name, key)}


def _names_of_inputs(inputs: Symbols) -> list[str]:
    leaves = leaves_of(ungrouped(inputs))
    for each in leaves:
        if not isinstance(each, symbols.Symbol) or not each._values[0].node.is_variable:
            raise AssertedArgument(
                f"each input must be a variable from mx.sym.var, not {each!r}", argument="inputs"
            )
    return [each.name for each in leaves]


def _declared_dtypes(symbol: symbols.Symbol) -> list[DTypeLike | None]:
    """Of the arguments and then the auxiliary states, as far as the graph's declarations decide them."""
    declared = [as_declared(value.node).dtype for group in split_inputs(symbol._graph) for value in group]
    known = {dtype.name for dtype in declared if dtype is not None}
    if known - {"float32"} and any(dtype is None for dtype in declared):
        arguments, _, auxiliary = symbol.infer_type_partial()
        return [*arguments, *auxiliary]
    return [None if dtype is None else dtype.type for dtype in declared]
