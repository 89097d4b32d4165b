"""Where a backward slice starts: the expressions that failed, and those that did the same job and worked."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from ...flow import EACH, Ref, callee_name, flow_of
from ...flow.libraries import positional
from ...flow.syntax import is_stored, receiver_of
from ...replay import Block, Call, Lineage, Log, Node, Site
from ...schema import events

MIN_FOLLOWED = 4  # expressions; a shorter way back has lost the value, and lineage must help
MAX_EARLIER_CALLS = 4
MAX_HEADS, MAX_EARLIER_DATA = 4, 6
_TAKING_AXES = ("reshape", "transpose", "expand_dims", "squeeze", "tile", "broadcast_to")


def value_at(log: Log, site: Site | None) -> Ref | None:
    """The value that the syntax at `site` works on. For a loop, that is what it takes in each turn."""
    flow = flow_of(log)
    if (ref := flow.ref_at(site)) is None:
        return None
    node = ref.node
    if isinstance(node, ast.Tuple | ast.List) and is_stored(node):
        node = flow.program.parent(node)
    if isinstance(node, ast.For | ast.comprehension):
        return ref.at(node.iter, EACH)
    if isinstance(node, ast.Raise) and isinstance(guard := flow.program.parent(node), ast.If):
        node = guard
    if isinstance(node, ast.If | ast.While | ast.Assert):
        return ref.at(node.test)
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return | ast.Expr):
        return ref.at(node.value) if node.value else None
    if isinstance(node, ast.stmt) and not isinstance(node, ast.AugAssign):
        return None
    holder = flow.program.parent(node)
    is_looped = isinstance(holder, ast.For | ast.comprehension) and holder.iter is node
    return ref.at(node, EACH) if is_looped else ref.at(node)


def argument_of_call(log: Log, call: Call, index: int, count: int) -> list[Ref | None]:
    """What an outermost call was given as the array numbered `index` of `count`."""
    ref = flow_of(log).ref_at(call.stack or call.site)
    if ref is None or not isinstance(ref.node, ast.Call):
        return []
    given = ref.node.args
    if len(given) == count or any(isinstance(each, ast.Starred) for each in given):
        return [positional(ref, index)]
    rest = [*given[1:], *(each.value for each in ref.node.keywords)]
    return [ref.at(each) for each in (rest if index and rest else given[:1])]


def made_at(log: Log, record: Lineage | None) -> list[Ref | None]:
    """Where the data behind `record` entered the runtime."""
    flow = flow_of(log)
    found = record.ancestry(lambda each: each.op == "batch" or each.is_learned) if record else []
    seeds: list[Ref | None] = []
    for each in found:
        if each.op == "batch" and (ref := flow.ref_at(each.site)):
            field = each.attrs.get("field")
            seeds.append(ref if field is None else ref.part(EACH, field))
        elif not each.parents and not each.is_weight:
            seeds.append(value_at(log, each.site))
    return seeds


def _as_written(call: Call | None) -> Call | None:
    """The first layer of a container is given what the container is."""
    while call and call.parent and _is_first_in(call.parent.block, call.block):
        call = call.parent
    return call


def _is_first_in(container: Block, layer: Block) -> bool:
    return container.method is None and container.members[:1] == [layer]


def seeds_of_input(log: Log, node: Node) -> list[Ref | None]:
    """The expressions that gave a graph its input `node`."""
    call, inputs = _as_written(node.graph.call), node.graph.inputs
    if node.graph.purpose == "op" and node in inputs and (ref := value_at(log, node.graph.site)):
        direct = operands(ref, len(inputs))[inputs.index(node) :][:1]
    elif call and call.parent is None and node in inputs:
        direct = argument_of_call(log, call, inputs.index(node), len(inputs))
    else:
        direct = []
    fed = value_at(log, node.lineage.site) if node.graph.purpose == "symbol" and node.lineage else None
    if fed and callee_name(fed.node) in ("fit", "score", "predict") and fed.node.args:
        field = "label" if node.name.endswith("label") else "data"
        direct = [fed.at(fed.node.args[0], EACH, ("attr", field), 0)]
    is_followed = len(flow_of(log).slice(direct)) >= MIN_FOLLOWED
    return direct if is_followed else [*direct, *made_at(log, node.lineage)]


def operands(ref: Ref, count: int) -> list[Ref | None]:
    """Of the expression that ran an op of `count` inputs, as far as its syntax tells them apart."""
    node = ref.node
    if isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    elif isinstance(node, ast.Compare):
        parts = [node.left, *node.comparators]
    elif isinstance(node, ast.AugAssign):
        parts = [node.target, node.value]
    elif isinstance(node, ast.Call) and len(node.args) == count and callee_name(node) not in _TAKING_AXES:
        parts = list(node.args)
    else:
        parts = []
    return [ref.at(each) for each in parts] if len(parts) == count else [ref] * count


def given_to(ref: Ref | None) -> list[Ref]:
    """The positional arguments of a call, or the two sides of an operator."""
    if ref and isinstance(ref.node, ast.BinOp):
        return [ref.at(ref.node.left), ref.at(ref.node.right)]
    if ref and isinstance(ref.node, ast.Compare):
        return [ref.at(each) for each in (ref.node.left, *ref.node.comparators)]
    return [ref.at(each) for each in ref.node.args] if ref and isinstance(ref.node, ast.Call) else []


def receiver_at(log: Log, site: Site | None) -> Ref | None:
    """The object whose method is called at `site`."""
    ref = flow_of(log).ref_at(site)
    receiver = receiver_of(ref.node) if ref and isinstance(ref.node, ast.Call) else None
    return ref.at(receiver) if ref and receiver else None


def what_worked(log: Log, node: Node) -> list[Ref | None]:
    """What the same block took in the place of the input `node`, in its earlier calls."""
    call, inputs = _as_written(node.graph.call), node.graph.inputs
    if call is None or call.parent is not None or node not in inputs:
        return earlier_data(log, [node.lineage])
    outermost = [each for each in call.block.calls if each.parent is None]
    earlier = [each for each in outermost if each.position < call.position and not each.failed]
    place = inputs.index(node), len(inputs)
    return [seed for each in earlier[-MAX_EARLIER_CALLS:] for seed in argument_of_call(log, each, *place)]


def earlier_data(log: Log, failing: Iterable[Lineage | None]) -> list[Ref | None]:
    """The data that a training step has taken, unless it is the very data that failed."""
    own = {each for record in failing if record for each in record.ancestry()}
    heads = [log.lineages[head] for event in log.events_of(events.BackwardRan) for head in event.heads]
    used = [x for head in heads[:MAX_HEADS] for x in head.ancestry() if x.samples and x not in own]
    return [seed for each in used[:MAX_EARLIER_DATA] for seed in made_at(log, each)]


def last_reshaped(record: Lineage | None, axes: Sequence[int]) -> Lineage | None:
    """The user's own op that gave an array its sizes on `axes`, or without those, its shape."""

    def sizes(each: Lineage) -> tuple[int | None, ...]:
        shape = each.shape or ()
        return tuple(shape[axis] for axis in axes if axis < len(shape)) if axes else shape

    while record and record.parents and sizes(record.parents[0]) == sizes(record):
        record = record.parents[0]
    return record if record and record.parents and record.op != "batch" and not record.layer else None
