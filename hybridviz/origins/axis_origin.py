"""Following one axis from the end of a solver's chain, through the lineage, into the user's source."""

from __future__ import annotations

import ast
import functools
import weakref
from collections.abc import Iterable
from dataclasses import replace

from ..diagnose.leads import seeds
from ..diagnose.leads.observed_values import observed_in
from ..flow import EACH, Ref, callee_name, flow_of
from ..flow.refs import Selector
from ..replay import Lineage, Log, Node, Param, Site, Step
from ..replay.chains import site_of
from . import arrays, dtypes, settings
from .source_values import Source
from .trails import MAX_STOPS, UNKNOWN, Choices, Stop, either, settled

MAX_RECORDS = 200
_UNCHANGED = ("moved", "detach", "carried", "leaf")
_sources: weakref.WeakKeyDictionary[Log, Source] = weakref.WeakKeyDictionary()


def _source(log: Log) -> Source:
    flow, held = flow_of(log), weakref.ref(log)

    def seen(ref: Ref) -> tuple[int, ...] | None:
        alive = held()
        return None if alive is None else observed_in(alive).shape(ref)

    if log not in _sources or _sources[log].flow is not flow:
        _sources[log] = Source(flow, seen, arrays.shape_of, dtypes.dtype_of)
    return _sources[log]


def beyond(log: Log, step: Step) -> list[Stop]:
    """Where the value of a step came from, if the solver was simply told it. The nearest stop is first."""
    node, source = step.node, _source(log)
    cells = log.cells_of(node.outputs[0].shape_cell) or []
    axis = cells.index(step.cell) if step.cell in cells else None
    if node.layer and node.layer.cls in settings.SIZING_TRANSFORMS and axis is not None and step.value:
        sides = settings.of_transform_block(source, node.layer, is_height=len(cells) - axis == 3)
        return _news(settled(sides, step.value), site_of(step))
    if step.value is None or (step.premises and step.rule != "attribute"):
        return []
    if node.param:
        return [] if axis is None else beyond_declaration(log, node.param, axis, step.value)
    if node.role:
        stops = _Walk(log, node).stops(axis, step.value) if axis is not None or step.is_dtype else []
        return _news(stops, site_of(step))
    if step.rule != "attribute":
        return []
    attribute = step.formula or "dtype" * step.is_dtype
    named = settings.of_attribute(source, node.op, attribute, node.layer, node.site)
    is_written = not node.layer and (step.is_dtype or axis is not None)
    rank = len(cells)
    written = _of_expression(source, source.flow.ref_at(node.site), axis, rank) if is_written else UNKNOWN
    return _news(_best([named, written], step.value), site_of(step))


def beyond_declaration(log: Log, param: Param, axis: int, size: int) -> list[Stop]:
    return _news(settled(settings.of_parameter(_source(log), param, axis), size), param.site)


def _news(stops: list[Stop], shown: Site | None) -> list[Stop]:
    """A literal on the very line that the chain ends at is in plain sight already."""
    is_seen = _literals(stops) == len(stops) == 1 and shown and stops[0].place[:2] == (shown.file, shown.line)
    return [] if is_seen else stops


def input_origins(log: Log, node: Node) -> dict[int, list[Stop]]:
    """For each axis of a graph's input, the stops outside the model."""
    steps = log.dims(node.outputs[0]) or []
    return {axis: found for axis, step in enumerate(steps) if step and (found := beyond(log, step))}


def _of_expression(source: Source, ref: Ref | None, axis: int | None, rank: int) -> Choices:
    if axis is None:
        return source.dtype(ref)
    shape = source.shape(ref)
    return shape[axis] if shape and len(shape) == rank else UNKNOWN


def _literals(stops: list[Stop]) -> int:
    return sum(each.is_literal for each in stops)


def _best(readings: Iterable[Choices], value: object) -> list[Stop]:
    """Each reading is right as far as it goes, so take one that gets to a literal, or else the longest."""
    found = [settled(each, value) for each in readings]
    return max(found, key=lambda stops: (any(each.is_literal for each in stops), len(stops)), default=[])


class _Walk:
    """Back from the input `node`. An axis of None stands for the dtype."""

    def __init__(self, log: Log, node: Node) -> None:
        self._log, self._node, self._source = log, node, _source(log)
        self._left = MAX_RECORDS

    @functools.cached_property
    def _feeding(self) -> list[Ref]:
        """The expressions that flow into the input, each in the call that leads to it."""
        visited = self._source.flow.slice(seeds.seeds_of_input(self._log, self._node))
        return list(dict.fromkeys(each.whole for each in visited))

    def _readings(self, site: Site | None) -> list[list[Ref]]:
        """The expression at `site`, by its callers on record and by what flows into the input."""
        ref = self._source.flow.ref_at(site)
        return [[ref], [each for each in self._feeding if each.node is ref.node]] if ref else []

    def stops(self, axis: int | None, value: object) -> list[Stop]:
        record = self._node.lineage
        if record and record.shape is None and axis is not None:
            return _best(
                (either(self._bound(x, axis) for x in refs) for refs in self._readings(record.site)), value
            )
        if record is None or record.shape != self._log.shape(self._node.outputs[0]):
            return []
        is_same = axis is not None or record.dtype == value
        return self._follow(record, axis)[:MAX_STOPS] if is_same else []

    def _follow(self, record: Lineage, axis: int | None) -> list[Stop]:
        stops: list[Stop] = []
        while record.shape is not None and self._left > 0:
            self._left -= 1
            value = record.dtype if axis is None else record.shape[axis]
            parent, rank = record.parents[0] if record.parents else None, len(record.shape)
            if record.op in _UNCHANGED and parent and "name" not in record.attrs:
                record = parent
            elif record.op == "batch":
                own, is_ended = self._batch(record, axis, value)
                stops += own
                if is_ended or parent is None or len(parent.shape or ()) != rank:
                    break
                record = parent
            elif record.op == "stack" and parent and axis != record.attrs["axis"] % rank:
                # A loader's stack cites one sample for all, so its relation cannot be asked.
                record, axis = parent, axis and axis - (axis > record.attrs["axis"] % rank)
            elif record.op in ("array", "moved"):
                return stops + self._from_source(record, axis, value)
            else:
                own, earlier = self._op(record, axis, value)
                stops += own
                if earlier is None:
                    break
                record, axis = earlier
        return stops

    def _from_source(self, record: Lineage, axis: int | None, value: object, *path: Selector) -> list[Stop]:
        def read(ref: Ref) -> Choices:
            part = (
                self._named(ref, record.attrs["name"]) if "name" in record.attrs else ref.at(ref.node, *path)
            )
            return _of_expression(self._source, part, axis, len(record.shape or ()))

        return _best((either(map(read, refs)) for refs in self._readings(record.site)), value)

    def _named(self, iterator: Ref, name: str) -> Ref | None:
        """The array that an `NDArrayIter` was given under `name`."""
        source = self._source
        for position, (keyword, default) in enumerate((("data", "data"), ("label", "softmax_label"))):
            if given := source.argument(iterator, position, keyword):
                if name in source.flow.fields(given) and isinstance(
                    source.flow.makers(given)[0].node, ast.Dict
                ):
                    return given.at(given.node, ("key", name))
                if name == (source.plain(source.argument(iterator, None, f"{keyword}_name")) or default):
                    return given
        return None

    def _batch(self, record: Lineage, axis: int | None, value: object) -> tuple[list[Stop], bool]:
        """The stops, and whether they go all the way."""
        source, readings = self._source, self._readings(record.site)
        is_custom = bool(readings and source.argument(readings[0][0], None, "batchify_fn"))
        if axis == record.attrs.get("axis", 0) and not is_custom:
            sizes = [either(arrays.batch_size(source, each) for each in refs) for refs in readings]
            stops, known = _best(sizes, value), {each.value for each in sizes[0]} if sizes else {None}
            is_short = not stops and None not in known
            reason = (
                f"what is left of the data, in batches of {min(known, key=str)}" if is_short else "its size"
            )
            return [Stop(value, "batch", reason, record.site), *stops], True
        is_stacked = axis is not None and "field" in record.attrs and not is_custom
        reason = f"axis {axis - 1} of each sample" if axis and is_stacked else "as it was loaded"
        own = [Stop(value, "batch", reason, record.site)]
        if "field" not in record.attrs or not record.parents or record.parents[0].op != "array":
            return own, False
        found = self._from_source(record, axis, value, EACH, record.attrs["field"])
        # A sample that is no tuple is field 0 too.
        found = found or (self._from_source(record, axis, value, EACH) if not record.attrs["field"] else [])
        return own + found, bool(found) or not is_custom

    def _op(
        self, record: Lineage, axis: int | None, value: object
    ) -> tuple[list[Stop], tuple[Lineage, int | None] | None]:
        """The stops, and the one array whose size this op only passes on, if there is one."""
        if record.param and axis is not None and type(value) is int:
            own = Stop(value, record.title, "declared", record.site)
            return [own, *beyond_declaration(self._log, record.param, axis, value)], None
        if not record.parents and not record.layer and (written := self._from_source(record, axis, value)):
            return written, None
        from ..session.op_relations import decision_of  # It loads the runtime.

        decision, site = decision_of(record, axis), record.written_at
        if decision and not decision.formula and len(decision.inputs) == 1:
            ((_, before),) = decision.inputs
            is_told = before != axis and not record.layer
            return [Stop(value, record.title, f"was axis {before}", site)] * is_told, decision.inputs[0]
        if cropped := self._transformed(record, axis, value):
            return cropped, None
        written = [] if record.layer else self._from_source(record, axis, value)
        if decision and decision.formula:
            below = [stop for each in decision.inputs for stop in self._follow(*each)]
            if _literals(written) >= max(_literals(below), 1):
                return written, None
            own = Stop(value, record.title, f"= {decision.formula}", site)
            return [own, *(replace(each, depth=each.depth + 1) for each in below)], None
        setting = (decision.setting if decision else "") or "dtype" * (axis is None)
        named = settled(
            settings.of_attribute(self._source, record.op, setting, record.layer, record.site), value
        )
        own = Stop(value, record.title, f"set by {setting}" if setting else "made here", site)
        return written if written and not named else [own, *named], None

    def _transformed(self, record: Lineage, axis: int | None, value: object) -> list[Stop]:
        """For a side of an image that a built-in transform resized or cropped."""
        source, rank = self._source, len(record.shape or ())
        if axis is None or rank - axis not in (2, 3) or record.attrs.get("keep_ratio"):
            return []
        if record.block:
            return settled(settings.of_transform_block(source, record.block, rank - axis == 3), value)
        if record.op in ("_image_resize", "_image_crop", "_index"):  # A worker's records name no block.
            found = (each for each in self._feeding if callee_name(each.node) in settings.SIZING_TRANSFORMS)
            is_written = callee_name(self._log.sources.expression(record.site)) in ("imresize", "resize")
            is_written |= isinstance(self._log.sources.expression(record.site), ast.Subscript)
            calls = [each for each in found if settings.is_last_to_size(source, each) and not is_written]
        else:
            calls = []
        return settled(settings.of_transform(source, calls, rank - axis == 3), value)

    def _bound(self, call: Ref, axis: int) -> Choices:
        """A symbol's input has no array, only the shape that `bind` or `fit` was given."""
        source, name = self._source, self._node.name
        rank = len(self._log.shape(self._node.outputs[0]) or ())
        shape = source.numbers(source.argument(call, None, name))
        field = "label" if "label" in name else "data"
        if callee_name(call.node) == "fit" and (given := source.argument(call, 0, "train_data")):
            shape = source.shape(given.at(given.node, EACH, ("attr", field), 0))
        elif given := source.argument(call, int(field == "label"), f"{field}_shapes"):
            if getattr(given.node, "attr", "") == f"provide_{field}":
                shape = source.shape(given.at(given.node.value, EACH, ("attr", field), 0))
            for index in range(len(getattr(given.node, "elts", ()))):
                if source.plain(given.at(given.node, index, 0)) == name:
                    shape = source.numbers(given.at(given.node, index, 1))
        return shape[axis] if shape and len(shape) == rank else UNKNOWN
