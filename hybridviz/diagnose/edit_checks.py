"""Checking an edit by solving the recorded graph again, for diagnoses and for `explain --try`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ..errors import InputError
from ..replay import Block, Log, Node, Param, find, main_graph, nodes_of, shape_text
from . import layer_arguments

if TYPE_CHECKING:
    from ..session.edited_graphs import Edit, Resolver, Solution

S = TypeVar("S")
K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True)
class Trial:
    """The result of checking an edit: whether the graph resolves, and in `text`, to what or why not."""

    ok: bool
    text: str
    solution: Solution

    def __str__(self) -> str:
        return self.text


def trial(resolver: Resolver, edit: Edit, failing: Node | None) -> Trial:
    """A run that failed recorded its graph only up to `failing`, so that is as far as a check can go."""
    log, solution = resolver.log, resolver.solve(edit, [failing] if failing else [])
    if solution.failed_at is not None:
        return Trial(False, f"{solution.failed_at.title}: {solution.problem}", solution)
    results = failing.outputs[:1] if failing else resolver.graph.outputs or []
    shapes = [solution.shapes.get(value, log.shape(value)) for value in results]
    if failing and (shapes[0] is None or None in shapes[0]):
        return Trial(
            False, f"cannot tell: the output of {failing.title} stays {shape_text(shapes[0])}", solution
        )
    changed = {
        value.node.param: shape
        for value, shape in solution.shapes.items()
        if value.node.param and (before := log.shape(value)) and None not in before and shape != before
    }
    listed = [f"{param.short_path} becomes {shape_text(shape)}" for param, shape in list(changed.items())[:1]]
    listed += [f"{len(changed) - 1} more parameter{'s change' if len(changed) > 2 else ' changes'}"] * (
        len(changed) > 1
    )
    parts = [
        f"output {', '.join(map(shape_text, shapes[:4]))}"
        + (f" of {failing.title}" if failing and failing.layer else ""),
        *(listed or ["no parameter changes shape"]),
    ]
    return Trial(True, ", ".join(parts), solution)


def try_edit(log: Log, *texts: str) -> Trial:
    """Each text is NAME.ARGUMENT=VALUE for a layer or a node, or NAME=SIZES for an input."""
    from ..schema import events
    from ..session.edited_graphs import Edit, Resolver

    graph = main_graph(log)
    if graph is None:
        raise InputError("this run recorded no graph to try an edit on")
    resolver = Resolver(log, graph)
    edits = [_parse(resolver, text) for text in texts]
    merged = Edit(
        attrs=_merged(each.attrs for each in edits),
        shapes={value: shape for each in edits for value, shape in each.shapes.items()},
        sizes=_merged(each.sizes for each in edits),
    )
    errors = [log.errors[each.error].fields for each in log.events_of(events.RunFailed)]
    failing = next((graph.nodes.get(each["node"]) for each in errors if each.get("graph") == graph.id), None)
    found = trial(resolver, merged, failing)
    verdict = "shapes resolve" if found.ok else "shapes do not resolve"
    return Trial(found.ok, f"with {' and '.join(texts)}, {verdict}: {found.text}", found.solution)


def _merged(parts: Iterable[Mapping[S, Mapping[K, V]]]) -> dict[S, dict[K, V]]:
    """The changes to each subject, of which the later win."""
    found: dict[S, dict[K, V]] = {}
    for part in parts:
        for subject, changes in part.items():
            found.setdefault(subject, {}).update(changes)
    return found


def _parse(resolver: Resolver, text: str) -> Edit:
    from ..session.edited_graphs import Edit

    target, equals, written = (part.strip() for part in text.partition("="))
    if not equals or not written:
        raise InputError(f"{text!r} is not an edit; write it as stem.padding=1 or data=1,3,32,32")
    try:
        value = ast.literal_eval(re.sub(r"(?<=\d)x(?=\d)", ",", written))
    except (ValueError, SyntaxError):
        value = written
    value = tuple(value) if isinstance(value, list) else value
    name = target.removesuffix(".shape")
    if given := [node for node in resolver.graph.inputs if name in (node.name, node.title)]:
        sizes = value if isinstance(value, tuple) else (value,)
        if not all(type(size) is int and size >= 0 for size in sizes):
            raise InputError(f"{written!r} is not a shape")
        return Edit(shapes={given[0].outputs[0]: sizes})
    name, dot, keyword = target.rpartition(".")
    if not dot:
        inputs = ", ".join(node.title for node in resolver.graph.inputs)
        raise InputError(f"{target!r} is not an input ({inputs}); for a layer, write {target}.ARGUMENT=VALUE")
    return _setting(resolver.log, find(resolver.log, name), keyword, value)


def _setting(log: Log, subject: Block | Param | Node, keyword: str, value: object) -> Edit:
    from ..session.edited_graphs import Edit
    from ..session.signatures import attributes_of
    from .editable_settings import attribute_edit

    if isinstance(subject, Param):
        if (
            keyword != "shape"
            or not isinstance(value, tuple)
            or len(value) != len(subject.at().shape or value)
        ):
            raise InputError(
                f"of a parameter only the sizes can be tried, as {subject.short_path}.shape=SIZES"
            )
        return Edit(sizes={subject: {axis: size or None for axis, size in enumerate(value)}})
    params = list(subject.params()) if isinstance(subject, Block) else []
    sizes = {
        param: {axis: value // layer_arguments.groups_of(param) or None}
        for param in params
        for axis in range(len(param.at().shape or ()))
        if param.parent is subject
        and isinstance(value, int)
        and layer_arguments.input_keyword(param, axis) == keyword
    }
    if sizes:
        return Edit(sizes=sizes)
    nodes = (
        [n for n in nodes_of(log, subject) if n.block is subject] if isinstance(subject, Block) else [subject]
    )
    offered: dict[str, tuple[Node, str]] = {}
    for node in reversed(nodes):
        offered |= {name: (node, name) for name in attributes_of(node)}
        offered |= {
            argument: (node, name) for name, argument in layer_arguments.KEYWORDS.get(node.op, {}).items()
        }
    if keyword not in offered:
        choices = f"; choose from {', '.join(sorted(offered))}" if offered else ""
        raise InputError(f"{keyword!r} is not a setting of {subject.name} that can be tried{choices}")
    node, name = offered[keyword]
    if node.op == "RNN" and node.layer:
        raise InputError(f"{keyword} cannot be tried: it changes which parameters {node.layer.path} has")
    attrs = attributes_of(node)
    twins = [each for each in nodes if each.op == node.op]
    return attribute_edit(
        twins, name, layer_arguments.as_attribute(name, value, attrs[name], len(attrs.get("kernel", ())))
    )
