"""Compiling eager code: each slow op as a program of its own, and a tape that recurs as one graph."""

from __future__ import annotations

import functools
from collections.abc import Collection, Container, Hashable, Iterator, Mapping, Sequence
from itertools import chain, compress, count, islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..compile.cache import Cache, Cached, Ledger, estimate
from ..compile.decompose import Decomposition
from ..compile.slots import Slot, Unfit
from ..compile.target import Generator
from ..devices import Context
from ..eager.tape import Entry, Leaf, Output, Source, gradient_buffers
from ..grad_mode import grad_mode
from ..ir.env import Array, Env
from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import Op
from ..support.memo import Bounded
from ..targets import target_for
from .compiled import CompiledGraph

if TYPE_CHECKING:
    from ..compile.program import Program

MOST_OPS, MOST_COMPOSITIONS, MOST_TAPES = 1024, 256, 64


class _Caches:
    """The eager code of a device earns the loading of the compiler together."""

    def __init__(self, device: Context) -> None:
        self.target, self.ledger = target_for(device), Ledger()
        self.ops: Cache[Program] = Cache(self.target, device, self.ledger, MOST_OPS)
        self.tapes: Cache[tuple[Program, list[bool]]] = Cache(self.target, device, self.ledger, MOST_TAPES)
        self.compositions: Bounded[Hashable, CompiledGraph] = Bounded(MOST_COMPOSITIONS)


caches_of = functools.cache(_Caches)


def _program(
    device: Context, generator: Generator, entry: Cached[Any], arrays: Sequence[Array], write: Any
) -> Program:
    """`write(F, slots)` gives the outputs, from a slot for each of `arrays`."""
    from ..compile.decompose import Decomposition
    from ..compile.program import Program

    F, slots = Decomposition(device, generator), [Slot(each.shape, each.dtype) for each in arrays]
    program = Program(F, slots, write(F, slots), entry.is_direct)
    if program.draws:
        raise Unfit("keeps-state")
    return program


def outputs_of(op: Op, env: Env, arrays: Sequence[Array]) -> list[Array] | None:
    """What `op.compute` gives, if the op is hot."""
    cache = caches_of(env.device).ops
    entry = cache.entry((op, grad_mode.training, *[(each.shape, each.dtype) for each in arrays]))
    if not entry.is_settled:
        cache.advance(
            entry,
            lambda: estimate(cache.target, [(op, [each.shape for each in arrays], env.shapes)]),
            lambda found: _program(
                env.device, found, entry, arrays, lambda F, slots: F.outputs_of(op, slots)
            ),
        )
        if entry.program and entry.program.is_all_reference:
            entry.program = None
    if entry.program and (run := entry.program.run(arrays)):
        return run.outputs
    if entry.program:
        entry.disown()
    return None


def as_graph(op: Op, inputs: int, device: Context) -> CompiledGraph:
    """A composition runs as a graph of one node, which gives it a compiled gradient too."""
    caches = caches_of(device)
    if (found := caches.compositions.get((op, inputs))) is None:
        values = [Value(Node(Variable(), (), f"input {index}")) for index in range(inputs)]
        graph = Graph(Node(op, values, op.name).outputs, values)
        found = caches.compositions.keep((op, inputs), CompiledGraph(graph, device, caches.ledger, False))
    return found


def gradients_of(
    entries: Sequence[Entry],
    device: Context,
    seeds: Mapping[Output, Array],
    needed: Container[Source],
    in_place: Collection[Leaf],
) -> list[tuple[Source, Array]] | None:
    """What `entries`, newest first, send to the sources before them, if a tape like this one is hot.

    `seeds` are the gradients that their outputs have from elsewhere. This runs for every backward pass, so
    the tape is described by flat tuples of numbers.
    """
    held = [*chain.from_iterable([entry.arrays for entry in entries]), *seeds.values()]
    distinct = dict(zip(map(id, held), held))
    arrays, numbers = list(distinct.values()), dict(zip(distinct, count()))
    order, outer = dict(zip(entries, count())), dict[Source, int]()
    keys = [
        None
        if each not in needed
        else order[each[0]] + each[1] * len(order)
        if type(each) is Output and each[0] in order
        else ~outer.setdefault(each, len(outer))
        for each in chain(*[entry.sources for entry in entries], seeds)
    ]
    tape = _Tape(
        grad_mode.training,
        tuple([entry.op for entry in entries]),
        tuple([len(entry.sources) for entry in entries]),
        tuple(map(numbers.__getitem__, map(id, held))),
        tuple(keys),
        tuple(map(attrgetter("shape"), arrays)),
        tuple(map(attrgetter("dtype"), arrays)),
    )
    cache = caches_of(device).tapes
    if not (cached := cache.entry(tape)).is_settled:
        work = ((op, inputs, outputs) for op, inputs, outputs, _ in tape.walk(tape.shapes))
        cache.advance(
            cached,
            lambda: estimate(cache.target, work, 2),
            lambda found: _tape_program(device, found, cached, arrays, tape, len(seeds), len(outer)),
        )
    if cached.program is None:
        return None
    program, has_grad = cached.program
    reached = list(compress(outer, has_grad))
    rooms = gradient_buffers(reached, in_place, device)
    if (run := program.run(arrays, rooms=rooms)) is None:
        cached.disown()
        return None
    return list(zip(reached, run.outputs))


class _Tape(NamedTuple):
    """Arrays are known by their number. A gradient's key is negative if it leaves these ops."""

    training: bool
    ops: tuple[Op, ...]
    input_counts: tuple[int, ...]
    arrays: tuple[int, ...]  # each op's inputs and outputs; then the seeds
    keys: tuple[int | None, ...]  # of each op's inputs; then of the seeds
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[np.dtype, ...]

    def walk(self, items: Sequence[Any]) -> Iterator[tuple[Op, list[Any], list[Any], list[int | None]]]:
        """Each op, the `items` of its inputs and of its outputs, and the keys of its inputs."""
        held, keys = map(items.__getitem__, self.arrays), iter(self.keys)
        for op, inputs in zip(self.ops, self.input_counts):
            outputs = op.output_count + op.saved_count
            yield op, list(islice(held, inputs)), list(islice(held, outputs)), list(islice(keys, inputs))


def _tape_program(
    device: Context,
    generator: Generator,
    entry: Cached[Any],
    arrays: Sequence[Array],
    tape: _Tape,
    seeds: int,
    outer: int,
) -> tuple[Program, list[bool]]:
    """The program, and which of the `outer` sources it has a gradient for."""
    from ..compile.decompose import Taped
    from ..compile.gradient import gradients

    has_grad: list[bool] = []

    def write(F: Decomposition, slots: list[Slot]) -> list[Slot]:
        total = len(tape.ops)
        steps = [
            Taped(*step, range(index, index + step[0].output_count * total, total))
            for index, step in enumerate(tape.walk(slots))
        ]
        given = zip(tape.keys[-seeds:], [slots[number] for number in tape.arrays[-seeds:]])
        found = gradients(F, steps, given, [~number for number in range(outer)])
        has_grad.extend(map(bool, found))
        return [slot for slot in found if slot]

    return _program(device, generator, entry, arrays, write), has_grad
