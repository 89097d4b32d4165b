"""Call arguments in the user's source: where a setting was written, and that call with another value."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ..replay import Site
from ..replay.sources import Sources
from .editing import Editor
from .finding import Fix

Function = ast.FunctionDef
MAX_CALL_CHARACTERS = 90


class Written(str):
    """Source text whose `repr` has no quotes, so that it goes into a rewritten call as it is."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Argument:
    """One argument of a call in the user's source: `keyword` of the call at `site`.

    `given` is its syntax, or None if it is left out.

    `through` lists the lines inside helper functions that only passed it on.
    """

    sources: Sources
    site: Site
    call: ast.Call
    keyword: str
    given: ast.expr | None
    through: tuple[Site, ...] = ()

    @property
    def place(self) -> tuple[str, int, int, str]:
        return self.site.file, self.call.lineno, self.call.col_offset, self.keyword

    @property
    def operand(self) -> str:
        """The array that the call works on: its first argument, or the object of a method."""
        first = self.call.args[0] if self.call.args else None
        is_method = (
            first is None
            or first is self.given
            or isinstance(self.given, ast.Tuple)
            and first in self.given.elts
        )
        return ast.unparse(
            getattr(self.call.func, "value", self.call.func) if is_method or not first else first
        )

    @property
    def is_name(self) -> bool:
        return isinstance(self.given, ast.Name | ast.Attribute)

    @property
    def marked(self) -> Site:
        """The call or, in one that spans lines, the argument itself."""
        if self.given is not None and self.call.lineno != self.call.end_lineno:
            return self.sources.site_of(self.given, self.site)
        return self.site

    @property
    def function(self) -> Function | None:
        return self.sources.enclosing(self.call, Function)

    @property
    def _counterpart(self) -> str | None:
        """The parameter of the function around it that means the same setting."""
        names = parameters_of(self.function) if self.function else []
        alike = [name for name in names if _alike(name, self.keyword)]
        closest = max(alike, key=lambda name: SequenceMatcher(None, name, self.keyword).ratio(), default=None)
        return (
            "out_channels" if self.keyword == "channels" != closest and "out_channels" in alike else closest
        )

    @property
    def renames(self) -> bool:
        """Whether it passes on one name where the function has another that suits it better."""
        return isinstance(self.given, ast.Name) and self._counterpart not in (None, self.given.id)

    @property
    def changes_meaning(self) -> bool:
        """As `in_channels=kernel_size` does."""
        return isinstance(self.given, ast.Name) and not _alike(self.given.id, self.keyword)

    @property
    def gives_input_for_output(self) -> bool:
        """As `out_channels=in_channels` does. The other way round is everyday: one layer feeds the next."""
        given = _meaning(self.given.id) if isinstance(self.given, ast.Name) else None
        return (given, _meaning(self.keyword)) == ((True, "width"), (False, "width"))

    @property
    def leaves_out_a_parameter(self) -> bool:
        return self.given is None and self._counterpart is not None

    @property
    def ignored_parameter(self) -> str | None:
        """The counterpart, if the function never uses it."""
        used = {node.id for node in _walk(self.function) if isinstance(node, ast.Name)}
        return None if self._counterpart in used else self._counterpart

    @property
    def is_literal(self) -> bool:
        return not any(isinstance(each, ast.Name) for each in _walk(self.given))

    def fix(self, value: object, old: object = None, evidence: str = "") -> Fix:
        """The edit that gives this argument `value`."""
        editor, given = Editor(self.sources), self.given
        is_spread = given is not None and self.sources.parent(given) is None  # sizes, written one by one
        new = _syntax(value, given, old)
        text = editor.literal(self.call, value) if type(value) is str else ast.unparse(new)
        if given is None:
            made = editor.pass_argument(self.call, self.keyword, text)
        elif is_spread:
            pairs = list(zip(self.call.args, map(ast.unparse, getattr(new, "elts", ()))))
            made = editor.replace(*pairs) if len(pairs) == len(self.call.args) else None
        else:
            made = editor.replace((given, text))
        return Fix(self.rewritten(value, old), self.marked, evidence, made.edits if made else ())

    def rewritten(self, value: object, old: object = None) -> str:
        """The call with `value` for this argument. Entries that are as in `old` keep their text."""
        call = copy.deepcopy(self.call)
        twins = dict(zip(ast.walk(self.call), ast.walk(call)))
        new = _syntax(value, twins.get(self.given) if self.given else None, old)
        if self.given is None:
            call.keywords.insert(_before_unpacking(call), ast.keyword(self.keyword, new))
        elif self.given not in twins:  # sizes that are written one by one
            call.args = list(getattr(_syntax(value, ast.Tuple(call.args), old), "elts", [new]))
        else:
            call.args = [new if each is twins[self.given] else each for each in call.args]
            for each in call.keywords:
                each.value = new if each.value is twins[self.given] else each.value
        text = ast.unparse(call)
        if len(text) > MAX_CALL_CHARACTERS and self.keyword:
            text = f"{ast.unparse(call.func)}(…, {self.keyword}={ast.unparse(new)})"
        uses_double_quotes = any('"' in line for line in self.sources.lines(self.site.file))
        return text.replace("'", '"') if uses_double_quotes and '"' not in text else text


def _before_unpacking(call: ast.Call) -> int:
    return next((index for index, each in enumerate(call.keywords) if each.arg is None), len(call.keywords))


def _syntax(value: object, given: ast.AST | None, old: object) -> ast.expr:
    if (
        isinstance(given, ast.Tuple | ast.List)
        and isinstance(value, tuple)
        and isinstance(old, tuple)
        and len(given.elts) == len(value) == len(old)
    ):
        entries = zip(given.elts, old, value)
        return type(given)([entry if was == now else _syntax(now, None, None) for entry, was, now in entries])
    return ast.parse(repr(value), mode="eval").body


def parameters_of(function: Function) -> list[str]:
    listed = function.args
    names = [each.arg for each in (*listed.posonlyargs, *listed.args, *listed.kwonlyargs)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def argument_of(sources: Sources, site: Site | None, keyword: str, order: Sequence[str]) -> Argument | None:
    """`order` names the positional arguments of what the call at `site` calls."""
    call = sources.expression(site)
    if site is None or not isinstance(call, ast.Call):
        return None
    given = next((each.value for each in call.keywords if each.arg == keyword), None)
    if given is None and keyword in order:
        leading = call.args[: order.index(keyword) + 1]
        if any(isinstance(each, ast.Starred) for each in leading):
            return Argument(sources, site, call, keyword, None)
        given = leading[-1] if len(leading) > order.index(keyword) else None
    return Argument(sources, site, call, keyword, given)


def route(argument: Argument, may_compute: bool = False) -> list[Argument]:
    """The argument, and then the same value at each call further out, for as long as it is only passed on."""
    found, sources = [argument], argument.sources
    while (caller := argument.site.caller) and (function := argument.function):
        given, names = argument.given, parameters_of(function)
        if (
            isinstance(given, ast.Name)
            and given.id in names
            and (may_compute or _is_only_passed(function, given.id))
        ):
            outer = argument_of(sources, caller, given.id, names)
        elif (
            given is None and function.args.kwarg and any(each.arg is None for each in argument.call.keywords)
        ):
            outer = argument_of(sources, caller, argument.keyword, ())
            outer = outer if outer and outer.given is not None else None
        else:
            break
        if outer is None:
            break
        found.append(argument := replace(outer, through=(*argument.through, argument.site)))
    return found


def assigned_to(near: Argument, syntax: ast.expr) -> ast.expr:
    """For `self._units` or a local name, what the function around `near` stored there, if it did so once."""
    stores = [node for node in _walk(near.function) if isinstance(node, ast.Assign)]
    values = [node.value for node in stores if ast.unparse(node.targets[0]) == ast.unparse(syntax)]
    return values[0] if len(values) == 1 else syntax


def decisions(arguments: Sequence[Argument]) -> list[Argument]:
    """The calls of a route that choose something. `padding=padding` does not; `in_channels=hidden` does."""
    return [each for each in arguments[:-1] if each.renames] + [arguments[-1]]


def followed(argument: Argument) -> Argument:
    return decisions(route(argument))[0]


def _is_only_passed(function: Function, name: str) -> bool:
    """If the function also computes with it, the log cannot tell what another value would do."""
    sums = [node for node in ast.walk(function) if isinstance(node, ast.BinOp)]
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id == name]
    is_computed_with = any(each in (node.left, node.right) for node in sums for each in names)
    return not is_computed_with and not any(isinstance(each.ctx, ast.Store) for each in names)


def _meaning(name: str) -> tuple[bool, str]:
    """Whether it is about the input, and what it is about."""
    if re.search("channel|unit|filter|feature|planes|hidden|input_size|classes", name):
        return bool(re.match(r"in(_|put|planes)|.*_in(put)?s?$", name)), "width"
    return False, name.strip("_")[:3]


def _alike(name: str, keyword: str) -> bool:
    """Whether two names mean one setting, as `stride` and `strides`, or `in_units` and `in_channels` do."""
    return _meaning(name) == _meaning(keyword)


def deciding_line(sources: Sources, site: Site | None, sizes: Sequence[int | None] = ()) -> Site | None:
    """Of the lines that led to a new array, the one that chose `sizes`: often a caller of a small helper."""
    if site is None:
        return None
    lines = list(site.outwards())
    for each in lines:
        if not each.in_library and writes_any(sources, each, sizes):
            return each
    for each in lines:
        syntax = sources.expression(each)
        function = sources.enclosing(syntax, Function)
        names = {node.id for node in _walk(syntax) if isinstance(node, ast.Name)}
        if not each.in_library and (function is None or names.isdisjoint(parameters_of(function))):
            return each
    return lines[-1]


def writes_any(sources: Sources, site: Site | None, sizes: Sequence[int | None]) -> bool:
    written = [node.value for node in _walk(sources.expression(site)) if isinstance(node, ast.Constant)]
    return any(size in written for size in sizes if size != 1)


def _walk(syntax: ast.AST | None) -> list[ast.AST]:
    return [] if syntax is None else list(ast.walk(syntax))
