"""Operators written in Python, for use through `F.Custom`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .core.devices import Context
from .core.devices.array_module import Array as DeviceArray
from .core.devices.slow_paths import host_work
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, ShapeConflict
from .core.ir.env import Env
from .core.ir.op import REGISTRY
from .core.ops.custom import USER_OPERATORS
from .core.record import site_of_function
from .core.support.scopes import aside
from .frontend.array import Array, from_host
from .frontend.facade import is_facade
from .frontend.namespace import default_arrays

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]

Entry = TypeVar("Entry")


class CustomOp:
    """The computation of a custom operator. Define `forward` and, to train through it, `backward`.

    Both write their results with `assign`, under the matching entry of `req`.
    """

    def forward(
        self, is_train: bool, req: list[str], in_data: list[Array], out_data: list[Array], aux: list[Array]
    ) -> None:
        """By default the outputs stay zero."""

    def backward(
        self,
        req: list[str],
        out_grad: list[Array],
        in_data: list[Array],
        out_data: list[Array],
        in_grad: list[Array],
        aux: list[Array],
    ) -> None:
        """By default the gradients stay zero."""

    def assign(self, dst: Array, req: str, src: ArrayLike) -> None:
        if req == "add":
            dst[...] = dst + (
                src if is_facade(src) else from_host(dst._namespace, src, dst.context, dst.dtype)
            )
        elif req != "null":
            dst[...] = src


class CustomOpProp:
    """Declares a custom operator's inputs, outputs and shapes, and creates its `CustomOp`.

    `infer_shape` need only go from inputs to outputs. `need_top_grad` says whether `backward` reads the
    outputs' gradients; they are passed either way.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: list[list[int]]) -> Sequence[Sequence[Sequence[int]]]:
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[type[np.generic]]) -> Sequence[Sequence[DTypeLike]]:
        first = in_type[:1]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        """Everything is kept for `backward`, whatever this returns."""
        return [*out_grad, *in_data, *out_data]

    def create_operator(
        self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[type[np.generic]]
    ) -> CustomOp:
        return CustomOp()


class _Adapter:
    """A CustomOpProp as the core's `UserOperator`."""

    def __init__(self, op_type: str, prop: CustomOpProp) -> None:
        self._op_type, self._prop = op_type, prop
        self.keeps_operator = False
        self._kept: CustomOp | None = None
        self.arguments, self.outputs = tuple(prop.list_arguments()), tuple(prop.list_outputs())
        self.auxiliary = tuple(prop.list_auxiliary_states())

    def _flatten(self, answer: Sequence[Sequence[Entry]], method: str) -> list[Entry]:
        parts: list[Sequence[Entry]] = [*answer, []]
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

    def shapes(self, inputs: list[list[int]]) -> list[Sequence[int]]:
        return self._flatten(self._prop.infer_shape(inputs[: len(self.arguments)]), "infer_shape")

    def dtypes(self, arguments: Sequence[np.dtype]) -> list[np.dtype]:
        answer = self._prop.infer_type([dtype.type for dtype in arguments])
        return [np.dtype(each) for each in self._flatten(answer, "infer_type")]

    def launch(
        self, env: Env, arrays: Sequence[DeviceArray]
    ) -> tuple[list[DeviceArray], Callable[..., list[DeviceArray]]]:
        def wrap(group: Sequence[DeviceArray]) -> list[Array]:
            return [default_arrays().wrap(Tensor(each, env.device)) for each in group]

        inputs, auxiliary = wrap(arrays[: len(self.arguments)]), wrap(arrays[len(self.arguments) :])
        outputs = wrap([env.xp.zeros(shape, dtype) for shape, dtype in zip(env.shapes, env.dtypes)])
        with aside(), host_work.using(op=self._op_type):
            shapes, dtypes = [list(each.shape) for each in arrays], [each.dtype.type for each in arrays]
            operator = self._kept or self._prop.create_operator(env.device, shapes, dtypes)
            self._kept = operator if self.keeps_operator else None
            self._forward(operator, env.training, inputs, outputs, auxiliary)

        def pullback(*grads: DeviceArray) -> list[DeviceArray]:
            slopes = wrap([env.xp.zeros_like(each._handle.data) for each in inputs])
            with aside(), host_work.using(op=self._op_type):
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

    def _forward(
        self,
        operator: CustomOp,
        is_train: bool,
        inputs: list[Array],
        outputs: list[Array],
        auxiliary: list[Array],
    ) -> None:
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
