"""Rewrites a syntax tree so that it calls `_hybridviz_numpy1` wherever NumPy 1 would have acted otherwise.

Each new node takes the position of the one that it replaces, so tracebacks and diagnoses cite the same text.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_ARITHMETIC = ast.BinOp, ast.Compare, ast.AugAssign
_NO_NUMBERS = ast.JoinedStr, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp
_TO_NUMBER = frozenset({"float", "int", "complex"})
_TO_TEXT = frozenset({"print", "str", "repr", "pprint"})
# These take sequences or integers, and the rest of `math` takes floats.
_MATH = frozenset(dir(math)) - {"fsum", "prod", "dist", "factorial", "gcd"}
_LOGGING = frozenset({"debug", "info", "warning", "warn", "error", "critical", "exception"})
_USUAL_NAMES = frozenset({"np", "numpy", "onp", "_np"})
_UNVISITED = frozenset({"annotation", "returns", "pattern", "type_params", "ctx", "op", "ops"})
_LOAD, _STORE = ast.Load(), ast.Store()

Code = ast.expr | ast.stmt
Arithmetic = ast.BinOp | ast.Compare | ast.AugAssign
N = TypeVar("N", bound=Code)


def _at(place: Code, kind: type[N], *fields: Any) -> N:
    node = kind(*fields)
    node.lineno, node.col_offset = place.lineno, place.col_offset
    node.end_lineno, node.end_col_offset = place.end_lineno, place.end_col_offset
    return node


def _helper(place: Code, name: str, *args: ast.expr) -> ast.Call:
    return _at(place, ast.Call, _at(place, ast.Name, f"@{name}", _LOAD), list(args), [])


def _unwrapped(node: ast.expr, helper: str) -> ast.expr:
    return (
        node.args[0]
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == f"@{helper}"
        else node
    )


def _operation(place: Code, name: str, left: ast.expr, right: ast.expr) -> ast.Call:
    operands = _helper(place, "promoted_or_formatted" if name.endswith("mod") else "promoted", left, right)
    return _helper(place, name, _at(place, ast.Starred, operands, _LOAD))


def _convertible(node: ast.expr, helper: str = "convertible") -> ast.expr:
    if isinstance(node, ast.Starred):
        return _at(node, ast.Starred, _helper(node, "each_convertible", node.value), _LOAD)
    return node if isinstance(node, ast.Constant | ast.JoinedStr) else _helper(node, helper, node)


def _operands(node: Arithmetic) -> list[ast.expr]:
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    return [node.target, node.value] if isinstance(node, ast.AugAssign) else [node.left, node.right]


def _variables(node: ast.AST) -> list[ast.Name] | None:
    """The names in arithmetic that always reads all of them, and has nothing else but constants."""
    if isinstance(node, ast.Name | ast.Constant):
        return [node] if isinstance(node, ast.Name) else []
    if not isinstance(node, _ARITHMETIC) or len(operands := _operands(node)) > 2:
        return None
    left, right = map(_variables, operands)
    return None if left is None or right is None else left + right


def _copy(node: Any) -> Any:
    if isinstance(node, list):
        return [_copy(each) for each in node]
    if type(node) not in _ARITHMETIC:
        return node
    return _at(node, type(node), *(_copy(getattr(node, field)) for field in node._fields))


def _is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_no_number(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, int | float | complex)
    return isinstance(node, _NO_NUMBERS)


def _is_python_number(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_python_number(node.left) and _is_python_number(node.right)
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) in ("len", "int", "float")
    return (
        _is_python_number(node.operand) if isinstance(node, ast.UnaryOp) else isinstance(node, ast.Constant)
    )


def _is_python_integer(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return (
            not isinstance(node.op, ast.Div)
            and _is_python_integer(node.left)
            and _is_python_integer(node.right)
        )
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) in ("len", "int")
    value = getattr(node.operand if isinstance(node, ast.UnaryOp) else node, "value", None)
    return isinstance(value, int)


def _makes_text(call: ast.Call, path: list[str]) -> bool:
    *module, name = path
    if name == "format":
        return _is_text(getattr(call.func, "value", None))
    is_logged = name in _LOGGING and "log" in ".".join(module).lower()
    return is_logged or (name in _TO_TEXT and module in ([], ["pprint"]))


def _is_compiled(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    """Numba and its like read a function's bytecode, and would not know the helpers."""
    names = [ast.unparse(getattr(each, "func", each)) for each in definition.decorator_list]
    return any(word in name for name in names for word in ("jit", "numba", "vectorize"))


class Rewriter:
    """Rewrites one module's tree in place.

    `functions` and `attributes` are the names in NumPy whose uses go through a helper.
    Without `promotes`, arithmetic is left alone, as NumPy 1.26 needs no help with it.
    """

    def __init__(self, functions: Collection[str], attributes: Collection[str], promotes: bool) -> None:
        self._functions, self._attributes, self._promotes = functions, attributes, promotes
        self._imported: dict[str, str] = {}  # each name's full path
        self._starred: set[str] = set()
        self._in_class = self._is_guarded = False

    def visit(self, node: Any) -> Any:
        """Changes `node` in place, and gives what stands for it."""
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant:
            return node
        if kind in _ARITHMETIC and self._promotes and not self._is_guarded and (names := _variables(node)):
            return self._guarded(node, names)
        was_in_class = self._in_class
        if kind in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef):
            if _is_compiled(node):
                return node
            self._in_class = kind is ast.ClassDef
        for field in node._fields:
            if field not in _UNVISITED:
                value = getattr(node, field, None)
                if type(value) is list:
                    value[:] = [self.visit(each) if isinstance(each, ast.AST) else each for each in value]
                elif isinstance(value, ast.AST):
                    setattr(node, field, self.visit(value))
        self._in_class = was_in_class
        rule = _RULES.get(kind)
        return rule(self, node) if rule else node

    # Names

    def _import(self, node: ast.Import) -> ast.Import:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, alias.name if alias.asname else top)
        return node

    def _import_from(self, node: ast.ImportFrom) -> ast.ImportFrom:
        for alias in node.names:
            if alias.name == "*":
                self._starred.add(str(node.module))
            elif node.module in ("numpy", "numpy.random", "numpy.linalg", "numpy.fft", "math", "mxnet"):
                self._bind(alias.asname or alias.name, f"{node.module}.{alias.name}")
        return node

    def _bind(self, name: str, path: str) -> None:
        # A name that is ever NumPy's stays suspect: the helpers look at the real object.
        if not self._imported.get(name, "").startswith("numpy"):
            self._imported[name] = path

    def _path(self, node: ast.expr) -> list[str]:
        """What a dotted name probably stands for, such as ["numpy", "random", "choice"]."""
        if isinstance(node, ast.Attribute):
            return [*self._path(_unwrapped(node.value, "owner")), node.attr]
        name = getattr(node, "id", "")
        return self._imported.get(name, "numpy" if name in _USUAL_NAMES else name).split(".")

    # Operators

    def _guarded(self, node: Arithmetic, names: list[ast.Name]) -> Code:
        """Arithmetic on variables runs as written while they hold Python's numbers, which is far quicker."""
        self._is_guarded = True
        lent = self.visit(_copy(node))
        self._is_guarded = False
        if type(lent) is ast.Compare and _operands(lent) == _operands(node):
            return node
        kinds = _at(node, ast.Name, "@python_kinds", _LOAD)
        tests = [
            _at(
                node,
                ast.Compare,
                _helper(name, "type", _at(name, ast.Name, name.id, _LOAD)),
                [ast.In()],
                [kinds],
            )
            for name in {each.id: each for each in names}.values()
        ]
        test = tests[0] if len(tests) == 1 else _at(node, ast.BoolOp, ast.And(), tests)
        if isinstance(node, ast.stmt):
            return _at(node, ast.If, test, [node], [lent])
        return _at(node, ast.IfExp, test, node, lent)

    def _differs(self, left: ast.expr, right: ast.expr) -> bool:
        if not self._promotes or _is_no_number(left) or _is_no_number(right):
            return False
        return not (_is_python_number(left) and _is_python_number(right))

    def _binary(self, node: ast.BinOp) -> ast.expr:
        name = _OPERATORS.get(type(node.op))
        if name == "mod" and _is_text(node.left):
            node.right = _convertible(node.right)
        elif name and self._differs(
            node.left, node.left if name == "mod" and _is_no_number(node.right) else node.right
        ):
            return _operation(node, name, node.left, node.right)
        return node

    def _compare(self, node: ast.Compare) -> ast.expr:
        name, left, right = _COMPARISONS.get(type(node.ops[0])), node.left, node.comparators[0]
        if name is None or len(node.ops) > 1:
            return node
        if name in ("eq", "ne") and isinstance(right, ast.List) and not right.elts:
            node.left = _helper(left, "sized", left)
        # Every dtype that could be chosen holds a small integer exactly.
        is_exact = _is_python_integer(left) or _is_python_integer(right)
        return _operation(node, name, left, right) if self._differs(left, right) and not is_exact else node

    def _augmented(self, node: ast.AugAssign) -> ast.stmt:
        name, target = _OPERATORS.get(type(node.op)), node.target
        if isinstance(target, ast.Subscript):
            target.value = _unwrapped(target.value, "assignable")
        if name is None or not self._differs(target, node.value):
            return node
        if isinstance(target, ast.Name):
            value = _operation(node, f"i{name}", _at(target, ast.Name, target.id, _LOAD), node.value)
            assignment = _at(node, ast.Assign, [target], value)
            if name != "add" or _is_python_number(node.value):
                return assignment
            # CPython grows a string in place only for a real `+=`.
            kind = _helper(target, "type", _at(target, ast.Name, target.id, _LOAD))
            is_text = _at(node, ast.Compare, kind, [ast.Is()], [_at(node, ast.Name, "@str", _LOAD)])
            return _at(node, ast.If, is_text, [node], [assignment])
        return node if self._in_class else self._augmented_member(node, f"i{name}", target)

    def _augmented_member(
        self, node: ast.AugAssign, name: str, target: ast.Attribute | ast.Subscript
    ) -> ast.stmt:
        """The holder and the key are each evaluated once, and kept only for this statement."""
        steps: list[ast.stmt] = []
        kept: list[ast.Name] = []

        def once(value: ast.expr, hidden: str) -> ast.expr:
            if isinstance(value, ast.Name | ast.Constant):
                return value
            steps.append(_at(node, ast.Assign, [_at(value, ast.Name, hidden, _STORE)], value))
            kept.append(_at(value, ast.Name, hidden, ast.Del()))
            return _at(value, ast.Name, hidden, _LOAD)

        holder = once(target.value, "@holder")
        key = target.attr if isinstance(target, ast.Attribute) else once(target.slice, "@key")
        read, written = (_at(target, type(target), holder, key, use) for use in (_LOAD, _STORE))
        written = self._subscript(written) if isinstance(written, ast.Subscript) else written
        steps.append(_at(node, ast.Assign, [written], _operation(node, name, read, node.value)))
        steps += [_at(node, ast.Delete, kept)] if kept else []
        return _at(node, ast.If, _at(node, ast.Constant, True), steps, []) if kept else steps[0]

    # Members and calls

    def _subscript(self, node: ast.Subscript) -> ast.Subscript:
        if isinstance(node.ctx, ast.Store) and not _is_text(node.slice):
            node.value = _helper(node.value, "assignable", node.value)
        return node

    def _attribute(self, node: ast.Attribute) -> ast.Attribute:
        if node.attr in self._attributes and isinstance(node.ctx, ast.Load):
            node.value = _helper(node.value, "owner", node.value, _at(node, ast.Constant, node.attr))
        return node

    def _formatted(self, node: ast.FormattedValue) -> ast.FormattedValue:
        node.value = _convertible(node.value)
        return node

    def _call(self, node: ast.Call) -> ast.Call:
        path, args = self._path(node.func), node.args
        if self._makes_number(path):
            args[:] = [_convertible(each, "number") for each in args]
        elif _makes_text(node, path):
            args[:] = map(_convertible, args)
            for keyword in node.keywords if path[-1] == "format" else ():
                keyword.value = _convertible(keyword.value)
        elif path == ["map"] and len(args) == 2 and getattr(args[0], "id", None) in _TO_NUMBER | _TO_TEXT:
            args[1] = (
                args[1] if isinstance(args[1], ast.Starred) else _helper(args[1], "each_convertible", args[1])
            )
        elif path == ["type"] and len(args) == 1 and not isinstance(args[0], ast.Starred):
            args[0] = _helper(args[0], "plain", args[0])
        elif self._is_adapted(path):
            call = _helper(node, "bound", node.func, *args)
            call.keywords = node.keywords
            return _at(node, ast.Call, call, [], [])
        return node

    def _makes_number(self, path: list[str]) -> bool:
        *module, name = path
        is_math = module == ["math"] or (not module and "math" in self._starred)
        return (name in _TO_NUMBER and module in ([], ["numpy"])) or (is_math and name in _MATH)

    def _is_adapted(self, path: list[str]) -> bool:
        if path[-1] not in self._functions:
            return False
        is_starred = len(path) < 3 and bool(self._starred) and path[0] not in self._imported
        is_sum = path == ["sum"] and self._promotes
        return path[0] == "numpy" or is_starred or is_sum or path[-1] in ("choice", "permutation")


_RULES: dict[type[ast.AST], Callable[..., ast.AST]] = {
    ast.Import: Rewriter._import,
    ast.ImportFrom: Rewriter._import_from,
    ast.BinOp: Rewriter._binary,
    ast.Compare: Rewriter._compare,
    ast.AugAssign: Rewriter._augmented,
    ast.Subscript: Rewriter._subscript,
    ast.Attribute: Rewriter._attribute,
    ast.FormattedValue: Rewriter._formatted,
    ast.Call: Rewriter._call,
}
