"""Reverse-mode differentiation over the tape."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from .. import record
from ..devices import Context
from ..devices.out_of_memory import out_of_memory
from ..eager.signatures import env_for
from ..eager.tape import (
    Entry,
    Leaf,
    Link,
    Output,
    Source,
    behind,
    gradient_buffers,
    reach_also,
    reached_by,
    record_op,
    tape_modes,
)
from ..eager.tensor import Tensor
from ..errors import NotRecorded, ShapeConflict
from ..grad_mode import grad_mode
from ..ir.env import Array
from ..ir.functional import Operand, listed, one_or_all
from ..ir.graph import Node, next_id
from ..ir.op import defines
from ..ops._bases import Counted
from ..ops.unary import Copy
from ..record import here, lineage
from ..sparse.arrays import Sparse, as_stype, dense_on, total
from ..support.scopes import aside
from ..support.silencing import expect_objects
from ..watch.gradients import GradientWatch, update_probe
from ..watch.overwrites import overwritten, report_reads
from . import compiled_eager, moving_averages, settrace_pause
from .nan_search import FiniteWatch
from .observers import observer
from .run import functional, program_for, run_op
from .taped_graph import WholeGraph

_LONG_TAPE, _OBJECTS_PER_ENTRY = 500, 12


class _FirstOrderOnly(Counted):
    """Marks on the tape a gradient that a kernel computed, so that differentiating it again is refused."""

    of: str

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"the gradient of {self.of}"


def backpropagate(
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
    wanted: Collection[Leaf | Output] | None = None,
    in_place: Collection[Leaf] = (),
    reached: Sequence[Entry | Link] | None = None,
    release: Callable[[Entry], None] = Entry.free,
) -> dict[Source, Tensor]:
    """The gradient for each leaf that `heads` depend on, or for the leaves and intermediates in `wanted`.

    Those of the leaves `in_place` may be computed straight into their buffers. `reached` is all that lies
    `behind` the heads, if the caller has it.
    """
    for head, grad in zip(heads, head_grads):
        _check_head(head, grad)
    reached = behind([head.source for head in heads]) if reached is None else reached
    entries = _reachable(heads, reached)
    needed, moves = _needing_gradients(entries, wanted), moving_averages.due(reached, wanted)
    kept = {each for each in wanted or () if isinstance(each, Output)}
    totals: dict[Source, Operand] = {}
    with aside().also(grad_mode, taping=create_graph, is_propagating=wanted is None):
        for head, grad in zip(heads, head_grads):
            if isinstance(head.source, Leaf | Output):
                F = functional(head.device, head.origin.made)
                seed = grad or Tensor(head.device.xp.ones(head.shape, head.dtype), head.device, head.origin)
                _accumulate(totals, head.source, Operand(F, seed).astype(head.dtype))
        may_compile = not (create_graph or kept or tape_modes.is_replaying or observer())
        for mode, group in itertools.groupby(
            reversed(entries), _stretch_of if may_compile else lambda _: None
        ):
            stretch = list(group)
            if mode and _run_compiled(stretch, *mode, totals, needed, in_place):
                for entry in () if retain_graph else stretch:
                    release(entry)
                continue
            for entry in stretch:
                outputs = [Output(entry, index) for index in range(entry.op.output_count)]
                grads = [totals.get(each) if each in kept else totals.pop(each, None) for each in outputs]
                if any(grads) and not needed.isdisjoint(entry.sources):
                    for source, each in zip(entry.sources, _of_entry(entry, grads, needed, in_place)):
                        if each is not None:
                            _accumulate(totals, source, _tied(each, entry, source) if create_graph else each)
                # Op by op, what only a graph's other outputs need would be left for a pass from those.
                if not retain_graph and not (type(entry.op) is WholeGraph and None in grads):
                    release(entry)
    for node in () if retain_graph else reached:
        if type(node) is Link and not node.moves:  # Or a state carried from step to step would hold them all.
            node.sources = ()
    with np.errstate(all="ignore") if moves else contextlib.nullcontext():
        for move in moves:
            move.make()
    return {
        source: grad.handle for source, grad in totals.items() if isinstance(source, Leaf) or source in kept
    }


def _accumulate(totals: dict[Source, Operand], source: Source, grad: Operand) -> None:
    if (earlier := totals.get(source)) is None:
        totals[source] = grad
    elif type(grad.handle.data) is Sparse:  # Broadcasting would make two sparse arrays dense.
        totals[source] = earlier.F.elemwise_add(earlier, grad)
    else:
        totals[source] = earlier + grad


def _of_entry(
    entry: Entry, grads: Sequence[Operand | None], needed: Container[Source], in_place: Collection[Leaf]
) -> list[Operand | None]:
    needs = [source in needed for source in entry.sources]
    with grad_mode.using(training=entry.training):
        try:
            if type(entry.op) is WholeGraph:
                return _of_graph(entry, grads, needs, in_place)
            return _differentiate(entry, grads, needs)
        except MemoryError as error:
            raise _out_of_memory(error, entry) from None


def _stretch_of(entry: Entry) -> tuple[Context, bool] | None:
    """Neighbours with one device and mode are compiled together. None for an entry that goes by itself."""
    op, held = entry.op, entry.held
    # The ops of a graph will be compiled with it, once it is hot.
    if entry.pullback or op.is_dynamic or type(op) is _FirstOrderOnly or type(entry.place) is Node:
        return None
    if entry.is_sparse:
        return None
    is_moved = held[4] is not held[-1] and held[4] != held[-1]
    return None if is_moved or overwritten(entry) else (held[-1], entry.training)


def _any_sparse(grads: Iterable[Operand | None]) -> bool:
    """Such a gradient goes op by op: kernels would lose its rows of zeros, which lazy updates visit."""
    return any(grad is not None and type(grad.handle.data) is Sparse for grad in grads)


def _run_compiled(
    stretch: Sequence[Entry],
    device: Context,
    training: bool,
    totals: dict[Source, Operand],
    needed: set[Source],
    in_place: Collection[Leaf],
) -> bool:
    members = {entry: None for entry in stretch if not needed.isdisjoint(entry.sources)}
    seeded = [key for key in totals if type(key) is Output and key.entry in members]
    if _any_sparse(map(totals.get, seeded)):
        return False
    seeds = {key: _moved(totals[key].handle, device).data for key in seeded}
    with grad_mode.using(training=training), contextlib.suppress(MemoryError):  # Op by op, the op is named.
        found = compiled_eager.gradients_of(list(members), device, seeds, needed, in_place) if seeds else []
        if found is not None:
            for key in seeded:
                del totals[key]
            F, origin = functional(device, stretch[-1].site), lineage.gradient_at(stretch[-1].site)
            for source, array in found:
                _accumulate(totals, source, Operand(F, Tensor(array, device, origin)))
            return True
    return False


def _tied(grad: Operand, entry: Entry, source: Source) -> Operand:
    """A gradient that is constant in `source` has a derivative all the same: zero."""
    (twin,) = run_op(Copy(), [grad.handle], site=entry.site, view=True)
    reach_also(twin, [source, Output(entry, 0)] if entry.moves else [source])
    return Operand(grad.F, twin)


def backward(
    heads: Sequence[Tensor], head_grads: Sequence[Tensor | None], retain_graph: bool = False
) -> None:
    """Write gradients into the leaves' buffers. A leaf behind a blocked gradient gets zeros."""
    reached = behind([head.source for head in heads])
    entries = [node for node in reached if type(node) is Entry]
    if len(entries) >= _LONG_TAPE:
        expect_objects(_OBJECTS_PER_ENTRY * len(entries))
    if settrace_pause.tracer and all(
        x.pullback is None and settrace_pause.are_built_in([x.op]) for x in entries
    ):
        settrace_pause.call(_write_gradients, heads, head_grads, retain_graph, reached, entries)
    else:
        _write_gradients(heads, head_grads, retain_graph, reached, entries)


def _write_gradients(
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    retain_graph: bool,
    reached: list[Entry | Link],
    entries: list[Entry],
) -> None:
    sources = [*itertools.chain.from_iterable(map(reached_by, reached))]
    leaves = {source for source in sources if type(source) is Leaf}
    if not leaves and any(isinstance(source, Output) and source.entry.is_freed for source in sources):
        raise _already_freed(heads[0])
    in_place = _written_once(entries, [*heads, *filter(None, head_grads)])
    recorder = record.current()
    spent: list[Entry] = []
    if recorder:
        site, watch = here(1), recorder.companion(GradientWatch)
        weights = watch.before(site, heads, entries)
    release = spent.append if recorder else Entry.free  # A step that goes wrong is gone over again.
    found = backpropagate(
        heads, head_grads, retain_graph=retain_graph, in_place=in_place, reached=reached, release=release
    )
    for leaf in leaves | {source for source in found if type(source) is Leaf}:
        grad: Any = found[leaf].data if leaf in found else 0
        if type(buffer := leaf.grad.data) is Sparse:
            if leaf.request == "write":
                buffer[...] = grad
            elif leaf in found:
                buffer[...] = total([buffer, as_stype(grad, buffer.stype)])
        elif leaf.request == "add":
            buffer += dense_on(leaf.grad.device, grad)
        elif grad is not buffer:
            buffer[...] = dense_on(leaf.grad.device, grad)
        leaf.grad.touch()
        leaf.is_fresh = True
    if recorder:
        if weights:
            watch.after(site, weights)
        recorder.clock.pass_ended(update_probe, entries)
        recorder.companion(FiniteWatch).check(site, heads, head_grads, entries, backpropagate)
        for entry in spent:
            entry.free()
    grad_mode.last_backward = next_id()


def _written_once(entries: Sequence[Entry], given: Sequence[Tensor]) -> set[Leaf]:
    """The leaves whose dense buffer only one entry has a gradient for, and which the pass does not read."""
    sources = itertools.chain([tensor.source for tensor in given], *[entry.sources for entry in entries])
    leaves = [source for source in sources if type(source) is Leaf]
    uses = Counter([leaf.grad.version for leaf in leaves])
    once = {
        leaf.grad.version: leaf
        for leaf in leaves
        if leaf.request == "write" and uses[leaf.grad.version] == 1 and type(leaf.grad.data) is not Sparse
    }
    read = itertools.chain([tensor.version for tensor in given], *[entry.versions for entry in entries])
    return {once[version] for version in once.keys() - read}


def _out_of_memory(error: MemoryError, entry: Entry) -> MemoryError:
    inputs = entry.inputs
    types = [each.shape for each in inputs], [each.dtype for each in inputs]
    return out_of_memory(error, f"the gradient of {entry.op.name}", inputs[0].device, *types)


def _check_head(head: Tensor, grad: Tensor | None) -> None:
    if head.source is None:
        made = f", made at {head.origin.made}," if head.origin.made else ""
        problem = f"cannot differentiate: the array{made} was not computed inside `with autograd.record():`"
        raise NotRecorded(problem, made=head.origin.made, freed=False)
    if grad is not None and grad.shape != head.shape:
        raise ShapeConflict(f"the head gradient is {grad.shape}, but the array is {head.shape}")


def _already_freed(head: Tensor) -> NotRecorded:
    problem = "cannot differentiate twice: the first backward freed the graph. Pass retain_graph=True."
    return NotRecorded(problem, made=head.origin.made, freed=True)


def _reachable(heads: Sequence[Tensor], reached: Sequence[Entry | Link]) -> list[Entry]:
    """The entries behind `heads`, oldest first. One that an earlier pass freed counts as a constant."""
    for head in heads:
        if isinstance(head.source, Output) and head.source.entry.is_freed:
            raise _already_freed(head)
    plain = [node for node in reached if type(node) is Entry and not (node.peers or node.is_freed)]
    if len(plain) == len(reached):
        return sorted(plain, key=attrgetter("id"))
    found: set[Entry] = set()
    stack = [head.source for head in heads]
    while stack:
        source = stack.pop()
        if isinstance(source, Output) and source.entry not in found and not source.entry.is_freed:
            found.add(source.entry)
            stack += source.entry.sources
    return sorted(found, key=attrgetter("id"))


def _needing_gradients(entries: Sequence[Entry], wanted: Iterable[Source] | None) -> set[Source]:
    if wanted is None:
        wanted = [source for entry in entries for source in entry.sources if type(source) is Leaf]
    needed: set[Source] = set(wanted)
    for entry in entries:
        if not needed.isdisjoint(entry.sources):
            outputs = zip(itertools.repeat(entry), range(len(entry.held) // 5 - len(entry.sources)))
            needed.update(outputs)  # type: ignore[arg-type]  # Plain tuples equal Outputs, and cost less.
    return needed


def _restored(tensors: Sequence[Tensor], sources: Iterable[Source]) -> Sequence[Tensor]:
    """Back on the tape, if the pass itself is taped."""
    for tensor, source in zip(tensors, sources) if grad_mode.taping else ():
        tensor.source = source
    return tensors


def _moved(grad: Tensor, device: Context) -> Tensor:
    """A gradient follows `copyto` back to the device that the array came from."""
    if grad.device is device or grad.device == device:
        return grad
    moved = Tensor(device.receive(grad.data), device, grad.origin)
    moved.source = grad.source
    return moved


def _differentiate(
    entry: Entry, grads: Sequence[Operand | None], needs: Sequence[bool]
) -> list[Operand | None]:
    op, device = entry.op, entry.device
    changed = overwritten(entry)
    F = functional(device, entry.site, functools.partial(report_reads, entry, changed) if changed else None)
    inputs = F.wrap(_restored(entry.inputs, entry.sources))
    outputs = F.wrap(_restored(entry.outputs, (Output(entry, index) for index in itertools.count())))
    filled = [
        F.zeros_like(out) if grad is None else Operand(F, _moved(grad.handle, device))
        for grad, out in zip(grads, outputs)
    ]
    if entry.pullback or defines(type(op), "backward"):
        report_reads(entry, changed, op, [each.handle for each in inputs])
        found = _by_kernel(entry, filled, inputs, outputs, needs)
    else:
        found = listed(op.gradient(F, one_or_all(filled), inputs, one_or_all(outputs)), needs)
    results: list[Operand | None] = []
    for operand, grad in zip(inputs, found):
        if grad is not None and grad.shape != operand.shape:
            raise AssertionError(f"the gradient of {op} is {grad.shape} for an input of {operand.shape}")
        results.append(None if grad is None else grad.astype(operand.dtype))
    if watcher := observer():
        given, seeds, gave = (
            [x.handle for x in group if x is not None] for group in (inputs, grads, results)
        )
        with tape_modes.using(place=entry.place):
            watcher.differentiated(op, given, seeds, gave, entry.site)
    return results


def _operands(entry: Entry, arrays: Sequence[Array | None], needs: Sequence[bool]) -> list[Operand | None]:
    device, origin = entry.device, lineage.gradient_at(entry.site)
    F = functional(device, entry.site)
    return [
        Operand(F, Tensor(device.xp.asarray(array, order="C"), device, origin))
        if need and array is not None
        else None
        for array, need in zip(arrays, needs)
    ]


def _of_graph(
    entry: Entry, grads: Sequence[Operand | None], needs: Sequence[bool], in_place: Collection[Leaf]
) -> list[Operand | None]:
    taped, device = entry.pullback, entry.device
    if not (grad_mode.taping or observer() or _any_sparse(grads)):
        seeds = [None if grad is None else _moved(grad.handle, device).data for grad in grads]
        if record.current() and (changed := overwritten(entry)):
            report_reads(entry, changed, entry.op, list(map(entry.tensor, taped.pullback.reads)))
        rooms = gradient_buffers(entry.sources, in_place, device)
        found = taped.pullback(seeds, rooms)
        if found is not None:
            return _operands(entry, found, needs)
    is_nested, inputs = grad_mode.taping, []
    with grad_mode.using(taping=True).also(tape_modes, is_replaying=True), taped.same_draws(device):
        for tensor, source in zip(entry.inputs, entry.sources):
            # A copy on the tape marks where this pass ends, and lets a later one go on.
            tensor.source = source if is_nested else source and Leaf(tensor, "write")
            inputs.append(run_op(Copy(), [tensor], view=True)[0])
        outputs = program_for(taped.graph).run(inputs, device)
    # The entry puts every output on the tape, even one that no tracked input leads to.
    seeded = {out: grad.handle for out, grad in zip(outputs, grads) if grad is not None and out.source}
    wanted = [tensor.source if need else None for tensor, need in zip(inputs, needs)]
    heads, ends = list(seeded), [each for each in wanted if each]
    totals = backpropagate(heads, [*seeded.values()], retain_graph=True, create_graph=is_nested, wanted=ends)
    F = functional(device, entry.site)
    return [Operand(F, totals[each]) if each in totals else None for each in wanted]


def _by_kernel(
    entry: Entry,
    grads: Sequence[Operand],
    inputs: Sequence[Operand],
    outputs: Sequence[Operand],
    needs: Sequence[bool],
) -> list[Operand | None]:
    F, device = outputs[0].F, outputs[0].handle.device
    grad, given, out = (
        [dense_on(device, x.handle.data) for x in group] for group in (grads, inputs, outputs)
    )
    xp = device.xp
    with np.errstate(all="ignore"):
        if tape_modes.is_reviewing and entry.returned is not None:
            arrays = entry.returned
        elif entry.pullback:
            arrays = listed(entry.pullback(*grad), needs)
            if defines(type(entry.op), "launch") and record.current():
                entry.returned = arrays
        else:
            env = env_for(entry.op, [operand.handle for operand in inputs], device)
            arrays = listed(entry.op.backward(env, one_or_all(grad), given, one_or_all(out)), needs)
    origin = lineage.gradient_at(entry.site)
    tensors = [None if a is None else Tensor(xp.asarray(a, order="C"), device, origin) for a in arrays]
    if grad_mode.taping and (made := [tensor for tensor in tensors if tensor is not None]):
        sources = [operand.handle for operand in (*grads, *inputs)]
        record_op(_FirstOrderOnly(of=entry.op.name, count=len(made)), sources, made, entry.site)
    return [None if tensor is None else Operand(F, tensor) for tensor in tensors]
