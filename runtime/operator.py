"""Operators written in Python, for use through `F.Custom`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .core.devices.slow_paths import user_code
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, ShapeConflict
from .core.ir.env import Array, Env
from .core.ir.op import REGISTRY
from .core.ops.custom import USER_OPERATORS
from .core.record import site_of_function
from .core.support.scopes import aside
from .frontend.array import from_host
from .frontend.facade import is_facade
from .frontend.namespace import default_arrays

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]


class CustomOp:
    """Define `forward` and, to train through it, `backward`. Both write their results with `assign`."""

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        """By default the outputs stay zero."""

    def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
        """By default the gradients stay zero."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        if req == "add":
            dst[...] = dst + (
                src if is_facade(src) else from_host(dst._namespace, src, dst.context, dst.dtype)
            )
        elif req != "null":
            dst[...] = src


class CustomOpProp:
    """Describes an operator: its inputs, outputs and shapes. `infer_shape` need only go forwards."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: Any) -> tuple[Any, ...]:
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: Any) -> tuple[Any, ...]:
        first = in_type[:1]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def declare_backward_dependency(self, out_grad: Any, in_data: Any, out_data: Any) -> list[Any]:
        """Everything is kept for `backward`, whatever this returns."""
        return [*out_grad, *in_data, *out_data]

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        return CustomOp()


class _Adapter:
    """A CustomOpProp as `ops.foreign.UserOperator`."""

    def __init__(self, op_type: str, prop: CustomOpProp) -> None:
        self._op_type, self._prop = op_type, prop
        self.keeps_operator = False
        self._kept: CustomOp | None = None
        self.arguments, self.outputs = tuple(prop.list_arguments()), tuple(prop.list_outputs())
        self.auxiliary = tuple(prop.list_auxiliary_states())

    def _flatten(self, answer: Sequence[Any], method: str) -> list[Any]:
        parts: list[Any] = [*answer, []]
        arguments, outputs, auxiliary = parts[:3]
        for found, names in (
            (arguments, self.arguments),
            (outputs, self.outputs),
            (auxiliary, self.auxiliary),
        ):
            if len(found) != len(names):
                raise BadArgument(
                    f"{method} of {self._op_type!r} gave {len(found)} entries for {list(names)}"
                )
        return [*arguments, *auxiliary, *outputs]

    def shapes(self, inputs: list[list[Any]]) -> list[Any]:
        return self._flatten(self._prop.infer_shape(inputs[: len(self.arguments)]), "infer_shape")

    def dtypes(self, arguments: Sequence[Any]) -> list[Any]:
        answer = self._prop.infer_type([dtype.type for dtype in arguments])
        return [np.dtype(each) for each in self._flatten(answer, "infer_type")]

    def launch(self, env: Env, arrays: Sequence[Array]) -> tuple[list[Array], Callable[..., Any]]:
        def wrap(group: Sequence[Array]) -> list[Any]:
            return [default_arrays().wrap(Tensor(each, env.device)) for each in group]

        inputs, auxiliary = wrap(arrays[: len(self.arguments)]), wrap(arrays[len(self.arguments) :])
        outputs = wrap([env.xp.zeros(shape, dtype) for shape, dtype in zip(env.shapes, env.dtypes)])
        with aside(), user_code.using(user_op=self._op_type):
            shapes, dtypes = [list(each.shape) for each in arrays], [each.dtype.type for each in arrays]
            operator = self._kept or self._prop.create_operator(env.device, shapes, dtypes)
            self._kept = operator if self.keeps_operator else None
            self._forward(operator, env.training, inputs, outputs, auxiliary)

        def pullback(*grads: Array) -> list[Array]:
            slopes = wrap([env.xp.zeros_like(each._handle.data) for each in inputs])
            with aside(), user_code.using(user_op=self._op_type):
                operator.backward(
                    req=["write"] * len(inputs),
                    out_grad=wrap(grads),
                    in_data=inputs,
                    out_data=outputs,
                    in_grad=slopes,
                    aux=auxiliary,
                )
            return [each._handle.data for each in slopes]

        counts = [each._handle.version.count for each in (*inputs, *auxiliary)]
        vars(pullback)["written"] = [position for position, count in enumerate(counts) if count]
        return [each._handle.data for each in outputs], pullback

    def _forward(self, operator: CustomOp, is_train: bool, inputs: Any, outputs: Any, auxiliary: Any) -> None:
        try:
            operator.forward(
                is_train=is_train,
                req=["write"] * len(outputs),
                in_data=inputs,
                out_data=outputs,
                aux=auxiliary,
            )
        except ShapeConflict as error:
            if error.fields.get("op") == "_index_assign":  # What it computed does not fit what it declared.
                prop = type(self._prop)
                rule, maker = site_of_function(prop.infer_shape), site_of_function(prop.create_operator)
                error.fields |= {"op_type": self._op_type, "declared_by": rule, "prop": maker}
            raise


def register(reg_name: str) -> Callable[[type[CustomOpProp]], type[CustomOpProp]]:
    """A class decorator that makes a CustomOpProp available as `F.Custom(..., op_type=reg_name)`."""

    def add(prop_class: type[CustomOpProp]) -> type[CustomOpProp]:
        USER_OPERATORS[reg_name] = lambda settings: _Adapter(reg_name, prop_class(**settings))  # type: ignore[arg-type]
        return prop_class

    return add


def get_all_registered_operators() -> list[str]:
    return [name for name, cls in REGISTRY.items() if not cls.is_internal]
