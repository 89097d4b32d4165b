"""Loops and branches. Their bodies are graphs; running them op by op gives their gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.attributes import reader_for
from ..ir.graph import Graph
from ._common import Functional, Op, Operand, Relations, Shape, Type, op
from .layout import Split

# For each subgraph in a file: the node input that feeds each of its variables.
Wiring = Sequence[Sequence[int]]


class WithSubgraphs(Op):
    """In memory every subgraph takes all of the node's inputs. Files say instead which it uses."""

    variadic = True
    graphs: tuple[Graph, ...]

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[dict[str, Any], Wiring]:
        """This op's attributes other than `graphs`, and the wiring, from a file's attributes."""
        raise NotImplementedError

    def required_inputs(self, graph: int) -> Sequence[int]:
        """The inputs that a file must list for this subgraph even if it does not use them."""
        return ()

    def file_attributes(self, wiring: Wiring) -> dict[str, Any]:
        raise NotImplementedError

    def _counts(self) -> dict[str, int]:
        return {"num_args": len(self.graphs) + len(self.graphs[0].inputs), "num_outputs": self.output_count}


def _locations(attrs: Mapping[str, str], key: str) -> list[int]:
    return list(reader_for(Shape)(attrs.get(key, "[]")))


@op("_loop_slice")
class LoopSlice(Op):
    """Stands, while a body is traced, for one step of the data."""

    is_internal = True
    legacy: bool = True

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(s.min_rank(data, 1)[1:] or [1] * self.legacy, data.dtype)


@op("_loop_state")
class LoopState(Op):
    """Stands, while a body is traced, for a state."""

    is_internal = True

    def relate(self, s: Relations, data: Type) -> Type:
        return data


def _carry(s: Relations, before: Sequence[Type], after: Sequence[Type]) -> None:
    for pair in zip(before, after):
        s.same_dtype(*pair)
        s.same_shape(*pair)


@op("_foreach", "_npx_foreach")
class Foreach(WithSubgraphs):
    """Run the body on each step of the first `num_data` inputs, carrying the states that follow them."""

    num_data: int
    num_out_data: int
    legacy: bool = True  # a step of 1-D data has shape (1,)

    @property
    def output_count(self) -> int:
        return len(self.graphs[0].outputs)

    def _split(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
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
        return steps if self.legacy else [step.reshape(data.shape[1:]) for step in steps]

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[dict[str, Any], Wiring]:
        data = _locations(attrs, "in_data_locs")
        places = data + _locations(attrs, "in_state_locs") + _locations(attrs, "remain_locs")
        wiring = [places.index(variable) for variable in range(len(places))]
        return {"num_data": len(data), "num_out_data": attrs["num_out_data"]}, [wiring]

    def required_inputs(self, graph: int) -> Sequence[int]:
        return range(len(self.graphs[0].inputs))

    def file_attributes(self, wiring: Wiring) -> dict[str, Any]:
        data, states, rest = self._split([wiring[0].index(index) for index in range(len(wiring[0]))])
        places = {"in_data_locs": data, "in_state_locs": states, "remain_locs": rest}
        return {**self._counts(), **places, "num_out_data": self.num_out_data}


@op("_while_loop", "_npx_while_loop")
class WhileLoop(WithSubgraphs):
    """Run the second graph while the first holds. Outputs are padded with zeros to `max_iterations`."""

    max_iterations: int
    num_out_data: int
    variables: Shape  # the inputs that are loop variables, in order

    @property
    def output_count(self) -> int:
        return len(self.graphs[1].outputs)

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        _check_condition(s, s.subgraph(self.graphs[0], inputs)[0])
        outputs, states = s.subgraph(self.graphs[1], inputs), [inputs[index] for index in self.variables]
        _carry(s, states, outputs[self.num_out_data :])
        steps = s.size(self.max_iterations, "max_iterations")
        return [
            *(s.tensor([steps, *each.shape], each.dtype) for each in outputs[: self.num_out_data]),
            *states,
        ]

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
            padding = [F._npi_zeros(shape=shape[1:], dtype=dtype)] * (self.max_iterations - len(emitted))
            stacked.append(F.stack(*(step[column] for step in emitted), *padding))
        return [*stacked, *(current[index] for index in self.variables)]

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[dict[str, Any], Wiring]:
        body = _locations(attrs, "func_input_locs")
        variables = [body[place] for place in _locations(attrs, "func_var_locs")]
        own = {key: attrs[key] for key in ("max_iterations", "num_out_data")}
        return {**own, "variables": variables}, [_locations(attrs, "cond_input_locs"), body]

    def required_inputs(self, graph: int) -> Sequence[int]:
        return self.variables if graph == 1 else ()

    def file_attributes(self, wiring: Wiring) -> dict[str, Any]:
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

    @property
    def output_count(self) -> int:
        return len(self.graphs[1].outputs)

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        condition, first, second = (s.subgraph(graph, inputs) for graph in self.graphs)
        _check_condition(s, condition[0])
        _carry(s, first, second)
        return first

    def expand(self, F: Functional, *inputs: Operand) -> list[Operand]:
        return F.all(self.graphs[1 if F.all(self.graphs[0], *inputs)[0].item() else 2], *inputs)

    @classmethod
    def read_wiring(cls, attrs: Mapping[str, str], input_count: int) -> tuple[dict[str, Any], Wiring]:
        return {}, [_locations(attrs, key) for key in _BRANCHES]

    def file_attributes(self, wiring: Wiring) -> dict[str, Any]:
        return {**self._counts(), **dict(zip(_BRANCHES, wiring))}
