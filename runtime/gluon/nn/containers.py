"""Blocks that hold other blocks, or a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ... import ndarray
from ...core.compat.dialect import dialect
from ...core.errors import BadArgument
from ...core.trace.tracer import tracing
from .. import calls
from ..base_block import Block, describe_children
from ..hybrid_block import HybridBlock

__all__ = [
    "Concatenate",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Identity",
    "Lambda",
    "Sequential",
]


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
    """Runs its children one after another."""

    def forward(self, x: Any, *rest: Any) -> Any:
        return self._run_chain(x, *rest)


class HybridSequential(_Chain, HybridBlock):
    """Runs its children one after another, and can be hybridized."""

    def hybrid_forward(self, F: Any, x: Any, *rest: Any) -> Any:
        return self._run_chain(x, *rest)


class _Branches(_Chain):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def _empty(self) -> _Chain:
        return type(self)(self.axis, prefix=self._prefix)

    def _join(self, F: Any, *args: Any) -> Any:
        return F.concat(*(block(*args) for block in self), dim=self.axis)


class Concatenate(_Branches, Sequential):
    """Gives its input to each child, and joins the results along `axis`."""

    def forward(self, x: Any, *rest: Any) -> Any:
        return self._join(ndarray, x, *rest)


class HybridConcatenate(_Branches, HybridSequential):
    """Gives its input to each child, joins the results along `axis`, and can be hybridized."""

    def hybrid_forward(self, F: Any, x: Any, *rest: Any) -> Any:
        return self._join(F, x, *rest)


class Identity(HybridBlock):
    """Returns its input."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


def _named_function(F: Any, name: str) -> Callable[..., Any]:
    """The op that `name` means: under NumPy semantics one of `np` or `npx`, if they have it."""
    homes = [F.np, F.npx, F] if dialect.np_array else [F]
    for home in homes:
        if callable(found := getattr(home, name, None)):
            return found
    raise BadArgument(f"there is no operator named {name!r}", argument="function")


class _Wrapper(Block):
    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        if isinstance(function, str):
            _named_function(ndarray, function)
        elif not callable(function):
            raise BadArgument(f"{function!r} is neither a function nor the name of one", argument="function")
        self._func = function
        self._func_name = (
            function if isinstance(function, str) else getattr(function, "__name__", repr(function))
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class Lambda(_Wrapper):
    """A function of arrays, or the op of this name, as a block."""

    def forward(self, *args: Any) -> Any:
        return (_named_function(ndarray, self._func) if isinstance(self._func, str) else self._func)(*args)


class HybridLambda(_Wrapper, HybridBlock):
    """The op of this name, or a function of `(F, x, ...)` or, as in 2.0, of `(x, ...)`, as a block."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        if isinstance(self._func, str):
            return _named_function(F, self._func)(x, *args)
        if _takes_namespace(self._func):
            return self._func(F, x, *args)
        inputs = calls.rewrapped((x, *args), False) if tracing.trace is not None else (x, *args)
        out = self._func(*inputs)
        return out if F is ndarray else calls.rewrapped(out, True)


def _takes_namespace(function: Callable[..., Any]) -> bool:
    """The dialect decides, unless the function's parameters leave no doubt."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return not dialect.gluon2
    if len(parameters) == 1 and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        return False
    return not dialect.gluon2 or (bool(parameters) and parameters[0].name == "F")
