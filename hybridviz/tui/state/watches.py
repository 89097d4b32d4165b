"""Watches: the blocks, nodes and parameters whose statistics the script records at each step."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...errors import InputError
from ...replay import Log, Node, find
from ...replay.log import WATCHED_MEASURES


class Watches:
    """The watched names: under each label as it was typed, the name that the process is given."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = {each.strip(): each.strip() for each in names}
        self._told: set[str] = set()

    def add(self, label: str, log: Log, can_grow: bool) -> bool:
        """False if the name is still to come, which it may be until training has begun."""
        try:
            self.names[label] = _full_name(label, log)
        except InputError:
            if log.history.last_step > 1 or not can_grow:
                raise
            self.names[label] = label
            return False
        self._told |= set() if can_grow else {label}
        return True

    def remove(self, label: str) -> list[str]:
        """With no label, all."""
        if not (gone := [each for each in self.names if label in ("", each)]):
            raise InputError(f"{label} is not watched" if label else "nothing is watched")
        self.names = {key: name for key, name in self.names.items() if key not in gone}
        return gone

    def without_values(self, log: Log) -> list[str]:
        return [each for each in self.names if f"{each} {WATCHED_MEASURES[0]}" not in log.history.watched]

    def news(self, log: Log, is_over: bool) -> str:
        """Which watches have turned out to give nothing. Each is told once."""
        said = []
        for label in self.without_values(log) if is_over or log.history.last_step > 1 else ():
            if label not in self._told and (reason := _why_empty(label, log, is_over)):
                said.append(f"The watch on {label} has no values: {reason}")
                self._told.add(label)
        return " ".join(said)


def _why_empty(label: str, log: Log, is_over: bool) -> str:
    try:
        _full_name(label, log)
    except InputError as error:
        return str(error)
    return "it gave no such array in a training step that was measured." * is_over


def _full_name(text: str, log: Log) -> str:
    match = re.fullmatch(r"(.*?)((?:#[0-9]+)?(?:\.output[0-9]+)?)", text, re.DOTALL)
    assert match is not None
    name, rest = match.groups()
    if last := re.fullmatch(r"(.+)\[(-[0-9]{1,9})\]", name):
        children = [each for each in getattr(find(log, last[1]), "members", ()) if each.key.isdigit()]
        name = children[int(last[2])].path if -len(children) <= int(last[2]) < 0 else name
    if (output := re.fullmatch(r"(.+)_output([0-9]+)", name)) and not rest:
        name, rest = output[1], f".output{output[2]}"
    found = find(log, name)
    return (found.name if isinstance(found, Node) else found.path) + rest
