"""What was alive when an exception ended the run: the stack, its variables, and the program's modules."""

from __future__ import annotations

import hashlib
import linecache
import sys
import traceback
from dataclasses import dataclass, field

from .. import events
from . import variables
from .lineage import Origin
from .recorder import Recorder
from .sites import MAX_CALLERS, Site, is_runtime_code, is_users_code, is_users_file
from .variable_events import emit_variables

MAX_MODULES = 200
MAX_ARRAYS = 8


@dataclass
class Scene:
    """The user's frames and arrays at an exception.

    It pickles, so that a loader's worker can send it with its error. `frames` are outermost first.
    """

    frames: list[variables.Snapshot] = field(default_factory=list)
    arrays: list[Origin] = field(default_factory=list)  # the origins of those that the runtime was given


def scene_of(error: BaseException) -> Scene:
    scene, entry = Scene(), error.__traceback__
    entries = []
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    for entry in entries[:MAX_CALLERS] + entries[MAX_CALLERS:][-200:]:
        frame = entry.tb_frame
        if is_users_code(frame.f_code):
            scene.frames.append(variables.snapshot(frame, entry.tb_lasti))
            scene.arrays = []
        elif is_runtime_code(frame.f_code) and not scene.arrays:
            scene.arrays = _origins(list(variables.summaries(frame.f_locals).values()))
    if elsewhere := vars(error).get("_scene"):
        scene = Scene(scene.frames + elsewhere.frames, elsewhere.arrays)
    return Scene(scene.frames[:MAX_CALLERS] + scene.frames[MAX_CALLERS:][-MAX_CALLERS:], scene.arrays)


def _origins(summaries: list[variables.Summary]) -> list[Origin]:
    found: list[Origin] = []
    for each in filter(None, summaries):
        found += [each["origin"]] if "origin" in each else _origins(each.get("items", []))
    return list(dict.fromkeys(found))[:MAX_ARRAYS]


def describe_failure(recorder: Recorder, error: BaseException, shown: bool, test: str | None = None) -> None:
    """Write that `error` ended the run, or a `test`. If it was `shown`, its traceback has been printed."""
    number, scene, stack = recorder.note_error(error), scene_of(error), None
    for taken in scene.frames:
        emit_variables(recorder, taken)
        at = taken[0]
        stack = Site(at.file, at.line, at.end_line, at.column, at.end_column, at.function, stack)
    list_modules(recorder)
    text, arrays = "".join(traceback.format_exception(error)), list(map(recorder.id_of, scene.arrays))
    recorder.emit(events.RunFailed(number, text, shown, test, recorder.cite(stack), arrays))


def list_modules(recorder: Recorder) -> None:
    """Name the user's modules. Their text is embedded only if a finding comes to need it."""
    for name, module in list(sys.modules.items()):
        file = variables.fields_of(module).get("__file__")
        is_users = isinstance(file, str) and file.endswith(".py") and is_users_file(file)
        if file and is_users and recorder.modules < MAX_MODULES and recorder.is_first(("module", file)):
            recorder.modules += 1
            text = "".join(linecache.getlines(file)).encode(errors="replace")
            recorder.emit(events.ModuleLoaded(name, file, hashlib.sha256(text).hexdigest()))
