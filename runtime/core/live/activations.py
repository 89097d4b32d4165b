"""The latest outputs of every block and every named node, taken as they are computed.

A cached graph no longer calls its blocks, so the trace marks the values that each call returned.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from ..eager.tape import tape_modes
from ..eager.tensor import Tensor
from ..grad_mode import grad_mode
from ..ir.graph import Graph, Node, Value, next_id
from ..ir.op import Op
from ..record import Frame, Recorder, Site, call_stack, current
from ..support.scopes import Setting
from ..trace.bodies import body_scope
from ..trace.traced import Traced
from ..trace.tracer import tracing
from .activation_store import Budget, Owner, Track


class Returned(NamedTuple):
    """Marks a traced node as the result of a block's call.

    A node's `output` is the `position`th of `outputs` arrays from one traced call of a block.

    `call` and `loop` are ids from when that call ended and its loop, if any, began. It holds only numbers,
    so that a graph keeps no block alive and can still be copied.
    """

    owner: int
    call: int
    loop: int
    position: int
    outputs: int
    output: int


class _Here(threading.local):
    outermost = 0  # the number of the outermost call
    run = 0  # that of the graph that is running
    owner: Owner | None = None  # whose graph that is


class Activations:
    """The block observer that keeps activations for the debugger."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._clock = recorder, recorder.clock
        self.owners: dict[int, Owner] = {}
        self.budget = Budget()
        self.on_block: Callable[[], None] = lambda: None  # A new model, or a new part of one, is met.
        self.on_node: Callable[[Track], None] = lambda track: None  # A node runs for the first time.
        self.on_call_end: Callable[[], None] = lambda: None
        self._numbers: dict[int, int] = {}  # of owners, by the `id` of a block's identity or of a graph
        self._count, self._here = itertools.count(1).__next__, _Here()

    def owner_of(self, subject: object) -> Owner:
        """`subject` is a block or a graph. A block's children become known with it."""
        if (owner := self.owners.get(self._numbers.get(_key_of(subject), 0))) is None:
            owner, waiting = self._adopt(subject), [subject]
            while waiting:
                for child in vars(waiting.pop()).get("_children", {}).values():
                    if _key_of(child) not in self._numbers:
                        self._adopt(child)
                        waiting.append(child)
            if owner.identity:
                self.on_block()
        return owner

    def _adopt(self, subject: Any) -> Owner:
        key, number = _key_of(subject), self._count()

        def forget(_: object) -> None:
            self._numbers.pop(key, None)
            self.owners.pop(number, None)

        owner = self.owners[number] = Owner(
            number, weakref.ref(subject, forget), vars(subject).get("_identity")
        )
        self._numbers[key] = number
        return owner

    def _owner_at(self, frame: Frame | None) -> Owner | None:
        return self.owners.get(self._numbers.get(id(frame.block), 0)) if frame else None

    @property
    def _is_on(self) -> bool:
        return current() is self._recorder and not tape_modes.is_replaying

    # What the runtime tells it

    def block_entered(self, block: object, frame: Frame, inputs: Mapping[str, Tensor | Traced]) -> None:
        owner = self.owner_of(block)
        if frame.parent is None and tracing.trace is None and self._is_on:
            self._here.outermost = self._count()
            for name, handle in inputs.items():
                if type(handle) is Tensor:
                    self._keep_input(owner, name, handle)

    def block_returned(self, block: object, frame: Frame, handles: Sequence[Tensor | Traced]) -> None:
        owner = self.owner_of(block)
        if tracing.trace is not None or Traced in map(type, handles):
            self._mark(owner, handles)
        elif handles and self._is_on:
            self.keep(owner.returned, (self._count(),), handles)  # type: ignore[arg-type]
            if frame.parent is None:
                self.on_call_end()

    def running(self, graph: Graph, inputs: Sequence[Tensor]) -> AbstractContextManager[None]:
        """A scope around a graph that runs op by op, which may be a body or a region of another."""
        if not self._is_on:
            return nullcontext()
        here, scope = self._here, {}
        if (owner := here.owner) is None or (
            call_stack.frame and owner is not self._owner_at(call_stack.frame)
        ):
            if (owner := self._owner_at(call_stack.frame)) is None:
                owner, here.outermost = self.owner_of(graph), self._count()
            here.run, scope = self._count(), {"owner": owner}
        for value, tensor in zip(graph.inputs, inputs):
            node = value.node
            if scope and node.is_variable and node.binding is None:
                self._keep_input(owner, node.name, tensor)
            # A block may return what it was given, which no op of this graph computes.
            if node.returned and (node.is_variable if scope else _is_placeholder(node)):
                self._keep_returned(node, {0: tensor})
        return Setting(here, scope)

    def ran(
        self, op: Op, outputs: Sequence[Tensor], site: Site | None, frame: Frame | None, node: Node | None
    ) -> None:
        if tape_modes.is_replaying:
            return
        if (owner := self._here.owner) is None:
            if (owner := self._owner_at(frame)) and (name := self._eager_name(owner, op, site, node)):
                self.keep(self._node(owner, name, op, site), (self._count(),), outputs)
        elif node is not None and getattr(op, "is_region", False):  # Another engine ran it.
            for value, tensor in zip(op.subgraphs[0].outputs, outputs):
                self._keep_node(owner, value.node, {value.output: tensor})
        elif node is not None and op.name != "_tap":
            self._keep_node(owner, node, dict(enumerate(outputs)))

    # Keeping

    def keep(self, track: Track, place: tuple[int, ...], tensors: Sequence[Tensor]) -> None:
        self._join_pass(track)
        is_watched = bool(track.on_pass_end)
        track.outputs_at(place, 0)[:] = [self.budget.hold(each, is_watched) for each in tensors]

    def _join_pass(self, track: Track) -> None:
        """A pass is all that is recorded for one `backward`, or else one outermost call."""
        step, is_recorded = self._clock.step, grad_mode.taping
        now = (step, grad_mode.last_backward) if is_recorded else self._here.outermost
        if track.in_pass != now:
            for listener in track.on_pass_end:
                listener(track)
            track.calls, track.turns, track.dropped, track.serial = {}, {}, 0, self._count()
            track.in_pass, track.step = now, step
            track.is_recorded, track.is_training = is_recorded, grad_mode.training

    def _node(self, owner: Owner, name: str, op: Op | None, site: Site | None) -> Track:
        if (track := owner.nodes.get(name)) is None:
            names = tuple(f"{name}_{each}" for each in op.output_names()) if op else ()
            track = owner.nodes[name] = Track(name, names, site)
            self.on_node(track)
        return track

    def _keep_input(self, owner: Owner, name: str, tensor: Tensor) -> None:
        self.keep(self._node(owner, name, None, None), (self._here.outermost,), [tensor])

    def _keep_node(self, owner: Owner, node: Node, outputs: dict[int, Tensor]) -> None:
        track, order = self._node(owner, node.name, node.op, node.site), node.logged or node.id
        for index, tensor in outputs.items():
            self._put(track, order, 0, index, node.op.output_count, tensor)
        if node.returned:
            self._keep_returned(node, outputs)

    def _keep_returned(self, node: Node, outputs: dict[int, Tensor]) -> None:
        for each in node.returned:
            if each.output in outputs and (owner := self.owners.get(each.owner)):
                self._put(
                    owner.returned, each.call, each.loop, each.position, each.outputs, outputs[each.output]
                )

    def _put(self, track: Track, call: int, loop: int, position: int, count: int, tensor: Tensor) -> None:
        """A graph computes outputs one by one, in an order of its own, and a loop's again at each turn."""
        self._join_pass(track)
        key = (run := self._here.run), call, position
        turn = track.turns[key] = track.turns.get(key, 0) + 1
        outputs = track.outputs_at((run, loop or call, turn, call), count)
        outputs[position] = self.budget.hold(tensor, bool(track.on_pass_end))

    def _eager_name(self, owner: Owner, op: Op, site: Site | None, mirror: Node | None) -> str | None:
        if owner.eager_pass != self._here.outermost:
            owner.eager_pass, owner.eager_turns = self._here.outermost, {}
        turn = owner.eager_turns[site, op.name] = owner.eager_turns.get((site, op.name), 0) + 1
        if mirror is not None:
            owner.eager_names[site, op.name, turn] = mirror.name
        return owner.eager_names.get((site, op.name, turn))

    def _mark(self, owner: Owner, handles: Sequence[Tensor | Traced]) -> None:
        call = next_id()
        for position, handle in enumerate(handles):
            # A parameter's node outlives the trace.
            if (value := _value_at_rest(handle)) and value.node.binding is None:
                mark = Returned(
                    owner.number, call, body_scope.body_started, position, len(handles), value.output
                )
                value.node.returned += (mark,)


def _key_of(subject: object) -> int:
    return id(vars(subject).get("_identity", subject))


def _is_placeholder(node: Node) -> bool:
    return node.op.name in ("_loop_slice", "_loop_state")


def _value_at_rest(handle: Tensor | Traced) -> Value | None:
    """None for a constant, and for a view whose base has moved on: reading either would change the graph."""
    if not isinstance(handle, Traced):
        return None
    links = handle.chain(certain=False)
    return None if any(x.base and x.base._value != x._base_value for x in links) else handle._value
