"""`GivenGraph`: a loaded graph that a block runs in place of tracing its Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..core.compat.dialect import dialect
from ..core.errors import BadArgument
from ..core.formats.files import PathLike, together
from ..core.ir.graph import Node, Value
from ..core.record import call_stack, here
from ..core.trace.traced import Traced
from ..core.trace.tracer import tracing, value_of
from ..frontend import array_files
from ..frontend.array import Array
from ..frontend.control_flow import ungrouped
from ..frontend.namespace import namespace_for
from ..symbol.symbol import Symbol
from .call_arguments import Args, Kwargs, facades_in
from .parameter import Parameter
from .private_names import Format, Nested, _regroup

Exported: TypeAlias = tuple[Symbol, dict[str, Array]] | tuple[str, str] | None


@dataclass(frozen=True)
class GivenGraph:
    """A Symbol that a block runs in place of a trace.

    Each variable is named in `inputs` or in `params`. It need not use every input.
    """

    symbol: Symbol
    inputs: Sequence[str]
    params: Mapping[str, Parameter]
    out_format: Format

    def check_count(self, count: int) -> None:
        if count != len(self.inputs):
            raise BadArgument(
                f"this block's graph takes {len(self.inputs)} inputs ({', '.join(self.inputs)}), not {count}"
            )

    def apply(self, args: Args, kwargs: Kwargs) -> Nested:
        """A copy of the graph on these traced arguments."""
        given, graph, site = facades_in(ungrouped((args, kwargs))), self.symbol._graph, here()
        self.check_count(len(given))
        values = {name: param._value for name, param in self.params.items()}
        values |= {name: value_of(each._handle) for name, each in zip(self.inputs, given)}

        def copy(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            twin = node.copy(inputs=inputs)
            twin.frame, twin.site = call_stack.frame, node.site or site
            if tracing.trace is not None:
                tracing.trace.scope.include(twin.outputs)
            return twin.outputs

        twins = graph.rewrite(copy, {value: values[value.name] for value in graph.inputs})
        facade = namespace_for(True, any(each._namespace.numpy for each in (self.symbol, *given)))
        return _regroup([facade.wrap(Traced(twins[value])) for value in graph.outputs], self.out_format)

    def export(self, path: PathLike | None, epoch: int, remove_amp_cast: bool) -> Exported:
        """What `HybridBlock.export` does, for a block that has not run yet."""
        kinds = {"arg": self.symbol.list_arguments(), "aux": self.symbol.list_auxiliary_states()}
        arrays = {
            f"{kind}:{name}": self.params[name]._reduce() if path is None else self.params[name]._to_save()
            for kind, names in kinds.items()
            for name in names
            if name not in self.inputs
        }
        return write_export(self.symbol, arrays, path, epoch, remove_amp_cast)


def write_export(
    symbol: Symbol, arrays: dict[str, Array], path: PathLike | None, epoch: int, remove_amp_cast: bool
) -> Exported:
    """Write both files or neither, and give what `export` returns. Without a `path`, nothing is written."""
    if path is None:
        return symbol, arrays
    files = f"{os.fspath(path)}-symbol.json", f"{os.fspath(path)}-{epoch:04d}.params"
    with together():
        symbol.save(files[0], remove_amp_cast)
        array_files.save_weights(files[1], arrays)
    return files if dialect.gluon2 else None
