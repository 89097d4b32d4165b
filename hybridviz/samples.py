"""The bundled sample models."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError
from .schema import suggestion
from .session.settings import Settings

DEFAULT = "symbol_meets_ndarray"
# These run by default, and show what MXNet made of them under its strict rules.
_STRICT_VERSIONS = {
    "symbol_meets_ndarray": "2.0-dev",
    "optimize_for_numpy": "1.8",
    "custom_op_weight": "1.9",
    "kbest_viterbi": "1.9",
    "lstm_child": "1.2",
}


@dataclass(frozen=True)
class Sample:
    """One sample model's script."""

    path: Path

    @property
    def summary(self) -> str:
        return (ast.get_docstring(ast.parse(self.path.read_bytes())) or "").partition("\n")[0]

    def settings(self, strict: bool) -> Settings:
        return (
            Settings(mxnet=_STRICT_VERSIONS.get(self.path.stem, "1.9"), strict=True) if strict else Settings()
        )


def samples() -> dict[str, Sample]:
    """A wheel has them inside this package, and a checkout beside it."""
    package = Path(__file__).parent
    folder = next(
        each for each in (package / "sample_models", package.parent / "sample_models") if each.is_dir()
    )
    return {path.stem: Sample(path) for path in sorted(folder.glob("*.py"))}


def sample_named(name: str) -> Sample:
    known, name = samples(), name.removesuffix(".py").replace("-", "_")
    if name not in known:
        raise InputError(
            f"there is no sample {name!r}.{suggestion(name, known) or ' Choose from ' + ', '.join(known)}"
        )
    return known[name]
