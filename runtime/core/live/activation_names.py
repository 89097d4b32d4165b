"""Finding kept activations by name: for the array browser, the prompt and watches."""

from __future__ import annotations

import difflib
import linecache
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..eager.tensor import Tensor
from ..record import Recorder
from ..record.subjects import Member
from ..support.byte_counts import bytes_text
from ..watch.arrays import Found, has_base
from . import activation_store
from .activation_store import Held, Owner, Track
from .activations import Activations
from .conditions import NoValueYet
from .frames import running_frames

NOT_COMPUTED = (
    "The cached graph did not compute it: nothing there uses it, a backend left it out, or it is a constant."
)


class Name(NamedTuple):
    """The parsed name of an activation.

    `path#call.outputN`. Calls count from 1, and outputs from 0.
    """

    path: str
    call: int | None
    output: int | None

    @classmethod
    def parse(cls, text: str) -> Name:
        match = re.fullmatch(r"(.*?)(?:#([0-9]+))?(?:\.output([0-9]+))?", text.strip(), re.DOTALL)
        assert match is not None
        return cls(match[1], *(None if each is None else int(each) for each in match.groups()[1:]))

    def on_node(self, track: Track) -> Name | None:
        """Itself, with the output that it names, if it is a name of that node."""
        if self.path in track.output_names:
            return self._replace(output=track.output_names.index(self.path))
        return self if self.path == track.name else None


def trouble_with(held: Held | None) -> str:
    if held is None:
        return NOT_COMPUTED
    budget = bytes_text(activation_store.BUDGET_BYTES)
    return f"It was not kept: past {budget} of activations, only those with a :watch are." * (
        held.data is None
    )


# Blocks and parameters


def members_named(activations: Activations, path: str) -> list[Any]:
    """By a path from a variable or from below an outermost block, or by MXNet's name. No user code runs."""
    head, *rest = keys = re.findall(r"""[^.\[\]'"]+""", path) or [""]
    scopes = [vars(sys.modules["__main__"]), *(frame.f_locals for frame in reversed(running_frames()))]
    held = [each[head] for each in scopes if _is_member(each.get(head))]
    # A function's argument may bear the name of another model.
    named = [each for each in held if _is_called(each._identity, head)]
    if named and (found := _below(named[0], rest)):
        return found
    found = []
    for owner in list(activations.owners.values()):
        if owner.identity is None or (block := owner.subject()) is None:
            continue
        root, own = owner.identity.path()
        for wanted in [keys, rest] if not named and _is_called(root, head) else [keys]:
            found += _below(block, wanted[len(own) :]) if wanted[: len(own)] == own else []
        members = [block, *vars(block)["_reg_params"].values()]
        found += [each for each in members if each._identity.name == path]
    return list({id(each): each for each in found}.values()) or (_below(held[0], rest) if held else [])


def _is_member(value: object) -> bool:
    return has_base(type(value), "Block") or has_base(type(value), "Parameter")


def _is_called(root: Member, name: str) -> bool:
    """The views call a model what it was assigned to when it was made, or else what MXNet does."""
    site, target = root.site, re.compile(rf"[^=(]*\b{re.escape(name)}\b[^=(]*=")
    while site is not None and not target.match(linecache.getline(site.file, site.line)):
        site = site.caller
    return site is not None or name == root.name


def _below(holder: Any, keys: Sequence[str]) -> list[Any]:
    for key in keys:
        named: dict[str, Any] = {}
        if has_base(type(holder), "Block"):
            named = vars(holder) | vars(holder)["_reg_params"] | vars(holder)["_children"]
            holder = list(vars(holder)["_children"].values())
        elif type(holder) is dict:
            named = {str(name): each for name, each in holder.items()}
        if type(holder) in (list, tuple):
            named = {str(n - end): x for end in (0, len(holder)) for n, x in enumerate(holder)} | named
        holder = named.get(key)
    return [holder] if _is_member(holder) else []


# Nodes


def nodes_of(activations: Activations) -> list[tuple[Owner, Track]]:
    """Of those that share a name, the one that ran last is first. One Symbol bound twice counts once."""
    named: dict[str, list[tuple[Owner, Track]]] = {}
    for owner in list(activations.owners.values()):
        for track in list(owner.nodes.values()):
            named.setdefault(track.name, []).append((owner, track))
    found: dict[object, tuple[Owner, Track]] = {}
    for name, same in named.items():
        for owner, track in sorted(same, key=lambda each: -each[1].serial):
            found.setdefault((name, owner.identity or track.site), (owner, track))
    return list(found.values())


# For the prompt


def activation_function(
    activations: Activations, recorder: Recorder, wrap: Callable[[Tensor], object]
) -> Callable[..., object]:
    def copy_of(held: Held | None, what: str) -> object:
        if held is None or held.data is None:
            raise LookupError(f"{what}: {trouble_with(held)}")
        if held.caveat:
            print(f"{what}: {held.caveat}", file=sys.stderr)
        return wrap(Tensor.from_host(held.data, held.device))

    def activation(what: Any, call: int | None = None) -> object:
        """A copy of the latest output of a block, or of a block or node by name; a list if it has several.

        `call` counts a pass's calls from 1. By default it is the last.
        """
        track, name = _track_of(activations, what, recorder.clock.step > 1)
        calls, call = track.in_order(), name.call if call is None else call
        if not calls:
            raise NoValueYet(f"{name.path} has given no array yet")
        first, last = track.dropped + 1, track.dropped + len(calls)
        if call is not None and not first <= call <= last:
            raise LookupError(f"{name.path} has calls {first} to {last} in its latest pass, and no {call}")
        outputs = calls[-1 if call is None else call - first]
        if name.output is None and len(outputs) > 1:
            return [each and copy_of(each, name.path) for each in outputs]
        if (index := name.output or 0) >= len(outputs):
            raise LookupError(f"{name.path} has no output {index}: it has {len(outputs)}, counting from 0")
        return copy_of(outputs[index], name.path)

    return activation


def _track_of(activations: Activations, what: Any, has_trained: bool) -> tuple[Track, Name]:
    if has_base(type(what), "Block"):
        return activations.owner_of(what).returned, Name(what._identity.name, None, None)
    if not isinstance(what, str):
        raise TypeError(f"activation takes a block or a name, not a {type(what).__name__}")
    name, nodes = Name.parse(what), nodes_of(activations)
    blocks = [each for each in members_named(activations, name.path) if has_base(type(each), "Block")]
    if len(blocks) > 1:
        raise LookupError(f"{len(blocks)} blocks are named {name.path!r}; pass the block itself")
    if blocks:
        return activations.owner_of(blocks[0]).returned, name
    for _, track in nodes:
        if exact := name.on_node(track):
            return track, exact
    near = difflib.get_close_matches(name.path, [track.name for _, track in nodes], 1)
    problem = f"no block or node named {name.path!r} has run" + (f"; is it {near[0]!r}?" if near else "")
    raise LookupError(problem) if has_trained else NoValueYet(problem)


# For the browser


def listed(activations: Activations, recorder: Recorder) -> list[Found]:
    """Each output of each call. Blocks that the log knows come first, and then nodes."""

    def cited(owner: Owner) -> list[int]:
        return [recorder.id_of(owner.identity)] if owner.identity and recorder.knows(owner.identity) else []

    found: list[Found] = []
    for owner in list(activations.owners.values()):
        if owner.identity and (ids := cited(owner)):
            found += _entries("block", owner.identity.name, owner.returned, ids)
    for owner, track in nodes_of(activations):
        found += _entries("node", track.name, track, cited(owner))
    return found


def _entries(kind: str, name: str, track: Track, ids: list[int]) -> Iterator[Found]:
    calls = track.in_order()
    shared = {"step": track.step, "is_training": track.is_training, "calls": track.dropped + len(calls)}
    for call, outputs in enumerate(calls, track.dropped + 1):
        for index, held in enumerate(outputs):
            facts: dict[str, object] = shared | {"call": call, "output": index, "outputs": len(outputs)}
            facts |= {"trouble": trouble_with(held), "caveat": held.caveat if held else ""}
            facts |= {"alias": "".join(track.output_names[index : index + 1])}
            yield Found(kind, name, held, ids, facts)
