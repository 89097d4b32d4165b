"""The names of the user's program: what binds each, and which of those bindings reach a use."""

from __future__ import annotations

import ast
import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..replay.sources import Sources

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.Module)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BRANCHING = (ast.If, ast.For, ast.While, ast.Try)


def callee_name(node: Any) -> str:
    """The last word of what a call calls, or "" for other syntax."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def start_of(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


class Program:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.names_in = functools.cache(self._names_in)
        self.members = functools.cache(self._members)

    def around(self, node: Any) -> Iterator[Any]:
        while (node := self.sources.parent(node)) is not None:
            yield node

    def holds(self, outer: Any, node: Any) -> bool:
        return outer is node or outer in self.around(node)

    def scope_of(self, node: Any) -> Any:
        """Defaults and decorators belong to the scope outside their function."""
        inner = node
        for outer in self.around(node):
            if isinstance(outer, _SCOPES) and not isinstance(inner, ast.arguments):
                return outer
            inner = outer
        return inner

    def statement_of(self, node: Any) -> Any:
        return self.sources.enclosing(node, ast.stmt)

    def inside(self, scope: Any) -> Iterator[Any]:
        """The syntax of a scope, without that of the functions and classes in it."""
        stack = list(ast.iter_child_nodes(scope))[::-1]
        while stack:
            yield (node := stack.pop())
            if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
                stack += list(ast.iter_child_nodes(node))[::-1]

    @functools.cached_property
    def trees(self) -> list[ast.Module]:
        """Of the files that the run cited. Others are parsed only when an import leads to them."""
        files = [each for each in self.sources.files if "-packages" not in each]
        return [tree for file in files if (tree := self.sources.tree(file))]

    @functools.cached_property
    def calls(self) -> dict[str, list[ast.Call]]:
        found = defaultdict(list)
        for node in (node for tree in self.trees for node in ast.walk(tree)):
            if isinstance(node, ast.Call):
                found[callee_name(node)].append(node)
        return found

    def module(self, name: str, near: Any, level: int = 0) -> ast.Module | None:
        file = self.sources.modules.get(name)
        if level:
            folder = os.path.normpath(os.path.join(self.sources.file_of(near), *[".."] * level))
            base = os.path.join(folder, *filter(None, name.split(".")))
            choices = base + ".py", os.path.join(base, "__init__.py")
            file = next((each for each in self.sources.modules.values() if each in choices), None)
        return self.sources.tree(file) if file else None

    def _names_in(self, scope: Any) -> dict[str, list[Any]]:
        """For each name, all that binds it or uses it, in the order written."""
        found = defaultdict(list)
        if isinstance(scope, ast.FunctionDef | ast.Lambda):
            for node in ast.iter_child_nodes(scope.args):
                if isinstance(node, ast.arg):
                    found[node.arg].append(node)
        for node in self.inside(scope):
            if isinstance(node, ast.Name):
                found[node.id].append(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name].append(node)
            elif isinstance(node, ast.alias):
                found[node.asname or node.name.partition(".")[0]].append(node)
        return dict(found)

    def bindings(self, scope: Any, name: str) -> list[Any]:
        return [
            node
            for node in self.names_in(scope).get(name, ())
            if not isinstance(getattr(node, "ctx", None), ast.Load | ast.Del)
            and not self._comprehension_of(node)
        ]

    def _comprehension_of(self, target: Any) -> Any:
        outer = next(
            (x for x in self.around(target) if not isinstance(x, ast.Tuple | ast.List | ast.Starred)), None
        )
        return outer if isinstance(outer, ast.comprehension) else None

    def lookup(self, use: ast.Name) -> tuple[Any, list[Any]]:
        """The scope that binds this name, and the bindings there."""
        scope = self.scope_of(use)
        for outer in self.around(use):
            clauses = outer.generators if isinstance(outer, _COMPREHENSIONS) else []
            for clause in reversed(clauses):
                named = [x for x in ast.walk(clause.target) if getattr(x, "id", None) == use.id]
                if named and not self.holds(clause.iter, use):
                    return scope, named
            if isinstance(outer, ast.ClassDef) and outer is self.sources.parent(self.statement_of(use)):
                if found := self.bindings(outer, use.id):
                    return outer, found
            elif isinstance(outer, _SCOPES) and (outer is scope or self.holds(outer, scope)):  # noqa: SIM102
                if found := self.bindings(outer, use.id):
                    return outer, found
        return scope, []

    def reaching(self, bindings: list[Any], use: Any) -> list[Any]:
        """Those of `bindings` whose value `use` may see, the likeliest first."""
        if len(bindings) == 1 or use is None:
            return bindings[::-1]
        found = []
        for binding in reversed([each for each in bindings if self._takes_effect(each) <= start_of(use)]):
            branches = [x for x in self.around(binding) if isinstance(x, _BRANCHING)]
            if any(self._exclude(branch, binding, use) for branch in branches):
                continue
            found.append(binding)
            if all(self.holds(branch, use) for branch in branches):
                break
        loops = [x for x in self.around(use) if isinstance(x, ast.For | ast.While)]
        loops = [loop for loop in loops if not (found and self.holds(loop, found[-1]))]
        later = [x for x in bindings if self._takes_effect(x) > start_of(use)]
        return found + [x for x in later if any(self.holds(loop, x) for loop in loops)][-1:]

    def _exclude(self, branch: Any, binding: Any, use: Any) -> bool:
        """Whether the two are in different arms of an `if`."""
        return (
            isinstance(branch, ast.If)
            and any(self.holds(each, binding) for each in branch.body)
            and any(self.holds(each, use) for each in branch.orelse)
        )

    def _takes_effect(self, binding: Any) -> tuple[int, int]:
        statement = self.statement_of(binding)
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            return end_of(statement)
        return end_of(statement.iter) if isinstance(statement, ast.For) else start_of(binding)

    def _members(self, cls: ast.ClassDef) -> dict[str, list[Any]]:
        """For each attribute: its definitions in the body, and each `self.name` in the methods."""
        found = defaultdict(list)
        for statement in cls.body:
            if isinstance(statement, ast.FunctionDef):
                found[statement.name].append(statement)
                this = statement.args.args[0].arg if statement.args.args else None
                for node in ast.walk(statement):
                    if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == this:
                        found[node.attr].append(node)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                for node in ast.walk(getattr(statement, "target", None) or statement.targets[0]):  # type: ignore[union-attr]
                    if isinstance(node, ast.Name):
                        found[node.id].append(node)
        return dict(found)

    def is_used(self, binding: ast.Name | ast.arg) -> bool:
        name = binding.arg if isinstance(binding, ast.arg) else binding.id
        scope = self.sources.enclosing(binding, ast.FunctionDef) or self.scope_of(binding)
        names = (node for node in ast.walk(scope) if isinstance(node, ast.Name) and node.id == name)
        return any(isinstance(node.ctx, ast.Load) for node in names)
