"""Loops and branches. Their bodies are graphs; running them op by op gives their gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NoReturn, cast

from ..errors import BadArgument, Unsupported
from ..ir.attributes import reader_for
from ..ir.graph import Graph
from ._bases import KeepsType
from ._common import Functional, Item, Op, Operand, Relations, Shape, Type, op
from .layout import Split

# For each subgraph in a file: the node input that feeds each of its variables.
Wiring = Sequence[Sequence[int]]
# Our mark on a foreach over `mx.np` arrays. MXNet ignores it: there a step of 1-D data is always (1,).
_SCALAR_STEPS = "__scalar_steps__"


class WithSubgraphs(Op):
    """An op that holds graphs. Each takes all of the node's inputs; files say instead which it uses."""

    variadic = True
    graphs: tuple[Graph, ...]

    @property
    def output_count(self) -> int:
        return len(self.graphs[-1].outputs)

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[Mapping[str, object], Wiring]:
        """This op's attributes other than `graphs`, and the wiring, from a file's attributes."""
        raise NotImplementedError

    def file_attributes(self, wiring: Wiring) -> Mapping[str, object]:
        raise NotImplementedError

    def _check_outputs(self, *counts: int) -> None:
        if (found := tuple(len(graph.outputs) for graph in self.graphs)) != counts:
            raise self.invalid(f"its subgraphs have {found} outputs, where {counts} are needed")

    def _counts(self) -> dict[str, int]:
        return {"num_args": len(self.graphs) + len(self.graphs[0].inputs), "num_outputs": self.output_count}


def _locations(attrs: Mapping[str, str], key: str) -> list[int]:
    if key not in attrs:  # MXNet 2.0.0b1 exports npx control flow like this, and cannot load it either.
        raise Unsupported(f"the file does not say how its subgraphs are wired: {key} is missing")
    return list(cast(Shape, reader_for(Shape)(attrs[key])))


class _Placeholder(Op):
    """It is cut away with the body, and so only runs if something inside has leaked out."""

    is_internal = True

    def compute(self, *unused: object) -> NoReturn:
        raise BadArgument(
            "a value from the body of a loop is used outside it; return it as an output or a state"
        )


@op("_loop_slice")
class LoopSlice(_Placeholder):
    """A placeholder for one step of the data, while a loop's body is traced."""

    legacy: bool = True

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(s.min_rank(data, 1)[1:] or [1] * self.legacy, data.dtype)


@op("_loop_state")
class LoopState(_Placeholder, KeepsType):
    """A placeholder for a state, while a loop's body is traced."""


def _carry(s: Relations, before: Sequence[Type], after: Sequence[Type]) -> None:
    for pair in zip(before, after):
        s.same_dtype(*pair)
        s.same_shape(*pair)


def _differ(first: Type, second: Type) -> bool:
    one, other = first.sizes, second.sizes
    if one is None or other is None:
        return False
    return len(one) != len(other) or any(None not in pair and pair[0] != pair[1] for pair in zip(one, other))


def _either(s: Relations, first: Type, second: Type) -> Type:
    """The type of a value that is one of the two. Where they differ, only running tells."""
    dtype = s.same_dtype(first, second)
    if not _differ(first, second):
        return s.same_shape(first, second)
    if first.rank != second.rank:
        return Type(None, dtype)
    pairs = zip(first.shape, second.shape)
    return s.tensor(
        [a if a.value is not None and a.value == b.value else s.dynamic() for a, b in pairs], dtype
    )


def _varying(s: Relations, like: Type) -> Type:
    return s.tensor([s.dynamic() for _ in like.shape], like.dtype)


@op("_foreach", "_npx_foreach")
class Foreach(WithSubgraphs):
    """Run the body on each step of the first `num_data` inputs, carrying the states that follow them."""

    num_data: int
    num_out_data: int
    legacy: bool = True  # a step of 1-D data has shape (1,)

    def validate(self) -> None:
        states = self.output_count - self.num_out_data
        if self.num_data < 1 or min(states, self.num_out_data) < 0:
            raise self.invalid("it needs data, and num_out_data must be among the outputs of its body")
        if self.num_data + states > len(self.graphs[0].inputs):
            raise self.invalid("its body returns more states than it takes")

    def _split(self, inputs: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item], Sequence[Item]]:
        end = self.num_data + self.output_count - self.num_out_data
        return inputs[: self.num_data], inputs[self.num_data : end], inputs[end:]

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        data, states, rest = self._split(inputs)
        steps = s.equal(*(s.min_rank(each, 1)[0] for each in data))
        s.check(lambda count: count > 0, [steps], "a loop needs at least one step")
        slices = [LoopSlice(legacy=self.legacy).relate(s, each) for each in data]
        outputs = s.subgraph(self.graphs[0], [*slices, *states, *rest])
        _carry(s, states, outputs[self.num_out_data :])
        return [
            *(s.tensor([steps, *each.shape], each.dtype) for each in outputs[: self.num_out_data]),
            *states,
        ]

    def expand(self, F: Functional, *inputs: Operand) -> list[Operand]:
        data, states, rest = self._split(inputs)
        emitted = []
        for step in zip(*(self._steps(F, each) for each in data)):
            outputs = F.all(self.graphs[0], *step, *states, *rest)
            emitted.append(outputs[: self.num_out_data])
            states = outputs[self.num_out_data :]
        return [*(F.stack(*column) for column in zip(*emitted)), *states]

    def _steps(self, F: Functional, data: Operand) -> list[Operand]:
        steps = F.all(Split(num_outputs=data.shape[0], axis=0, squeeze_axis=True), data)
        return [step.reshape(data.shape[1:] or (1,) * self.legacy) for step in steps]

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[Mapping[str, object], Wiring]:
        data = _locations(attrs, "in_data_locs")
        places = data + _locations(attrs, "in_state_locs") + _locations(attrs, "remain_locs")
        wiring = sorted(range(len(places)), key=places.__getitem__)
        own = {"num_out_data": attrs.get("num_out_data"), "legacy": _SCALAR_STEPS not in attrs}
        return {**own, "num_data": len(data)}, [wiring]

    def file_attributes(self, wiring: Wiring) -> Mapping[str, object]:
        data, states, rest = self._split([wiring[0].index(index) for index in range(len(wiring[0]))])
        places = {"in_data_locs": data, "in_state_locs": states, "remain_locs": rest}
        marks = {} if self.legacy else {_SCALAR_STEPS: True}
        return {**self._counts(), **places, **marks, "num_out_data": self.num_out_data}


@op("_while_loop", "_npx_while_loop")
class WhileLoop(WithSubgraphs):
    """Run the second graph while the first holds. Outputs are padded with zeros to `max_iterations`."""

    is_dynamic = True  # A variable may change its shape from step to step.
    max_iterations: int
    num_out_data: int
    variables: Shape  # the inputs that are loop variables, in order

    def validate(self) -> None:
        if min(self.max_iterations, self.num_out_data) < 0:
            raise self.invalid("max_iterations and num_out_data cannot be negative")
        self._check_outputs(1, self.num_out_data + len(self.variables))

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        _check_condition(s, s.subgraph(self.graphs[0], inputs)[0])
        outputs, states = s.subgraph(self.graphs[1], inputs), [inputs[index] for index in self.variables]
        emitted, after = outputs[: self.num_out_data], outputs[self.num_out_data :]
        reads_sizes = any(node.op.sized for graph in self.graphs for node in graph.nodes)
        if any(map(_differ, states, after)) and not reads_sizes:  # Sizes were read from the first step.
            states = [_varying(s, _either(s, *pair)) for pair in zip(states, after)]
            emitted = [_varying(s, each) for each in emitted]
        else:
            _carry(s, states, after)
        steps = s.size(self.max_iterations, "max_iterations")
        return [*(s.tensor([steps, *each.shape], each.dtype) for each in emitted), *states]

    def expand(self, F: Functional, *inputs: Operand) -> list[Operand]:
        current = list(inputs)
        emitted: list[list[Operand]] = []
        while len(emitted) < self.max_iterations and F.all(self.graphs[0], *current)[0].item():
            outputs = F.all(self.graphs[1], *current)
            emitted.append(outputs[: self.num_out_data])
            for index, value in zip(self.variables, outputs[self.num_out_data :]):
                current[index] = value
        stacked = []
        for column, (shape, dtype) in enumerate(F.result_types(self, *inputs)[: self.num_out_data]):
            rows = [F.stack(*(step[column] for step in emitted))] if emitted else []
            sizes = rows[0].shape[1:] if rows else [1 if size is None else size for size in shape[1:]]
            if len(emitted) < self.max_iterations or not rows:
                rows.append(F._npi_zeros(shape=(self.max_iterations - len(emitted), *sizes), dtype=dtype))
            stacked.append(F.concat(*rows, dim=0))
        return [*stacked, *(current[index] for index in self.variables)]

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[Mapping[str, object], Wiring]:
        body = _locations(attrs, "func_input_locs")
        variables = [body[place] for place in _locations(attrs, "func_var_locs")]
        own = {key: attrs.get(key) for key in ("max_iterations", "num_out_data")}
        return {**own, "variables": variables}, [_locations(attrs, "cond_input_locs"), body]

    def file_attributes(self, wiring: Wiring) -> Mapping[str, object]:
        return {
            **self._counts(),
            "cond_input_locs": wiring[0],
            "func_input_locs": wiring[1],
            "func_var_locs": [wiring[1].index(index) for index in self.variables],
            "max_iterations": self.max_iterations,
            "num_out_data": self.num_out_data,
        }


def _check_condition(s: Relations, condition: Type) -> None:
    for dim in condition.dims:
        s.equal(dim, s.size(1, "the size of a condition"))


_BRANCHES = ("cond_input_locs", "then_input_locs", "else_input_locs")


@op("_cond", "_npx_cond")
class Cond(WithSubgraphs):
    """Run the second graph if the first holds, and else the third."""

    is_dynamic = True  # The branches may give different shapes.

    def validate(self) -> None:
        self._check_outputs(1, self.output_count, self.output_count)

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        condition, first, second = (s.subgraph(graph, inputs) for graph in self.graphs)
        _check_condition(s, condition[0])
        return [_either(s, *pair) for pair in zip(first, second)]

    def expand(self, F: Functional, *inputs: Operand) -> list[Operand]:
        return F.all(self.graphs[1 if F.all(self.graphs[0], *inputs)[0].item() else 2], *inputs)

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[Mapping[str, object], Wiring]:
        return {}, [_locations(attrs, key) for key in _BRANCHES]

    def file_attributes(self, wiring: Wiring) -> Mapping[str, object]:
        return {**self._counts(), **dict(zip(_BRANCHES, wiring))}
