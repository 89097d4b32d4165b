"""Generates the functions that `mx.npx` and `mx.sym.npx` share."""

from __future__ import annotations

import importlib

from ...core.ir.op import REGISTRY
from .. import control_flow, op_functions
from ..namespace import Namespace, hint_for
from . import functions_of, npx_random

# Legacy ops that 2.0 offers here too, with their own semantics.
_BORROWED = (
    "add_n",
    "broadcast_greater",
    "norm",
    "pad",
    "slice_like",
    "softsign",
    "_contrib_round_ste",
    "_contrib_sign_ste",
)


def populate(scope: op_functions.Globals, namespace: Namespace) -> None:
    """Fill the module and its submodules. What it already defines is kept."""
    members = op_functions.npx_functions(namespace) | op_functions.bound_functions(namespace, control_flow)
    for name in _BORROWED:
        members.setdefault(hint_for(name), op_functions.op_function(namespace, REGISTRY[name], name))
    for name, member in members.items():
        scope.setdefault(name, member)
    scope["seed"] = op_functions.submodule(scope, "random", functions_of(namespace, npx_random)).seed
    image = {
        name.removeprefix("_image_"): op_functions.op_function(namespace, cls, name)
        for name, cls in REGISTRY.items()
        if name.startswith("_image_")
    }
    op_functions.submodule(scope, "image", image | {"__getattr__": _from_image_module})
    op_functions.explain_missing(scope)


def _from_image_module(name: str) -> object:
    """`npx.image` also offers all of `mx.image`, which is slow to import."""
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module("...image", __package__), name)
