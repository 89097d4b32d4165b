"""Block: the tree of layers and parameters."""

from __future__ import annotations

import inspect
import itertools
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from ..core import record
from ..core.dialect import dialect
from ..core.errors import BadArgument, Unsupported
from ..core.formats.files import PathLike
from ..core.memo import per_class
from ..core.record import BlockIdentity, here_and_callers, site_of_function
from ..core.state import state
from ..frontend import storage
from . import calls, outline
from .checkpoints import load_into, read_named, untagged
from .naming import _BlockScope
from .parameter import Parameter
from .parameter_dict import OwnParams, ParameterDict, initialize_all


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
        # Here, and not in __init__, this is the line that asked for the block.
        vars(block)["_site"] = here_and_callers()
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
        return self._scope

    @property
    def params(self) -> Any:
        """This block's own parameters, without its children's."""
        return OwnParams(self._reg_params, self._params) if dialect.gluon2 else self._params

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

    def _blocks_by_prefix(self, prefix: str = "") -> Iterator[tuple[str, Block]]:
        """The same, each with the start of its parameters' attribute paths."""
        yield prefix, self
        for key, child in self._children.items():
            yield from child._blocks_by_prefix(f"{prefix}{key}.")

    def _attribute_paths(self) -> dict[str, Parameter]:
        """Parameters by their true attribute paths, whatever names a layer saves them under."""
        blocks = self._blocks_by_prefix()
        return {prefix + key: param for prefix, block in blocks for key, param in block._reg_params.items()}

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
            for block in self._descendants():
                block._check_container_with_block()
            return {
                path: param for path, param in self._collect_params_with_prefix().items() if matches(path)
            }
        self._check_container_with_block()
        found = ParameterDict(self._params.prefix)
        found._collected_from = self
        found.update({name: param for name, param in self._own_params().items() if matches(name)})
        for child in self._children.values():
            found.update(child.collect_params(select=select))
        return found

    def _check_container_with_block(self) -> None:
        children = set(map(id, self._children.values()))
        for name, held in vars(self).items():
            if name != "_children" and isinstance(held, list | tuple | dict) and _hides_block(held, children):
                warnings.warn(
                    f"{type(self).__name__}.{name} is a plain {type(held).__name__}, so the parameters of "
                    "the blocks in it are not collected. Use nn.Sequential, or call register_child on each.",
                    stacklevel=3,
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
        return {path: param for path, param in found.items() if re.match(select, path)} if select else found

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
        initialize_all(self._all_params(), init, ctx or device, verbose, force_reinit)

    def zero_grad(self) -> None:
        for param in self._all_params():
            param.zero_grad()

    def reset_device(self, device: Any) -> None:
        for param in self._all_params():
            param.reset_ctx(device)

    def reset_ctx(self, ctx: Any) -> None:
        self.reset_device(ctx)

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as `grad_req` or `lr_mult`, of every parameter."""
        for param in self._all_params():
            setattr(param, name, value)

    def share_parameters(self, shared: Any) -> Self:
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
        self._load_arrays(read_named(filename), str(filename), *options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """Like `load_parameters`, from arrays by name."""
        options = ctx or device, allow_missing, ignore_extra, cast_dtype, dtype_source
        self._load_arrays(param_dict, "the dictionary", *options)

    def _load_arrays(self, arrays: Mapping[str, Any], source: str, *options: Any) -> None:
        arrays = {untagged(name): array for name, array in arrays.items()}
        for prefix, block in self._blocks_by_prefix():
            block._respell_saved(arrays, prefix)
        by_path = self._collect_params_with_prefix()
        spellings: list[Mapping[str, Parameter]] = [by_path]
        if not by_path.keys() >= arrays.keys():
            # Asking 2.0 for collect_params would give the paths again.
            declared = self._attribute_paths().values() if dialect.gluon2 else ()
            named = {param._full_name: param for param in declared} or self.collect_params()
            stripped = {name.removeprefix(self._prefix): param for name, param in named.items()}
            spellings += [self._attribute_paths(), named, stripped]
        best = max(spellings, key=lambda params: len(params.keys() & arrays.keys()))
        load_into(best, arrays, *options, source)  # type: ignore[call-arg]

    def _respell_saved(self, arrays: dict[str, Any], prefix: str) -> None:
        """A layer whose saved form differs between MXNet versions rewrites its part of `arrays` here."""

    def save_params(self, filename: PathLike) -> None:
        """Save by name without this block's prefix, as early Gluon did. `save_parameters` replaced it."""
        if dialect.gluon2:
            self.save_parameters(filename)
        else:
            self.collect_params().save(filename, strip_prefix=self._prefix)

    def load_params(self, filename: PathLike, *options: Any, **named: Any) -> None:
        """The early name of `load_parameters`."""
        self.load_parameters(filename, *options, **named)

    def save(self, prefix: PathLike) -> None:
        """Write `prefix-model.params`, and the tree of blocks as `prefix-model.json`. Graphs are not kept."""
        self.save_parameters(f"{prefix}-model.params")
        outline.write(self, f"{prefix}-model.json")

    def load(self, prefix: PathLike) -> None:
        """Read what `save` wrote into a block that was built the same way."""
        self.load_parameters(f"{prefix}-model.params")

    # Calling

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_hooks, hook)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "_identity" not in vars(self):
            raise BadArgument(f"{type(self).__name__} never called super().__init__()")
        if not args and not kwargs and self._is_dereferenced():
            return self
        for hook in list(self._forward_pre_hooks.values()):
            hook(self, args)
        out = calls.call(self, self._run, args, kwargs)
        for hook in list(self._forward_hooks.values()):
            hook(self, args, out)
        return out

    def _is_dereferenced(self) -> bool:
        """2.0 holds children by weak reference, so its code calls `child()` to get at one."""
        style, method = style_of(type(self))
        if not dialect.gluon2 or self._identity.parent is None or method is None:
            return False
        inputs = list(inspect.signature(method).parameters.values())[1 + (style == "hybrid_forward") :]
        return any(each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD for each in inputs)

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        raise Unsupported("register_op_hook is not supported; watch blocks with register_forward_hook")

    def summary(self, *inputs: Any) -> None:
        """Run eagerly on `inputs`, and print each layer's output shape and number of parameters."""
        print(outline.summary(self, inputs))

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _wants_arrays(self) -> bool:
        """Whether Symbols should reach `forward` as arrays."""
        return state.trace is not None and self._identity.method is not None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")


def _hides_block(held: Any, known: set[int]) -> bool:
    if isinstance(held, list | tuple | dict):
        return any(_hides_block(each, known) for each in (held.values() if isinstance(held, dict) else held))
    return isinstance(held, Block) and id(held) not in known


def describe_children(block: Block, children: Any) -> str:
    lines = [f"  ({key}): " + repr(child).replace("\n", "\n  ") for key, child in children]
    return "{}(\n{}\n)".format(type(block).__name__, "\n".join(lines))
