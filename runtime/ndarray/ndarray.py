"""MXNet's original array class."""

from __future__ import annotations

from ..frontend import legacy
from ..frontend.array import Array
from ..frontend.namespace import ND


class NDArray(Array):
    """An array with at least one axis. Comparisons give 0 or 1 in its own dtype."""

    _namespace, _kind = ND, "NDArray"

    reshape = legacy.reshape_method

    def __repr__(self) -> str:
        if self._is_traced:
            return f"<{self._kind} being traced>"
        return f"\n{self.asnumpy()}\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"
