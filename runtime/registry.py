"""Registries of subclasses by name, one for each base class."""

from __future__ import annotations

import json
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from .core.errors import AssertedArgument, suggestion

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]

Base = TypeVar("Base")
Class = TypeVar("Class", bound=type)

_REGISTRY: defaultdict[type, dict[str, type]] = defaultdict(dict)


class _Register(Protocol):
    def __call__(self, klass: Class, name: str | None = None) -> Class: ...


class _Alias(Protocol):
    def __call__(self, *aliases: str) -> Callable[[Class], Class]: ...


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the registered subclasses, by lower-case name."""
    return dict(_REGISTRY[base_class])


def get_register_func(base_class: type, nickname: str) -> _Register:
    """A class decorator that registers a subclass under its own name, or under `name`."""

    def register(klass: Class, name: str | None = None) -> Class:
        if not issubclass(klass, base_class):
            raise AssertedArgument(f"{klass.__name__} does not derive from {base_class.__name__}")
        key = (name or klass.__name__).lower()
        if (held := _REGISTRY[base_class].get(key, klass)) is not klass:
            old, new = (f"{each.__module__}.{each.__name__}" for each in (held, klass))
            warnings.warn(f"the {nickname} {key!r} was {old}, and is now {new}", stacklevel=2)
        _REGISTRY[base_class][key] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> _Alias:
    """`@alias("a", "b")` registers a subclass under those names."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[Class], Class]:
        def decorate(klass: Class) -> Class:
            for name in aliases:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type[Base], nickname: str) -> Callable[..., Base]:
    """A function that makes an instance from a name and arguments, from a dict, or from either as JSON."""

    def create(*args: object, **kwargs: object) -> Base:
        wanted, args = (args[0], args[1:]) if args else (kwargs.pop(nickname, None), ())
        if isinstance(wanted, str) and wanted.startswith(("[", "{")):
            wanted = json.loads(wanted)
        if isinstance(wanted, str):
            known = _REGISTRY[base_class]
            if wanted.lower() not in known:
                hint = suggestion(wanted.lower(), known)
                raise AssertedArgument(f"there is no {nickname} {wanted!r}.{hint}", argument=nickname)
            return known[wanted.lower()](*args, **kwargs)
        if not isinstance(wanted, base_class | dict | list):
            raise AssertedArgument(
                f"the {nickname} must be a name or a {base_class.__name__}, not {wanted!r}"
            )
        if args or kwargs:
            raise AssertedArgument(f"the {nickname} {wanted!r} is complete, and takes no further arguments")
        if isinstance(wanted, list) and not isinstance(wanted, base_class):
            return create(wanted[0], **wanted[1])
        return wanted if isinstance(wanted, base_class) else create(**cast(Any, wanted))

    return create
