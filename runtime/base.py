"""MXNet's base errors, type groups and small helpers."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .core.compat import left_out
from .core.errors import MXNetError, NotImplementedForSymbol

__all__ = [
    "MXNetError",
    "NotImplementedForSymbol",
    "data_dir",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_str",
    "string_types",
]

string_types = (str,)
integer_types = (int, np.int32, np.int64)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32

# Packages import these to call MXNet's C API, which is left out; they fail only when they make the call.
mx_int, mx_uint, mx_int64, mx_float = ctypes.c_int, ctypes.c_uint, ctypes.c_int64, ctypes.c_float
NDArrayHandle = SymbolHandle = ExecutorHandle = DataIterHandle = KVStoreHandle = ctypes.c_void_p
left_out.fill(globals())


def py_str(text: bytes | str) -> str:
    return text if isinstance(text, str) else text.decode()


def c_str(string: str) -> ctypes.c_char_p:
    return ctypes.c_char_p(string.encode())


def c_array(ctype: Any, values: Iterable[object]) -> ctypes.Array[Any]:
    members = list(values)
    return (ctype * len(members))(*members)


def c_str_array(strings: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    return c_array(ctypes.c_char_p, map(str.encode, strings))


def data_dir_default() -> str:
    return os.path.join(os.path.expanduser("~"), ".mxnet")


def data_dir() -> str:
    """The folder of models and data sets: `MXNET_HOME`, or else `~/.mxnet`."""
    return os.environ.get("MXNET_HOME") or data_dir_default()


def _as_list(item: object) -> Sequence[Any]:
    return item if isinstance(item, list | tuple) else [item]
