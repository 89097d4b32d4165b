"""Ops that run the user's Python, and the stand-in for an op that we lack."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np

from ..errors import UnknownOperator, suggestion
from ..ir.size import holds_size
from ..record.policy import permits
from ..shapes.constraints import WhenKnown
from ..shapes.custom_inference import UserShapeRule
from ._bases import Counted
from ._common import Array, Env, Op, Relations, Shape, Type, op

# A launch's outputs, and the function from their gradients to those of its inputs.
Launched = tuple[Sequence[Array], Callable[..., Sequence[Array | None]]]
Types = Sequence[tuple[Shape, np.dtype]]


class UserOperator(Protocol):
    """The core's view of a `CustomOpProp`. Inputs are the arguments, then the auxiliary states."""

    arguments: tuple[str, ...]
    auxiliary: tuple[str, ...]
    outputs: tuple[str, ...]
    keeps_operator: bool  # whether one CustomOp serves every run, rather than a new one each

    def shapes(self, inputs: list[list[Any]]) -> Sequence[Sequence[Any]]:
        """The shapes of the inputs, followed by those of the outputs."""

    def dtypes(self, arguments: Sequence[np.dtype]) -> Sequence[np.dtype]:
        """The dtypes of the inputs, followed by those of the outputs."""

    def launch(self, env: Env, arrays: Sequence[Array]) -> Launched: ...


USER_OPERATORS: dict[str, Callable[[dict[str, str]], UserOperator]] = {}


@op("Custom", npx="custom")
class Custom(Op):
    """An operator written in Python and registered as `op_type`. Other keywords reach it as strings."""

    is_random = reads_train_mode = True  # It may do anything.
    op_type: str

    def __init__(self, **attributes: object) -> None:
        super().__init__(**{key: attributes.pop(key) for key in ["op_type"] if key in attributes})
        if self.op_type not in USER_OPERATORS:
            hint = suggestion(self.op_type, USER_OPERATORS) or " Register it with mx.operator.register."
            raise UnknownOperator(
                f"the custom operator {self.op_type!r} is not registered.{hint}", op=self.op_type
            )
        settings = {key: str(value) for key, value in attributes.items()}
        self.sized = {key: value for key, value in attributes.items() if holds_size(value)}
        self.given |= settings
        self.user = USER_OPERATORS[self.op_type](settings)
        self._key += (USER_OPERATORS[self.op_type], *sorted(settings.items()))
        self._hash = hash(self._key)

    def stateful(self) -> Custom:
        """A twin whose `CustomOp` lives from run to run, as it does in MXNet's executors."""
        twin = self.replace()
        twin.user.keeps_operator = True
        return twin

    def input_names(self) -> tuple[str, ...]:
        return self.user.arguments + self.user.auxiliary

    def auxiliary_names(self) -> tuple[str, ...]:
        return self.user.auxiliary

    @property
    def output_count(self) -> int:
        return len(self.user.outputs)

    def output_names(self) -> Sequence[str]:
        return self.user.outputs

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        outputs, node = [Type() for _ in self.user.outputs], s.node

        def may_flow_back() -> bool:
            return permits(
                "custom-op-backwards", site=node.site, frame=node.frame, op_type=self.op_type, node=node.id
            )

        def conclude_dtypes(*dtypes: np.dtype) -> None:
            for each, dtype in zip([*inputs, *outputs], self.user.dtypes(dtypes)):
                if each in outputs or each.dtype.value is None:
                    s.solver.set_dtype(each.dtype, dtype, node, "infer_type", sources[:1])

        sources = [each.dtype for each in inputs[: len(self.user.arguments)]]
        s.solver.post(WhenKnown(node, sources, conclude_dtypes))
        s.solver.post(UserShapeRule(s, self.user.shapes, inputs, outputs, may_flow_back))
        return outputs

    def launch(self, env: Env, *arrays: Array) -> Launched:
        return self.user.launch(env, arrays)


@op("_function")
class Function(Counted):
    """An `autograd.Function`. It declares no shapes, so `probe` finds them by running it."""

    is_internal = is_random = reads_train_mode = True
    label: str
    probe: Callable[[Types], Types]
    run: Callable[[Env, Sequence[Array]], Launched]
    user: Any = None  # in a trace, the user's object
    takes_numpy: bool = False

    def spelled(self) -> dict[str, str]:
        return {"label": self.label}

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        given = [(tuple(s.known(dim) for dim in each.shape), s.known(each.dtype)) for each in inputs]
        return [s.tensor(shape, dtype) for shape, dtype in self.probe(given)]

    def launch(self, env: Env, *arrays: Array) -> Launched:
        return self.run(env, arrays)


class Opaque(Counted):
    """An unsupported op in a loaded graph. It can be shown and saved again; running it raises `problem`."""

    spells_num_args = False  # Its settings hold whatever the file said.
    kind: str
    problem: str
    settings: Iterable[tuple[str, str]]
    stored_subgraphs: str | None = None
    states: Shape = ()  # the positions of the inputs that the file marks as auxiliary

    def input_names(self) -> tuple[str, ...]:
        return tuple(f"input {index}" for index in range(max(self.states, default=-1) + 1))

    def auxiliary_names(self) -> tuple[str, ...]:
        return tuple(f"input {index}" for index in self.states)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.kind

    def spelled(self) -> dict[str, str]:
        return dict(self.settings)

    def refuse(self) -> NoReturn:
        raise UnknownOperator(self.problem, op=self.kind)

    def compute(self, env: Env, *arrays: Array) -> NoReturn:
        self.refuse()
