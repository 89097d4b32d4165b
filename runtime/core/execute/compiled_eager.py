"""Eager code on the compiler: each slow op as a program of its own, and a tape that recurs as one graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Container, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from ..compile.cache import Cache, Cached, Ledger, estimate
from ..compile.slots import Slot, Unfit
from ..compile.target import Generator
from ..devices import Context
from ..eager.tape import Entry, Leaf
from ..ir.env import Array, Env
from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import Op
from ..memo import Bounded
from ..state import state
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
        self.tapes: Cache[tuple[Program, list[int]]] = Cache(self.target, device, self.ledger, MOST_TAPES)
        self.compositions: Bounded[Hashable, CompiledGraph] = Bounded(MOST_COMPOSITIONS)


caches_of = functools.cache(_Caches)


def _program(
    device: Context, generator: Generator, entry: Cached[Any], arrays: Sequence[Array], write: Any
) -> Program:
    """`write(F, slots)` gives the outputs, from a slot for each of `arrays`."""
    from ..compile.decompose import Decomposition
    from ..compile.program import Program

    F, slots = Decomposition(device, generator), [Slot(each.shape, each.dtype) for each in arrays]
    with state.using(is_paused=True):
        program = Program(F, slots, write(F, slots), entry.is_direct)
    if program.draws:
        raise Unfit("keeps-state")
    return program


def outputs_of(op: Op, env: Env, arrays: Sequence[Array]) -> list[Array] | None:
    """What `op.compute` gives, if the op is large and hot."""
    cache = caches_of(env.device).ops
    if arrays[0].size < cache.target.costs.fewest_elements:
        return None
    entry = cache.entry((op, state.training, *[(each.shape, each.dtype) for each in arrays]))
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


def as_graph(op: Op, count: int, device: Context) -> CompiledGraph:
    """A composition runs as a graph of one node, which gives it a compiled gradient too."""
    caches = caches_of(device)
    if (found := caches.compositions.get((op, count))) is None:
        inputs = [Value(Node(Variable(), (), f"input {index}")) for index in range(count)]
        graph = Graph(Node(op, inputs, op.name).outputs, inputs)
        found = caches.compositions.keep((op, count), CompiledGraph(graph, device, caches.ledger, False))
    return found


def gradients_of(
    entries: Sequence[Entry],
    device: Context,
    seed_of: Callable[[Any], Array | None],
    needed: Container[Any],
    in_place: Collection[Leaf],
) -> list[tuple[Any, Array]] | None:
    """What `entries`, newest first, send to the sources before them, if a tape like this one is hot.

    `seed_of` gives the gradient that an output has from elsewhere.
    """
    numbers: dict[int, int] = {}  # of the arrays, by their ids
    arrays: list[Array] = []
    sources: dict[Any, int] = {}
    seeds: list[tuple[int, Array]] = []
    steps = []
    for entry in entries:
        places = []
        for saved in entry.inputs + entry.outputs:
            if (place := numbers.get(id(data := saved[0].data))) is None:
                place = numbers[id(data)] = len(arrays)
                arrays.append(data)
            places.append(place)
        results = []
        for position in range(entry.op.output_count):
            if (seed := seed_of((entry, position))) is not None:
                seeds.append((sources.setdefault((entry, position), len(sources)), seed))
            results.append(sources.get((entry, position)))
        feeds = [sources.setdefault(each, len(sources)) if each in needed else None for each in entry.sources]
        steps.append((entry.op, tuple(places), tuple(feeds), tuple(results)))
    if not seeds:
        return []
    arrays += [seed for _, seed in seeds]
    cache, seeded = caches_of(device).tapes, tuple([number for number, _ in seeds])
    cached = cache.entry((state.training, seeded, *steps, *[(each.shape, each.dtype) for each in arrays]))
    if not cached.is_settled:
        shapes = [each.shape for each in arrays]
        work = (
            (op, [shapes[at] for at in places[: len(feeds)]], [shapes[at] for at in places[len(feeds) :]])
            for op, places, feeds, _ in steps
        )
        cache.advance(
            cached,
            lambda: estimate(cache.target, work, 2),
            lambda found: _tape_program(device, found, cached, arrays, steps, seeded),
        )
    if cached.program is None:
        return None
    (program, fed), known = cached.program, list(sources)
    reached = [known[number] for number in fed]
    rooms = [each.grad.data if each in in_place and each.grad.device == device else None for each in reached]
    if (run := program.run(arrays, rooms=rooms)) is None:
        cached.disown()
    return run and list(zip(reached, run.outputs))


def _tape_program(
    device: Context,
    generator: Generator,
    entry: Cached[Any],
    arrays: Sequence[Array],
    steps: Sequence[Any],
    seeded: Sequence[int],
) -> tuple[Program, list[int]]:
    """The program, and the number of the source that each of its outputs is the gradient of."""
    from ..compile.decompose import Taped
    from ..compile.gradient import gradients

    inner = {number for *_, results in steps for number in results}
    outer = sorted({number for _, _, feeds, _ in steps for number in feeds} - inner - {None})
    fed: list[int] = []

    def write(F: Any, slots: list[Slot]) -> list[Slot]:
        tape = [
            Taped(op, held[: len(feeds)], held[len(feeds) :], feeds, results)
            for op, places, feeds, results in steps
            for held in [[slots[at] for at in places]]
        ]
        found = gradients(F, tape, zip(seeded, slots[-len(seeded) :]), outer)
        fed.extend(number for number, slot in zip(outer, found) if slot)
        return [slot for slot in found if slot]

    return _program(device, generator, entry, arrays, write), fed
