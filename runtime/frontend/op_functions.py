"""Generates the functions of `mx.nd`, `mx.sym` and `mx.npx`, and the matching methods, from the ops."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from importlib.machinery import ModuleSpec
from typing import Any, NoReturn, TypeVar

from ..core.devices import Context
from ..core.errors import BadArgument, UnknownOperator, suggestion
from ..core.ir.graph import Node, Value, Variable
from ..core.ir.naming import NameManager, current_names, node_scope
from ..core.ir.op import REGISTRY, Op, interned, schema_of
from ..core.record import here
from ..core.trace.traced import Traced
from .facade import Facade
from .namespace import Destination, Namespace, hint_for, not_an_array
from .npx_signatures import in_both_dialects

Globals = MutableMapping[str, Any]  # of a module
Functions = dict[str, Callable[..., object]]
Argument = TypeVar("Argument")

# Ops named with one of these prefixes also appear, without it, in the submodule.
SUBMODULES = {"_contrib_": "contrib", "_linalg_": "linalg", "_image_": "image", "_random_": "random"}
SUBMODULES |= {"_sparse_": "sparse"}
# The ops that `sparse` offers too. Given dense arrays, they are the dense ops.
_SPARSE = """ElementWiseSum Embedding FullyConnected LinearRegressionOutput LogisticRegressionOutput
MAERegressionOutput abs adam_update add add_n arccos arccosh arcsin arcsinh arctan arctanh broadcast_add
broadcast_div broadcast_minus broadcast_mul broadcast_plus broadcast_sub cast_storage cbrt ceil clip concat
cos cosh degrees divide dot elemwise_add elemwise_div elemwise_mul elemwise_sub exp expm1 fix floor
ftrl_update gamma gammaln log log10 log1p log2 make_loss mean multiply negative norm radians relu rint round
rsqrt sgd_mom_update sgd_update sigmoid sign sin sinh slice sqrt square stop_gradient subtract sum tan tanh
trunc where zeros_like""".split()  # noqa: SIM905
# How MXNet initializes the variables that it makes for these inputs.
_INITIALIZERS = {
    "moving_mean": '["zero", {}]',
    "moving_var": '["one", {}]',
    "moving_avg": '["zero", {}]',
    "UpSampling weight": '["bilinear", {}]',
    "LeakyReLU gamma": '["Constant", {"value": 0.25}]',
}
_VERBATIM = NameManager()  # adds no prefix to a name that is already settled


@functools.cache
def op_function(namespace: Namespace, cls: type[Op], public_name: str) -> Callable[..., Any]:
    """Takes the inputs and then the attributes, by position or keyword, as MXNet's functions do."""
    hint = hint_for(public_name)
    slots = () if cls.variadic else cls.inputs

    def function(
        *arguments: Any,
        name: str | None = None,
        out: Destination | None = None,
        ctx: Context | None = None,
        attr: Mapping[str, str] | None = None,
        **keywords: Any,
    ) -> Any:
        attrs, named = dict(attr) if attr else {}, {}
        for key, value in tuple(keywords.items()) if keywords else ():
            if (isinstance(value, Facade) and key != "dtype") or key in slots:
                named[key] = keywords.pop(key)
            elif key[:2] == "__" or key in ("lr_mult", "wd_mult"):
                attrs[f"__{key.strip('_')}__"] = str(keywords.pop(key))
        positional, are_arrays = arguments, not named
        for each in arguments:
            if not isinstance(each, Facade):
                are_arrays = False
        if not are_arrays or len(arguments) > len(cls.inputs):
            positional = _split_positional(namespace, cls, arguments, keywords)
            ctx = keywords.pop("ctx", ctx)
        op = interned(cls, keywords)
        if are_arrays and (positional if op.variadic else len(positional) == len(op.input_names())):
            return namespace.run(op, positional, hint, name, out, ctx, False, attrs)
        if op.variadic:
            inputs = [each for item in (*positional, *named.values()) for each in _members(item)]
            if not inputs:
                raise BadArgument(f"{public_name} needs at least one input", op=op.name)
        else:
            inputs = _place(op, positional, named)
        if type(None) in map(type, inputs):
            if not namespace.symbolic:
                missing = next(slot for slot, each in zip(op.input_names(), inputs) if each is None)
                raise BadArgument(f"{public_name} needs the input {missing!r}", op=op.name)
            # Missing inputs become variables named after the node, so its name is settled first.
            name = current_names().get(name, hint)
            inputs = [
                _variable(namespace, op, name, slot, attrs) if each is None else each
                for slot, each in zip(op.input_names(), inputs)
            ]
            with node_scope.using(names=_VERBATIM):
                return namespace.run(op, inputs, name=name, out=out, attrs=attrs)
        return namespace.run(op, inputs, hint, name, out, ctx, False, attrs)

    function.__name__ = function.__qualname__ = public_name
    function.__doc__ = cls.__doc__
    return function


def _members(item: Facade | list[Facade] | tuple[Facade, ...]) -> Iterable[Facade]:
    return item if isinstance(item, list | tuple) else [item]


def _split_positional(
    namespace: Namespace, cls: type[Op], arguments: tuple[Argument, ...], keywords: dict[str, object]
) -> tuple[Argument, ...]:
    """The leading arguments that are inputs. The rest are added to `keywords`."""
    if cls.variadic or cls.name == "Custom":
        return arguments
    count = 0
    for each in arguments[: len(cls.inputs)]:
        if each is not None and not isinstance(each, Facade):
            if count == 0 or hasattr(each, "shape") and each.shape:
                raise not_an_array(f"{namespace}.{cls.name}", each, namespace)
            break
        count += 1
    if count == len(arguments):
        return arguments
    names = cls.signature or tuple(schema_of(cls))
    if len(arguments) - count > len(names):
        raise BadArgument(f"{cls.name} was given too many positional arguments", op=cls.name)
    for name, value in zip(names, arguments[count:]):
        if keywords.setdefault(name, value) is not value:
            raise BadArgument(f"{cls.name} was given {name!r} twice", op=cls.name, argument=name)
    return arguments[:count]


def _place(op: Op, positional: Iterable[Facade | None], named: Mapping[str, Facade | None]) -> list[Any]:
    """One entry per input that `op` calls for; None where it was not given."""
    slots, given = op.input_names(), [each for each in positional if each is not None]
    if not named and len(given) == len(slots):
        return given
    named = {key: value for key, value in named.items() if value is not None}
    if stray := next((key for key in named if key not in slots), None):
        raise BadArgument(
            f"{op} has no input {stray!r}; it takes {', '.join(slots)}", op=op.name, argument=stray
        )
    if len(given) + len(named) > len(slots):
        raise BadArgument(
            f"{op} takes {len(slots)} inputs ({', '.join(slots)}), not {len(given) + len(named)}"
        )
    remaining = iter(given)
    return [named[slot] if slot in named else next(remaining, None) for slot in slots]


def _variable(namespace: Namespace, op: Op, node_name: str, slot: str, attrs: dict[str, str]) -> Facade:
    """The variable for an input that was left out. It inherits the node's attributes, such as `lr_mult`."""
    attrs = {**(node_scope.node_attrs or {}), **attrs}
    if initializer := _INITIALIZERS.get(slot) or _INITIALIZERS.get(f"{op.name} {slot}"):
        attrs.setdefault("__init__", initializer)
    return namespace.wrap(
        Traced(Value(Node(Variable(), (), f"{node_name}_{slot}", attrs=attrs, site=here())))
    )


def populate(scope: Globals, namespace: Namespace) -> None:
    """Fill the module of `mx.nd` or `mx.sym`, and its submodules. What it already defines is kept."""
    members: dict[str, Functions] = {name: {} for name in ("op", "_internal", *SUBMODULES.values())}
    for name, cls in REGISTRY.items():
        if cls is Variable or cls.is_internal or name.startswith("_np"):
            continue
        function = op_function(namespace, cls, name)
        members["_internal" if name.startswith("_") else "op"][name] = function
        for prefix, submodule_name in SUBMODULES.items():
            if name.startswith(prefix):
                members[submodule_name][name.removeprefix(prefix)] = function
    for name, function in members["op"].items():
        scope.setdefault(name, function)
    members["sparse"] |= {name: scope[name] for name in _SPARSE if name in scope}
    for name, functions in members.items():
        submodule(scope, name, functions)
    explain_missing(scope)


def npx_functions(namespace: Namespace) -> Functions:
    return {
        cls.npx: in_both_dialects(op_function(namespace, cls, cls.npx))
        for cls in REGISTRY.values()
        if cls.npx
    }


def bound_functions(namespace: Namespace, *modules: types.ModuleType) -> Functions:
    """The `__all__` of modules whose functions take a namespace first, as functions of `namespace`."""
    return {name: namespace.bind(getattr(module, name)) for module in modules for name in module.__all__}


def submodule(scope: Globals, name: str, members: Mapping[str, object]) -> types.ModuleType:
    """Add `members` to an importable submodule, which is made if need be. What it already has is kept."""
    qualified = f"{scope['__name__']}.{name}"
    module = scope[name] = sys.modules.setdefault(qualified, types.ModuleType(qualified))
    if module.__spec__ is None:
        module.__spec__ = ModuleSpec(qualified, None)
    for key, member in members.items():
        vars(module).setdefault(key, member)
    explain_missing(vars(module))
    return module


def explain_missing(scope: Globals) -> None:
    """Make a missing function say that it is unsupported, rather than look like a typo alone."""

    def missing(name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        where = "mx." + scope["__name__"].partition(".")[2]
        raise UnknownOperator(f"{where}.{name} is not supported.{suggestion(name, scope)}", op=name)

    scope.setdefault("__getattr__", missing)


def add_methods(facade: type[Facade], functions: Mapping[str, object], names: Iterable[str]) -> None:
    """Offer `functions[name](x, ...)` as `x.name(...)`."""
    for name in names:
        if name in functions and name not in vars(facade):
            setattr(facade, name, functions[name])
