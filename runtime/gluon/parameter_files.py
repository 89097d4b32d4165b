"""The methods of Block that save and load its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from ..core import watch
from ..core.compat.dialect import dialect
from ..core.formats.files import PathLike, together
from ..frontend import array_files
from ..frontend.array import Array
from ..frontend.type_aliases import Contexts
from . import model_file
from .block_protocols import BlockLike
from .checkpoints import NamedArrays, load_into, read_named, untagged
from .parameter import Parameter


class _SavedBlock(BlockLike, Protocol):
    def save_parameters(self, filename: PathLike) -> None: ...
    def load_parameters(self, filename: PathLike, *options: Any, **named: Any) -> None: ...


class Saving:
    """The base class of Block that reads and writes parameter files."""

    def save_parameters(self: BlockLike, filename: PathLike, deduplicate: bool = False) -> None:
        """Save by attribute path. With `deduplicate`, a shared parameter is saved once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {path: param for param, path in {param: path for path, param in params.items()}.items()}
        array_files.save_weights(filename, {path: param._to_save() for path, param in params.items()})
        watch.checkpoint_used("saved", filename, [each._identity for each in params.values()], len(params))

    def load_parameters(
        self: BlockLike,
        filename: PathLike,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Contexts = None,
    ) -> None:
        """Load a file keyed by attribute paths, or by the names that `export` and early Gluon wrote.

        A file that does not fit changes nothing.

        Args:
            filename: The parameter file.
            ctx, device: The device or devices to load onto. By default, those already chosen, or the CPU.
            allow_missing: Leave parameters that the file lacks as they are, instead of raising.
            ignore_extra: Skip arrays that the block has no parameter for, instead of raising.
            cast_dtype: Accept arrays whose dtype is not their parameter's.
            dtype_source: With `cast_dtype`, the dtype to keep: "current" or "saved".
        """
        options = ctx or device, allow_missing, ignore_extra, cast_dtype, dtype_source
        params, arrays = _matched(self, read_named(filename))
        load_into(params, arrays, *options, str(filename))

    def load_dict(
        self: BlockLike,
        param_dict: NamedArrays,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Contexts = None,
    ) -> None:
        """Like `load_parameters`, from arrays by name."""
        options = ctx or device, allow_missing, ignore_extra, cast_dtype, dtype_source
        params, arrays = _matched(self, param_dict)
        load_into(params, arrays, *options, "the dictionary")

    def _respell_saved(self, arrays: dict[str, Array], prefix: str) -> None:
        """A layer whose saved form differs between MXNet versions rewrites its part of `arrays` here."""

    def save_params(self: _SavedBlock, filename: PathLike) -> None:
        """Save by name without this block's prefix, as early Gluon did. `save_parameters` replaced it."""
        if dialect.gluon2:
            self.save_parameters(filename)
        else:
            self.collect_params().save(filename, strip_prefix=self._prefix)

    def load_params(self: _SavedBlock, filename: PathLike, *options: object, **named: object) -> None:
        """The early name of `load_parameters`."""
        self.load_parameters(filename, *options, **named)

    def save(self: _SavedBlock, prefix: PathLike) -> None:
        """Write `prefix-model.params`, and the tree of blocks with their graphs as `prefix-model.json`."""
        with together():
            self.save_parameters(f"{prefix}-model.params")
            model_file.write(self, f"{prefix}-model.json")

    def load(self: _SavedBlock, prefix: PathLike) -> None:
        """Read what `save` wrote into a block that was built the same way. Saved graphs run in its place."""
        with model_file.restoring(self, f"{prefix}-model.json"):
            self.load_parameters(f"{prefix}-model.params")


def _matched(root: BlockLike, saved: NamedArrays) -> tuple[Mapping[str, Parameter], NamedArrays]:
    """The parameters under the kind of name that `saved` uses most, and the arrays as layers want them."""
    arrays: dict[str, Any] = {untagged(name): array for name, array in saved.items()}
    for prefix, block in root._blocks_by_prefix():
        block._respell_saved(arrays, prefix)
    by_path = root._collect_params_with_prefix()
    spellings: list[Mapping[str, Parameter]] = [by_path]
    if not by_path.keys() >= arrays.keys():
        # Asking 2.0 for collect_params would give the paths again.
        declared = root._attribute_paths().values() if dialect.gluon2 else ()
        named = {param._full_name: param for param in declared} or root.collect_params()
        stripped = {name.removeprefix(root._prefix): param for name, param in named.items()}
        spellings += [root._attribute_paths(), named, stripped]
    return max(spellings, key=lambda params: len(params.keys() & arrays.keys())), arrays
