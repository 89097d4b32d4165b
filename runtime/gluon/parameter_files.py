"""The methods of Block that save and load its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..core import watch
from ..core.compat.dialect import dialect
from ..core.formats.files import PathLike, together
from ..frontend import array_files
from . import model_file
from .checkpoints import load_into, read_named, untagged
from .parameter import Parameter


class Saving:
    def save_parameters(self: Any, filename: PathLike, deduplicate: bool = False) -> None:
        """Save by attribute path. With `deduplicate`, a shared parameter is saved once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {path: param for param, path in {param: path for path, param in params.items()}.items()}
        array_files.save_weights(filename, {path: param._to_save() for path, param in params.items()})
        watch.checkpoint_used("saved", filename, [each._identity for each in params.values()], len(params))

    def load_parameters(
        self: Any,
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
        self: Any,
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

    def _load_arrays(self: Any, arrays: Mapping[str, Any], source: str, *options: Any) -> None:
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

    def _respell_saved(self: Any, arrays: dict[str, Any], prefix: str) -> None:
        """A layer whose saved form differs between MXNet versions rewrites its part of `arrays` here."""

    def save_params(self: Any, filename: PathLike) -> None:
        """Save by name without this block's prefix, as early Gluon did. `save_parameters` replaced it."""
        if dialect.gluon2:
            self.save_parameters(filename)
        else:
            self.collect_params().save(filename, strip_prefix=self._prefix)

    def load_params(self: Any, filename: PathLike, *options: Any, **named: Any) -> None:
        """The early name of `load_parameters`."""
        self.load_parameters(filename, *options, **named)

    def save(self: Any, prefix: PathLike) -> None:
        """Write `prefix-model.params`, and the tree of blocks with their graphs as `prefix-model.json`."""
        with together():
            self.save_parameters(f"{prefix}-model.params")
            model_file.write(self, f"{prefix}-model.json")

    def load(self: Any, prefix: PathLike) -> None:
        """Read what `save` wrote into a block that was built the same way. Saved graphs run in its place."""
        with model_file.restoring(self, f"{prefix}-model.json"):
            self.load_parameters(f"{prefix}-model.params")
