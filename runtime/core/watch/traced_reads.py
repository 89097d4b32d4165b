"""Detects stale traces: notes the Python state that tracing read, and reports when it changes."""

from __future__ import annotations

import dis
import functools
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import events
from ..grad_mode import grad_mode
from ..record import BlockIdentity, Recorder, Site, here, is_runtime_code, site_of_function
from ..record.sites import site_of_instruction
from ..support.scopes import ThreadModes
from .snapshots import describe, snapshot

_MODES = {"is_training": "training", "is_recording": "taping"}
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks")


@dataclass(slots=True)
class _Read:
    what: str
    name: str
    owner: BlockIdentity | None
    fetch: Callable[[], Any]
    fields: tuple[str, ...]  # the names that the reading code mentions, which bound what it saw of an object
    site: Site | None
    before: object = None
    text: str = ""
    is_counter: bool = False

    def remember(self) -> None:
        value = self.fetch()
        self.before, self.text = snapshot(value, self.fields), describe(value, self.fields)

    def has_changed(self) -> bool:
        return snapshot(self.fetch(), self.fields) != self.before


class ReadScope(ThreadModes):
    """Where this thread notes what the traced code reads."""

    reads: Reads | None = None  # of the block that is being traced, while recording


read_scope = ReadScope()


class Reads:
    """The attributes, globals, modes and hooks that one trace depends on. Each is reported once."""

    edits = 0  # counts assignments to any block, so that a look is due straight after one

    def __init__(self, root: Any) -> None:
        self._root = weakref.ref(root)  # It holds this, in its cache.
        self._identity = root._identity
        self._reads: dict[tuple[int, str], _Read | None] = {}
        self._modes: dict[str, tuple[bool, Site | None]] = {}
        self._inner_blocks: dict[int, Any] = {}
        self._methods: set[object] = set()
        self._draw: Site | None = None
        self._randomness = _host_randomness()
        self._calls = self._edits_seen = 0

    # While tracing

    def block_entered(self, block: Any, method: Any) -> None:
        if block is not self._root():
            self._inner_blocks[id(block)] = block
        if isinstance(method, types.FunctionType) and method not in self._methods:
            self._methods.add(method)
            if not is_runtime_code(method.__code__):
                self._note_globals(method)

    def attribute_read(self, block: Any, name: str, value: object, reader: types.CodeType) -> None:
        key = id(block), name
        if key in self._reads or isinstance(value, types.MethodType) or name.startswith("__"):
            return
        self._reads[key] = None
        held = vars(block)
        is_stored = name in held or not hasattr(type(getattr(type(block), name, None)), "__get__")
        if is_stored and name not in _HOOK_TABLES and "_identity" in held:
            fetch = functools.partial(
                getattr, weakref.proxy(block) if block is self._root() else block, name, None
            )
            site = None if is_runtime_code(reader) else here()
            self._add(key, _Read("attribute", name, held["_identity"], fetch, reader.co_names, site))

    def attribute_written(self, block: Any, name: str, site: Site | None) -> None:
        """`site` is None for our own bookkeeping. A line that reads what it writes is counting."""
        read = self._reads.setdefault((id(block), name), None)
        if read is not None and site is None:
            self._reads[id(block), name] = None
        elif read is not None and site is not None and read.site is not None:
            read.is_counter = read.is_counter or (read.site.file, read.site.line) == (site.file, site.line)

    def mode_read(self, function: str, value: bool) -> None:
        self._modes.setdefault(function, (value, here()))

    def _add(self, key: tuple[int, str], read: _Read) -> None:
        self._reads[key] = read
        read.remember()

    def _note_globals(self, method: types.FunctionType) -> None:
        code, scope = method.__code__, method.__globals__
        cells = dict(zip(code.co_freevars, method.__closure__ or ()))
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname == "LOAD_GLOBAL" and name in scope:
                holder, fetch = scope, functools.partial(scope.get, name)
            elif instruction.opname == "LOAD_DEREF" and name in cells:
                holder, fetch = cells[name], functools.partial(_contents, cells[name])  # type: ignore[assignment]
            else:
                holder = None
            if instruction.opname.startswith("LOAD_") and name == "random":
                self._draw = self._draw or site_of_instruction(code, instruction.offset)
            if holder is not None and (id(holder), name) not in self._reads and not callable(fetch()):
                site = site_of_instruction(code, instruction.offset)
                self._add((id(holder), name), _Read("variable", name, None, fetch, code.co_names, site))

    def finish(self) -> None:
        """What the trace itself changed, such as a lazily built table, is taken as it was left."""
        for read in filter(None, self._reads.values()):
            if read.is_counter and isinstance(read.fetch(), int | float) and read.has_changed():
                read.what = "counter"
            else:
                read.remember()
        if self._randomness == _host_randomness():
            self._draw = None
        self._randomness = None

    # On later calls

    def check(self, recorder: Recorder, retraced: bool = False) -> None:
        """Report what a call of the cached graph ignores, or what a new trace will see that it did not."""
        self._calls += 1
        # Changes made in place give no signal, so they are sampled: a long run must not pay for each call.
        is_due = retraced or self._edits_seen != Reads.edits or self._calls <= 16 or not self._calls % 61
        if not (is_due or self._modes):
            return
        block = recorder.id_of(self._identity)
        for what, name, owner, before, now, read_at, changed_at in self._changes(retraced, is_due):
            if recorder.is_first(("stale", what, name, read_at, changed_at)):
                cite = recorder.cite
                details = cite(owner), before, now, cite(read_at), cite(changed_at), cite(here())
                recorder.emit(events.WentStale(block, what, name, *details, retraced))

    def _changes(self, retraced: bool, is_due: bool) -> Iterator[tuple[Any, ...]]:
        for function, (value, site) in [] if retraced else self._modes.items():
            if getattr(grad_mode, _MODES[function]) != value:
                yield "mode", f"autograd.{function}()", None, str(value), str(not value), site, None
        if not is_due:
            return
        self._edits_seen = Reads.edits
        for key, read in self._reads.items():
            if read and not (retraced and read.what == "counter") and read.has_changed():
                self._reads[key] = None
                changed_at = read.owner.assigned_at.get(read.name) if read.owner else None
                if changed_at is None and read.name == "_children" and read.fetch():
                    changed_at = list(read.fetch().values())[-1]._identity.site
                if changed_at is not _BOOKKEEPING:
                    now = describe(read.fetch(), read.fields)
                    yield read.what, read.name, read.owner, read.text, now, read.site, changed_at
        if not retraced:
            yield from self._silent_hooks()
            if self._draw:
                yield "random", "a random draw", None, "", "", self._draw, None

    def _silent_hooks(self) -> Iterator[tuple[Any, ...]]:
        for block in self._inner_blocks.values():
            for table in _HOOK_TABLES:
                for hook in getattr(block, table).values():
                    site = block._identity.assigned_at.get(id(hook)) or site_of_function(hook)
                    if site is not None:
                        name = table.strip("_s").replace("_", " ")
                        yield "hook", name, block._identity, "", "", None, site


_BOOKKEEPING: Any = "set by the runtime"


def attribute_set(block: Any, name: str, writer: types.CodeType) -> None:
    identity = vars(block).get("_identity")
    if identity is None:
        return
    site = None if is_runtime_code(writer) else here()
    if site is not None:
        Reads.edits += 1
    # Constructors only set first values, and a block is not traced before it is built.
    if writer.co_name != "__init__":
        identity.assigned_at[name] = site or _BOOKKEEPING
        if site and name in block._children:
            identity.assigned_at["_children"] = site
    if read_scope.reads is not None:
        read_scope.reads.attribute_written(block, name, site)


def hook_added(block: Any, hook: Any) -> None:
    Reads.edits += 1
    if isinstance(hook, types.FunctionType | types.MethodType | functools.partial):
        block._identity.assigned_at[id(hook)] = here()  # Lineage keeps identities, so not the hook itself.


def mode_read(function: str, value: bool) -> bool:
    """Call it in a trace, from `autograd.is_training` or `is_recording` itself. Gives `value` back."""
    if read_scope.reads is not None and not is_runtime_code(sys._getframe(2).f_code):
        read_scope.reads.mode_read(function, value)
    return value


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _host_randomness() -> object:
    _, key, position, *_ = np.random.get_state()
    return random.getstate(), key.tobytes(), position  # type: ignore[attr-defined]
