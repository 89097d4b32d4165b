"""The recovered structure of a graph that is in no log, as plain data, for an exporter.

As a program, it reads the items from standard input and writes their grouping, both as JSON.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .flat_graph import Flow, Item, Port
from .outline import flat_outline
from .parts import Part

Grouping = int | dict[str, "str | list[Grouping]"]  # an op's place, or a group with its parts


def grouping_of(items: Sequence[Mapping[str, Any]]) -> list[Grouping]:
    """Each item has the fields of an `Item`, its inputs by their places. An op in the result is its place."""
    flow = Flow(None, None, None, "")  # type: ignore[arg-type]
    for fields in items:
        inputs = [Port(flow.items[place], output) for place, output in fields["inputs"]]
        shapes = [shape and tuple(shape) for shape in fields["shapes"]]
        flow.add(Item(scope=None, **{**fields, "inputs": inputs, "shapes": shapes}))
    return [_plain(part) for part in flat_outline(flow.ops)]


def _plain(part: Part) -> Grouping:
    if isinstance(part, Item):
        return part.index
    return {"form": part.form, "name": part.name, "kind": part.kind, "parts": list(map(_plain, part.parts))}


if __name__ == "__main__":
    json.dump(grouping_of(json.load(sys.stdin)), sys.stdout)
