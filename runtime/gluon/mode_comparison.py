"""`--compare`: runs a hybridized block eagerly, as a graph and partitioned, and finds where they differ.

On a GPU, the graph is also compared with its run on the CPU, and with its replay as a CUDA graph.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import itertools
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core import events, record
from ..core.devices import CPU, Context
from ..core.eager.tensor import Tensor
from ..core.execute.observers import observing
from ..core.execute.run import program_for, run_graph
from ..core.grad_mode import grad_mode
from ..core.ir.dtypes import is_float
from ..core.ir.graph import Graph
from ..core.ir.op import Op
from ..core.record import Frame, Recorder, Site
from ..core.trace.plan import Plan
from ..core.trace.pytrees import flatten, unflatten
from ..core.trace.tracer import tracing
from ..frontend.facade import is_facade
from ..frontend.namespace import namespace_for
from .block_protocols import BlockLike
from .call_arguments import Arguments, Body

ALWAYS_COMPARED_CALLS = 16
# By the bytes of the element type, as a share of the largest element.
TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-9}


@dataclass
class _Result:
    op: str
    site: Site | None
    frame: Frame | None
    data: np.ndarray


class _Transcript:
    """Stands in for the value watch, and keeps each op's first output."""

    def __init__(self) -> None:
        self.results: list[_Result] = []
        self.has_drawn = False

    def ran(
        self,
        op: Op,
        inputs: object,
        outputs: Sequence[Tensor],
        site: Site | None,
        frame: Frame | None,
        *rest: object,
    ) -> None:
        if outputs:
            self.results.append(_Result(op.name, site, frame, outputs[0].to_host()))

    def differentiated(self, *ignored: object) -> None:
        """A block that calls backward itself is compared by its forward ops."""

    def keyed(self) -> dict[tuple[Hashable, int], _Result]:
        """Ops are matched by where they come from, since one line gives other ops in a trace than eagerly."""
        seen: Counter[Hashable] = Counter()
        keyed: dict[tuple[Hashable, int], _Result] = {}
        for result in self.results:
            place = result.site, result.frame and result.frame.block
            keyed[place, seen[place]] = result
            seen[place] += 1
        return keyed


class _Run(NamedTuple):
    transcript: _Transcript
    outputs: list[np.ndarray]


_Way: TypeAlias = Callable[[list[Tensor]], list[Tensor]]


def compare(recorder: Recorder, block: BlockLike, arguments: Arguments, plan: Plan, eagerly: Body) -> None:
    """Call it before the real run, whose parameters, attributes and random streams it leaves as they were."""
    identity = recorder.id_of(block._identity)
    count = recorder.compared[identity] = recorder.compared[identity] + 1
    if count > ALWAYS_COMPARED_CALLS and count & (count - 1):
        recorder.report_cap("calls compared per block, besides powers of two", ALWAYS_COMPARED_CALLS)
        return

    def run_eagerly(inputs: list[Tensor]) -> list[Tensor]:
        arrays = [namespace_for(False, numpy).wrap(each) for numpy, each in zip(arguments.is_numpy, inputs)]
        out = eagerly(*unflatten(arguments.skeleton, arrays))
        return [each._handle for each in flatten(out, is_facade)[0]]

    def op_by_op(graph: Graph) -> _Way:
        return lambda inputs: program_for(graph).run(plan.bound(inputs, arguments.device), arguments.device)

    ways: dict[str, _Way] = {"eager": run_eagerly, "hybridized": op_by_op(plan.unpartitioned)}
    if plan.graph is not plan.unpartitioned:
        ways["partitioned"] = op_by_op(plan.graph)
    if arguments.device.gpu:
        ways["replayed"] = functools.partial(_replayed, plan, arguments.device)
    runs = {name: _rehearse(block, arguments, plan, way) for name, way in ways.items()}
    pairs = list(itertools.pairwise(runs))
    # Devices have streams of their own, so a graph that draws cannot agree.
    if arguments.device.gpu and runs["hybridized"] and not runs["hybridized"].transcript.has_drawn:
        on_cpu = functools.partial(_on_cpu, plan, arguments.device)
        runs |= {"CPU": _rehearse(block, arguments, plan, on_cpu), "GPU": runs["hybridized"]}
        pairs.append(("CPU", "GPU"))
    for left, right in pairs:
        first, second = runs[left], runs[right]
        if first is None or second is None:
            if left == "eager" and second and recorder.is_first(("incomparable", identity)):
                recorder.emit(events.Compared(identity, [left, right], count, "failed"))
        elif not recorder.has_seen(("parted", identity, right)):
            _report(recorder, identity, [left, right], count, first, second)


def _replayed(plan: Plan, device: Context, inputs: list[Tensor]) -> list[Tensor]:
    with observing.using(observer=None):
        return run_graph(plan.graph, plan.bound(inputs, device), device)


def _on_cpu(plan: Plan, device: Context, inputs: list[Tensor]) -> list[Tensor]:
    copies = [Tensor(each.to_host(), CPU, each.origin) for each in plan.bound(inputs, device)]
    return program_for(plan.unpartitioned).run(copies, CPU)


def _rehearse(block: BlockLike, arguments: Arguments, plan: Plan, way: _Way) -> _Run | None:
    transcript = _Transcript()
    inputs = [Tensor(each.copy_of_data(), each.device, each.origin) for each in arguments.tensors]
    with (
        _restoring(block, plan.bound([], arguments.device), arguments.device),
        record.paused(),
        contextlib.redirect_stdout(io.StringIO()),
        grad_mode.using(taping=False).also(tracing, capture=None).also(observing, observer=transcript),
    ):
        try:
            stream = arguments.device.random.bit_generator.state
            outputs = [each.to_host() for each in way(inputs)]
            transcript.has_drawn = stream != arguments.device.random.bit_generator.state
            return _Run(transcript, outputs)
        except Exception:  # The real run reports its own failure; one of the eager code is only noted.
            return None


@contextlib.contextmanager
def _restoring(block: BlockLike, bound: Sequence[Tensor], device: Context) -> Iterator[None]:
    saved = [(each, dict(vars(each))) for each in dict.fromkeys(block._descendants())]
    tensors = [(each, each.copy_of_data(), each.version.count, each.version.site) for each in bound]
    streams = device.random.bit_generator.state, random.getstate(), np.random.get_state()
    for each, attributes in saved:
        copies = {key: copy.copy(item) for key, item in attributes.items() if type(item) in (list, dict, set)}
        vars(each).update(copies, _forward_hooks={}, _forward_pre_hooks={})
        if not hasattr(each, "_graph"):  # A SymbolBlock has no other way to run.
            vars(each)["_active"] = False
    try:
        yield
    finally:
        for each, attributes in saved:
            vars(each).clear()
            vars(each).update(attributes)
        for tensor, data, count, site in tensors:
            tensor.overwrite(data)
            tensor.version.count, tensor.version.site = count, site
        device.random.bit_generator.state = streams[0]
        random.setstate(streams[1])
        np.random.set_state(streams[2])


def _gap(left: np.ndarray, right: np.ndarray) -> float | None:
    """The largest difference, if it is more than rounding explains; infinite if shapes or NaNs differ."""
    if left.shape != right.shape:
        return float("inf")
    tolerance = TOLERANCES[left.itemsize] if is_float(left.dtype) else 0
    left, right = left.astype("float64"), right.astype("float64")
    finite = np.isfinite(left) & np.isfinite(right)
    if not np.array_equal(left[~finite], right[~finite], equal_nan=True):
        return float("inf")
    gap = float(np.abs(left[finite] - right[finite]).max(initial=0))
    return gap if gap > tolerance * (np.abs(left[finite]).max(initial=0) + 1e-3) else None


def _report(recorder: Recorder, block: int, ways: list[str], call: int, left: _Run, right: _Run) -> None:
    gaps = [(gap, *pair) for pair in zip(left.outputs, right.outputs) if (gap := _gap(*pair)) is not None]
    if not gaps:
        if recorder.is_first(("agreed", block, *ways)):
            recorder.emit(events.Compared(block, ways, call, "agreed"))
        return
    recorder.is_first(("parted", block, ways[1]))
    parted = events.Compared(block, ways, call, "parted")
    gap, *arrays = gaps[0]
    if found := _first_parting(
        left.transcript, right.transcript, by_last=ways[1] in ("partitioned", "replayed")
    ):
        result, twin = found
        parted.op, parted.site, parted.frame = (
            result.op,
            recorder.cite(result.site),
            recorder.cite(result.frame),
        )
        parted.is_unmatched = twin is None
        if twin is not None:
            gap, arrays = _gap(result.data, twin.data) or gap, [result.data, twin.data]
    parted.gap, parted.shapes = gap if gap < float("inf") else None, [list(each.shape) for each in arrays]
    recorder.emit(parted)


def _first_parting(
    left: _Transcript, right: _Transcript, by_last: bool
) -> tuple[_Result, _Result | None] | None:
    """The first op that differs, with its twin; or before it, an op that only one side ran."""
    ours, theirs = left.keyed(), right.keyed()
    if by_last:  # A region stands where its last op stood, and the others have no twins.
        ours, theirs = ({(key[0], 0): result for key, result in side.items()} for side in (ours, theirs))
    unmatched: _Result | None = None
    for key, result in ours.items():
        if key not in theirs:
            unmatched = None if by_last else unmatched or result
        elif _gap(result.data, theirs[key].data) is None:
            unmatched = None
        else:
            return (unmatched, None) if unmatched else (result, theirs[key])
    unmatched = unmatched or next((result for key, result in theirs.items() if key not in ours), None)
    return (unmatched, None) if unmatched else None
