"""Collections of parameters by name, and moving them to and from files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..core.errors import BadArgument, CheckpointMismatch, DuplicateName
from ..core.formats import params as params_format
from ..core.formats.files import PathLike
from ..core.ir.dtypes import as_dtype
from ..frontend import storage
from ..frontend.namespace import ND
from .parameter import Constant, Parameter


class ParameterDict(Mapping[str, Parameter]):
    """Parameters by full name. `get` makes missing ones, unless the `shared` dictionary has them."""

    def __init__(self, prefix: str = "", shared: Any = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    @property
    def prefix(self) -> str:
        return self._prefix

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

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

    def get(self, name: str, **settings: Any) -> Parameter:  # type: ignore[override]
        """The parameter `prefix + name`, made with `settings` or checked against them."""
        name = self._prefix + name
        param = self._find(name)
        if param is None:
            param = self._params[name] = Parameter(name, **settings)
            return param
        param.shape = settings.get("shape")
        if settings.get("dtype") is not None and as_dtype(settings["dtype"]) != as_dtype(param.dtype):
            raise DuplicateName(f"{name} already exists as {param.dtype}, not {settings['dtype']}", name=name)
        if param.init is None:
            param.init = settings.get("init")
        return param

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        name = self._prefix + name
        param = self._find(name)
        if param is None:
            if value is None:
                raise KeyError(f"there is no constant {name!r}, and no value to make it from")
            param = self._params[name] = Constant(name, value)
        return param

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
        self, init: Any = None, ctx: Any = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        for param in dict.fromkeys(self.values()):
            param.initialize(None, ctx, init, force_reinit=force_reinit)

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    def reset_ctx(self, ctx: Any) -> None:
        for param in self.values():
            param.reset_ctx(ctx)

    def list_ctx(self) -> list[Any]:
        return list(dict.fromkeys(device for param in self.values() for device in param.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        for param in self.values():
            setattr(param, name, value)

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        if stray := next((name for name in self if not name.startswith(strip_prefix)), None):
            raise BadArgument(f"cannot strip {strip_prefix!r} from the name {stray!r}")
        storage.save_weights(
            filename, {name[len(strip_prefix) :]: param._reduce() for name, param in self.items()}
        )

    def load(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        arrays = read_named(filename)
        self.load_dict(
            arrays, ctx, allow_missing, ignore_extra, restore_prefix, str(filename), cast_dtype, dtype_source
        )

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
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


def untagged(name: str) -> str:
    return name[4:] if name.startswith(("arg:", "aux:")) else name


def read_named(filename: PathLike) -> dict[str, Any]:
    arrays = storage.wrap_loaded(ND, params_format.load(filename))
    if isinstance(arrays, list) and arrays:
        raise CheckpointMismatch(
            f"the arrays in {filename} have no names", problem="unnamed", file=str(filename)
        )
    return arrays or {}


def load_into(
    params: Mapping[str, Parameter],
    arrays: Mapping[str, Any],
    ctx: Any,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
    source: str,
) -> None:
    """Load by name. Everything is checked first, so a file that does not fit changes nothing."""
    provided = {params[name] for name in arrays if name in params}
    missing = [name for name, param in params.items() if param not in provided]
    extra = [name for name in arrays if name not in params]
    if (missing and not allow_missing) or (extra and not ignore_extra):
        problems = [f"{_some(missing)} missing from {source}"] if missing else []
        problems += (
            [f"{source} also holds {_some(extra, verb=False)}, which the model lacks"] if extra else []
        )
        option = "allow_missing" if missing and not allow_missing else "ignore_extra"
        raise CheckpointMismatch(
            f"{'; '.join(problems)}. Pass {option}=True if that is meant.",
            problem="names",
            missing=missing,
            extra=extra,
            params=[params[name]._identity for name in missing],
            file=source,
        )
    matched = [(params[name], array) for name, array in arrays.items() if name in params]
    for param, array in matched:
        param._check_loadable(array, cast_dtype, dtype_source, source)
    for param, array in matched:
        param._load_init(array, ctx, cast_dtype, dtype_source, source)


def _some(names: list[str], verb: bool = True) -> str:
    listed = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return listed + ((" is" if len(names) == 1 else " are") if verb else "")
