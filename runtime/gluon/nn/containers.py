"""Containers of blocks, and blocks that wrap a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from ... import ndarray
from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.trace.tracer import tracing
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from .. import calls
from ..base_block import Block, describe_children
from ..hybrid_block import HybridBlock
from ..parameter_dict import ParameterDict
from .inherited_docs import inherits_args

__all__ = [
    "Concatenate",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Identity",
    "Lambda",
    "Sequential",
]

Passed = TypeVar("Passed")
_ARRAY_OPS = cast(OpModule, ndarray)


class _Chain(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def _run_chain(self, x: Any, *rest: Any) -> Any:
        for block in self._children.values():
            x, rest = block(x, *rest) if rest else block(x), ()
            # 2.0 spreads several results over the next block's arguments; 1.x passes them as one.
            if dialect.gluon2 and isinstance(x, list | tuple):
                x, *rest = x  # type: ignore[assignment]
        return (x, *rest) if rest else x

    def _empty(self) -> _Chain:
        return type(self)(prefix=self._prefix)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self._children.values())[key]
        if not isinstance(chosen, list):
            return chosen
        part = self._empty()
        part.add(*chosen)
        return part

    def __repr__(self) -> str:
        return describe_children(self, self._children.items())


class Sequential(_Chain):
    """Runs blocks one after another, each on the output of the last. Append them with `add`.

    Args:
        prefix, params: See `Block`.
    """

    def forward(self, x: object, *rest: object) -> Any:
        return self._run_chain(x, *rest)


class HybridSequential(_Chain, HybridBlock):
    """Runs blocks one after another, and can be hybridized. Append them with `add`.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: object, *rest: object) -> Any:
        return self._run_chain(x, *rest)


class _Branches(_Chain):
    """Blocks side by side.

    Args:
        axis: The axis along which the outputs are concatenated.
        prefix, params: See `Block`.
    """

    def __init__(
        self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def _empty(self) -> _Chain:
        return type(self)(self.axis, prefix=self._prefix)

    def _join(self, F: OpModule, *args: object) -> Facade:
        return F.concat(*(block(*args) for block in self), dim=self.axis)


@inherits_args
class Concatenate(_Branches, Sequential):
    """Runs each block on the same input, and concatenates their outputs. Append them with `add`."""

    def forward(self, x: object, *rest: object) -> Facade:
        return self._join(_ARRAY_OPS, x, *rest)


@inherits_args
class HybridConcatenate(_Branches, HybridSequential):
    """Runs each block on the same input, concatenates their outputs, and can be hybridized."""

    def hybrid_forward(self, F: OpModule, x: object, *rest: object) -> Facade:
        return self._join(F, x, *rest)


class Identity(HybridBlock):
    """Returns its input, as the skip branch of a `Concatenate` does.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: Passed) -> Passed:
        return x


def _named_function(F: OpModule, name: str) -> Callable[..., Facade]:
    """The op that `name` means: under NumPy semantics one of `np` or `npx`, if they have it."""
    homes = [F.np, F.npx, F] if dialect.np_array else [F]
    for home in homes:
        if callable(found := getattr(home, name, None)):
            return found
    raise BadArgument(f"there is no operator named {name!r}", argument="function")


class _Wrapper(Block):
    def __init__(self, function: str | Callable[..., object], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        if isinstance(function, str):
            _named_function(_ARRAY_OPS, function)
        elif not callable(function):
            raise BadArgument(f"{function!r} is neither a function nor the name of one", argument="function")
        self._func = function
        self._func_name = (
            function if isinstance(function, str) else getattr(function, "__name__", repr(function))
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class Lambda(_Wrapper):
    """Wraps a function or an operator as a block.

    Args:
        function: A function of arrays, or the name of an operator, such as "tanh".
        prefix: See `Block`.
    """

    def forward(self, *args: object) -> Any:
        return (_named_function(_ARRAY_OPS, self._func) if isinstance(self._func, str) else self._func)(*args)


class HybridLambda(_Wrapper, HybridBlock):
    """Wraps a function or an operator as a block that can be hybridized.

    Args:
        function: A function of `(F, x, ...)` or, as in 2.0, of `(x, ...)`; or the name of an operator.
        prefix: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: object, *args: object) -> Any:
        if isinstance(self._func, str):
            return _named_function(F, self._func)(x, *args)
        if _takes_namespace(self._func):
            return self._func(F, x, *args)
        inputs = calls.rewrapped((x, *args), False) if tracing.trace is not None else (x, *args)
        out = self._func(*inputs)
        return out if F is ndarray else calls.rewrapped(out, True)


def _takes_namespace(function: Callable[..., object]) -> bool:
    """The dialect decides, unless the function's parameters leave no doubt."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return not dialect.gluon2
    if len(parameters) == 1 and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        return False
    return not dialect.gluon2 or (bool(parameters) and parameters[0].name == "F")
