"""Errors from code that an older NumPy allowed and the shim does not emulate, recognized by their text."""

from __future__ import annotations

import ast
import dataclasses
import re
from collections.abc import Callable
from pathlib import PurePath

from ..flow.syntax import arguments_as_written, callee_name, is_call, receiver_of, start_of, variable_name
from ..replay import Site
from ..replay.sources import Placed, Sources
from .editing import Editor
from .finding import Finding, Fix, mark
from .precedence import BY_VERSION
from .rules import Failure, explains

_DOWNGRADE = Fix("pip install 'numpy<2', which hybridviz supports too")
_SUCCESSORS = {"issubclass_": "issubclass", "disp": "print"}


@dataclasses.dataclass(frozen=True)
class _Place:
    """The syntax that failed."""

    sources: Sources
    site: Site
    node: ast.expr | ast.stmt

    def text(self, node: Placed) -> str:
        return self.sources.text_of(self.site.file, node)

    def operand(self, node: Placed) -> str:
        is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return self.text(node) if is_atom else f"({self.text(node)})"

    def replacing(self, node: Placed, text: str) -> Fix:
        """The statement that holds `node`, corrected. Of one with a body, only the head."""
        return Editor(self.sources).replace((node, text)) or _DOWNGRADE

    def with_keyword(self, call: ast.Call, keyword: str) -> Fix:
        last = max(arguments_as_written(call), key=start_of)
        return self.replacing(last, f"{self.text(last)}, {keyword}")

    def value_of(self, node: Placed) -> Placed:
        """`node`, or for a name, the last expression that it was bound to above."""
        if not isinstance(node, ast.Name):
            return node
        bound = []
        for each in ast.walk(self.sources.tree(self.site.file) or node):
            if isinstance(each, ast.Assign) and getattr(each.targets[0], "id", None) == node.id:
                bound.append(each.value)
            elif isinstance(each, ast.withitem) and getattr(each.optional_vars, "id", None) == node.id:
                bound.append(each.context_expr)
        above = [each for each in bound if each.lineno <= node.lineno]
        return max(above, key=lambda each: each.lineno, default=node)


# Each of these gives the edit, or None if it knows of none.


def _allow_pickle(place: _Place) -> Fix | None:
    call = place.value_of(place.node.value) if isinstance(place.node, ast.Subscript) else place.node
    if not is_call(call, "load") or any(each.arg == "allow_pickle" for each in call.keywords):
        return None
    return place.with_keyword(call, "allow_pickle=True")


def _index_with_tuple(place: _Place) -> Fix | None:
    if not isinstance(place.node, ast.Subscript):
        return None
    index = place.node.slice
    value = place.value_of(index)
    listed = value.left if isinstance(value, ast.BinOp) else value
    if not isinstance(listed, ast.List | ast.ListComp) or "slice" not in map(callee_name, ast.walk(value)):
        return None
    return place.replacing(index, f"tuple({place.text(index)})")


def _test_size(place: _Place) -> Fix | None:
    tested = getattr(place.node, "test", place.node)
    tested = tested.operand if isinstance(tested, ast.UnaryOp) else tested
    if isinstance(tested, ast.BoolOp | ast.stmt) or callee_name(tested) == "bool":
        return None
    # An array of one element still counts by its value.
    return place.replacing(tested, f"{place.operand(tested)}.any()")


def _take_item(place: _Place) -> Fix | None:
    if not isinstance(place.node, ast.Call):
        return None
    arguments = [each for each in place.node.args if not isinstance(each, ast.Constant)]
    if len(arguments) != 1 or isinstance(arguments[0], ast.Starred) or place.node.keywords:
        return None
    return place.replacing(arguments[0], f"{place.operand(arguments[0])}.item()")


def _hold_objects(place: _Place) -> Fix | None:
    call = place.node
    if not isinstance(call, ast.Call):
        return None
    module = variable_name(receiver_of(call))
    if module not in ("np", "numpy", "onp") or len(call.args) != 1 or call.keywords:
        return None
    if callee_name(call) in ("array", "asarray"):
        return place.with_keyword(call, "dtype=object")
    return place.replacing(call.args[0], f"{module}.array({place.text(call.args[0])}, dtype=object)")


def _allow_copy(place: _Place) -> Fix | None:
    keyword = next((each for each in getattr(place.node, "keywords", ()) if each.arg == "copy"), None)
    return keyword and place.replacing(keyword, "copy=None")


def _use_successor(place: _Place) -> Fix | None:
    node = place.node
    if not isinstance(node, ast.Attribute):
        return None
    call, name = place.sources.parent(node), node.attr
    if name in _SUCCESSORS:
        return place.replacing(node, _SUCCESSORS[name])
    if name == "tostring":
        return place.replacing(node, f"{place.operand(node.value)}.tobytes")
    if not isinstance(call, ast.Call) or call.func is not place.node:
        return None
    given = [place.text(each) for each in arguments_as_written(call)]
    if name == "ptp":
        holder = place.operand(node.value)
        return place.replacing(call, "({0}.max({1}) - {0}.min({1}))".format(holder, ", ".join(given)))
    if name == "find_common_type" and given[1:] == ["[]"]:
        return place.replacing(call, f"{place.text(node.value)}.result_type(*{given[0]})")
    return None


@dataclasses.dataclass(frozen=True)
class _Change:
    """`is_sure` if the message alone shows that NumPy 1.26 would go on. If not, it takes an edit too."""

    message: str
    title: str
    edit: Callable[[_Place], Fix | None] = lambda place: None
    is_sure: bool = True


_CHANGES = (
    _Change(
        "when allow_pickle=False|contains pickled .*data",
        "since 1.16.3, NumPy loads pickled objects only if told to, as they can run code",
        _allow_pickle,
        is_sure=False,
    ),
    _Change(
        r"^only integers, slices|^setting an array element with a sequence.*inhomogeneous",
        "since 1.23, NumPy takes a tuple of slices as an index, and no longer a list",
        _index_with_tuple,
        is_sure=False,
    ),
    _Change(
        r"inhomogeneous shape after 1 dimensions",
        "since 1.24, NumPy makes an array from sequences of unequal lengths only with dtype=object",
        _hold_objects,
        is_sure=False,
    ),
    _Change(
        "truth value of an empty array",
        "an empty array was false in NumPy 1, and is now an error",
        _test_size,
    ),
    _Change(
        "only 0-dimensional arrays can be converted",
        "an array is used as a number. If it has one element, NumPy 1 allowed that, and NumPy 2 does not",
        _take_item,
        is_sure=False,
    ),
    _Change(
        "Unable to avoid copy", "copy=False allowed a needed copy in NumPy 1, and now forbids it", _allow_copy
    ),
    _Change(
        r"Python integer -?\d+ out of bounds",
        "NumPy 1 widened or wrapped an integer that its dtype cannot hold",
    ),
    _Change(
        r"was removed (in|from) .*NumPy 2|'numpy.ndarray' object has no attribute '(ptp|tostring|itemset)'"
        "|binary mode of fromstring is removed",
        "NumPy 2 has removed this",
        _use_successor,
    ),
    _Change(
        r"numpy.dtype size changed|numpy.core.multiarray failed to import|compiled using NumPy 1",
        "this imports a package that was compiled for NumPy 1",
    ),
)


@explains(rank=BY_VERSION)
def needs_older_numpy(failure: Failure) -> Finding | None:
    error, sources, site = failure.error, failure.log.sources, failure.site
    if error.code is not None or site is None:
        return None
    if site.in_library and "numpy" in PurePath(site.file).parts:
        site = site.users
    node = sources.expression(site)
    for change in (each for each in _CHANGES if re.search(each.message, error.message)):
        edit = change.edit(_Place(sources, site, node)) if node else None
        if edit or change.is_sure:
            failed = mark(site, f"{error.classes[0]}: {error.message.partition(chr(10))[0]}")
            finding = Finding("needs-older-numpy", "error", change.title, failed)
            finding.fixes = [fix for fix in (edit, change.is_sure and _DOWNGRADE) if fix]
            if edit and edit.site and failed and not edit.site.line <= site.line <= edit.site.end_line:
                finding.cause, finding.related = mark(edit.site, "change this"), [failed]
            return finding
    return None
