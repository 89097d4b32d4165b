"""Naming the variables of one method, which turns its statements into lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from . import names
from .code import DEVICE_PLACE, Literal, Local, Part
from .lines import Line, Piece, block
from .statements import Statement, walk
from .user_names import Hints

MAX_BORROWED = 24  # characters of an attribute whose result is named after it


def named_lines(
    statements: Sequence[Statement], parameters: Sequence[Local], hints: Hints, taken: Iterable[str] = ()
) -> tuple[tuple[str, ...], list[Line]]:
    """The names of `parameters`, and the lines. No variable gets a name that is `taken`."""
    namer = _Namer(statements, parameters, hints, set(taken))
    return tuple(namer.names[each] for each in parameters), list(namer.lines(statements, depth=0))


def _last_uses(statements: Sequence[Statement], parameters: Sequence[Local]) -> dict[Local, float]:
    """What a loop takes from before it is needed up to its end."""
    order = list(walk(statements))
    born, last = dict.fromkeys(parameters, -1), dict[Local, float]()
    for at, statement in enumerate(order):
        for local in (*statement.reads, *statement.targets):
            born.setdefault(local, at)
            last[local] = at
    for at, loop in enumerate(order):
        if loop.form in ("for", "while"):
            inner = list(walk([loop]))
            for local in (x for each in inner for x in (*each.reads, *each.targets) if born[x] <= at):
                last[local] = max(last[local], at + len(inner) - 0.5)
    return last


class _Namer:
    def __init__(
        self, statements: Sequence[Statement], parameters: Sequence[Local], hints: Hints, taken: set[str]
    ) -> None:
        self._hints, self._taken, self._at = hints, taken, -1
        self._last = _last_uses(statements, parameters)
        self._read = {local for each in walk(statements) for local in each.reads}
        self._written = {local for each in walk(statements) for local in each.targets}
        self._rewritten = {
            x for each in statements if each.is_compound for s in walk([each]) for x in s.targets
        }
        self._holders: dict[str, Local] = {}
        self.names: dict[Local, str] = {}
        for local in parameters:
            self._give(local, names.unused(hints.of(local) or "x", {*self._holders, *taken}))
        self._anchor = next((self.names[each] for each in parameters if each.is_tensor), None)

    def _give(self, local: Local, name: str) -> None:
        self.names[local], self._holders[name] = name, local

    def _is_free(self, name: str, local: Local, statement: Statement) -> bool:
        holder = self._holders.get(name)
        if name in self._taken or (name == self._anchor and not local.is_tensor):
            return False
        if holder is None:
            return True
        last = self._last.get(holder, -1) + (statement.form == "for")  # A header still needs its operands.
        return holder not in statement.targets and last <= self._at

    def _choices(self, local: Local, statement: Statement) -> Iterator[str]:
        """A value with no name of its own takes over that of an operand, if that still fits it."""
        hint, operands = self._hints.of(local), [x for x in statement.reads if x.is_tensor == local.is_tensor]
        if len(statement.parts) == 1 and operands:  # A copy is no statement at all if it keeps the name.
            yield self.names[operands[0]]
        if hint:
            yield hint
        if local.is_tensor and statement.form != "for" and not local.hint:
            is_alone = len(statement.targets) == 1
            for at, each in enumerate(operands):
                is_vague = not self._hints.of(each) or self.names[each] == "x"
                if each.example == local.example and not is_alone or (is_alone and not at and is_vague):
                    yield self.names[each]
            yield "x"
        stem = hint if hint and (len(hint) > 1 or local.hint) else _stem(statement)
        yield from names.numbered(stem)

    def _made_way(self, local: Local, statement: Statement) -> Iterator[Line]:
        """Where the user kept a value under another name before reusing its own, so does the source."""
        hint = self._hints.of(local)
        holder, alias = self._holders.get(hint), self._hints.aliases.get(hint)
        if not (holder and alias) or holder in (*self._rewritten, *statement.targets) or alias in self._taken:
            return
        other = self._holders.get(alias)
        is_free = (other is None or self._last.get(other, -1) < self._at) and alias != self._anchor
        if is_free and self._last.get(holder, -1) > self._at:
            yield Line((f"{alias} = {hint}",))
            del self._holders[hint]
            self._give(holder, alias)

    def _target(self, local: Local, statement: Statement) -> str:
        if local not in self._read:
            return "_"
        if local not in self.names:
            self._give(
                local, next(x for x in self._choices(local, statement) if self._is_free(x, local, statement))
            )
        return self.names[local]

    def _piece(self, part: Part) -> Piece:
        if part is DEVICE_PLACE:
            return f"{self._anchor}.device" if self._anchor else "None"
        assert isinstance(part, Local | str | Literal), part
        return self.names[part] if isinstance(part, Local) else part

    def lines(self, statements: Sequence[Statement], depth: int) -> Iterator[Line]:
        for statement in statements:
            self._at += 1
            value = tuple(map(self._piece, statement.parts))
            for local in statement.targets if not depth and not statement.is_compound else ():
                yield from self._made_way(local, statement) if local not in self.names else ()
            targets = ", ".join([self._target(each, statement) for each in statement.targets])
            if statement.is_compound:
                header = f"for {targets} in " if statement.form == "for" else f"{statement.form} "
                pieces = block((header, *value), self.lines(statement.body, depth + 1))
                orelse = list(self.lines(statement.orelse, depth + 1))
                yield Line((*pieces, *(block(["\nelse"], orelse) if orelse else ())))
            elif statement.form == "check":
                yield _check(statement, value)
            elif statement.form in ("effect", "return"):
                yield Line(("return " * (statement.form == "return"), *value))
            elif value != (targets,):
                yield Line((f"({targets},) = " if statement.form == "unpack" else f"{targets} = ", *value))


def _stem(statement: Statement) -> str:
    """The attribute that it calls, or else a plain word."""
    match statement.parts:
        case (str(called), "(", *_) if (
            called.startswith("self.") and len(called) < MAX_BORROWED and not called.endswith("s")
        ):
            return names.variable(called.rpartition(".")[2], "out")
    return "out"


def _check(statement: Statement, failed: tuple[Piece, ...]) -> Line:
    where = f", at {statement.site}" if statement.site else ""
    message = statement.message or f"the model took another course for such sizes{where}"
    refusal = Line(("raise ValueError(", Literal(message, "message"), ")"))
    size = failed[1:-3] if failed[-3:-2] == (" != ",) else ()
    return Line(block(("if ", *failed), [refusal]), size)
