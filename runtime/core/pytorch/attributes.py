"""Placing each layer and weight in its module, under the attribute name that the block gave it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from . import names
from .code import Literal, Local, Part, Placeholder
from .members import Layer, Member, Module, Weight
from .outline import Owner
from .statements import Statement, walk

Path = tuple[str, ...]


def _routes(owner: Owner) -> dict[object, list[tuple[str, Owner]]]:
    """The shortest way to each block and array below `owner`, as (key, the block that has it)."""
    routes: dict[object, list[tuple[str, Owner]]] = {owner: []}
    queue = [owner]
    for each in queue:
        for key, value in each.arrays.items():
            routes.setdefault(value, [*routes[each], (key, each)])
        for key, child in each.children.items():
            if child not in routes:
                routes[child] = [*routes[each], (key, each)]
                queue.append(child)
    return routes


def spelled(module: Module, path: Path) -> list[Part]:
    """`self.stages[0].conv`."""
    parts: list[Part] = ["self"]
    holder: Member | None = module
    for key in path:
        if isinstance(holder, Module) and holder.form != "class":
            parts += ["[", Literal(int(key), "index"), "]"]
        else:
            parts[-1] = f"{parts[-1]}.{key}"
        holder = holder.members[key] if isinstance(holder, Module) else None
    return parts


class Attributes:
    """Assigns the layers and weights of one new module to its attributes.

    Its members are finished, except for the containers that are made on the way.
    """

    def __init__(self, module: Module, interned: Callable[[Module], Module]) -> None:
        self._module, self._interned = module, interned
        self._routes = _routes(module.owner)
        self._unfinished = {module}

    def resolved(self, statements: Sequence[Statement]) -> list[Statement]:
        """`statements`, with each member spelled as an attribute."""
        used = dict.fromkeys(x for each in walk(statements) for x in each.own_parts if isinstance(x, Member))
        for member in sorted(used, key=lambda each: (isinstance(each, Weight), len(self._route(each) or ()))):
            self._attach(member)
        self._finish(self._module, list(used))
        paths = sorted(self._module.walk(), key=lambda pair: -len(pair[0]))
        return self._spelled_out(statements, {member: path for path, member in paths})

    def _route(self, member: Member) -> list[tuple[str, Owner]] | None:
        return self._routes.get(member.stored.value if isinstance(member, Weight) else member.owner)

    def _attach(self, member: Member) -> None:
        route = self._route(member)
        is_own = route is not None and len(route) == 1
        if not is_own and any(each == member for _, each in self._module.walk()):
            return
        holder: Module | None = self._module if route else None
        for (key, _), (_, owner) in zip(route or (), (route or [])[1:]):
            holder = holder and self._container(holder, key, owner)
        if holder and route and self._takes(holder, member):
            holder.members[names.unused(self._key(holder, route[-1][0]), holder.members)] = member
        else:  # It is held elsewhere, or nowhere. If it is also in another place, the two are tied later.
            name = names.attribute("_".join(key for key, _ in route) if route else self._label(member))
            self._module.members[names.unused(name, self._module.members)] = member

    def _takes(self, holder: Module, member: Member) -> bool:
        return holder.form == "class" or (holder in self._unfinished and not isinstance(member, Weight))

    def _container(self, holder: Module, key: str, owner: Owner) -> Module | None:
        key = self._key(holder, key)
        if holder.form != "class" and holder not in self._unfinished:
            return None
        if key not in holder.members:
            holder.members[key] = made = Module(owner, "list" if owner.kind == "sequence" else "class")
            self._unfinished.add(made)
        found = holder.members[key]
        return found if isinstance(found, Module) and found.owner is owner else None

    @staticmethod
    def _key(holder: Module, key: str) -> str:
        """A list's keys sort as its block's children do, until it is finished."""
        children = list(holder.owner.children)
        return (
            f"{children.index(key):09d}"
            if holder.form == "list" and key in children
            else names.attribute(key)
        )

    def _label(self, member: Member) -> str:
        if isinstance(member, Weight):
            return "constant" if member.stored.is_constant else member.stored.name
        if isinstance(member, Layer) and member.owner is None:
            return member.label
        if isinstance(member, Layer) and member.owner is self._module.owner:
            routes = (self._route(each) for each in member.weights.values() if isinstance(each, Weight))
            stem = next((route[-1][0].rpartition("_")[0] for route in routes if route), "")
            return stem or names.snake_case(member.make.callee.removeprefix("nn."))
        assert member.owner
        return names.snake_case(member.owner.class_name)

    def _finish(self, module: Module, order: list[Member]) -> None:
        for key, member in module.members.items():
            if isinstance(member, Module) and member in self._unfinished:
                self._finish(member, order)
                module.members[key] = self._interned(member)
        if module.form == "list":
            module.members = {str(at): module.members[key] for at, key in enumerate(sorted(module.members))}
        else:
            declared = [*map(names.attribute, (*module.owner.arrays, *module.owner.children))]
            ranks = {key: at for at, key in enumerate(declared)} if module.owner.kind != "recovered" else {}
            first_use = functools.partial(_first_use, {member: at for at, member in enumerate(order)})
            module.members = dict(
                sorted(
                    module.members.items(),
                    key=lambda pair: (ranks.get(pair[0], len(ranks)), first_use(pair[1])),
                )
            )

    def _spelled_out(self, statements: Iterable[Statement], paths: dict[Member, Path]) -> list[Statement]:
        done: list[Statement] = []
        for statement in statements:
            body, orelse = (self._spelled_out(each, paths) for each in (statement.body, statement.orelse))
            statement.body, statement.orelse = [], []
            statement = statement.mapped(functools.partial(self._parts, paths, statement, done))
            statement.body, statement.orelse = body, orelse
            done.append(statement)
        return done

    def _parts(
        self, paths: dict[Member, Path], user: Statement, done: list[Statement], part: Part
    ) -> list[Part]:
        """An item of a container is taken by a statement of its own, which a loop can take over."""
        if not isinstance(part, Placeholder) or not isinstance(part, Member):
            return [part]
        path = paths[part]
        holders = list(self._holders(path))
        places = [at for at, each in enumerate(holders) if isinstance(each, Module) and each.form != "class"]
        if not places:
            return spelled(self._module, path)
        at, item = places[-1], Local(is_tensor=False)
        container = holders[at]
        assert isinstance(container, Module)
        facts = {"site": user.site, "index": int(path[at]), "length": len(container.members)}
        done.append(Statement("item", (item,), tuple(spelled(self._module, path[:at])), user.call, **facts))  # type: ignore[arg-type]
        return [item, *(f".{key}" for key in path[at + 1 :])]

    def _holders(self, path: Path) -> Iterable[Member]:
        holder: Member = self._module
        for key in path:
            yield holder
            holder = holder.members[key] if isinstance(holder, Module) else holder


def _first_use(order: dict[Member, int], member: Member) -> int:
    inner = [each for _, each in member.walk()] if isinstance(member, Module) and member not in order else []
    return min(order.get(each, len(order)) for each in (member, *inner))
