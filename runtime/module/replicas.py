"""Data parallelism: one Symbol bound on several devices, each of which takes a part of the batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ndarray
from ..core.devices import Context
from ..core.errors import BadArgument
from ..executor import copy_into
from ..frontend.array import Array
from ..io import DataDesc
from ..metric.base import EvalMetric
from ..symbol import Symbol, binding


@dataclass
class Weights:
    """One device's parameters, auxiliary states and gradients. They outlive any one input shape."""

    device: Context
    arrays: dict[str, Array] = field(default_factory=dict)
    grads: dict[str, Array] = field(default_factory=dict)


def split_batch(size: int, loads: Sequence[float]) -> list[slice]:
    """Consecutive parts in proportion to `loads`. The last takes what rounding leaves."""
    parts, start = [], 0
    for index, load in enumerate(loads):
        stop = size if index == len(loads) - 1 else min(start + round(size * load / sum(loads)), size)
        if stop <= start:
            raise BadArgument(f"a batch of {size} is too small to share among {len(loads)} devices")
        parts.append(slice(start, stop))
        start = stop
    return parts


def _batch_axis(desc: DataDesc) -> int:
    return DataDesc.get_batch_axis(desc.layout)


class Replicas:
    """An executor for each device, bound for one set of input shapes."""

    def __init__(
        self,
        symbol: Symbol,
        weights: Sequence[Weights],
        loads: Sequence[float],
        inputs: Sequence[DataDesc],
        requests: Mapping[str, str],
        param_names: list[str],
    ) -> None:
        self.param_names, self.aux_names = param_names, symbol.list_auxiliary_states()
        self._axes = {desc.name: _batch_axis(desc) for desc in inputs}
        self.batch_size = next((desc.shape[axis] for desc in inputs if (axis := _batch_axis(desc)) >= 0), 1)
        self.slices = split_batch(self.batch_size, loads)
        self._output_axes = [DataDesc.get_batch_axis(output.attr("__layout__")) for output in symbol]
        self._output_names = symbol.list_outputs()
        dtypes, self.execs = {desc.name: desc.dtype for desc in inputs}, []
        for each, part in zip(weights, self.slices):
            shapes = {desc.name: self._part_shape(desc, part) for desc in inputs}
            self.execs.append(
                binding.allocate(symbol, each.device, requests, shapes, dtypes, each.arrays, each.grads)
            )

    # Scripts reach for these to add up or clip gradients: a list over the devices for each name.
    param_arrays = property(lambda self: self.gather("arg_dict", self.param_names, False))
    grad_arrays = property(lambda self: self.gather("grad_dict", self.param_names, False))
    aux_arrays = property(lambda self: self.gather("aux_dict", self.aux_names, False))

    def _part_shape(self, desc: DataDesc, part: slice) -> tuple[int, ...]:
        shape, axis = list(desc.shape), self._axes[desc.name]
        if axis >= 0 and len(self.slices) > 1:
            if shape[axis] != self.batch_size:
                raise BadArgument(
                    f"{desc.name!r} has {shape[axis]} rows, but the batch has {self.batch_size}"
                )
            shape[axis] = part.stop - part.start
        return tuple(shape)

    def _split(self, array: Array, axis: int) -> list[Array]:
        if len(self.slices) == 1 or axis < 0:
            return [array] * len(self.slices)
        return [array[(slice(None),) * axis + (part,)] for part in self.slices]

    def _join(self, parts: Sequence[Array], axis: int) -> Array:
        if len(parts) == 1 or axis < 0:
            return parts[0]
        return ndarray.concat(*(part.as_in_context(parts[0].context) for part in parts), dim=axis)

    def load(self, name: str, array: Array | list[Array]) -> None:
        """Copy a whole batch, or a list of its parts, into the input `name`."""
        parts = array if isinstance(array, list) else self._split(array, self._axes.get(name, 0))
        for executor, part in zip(self.execs, parts):
            if name in executor.arg_dict:
                copy_into(executor.arg_dict[name], part, name)

    def backward(self, out_grads: Sequence[Array]) -> None:
        parts = [self._split(grad, axis) for grad, axis in zip(out_grads, self._output_axes)]
        for index, executor in enumerate(self.execs):
            executor.backward([each[index] for each in parts])

    def outputs(self, merge: bool) -> list[Any]:
        columns = [list(column) for column in zip(*(executor.outputs for executor in self.execs))]
        return [self._join(*pair) for pair in zip(columns, self._output_axes)] if merge else columns

    def gather(self, kind: str, names: Sequence[str], merge: bool) -> list[Any]:
        """These entries of each executor's "arg_dict", "grad_dict" or "aux_dict"."""
        columns = {name: [getattr(executor, kind)[name] for executor in self.execs] for name in names}
        return [self._join(x, self._axes.get(name, 0)) if merge else x for name, x in columns.items()]

    def update_metric(self, metric: EvalMetric, labels: Mapping[str, Array | list[Array]]) -> None:
        """Each of `labels` is a whole batch, or a list of its parts."""
        parts = {
            name: label if isinstance(label, list) else self._split(label, self._axes.get(name, 0))
            for name, label in labels.items()
        }
        for index, executor in enumerate(self.execs):
            outputs = dict(zip(self._output_names, executor.outputs))
            metric.update_dict({name: each[index] for name, each in parts.items()}, outputs)
