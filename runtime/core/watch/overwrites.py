"""Finds gradients that are computed from arrays which were written to after the forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import events, record
from ..eager.tape import Entry, tape_modes
from ..eager.tensor import Tensor, Version
from ..record import here


def overwritten(entry: Entry) -> set[Version]:
    """The storage that changed under `entry`. An op's own state, such as a moving mean, is meant to."""
    if entry.is_untouched:
        return set()
    own, versions = entry.op.auxiliary_names(), entry.versions
    states = (
        {version for name, version in zip(entry.op.input_names(), versions) if name in own} if own else set()
    )
    return {versions[position] for position in entry.written_since()} - states


def report_reads(entry: Entry, changed: set[Version], reader: Any, inputs: Sequence[Tensor]) -> None:
    """`reader` is an op of the gradient. Many gradients never look at the values, and then all is well."""
    recorder = record.current()
    if recorder is None or not changed or tape_modes.is_reviewing:
        return
    if getattr(reader, "name", "").endswith("_like"):  # Of its last input it takes only the shape.
        inputs = inputs[:-1]
    for tensor in inputs:
        if tensor.version in changed and recorder.is_first(("overwritten", tensor.version.site)):
            sites = entry.site, tensor.version.site, tensor.origin.made, here()
            recorder.emit(events.Overwritten(entry.op.name, *map(recorder.cite, sites)))
