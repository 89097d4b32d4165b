"""The MXNet version whose rules apply where versions conflict, and whether they are strict."""

from __future__ import annotations

from ..errors import BadArgument

VERSIONS = (*(f"1.{minor}" for minor in range(10)), "2.0-dev", "2.0")
DEFAULT_VERSION = "1.9"


def versions(first: str, last: str) -> frozenset[str]:
    return frozenset(VERSIONS[VERSIONS.index(first) : VERSIONS.index(last) + 1])


class Dialect:
    """The process-wide choice of MXNet version, strictness and NumPy semantics.

    `np_shape` and `np_array` are what `npx.set_np` switches.
    """

    version = DEFAULT_VERSION
    strict = False
    gluon2 = False  # 2.0-dev keeps 1.9's rules
    np_shape = False
    np_array = False

    def select(self, version: str = DEFAULT_VERSION, strict: bool = False) -> None:
        if version not in VERSIONS:
            raise BadArgument(f"unknown MXNet version {version!r}; choose from {', '.join(VERSIONS)}")
        self.version, self.strict = version, strict
        self.gluon2 = self.np_shape = self.np_array = version == "2.0"

    @property
    def unknown_size(self) -> int:
        """How the API spells a size that is not known."""
        return -1 if self.np_shape else 0


dialect = Dialect()
