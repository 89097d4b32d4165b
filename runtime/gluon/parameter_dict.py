"""`ParameterDict`: parameters by name, as `collect_params` gives them in MXNet 1.x."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, TypedDict, Unpack

from numpy.typing import ArrayLike

from .. import initializer
from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.errors import BadArgument, DuplicateName, suggestion
from ..core.formats.files import PathLike
from ..core.ir.dtypes import as_dtype
from ..frontend import array_files
from ..frontend.type_aliases import Contexts, DTypeLike, ShapeLike
from .checkpoints import NamedArrays, load_into, read_named, untagged
from .constant import Constant
from .parameter import Init, Parameter


class ParameterSettings(TypedDict, total=False):
    """The arguments of Parameter, other than its name."""

    grad_req: str
    shape: ShapeLike | None
    dtype: DTypeLike
    lr_mult: float
    wd_mult: float
    init: Init | None
    allow_deferred_init: bool
    differentiable: bool
    stype: str
    grad_stype: str


class _Owner(Protocol):
    def _attribute_paths(self) -> dict[str, Parameter]: ...


class ParameterDict(Mapping[str, Parameter]):
    """Parameters by full name, with methods that act on all of them.

    Args:
        prefix: What `get` puts before each name.
        shared: Parameters that `get` takes, where the name matches, instead of making new ones.
    """

    _collected_from: _Owner | None = None  # the block, if `collect_params` made this

    def __init__(self, prefix: str = "", shared: Mapping[str, Parameter] | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_collected_from": None}

    @property
    def prefix(self) -> str:
        return self._prefix

    def __getitem__(self, name: str) -> Parameter:
        if name in self._params:
            return self._params[name]
        if param := self._by_path().get(name):
            advice = f" Use {param._full_name!r}, or pass --mxnet 2.0 to key parameters by attribute path."
        else:
            advice = suggestion(str(name), self._params)
        raise KeyError(f"there is no parameter {name!r}.{advice}")

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def _by_path(self) -> dict[str, Parameter]:
        """The same parameters, keyed as 2.0 keys them."""
        if self._collected_from is None:
            return {name.removeprefix(self._prefix): param for name, param in self._params.items()}
        held, paths = set(self._params.values()), self._collected_from._attribute_paths()
        return {path: param for path, param in paths.items() if param in held}

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        lines = "".join(f"  {param!r}\n" for param in self.values())
        return f"{self._prefix + ' ' if self._prefix else ''}(\n{lines})"

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, **settings: Unpack[ParameterSettings]) -> Parameter:  # type: ignore[override]
        """The parameter `prefix + name`, made with `settings` or checked against them."""
        key, name = name, self._prefix + name
        param = self._find(name)
        if param is None:
            return self._add(key, Parameter(name, **settings))
        param.shape = settings.get("shape")
        if settings.get("dtype") is not None and as_dtype(settings["dtype"]) != as_dtype(param.dtype):
            raise DuplicateName(f"{name} already exists as {param.dtype}, not {settings['dtype']}", name=name)
        for setting in ("lr_mult", "wd_mult", "grad_req", "init"):
            held, wanted = getattr(param, setting), settings.get(setting)
            comparable = all(isinstance(each, str | int | float) for each in (held, wanted))
            if comparable and held != wanted and (setting != "grad_req" or param._differentiable):
                raise DuplicateName(
                    f"{name} already exists with {setting}={held!r}, not {wanted!r}", name=name
                )
        if param.init is None:
            param.init = settings.get("init")
        return param

    def get_constant(self, name: str, value: ArrayLike | None = None) -> Parameter:
        """The constant `prefix + name`, made from `value` or checked against it."""
        key, name = name, self._prefix + name
        param = self._find(name)
        if param is None and value is None:
            raise KeyError(f"there is no constant {name!r}, and no value to make it from")
        if param is None:
            return self._add(key, Constant(name, value))
        if value is not None and not (isinstance(param, Constant) and param._holds(value)):
            raise DuplicateName(f"{name} already exists, and is not a constant of that value", name=name)
        return param

    def _add(self, key: str, param: Parameter) -> Parameter:
        self._params[param.name] = param
        if dialect.gluon2:
            param._qualified_name, param.name = param.name, key
        return param

    def _replace(self, old: Parameter, new: Parameter) -> None:
        self._params = {name: param for name, param in self._params.items() if param is not old}
        if new not in self._params.values():
            self._params[new._full_name] = new

    def update(self, other: Mapping[str, Parameter]) -> None:
        for name, param in other.items():
            held = self._params.setdefault(name, param)
            if held is not param:
                sites = " and ".join(str(each._identity.site) for each in (held, param))
                raise DuplicateName(
                    f"two different parameters are named {name!r}, declared at {sites}",
                    name=name,
                    params=[held._identity, param._identity],
                )

    def initialize(
        self,
        init: Init | None = None,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize every parameter. The arguments are those of `Block.initialize`."""
        initialize_all(self.values(), init, ctx, verbose, force_reinit)

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        for param in self.values():
            param.reset_ctx(ctx)

    reset_device = reset_ctx

    def list_ctx(self) -> list[Context]:
        return list(dict.fromkeys(device for param in self.values() for device in param.list_ctx()))

    def setattr(self, name: str, value: object) -> None:
        for param in self.values():
            setattr(param, name, value)

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        """Save the values by name, with `strip_prefix` taken off each."""
        if stray := next((name for name in self if not name.startswith(strip_prefix)), None):
            raise BadArgument(f"cannot strip {strip_prefix!r} from the name {stray!r}")
        array_files.save_weights(
            filename, {name[len(strip_prefix) :]: param._to_save() for name, param in self.items()}
        )

    def load(
        self,
        filename: PathLike,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Load by name, with `restore_prefix` put before each. See `Block.load_parameters` for the rest."""
        arrays = read_named(filename)
        self.load_dict(
            arrays, ctx, allow_missing, ignore_extra, restore_prefix, str(filename), cast_dtype, dtype_source
        )

    def load_dict(
        self,
        param_dict: NamedArrays,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Like `load`, from arrays by name. `filename` is what errors call their source."""
        arrays = {restore_prefix + untagged(name): array for name, array in param_dict.items()}
        load_into(
            self,
            arrays,
            ctx,
            allow_missing,
            ignore_extra,
            cast_dtype,
            dtype_source,
            filename or "the dictionary",
        )


class OwnParams(dict[str, Parameter]):
    """`block.params` in 2.0: a dict by attribute, which can still declare parameters as 1.x does."""

    def __init__(self, by_attribute: Mapping[str, Parameter], declared: ParameterDict) -> None:
        super().__init__(by_attribute)
        self._declared, self.prefix, self.get_constant = declared, declared.prefix, declared.get_constant

    def get(  # type: ignore[override]
        self, name: str, default: Parameter | None = None, **settings: Unpack[ParameterSettings]
    ) -> Parameter | None:
        return self._declared.get(name, **settings) if settings else super().get(name, default)


def initialize_all(
    params: Iterable[Parameter], init: Init | None, ctx: Contexts, verbose: bool, force_reinit: bool
) -> None:
    if verbose:
        init = initializer.create(init or initializer.Uniform())
        init.set_verbosity(verbose=True)
    for param in dict.fromkeys(params):
        param.initialize(None, ctx, init, force_reinit=force_reinit)
