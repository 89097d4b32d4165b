"""`Block`: the base class of layers and models, which holds their children, parameters and hooks."""

from __future__ import annotations

import dataclasses
import itertools
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeAlias

from ..core import record
from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.errors import BadArgument
from ..core.record import BlockIdentity, Site, here_and_callers, site_of_function
from ..core.trace.plan import Plan
from ..core.trace.tracer import tracing
from ..frontend.monitoring import Listener, monitored
from ..frontend.type_aliases import Contexts, DTypeLike
from . import calls, layer_summary, unpickling
from .call_arguments import Args, Kwargs
from .forward_methods import parameters_of, style_of
from .naming import _BlockScope
from .parameter import Init, Parameter
from .parameter_dict import OwnParams, ParameterDict, initialize_all
from .parameter_files import Saving

_CALL_SUPER = "begin the constructor with super().__init__(**kwargs)"
Hook: TypeAlias = Callable[..., object]


class HookHandle:
    """Removes a hook on `detach`, or at the end of a `with` statement."""

    _keys = itertools.count()

    def __init__(self, hooks: dict[int, Hook], hook: Hook) -> None:
        self._hooks, self._key = hooks, next(self._keys)
        hooks[self._key] = hook

    def detach(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


class Block(Saving):
    """A layer or a model. Assign children and parameters as attributes, and define `forward`.

    Args:
        prefix: The start of its parameters' 1.x names. By default its class and a count, such as `dense0_`.
        params: Another block's `collect_params()`, to use those parameters instead of making new ones.
    """

    _is_abstract = True
    _site: Site | None
    _op_hook: tuple[Hook, bool] | None = None

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        block = super().__new__(cls)
        # Here, and not in __init__, this is the line that asked for the block.
        vars(block)["_site"] = here_and_callers()
        return block

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._prefix, self._params = _BlockScope.create(prefix, params, self._alias())
        self._name = self._prefix.removesuffix("_")
        self._scope = _BlockScope(self._prefix, self._params, is_transparent=prefix == "")
        self._children: OrderedDict[str, Block] = OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[int, Hook] = {}
        self._forward_pre_hooks: dict[int, Hook] = {}
        self._introduce()

    def __setstate__(self, saved: dict[str, object]) -> None:
        if "_reg_params" in saved and "_identity" not in saved:
            vars(self).setdefault("_site", here_and_callers())  # Old protocols do not call `__new__`.
            unpickling.adopt(self, saved)
        else:
            vars(self).update(saved)

    def _introduce(self) -> None:
        """Make what the log knows this block by."""
        style, method = style_of(type(self))
        self._identity = BlockIdentity(
            name=self._name,
            site=self._site,
            cls=type(self).__name__,
            style=style,
            bases=tuple(base.__name__ for base in type(self).__mro__[1:-1] if base is not Saving),
            method=site_of_function(method) if method else None,
        )
        if (recorder := record.current()) and recorder.companion(record.Allowance).covers(self._identity):
            recorder.companion(record.Allowance).charge(self._identity)
            recorder.id_of(self._identity)

    def _alias(self) -> str:
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        children = [(key, child) for key, child in vars(self).items() if isinstance(child, Block)]
        return describe_children(self, children)

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, Block | Parameter) and "_children" not in vars(self):
            raise BadArgument(
                f"{type(self).__name__} must call super().__init__() before it assigns {name!r}",
                fix=_CALL_SUPER,
            )
        held = vars(self).get(name)
        if isinstance(held, Block | Parameter) and not isinstance(
            value, Block if isinstance(held, Block) else Parameter
        ):
            raise BadArgument(
                f"{name!r} is a {type(held).__name__}, and cannot become a {type(value).__name__}"
            )
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._register_param(name, value)
        super().__setattr__(name, value)

    def _register_param(self, key: str, param: Parameter) -> None:
        replaced, self._reg_params[key] = self._reg_params.get(key), param
        if (
            param._identity.parent is None
            and param not in self._params.values()
            and not param._qualified_name
        ):
            param._qualified_name = self._prefix + key
        param._identity.attach(self._identity, key)
        if replaced is not None and replaced not in self._reg_params.values():
            self._params._replace(replaced, param)

    # The tree

    @property
    def prefix(self) -> str:
        return vars(self).get("prefix", self._prefix)

    @prefix.setter
    def prefix(self, prefix: str) -> None:
        """2.0's blocks have no prefix or name, so its users are free to keep their own under these."""
        vars(self)["prefix"] = prefix

    @property
    def name(self) -> str:
        return vars(self).get("name", self._name)

    @name.setter
    def name(self, name: str) -> None:
        vars(self)["name"] = name

    def name_scope(self) -> _BlockScope:
        """A `with` scope in which new blocks and symbols take this block's prefix."""
        return self._scope

    @property
    def params(self) -> ParameterDict | Any:
        """This block's own parameters, without its children's. In 2.0, a dict by attribute."""
        return OwnParams(self._reg_params, self._params) if dialect.gluon2 else self._params

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Add `block` as a child under `name`, by default its position. Assigning an attribute does this."""
        if not isinstance(block, Block):
            raise BadArgument(
                f"a child of {type(self).__name__} must be a Block, not a {type(block).__name__}"
            )
        name = str(len(self._children)) if name is None else name
        self._children[name] = block
        block._identity.attach(self._identity, name)

    def _descendants(self) -> Iterator[Block]:
        """This block, and then all below it."""
        yield self
        for child in self._children.values():
            yield from child._descendants()

    def _blocks_by_prefix(self, prefix: str = "") -> Iterator[tuple[str, Block]]:
        """The same, each with the start of its parameters' attribute paths."""
        yield prefix, self
        for key, child in self._children.items():
            yield from child._blocks_by_prefix(f"{prefix}{key}.")

    def _attribute_paths(self) -> dict[str, Parameter]:
        """Parameters by their true attribute paths, whatever names a layer saves them under."""
        blocks = self._blocks_by_prefix()
        return {prefix + key: param for prefix, block in blocks for key, param in block._reg_params.items()}

    def apply(self, fn: Callable[[Block], object]) -> Self:
        """Call `fn` on every block, children first."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def collect_params(self, select: str | None = None) -> ParameterDict | Any:
        """The parameters of this block and all below it: by name in 1.x, a dict by attribute path in 2.0.

        Args:
            select: A regular expression. Only parameters whose keys begin with a match are given.
        """
        found = self._params_by_path(select) if dialect.gluon2 else self._params_by_name(select)
        if select and not found:
            self._suggest_other_keys(select)
        return found

    def _params_by_path(self, select: str | None) -> dict[str, Parameter]:
        for block in self._descendants():
            block._check_container_with_block()
        return _selected(self._collect_params_with_prefix(), select)

    def _params_by_name(self, select: str | None) -> ParameterDict:
        self._check_container_with_block()
        found = ParameterDict(self._params.prefix)
        found._collected_from = self
        found.update(_selected(self._own_params(), select))
        for child in self._children.values():
            is_overridden = type(child).collect_params is not Block.collect_params
            found.update(
                child.collect_params(select=select) if is_overridden else child._params_by_name(select)
            )
        return found

    def _suggest_other_keys(self, select: str) -> None:
        paths = self._attribute_paths()
        others = {param._full_name: param for param in paths.values()} if dialect.gluon2 else paths
        if example := next(iter(_selected(others, select)), None):
            version = "1.9" if dialect.gluon2 else "2.0"
            message = f"{select!r} selects no parameter. With --mxnet {version} it would select {example!r}."
            warnings.warn(message, stacklevel=3)

    def _check_container_with_block(self) -> None:
        children = set(map(id, self._children.values()))
        for name, held in vars(self).items():
            if name != "_children" and isinstance(held, list | tuple | dict) and _hides_block(held, children):
                warnings.warn(
                    f"{type(self).__name__}.{name} is a plain {type(held).__name__}, so the parameters of "
                    "the blocks in it are not collected. Use nn.Sequential, or call register_child on each.",
                    stacklevel=record.depth_of_user(),
                )

    def _own_params(self) -> dict[str, Parameter]:
        """By name. A Parameter that was assigned directly, as 2.0 code does, is named after this block."""
        own = dict(self._params.items())
        held = set(own.values())
        for key, param in self._reg_params.items():
            if param not in held and param._identity.parent is self._identity:
                own[self._prefix + key] = param
        return own

    def _collect_params_with_prefix(
        self, prefix: str = "", select: str | None = None
    ) -> dict[str, Parameter]:
        """By attribute path, as `save_parameters` names them."""
        prefix += "." if prefix else ""
        found = {prefix + key: param for key, param in self._reg_params.items()}
        for key, child in self._children.items():
            found.update(child._collect_params_with_prefix(prefix + key))
        return _selected(found, select)

    def _all_params(self) -> list[Parameter]:
        return list(dict.fromkeys(self.collect_params().values()))

    def initialize(
        self,
        init: Init | None = None,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
        device: Contexts = None,
    ) -> None:
        """Give every parameter its first values. One whose shape is open gets them at the first call.

        Args:
            init: The initializer, or its name, for parameters without their own. By default, `Uniform()`.
            ctx, device: The device or devices that get a copy. By default, the current one.
            verbose: Log each parameter as it is initialized.
            force_reinit: Replace existing values. Otherwise they are kept, with a warning.
        """
        initialize_all(self._all_params(), init, ctx or device, verbose, force_reinit)

    def zero_grad(self) -> None:
        for param in self._all_params():
            param.zero_grad()

    def reset_device(self, device: Contexts) -> None:
        """Move every parameter to `device`, or to each of a list of devices."""
        for param in self._all_params():
            param.reset_ctx(device)

    def reset_ctx(self, ctx: Contexts) -> None:
        self.reset_device(ctx)

    def setattr(self, name: str, value: object) -> None:
        """Set an attribute, such as `grad_req` or `lr_mult`, of every parameter."""
        for param in self._all_params():
            setattr(param, name, value)

    def share_parameters(self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use the parameters in `shared`, another block's `collect_params()`, where attribute paths match."""
        if shared is None:
            return self
        if not isinstance(shared, Mapping):
            raise BadArgument(f"share_parameters takes a dict of parameters, not a {type(shared).__name__}")
        unused = shared._by_path() if isinstance(shared, ParameterDict) else dict(shared)
        for prefix, block in self._blocks_by_prefix():
            for key in [key for key in block._reg_params if prefix + key in unused]:
                setattr(block, key, unused.pop(prefix + key))
            block._clear_cached_op()
        if unused:
            warnings.warn(
                f"{type(self).__name__} has no {', '.join(map(repr, unused))} to share", stacklevel=2
            )
        return self

    def _clear_cached_op(self) -> None:
        """A plain Block has no graph to forget."""

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Hybridize the HybridBlocks below this one, with the arguments of `HybridBlock.hybridize`."""
        for child in self._children.values():
            child.hybridize(active, **options)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameters of this block and all below it to `dtype`."""
        for child in self._children.values():
            child.cast(dtype)
        for param in self._own_params().values():
            param.cast(dtype)

    # Calling

    def register_forward_pre_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, inputs)` before each call of this block."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(block, inputs, output)` after each call of this block."""
        return HookHandle(self._forward_hooks, hook)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run `forward` on the arguments, between the hooks."""
        if "_identity" not in self.__dict__:
            raise BadArgument(f"{type(self).__name__} never called super().__init__()", fix=_CALL_SUPER)
        if not args and not kwargs and self._is_dereferenced():
            return self
        for hook in list(hooks.values()) if (hooks := self._forward_pre_hooks) else ():
            hook(self, args)
        out = calls.call(self, self._run, args, kwargs)
        for hook in list(hooks.values()) if (hooks := self._forward_hooks) else ():
            hook(self, args, out)
        return out

    def _is_dereferenced(self) -> bool:
        """2.0 holds children by weak reference, so its code calls `child()` to get at one."""
        if not dialect.gluon2 or self._identity.parent is None:
            return False
        inputs = parameters_of(type(self))
        return any(each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD for each in inputs)

    def register_op_hook(self, callback: Hook, monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for each op's outputs and gradients in hybridized blocks.

        With `monitor_all`, for its inputs too. As in MXNet, the two names are bytes.
        """
        for block in self._descendants():
            vars(block)["_op_hook"] = callback, monitor_all

    def _hooked(self, plan: Plan, device: Context) -> Plan:
        """`plan`, or one that also calls this block's op hook."""
        if self._op_hook is None:
            return plan
        hook, monitor_all = self._op_hook
        listener = Listener(
            lambda name, op, array: hook(name.encode(), op.encode(), array), monitor_all, False
        )
        return dataclasses.replace(plan, graph=monitored(plan.unpartitioned, listener, device))

    def summary(self, *inputs: object) -> None:
        """Run eagerly on `inputs`, and print each layer's output shape and number of parameters."""
        print(layer_summary.summary(self, inputs))

    def _run(self, args: Args, kwargs: Kwargs) -> object:
        return self.forward(*args, **kwargs)

    def _wants_arrays(self) -> bool:
        """Whether Symbols should reach `forward` as arrays."""
        return tracing.trace is not None and self._identity.method is not None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Override it with any signature, and call the block rather than this method."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")


def _selected(params: dict[str, Parameter], select: str | None) -> dict[str, Parameter]:
    return {key: param for key, param in params.items() if re.match(select, key)} if select else params


def _hides_block(held: object, known: set[int]) -> bool:
    if isinstance(held, list | tuple | dict):
        return any(_hides_block(each, known) for each in (held.values() if isinstance(held, dict) else held))
    return isinstance(held, Block) and id(held) not in known


def describe_children(block: Block, children: Iterable[tuple[str, Block]]) -> str:
    lines = [f"  ({key}): " + repr(child).replace("\n", "\n  ") for key, child in children]
    return "{}(\n{}\n)".format(type(block).__name__, "\n".join(lines))
