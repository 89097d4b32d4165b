"""Running a float model on calibration data, to show its values to a collector."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ... import ndarray
from ...core.devices import Context
from ...core.eager.tensor import Tensor
from ...core.errors import BadArgument
from ...core.execute.run import program_for
from ...core.grad_mode import grad_mode
from ...core.ir.graph import Graph
from ...core.support.scopes import aside
from ...frontend.array import Array
from ...frontend.facade import Facade, is_facade
from ...frontend.monitoring import Listener, monitored
from ...io import DataBatch


@dataclass(frozen=True)
class Samples:
    """Calibration data: a DataIter, a DataLoader or another iterable of batches, up to two limits."""

    source: Iterable[object]
    most_examples: int | None = None
    most_batches: int | None = None

    def __iter__(self) -> Iterator[list[Facade]]:
        """The arrays of each batch: the data, and then any labels."""
        if hasattr(self.source, "reset"):
            self.source.reset()
        examples = batches = 0
        for batch in self.source:
            if isinstance(batch, DataBatch):
                batch = [*batch.data, *(batch.label or ())]
            parts = batch if isinstance(batch, list | tuple) else [batch]
            arrays = [each if is_facade(each) else ndarray.array(each) for each in parts]
            yield arrays
            examples, batches = examples + len(arrays[0]), batches + 1
            if examples >= (self.most_examples or math.inf) or batches >= (self.most_batches or math.inf):
                return
        if not batches:
            raise BadArgument("calib_data has no batches", argument="calib_data")


def observe(
    graph: Graph,
    params: Mapping[str, Facade],
    inputs: Sequence[str],
    samples: Samples,
    collector: Any,
    device: Context,
) -> None:
    """Show `collector` the values in its `include_layers`. A batch's arrays feed `inputs`, in order."""
    names = set(collector.include_layers)
    values = [*graph.inputs, *[value for node in graph.nodes for value in node.outputs]]
    wanted = [value for value in values if value.name in names]
    # A collector for 1.x takes no op's name.
    takes_op = len(inspect.signature(collector.collect).parameters) > 2

    def tell(name: str, operator: str, array: Array) -> None:
        if name in names:
            collector.collect(*((name, operator, array) if takes_op else (name, array)))

    def tensors_of(arrays: Mapping[str, Facade]) -> dict[str, Tensor]:
        return {
            name: x.as_nd_ndarray().as_in_context(device)._tensor("calibration") for name, x in arrays.items()
        }

    listener, weights = Listener(tell, wants_inputs=False, is_executor=True), tensors_of(params)
    watched = monitored(Graph(wanted), listener, device)
    for batch in samples:
        tensors = weights | tensors_of(dict(zip(inputs, batch)))
        if missing := [value.name for value in watched.inputs if value.name not in tensors]:
            raise BadArgument(f"neither the parameters nor calib_data provide {', '.join(missing)}")
        with aside(), grad_mode.using(training=False):
            program_for(watched).run([tensors[value.name] for value in watched.inputs], device)
        for name in [value.name for value in wanted if value.node.is_variable]:
            listener.tell(name, "null", tensors[name].data, device)
