"""When a graph becomes a CUDA graph, and why one does not.

For each signature the first call runs op by op, so that errors arise as they do anywhere, and a shape that is
seen once costs nothing. The second rehearses, and the third captures.
"""

from __future__ import annotations

import itertools
import operator
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ... import events, record
from ...devices import Context, gpu_settings
from ...devices.cuda import Gpu, NotCapturable
from ...devices.notes import error_text, note_fallback
from ...eager.tape import is_tracked
from ...eager.tensor import Tensor
from ...execute.whole import record_graph
from ...ir.graph import Graph, Node, Value
from ...ir.op import Op, defines
from ...ops.control_flow import Cond, WhileLoop
from ...ops.regions import Region
from ...ops.updates import ManyDescents
from ...passes.judging import Verdict, accept, reject
from ...state import state
from .captured import CapturedInference, CapturedTraining

BACKEND = "cuda-graph"
MAX_CAPTURES, MAX_SIGNATURES = 16, 256


class _Thread(threading.local):
    is_busy = False  # The bodies of a graph that is being rehearsed or captured are part of it.


_thread = _Thread()


def _is_ours(op: Op) -> bool:
    """Whether `op` is a region that says no more than its body does."""
    return isinstance(op, Region) and op.kernel is None


def _inlined(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
    if not _is_ours(node.op):
        return None
    body = node.op.subgraphs[0]
    twins = body.rewrite(_inlined, dict(zip(body.inputs, inputs)))
    return [twins[value] for value in body.outputs]


def _obstacle(op: Op) -> Verdict | None:
    if defines(type(op), "launch") or (isinstance(op, Region) and not _is_ours(op)):
        return reject("runs-python", "it runs Python code, which a replay would skip")
    if isinstance(op, Cond | WhileLoop):
        return reject("reads-a-value", "which ops it runs depends on values")
    if op.is_dynamic:
        return reject("dynamic-shape", "the size of its result depends on values")
    if isinstance(op, ManyDescents):
        return reject("updates-inputs", "it overwrites its inputs")
    return next(
        (found for body in op.subgraphs for node in body.nodes if (found := _obstacle(node.op))), None
    )


@dataclass(eq=False)
class _Signature:
    storage: list[Any]  # the data and the version of each pinned input
    calls: int = 0
    captured: Any = None
    refusals: dict[Node, Verdict] = field(default_factory=dict)
    told: Any = None  # the recorder that knows the outcome


class Replayer:
    def __init__(self, graph: Graph, device: Context) -> None:
        self._graph, self._device, self._lock = graph, device, threading.RLock()
        self._flat = flat = graph.rewritten(_inlined)
        self._obstacles = {node: found for node in flat.nodes if (found := _obstacle(node.op))}
        self._states = [index for index, value in enumerate(flat.inputs) if value in flat.auxiliary]
        self._is_pinned = [value.node.binding is not None or value in flat.auxiliary for value in flat.inputs]
        self._copied = [index for index, is_pinned in enumerate(self._is_pinned) if not is_pinned]
        self._signatures: dict[Hashable, _Signature] = {}

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor] | None:
        if _thread.is_busy or (gpu := self._device.gpu) is None or gpu.thread.capture:
            return None
        tracked = tuple(map(is_tracked, inputs)) if state.taping else ()
        with self._lock:
            signature = self._signature(inputs, tracked)
            if signature.calls == 1 and not self._obstacles:
                return None
            stream = self._device.random.bit_generator.state
            arrays = None if signature.refusals else self._run(signature, gpu, inputs, any(tracked))
            self._tell(signature)
            if arrays is None:
                self._device.random.bit_generator.state = stream
                return None
            pullback = signature.captured.pullback(self._lock) if any(tracked) else None
        for index in self._states if state.training else ():
            inputs[index].touch(record.here())
        outputs = [Tensor(array, self._device, record.lineage.source(None)) for array in arrays]
        if state.taping:
            record_graph(self._graph, inputs, outputs, pullback, stream)  # type: ignore[arg-type]
        return outputs

    def _signature(self, inputs: Sequence[Tensor], tracked: tuple[bool, ...]) -> _Signature:
        copied = [inputs[index] for index in self._copied]
        pinned = [*itertools.compress(inputs, self._is_pinned)]
        types = [(tensor.data.shape, tensor.data.dtype, tensor.device) for tensor in copied]
        key = state.training, gpu_settings.tf32, tracked, *types
        storage = [tensor.data for tensor in pinned] + [tensor.version for tensor in pinned]
        found = self._signatures.get(key)
        if found is None or not all(map(operator.is_, storage, found.storage)):
            if found is not None or len(self._signatures) >= MAX_SIGNATURES:
                self._signatures.clear()
            found = self._signatures[key] = _Signature(storage, refusals=dict(self._obstacles))
        found.calls += 1
        return found

    def _run(self, signature: _Signature, gpu: Gpu, inputs: Sequence[Tensor], trains: bool) -> Any:
        captured: Any = signature.captured
        if signature.calls > 3:
            if trains and captured.is_awaited:
                note_fallback(self._name, "it runs again before the backward pass of its last call")
                return None
            return captured.replay(inputs)
        _thread.is_busy = True
        try:
            if signature.calls == 2:
                self._check_room(inputs)
                kind = CapturedTraining if trains else CapturedInference
                signature.captured = captured = kind(self._flat, self._device, gpu, self._is_pinned)
                return None if trains else captured.rehearse(inputs)
            captured.capture(inputs)
            return captured.replay(inputs)
        except Exception as error:
            node = (captured and captured.node) or self._flat.nodes[0]
            why = str(error) if isinstance(error, NotCapturable) else error_text(error)
            signature.captured, signature.refusals = None, {node: reject("not-capturable", "{why}", why=why)}
            return None
        except BaseException:
            signature.calls, signature.captured = 1, None
            raise
        finally:
            _thread.is_busy = False

    def _check_room(self, inputs: Sequence[Tensor]) -> None:
        if any(tensor.device != self._device for tensor in inputs):
            raise NotCapturable("its inputs are on several devices")
        if sum(each.captured is not None for each in self._signatures.values()) >= MAX_CAPTURES:
            raise NotCapturable(f"{MAX_CAPTURES} other signatures of this graph are captured already")

    @property
    def _name(self) -> str:
        return f"the CUDA graph that gives {self._flat.outputs[0].node.name}"

    def _tell(self, signature: _Signature) -> None:
        recorder, verdicts = record.current(), signature.refusals
        if signature.told is (recorder or self) or (signature.calls < 3 and not verdicts):
            return
        signature.told = recorder or self
        if verdicts:
            node, verdict = next(iter(verdicts.items()))
            note_fallback(self._name, f"at {node.name} ({node.op.name}), {verdict.text}")
        elif self._flat is self._graph:  # Or these would hide the decisions of the graph's own backend.
            verdicts = dict.fromkeys(self._graph.nodes, accept("captured", "it is replayed in a CUDA graph"))
        if recorder is None or state.graph is None:
            return
        for node, each in verdicts.items():
            if node.logged and recorder.is_first((BACKEND, state.graph, node.logged, each.reason)):
                details = {**each.details, "text": each.text}
                decided = state.graph, BACKEND, node.logged, each.accepted, each.reason, details
                recorder.emit(events.PartitionDecided(*decided))
        members = [node.logged for node, each in verdicts.items() if node.logged and each.accepted]
        if members and recorder.is_first((BACKEND, state.graph)):
            recorder.emit(events.RegionFormed(state.graph, BACKEND, "CUDA graph", [*dict.fromkeys(members)]))
