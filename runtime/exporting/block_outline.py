"""The outline of a traced block: its tree of blocks, their calls, and their arrays."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import cast

from ..core.eager.tensor import Tensor
from ..core.errors import MXNetError
from ..core.ir.graph import Node, Value, auxiliary_inputs, postorder
from ..core.ops.custom import Function
from ..core.pytorch.outline import Call, Kind, Outline, Owner, Parameter, Stored
from ..core.record import Frame
from ..core.shapes.scope import Scope
from ..core.trace.pytrees import SLOT
from ..core.trace.tracer import Guard
from ..frontend.facade import is_facade
from ..gluon import nn, rnn
from ..gluon.base_block import Block
from ..gluon.forward_methods import named_arguments, style_of
from ..gluon.nn.dense import Affine
from ..gluon.symbol_block import SymbolBlock
from .custom_gradients import hand_written
from .recovered_outline import Recover, Recovery
from .sources import Source

_SEQUENCES = (nn.Sequential.forward, nn.HybridSequential.hybrid_forward)


def _kind(block: Block) -> Kind:
    if isinstance(block, SymbolBlock):
        return "recovered"
    if style_of(type(block))[1] in _SEQUENCES:
        return "sequence"
    if block._identity.method is not None or ".model_zoo." in type(block).__module__:
        return "written"
    return "composite" if block._children and not isinstance(block, Affine) else "layer"


def _cell_mode(block: Block) -> str | None:
    if block._identity.method is not None or block._forward_hooks or block._forward_pre_hooks:
        return None
    if isinstance(block, rnn.RNNCell):
        return f"rnn_{block._activation}" if block._activation in ("tanh", "relu") else None
    if not isinstance(block, rnn.LSTMCell | rnn.GRUCell):
        return None
    if (block._activation, block._recurrent_activation) == ("tanh", "sigmoid"):
        return "lstm" if isinstance(block, rnn.LSTMCell) else "gru"
    return None


def _nested(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        for body in node.op.subgraphs:
            yield from body.nodes
            yield from _nested(body.nodes)


class BlockOutline:
    """Builds the `Outline` of a traced block."""

    def __init__(self, source: Source, scope: Scope) -> None:
        assert source.trace
        self._source, self._trace, self._scope = source, source.trace, scope
        every = [node for node in self._trace.finished.nodes if not node.is_variable]
        inner = set(_nested(every))
        outer = [
            *source.model.outputs,
            *self._trace.updates,
            *(Value(node) for node in every if node not in inner),
        ]
        reached = postorder(outer)
        self._nodes = sorted((node for node in reached if not node.is_variable), key=lambda node: node.id)
        self._variables = [node for node in reached if node.is_variable and node.binding is not None]
        self._constants = {id(x.binding): Value(x) for x in self._variables if isinstance(x.binding, Tensor)}
        self._owners: dict[int, Owner] = {}
        self._calls: dict[Frame, Call] = {}
        self._root = Call(self._owner(self._trace.block), None)

    def outline(self, guards: Sequence[Guard], recover: Recover) -> Outline:
        """`guards` are those of the trace that other sizes could fail."""
        arguments, finished = self._trace.arguments, self._trace.finished
        calls = {node: self._call(node.frame) for node in (*self._nodes, *_nested(self._nodes))}
        stored, nodes = self._stored(), []
        for call, run in itertools.groupby(self._nodes, calls.__getitem__):
            own = list(run)
            if call.owner.kind == "recovered":
                recovery = Recovery(call, own, stored, self._scope, recover)
                own, calls = recovery.order, calls | recovery.calls
            nodes += own
        block, (args, kwargs) = self._trace.block, arguments.skeleton
        named = named_arguments(type(block), args, kwargs)
        if isinstance(block, SymbolBlock) and len(named) == len(block._inputs):
            named = list(zip(block._inputs, args))
        count = len(self._source.model.outputs)
        own_result = cast(Sequence[object], finished.skeleton)[0]
        result = (SLOT if count == 1 else (SLOT,) * count) if self._source.is_cut else own_result
        functions = {
            x: hand_written(x, self._scope, self._trace.is_training)
            for x in calls
            if isinstance(x.op, Function)
        }
        parameters = [Parameter(*each) for each in named]
        placed = self._placed(guards, calls)
        return Outline(
            self._root,
            nodes,
            calls,
            stored,
            parameters,
            finished.inputs,
            result,
            placed,
            self._trace.updates,
            functions,
        )

    def _owner(self, block: Block) -> Owner:
        if found := self._owners.get(id(block)):
            return found
        cls: type = type(block)
        kind = _kind(block)
        is_named = kind == "written" or (
            kind == "sequence" and cls not in (nn.Sequential, nn.HybridSequential)
        )
        owner = self._owners[id(block)] = Owner(
            cls.__name__, kind, cls if is_named else None, cell=_cell_mode(block)
        )
        owner.has_source = kind == "written" and block._identity.method is not None
        owner.settings = {
            key: x
            for key, x in vars(block).items()
            if type(x) in (bool, int, float, tuple, str) and key != "_active"
        }
        if kind != "recovered":
            owner.arrays = {key: param._value for key, param in block._reg_params.items()}
        for key, held in vars(block).items():
            if (
                is_facade(held)
                and not held._namespace.symbolic
                and (value := self._constants.get(id(held._handle)))
            ):
                owner.arrays[key] = value
        owner.children = self._children(block, kind)
        return owner

    def _children(self, block: Block, kind: Kind) -> dict[str, Owner]:
        """Those that are only numbered go into a list: the block's own, if it keeps them in one."""
        children = {key: self._owner(child) for key, child in block._children.items()}
        if kind == "sequence":
            return children
        lists = {
            key: list(map(self._owner, held))
            for key, held in vars(block).items()
            if isinstance(held, list | tuple) and held and all(isinstance(each, Block) for each in held)
        }
        listed = {owner for owners in lists.values() for owner in owners}
        numbered = [owner for key, owner in children.items() if key.isdecimal() and owner not in listed]
        children = {key: owner for key, owner in children.items() if not key.isdecimal()}
        named = set(children.values())
        lists = {key: owners for key, owners in lists.items() if not named.issuperset(owners)}
        lists |= {"layers" + "_" * ("layers" in children | lists): numbered} if numbered else {}
        return children | {
            key: Owner("", "sequence", children=dict(zip(map(str, itertools.count()), x)))
            for key, x in lists.items()
        }

    def _call(self, frame: Frame | None) -> Call:
        """A block that no longer exists, such as a slice of a Sequential, is part of its caller."""
        if frame is None or frame.traced is None:
            return self._root
        if frame not in self._calls:
            parent, block = self._call(frame.parent), frame.traced.block()
            is_merged = block is None or (block is self._trace.block and parent is self._root)
            facts = frame.site, frame.traced.arguments, frame.traced.results
            self._calls[frame] = parent if is_merged else Call(self._owner(block), parent, *facts)
        return self._calls[frame]

    def _stored(self) -> dict[Value, Stored]:
        device, model = self._trace.arguments.device, self._source.model
        states = {value for node in self._nodes for value in auxiliary_inputs(node)}
        states |= self._trace.updates.keys()
        attributes = {value for owner in self._owners.values() for value in owner.arrays.values()}
        found, constants = {}, dict[Hashable, Stored]()
        for node in self._variables:
            value, held = Value(node), node.binding
            try:
                name, array = model.weights.get(value) or (
                    node.name,
                    (held if isinstance(held, Tensor) else held._stored(device)).to_host(),
                )
            except MXNetError:  # Only a result that nothing uses needs it.
                continue
            if isinstance(held, Tensor):
                made = Stored(value, name, array, "buffer", is_constant=value not in attributes)
                key = self._call(node.frame).owner, array.shape, array.dtype, array.tobytes()
                found[value] = constants.setdefault(key, made) if made.is_constant else made
                continue
            holder = held._identity.parent
            is_state = (
                value in states
                or array.dtype.kind != "f"
                or not (held._differentiable or holder and holder.method is None)
            )
            is_frozen = held.grad_req == "null" or held.lr_mult == 0
            found[value] = Stored(
                value, name, array, "buffer" if is_state else "frozen" if is_frozen else "trained"
            )
        return found

    def _placed(
        self, guards: Sequence[Guard], calls: dict[Node, Call]
    ) -> dict[Node | None, list[tuple[Guard, Call]]]:
        """Each guard by the node that follows it, with the innermost call that made it."""
        finished, placed, wanted = self._trace.finished, defaultdict(list), set(map(id, guards))
        for number, guard in enumerate(finished.guards):
            if id(guard) in wanted:
                around = [frame for frame in self._calls if number in frame.traced.guards]
                call = max(
                    (self._calls[x] for x in around),
                    key=lambda x: len(list(x.outwards())),
                    default=self._root,
                )
                placed[
                    next((node for node in finished.nodes[guard.position :] if node in calls), None)
                ].append((guard, call))
        return placed
