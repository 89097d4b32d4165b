"""A graph captured for one signature: without a tape, or as a forward and a backward pass.

Parameters and states are read where they are. Other inputs are copied in, and results are copied out, so a
replay overwrites nothing that the user holds.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from ...devices import Context
from ...devices.cuda import Gpu
from ...devices.notes import error_text, note_fallback
from ...eager.tape import Leaf, is_tracked
from ...eager.tensor import Tensor, Version
from ...execute.backward import backpropagate
from ...execute.run import run_op
from ...execute.whole import Pullback
from ...ir.env import Array
from ...ir.graph import Graph, Node
from ...state import state
from . import many
from .capture import Buffers, Recording
from .fusing import FusedGraph
from .pullbacks import PullInto


class Captured:
    """`node` is the one that was launched last, and so the one to blame if the capture fails."""

    recording: Recording
    node: Node | None = None

    def __init__(self, graph: Graph, device: Context, gpu: Gpu, is_pinned: Sequence[bool]) -> None:
        self._graph, self._device, self._gpu, self._is_pinned = graph, device, gpu, is_pinned
        self._copied = [index for index, pinned in enumerate(is_pinned) if not pinned]
        self._buffers = Buffers(gpu)

    def capture(self, inputs: Sequence[Tensor]) -> None:
        pairs = zip(inputs, self._is_pinned)
        self._inputs = [tensor.data if is_pinned else tensor.data.copy() for tensor, is_pinned in pairs]
        self.recording = Recording(self._gpu, self._device, self._buffers, lambda: self._forward(inputs))

    def _forward(self, inputs: Sequence[Tensor]) -> list[Array]:
        raise NotImplementedError

    def replay(self, inputs: Sequence[Tensor]) -> list[Array]:
        for index in self._copied:
            self._inputs[index][...] = inputs[index].data
        self.recording.replay()
        return [array.copy() for array in self.recording.result]


class CapturedInference(Captured):
    def __init__(self, graph: Graph, device: Context, gpu: Gpu, is_pinned: Sequence[bool]) -> None:
        super().__init__(graph, device, gpu, is_pinned)
        self._fused = FusedGraph(graph, device, gpu, [each and not state.training for each in is_pinned])
        self._pinned = [index for index, pinned in enumerate(is_pinned) if pinned]
        self._stamp: list[int] = []
        self._versions: list[Version] = []

    def rehearse(self, inputs: Sequence[Tensor]) -> list[Array]:
        """Run the launches at once, which compiles them and prepares the weights. A capture cannot."""
        self._follow_weights(inputs)
        return [array.copy() for array in self._run([tensor.data for tensor in inputs])]

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        try:
            with state.using(taping=False):
                return self._fused.run(arrays)
        finally:
            self.node = self._fused.node

    def _forward(self, inputs: Sequence[Tensor]) -> list[Array]:
        return self._run(self._inputs)

    def _follow_weights(self, inputs: Sequence[Tensor]) -> None:
        if not self._versions:  # They stay the same objects for as long as the signature holds.
            self._versions = [inputs[index].version for index in self._pinned]
        stamp = [-1 if each.is_lent else each.count for each in self._versions]  # Lent: writes go uncounted.
        if stamp != self._stamp or -1 in stamp:
            self._fused.refresh()
            self._stamp = stamp

    def replay(self, inputs: Sequence[Tensor]) -> list[Array]:
        self._follow_weights(inputs)
        return super().replay(inputs)


class CapturedTraining(Captured):
    """The tape of the captured forward pass is kept. Each replay refills the arrays on it."""

    def __init__(self, graph: Graph, device: Context, gpu: Gpu, is_pinned: Sequence[bool]) -> None:
        super().__init__(graph, device, gpu, is_pinned)
        self._passes: dict[tuple[bool, ...], _BackwardPass] = {}
        self._turn = 0
        self._awaited: Any = None

    def _forward(self, inputs: Sequence[Tensor]) -> list[Array]:
        graph, device = self._graph, self._device
        own = [Tensor(array, device, tensor.origin) for array, tensor in zip(self._inputs, inputs)]
        for tensor, given in zip(own, inputs):
            tensor.source = Leaf(tensor, "write") if is_tracked(given) else None
        tensors = dict(zip(graph.inputs, own))
        for node in graph.nodes:
            self.node = node
            tensors.update(
                zip(node.outputs, run_op(node.op, [tensors[v] for v in node.inputs], device, node.site))
            )
        self.leaves, self.heads = [each.source for each in own], [tensors[value] for value in graph.outputs]
        return [head.data for head in self.heads]

    @property
    def is_awaited(self) -> bool:
        """Whether a backward pass may still come for the last replay, and need what it left."""
        return self._awaited is not None and self._awaited() is not None

    def pullback(self, lock: Any) -> Pullback:
        """For the replay that has just run. After another it answers None, and the graph is run again."""
        self._turn = turn = self._turn + 1

        def pull(grads: Sequence[Array | None], rooms: Sequence[Array]) -> list[Array | None] | None:
            with lock:
                if turn != self._turn:
                    return None
                self._gpu.activate()
                given = tuple(grad is not None and is_tracked(head) for grad, head in zip(grads, self.heads))
                if given not in self._passes:
                    self._passes[given] = _BackwardPass(self.leaves, self.heads, given)
                self._awaited = None
                return self._passes[given].run(self._gpu, self._device, self._buffers, grads, rooms)

        self._awaited = weakref.ref(pull)
        return PullInto(pull, len(self.leaves))


class _BackwardPass:
    """From the gradients of the `given` heads. It runs once as plain launches, and is then captured."""

    def __init__(self, leaves: Sequence[Leaf | None], heads: Sequence[Tensor], given: Sequence[bool]) -> None:
        self._leaves, self._given = leaves, [index for index, is_given in enumerate(given) if is_given]
        self._heads = [heads[index] for index in self._given]
        self._recording: Recording | None = None
        self._calls = 0

    def run(
        self, gpu: Gpu, device: Context, buffers: Buffers, grads: Sequence[Array], rooms: Sequence[Array]
    ) -> list[Array | None]:
        """Each gradient is copied out: into its room, if it has one that fits."""
        seeds = [grads[index] for index in self._given]
        self._calls += 1
        if self._calls == 2 and seeds:
            try:
                self._seeds = [seed.copy() for seed in seeds]
                self._recording = Recording(gpu, device, buffers, lambda: self._found(device, self._seeds))
            except Exception as error:
                note_fallback("the CUDA graph of a backward pass", error_text(error))
        if self._recording is None:
            found = self._found(device, seeds)
        else:
            for buffer, seed in zip(self._seeds, seeds):
                buffer[...] = seed
            self._recording.replay()
            found = self._recording.result
        results = [None if grad is None else _room_for(gpu, grad, room) for grad, room in zip(found, rooms)]
        many.copy(gpu, *([each for each in group if each is not None] for group in (results, found)))
        return results

    def _found(self, device: Context, seeds: Sequence[Array]) -> list[Array | None]:
        tensors, wanted = [Tensor(seed, device) for seed in seeds], [each for each in self._leaves if each]
        found = backpropagate(self._heads, tensors, retain_graph=True, wanted=wanted)
        return [found[leaf].data if leaf in found else None for leaf in self._leaves]


def _room_for(gpu: Gpu, grad: Array, room: Array) -> Array:
    fits = type(room) is type(grad) and room.shape == grad.shape and room.dtype == grad.dtype
    return room if fits and gpu.holds(room) else gpu.xp.empty(grad.shape, grad.dtype)
