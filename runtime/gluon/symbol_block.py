"""SymbolBlock: a block made from a graph."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, Self

from ..core.dialect import dialect
from ..core.errors import BadArgument, CheckpointMismatch, suggestion
from ..core.formats.files import PathLike
from ..core.ir.graph import Node, Value, Variable
from ..core.record import here
from ..core.state import state
from ..core.trace.traced import Traced
from ..core.trace.tracer import value_of
from ..core.trace.trees import flatten, unflatten
from ..frontend.control_flow import ungrouped
from ..frontend.facade import is_facade
from ..frontend.namespace import namespace_for
from ..symbol import symbol as symbols
from . import calls
from .hybrid_block import HybridBlock
from .parameter import Parameter
from .parameter_dict import ParameterDict


class SymbolBlock(HybridBlock):
    """Computes `outputs` from the variables `inputs`. The others are parameters, shared with `params`."""

    def __init__(self, outputs: Any, inputs: Any, params: Any = None) -> None:
        super().__init__(prefix=None, params=None)
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            outputs = outputs[0]
        self._prefix, self._params, self._active = "", ParameterDict("", _by_variable_name(params)), True
        self._inputs = [each.name for each in flatten(ungrouped(inputs), is_facade)[0]]
        heads, self._out_format = flatten(ungrouped(outputs), is_facade)
        self._graph = symbols.Group(heads)._graph
        self._is_numpy = heads[0]._namespace.numpy
        variables = {value.name: value for value in self._graph.inputs}
        if stray := next((name for name in self._inputs if name not in variables), None):
            raise BadArgument(
                f"the graph has no input {stray!r}.{suggestion(stray, variables)}", argument=stray
            )
        names = [name for name in variables if name not in self._inputs]
        shared_start = len(os.path.commonprefix(names))
        for name in names:
            self._reg_params[name[shared_start:]] = param = self._parameter(variables[name])
            param._identity.attach(self._identity, name)

    def _parameter(self, variable: Value) -> Parameter:
        if shared := self._params._find(variable.name):
            return shared
        declared = variable.node.op
        assert isinstance(declared, Variable)
        return self._params.get(
            variable.name,
            shape=declared.shape and [size or -1 for size in declared.shape],
            dtype=declared.dtype or "float32",
            grad_req="null" if variable in self._graph.auxiliary else "write",
            allow_deferred_init=True,
        )

    @classmethod
    def imports(
        cls,
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        device: Any = None,
    ) -> Self:
        """Load what `HybridBlock.export` or a Module checkpoint wrote."""
        names = [input_names] if isinstance(input_names, str) else input_names
        block = cls(symbols.load(symbol_file), [symbols.var(name) for name in names])
        if param_file is not None:
            try:
                block._params.load(param_file, ctx or device, allow_missing, ignore_extra, "", True, "saved")
            except CheckpointMismatch as error:
                error.fields["inputs"] = list(names)
                raise
        return block

    def collect_params(self, select: str | None = None) -> Any:
        found = {name: param for name, param in self._params.items() if re.match(select or "", name)}
        return found if dialect.gluon2 else super().collect_params(select)

    def hybridize(self, active: bool = True, *arguments: Any, **options: Any) -> None:
        """It is a graph either way."""
        super().hybridize(True, *arguments, **options)

    def _input_names(self, count: int) -> Sequence[str]:
        self._check_count(count)
        return self._inputs

    def _check_count(self, count: int) -> None:
        if count != len(self._inputs):
            raise BadArgument(
                f"this SymbolBlock takes {len(self._inputs)} inputs ({', '.join(self._inputs)}), not {count}"
            )

    def _call_on_symbols(self, args: Any, kwargs: dict[str, Any]) -> Any:
        given = calls.facades_in(ungrouped((args, kwargs)))
        self._check_count(len(given))
        values = {name: param._value for name, param in self._params.items()}
        values |= {name: value_of(each._handle) for name, each in zip(self._inputs, given)}
        site = here()

        def copy(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            twin = node.copy(inputs=inputs)
            twin.frame, twin.site = state.frame, node.site or site
            if state.trace is not None:
                state.trace.scope.include(twin.outputs)
            return twin.outputs

        twins = self._graph.rewrite(copy, {value: values[value.name] for value in self._graph.inputs})
        facade = namespace_for(True, self._is_numpy or any(each._namespace.numpy for each in given))
        return unflatten(
            self._out_format, [facade.wrap(Traced(twins[value])) for value in self._graph.outputs]
        )

    def __repr__(self) -> str:
        outputs = ", ".join(value.name for value in self._graph.outputs)
        return f"{type(self).__name__}({', '.join(self._inputs)} -> {outputs})"


def _by_variable_name(params: Any) -> dict[str, Parameter] | None:
    return None if params is None else {param.name: param for param in params.values()} | dict(params.items())
