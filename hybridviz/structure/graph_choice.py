"""Which of a run's graphs to show."""

from __future__ import annotations

import os
from collections.abc import Callable

from ..errors import InputError
from ..replay import Graph, Log, Node, Step, main_graph, shape_text
from ..replay.recording_limits import GRAPHS, NODES, cap
from ..schema import events
from .roles import role_of

_SERVING = ("deferred", "op")  # the purposes of graphs that are only made along the way
_HOW = {
    "trace": "hybridized",
    "plan": "hybridized",
    "eager": "not hybridized",
    "deferred": "sizing parameters",
}


def embedded_graph(log: Log, node: Node) -> Graph | None:
    """The graph of the hybridized child that `node` stands for in its parent's eager graph."""
    number = node.attrs.get("graph", "") if node.op == "_hybridized" else ""
    return log.graphs.get(int(number)) if number.isdigit() else None


def _holders(log: Log) -> dict[Graph, Graph]:
    eager = (graph for graph in log.graphs.values() if graph.purpose == "eager")
    pairs = ((embedded_graph(log, node), graph) for graph in eager for node in graph.nodes.values())
    return {inner: outer for inner, outer in pairs if inner and inner is not outer}


def listed_graphs(log: Log) -> list[Graph]:
    """The graphs that `--graph` counts. Those that only serve another are left out, unless one failed."""
    holders, main = _holders(log), _main(log)
    return [
        graph
        for graph in log.graphs.values()
        if graph.nodes and graph not in holders and (graph is main or graph.purpose not in _SERVING)
    ]


def choose_graph(
    log: Log, number: int | None = None, at: int | None = None, suits: Callable[[Graph], bool] | None = None
) -> Graph | None:
    """Graph `number`; else the one being worked on `at`; else the failed or largest one that `suits`."""
    listed, holders = listed_graphs(log), _holders(log)
    if number is not None:
        if not 1 <= number <= len(listed):
            raise InputError(f"there is no graph {number}: the run has {len(listed)}")
        return listed[number - 1]
    if at is not None and at < len(log.items) - 1:
        return _current(log, at)
    main = _main(log)
    if suits and not (main and suits(main)):
        main = max(filter(suits, log.graphs.values()), key=lambda graph: len(graph.nodes), default=main)
    return holders.get(main, main) if main and main.nodes else None


def most_decided(log: Log) -> Callable[[Graph], bool]:
    """A graph that a backend was asked about; or else the main model's, as it was compiled or run."""
    main, graphs = _main(log), log.graphs.values()
    own = [each for each in graphs if main and _model_of(each) == _model_of(main)]
    choices = (
        [each for each in graphs if each.decisions or (each.is_partitioned and each.schedule)],
        [each for each in own if each.is_compiled],
        [each for each in graphs if each.is_partitioned],
        [each for each in own if each.schedule],
    )
    return set(next(filter(None, choices), ())).__contains__


def _model_of(graph: Graph) -> object:
    """A Symbol is solved anew whenever it is bound, and only its size tells that it is the same."""
    return graph.call.block if graph.call else len(graph.nodes)


def outermost(log: Log, graph: Graph) -> Graph:
    """`graph`, or the eager one that it is drawn as a part of."""
    return _holders(log).get(graph, graph)


def _main(log: Log) -> Graph | None:
    main = main_graph(log)
    if main and main.purpose in _SERVING and not _has_failed(log, main):
        whole = (graph for graph in log.graphs.values() if graph.purpose not in _SERVING and graph.nodes)
        return max(whole, key=lambda graph: len(graph.nodes), default=main)
    return main


def _has_failed(log: Log, graph: Graph) -> bool:
    cited = (log.errors[failure.error].fields.get("graph") for failure in log.events_of(events.RunFailed))
    return graph.id in cited or (graph.purpose == "deferred" and graph.outputs is None)


def _current(log: Log, at: int) -> Graph | None:
    for position in range(at, -1, -1):
        item = log.items[position]
        if isinstance(item, Node | Step):
            return item.graph if isinstance(item, Node) else item.node.graph
        graph = log.graphs.get(getattr(item, "graph", None) or 0)
        if graph and any(node.position <= at for node in graph.nodes.values()):
            return graph
    return None


def describe_graph(log: Log, graph: Graph) -> str:
    shapes = [shape_text(log.shape(node.outputs[0])) for node in graph.inputs if role_of(node) == "input"]
    given = f" on {', '.join(shapes[:3] + ['…'] * (len(shapes) > 3))}" if shapes else ""
    how = [_HOW.get(graph.purpose), "partitioned" if graph.is_partitioned else None]
    return ", ".join(
        [(graph.call.block.path if graph.call else _symbol_title(log, graph)) + given, *filter(None, how)]
    )


def _symbol_title(log: Log, graph: Graph) -> str:
    return "a symbol" if graph.site else os.path.basename(log.started.target)


def unrecorded_graphs(log: Log) -> list[str]:
    return ["Later graphs are not recorded."] * bool(cap(log, GRAPHS, NODES))


def unrecorded_calls(log: Log) -> list[str]:
    """Eager code may take another path on each call."""
    blocks = [x.call.block for x in listed_graphs(log) if x.purpose == "eager" and x.call]
    more = [
        each.path for each in dict.fromkeys(blocks) if log.call_counts.get(each.id, 0) > blocks.count(each)
    ]
    names = ", ".join(more[:3] + ["…"] * bool(more[3:]))
    return [
        f"Of {names}, which ran eagerly, only the first call with each set of shapes is on record."
    ] * bool(more)


def other_graphs(log: Log, shown: Graph | None, limit: int = 5) -> list[str]:
    """Lines that list what else `--graph` can choose."""
    others = [(number, graph) for number, graph in enumerate(listed_graphs(log), 1) if graph is not shown]
    lines = [f"--graph {number}: {describe_graph(log, graph)}" for number, graph in others[:limit]]
    lines += [f"and {len(others) - limit} more, which `hybridviz show --json` lists"] * (len(others) > limit)
    lines += unrecorded_graphs(log) if lines else []
    return ["The run has other graphs:", *lines] if lines and shown else []
