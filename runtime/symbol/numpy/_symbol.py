"""The Symbol class with NumPy's semantics."""

from __future__ import annotations

from ...core.formats import symbol_reader
from ...core.formats.files import PathLike
from ...frontend.namespace import SYM_NP
from ...frontend.numpy_functions import NumpyMethods
from ..symbol import Symbol


class _Symbol(NumpyMethods, Symbol):
    _namespace, _kind = SYM_NP, "np Symbol"


def load(fname: PathLike) -> _Symbol:
    return _Symbol._from_values(symbol_reader.load(fname))


def load_json(json_str: str) -> _Symbol:
    return _Symbol._from_values(symbol_reader.parse(json_str))
