"""Events and nodes in words: a short label for a list, and a sentence for the cursor."""

from __future__ import annotations

import os
import re

from ..replay import Call, Graph, Log, Node, Step
from ..replay.log import Item, is_compilers
from ..replay.nan_locations import Fault
from ..schema import events
from ..structure.formatting import counted, number_text, seconds_text
from ..structure.labels import op_summary
from ..structure.launches import tally
from ..structure.sizes import arrow_of, axis_of, node_title, param_shape, reached_backwards, step_reason
from .state.moment import Moment
from .step_wording import training_sentence
from .styled_text import Line, shape_line

PURPOSES = {
    "trace": "trace",
    "plan": "earlier trace, new shapes",
    "eager": "eager call",
    "deferred": "trace for deferred initialization",
    "symbol": "symbol graph",
    "op": "single op",
}
_MISHANDLED = {"overwritten": "were overwritten", "piled": "piled up", "unapplied": "were never applied"}
_DIRECTIONS = {"↓": "forwards", "↑": "backwards", "→": "across the inputs"}


def op_detail(node: Node) -> str:
    """`op_summary`, without what the node's title already says."""
    if node.is_inner:
        weight = node.inputs[0].node.param if node.inputs else None
        return f"of {weight.key}" if weight else op_summary(node).removeprefix(node.op_title).strip()
    return op_summary(node).removeprefix(node.title).strip()


def graph_title(graph: Graph) -> str:
    purpose = PURPOSES.get(graph.purpose, graph.purpose)
    return f"{graph.call.block.path}: {purpose}" if graph.call else purpose


def refusal_text(decision: events.PartitionDecided) -> str:
    if text := decision.details.get("text"):
        return str(text)
    details = ", ".join(f"{key} {value}" for key, value in decision.details.items())
    return decision.reason.replace("-", " ") + (f" ({details})" if details else "")


def statistics_line(found: events.Statistics) -> Line:
    counts = {"NaN": found["nan"], "inf": found["inf"]}
    faults: Line = [(f"{count:,} {name} ", "error") for name, count in counts.items() if count]
    if faults and found["min"] is None:
        return faults
    low, high, mean = map(number_text, (found["min"], found["max"], found["mean"]))
    return [*faults, (f"{low}…{high}", "shape"), (f" mean {mean}", "dim")]


def label(log: Log, item: Item, at: int | None = None) -> Line:
    """A few words, with the shapes known `at` that position."""
    match item:
        case Node():
            is_there = at is None or item.position <= at
            shape = shape_line(log.shape(item.outputs[0], at)) if is_there else []
            return [(f"{item.title} ", ""), *shape]
        case Step():
            target = axis_of(log, item)
            name = "" if target is None or target.value.node is item.node else _last_word(target.value.node)
            axis = f"axis {target.axis}" if target else "dtype" if item.is_dtype else item.formula or "a size"
            return [(f"{arrow_of(log, item)} {name}{axis} = ", ""), (item.text, "shape")]
        case events.BlockDeclared():
            return [(f"{log.blocks[item.id].short_path} ", ""), (item.cls, "dim")]
        case events.ParamDeclared():
            return [(f"{log.params[item.id].short_path} ", ""), *shape_line(item.shape)]
        case events.ParamLearned():
            return [(f"{log.params[item.param].short_path} ", ""), *shape_line(item.shape, {item.axis: "*"})]
        case events.ParamChanged():
            return [(f"{log.params[item.param].short_path} ", ""), (item.state, "dim")]
        case events.OpMeasured():
            return [(f"{_title(log, item)} ", ""), (seconds_text(item.seconds), "dim")]
        case events.GraphCompiled():
            return [(f"compiled for {_mode(item)}", "")]
        case events.GraphInterpreted():
            return [("runs op by op", "dim")]
        case events.PartitionDecided() if is_compilers(item):
            kernel = item.details.get("kernel")
            place = (
                (kernel, "ok")
                if kernel
                else (item.reason, "dim")
                if item.accepted
                else ("reference", "warning")
            )
            return [(f"{_title(log, item)} ", ""), place]
        case events.RegionFormed() if item.launches:
            return [(f"{item.op} of {counted(len(item.nodes), 'op')}", "")]
        case events.PartitionDecided():
            verdict = ("taken", "ok") if item.accepted else ("refused", "warning")
            return [(f"{_title(log, item)} ", ""), verdict]
        case events.RegionFormed():
            return [(f"region of {counted(len(item.nodes), 'op')}", "")]
        case events.ErrorRaised():
            return [(item.code or item.classes[0], "error")]
        case events.RunFailed():
            return [(f"{item.test or 'the run'} failed", "error")]
        case events.RunFinished():
            return [("end of the run", "dim")]
        case events.Retraced():
            return [(f"retrace of {log.blocks[item.block].short_path}", "warning")]
        case events.Diverged():
            return [(item.code, "note")]
        case events.FaultMade():
            return [(f"first {'NaN' if item.fault == 'nan' else 'infinity'}, in {item.op}", "error")]
        case events.Capped():
            return [(f"recorded up to {item.limit:,} {item.what}", "dim")]
        case events.EpochEmpty():
            return [("a loop got no batch", "warning")]
        case events.NumbersMerged():
            return [(f"{item.before:,} whole numbers became {item.after:,}", "warning")]
        case events.GradientsMishandled():
            return [(f"gradients {_MISHANDLED.get(item.how, item.how)}", "warning")]
        case events.LossDiverged():
            return [(f"the loss {item.how}, by step {item.count}", "warning")]
    kind = item.kind if isinstance(item, events.Event) else type(item).__name__.lower()
    return [(re.sub(r"[._]", " ", kind), "")]


def _mode(event: events.GraphCompiled | events.GraphInterpreted) -> str:
    return "training" if event.training else "inference"


def _last_word(node: Node) -> str:
    return (node.op_title if node.is_inner else node.title.rpartition(".")[2]) + " "


def _title(log: Log, event: events.OpMeasured | events.PartitionDecided) -> str:
    node = log.node(event.graph, event.node)
    return node_title(node) if node else "an op"


def fault_at(moment: Moment) -> Fault | None:
    """The first NaN, if the cursor stands on it or the script is paused for it."""
    for fault in moment.log.faults:
        is_paused = moment.pause and moment.pause.is_at_nan and fault.is_latest(moment.log, moment.position)
        if is_paused or fault.position == moment.position:
            return fault
    return None


def sentence(moment: Moment) -> Line:
    """What has just happened."""
    log, item, at, pause = moment.log, moment.item, moment.position, moment.pause
    if (fault := fault_at(moment)) and not moment.finding:
        return [(fault.maker, "strong"), (str(fault).removeprefix(fault.maker), "")]
    if about_training := training_sentence(moment):
        return about_training
    if pause and pause.op and moment.node:
        shape = shape_line(log.shape(moment.node.outputs[0], at)) if pause.node else []
        return [
            (moment.node.title, "strong"),
            (" has just run: ", ""),
            (f"{op_summary(moment.node)} ", "dim"),
            *shape,
        ]
    if pause and pause.op:
        where = f" at {moment.site}" if moment.site else ""
        return [
            (pause.op.lstrip("_"), "strong"),
            (f" has just run{where}", ""),
            (", outside any graph", "dim"),
        ]
    if pause and pause.reason == "interrupt":
        return [(f"Interrupted{f' at {moment.site}' if moment.site else ''}", "")]
    if (finding := moment.finding) and finding.severity == "warning":
        return [(f"{finding.code}: ", finding.severity), (finding.title, "")]
    if isinstance(item, Step) and item.node.role:
        item = item.node
    match item:
        case Node(param=param) if param:
            return [
                ("Reading ", ""),
                (param.short_path, "strong"),
                (" ", ""),
                *shape_line(param_shape(log, param, at)),
            ]
        case Node():
            shape = shape_line(log.shape(item.outputs[0], at))
            return [
                (item.title, "strong"),
                (" joins the graph: ", ""),
                (f"{op_summary(item)} ", "dim"),
                *shape,
            ]
        case Step():
            return _step_sentence(log, item)
        case Call():
            return [("Calling ", ""), (item.block.path, "strong"), (f" ({item.block.cls})", "dim")]
        case events.BlockLeft():
            outcome = (" failed", "error") if item.failed else (" returned", "")
            return [(log.calls[item.frame].block.path, "strong"), outcome]
        case Graph():
            return [("A graph begins. ", ""), (graph_title(item), "strong")]
        case events.GraphFinished():
            return [("The graph is complete", "")]
        case events.PhaseEntered():
            hint = ". --values records each op's time and statistics" * (
                item.phase == "execute" and not log.started.values
            )
            return [("Starting to ", ""), (item.phase, "strong"), (hint, "dim")]
        case events.RunStarted():
            return [("The start of ", ""), (os.path.basename(item.target), "strong")]
    return _event_sentence(log, item, moment)


def _step_sentence(log: Log, step: Step) -> Line:
    target = axis_of(log, step)
    if target is None:
        given = shape_line(log.shape(step.node.outputs[0], step.position))
        return [(step.node.title, "strong"), (" gives ", ""), *given]
    arrow, shape = arrow_of(log, step), log.shape(target.value, step.position)
    further = f", then backwards to {node.title}" if (node := reached_backwards(log, step)) else ""
    return [
        (f"{target.value.node.title} ", "strong"),
        *shape_line(shape, {target.axis: arrow}),
        (f"  axis {target.axis} is {step.text}: {step_reason(log, step).removeprefix('= ')}", ""),
        (f"  ({_DIRECTIONS[arrow]}, at {step.node.title}{further})", "dim"),
    ]


def _event_sentence(log: Log, item: Item, moment: Moment) -> Line:
    match item:
        case events.BlockDeclared() | events.ParamDeclared():
            return [("Declared ", ""), *label(log, item)]
        case events.ParamLearned():
            return [
                *label(log, item),
                (f"  takes axis {item.axis} {'from the graph' if item.because else 'as assigned'}", ""),
            ]
        case events.ParamChanged():
            source = f" {'from' if item.state == 'loaded' else 'by'} {item.source}" if item.source else ""
            waits = ": it waits for the first call to show its shape" * (item.state == "deferred")
            name = log.params[item.param].short_path
            return [(f"{name} ", "strong"), *shape_line(item.shape), (f" is {item.state}{source}{waits}", "")]
        case events.OpMeasured():
            return [
                ("Ran ", ""),
                *label(log, item),
                ("  ", ""),
                *(statistics_line(item.outputs[0]) if item.outputs else []),
            ]
        case events.GraphCompiled():
            counts = f"{len(item.forward):,} forward" + f", {len(item.backward):,} backward" * bool(
                item.backward
            )
            return [
                (f"Compiled {counted(len(item.nodes), 'op')} for ", ""),
                (_mode(item), "strong"),
                (f". Launches: {counts}", ""),
            ]
        case events.GraphInterpreted():
            return [(f"In {_mode(item)} it runs op by op: {item.details.get('text', item.reason)}", "")]
        case events.PartitionDecided() if is_compilers(item) and (node := log.node(item.graph, item.node)):
            kernels, _ = moment.kernels(node.graph)[-1]
            text = kernels.placements[node].text if node in kernels.placements else refusal_text(item)
            return [(node_title(node), "strong"), (" → ", ""), label(log, item)[-1], (f": {text}", "")]
        case events.RegionFormed() if item.launches:
            launched = (
                f" of {counted(len(item.nodes), 'op')} launches {tally(item.launches, len(item.launches))}"
            )
            return [("The ", ""), (item.op, "strong"), (launched, "")]
        case events.PartitionDecided():
            return [*label(log, item), (f" by {item.backend}: {refusal_text(item)}", "")]
        case events.RegionFormed():
            return [(f"{item.backend} makes one {item.op} of {counted(len(item.nodes), 'op')}", "")]
        case events.Retraced() if item.now == item.before:
            return [*label(log, item), (": it is given another number of arrays, or another object", "")]
        case events.Retraced():
            return [*label(log, item), (f": {item.looked_at} is {item.now}, and was {item.before}", "")]
    if finding := moment.finding:
        return [(f"{finding.code}: ", finding.severity), (finding.title, "")]
    if isinstance(item, events.ErrorRaised):
        return [*label(log, item), (": " + item.message.partition("\n")[0], "")]
    return label(log, item)
