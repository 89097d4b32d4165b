"""`Log`: the events of one process, indexed as they arrive."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from ..schema import events
from .history import History, Mark, Series
from .model import (
    Block,
    Call,
    Graph,
    Lineage,
    Member,
    Node,
    Origin,
    Param,
    ParamState,
    Site,
    Sizes,
    Step,
    Value,
)
from .nan_locations import Fault
from .sources import Sources

Item = events.Event | Call | Graph | Node | Step  # one moment of the timeline
E = TypeVar("E", bound=events.Event)
MAX_SKIPPED_OUTPUTS = 1 << 20  # that no event names, but that a later output of their node implies
COMPILER = "fuse"  # the backend that the compiler signs its decisions as
WATCHED_MEASURES = ("mean", "std", "max |x|", "zero share")

# Rules read these, but they are no moments to step through.
_EVIDENCE = (
    events.BackwardRan,
    events.CheckpointUsed,
    events.MetricAccumulated,
    events.MetricUpdated,
    events.ResultRead,
    events.Stepped,
    events.WeightsSampled,
)


class Log:
    """A trace in memory: its blocks, parameters, graphs and solver steps, at any moment.

    `items` is the timeline: the events in order, with nodes, calls and single solver steps for theirs.
    Methods that take `at` answer for the moment after that item, and by default for the end.
    """

    def __init__(self) -> None:
        self.started = events.RunStarted(events.FORMAT_VERSION, "", "1.9", False)
        self.is_finished, self.count = False, 0
        self.items: list[Item] = []
        self.sources, self.history = Sources(), History()
        self.blocks: dict[int, Block] = {}
        self.params: dict[int, Param] = {}
        self.calls: dict[int, Call] = {}
        self.graphs: dict[int, Graph] = {}
        self.steps: dict[int, Step] = {}
        self.errors: dict[int, events.ErrorRaised] = {}
        self.faults: list[Fault] = []
        self.lineages: dict[int, Lineage] = {}
        self.variables: list[tuple[Site, dict[str, events.Details]]] = []
        self.call_counts: dict[int, int] = {}
        self._sites: dict[int, Site] = {}
        self._positions: dict[events.Event, int] = {}
        self._evidence_steps: dict[events.Event, int] = {}
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        self._narrowings: dict[int, list[Step]] = defaultdict(list)
        self._arguments: dict[int, str] = {}
        self._skips_left = MAX_SKIPPED_OUTPUTS
        self._ranks: dict[int, tuple[int, list[int]]] = {}

    # Reading

    def events_of(self, kind: type[E]) -> list[E]:
        return self._by_kind[kind]

    def position_of(self, event: Item) -> int:
        return self._positions[event] if isinstance(event, events.Event) else event.position

    def training_step_of(self, event: events.Event) -> int:
        """Evidence has the position of the item before it, which may be of a much earlier step."""
        return self._evidence_steps.get(event) or self.history.step_at(self.position_of(event))

    def site(self, id: int | None) -> Site | None:
        return None if id is None else self._sites.get(id)

    def call(self, id: int | None) -> Call | None:
        return None if id is None else self.calls.get(id)

    def member(self, id: int) -> Member:
        return self.blocks.get(id) or self.params[id]

    def node(self, graph: int | None, id: int | None) -> Node | None:
        return self.graphs[graph].nodes.get(id) if graph in self.graphs and id is not None else None

    @property
    def sites(self) -> list[Site]:
        return list(self._sites.values())

    @property
    def roots(self) -> Iterator[Block]:
        return (block for block in self.blocks.values() if block.parent is None)

    def latest(self, cell: int | None, at: int | None = None) -> Step | None:
        """The step that says what is known of a dim or a dtype."""
        steps = self._narrowings.get(cell, ()) if cell is not None else ()
        return next((step for step in reversed(steps) if at is None or step.position <= at), None)

    def cells_of(self, shape_cell: int | None, at: int | None = None) -> list[int] | None:
        found = None if shape_cell is None else self._ranks.get(shape_cell)
        return None if found is None or (at is not None and found[0] > at) else found[1]

    def dims(self, value: Value, at: int | None = None) -> list[Step | None] | None:
        """The step behind each axis; None while the rank is unknown."""
        cells = self.cells_of(value.shape_cell, at)
        return None if cells is None else [self.latest(cell, at) for cell in cells]

    def shape(self, value: Value, at: int | None = None) -> Sizes | None:
        dims = self.dims(value, at)
        return None if dims is None else tuple(step and step.value for step in dims)  # type: ignore[misc]

    def dtype(self, value: Value, at: int | None = None) -> str | None:
        step = self.latest(value.dtype_cell, at)
        return None if step is None else step.value

    # Indexing

    def add(self, event: events.Event) -> None:
        """Raises LookupError, TypeError or ValueError for an event that does not fit those before it."""
        self.count += 1
        handler = getattr(self, "_on_" + event.kind.replace(".", "_"), None)
        item = handler(event) if handler else event
        if item is event:
            self._positions[event] = self._next - isinstance(event, _EVIDENCE)
            self._by_kind[type(event)].append(event)
            if isinstance(event, _EVIDENCE):
                self._evidence_steps[event] = self.history.last_step
        if item is not None and not isinstance(item, _EVIDENCE):
            self.items.append(item)

    @property
    def _next(self) -> int:
        return len(self.items)

    def _on_run_started(self, event: events.RunStarted) -> Item:
        self.started = event
        return event

    def _on_run_finished(self, event: events.RunFinished) -> Item:
        self.is_finished = True
        return event

    def _on_source_read(self, event: events.SourceRead) -> None:
        self.sources.add(event.file, event.text)

    def _on_module_loaded(self, event: events.ModuleLoaded) -> None:
        self.sources.add_module(event.name, event.file, event.digest)

    def _on_variables_seen(self, event: events.VariablesSeen) -> None:
        self.variables.append((self._sites[event.site], event.values))

    def _on_array_derived(self, event: events.Derived) -> None:
        parents = [self.lineages[each] for each in event.parents]
        where = self.site(event.site), self.blocks.get(event.block or 0), self.params.get(event.param or 0)
        made = event.id, event.op, event.attrs, _sizes(event.shape), event.dtype, parents
        record = Lineage(*made, *where, event.taped, event.training, len(self.lineages))
        record.is_learned = record.is_weight or any(each.is_learned for each in parents)
        self.lineages[event.id] = record
        for each in dict.fromkeys(parents):
            each.uses.append(record)

    def _on_data_sampled(self, event: events.DataSampled) -> None:
        self.lineages[event.lineage].samples.append(event)

    def _on_step_began(self, event: events.StepBegan) -> None:
        self.history.begin(Mark(self._next, event.step, event.epoch, self.site(event.site)))

    def _on_step_measured(self, event: events.StepMeasured) -> None:
        weights = None if event.weights is None else [self.lineages[each] for each in event.weights]
        self.history.add_measures(event, weights)

    def _on_step_watched(self, event: events.StepWatched) -> None:
        history = self.history
        for name, numbers in event.values.items():
            for measure, number in zip(WATCHED_MEASURES, numbers, strict=True):
                history.watched.setdefault(f"{name} {measure}", Series()).put(history.last_step, number)
        history.version += 1

    def _on_losses_seen(self, event: events.LossesSeen) -> None:
        self.history.add_losses(self.site(event.site), event.points)

    def _on_site_cited(self, event: events.SiteCited) -> None:
        span = int(event.line), int(event.end_line), event.column, event.end_column
        self._sites[event.id] = Site(
            event.file, *span, event.function, self.site(event.caller), event.in_library, self.sources.names
        )

    def _on_block_declared(self, event: events.BlockDeclared) -> Item:
        site = self.site(event.site)
        self.blocks[event.id] = Block(
            id=event.id,
            name=event.name or event.cls,
            site=site,
            position=self._next,
            cls=event.cls,
            style=event.style,
            bases=event.bases,
            method=self.site(event.method),
        )
        return event

    def _on_member_attached(self, event: events.Attached | events.Hidden) -> None:
        member, parent = self.member(event.member), self.blocks[event.parent]
        if member.parent is None and member not in parent.ancestry():
            member.parent, member.key = parent, event.key
            parent.members.append(member)

    def _on_member_hidden(self, event: events.Hidden) -> Item:
        self._on_member_attached(event)
        self.member(event.member).hidden = event
        return event

    def _on_param_declared(self, event: events.ParamDeclared) -> Item:
        site = self.site(event.site)
        history = [ParamState(self._next, event.state, _sizes(event.shape), event.dtype, site)]
        self.params[event.id] = Param(
            id=event.id, name=event.name, site=site, position=self._next, history=history
        )
        return event

    def _on_param_learned(self, event: events.ParamLearned) -> Item:
        history, step = self.params[event.param].history, self.steps.get(event.because or 0)
        state, dtype, site = history[-1].state, history[-1].dtype, self.site(event.site)
        history.append(
            ParamState(self._next, state, _sizes(event.shape), dtype, site, None, step, event.axis)
        )
        return event

    def _on_param_changed(self, event: events.ParamChanged) -> Item:
        facts = event.state, _sizes(event.shape), event.dtype, self.site(event.site), event.source
        self.params[event.param].history.append(ParamState(self._next, *facts))
        return event

    def _on_block_entered(self, event: events.BlockEntered) -> Item:
        block, site = self.blocks[event.block], self.site(event.site)
        call = Call(block, self.call(event.parent), site, event.passed, event.received, self._next)
        self.calls[event.frame], call.stack = call, self.site(event.stack)
        block.calls.append(call)
        return call

    def _on_block_left(self, event: events.BlockLeft) -> Item:
        call = self.calls[event.frame]
        call.end, call.failed = self._next, event.failed
        return event

    def _on_calls_counted(self, event: events.CallsCounted) -> None:
        self.call_counts = dict(event.counts)  # type: ignore[arg-type]

    def _on_graph_started(self, event: events.GraphStarted) -> Item:
        graph = Graph(event.id, event.purpose, self.call(event.frame), self.site(event.site), self._next)
        self.graphs[event.id] = graph
        return graph

    def _on_graph_finished(self, event: events.GraphFinished) -> Item:
        graph = self.graphs[event.graph]
        graph.outputs = [self._output(graph.nodes[node], index) for node, index in event.outputs]
        return event

    def _on_phase_entered(self, event: events.PhaseEntered) -> Item:
        self.graphs[event.graph].phases.append((self._next, event.phase))
        return event

    def _on_node_added(self, event: events.NodeAdded) -> Item:
        graph = self.graphs[event.graph]
        inputs = [self._output(graph.nodes[node], index) for node, index in event.inputs]
        param = None if event.param is None else self.params[event.param]
        origin = Origin(*map(self.site, event.origin)) if event.origin else None
        place = self.site(event.site), self.call(event.frame)
        facts = event.id, event.op, event.name, event.attrs, inputs, event.input_names
        node = graph.nodes[event.id] = Node(
            graph, *facts, *place, event.role, param, origin, event.body, self._next
        )
        node.results = [
            [self._output(graph.nodes[id], index) for id, index in each] for each in event.results
        ]
        node.frozen, node.lineage = event.frozen, self.lineages.get(event.lineage or 0)
        if event.argument:
            self._arguments[event.id] = event.argument
        node.argument = self._arguments.get(event.id, "")  # A new plan has the nodes of its trace.
        self._output(node, 0)
        for value in inputs:
            value.uses.append(node)
        if param:
            param.nodes.append(node)
        return node

    def _on_solver_stepped(self, event: events.Inferred) -> None:
        graph, now = self.graphs[event.graph], self._next - 1
        for node, index, shape_cell, dtype_cell in event.values:
            value = self._output(graph.nodes[node], index)
            value.shape_cell, value.dtype_cell, value.position = shape_cell, dtype_cell, now
        for cell, dims in event.ranks:
            self._ranks[cell] = now, dims
        for id, cell, low, high, node, rule, formula, premises in event.steps:
            # A step inside a body that has no nodes on the record counts as that of the op around it.
            owner = graph.nodes.get(node) or next(reversed(graph.nodes.values()))
            because = [self.steps[each] for each in premises if each in self.steps]
            step = self.steps[id] = Step(id, cell, low, high, owner, rule, formula, because, self._next)
            step.follows_input = owner.role == "input" or any(each.follows_input for each in because)
            self._narrowings[cell].append(step)
            self.items.append(step)

    def _on_partition_decided(self, event: events.PartitionDecided) -> Item:
        if is_compilers(event):
            return self._on_graph_compiled(event)
        self.graphs[event.graph].decisions[event.node] = self._next, event
        return event

    def _on_region_formed(self, event: events.RegionFormed) -> Item:
        if event.backend == COMPILER and self.graphs[event.graph].schedule:
            return self._on_graph_compiled(event)
        self.graphs[event.graph].regions.append((self._next, event))
        return event

    def _on_graph_compiled(
        self,
        event: events.GraphCompiled | events.GraphInterpreted | events.PartitionDecided | events.RegionFormed,
    ) -> Item:
        self.graphs[event.graph].schedule.append((self._next, event))
        return event

    _on_graph_interpreted = _on_graph_compiled

    def _on_op_measured(self, event: events.OpMeasured) -> Item:
        if node := self.node(event.graph, event.node):
            node.measurements.append((self._next, event))
        return event

    def _on_fault_made(self, event: events.FaultMade) -> Item:
        call = self.call(event.frame)
        block = self.blocks.get(event.block or 0) or (call.block if call else None)
        place = self.site(event.site), block, self.node(event.graph, event.node)
        self.faults.append(Fault.found(self, event, self._next, *place))
        return event

    def _on_error_raised(self, event: events.ErrorRaised) -> Item:
        self.errors[event.id] = event
        return event

    def _on_run_failed(self, event: events.RunFailed) -> Item:
        if event.error not in self.errors:
            raise LookupError(event.error)
        return event

    def _output(self, node: Node, index: int) -> Value:
        skipped = max(index - len(node.outputs), 0)
        if index < 0 or skipped > self._skips_left:
            raise ValueError(f"{index} is not an output")
        self._skips_left -= skipped
        while len(node.outputs) <= index:
            node.outputs.append(Value(node, len(node.outputs)))
        return node.outputs[index]

    def label_roots(self) -> None:
        """Call each outermost block what the user's code calls it."""
        for block in self.roots:
            called = next((call.site for call in block.calls if call.parent is None), None)
            block.label = self.sources.variable_for(block.site, called) or block.name


def is_compilers(decision: events.PartitionDecided) -> bool:
    """In a trace without advice, `fuse` is a backend like any other."""
    return decision.backend == COMPILER and "advice" in decision.details


def _sizes(shape: events.Sizes | None) -> Sizes | None:
    return None if shape is None else tuple(shape)
