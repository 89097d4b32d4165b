"""Name scopes, which give blocks and parameters their 1.x names."""

from __future__ import annotations

import threading
from collections import Counter
from typing import Self

from ..core.errors import BadArgument
from ..core.ir.naming import Prefix, current_names
from .parameter_dict import OwnParams, ParameterDict


class _Active(threading.local):
    def __init__(self) -> None:
        self.scopes: list[tuple[_BlockScope, Prefix]] = []


_active = _Active()


class _BlockScope:
    """A block's name scope: blocks and symbols made inside it take its prefix, and are numbered by kind."""

    def __init__(self, prefix: str, params: ParameterDict, is_transparent: bool) -> None:
        self._prefix, self._params, self._is_transparent = prefix, params, is_transparent
        self._counter: Counter[str] = Counter()

    def __enter__(self) -> Self:
        if not self._is_transparent:
            _active.scopes.append((self, Prefix(self._prefix).__enter__()))
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._is_transparent:
            _active.scopes.pop()[1].__exit__()

    @staticmethod
    def create(
        prefix: str | None, params: ParameterDict | OwnParams | None, hint: str
    ) -> tuple[str, ParameterDict]:
        """The full prefix and the parameter dictionary of a new block."""
        scope = _active.scopes[-1][0] if _active.scopes else None
        if prefix is None and scope:
            prefix = f"{hint}{scope._counter[hint]}_"
            scope._counter[hint] += 1
        elif prefix is None:
            prefix = current_names().get(None, hint) + "_"
        if params is not None:
            if not hasattr(params, "prefix"):
                raise BadArgument(
                    "params takes a ParameterDict, which collect_params() gives under --mxnet 1.9. "
                    "With a dict by attribute path, call share_parameters on the new block.",
                    argument="params",
                )
            own = ParameterDict(params.prefix, getattr(params, "_declared", params))
        elif scope:
            own = ParameterDict(scope._params.prefix + prefix, scope._params._shared)
        else:
            own = ParameterDict(prefix)
        return (scope._prefix if scope else "") + prefix, own
