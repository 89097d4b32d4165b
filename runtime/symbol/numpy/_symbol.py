"""`_Symbol`, the Symbol class of `mx.sym.np`."""

from __future__ import annotations

from ...core.formats import symbol_reader
from ...core.formats.files import PathLike
from ...frontend.namespace import SYM_NP
from ...frontend.numpy_functions import NumpyMethods
from ..symbol import Symbol


class _Symbol(NumpyMethods, Symbol):  # type: ignore[misc]
    """A Symbol with NumPy's semantics, which is what `hybrid_forward` gets for an `mx.np.ndarray`."""

    _namespace, _kind = SYM_NP, "np Symbol"


def load(fname: PathLike) -> _Symbol:
    return _Symbol._from_values(symbol_reader.load(fname))


def load_json(json_str: str) -> _Symbol:
    return _Symbol._from_values(symbol_reader.parse(json_str))
