"""Packages whose submodules, and some of whose members, load on first use."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UnknownOperator, suggestion


def public_name(module_name: str) -> str:
    """A module's name as users write it, whatever name the runtime was imported under."""
    return ".".join(["mx", *module_name.split(".")[1:]])


def top_level(name: str) -> object:
    """`mx.<name>`, for a module that only offers it under a name of its own."""
    return getattr(sys.modules[__name__.partition(".")[0]], name)


def lazy_members(
    scope: dict[str, Any], homes: Mapping[str, str] | None = None, aliases: Mapping[str, str] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the package whose globals are `scope`.

    `homes` gives the submodule that defines each member, and `aliases` the submodule behind a short name.
    """
    package, homes, aliases = scope["__name__"], homes or {}, aliases or {}

    def names() -> list[str]:
        modules = [module.name for module in pkgutil.iter_modules(scope["__path__"])]
        return sorted({*scope, *homes, *aliases, *modules})

    def find(name: str) -> object:
        if name in homes:
            found = getattr(importlib.import_module(f".{homes[name]}", package), name)
        elif name.startswith("_") or not name.isidentifier():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        elif importlib.util.find_spec(module := f".{aliases.get(name, name)}", package):
            found = importlib.import_module(module, package)
        else:
            hint = suggestion(name, set(names()) - {name})
            raise UnknownOperator(f"{public_name(package)}.{name} is not supported.{hint}", op=name)
        scope[name] = found
        return found

    return find, names


def members_of_package(scope: dict[str, Any], starred: str | None = None) -> Callable[[str], Any]:
    """The `__getattr__` of a module in which MXNet defines what we keep in its package.

    `starred` lists what `import *` gives, if that is not all that the package's own does.
    """

    def find(name: str) -> object:
        package = sys.modules[scope["__package__"]]
        if name == "__all__":
            return starred.split() if starred else package.__all__
        if name.startswith("__") or not hasattr(package, name):
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        return getattr(package, name)

    return find
