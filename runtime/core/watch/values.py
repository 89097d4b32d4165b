"""`--values`: statistics and times for each op, and the first NaN or infinity."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import events
from ..eager.tape import tape_modes
from ..eager.tensor import Tensor
from ..events import Statistics
from ..ir.dtypes import is_float
from ..ir.graph import Node
from ..ir.op import Op
from ..record import Frame, Recorder, Site
from ..record.lineage import Shaped
from ..sparse.arrays import Sparse, stored_on

MAX_MEASURED_CALLS = 8


def statistics(tensor: Tensor) -> Statistics:
    if type(tensor.data) is Sparse:
        return _describe_sparse(tensor.data)
    return _describe_on_gpu(gpu.xp, tensor.data) if (gpu := tensor.device.gpu) else describe(tensor.data)


def _describe_sparse(data: Sparse) -> Statistics:
    """`describe`, with the zeros that are not stored."""
    found, absent = describe(data.values), data.size - data.values.size
    if not absent:
        return {**found, "shape": list(data.shape)}
    least, greatest, mean, spread = (found[name] or 0.0 for name in events.MOMENTS)
    share = 1 - absent / (data.size - found["nan"] - found["inf"])
    spread = math.sqrt(share) * math.hypot(spread, math.sqrt(1 - share) * mean)
    moments = min(least, 0.0), max(greatest, 0.0), share * mean, spread
    return summary(data, found["nan"], found["inf"], found["zeros"] + absent, moments)


def _describe_on_gpu(xp: Any, data: Any) -> Statistics:
    """`describe`, with one copy of seven numbers to the host."""
    if not data.size:
        return describe(np.empty(data.shape, data.dtype))
    wide = data.astype("float64")
    is_finite = xp.isfinite(wide)
    count, kept = is_finite.sum(), xp.where(is_finite, wide, 0)
    mean = kept.sum() / count
    spread = xp.sqrt(xp.square(xp.where(is_finite, wide - mean, 0)).sum() / count)
    least, greatest = xp.where(is_finite, wide, math.inf).min(), xp.where(is_finite, wide, -math.inf).max()
    numbers = [count, xp.isnan(wide).sum(), (wide == 0).sum(), least, greatest, mean, spread]
    finite, nan, zeros, *moments = xp.stack([each.astype("float64") for each in numbers]).get().tolist()
    return summary(data, int(nan), data.size - int(finite + nan), int(zeros), moments)


def summary(data: Shaped, nan: int, inf: int, zeros: int, moments: Iterable[float]) -> Statistics:
    """`moments` are in the order of `events.MOMENTS`."""
    low, high, mean, std = (float(each) if math.isfinite(each) else None for each in moments)
    return Statistics(
        shape=list(data.shape),
        dtype=data.dtype.name,
        nan=nan,
        inf=inf,
        zeros=zeros,
        min=low,
        max=high,
        mean=mean,
        std=std,
    )


def describe(data: np.ndarray) -> Statistics:
    """The least, greatest and mean are those of the finite elements, and None if there are none."""
    is_finite = np.isfinite(data)
    finite = (data if is_finite.all() else data[is_finite]).astype("float64", copy=False)
    nan = int(np.isnan(data).sum())
    with np.errstate(all="ignore"):
        moments = [getattr(finite, name)() if finite.size else math.nan for name in events.MOMENTS]
    return summary(data, nan, data.size - finite.size - nan, int((data == 0).sum()), moments)


def _fault(tensors: Sequence[Tensor]) -> str | None:
    floats = [(t.device.xp, stored_on(t.device, t.data)) for t in tensors if is_float(t.dtype)]
    faulty = [(xp, data) for xp, data in floats if not xp.isfinite(data).all()]
    if not faulty:
        return None
    return "nan" if any(xp.isnan(data).any() for xp, data in faulty) else "inf"


def _read_by(op: Op, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Without those that only lend their shape."""
    if op.name.endswith(("zeros_like", "ones_like", "full_like", "shape_array", "size_array", "arange_like")):
        return ()
    return inputs[:1] if op.name.endswith("_like") else inputs


def _asks_for_infinity(op: Op) -> bool:
    return any(isinstance(value, float) and not math.isfinite(value) for value in op.given.values())


class ValueWatch:
    """The op observer behind `--values`.

    With `tell`, it watches a step being replayed.
    """

    def __init__(self, recorder: Recorder, tell: Callable[[events.Event], None] | None = None) -> None:
        self._recorder, self._tell = recorder, tell or recorder.emit
        self._measured: Counter[tuple[int | None, int]] = Counter()
        self._has_found = self._has_vanished = self._has_overflowed = False

    def ran(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        site: Site | None,
        frame: Frame | None,
        node: Node | None,
        graph: int | None,
        seconds: float,
    ) -> None:
        logged = node.logged if node else None
        if node and logged is not None and self._recorder.watches_values:
            pairs = enumerate(zip(node.inputs, inputs))
            variables = {place: tensor for place, (value, tensor) in pairs if value.node.is_variable}
            self._measure(graph, logged, variables, outputs, seconds)
        names = [] if op.variadic else list(op.input_names())
        self._look(op, inputs, names, outputs, site, frame, graph, logged, False)

    def differentiated(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        grads: Sequence[Tensor],
        found: Sequence[Tensor],
        site: Site | None,
    ) -> None:
        names = [] if op.variadic else [*op.input_names(), *["output gradient"] * len(grads)]
        self._look(op, [*inputs, *grads], names, found, site, None, None, None, True)

    def _measure(
        self,
        graph: int | None,
        node: int,
        variables: dict[int, Tensor],
        outputs: Sequence[Tensor],
        seconds: float,
    ) -> None:
        self._measured[graph, node] += 1
        if self._measured[graph, node] > MAX_MEASURED_CALLS:
            self._recorder.report_cap("calls measured per op", MAX_MEASURED_CALLS)
        else:
            # Weights can be far larger than results, so they are measured in the first call only.
            is_first = self._measured[graph, node] == 1
            read = [(place, statistics(each)) for place, each in variables.items() if is_first]
            self._recorder.emit(events.OpMeasured(graph, node, seconds, list(map(statistics, outputs)), read))

    def _look(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        names: list[str],
        outputs: Sequence[Tensor],
        site: Site | None,
        frame: Frame | None,
        graph: int | None,
        node: int | None,
        backward: bool,
    ) -> None:
        recorder = self._recorder
        if self._has_found:
            read = _read_by(op, inputs)
            if not (self._has_vanished or backward) and _fault(read) and not _fault(outputs):
                self._has_vanished = True
                self._tell(events.FaultVanished(op.name, recorder.cite(site)))
            return
        made = _fault(outputs)
        if made is None:
            return
        held = _fault(inputs)
        # A scaled loss overflows on purpose, and the update is then skipped.
        is_scaled = backward and tape_modes.loss_scale != 1 and not tape_modes.is_reviewing
        if (is_scaled and made == "inf") or (held and self._has_overflowed):
            self._has_overflowed = True
            return
        # Masks hold infinities on purpose. They count only once they turn into a NaN.
        if made == "inf" and (held or _asks_for_infinity(op)) or (not inputs and _asks_for_infinity(op)):
            return
        self._has_found = True
        carrier = next((each for each in inputs if _fault([each]) == "nan"), None)
        place = tape_modes.place
        if isinstance(place, Node):
            node, place = node or place.logged, place.frame
        call = frame or place
        self._tell(
            events.FaultMade(
                fault=made,
                op=op.name,
                backward=backward,
                site=recorder.cite(site),
                frame=recorder.cite(frame),
                graph=graph,
                node=node,
                inputs=list(map(statistics, inputs[:8])),
                input_names=names,
                outputs=list(map(statistics, outputs[:8])),
                step=recorder.clock.step,
                call=recorder.calls.total(),
                arrived_from=recorder.cite(
                    (carrier.version.site or carrier.origin.made) if carrier else None
                ),
                carrier=recorder.cite(next((each.origin for each in inputs if _fault([each])), None)),
                block=recorder.cite(call and call.block),
            )
        )
