"""Block: the tree of layers and parameters."""

from __future__ import annotations

import itertools
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from ..core import record
from ..core.dialect import dialect
from ..core.errors import BadArgument
from ..core.formats.files import PathLike
from ..core.memo import per_class
from ..core.record import BlockIdentity, here, site_of_function
from ..core.state import state
from ..frontend import storage
from . import calls
from .naming import _BlockScope
from .parameter import Parameter
from .parameter_dict import ParameterDict, load_into, read_named, untagged


class HookHandle:
    """Removes a hook on `detach`, or at the end of a `with` statement."""

    _keys = itertools.count()

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self._key = hooks, next(self._keys)
        hooks[self._key] = hook

    def detach(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


@per_class
def style_of(cls: type) -> tuple[str, Any]:
    """Which of its two methods a class is written with: the one that the most derived class defines."""
    for base in cls.__mro__:
        for method in ("hybrid_forward", "forward"):
            if method in vars(base) and not vars(base).get("_is_abstract"):
                return method, vars(base)[method]
    return "hybrid_forward", None


class Block:
    """A layer or a model. Assign children and parameters as attributes, and define `forward`."""

    _is_abstract = True
    _site: Any

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        block = super().__new__(cls)
        vars(block)["_site"] = here()  # Here, and not in __init__, this is the line that asked for the block.
        return block

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        self._prefix, self._params = _BlockScope.create(prefix, params, self._alias())
        self._name = self._prefix.removesuffix("_")
        self._scope = _BlockScope(self._prefix, self._params, is_transparent=prefix == "")
        self._children: OrderedDict[str, Block] = OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[int, Any] = {}
        self._forward_pre_hooks: dict[int, Any] = {}
        style, method = style_of(type(self))
        self._identity = BlockIdentity(
            name=self._name,
            site=self._site,
            cls=type(self).__name__,
            style=style,
            bases=tuple(base.__name__ for base in type(self).__mro__[1:-1]),
            method=site_of_function(method),
        )
        if recorder := record.current():
            recorder.id_of(self._identity)

    def _alias(self) -> str:
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        children = [(key, child) for key, child in vars(self).items() if isinstance(child, Block)]
        return describe_children(self, children)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Block | Parameter) and "_children" not in vars(self):
            raise BadArgument(
                f"{type(self).__name__} must call super().__init__() before it assigns {name!r}"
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
            self._reg_params[name] = value
            value._identity.attach(self._identity, name)
        super().__setattr__(name, value)

    # The tree

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self._name

    def name_scope(self) -> _BlockScope:
        return self._scope

    @property
    def params(self) -> Any:
        """This block's own parameters, without its children's."""
        return self._params

    def register_child(self, block: Block, name: str | None = None) -> None:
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

    def apply(self, fn: Callable[[Block], Any]) -> Self:
        """Call `fn` on every block, children first."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def collect_params(self, select: str | None = None) -> Any:
        """The parameters of the tree whose names match `select`: 1.x names, or attribute paths in 2.0."""
        matches = re.compile(select or "").match
        if dialect.gluon2:
            return {
                path: param for path, param in self._collect_params_with_prefix().items() if matches(path)
            }
        found = ParameterDict(self._params.prefix)
        found.update({name: param for name, param in self._own_params().items() if matches(name)})
        for child in self._children.values():
            found.update(child.collect_params(select=select))
        return found

    def _own_params(self) -> dict[str, Parameter]:
        """By name. A Parameter that was assigned directly, as 2.0 code does, is named after this block."""
        own = dict(self._params.items())
        held = set(own.values())
        for key, param in self._reg_params.items():
            if param not in held and param._identity.parent is self._identity:
                own[self._prefix + key] = param
        return own

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """By attribute path, as `save_parameters` names them."""
        prefix += "." if prefix else ""
        found = {prefix + key: param for key, param in self._reg_params.items()}
        for key, child in self._children.items():
            found.update(child._collect_params_with_prefix(prefix + key))
        return found

    def _all_params(self) -> list[Parameter]:
        return list(dict.fromkeys(self.collect_params().values()))

    def initialize(
        self,
        init: Any = None,
        ctx: Any = None,
        verbose: bool = False,
        force_reinit: bool = False,
        device: Any = None,
    ) -> None:
        for param in self._all_params():
            param.initialize(None, ctx or device, init, force_reinit=force_reinit)

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Hybridize the HybridBlocks below this one."""
        for child in self._children.values():
            child.hybridize(active, **options)

    def cast(self, dtype: Any) -> None:
        for child in self._children.values():
            child.cast(dtype)
        for param in self._own_params().values():
            param.cast(dtype)

    # Files

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Save by attribute path. With `deduplicate`, a shared parameter is saved once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {path: param for param, path in {param: path for path, param in params.items()}.items()}
        storage.save_weights(filename, {path: param._reduce() for path, param in params.items()})

    def load_parameters(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """Load a file keyed by attribute paths, or by the names that `export` and early Gluon wrote."""
        options = ctx or device, allow_missing, ignore_extra, cast_dtype, dtype_source
        self._load(read_named(filename), str(filename), *options)

    def _load(self, arrays: Mapping[str, Any], source: str, *options: Any) -> None:
        arrays = {untagged(name): array for name, array in arrays.items()}
        by_path = self._collect_params_with_prefix()
        spellings: list[Mapping[str, Parameter]] = [by_path, attribute_paths(self)]
        if not by_path.keys() >= arrays.keys():
            named = self.collect_params()
            spellings += [named, {name.removeprefix(self._prefix): param for name, param in named.items()}]
        best = max(spellings, key=lambda params: len(params.keys() & arrays.keys()))
        load_into(best, arrays, *options, source)  # type: ignore[call-arg]

    # Calling

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_hooks, hook)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "_identity" not in vars(self):
            raise BadArgument(f"{type(self).__name__} never called super().__init__()")
        for hook in list(self._forward_pre_hooks.values()):
            hook(self, args)
        out = calls.call(self, self._run, args, kwargs)
        for hook in list(self._forward_hooks.values()):
            hook(self, args, out)
        return out

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _wants_arrays(self) -> bool:
        """Whether Symbols should reach `forward` as arrays."""
        return state.trace is not None and self._identity.method is not None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")


def attribute_paths(block: Block, prefix: str = "") -> dict[str, Parameter]:
    """Parameters by their true attribute paths, whatever names a layer saves them under."""
    found = {prefix + key: param for key, param in block._reg_params.items()}
    for key, child in block._children.items():
        found.update(attribute_paths(child, f"{prefix}{key}."))
    return found


def describe_children(block: Block, children: Any) -> str:
    lines = [f"  ({key}): " + repr(child).replace("\n", "\n  ") for key, child in children]
    return "{}(\n{}\n)".format(type(block).__name__, "\n".join(lines))
