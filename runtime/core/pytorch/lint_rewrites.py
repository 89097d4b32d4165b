"""Final rewrites of the generated source's syntax tree, so that it passes a linter."""

from __future__ import annotations

import ast


def polished(source: str) -> str:
    tree = _Polisher().visit(ast.parse(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple) and node.value.elts[1:]:
            node.value = ast.Name(ast.unparse(node.value)[1:-1])  # without parentheses
        elif isinstance(node, ast.Call) and [type(x) for x in (*node.args, *node.keywords)] == [
            ast.GeneratorExp
        ]:
            node.args = [ast.Name(ast.unparse(node.args[0])[1:-1])]
    return ast.unparse(ast.fix_missing_locations(tree))


def _assigned(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name), *_]):
            return name
    return None


def _as_comprehension(start: ast.stmt, loop: ast.stmt) -> ast.stmt | None:
    """`xs = []`, and a loop that only appends to it."""
    match start, loop:
        case (
            ast.Assign(targets=[ast.Name(id=name), *_] as targets, value=ast.List(elts=[])),
            ast.For(target=target, iter=over, body=[ast.Expr(value=ast.Call(func=called, args=arguments))]),
        ) if ast.unparse(called) == f"{name}.append":
            return ast.Assign(targets, ast.ListComp(arguments[0], [ast.comprehension(target, over, [], 0)]))
    return None


def _used_at_once(last: ast.stmt, user: ast.stmt) -> ast.stmt | None:
    """`x = ...`, and then `return x`."""
    if not (isinstance(user, ast.Return) and isinstance(last, ast.Assign) and user.value):
        return None
    return ast.Return(last.value) if ast.unparse(last.targets[0]) == ast.unparse(user.value) else None


def _receiver(node: ast.expr, method: str) -> ast.expr | None:
    """The `x` of `x.method()`."""
    match node:
        case ast.Call(func=ast.Attribute(value=receiver, attr=name), args=[]) if name == method:
            return receiver
    return None


def _as_truth(node: ast.expr) -> ast.expr:
    """MXNet's comparisons give floats, which a condition does not need."""
    return inner if isinstance(inner := _receiver(node, "float"), ast.Compare) else node


class _Polisher(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        for field in ("body", "orelse"):
            if isinstance(statements := getattr(node, field, None), list):
                done: list[ast.stmt] = []
                for each in statements:
                    joined = done and (_as_comprehension(done[-1], each) or _used_at_once(done[-1], each))
                    done[len(done) - bool(joined) :] = [joined or each]
                setattr(node, field, done)
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        self.generic_visit(node)
        node.test = _as_truth(node.test)
        if len(node.body) == len(node.orelse) == 1 and (name := _assigned(node.body[0])) == _assigned(
            node.orelse[0]
        ):
            first, second = node.body[0], node.orelse[0]
            if name and isinstance(first, ast.Assign) and isinstance(second, ast.Assign):
                return ast.Assign(first.targets, ast.IfExp(node.test, first.value, second.value))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        converted = _receiver(node, "bool")
        return truth if converted and isinstance(truth := _as_truth(converted), ast.Compare) else node

    def visit_Slice(self, node: ast.Slice) -> ast.Slice:
        self.generic_visit(node)
        is_from_start = isinstance(node.lower, ast.Constant) and node.lower.value == 0 and node.step is None
        return ast.Slice(None, node.upper) if is_from_start else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not) and isinstance(test := node.operand, ast.Compare):
            return ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators)
        return node


_OPPOSITES: dict[type, type] = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
