"""The edits that might resolve a shape conflict, each tied to the line where it would be made.

Costs are on the scale of `leads.costs`: they only order the edits, and the solver decides which work.
"""

from __future__ import annotations

import ast
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..replay import Graph, Log, Node, Param, Site, Step, chain_of, deciding_steps, shape_text
from ..replay.model import Sizes
from ..session.edited_graphs import Edit, Resolver
from ..session.signatures import attributes_of
from . import attribute_candidates, layer_arguments
from .arguments import Argument, Written, argument_of, deciding_line, followed, writes_any
from .editable_settings import Setting, Settings, input_setting
from .finding import Fix
from .leads.case import Shape
from .leads.costs import FAIR, IN_VAIN, LIKELY, NUDGE, PLAUSIBLE, POSSIBLE, REMOTE, WEAK
from .leads.observed_values import known_shape

NEARBY_OPS = 60
UNPROVEN_LAYERS = 3  # before the failure, whose results too few later layers have accepted

FIXED_BATCH = -2.0  # Below the scale: the run shows that the size was that of an earlier batch.
AS_BEFORE = PLAUSIBLE - NUDGE  # The model has run on an input of this shape.
DECLARED = POSSIBLE + NUDGE  # The size could have been left to inference.
MODELS_INPUT = 2.6  # Above the scale: a model that has not run yet is made to suit its data.
TRANSPOSED_INPUT = -2 * NUDGE  # A table is more often transposed than of another size.

# What is added for how a setting is written.
A_NAME = 0.55  # People slip in numbers and arithmetic more than in names,
NAME_HAS_WORKED = 2 * NUDGE  # and less still on a line that has built a sound layer.
PASSED_ON = 0.6  # The line only hands a name on, so one further out chose the value.
PAST_OTHER_NAME = 0.9  # A line further in hands it on under another name, which may be the slip,
PAST_OTHER_MEANING = 2.0  # and likely is, if that name means something else.
LEFT_OUT = -0.5  # An argument is forgotten more easily than mistyped.
IGNORED = -1.5  # The function takes a parameter for this setting, and never uses it.
INPUT_FOR_OUTPUT = -1.2  # An input's width is given as an output's.
SPELLED_OUT = -0.04  # Breaks a tie for the line that has the wrong number in it.
FOR_ONE_BLOCK = NUDGE / 10  # Breaks a tie for the edit that serves every pass over its line.
NEEDS_A_VARIABLE = 1.2  # A number would have to differ from one pass over its line to the next.
NO_SOURCE = 2.5  # The op comes from a file, or from code that cannot be edited.
WRITING_OF_A_DECLARATION = 2  # A factor: declared sizes cost alike, so how they are written must decide.

# What is added for what the run shows of it.
MODEL_HAS_WORKED = 3.0  # A model that has worked on other inputs is hardly at fault.
INDIRECT = 1.5  # It is one term of a sum, or moves both sides.
AS_ITS_FELLOWS = 1.2  # All the convolutions have this value, so it is meant.
FACT_OF_THE_TASK = 1.5  # How many numbers a label has is given, and the model must follow.
ON_ANOTHER_AXIS = 1.0  # The data does have the declared size.
OWN_SETTING = -0.5  # The op that failed is the first to suspect,
OWN_SHAPE = -0.95  # above all if its shape is written by hand.
OPS_PER_UNIT, MAX_COUNTED_OPS = 400, 100  # Distance from the failure breaks ties.
RUNS_PER_UNIT = 100  # Of two inputs that disagree, the later was more likely made to match the earlier.

_REDUCTIONS = ("max", "mean", "min", "norm", "prod", "std", "sum", "var")


@dataclass(frozen=True)
class Suspect:
    """One candidate edit, with its cost.

    `label` says what is wrong at `site`, and `fix` what to write there. Most are never tried.
    """

    cost: float
    node: Node
    site: Site | None
    label: str
    fix: Callable[[], str]
    edit: Callable[[], Edit]
    through: tuple[Site, ...] = ()
    argument: Argument | None = None  # if the edit is to give this the first of `values`
    values: tuple[object, object] = None, None  # new, old
    innermost: Argument | None = None  # where `argument` reaches the layer
    shapes: tuple[Sizes, Sizes] | None = None  # if the edit is to an input: what it is, and should be

    def as_fix(self, evidence: str) -> Fix:
        if self.argument:
            return self.argument.fix(*self.values, evidence)
        return Fix(self.fix(), self.site, evidence)


class Lineup:
    """Gathers the candidate edits for the conflict at `failing`, between the sizes that `steps` gave."""

    def __init__(
        self, resolver: Resolver, failing: Node, steps: Sequence[Step], kind: str, divisor: int | None = None
    ) -> None:
        self.resolver, self.log, self.failing, self.kind = resolver, resolver.log, failing, kind
        self.clashing = [step.value for step in steps if step.value is not None]
        if divisor and self.clashing:
            self.clashing[1:] = [attribute_candidates.divisible(self.clashing[0], divisor)]
        self.steps = deciding_steps(steps)
        sides = [set(deciding_steps([step])) for step in steps[:2]]
        # What lies before the two sides fork moves both alike.
        self.shared = {step.node for step in sides[0] & sides[1]} if len(sides) == 2 else set()
        self.upstream = resolver.provenance.upstream([failing])
        self._direct = {chain_of(step, limit=1)[0].step for step in steps}
        self._settings = Settings(resolver)

    def suspects(self) -> list[Suspect]:
        of_the_model = [*self._declarations(), *self._attributes()]
        handicap = MODEL_HAS_WORKED if self.earlier_graph and not self._is_another_batch else 0
        found = [replace(each, cost=each.cost + handicap) for each in of_the_model]
        return sorted(
            [*found, *self._batch_sizes(), *self._misaligned(), *self._channels_last(), *self._inputs()],
            key=lambda suspect: suspect.cost,
        )

    @functools.cached_property
    def earlier_graph(self) -> Graph | None:
        """The latest graph in which the same block took other inputs without trouble."""
        call = self.failing.graph.call
        for graph in reversed(self.log.graphs.values()):
            is_same_block = call and graph.call and graph.call.block is call.outermost.block
            is_earlier = call and graph.position < call.outermost.position
            if is_same_block and is_earlier and graph.outputs is not None and graph.inputs:
                return graph
        return None

    @functools.cached_property
    def _is_another_batch(self) -> bool:
        """Whether only the number of samples is new, which any model should bear."""
        if self.earlier_graph is None:
            return False
        before = [self.log.shape(each.outputs[0]) or () for each in self.earlier_graph.inputs]
        now = [self.log.shape(each.outputs[0]) or () for each in self.failing.graph.inputs]
        is_whole = len({shape[:1] for shape in now}) == 1 and all(now)
        return is_whole and before != now and [x[1:] for x in before] == [x[1:] for x in now]

    # Settings in the source

    @functools.cached_property
    def _proven_lines(self) -> set[tuple[str, int]]:
        """The lines that built a layer whose result later layers have already accepted."""
        done = [node.layer for node in self.upstream if node.layer][:-UNPROVEN_LAYERS]
        return {(s.file, s.line) for layer in done if layer and layer.site for s in layer.site.outwards()}

    def _cost_of_writing(self, argument: Argument) -> float:
        has_worked = argument.is_name and (argument.site.file, argument.site.line) in self._proven_lines
        neglect = IGNORED if argument.ignored_parameter else LEFT_OUT * argument.leaves_out_a_parameter
        neglect += INPUT_FOR_OUTPUT * argument.gives_input_for_output
        return A_NAME * argument.is_name + NAME_HAS_WORKED * has_worked + neglect

    def _written(self, setting: Setting, new: object, cost: float) -> Iterator[Suspect]:
        """A suspect for each line on the setting's way down that chooses it."""
        node, found = setting.node, self._settings.route(setting)
        old, value = setting.value, new
        if node.layer:
            unset = (int(setting.name in ("stride", "dilate")),)
            old, value = (
                layer_arguments.as_argument(setting.name, each) for each in (old if old != () else unset, new)
            )
        for argument in found:
            is_terminal = argument is found[-1]
            if argument.given is None and not is_terminal:  # It came through **kwargs.
                continue
            # A line that only passes a name on is at fault if no line further out can be.
            own = cost + self._cost_of_writing(argument) * (WRITING_OF_A_DECLARATION if node.param else 1)
            own += LEFT_OUT * (node is self.failing and not node.layer and argument.given is None)
            own += 0 if is_terminal or argument.renames else PASSED_ON
            if argument.renames:
                cost += PAST_OTHER_MEANING if argument.changes_meaning else PAST_OTHER_NAME
            label = f"{argument.keyword}={old}" + " by default" * (argument.given is None)
            fix = functools.partial(argument.rewritten, value, setting.value)
            is_hidden = len(argument.call.args) > 1 or argument.call.keywords  # It may be among those.
            written: Argument | None = argument
            if argument.given is None and setting.name in node.attrs and not node.layer and is_hidden:
                label, fix = f"{setting.name}={old}", functools.partial(str, f"set {setting.name}={new}")
                written = None
            edit = functools.partial(self._settings.edit, setting, argument, new)
            values = value, setting.value
            yield Suspect(
                own, node, argument.marked, label, fix, edit, argument.through, written, values, found[0]
            )
            # Where one number cannot serve every pass over the line, a variable has to.
            if argument.function and (block := setting.built_by(argument)):
                fix = functools.partial(str, f"make {argument.keyword} {value} for {block.short_path}")
                own += (
                    FOR_ONE_BLOCK if argument.leaves_out_a_parameter or argument.is_name else NEEDS_A_VARIABLE
                )
                yield Suspect(
                    own, node, argument.marked, label, fix, functools.partial(edit, block), argument.through
                )

    def _batch_sizes(self) -> Iterator[Suspect]:
        """Reshapes that name the batch size of an earlier call, and so fail on a smaller last batch."""
        before = [self.log.shape(each.outputs[0]) for each in getattr(self.earlier_graph, "inputs", ())]
        for node in dict.fromkeys([*(step.node for step in self.steps), self.failing]) if before else ():
            attrs = attributes_of(node)
            name = next((key for key in ("shape", "newshape") if attrs.get(key) and node.inputs), "")
            old, given = attrs.get(name, ()), self.log.shape(node.inputs[0]) if name else None
            if given and given[0] != old[0] and any(shape and shape[0] == old[0] for shape in before):
                setting = Setting(node, name, old)
                for argument in self._settings.route(setting)[:1]:
                    batch = Written(f"{argument.operand}.shape[0]") if node.op != "Reshape" else 0
                    fix = functools.partial(argument.rewritten, (batch, *old[1:]), old)
                    edit = functools.partial(self._settings.edit, setting, argument, (given[0], *old[1:]))
                    label, values = f"fixes the batch size at {old[0]}", ((batch, *old[1:]), old)
                    yield Suspect(FIXED_BATCH, node, argument.marked, label, fix, edit, (), argument, values)

    def _misaligned(self) -> Iterator[Suspect]:
        """Broadcasting lines axes up from the right, and people think of them from the left."""
        operands = self.failing.inputs
        if len(operands) != 2 or not (
            self.failing.op.startswith(("broadcast_", "_npi_")) or "broadcasts" in self.failing.attrs
        ):
            return
        value, other = sorted(operands, key=lambda each: len(self.log.shape(each) or ()))
        shape, full = self.log.shape(value), self.log.shape(other)
        if not shape or not full or len(shape) == len(full) or value.node.param:
            return
        starts = [start for start in (0, 1) if full[start : start + len(shape)] == shape]
        for start in starts[:1]:
            new = (*(1,) * start, *shape, *(1,) * (len(full) - len(shape) - start))
            site = value.node.origin.shape if value.node.origin else value.node.site
            fix = f"give it the shape {shape_text(new)}, with {_unit_axis_method(shape, new) or 'reshape'}"
            reduction = argument_of(self.log.sources, site, "keepdims", ())
            if start or getattr(reduction and reduction.call.func, "attr", "") not in _REDUCTIONS:
                reduction = None
            label = f"gives {shape_text(shape)}, which is lined up with the last axes of {shape_text(full)}"
            edit = functools.partial(Edit, shapes={value: new})
            shapes = (shape, new) if value.node.role and not reduction else None
            text = functools.partial(str, fix)
            yield Suspect(
                POSSIBLE, value.node, site, label, text, edit, (), reduction, (True, None), shapes=shapes
            )

    def _channels_last(self) -> Iterator[Suspect]:
        """A layer that declares as many channels as the last axis of what an earlier layer gives it."""
        node, data = self.failing, self.failing.inputs[:1]
        shape = self.log.shape(data[0]) if data and node.layer and data[0].node.role is None else None
        if node.op == "Convolution" and shape and set(self.clashing) == {shape[1], shape[-1]}:
            axes = (0, len(shape) - 1, *range(1, len(shape) - 1))
            edit = functools.partial(Edit, shapes={data[0]: tuple(shape[axis] for axis in axes)})
            fix = functools.partial(str, f"pass {node.title} its input with .transpose({axes})")
            yield Suspect(POSSIBLE - NUDGE, node, node.site, "passes the channels last", fix, edit)

    # Declared sizes

    def _declarations(self) -> Iterator[Suspect]:
        data = (self.log.shape(self.failing.inputs[0]) if self.failing.inputs else None) or ()
        sizes = data[::2] if self.failing.op == "RNN" else data[1:]  # all but the batch
        for step in self.steps:
            param, dims = step.node.param, self.log.dims(step.node.outputs[0]) or []
            if param and step in dims and step.value is not None:
                axis, is_in_a_sum = dims.index(step), step not in self._direct
                if self.resolver.is_fixed(param, axis):
                    cost = DECLARED + INDIRECT * is_in_a_sum + ON_ANOTHER_AXIS * (step.value in sizes)
                    yield from self._declaration(step.node, param, axis, step.value, cost)

    def _declaration(self, node: Node, param: Param, axis: int, size: int, cost: float) -> Iterator[Suspect]:
        learned, setting, layer = param.learned(axis), input_setting(node, axis), param.parent
        is_builtin = bool(layer and layer.method is None and not layer.is_a("SymbolBlock"))
        if (learned and learned.step) or (is_builtin and not setting and not learned):
            return  # An earlier call inferred it, or an attribute such as `channels` decides it.
        if layer and not layer_arguments.is_users_own(layer) and not learned:
            return
        shape = param.at().shape or ()
        for new in self._sizes_for(node, param, axis, size):
            if setting and self._settings.route(setting):
                yield from self._written(setting, new * layer_arguments.groups_of(param), cost)
                continue
            wanted = (*shape[:axis], new, *shape[axis + 1 :])
            site, fix = param.site, f"declare {param.short_path} as {shape_text(wanted)}"
            written = None
            was_loaded = bool(
                learned
                and any(each.state == "loaded" and each.site is learned.site for each in param.history)
            )
            if learned:
                verb = "load a checkpoint that gives" if was_loaded else "give"
                site, fix = learned.site, f"{verb} {param.short_path} the shape {shape_text(wanted)}"
            elif (
                found := argument_of(self.log.sources, param.site, "shape", ("name", "grad_req", "shape"))
            ) and found.given:
                site = (written := followed(found)).marked
            label = f"makes axis {axis} of {param.short_path} {size}"
            edit = functools.partial(
                Edit, sizes={each: {axis: new} for each in _declared_together(param, axis)}
            )
            text = functools.partial(str, fix)
            is_given = was_loaded or bool(layer and layer.is_a("SymbolBlock"))
            yield Suspect(
                cost + IN_VAIN * is_given, node, site, label, text, edit, (), written, (wanted, shape)
            )

    def _sizes_for(self, node: Node, param: Param, axis: int, size: int) -> list[int]:
        """What inference would have made of the axis, if it can tell."""
        opened = {each: {axis: None} for each in _declared_together(param, axis)}
        shape = self.resolver.solve(Edit(sizes=opened), [self.failing]).shapes.get(node.outputs[0])
        inferred = [each for each in (shape or ())[axis : axis + 1] if each is not None and each != size]
        return inferred or attribute_candidates.rescaled(size, self.clashing)[:2]

    # Attributes

    def _attributes(self) -> Iterator[Suspect]:
        on_chain = {step.node for step in self.steps if step.node.role is None} | {self.failing}
        ops = [node for node in reversed(self.upstream) if node.role is None]
        for distance, node in enumerate(ops):
            if node not in on_chain and distance > NEARBY_OPS:
                continue
            attrs, first = attributes_of(node), self.log.shape(node.inputs[0]) if node.inputs else None
            found = (
                list(attribute_candidates.for_axes(attrs, len(first or ()))) if distance <= NEARBY_OPS else []
            )
            if node in on_chain:
                found += attribute_candidates.for_sizes(
                    attrs, self.clashing, [size for size in first or () if size]
                )
            for name, new, cost in found:
                if name in ("num_outputs", "sections") and _unpacked(self.log, node) not in (None, new):
                    continue
                cost += AS_ITS_FELLOWS * (name in ("pad", "kernel") and self._is_as_its_fellows(node, name))
                cost += INDIRECT * (node in self.shared) + min(distance, MAX_COUNTED_OPS) / OPS_PER_UNIT
                if node is self.failing and (node.layer is None or node.op == "pick"):
                    cost += OWN_SHAPE if name.endswith("shape") else OWN_SETTING
                yield from self._attribute(Setting(node, name, attrs[name]), new, cost)

    def _is_as_its_fellows(self, node: Node, name: str) -> bool:
        """Whether a window ran out of room in a model whose convolutions are all alike in this."""
        fellows = [each for each in self.upstream if each.op == node.op == "Convolution"]
        values = {attributes_of(each).get(name) for each in fellows}
        return self.kind == "window" and len(fellows) > 1 and len(values) == 1

    def _attribute(self, setting: Setting, new: object, cost: float) -> Iterator[Suspect]:
        node = setting.node
        is_from_a_file = node.block.is_a("SymbolBlock") if node.block else False
        if is_from_a_file or (self.log.sources.expression(node.site) is None and not node.layer):
            fix = functools.partial(str, f"{node.title}.{setting.name}={new}")
            edit = functools.partial(self._settings.edit, setting, None, new)
            yield Suspect(cost + NO_SOURCE, node, node.site, f"{setting.name}={setting.value}", fix, edit)
        else:
            yield from self._written(setting, new, cost)

    # The data

    def _inputs(self) -> Iterator[Suspect]:
        provenance, involved = self.resolver.provenance, {step.node for step in self.steps}
        for node in self.upstream:
            shape = known_shape(self.log.shape(node.outputs[0]))
            is_data = node.role in ("input", "constant") and not provenance.source_of(node.outputs[0])
            if is_data and shape and (node in involved or not self.steps):
                for new, cost in self._shapes_for(node, shape):
                    if new != shape:
                        yield self._input(node, shape, new, cost)

    def _input(self, node: Node, shape: Shape, new: Sizes, cost: float) -> Suspect:
        changed = [size for size, other in itertools.zip_longest(shape, new) if size != other]
        site = deciding_line(self.log.sources, node.origin.shape if node.origin else node.site, changed)
        fix = f"give {node.title} the shape {shape_text(new)}"
        if len(new) > 2 and Counter(new) == Counter(shape):
            orders = itertools.permutations(range(len(new)))
            fix += f", with .transpose({next(p for p in orders if tuple(shape[i] for i in p) == new)})"
        elif step := _unit_axis_method(shape, new):
            fix += f", with {step}"
        cost -= node.position / (RUNS_PER_UNIT * self.failing.position + 1)
        cost += SPELLED_OUT * writes_any(
            self.log.sources, site, [size for size in changed if size not in new]
        )
        # An LSTM's two states are made alike, and must change alike.
        states = self.failing.inputs[2:4] if self.failing.op == "RNN" else []
        edited = states if node.outputs[0] in states else node.outputs[:1]
        label, edit = f"makes {node.title} {shape_text(shape)}", Edit(shapes=dict.fromkeys(edited, new))
        return Suspect(cost, node, site, label, lambda: fix, lambda: edit, shapes=(shape, new))

    def _shapes_for(self, node: Node, shape: Shape) -> Iterator[tuple[Sizes, float]]:
        if self.failing.op == "RNN" and node.outputs[0] in self.failing.inputs[2:4] and len(shape) == 3:
            data = self.log.shape(self.failing.inputs[0]) or ()
            yield from (
                ((shape[0], batch, shape[2]), LIKELY + NUDGE) for batch in data[1:2]
            )  # A state follows its data.
        for before in self.earlier_graph.inputs if self.earlier_graph else ():
            worked = self.log.shape(before.outputs[0])
            if before.name == node.name and worked and worked[1:] == shape:
                yield (1, *shape), AS_BEFORE
            elif before.name == node.name and worked:
                yield from (
                    ((shape[0], *worked[1:]), AS_BEFORE),
                    (worked, PLAUSIBLE + IN_VAIN * self._is_another_batch),
                )
        call = node.graph.call
        is_label = bool(call and call.block.is_a("Loss") and node in node.graph.inputs[1:])
        is_raw = self.kind == "window" or self.failing.graph.purpose == "op"
        base = POSSIBLE - NUDGE if is_label else WEAK if is_raw else MODELS_INPUT
        dims = self.log.dims(node.outputs[0]) or []
        for axis in (axis for axis, step in enumerate(dims) if step in self.steps):
            prediction = self.log.shape(node.graph.inputs[0].outputs[0]) if is_label else None
            cost = base + FACT_OF_THE_TASK * bool(prediction and (axis > 0 or prediction[0] == shape[0]))
            cost += IN_VAIN * (axis == 0 and len(shape) > 1 and node.graph.inputs == [node])  # any batch
            yield from attribute_candidates.for_input_axis(shape, axis, self.clashing, self.kind, cost)
        is_channels_last = len(shape) == 3 and shape[2] < shape[1]
        if self.kind == "window" and is_channels_last and node.outputs[0] in self.failing.inputs:
            yield (shape[0], shape[2], shape[1]), FAIR - NUDGE
        if self.kind == "rank" and len(shape) == 2:
            yield from ((image, FAIR) for image in _as_square_images(*shape))
        if len(shape) == 2 and not is_label:
            yield shape[::-1], base + TRANSPOSED_INPUT
        if self.kind == "rank" or is_label:
            yield from (
                ((1, *shape), WEAK - NUDGE),
                ((shape[0], 1, *shape[1:]), WEAK),
                (
                    shape[:-1],
                    MODELS_INPUT + NUDGE if not is_label else FAIR + NUDGE if shape[-1] == 1 else REMOTE,
                ),
            )
            yield from (
                (shape[:axis] + shape[axis + 1 :], WEAK + NUDGE) for axis, n in enumerate(shape) if n == 1
            )


def _unpacked(log: Log, node: Node) -> int | None:
    """Into how many names the user's line unpacks the outputs of `node`."""
    holder = log.sources.parent(log.sources.expression(node.site))
    target = holder.targets[0] if isinstance(holder, ast.Assign) else None
    is_counted = isinstance(target, ast.Tuple) and not any(isinstance(x, ast.Starred) for x in target.elts)
    return len(target.elts) if is_counted and isinstance(target, ast.Tuple) else None


def _unit_axis_method(old: Sizes, new: Sizes) -> str | None:
    """The method that adds or drops an axis of size 1, if that is all the difference."""
    for longer, shorter, method in ((new, old, "expand_dims"), (old, new, "squeeze")):
        for axis, size in enumerate(longer):
            if size == 1 and longer[:axis] + longer[axis + 1 :] == shorter:
                return f"{method}(axis={axis})"
    return None


def _as_square_images(batch: int, pixels: int) -> Iterator[Sizes]:
    """What a batch of flattened images may have been: grey, or in colour."""
    for channels in (1, 3):
        side = math.isqrt(pixels // channels)
        if side > 3 and channels * side * side == pixels:
            yield batch, channels, side, side


def _declared_together(param: Param, axis: int) -> list[Param]:
    keyword = layer_arguments.input_keyword(param, axis)
    siblings = param.parent.params() if param.parent and keyword else ()
    return [param, *(each for each in siblings if layer_arguments.input_keyword(each, axis) == keyword)]
