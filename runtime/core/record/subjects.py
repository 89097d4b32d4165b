"""The identities of blocks, parameters and calls, which events cite and which hold no arrays.

These records are kept with or without a recorder, so one that starts late can still describe them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import events
from ..support.scopes import ThreadModes
from .recorder import Recorder, current, on_fork
from .sites import Site, here, here_and_callers

OpenShape = tuple[int | None, ...]


@dataclass(eq=False, kw_only=True)
class Member:
    """A block or a parameter, with its place in the tree of blocks."""

    name: str
    site: Site | None
    parent: BlockIdentity | None = None
    key: str = ""

    def describe(self, id: int, recorder: Recorder) -> None:
        raise NotImplementedError

    def attach(self, parent: BlockIdentity, key: str) -> None:
        """A shared member keeps the path that it got first."""
        if self.parent is not None:
            return
        if recorder := current():
            recorder.emit(events.Attached(recorder.id_of(self), recorder.id_of(parent), key))
        self.parent, self.key = parent, key

    def path(self) -> tuple[Member, list[str]]:
        """The outermost block around it, and the keys that lead from there to it."""
        keys, inner = list[str](), self
        while inner.parent is not None:
            keys, inner = [inner.key, *keys], inner.parent
        return inner, keys

    def _describe_parent(self, id: int, recorder: Recorder) -> None:
        if self.parent is not None:
            recorder.emit(events.Attached(id, recorder.id_of(self.parent), self.key))


@dataclass(eq=False, kw_only=True)
class BlockIdentity(Member):
    """A block as the log describes it: its name, class and source line."""

    cls: str
    style: str
    bases: tuple[str, ...]
    method: Site | None
    surveyed_by: int = 0  # the number of the last recorder that saw it called
    last_call: Any = None  # (a recorder's number, a signature that it is done with), and its id there
    # Where each attribute was last assigned, and each hook registered.
    assigned_at: dict[str | int, Site | None] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"surveyed_by": 0, "last_call": None, "assigned_at": {}}

    def describe(self, id: int, recorder: Recorder) -> None:
        sites = recorder.cite(self.site), recorder.cite(self.method)
        recorder.emit(events.BlockDeclared(id, self.cls, self.name, self.style, list(self.bases), *sites))
        self._describe_parent(id, recorder)


@dataclass(eq=False, kw_only=True)
class ParamIdentity(Member):
    """A parameter as the log describes it: its name, shape and state."""

    shape: OpenShape | None
    dtype: str | None
    state: str = "declared"
    shape_site: Site | None = None  # the line that completed the shape

    def describe(self, id: int, recorder: Recorder) -> None:
        site = recorder.cite(self.site)
        recorder.emit(events.ParamDeclared(id, self.name, self._sizes(), self.dtype, self.state, site))
        self._describe_parent(id, recorder)

    def learn(self, shape: OpenShape, because: list[int | None] | None = None) -> None:
        """Take a more complete shape, one axis at a time; `because` holds a solver step per axis."""
        recorder, known = current(), list(self.shape or [None] * len(shape))
        for axis, size in enumerate(shape):
            if size != known[axis]:
                known[axis], self.shape_site = size, here()
                if recorder:
                    step, site = because[axis] if because else None, recorder.cite(self.shape_site)
                    recorder.emit(events.ParamLearned(recorder.id_of(self), axis, known, step, site))
        self.shape = shape

    def change(self, state: str, source: str | None = None) -> None:
        if recorder := current():
            id, site = recorder.id_of(self), recorder.cite(here())
            if recorder.is_first((id, self.state, state, self.dtype, source, site)):
                recorder.emit(events.ParamChanged(id, state, self._sizes(), self.dtype, source, site))
        self.state = state

    def _sizes(self) -> list[int | None] | None:
        return None if self.shape is None else list(self.shape)


@dataclass(eq=False)
class Frame:
    """One call of a block. It reaches the log only when something recorded happens inside it."""

    block: BlockIdentity
    parent: Frame | None
    site: Site | None
    passed: str | None
    received: str | None
    is_open: bool = True
    is_logged: bool = False
    traced: Any = None  # the TracedCall, if it was made inside a trace

    def describe(self, id: int, recorder: Recorder) -> None:
        self.is_logged = True
        cited = recorder.cite(self.parent), recorder.id_of(self.block), recorder.cite(self.site)
        stack = recorder.cite(self._stack()) if self.parent is None else None
        recorder.emit(events.BlockEntered(id, *cited, self.passed, self.received, stack))

    @property
    def layer_site(self) -> Site | None:
        return self.block.site

    def _stack(self) -> Site | None:
        """`site` with its callers, which are still on the stack."""
        found, at = here_and_callers() if self.is_open else None, self.site
        while found and at and (found.file, found.line, found.column) != (at.file, at.line, at.column):
            found = found.caller
        return found

    def close(self, failed: bool) -> None:
        self.is_open = False
        if self.is_logged and (recorder := current()) and recorder.knows(self):
            recorder.emit(events.BlockLeft(recorder.id_of(self), failed))


class CallStack(ThreadModes):
    """The block calls that are open in this thread."""

    frame: Frame | None = None  # the innermost block call
    depth = 0  # how many block calls are open

    @property
    def block(self) -> BlockIdentity | None:
        return self.frame.block if self.frame else None


call_stack = CallStack()
on_fork.append(lambda: vars(call_stack).update(frame=None))
