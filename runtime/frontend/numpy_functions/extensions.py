"""What `mx.npx` and `mx.sym.npx` share."""

from __future__ import annotations

import importlib
from collections.abc import MutableMapping
from typing import Any

from ...core.ir.op import REGISTRY
from .. import control_flow, generated
from ..namespace import Namespace
from . import functions_of, npx_random


def populate(scope: MutableMapping[str, Any], namespace: Namespace) -> None:
    """Fill the module and its submodules. What it already defines is kept."""
    members = generated.npx_functions(namespace) | generated.bound_functions(namespace, control_flow)
    for name, member in members.items():
        scope.setdefault(name, member)
    scope["seed"] = generated.submodule(scope, "random", functions_of(namespace, npx_random)).seed
    image = {
        name.removeprefix("_image_"): generated.op_function(namespace, cls, name)
        for name, cls in REGISTRY.items()
        if name.startswith("_image_")
    }
    generated.submodule(scope, "image", image | {"__getattr__": _from_image_module})
    generated.explain_missing(scope)


def _from_image_module(name: str) -> Any:
    """`npx.image` also offers all of `mx.image`, which is slow to import."""
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module("...image", __package__), name)
