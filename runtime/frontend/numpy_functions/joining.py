"""Joining and splitting arrays, and inserting and deleting slices."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...core.errors import BadArgument
from ..facade import Facade, is_number
from ..namespace import Namespace
from .arguments import as_array, as_numbers, outputs

__all__ = [
    "append", "array_split", "column_stack", "concat", "concatenate", "delete", "dsplit", "dstack",
    "hsplit", "hstack", "insert", "row_stack", "split", "stack", "vsplit", "vstack",
]  # fmt: skip


def _parts(function: str, arrays: Iterable[Any]) -> list[Any]:
    if not (parts := list(arrays)):
        raise BadArgument(f"np.{function} needs at least one array", op=function)
    return parts


def concatenate(ns: Namespace, seq: Iterable[Any], axis: Any = 0, out: Any = None) -> Any:
    return ns.call("_npi_concatenate", *_parts("concatenate", seq), axis=axis, out=out)


concat = concatenate


def append(ns: Namespace, arr: Any, values: Any, axis: Any = None) -> Any:
    extra = values if isinstance(values, Facade) else as_array(ns, values, arr, arr.dtype)
    return concatenate(ns, [arr, extra], axis)


def stack(ns: Namespace, arrays: Iterable[Any], axis: int = 0, out: Any = None) -> Any:
    return ns.call("stack", *_parts("stack", arrays), axis=axis, out=out)


def _stacking(name: str) -> Callable[..., Any]:
    return lambda ns, arrays, out=None: ns.call(f"_npi_{name}", *_parts(name, arrays), out=out)


vstack = row_stack = _stacking("vstack")
hstack, dstack, column_stack = _stacking("hstack"), _stacking("dstack"), _stacking("column_stack")


def _split(ns: Namespace, op_name: str, ary: Any, where: Any, axis: int) -> list[Any]:
    places = as_numbers(where)
    cuts = {"sections": places, "indices": ()} if is_number(places) else {"indices": (0, *places)}
    return outputs(ns.call(op_name, ary, axis=axis, **cuts))


def split(ns: Namespace, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """A list of equal sections, or of the parts between indices."""
    return _split(ns, "_npi_split", ary, indices_or_sections, axis)


def array_split(ns: Namespace, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """As `split`, but the first sections may be one longer than the rest."""
    return _split(ns, "_npi_array_split", ary, indices_or_sections, axis)


def hsplit(ns: Namespace, ary: Any, indices_or_sections: Any) -> list[Any]:
    return _split(ns, "_npi_hsplit", ary, indices_or_sections, 1)


def vsplit(ns: Namespace, ary: Any, indices_or_sections: Any) -> list[Any]:
    return split(ns, ary, indices_or_sections, 0)


def dsplit(ns: Namespace, ary: Any, indices_or_sections: Any) -> list[Any]:
    return _split(ns, "_npi_dsplit", ary, indices_or_sections, 2)


def _places(ns: Namespace, arr: Any, obj: Any) -> tuple[str, list[Any], dict[str, Any]]:
    """The form of `obj`, and the inputs and attributes that say it."""
    if isinstance(obj, slice):
        return (
            "slice",
            [],
            {"start": obj.start, "stop": obj.stop, "step": 1 if obj.step is None else obj.step},
        )
    if is_number(obj):
        return "scalar", [], {"int_ind": obj}
    return "tensor", [as_array(ns, obj, arr, "int64")], {}


def delete(ns: Namespace, arr: Any, obj: Any, axis: Any = None) -> Any:
    _, places, attributes = _places(ns, arr, obj)
    return ns.call("_npi_delete", arr, *places, axis=axis, **attributes)


def insert(ns: Namespace, arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    form, places, attributes = _places(ns, arr, obj)
    if is_number(values):
        return ns.call(f"_npi_insert_{form}", arr, *places, val=values, axis=axis, **attributes)
    return ns.call(
        f"_npi_insert_{form}", arr, as_array(ns, values, arr, "float64"), *places, axis=axis, **attributes
    )
