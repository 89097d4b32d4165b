"""Name resolution in the user's program: scopes, bindings, and which bindings reach a use."""

from __future__ import annotations

import ast
import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import overload

from ..replay.sources import Placed, Sources
from .syntax import (
    DEFINITIONS,
    FUNCTIONS,
    Definition,
    callee_name,
    end_of,
    is_loaded,
    ordered_parameters,
    start_of,
    variable_name,
)

_SCOPES = (*FUNCTIONS, ast.Module)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_BRANCHING = (ast.If, ast.Try, ast.Match, *_LOOPS)

Mention = ast.Name | ast.arg | ast.alias | Definition | ast.ClassDef  # syntax that binds or uses a name


class Program:
    """The syntax trees of a run's source, with their scopes and bindings."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.names_in = functools.cache(self._names_in)
        self.members = functools.cache(self._members)

    def parent(self, node: ast.AST | None) -> ast.AST | None:
        return self.sources.parent(node)

    def around(self, node: ast.AST | None) -> Iterator[ast.AST]:
        while (node := self.sources.parent(node)) is not None:
            yield node

    def holds(self, outer: ast.AST | None, node: ast.AST | None) -> bool:
        return outer is node or (outer is not None and outer in self.around(node))

    def scope_of(self, node: ast.AST) -> ast.AST:
        """Defaults and decorators belong to the scope outside their function."""
        inner = node
        for outer in self.around(node):
            if isinstance(outer, _SCOPES) and not isinstance(inner, ast.arguments):
                return outer
            inner = outer
        return inner

    def module_of(self, node: ast.AST) -> ast.Module | None:
        return self.sources.enclosing(node, ast.Module)

    def definition_of(self, node: ast.AST) -> Definition | None:
        """The innermost `def` that is `node` or holds it."""
        return next((each for each in (node, *self.around(node)) if isinstance(each, DEFINITIONS)), None)

    @overload
    def statement_of(self, node: Placed) -> ast.stmt: ...
    @overload
    def statement_of(self, node: ast.AST | None) -> ast.stmt | None: ...
    def statement_of(self, node: ast.AST | None) -> ast.stmt | None:
        return self.sources.enclosing(node, ast.stmt)

    def inside(self, scope: ast.AST) -> Iterator[ast.AST]:
        """The syntax of a scope, without that of the functions and classes in it."""
        stack = list(ast.iter_child_nodes(scope))[::-1]
        while stack:
            yield (node := stack.pop())
            if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                stack += list(ast.iter_child_nodes(node))[::-1]

    @functools.cached_property
    def trees(self) -> list[ast.Module]:
        """Of the files that the run cited. Others are parsed only when an import leads to them."""
        files = [each for each in self.sources.files if "-packages" not in each]
        return [tree for file in files if (tree := self.sources.tree(file))]

    @functools.cached_property
    def syntax(self) -> list[ast.AST]:
        """Every node of `trees`."""
        return [node for tree in self.trees for node in self.sources.nodes_of(tree)]

    @functools.cached_property
    def calls(self) -> dict[str, list[ast.Call]]:
        found = defaultdict(list)
        for node in self.syntax:
            if isinstance(node, ast.Call):
                found[callee_name(node)].append(node)
        return found

    def calls_of(self, *names: str) -> list[ast.Call]:
        return [call for name in names for call in self.calls.get(name, ())]

    def module(self, name: str, near: ast.AST, level: int = 0) -> ast.Module | None:
        """The user's module that an import at `near` names, with `level` leading dots."""
        file = self.sources.modules.get(name)
        if level:
            folder = os.path.normpath(os.path.join(self.sources.file_of(near), *[".."] * level))
            base = os.path.join(folder, *filter(None, name.split(".")))
            choices = base + ".py", os.path.join(base, "__init__.py")
            file = next((each for each in self.sources.modules.values() if each in choices), None)
        return self.sources.tree(file) if file else None

    def _names_in(self, scope: ast.AST) -> dict[str, list[Mention]]:
        """For each name, all that binds it or uses it, in the order written."""
        found: dict[str, list[Mention]] = defaultdict(list)
        if isinstance(scope, FUNCTIONS):
            for node in ast.iter_child_nodes(scope.args):
                if isinstance(node, ast.arg):
                    found[node.arg].append(node)
        for node in self.inside(scope):
            if isinstance(node, ast.Name):
                found[node.id].append(node)
            elif isinstance(node, (*DEFINITIONS, ast.ClassDef)):
                found[node.name].append(node)
            elif isinstance(node, ast.alias):
                found[node.asname or node.name.partition(".")[0]].append(node)
        return dict(found)

    def bindings(self, scope: ast.AST, name: str) -> list[Mention]:
        return [node for node in self.names_in(scope).get(name, ()) if self._binds_in_scope(node)]

    def _binds_in_scope(self, node: Mention) -> bool:
        """The variable of a comprehension is that comprehension's own."""
        if not isinstance(node, ast.Name):
            return True
        if not isinstance(node.ctx, ast.Store):
            return False
        holder = next(x for x in self.around(node) if not isinstance(x, ast.Tuple | ast.List | ast.Starred))
        return not isinstance(holder, ast.comprehension)

    def lookup(self, use: ast.Name) -> tuple[ast.AST, list[Mention]]:
        """The scope that binds this name, and the bindings there."""
        scope = self.scope_of(use)
        for outer in self.around(use):
            if isinstance(outer, _COMPREHENSIONS) and (found := self._loop_variables(outer.generators, use)):
                return scope, found
            if self._is_visible(outer, use, scope) and (found := self.bindings(outer, use.id)):
                return outer, found
        return scope, []

    def _loop_variables(self, clauses: list[ast.comprehension], use: ast.Name) -> list[Mention]:
        for clause in reversed(clauses):
            named: list[Mention] = [
                x for x in ast.walk(clause.target) if isinstance(x, ast.Name) and x.id == use.id
            ]
            if named and not self.holds(clause.iter, use):
                return named
        return []

    def _is_visible(self, outer: ast.AST, use: ast.Name, scope: ast.AST) -> bool:
        """The names of a class are seen by its own statements, but not from inside its methods."""
        if isinstance(outer, ast.ClassDef):
            return outer is self.parent(self.statement_of(use))
        return isinstance(outer, _SCOPES) and self.holds(outer, scope)

    def reaching(self, bindings: list[Mention], use: Placed | None) -> list[Mention]:
        """Those of `bindings` whose value `use` may see, the likeliest first."""
        if len(bindings) == 1 or use is None:
            return bindings[::-1]
        found = []
        for binding in reversed([each for each in bindings if self._takes_effect(each) <= start_of(use)]):
            branches = [x for x in self.around(binding) if isinstance(x, _BRANCHING)]
            if any(self._exclude(branch, binding, use) for branch in branches):
                continue
            found.append(binding)
            if all(self.holds(branch, use) for branch in branches):  # It has surely run, and hides the rest.
                break
        # A later binding is seen in the next turn of a loop, unless each turn binds the name afresh.
        loops = [x for x in self.around(use) if isinstance(x, _LOOPS)]
        loops = [loop for loop in loops if not (found and self.holds(loop, found[-1]))]
        later = [x for x in bindings if self._takes_effect(x) > start_of(use)]
        return found + [x for x in later if any(self.holds(loop, x) for loop in loops)][-1:]

    def _exclude(self, branch: ast.AST, binding: Mention, use: Placed) -> bool:
        """Whether the two are in different arms of an `if`."""
        return (
            isinstance(branch, ast.If)
            and any(self.holds(each, binding) for each in branch.body)
            and any(self.holds(each, use) for each in branch.orelse)
        )

    def _takes_effect(self, binding: Mention) -> tuple[int, int]:
        statement = self.statement_of(binding)
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            return end_of(statement)
        return end_of(statement.iter) if isinstance(statement, ast.For | ast.AsyncFor) else start_of(binding)

    def _members(self, cls: ast.ClassDef) -> dict[str, list[Definition | ast.Attribute | ast.Name]]:
        """For each attribute: its definitions in the body, and each `self.name` in the methods."""
        found: dict[str, list[Definition | ast.Attribute | ast.Name]] = defaultdict(list)
        for statement in cls.body:
            if isinstance(statement, DEFINITIONS):
                found[statement.name].append(statement)
                for node in _attributes_of_self(statement):
                    found[node.attr].append(node)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                for name in ast.walk(target):
                    if isinstance(name, ast.Name):
                        found[name.id].append(name)
        return dict(found)

    def is_used(self, binding: ast.Name | ast.arg) -> bool:
        name = binding.arg if isinstance(binding, ast.arg) else binding.id
        scope = self.definition_of(binding) or self.scope_of(binding)
        return any(variable_name(node) == name and is_loaded(node) for node in ast.walk(scope))


def _attributes_of_self(method: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.Attribute]:
    this = [each.arg for each in ordered_parameters(method.args)[:1]]
    return [x for x in ast.walk(method) if isinstance(x, ast.Attribute) and variable_name(x.value) in this]
