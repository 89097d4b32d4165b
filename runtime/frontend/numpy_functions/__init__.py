"""The functions of `mx.np` and `mx.sym.np`, one topic to a module. Each takes its namespace first."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable

from .. import op_functions
from ..facade import Facade
from ..namespace import Namespace, Result
from . import (
    constants,
    creation,
    elementwise,
    joining,
    linalg,
    manipulation,
    products,
    random,
    selection,
    statistics,
)
from .methods import METHODS, NumpyMethods

__all__ = ["NumpyMethods", "functions_of", "populate"]


def _bind(namespace: Namespace, function: Callable[..., Result], name: str) -> Callable[..., Result]:
    @functools.wraps(function)
    def bound(*arguments: object, **keywords: object) -> Result:
        if "device" in keywords:  # 2.0's name
            keywords["ctx"] = keywords.pop("device")
        return function(namespace, *arguments, **keywords)

    bound.__name__ = bound.__qualname__ = name
    bound.__wrapped__ = types.MethodType(function, namespace)  # for `inspect.signature`
    return bound


def functions_of(namespace: Namespace, *modules: types.ModuleType) -> op_functions.Functions:
    """The `__all__` of `modules`, as functions of `namespace`."""
    members = {name: getattr(module, name) for module in modules for name in module.__all__}
    return {name: _bind(namespace, each, name) for name, each in members.items()}


def populate(scope: op_functions.Globals, namespace: Namespace, facade: type[Facade]) -> None:
    """Fill the module of `mx.np` or `mx.sym.np`, its submodules, and the methods of its class."""
    scope.update(constants.CONSTANTS)
    scope.update(
        functions_of(namespace, creation, elementwise, joining, manipulation, products, selection, statistics)
    )
    op_functions.submodule(
        scope, "linalg", functions_of(namespace, linalg) | {"LinAlgError": linalg.LinAlgError}
    )
    op_functions.submodule(scope, "random", functions_of(namespace, random))
    for name in METHODS:
        setattr(facade, name, scope[name])
    op_functions.explain_missing(scope)
