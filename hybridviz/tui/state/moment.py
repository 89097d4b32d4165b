"""`Moment`: the cursor and the selection, as the immutable value that every pane is drawn from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...diagnose import Finding
from ...replay import Call, Graph, Log, Node, Param, Site, Step, Value
from ...replay.chains import site_of
from ...replay.log import Item
from ...replay.nan_locations import twin_of
from ...schema import events
from ...session.live import Pause
from ...structure.sizes import axis_of, telling_axis
from .breakpoints import Breakpoint
from .index import Index, Modes
from .stepping import settled


@dataclass(frozen=True)
class Moment:
    """The debugger's cursor: a position in the log, and what is selected there.

    `subject` and `axis` are what Why explains; no axis means the conflict at `node`. `finding` is the
    problem that the cursor stands on, and `pause` is set if the live script stands there too. Most
    training steps leave no item, so `chosen_step` says which of those after `position` is meant.
    """

    index: Index
    position: int
    graph: Graph | None = None
    node: Node | None = None
    subject: Value | Param | None = None
    axis: int | None = None
    site: Site | None = None
    findings: tuple[Finding, ...] = ()
    finding: Finding | None = None
    breakpoints: tuple[Breakpoint, ...] = ()
    pause: Pause | None = None
    chosen_step: int = 0

    @property
    def step(self) -> int:
        told = (self.pause and self.pause.step) or self.chosen_step or (self.finding and self.finding.step)
        return told or self.log.history.step_at(self.position)

    @property
    def is_at_step(self) -> bool:
        """Whether it is about a whole training step, and not about an event."""
        return bool(self.chosen_step) or (self.pause is not None and self.pause.is_at_line and self.step > 1)

    @property
    def log(self) -> Log:
        return self.index.log

    @property
    def item(self) -> Item:
        return self.log.items[self.position]

    @property
    def calls(self) -> list[Call]:
        """The blocks that are running, innermost first."""
        call = self.index.spans[self.position].call
        if (
            self.node
            and self.node.call
            and (self.pause or isinstance(self.item, Node | Step | events.OpMeasured))
        ):
            call = self.node.call
        return list(call.outwards()) if call else []

    def kernels(self, graph: Graph | None) -> Modes:
        return self.index.kernels_at(graph, self.position) if graph else []

    @property
    def conflict(self) -> events.ErrorRaised | None:
        """The error that the solver has raised at `node`."""
        for error in self.log.errors.values() if self.node else ():
            is_here = self.log.node(error.fields.get("graph"), error.fields.get("node")) is self.node
            if is_here and error.fields.get("cells") and self.log.position_of(error) <= self.position:
                return error
        return None

    def looking_at(self, subject: Node | Value | Param, axis: int | None = None) -> Moment:
        if isinstance(subject, Node):
            subject = subject.outputs[0]
        if isinstance(subject, Value) and subject.node.param:
            subject = subject.node.param
        if isinstance(subject, Param):
            nodes = [each for each in subject.nodes if each.graph is self.graph]
            uses = [use for each in nodes for use in each.outputs[0].uses if use.position <= self.position]
            node, site = self.node if self.node in uses else next(iter(uses), None), subject.site
        else:
            node, site = subject.node, site_of_node(subject.node)
        seen = replace(self, graph=node.graph if node else self.graph, node=node, subject=subject, site=site)
        if axis is None and (isinstance(subject, Param) or seen.conflict is None):
            axis = telling_axis(self.log, subject, self.position)
        return replace(seen, axis=axis)


def site_of_node(node: Node) -> Site | None:
    """Where a layer was made says more than the line that called it."""
    if node.origin:
        return node.origin.made or node.site
    return node.layer.site or node.site if node.layer else node.site


def moment_at(index: Index, position: int) -> Moment:
    """Looking at whatever happened there."""
    log, item, graph = index.log, index.log.items[position], index.graphs[position]
    moment = Moment(index, position, graph)
    if isinstance(item, Node):
        return moment.looking_at(item)
    if isinstance(item, Step):
        target = axis_of(log, item) if item.node.role is None else None
        moment = replace(moment, node=item.node)
        return moment.looking_at(*target) if target else moment.looking_at(item.node)
    if isinstance(item, events.ParamDeclared):
        return moment.looking_at(log.params[item.id])
    if isinstance(item, events.ParamLearned | events.ParamChanged):
        return moment.looking_at(log.params[item.param], getattr(item, "axis", None))
    cited = _node_cited(log, item)
    if isinstance(item, events.FaultMade) and cited is None:
        return Moment(index, position, site=log.site(item.site))
    count = index.nodes_at(graph, position) if graph else 0
    if node := cited or (index.nodes[graph][count - 1] if graph and count else None):
        moment = moment.looking_at(node)
    if isinstance(item, events.ErrorRaised) and (param := log.params.get(item.fields.get("param") or 0)):
        moment = moment.looking_at(param)
    return replace(moment, site=_site_cited(log, item) or moment.site)


def _node_cited(log: Log, item: Item) -> Node | None:
    if isinstance(item, events.RunFailed):
        item = log.errors[item.error]
    if isinstance(item, events.ErrorRaised):
        return log.node(item.fields.get("graph"), item.fields.get("node"))
    if isinstance(item, events.FaultMade):
        return next(each.node for each in log.faults if each.event is item)
    if isinstance(item, events.RegionFormed) and item.nodes:
        return log.node(item.graph, item.nodes[-1])
    return log.node(getattr(item, "graph", None), getattr(item, "node", None))


def _site_cited(log: Log, item: Item) -> Site | None:
    if isinstance(item, events.BlockLeft):
        item = log.calls[item.frame]
    if isinstance(item, Call):
        return item.block.site if item.parent and item.site is item.parent.site else item.site
    if isinstance(item, events.RunFailed):
        item = log.errors[item.error]
    return item.site if isinstance(item, Graph) else log.site(getattr(item, "site", None))


def moment_of_finding(index: Index, finding: Finding) -> Moment:
    moment = moment_at(index, min(finding.position, index.last))
    if (
        finding.symptom
        and finding.symptom.position <= moment.position
        and not isinstance(moment.subject, Param)
    ):
        moment = moment.looking_at(finding.symptom)
    marks = [*finding.related[:1], *filter(None, [finding.cause])]
    return replace(moment, finding=finding, site=marks[0].site if marks else moment.site)


def moment_of_pause(index: Index, pause: Pause) -> Moment:
    """Only the first call with each signature is on the record, so a later op is shown on its twin there."""
    log, moment = index.log, moment_at(index, index.last)
    if not log.faults or not log.faults[-1].is_latest(log, index.last) or not pause.is_at_nan:
        site, block = log.site(pause.site), log.blocks.get(pause.block or 0)
        node = log.node(pause.graph, pause.node) or (
            twin_of(log, pause.op, site, block) if pause.op else None
        )
    else:
        node = log.faults[-1].node
        moment = replace(moment_at(index, log.faults[-1].position), position=index.last)
    if node:
        moment = moment.looking_at(node)
    elif pause.op:
        moment = replace(moment, graph=None, node=None, subject=None)
    return replace(moment, pause=pause, site=moment.site if node else log.site(pause.site) or moment.site)


def moment_of_training_step(index: Index, step: int) -> Moment:
    history = index.log.history
    moment = moment_at(index, history.position_of(step, index.last))
    return replace(moment, chosen_step=step, site=history.mark_of(step).site or moment.site)


def moment_of_step(index: Index, step: Step) -> Moment:
    """Looking at the axis that `step` decided. A variable is shown with all that it declares."""
    moment = moment_at(index, settled(index, step.position) if step.node.role else step.position)
    target = axis_of(index.log, step)
    return replace(moment.looking_at(*target) if target else moment, site=site_of(step) or moment.site)
