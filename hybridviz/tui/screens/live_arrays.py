"""The arrays of the paused script, under the names that the log has for them."""

from __future__ import annotations

import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from ...errors import InputError
from ...replay import Block, Call, Node, Param
from ...replay.names import spellings
from ...session.live import LiveScript
from ..state.moment import Moment, moment_of_pause
from .array_source import Array, ArrayView, Fail, Index, Take

if TYPE_CHECKING:
    import numpy as np

_NOT_RUN = "It has given no array: it has not run yet, its model is gone, or no cached graph needs it."


class Facts(TypedDict):
    """An activation's metadata: which output of which call it is, and why it may be missing."""

    call: int
    calls: int
    output: int
    outputs: int
    step: int
    is_training: bool
    alias: str
    caveat: str
    trouble: str


Listed = tuple[str, str, list[int], list[int], Facts]  # kind, name, shape, ids in the log, and facts


class LiveArrays:
    """The ArraySource of a paused script. It opens on `selected`'s output, unless paused at that op."""

    title, view_title = "Live arrays", "Its values"

    def __init__(self, live: LiveScript, moment: Moment, selected: Call | Node | None = None) -> None:
        self._live, self._moment, self._log = live, moment, moment.log
        subject = moment.subject
        self._selected = selected or (subject if isinstance(subject, Param) else subject and subject.node)
        self._troubles: dict[int, str] = {}
        self._containers: dict[int, Block] = {}

    def arrays(self, take: Take[list[Array]], fail: Fail) -> None:
        self._ask(lambda answer: take(self._named(answer["arrays"])), fail, do="list")

    def look(self, array: Array, index: Index, take: Take[ArrayView], fail: Fail) -> None:
        self._ask_of(array, index, take, fail, do="look")

    def fetch(self, array: Array, index: Index, take: Take[np.ndarray], fail: Fail) -> None:
        import numpy as np

        folder = tempfile.TemporaryDirectory(prefix="hybridviz-")  # The pipe is too narrow for a large array.
        file = Path(folder.name, "array.npy")

        def loaded(_: object) -> None:
            with folder:
                data = np.load(file)
            take(data)

        def failed(problem: str) -> None:
            folder.cleanup()
            fail(problem)

        self._ask_of(array, index, loaded, failed, do="fetch", file=str(file))

    def _ask_of(
        self, array: Array, index: Index, take: Take[ArrayView], fail: Fail, **question: object
    ) -> None:
        if array.number in self._containers and len(index) == 1 and type(index[0]) is int:
            fail(f"{array.name} has no child {index[0]}. To index its output, write [{index[0]}, ...].")
        elif trouble := self._troubles.get(array.number):
            fail(f"{array.name}: {trouble}")
        else:
            self._ask(take, fail, array=array.number, index=index, **question)

    def _ask(self, take: Take[Any], fail: Fail, **question: object) -> None:
        try:
            self._live.ask(lambda said: fail(said["error"]) if "error" in said else take(said), **question)
        except InputError as error:
            fail(str(error))

    # Naming

    def _named(self, listed: list[Listed]) -> list[Array]:
        moment, pause, arrays = self._moment, self._live.pause, []
        if any(kind == "op" for kind, *_ in listed) and pause and not isinstance(self._selected, Call):
            is_moved = self._selected is not moment_of_pause(moment.index, pause).node
            self._selected = self._selected if is_moved else None
        self._titles, self._turn, silent = (
            self._titles_of_ops(),
            self._turn_selected(),
            dict(self._log.blocks),
        )
        for number, (kind, name, shape, ids, facts) in enumerate(listed):
            if kind == "block" and (block := self._log.blocks.get(ids[0])):
                silent.pop(block.id, None)
                arrays.append(self._of_block(number, block, shape, facts))
            elif kind == "node":
                arrays.append(self._of_node(number, name, shape, ids, facts))
            elif kind == "parameter" and ids and (param := self._log.params.get(ids[0])):
                grad = ".grad" * name.endswith(".grad")
                aliases = [each + grad for each in sorted({param.short_path, *spellings(param)})]
                arrays.append(Array(number, kind, param.path + grad, shape, aliases, param is self._selected))
            elif kind != "block":
                arrays.append(Array(number, kind, name, shape))
        # These are listed so that `body[2]` is never taken for a row of `body`.
        for number, block in enumerate(silent.values(), len(listed)):
            is_selected = isinstance(self._selected, Call) and self._selected.block is block
            arrays.append(self._absent(number, "block", block.path, _names_of(block), is_selected))
        if isinstance(node := self._selected, Node) and not any(each.is_current for each in arrays):
            arrays += [self._absent(-1, "node", node.name, [], True)] * (not node.role)
        return arrays

    def _absent(self, number: int, kind: str, name: str, aliases: list[str], is_current: bool) -> Array:
        self._troubles[number] = _NOT_RUN
        return Array(number, kind, name, (), aliases, is_current)

    def _of_block(self, number: int, block: Block, shape: list[int], facts: Facts) -> Array:
        if any(each.key.isdigit() for each in block.members):
            self._containers[number] = block
        is_selected = isinstance(self._selected, Call) and self._selected.block is block
        return self._activation(number, "block", _names_of(block), shape, facts, is_selected)

    def _of_node(self, number: int, name: str, shape: list[int], ids: list[int], facts: Facts) -> Array:
        node, owner = self._selected, self._log.blocks.get(ids[0]) if ids else None
        is_selected = isinstance(node, Node) and node.name == name and owner in _owners_of(node)
        names = [name, *self._titles.get(name, ())]
        array = self._activation(number, "node", names, shape, facts, is_selected)
        is_last = facts["call"] == facts["calls"] and facts["alias"]
        return array._replace(aliases=[*array.aliases, facts["alias"]]) if is_last else array

    def _activation(
        self, number: int, kind: str, names: list[str], shape: list[int], facts: Facts, is_selected: bool
    ) -> Array:
        """A bare name is the first output of the last call."""
        call, calls, output, step = facts["call"], facts["calls"], facts["output"], facts["step"]
        by_call, by_output = [f"#{call}", *[""] * (call == calls)], [f".output{output}", *[""] * (not output)]
        title = names[0] + by_call[0] * (calls > 1) + by_output[0] * (facts["outputs"] > 1)
        aliases = [name + first + second for name in names for first in by_call for second in by_output]
        when = f"From {self._log.history.when(step)}," if step else "Computed"
        said = f"{when} in {'training' if facts['is_training'] else 'predict'} mode"
        notes = [(said + f", call {call} of {calls}" * (calls > 1) + ".", "dim")]
        notes += [(facts["caveat"], "warning")] * bool(facts["caveat"])
        self._troubles[number] = facts["trouble"]
        turn, turns = self._turn
        is_current = is_selected and not output and call == (turn if turns == calls else calls)
        faults = [("not kept", "warning")] * bool(facts["trouble"])
        return Array(number, kind, title, shape, aliases, is_current, faults, notes)

    def _turn_selected(self) -> tuple[int, int]:
        """Which call of how many it is, in its graph."""
        graph, chosen = self._moment.graph, self._selected
        nodes = list(graph.nodes.values()) if graph else []
        same: list[Node | Call] = [x for x in nodes if isinstance(chosen, Node) and x.name == chosen.name]
        if isinstance(chosen, Call):
            calls = dict.fromkeys(call for node in nodes if node.call for call in node.call.outwards())
            same = [each for each in calls if each.block is chosen.block]
        return (same.index(chosen) + 1, len(same)) if chosen and chosen in same else (0, 0)

    def _titles_of_ops(self) -> dict[str, list[str]]:
        """By a node's name, the op's as Graph shows it, if that is its alone."""
        ops = {x.name: x.title for x in self._moment.graph.ops if not x.layer} if self._moment.graph else {}
        counts = Counter(ops.values())
        return {name: [title] for name, title in ops.items() if counts[title] == 1}


def _owners_of(node: Node) -> list[Block | None]:
    return [node.block, node.graph.call.block if node.graph.call else None]


def _names_of(block: Block) -> list[str]:
    names = [block.path, *sorted({block.short_path, *spellings(block)})]
    if block.parent and block.key.isdigit():
        count = sum(each.key.isdigit() for each in block.parent.members)
        names += [
            f"{each}[{int(block.key) - count}]" for each in (block.parent.path, block.parent.short_path)
        ]
    return names
