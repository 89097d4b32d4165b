"""Merging a second trace of a model into the first, to add its training branch or a loop over a length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import names
from .conditional_forward import aligned, branched
from .lines import Line, Piece
from .members import Layer, Member, Module, Weight

Pairs = dict[Module, Module]


class _Unlike(Exception):
    pass


def _pairs(own: Module, other: Module) -> Iterator[tuple[Module, Module]]:
    """The modules at the same places. A class may have members that the other lacks."""
    is_alike = (own.owner.family, own.form, own.parameters) == (
        other.owner.family,
        other.form,
        other.parameters,
    )
    if not is_alike or (own.form != "class" and own.members.keys() != other.members.keys()):
        raise _Unlike
    yield own, other
    for key in own.members.keys() & other.members.keys():
        first, second = own.members[key], other.members[key]
        if isinstance(first, Module) and isinstance(second, Module):
            yield from _pairs(first, second)
        elif _identity(first) != _identity(second):
            raise _Unlike


def _identity(member: Member) -> object:
    """Equal for the same layer or array in two traces."""
    if isinstance(member, Layer):
        return member.make, [each.stored.name for each in member.weights.values() if isinstance(each, Weight)]
    if isinstance(member, Weight):
        stored = member.stored
        return member.shape, stored.array.tobytes() if stored.is_constant else None
    return member


def _paired(own: Module, other: Module) -> Pairs | None:
    pairs: Pairs = {}
    try:
        for first, second in _pairs(own, other):
            if pairs.setdefault(first, second) is not second:
                return None
    except _Unlike:
        return None
    return pairs


def _text(module: Module) -> list[str]:
    return [line.text() for line in module.lines]


def add_training_branch(root: Module, training: Module) -> bool | None:
    """Where a module does something else in `training`, it gets both ways.

    Whether any does; None if the two are too unlike to be joined.
    """
    if (pairs := _paired(root, training)) is None:
        return None
    has_branch = any(_text(own) != _text(other) for own, other in pairs.items())
    for own, other in pairs.items():
        for key, member in own.members.items():  # Only training shows that it is a state, and no parameter.
            if isinstance(member, Weight) and isinstance(twin := other.members.get(key), Weight):
                member.stored.role = "buffer" if twin.stored.role == "buffer" else member.stored.role
        own.members |= {key: each for key, each in other.members.items() if key not in own.members}
        if _text(own) != _text(other):
            rows = aligned({True: other.lines, False: own.lines}, Line.text)
            lines = [(frozenset(row), next(iter(row.values()))) for row in rows]
            own.lines = list(branched(lines, frozenset({True, False}), _mode))
    return has_branch


def _mode(modes: frozenset[bool]) -> str:
    return "self.training" if True in modes else "not self.training"


def following_length(root: Module, other: Module) -> dict[Module, list[Line]] | None:
    """New lines in which each size that Python looped over is read from the input, or None.

    `other` was traced at another length. Every number that differs must do so as a checked size does.
    """
    if (pairs := _paired(root, other)) is None:
        return None
    changed = {}
    for own, second in pairs.items():
        if [line.shape for line in own.lines] != [line.shape for line in second.lines]:
            return None
        if own.members.keys() != second.members.keys():
            return None
        if _text(own) != _text(second):
            if (lines := _general_lines(own, second.lines)) is None:
                return None
            changed[own] = lines
    return changed


def _general_lines(module: Module, others: Sequence[Line]) -> list[Line] | None:
    lengths: dict[str, tuple[int, int]] = {}
    words = names.words_in(" ".join([*_text(module), *module.parameters]))
    done: list[tuple[str, Line]] = []
    for line, other in zip(module.lines, others):
        pairs = [(a.value, b.value) for a, b in zip(line.literals, other.literals) if a.text != b.text]
        if line.checked and len(pairs) == 1 and line.literals[-2].value == pairs[0][0]:
            name = names.unused("length", {*words, *lengths})
            lengths[name] = pairs[0]
            done.append((name, Line((f"{name} = ", *line.checked))))
            continue
        pieces: list[Piece] = []
        for piece, twin in zip(line.pieces, other.pieces):
            if not isinstance(piece, str) and not isinstance(twin, str) and piece.text != twin.text:
                if (text := _in_terms_of(lengths, piece.value, twin.value)) is None:
                    return None
                piece = piece.written(text)
            pieces.append(piece)
        done.append(("", Line(tuple(pieces), line.checked)))
    used = names.words_in(" ".join(line.text() for name, line in done if not name))
    return [line for name, line in done if not name or name in used]


def _in_terms_of(lengths: dict[str, tuple[int, int]], own: object, other: object) -> str | None:
    if isinstance(own, tuple) and isinstance(other, tuple) and len(own) == len(other):
        items = [repr(a) if a == b else _in_terms_of(lengths, a, b) for a, b in zip(own, other)]
        return None if None in items else f"({''.join(f'{item}, ' for item in items)})"
    if type(own) is not int or type(other) is not int:
        return None
    for name, (first, second) in lengths.items():
        step, rest = divmod(other - own, second - first)
        if not rest:
            offset = own - step * first
            return (name if step == 1 else f"{step} * {name}") + f" {'+-'[offset < 0]} {abs(offset)}" * bool(
                offset
            )
    return None
