"""Joining and splitting arrays, and inserting and deleting slices."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...core.errors import BadArgument
from ..facade import Facade, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData
from .arguments import as_array, as_numbers, outputs

__all__ = [
    "append", "array_split", "column_stack", "concat", "concatenate", "delete", "dsplit", "dstack",
    "hsplit", "hstack", "insert", "row_stack", "split", "stack", "vsplit", "vstack",
]  # fmt: skip


def _parts(function: str, arrays: Iterable[Facade]) -> list[Facade]:
    if not (parts := list(arrays)):
        raise BadArgument(f"np.{function} needs at least one array", op=function)
    return parts


def concatenate(
    ns: Namespace, seq: Iterable[Facade], axis: int | None = 0, out: Facade | None = None
) -> Facade:
    return ns.call("_npi_concatenate", *_parts("concatenate", seq), axis=axis, out=out)


concat = concatenate


def append(ns: Namespace, arr: Facade, values: ArrayData, axis: int | None = None) -> Facade:
    extra = values if isinstance(values, Facade) else as_array(ns, values, arr, arr.dtype)
    return concatenate(ns, [arr, extra], axis)


def stack(ns: Namespace, arrays: Iterable[Facade], axis: int = 0, out: Facade | None = None) -> Facade:
    return ns.call("stack", *_parts("stack", arrays), axis=axis, out=out)


def _stacking(name: str) -> Callable[..., Facade]:
    return lambda ns, arrays, out=None: ns.call(f"_npi_{name}", *_parts(name, arrays), out=out)


vstack = row_stack = _stacking("vstack")
hstack, dstack, column_stack = _stacking("hstack"), _stacking("dstack"), _stacking("column_stack")


def _split(ns: Namespace, op_name: str, ary: Facade, where: ArrayData, axis: int) -> list[Facade]:
    places = as_numbers(where)
    cuts = {"sections": places, "indices": ()} if is_number(places) else {"indices": (0, *places)}
    return outputs(ns.call(op_name, ary, axis=axis, **cuts))


def split(ns: Namespace, ary: Facade, indices_or_sections: ArrayData, axis: int = 0) -> list[Facade]:
    """A list of equal sections, or of the parts between indices."""
    return _split(ns, "_npi_split", ary, indices_or_sections, axis)


def array_split(ns: Namespace, ary: Facade, indices_or_sections: ArrayData, axis: int = 0) -> list[Facade]:
    """As `split`, but the first sections may be one longer than the rest."""
    return _split(ns, "_npi_array_split", ary, indices_or_sections, axis)


def hsplit(ns: Namespace, ary: Facade, indices_or_sections: ArrayData) -> list[Facade]:
    return _split(ns, "_npi_hsplit", ary, indices_or_sections, 1)


def vsplit(ns: Namespace, ary: Facade, indices_or_sections: ArrayData) -> list[Facade]:
    return split(ns, ary, indices_or_sections, 0)


def dsplit(ns: Namespace, ary: Facade, indices_or_sections: ArrayData) -> list[Facade]:
    return _split(ns, "_npi_dsplit", ary, indices_or_sections, 2)


def _places(
    ns: Namespace, arr: Facade, obj: slice | ArrayData
) -> tuple[str, list[Facade], dict[str, object]]:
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


def delete(ns: Namespace, arr: Facade, obj: slice | ArrayData, axis: int | None = None) -> Facade:
    _, places, attributes = _places(ns, arr, obj)
    return ns.call("_npi_delete", arr, *places, axis=axis, **attributes)


def insert(
    ns: Namespace, arr: Facade, obj: slice | ArrayData, values: ArrayData, axis: int | None = None
) -> Facade:
    form, places, attributes = _places(ns, arr, obj)
    if is_number(values):
        return ns.call(f"_npi_insert_{form}", arr, *places, val=values, axis=axis, **attributes)
    return ns.call(
        f"_npi_insert_{form}", arr, as_array(ns, values, arr, "float64"), *places, axis=axis, **attributes
    )
