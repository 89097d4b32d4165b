"""Compiling a model file, so that its trace has the compiler's decisions. Nothing is run."""

from __future__ import annotations

from runtime.core.compile.cache import Ledger
from runtime.core.devices import CPU
from runtime.core.eager.tensor import Tensor
from runtime.core.execute.compiled import CompiledGraph
from runtime.core.execute.observers import observing
from runtime.core.execute.run import executor_for
from runtime.core.ir.dtypes import FLOAT32
from runtime.core.ir.graph import Graph
from runtime.core.passes.specialize import specialize
from runtime.core.shapes.scope import Scope

from ..errors import InputError


def compile_model(graph: Graph, scope: Scope) -> None:
    """For inference on the CPU, as a bound Symbol would be. Only the arrays' types are looked at."""
    types = [scope.types[value] for value in graph.inputs]
    if unknown := [value.name for value, each in zip(graph.inputs, types) if not each.is_known]:
        raise InputError(f"kernels depend on shapes, so give that of each input: --shape {unknown[0]}=…")
    inputs = [Tensor(CPU.xp.empty(each.sizes, each.dtype.value or FLOAT32), CPU) for each in types]
    executor = executor_for(specialize(graph, scope), CPU, Ledger(at_once=True))
    if not isinstance(executor, CompiledGraph):
        raise InputError("this model is compiled piece by piece as it runs, so give a script that calls it")
    with observing.using(graph=scope.log and scope.log.id):
        executor.prepare(inputs)
