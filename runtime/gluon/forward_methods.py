"""Inspecting a block's `forward` or `hybrid_forward`: which one it defines, and its arguments' names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..core.support.memo import per_class
from ..core.trace.pytrees import SLOT, branches_of
from ..frontend.facade import is_facade


@per_class
def style_of(cls: type) -> tuple[str, Callable[..., object] | None]:
    """Which of its two methods a class is written with: the one that the most derived class defines."""
    for base in cls.__mro__:
        for method in ("hybrid_forward", "forward"):
            if method in vars(base) and not vars(base).get("_is_abstract"):
                return method, vars(base)[method]
    return "hybrid_forward", None


@per_class
def parameters_of(cls: type) -> list[inspect.Parameter]:
    """Those of its method, after `self` and `F`."""
    style, method = style_of(cls)
    found = list(inspect.signature(method).parameters.values()) if inspect.isfunction(method) else []
    return found[1 + (style == "hybrid_forward") :]


def named_arguments(
    cls: type, args: Sequence[object], kwargs: Mapping[str, object]
) -> list[tuple[str, object]]:
    """Each argument of a call, under the name that the method has for it."""
    parameters = parameters_of(cls)
    positional = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    names = positional + [f"{rest}[{index}]" for index in range(len(args) - len(positional))]
    return [*zip(names, args), *kwargs.items()]


def array_names(cls: type, args: Sequence[object], kwargs: Mapping[str, object]) -> list[str]:
    """`tokens`, `states[0]`: one for each array, in order."""
    return [path for pair in named_arguments(cls, args, kwargs) for path in _paths(*pair)]


def argument_names(cls: type, args: Sequence[object], kwargs: Mapping[str, object]) -> list[str]:
    """What the log calls a block's inputs. A lone one stays `data`, and gets no name."""
    found = array_names(cls, args, kwargs) if parameters_of(cls) else []
    return found if len(found) > 1 else []


def _paths(name: str, tree: object) -> Iterator[str]:
    if is_facade(tree) or tree is SLOT:
        yield name
    elif isinstance(tree, dict) and branches_of(tree):
        for key, branch in tree.items():
            yield from _paths(f"{name}[{key!r}]", branch)
    else:
        fields = getattr(type(tree), "_fields", None)
        for index, branch in enumerate(branches_of(tree) or ()):
            yield from _paths(f"{name}.{fields[index]}" if fields else f"{name}[{index}]", branch)
