"""The Python prompt of a paused script. Its answers are plain data, which the debugger lays out."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import io
import linecache
import re
import reprlib
import rlcompleter
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..compat.module_paths import is_ours
from ..devices.slow_paths import to_host
from ..eager.tensor import Tensor
from ..record.variables import fields_of
from ..support.scopes import Setting
from ..watch.arrays import histogram, tensor_of
from ..watch.values import describe
from .channel import Message
from .frames import is_shown, off_the_record

MAX_CHARACTERS = 20_000
MAX_ITEMS = 40
MAX_LOCALS = 200
MAX_LISTED_ELEMENTS = 12
_FILE = "<prompt>"
_PATH = r"\w+(?:\.\w+|\[[^\[\]()]*\])*"  # of attributes and indices, without calls
_WORD = re.compile(rf"(?<![\w.])(?:({_PATH})\.)?(\w*)$")
_KEY = re.compile(rf"(?<![\w.])({_PATH})\[(['\"])([^'\"]*)$")
_PDB_PRINT = re.compile(r"^pp? +(?=[\w'\"])")
_PDB_COMMAND = re.compile(
    r"([cnsrudqwlb]|ll|bt|cont|continue|next|step|return|up|down|where|break)( [\w.:/]+)?"
)
_NOT_PDB = "This prompt takes Python. After Esc, c n s r u d b q are keys, as in pdb."

Shown = Message
Names = dict[str, object]


class _Names(Names):
    """Unlike a plain dict, it can be referred to weakly."""


class Console:
    """Evaluates what is typed at the prompt, in a frame of the script.

    Assigning to a variable of the script's changes it. Other names are the prompt's own, and last.
    """

    def __init__(self, helpers: Mapping[str, object]) -> None:
        self._own: Names = {"exit": sys.exit, "quit": sys.exit}  # The built-in ones close stdin.
        self._own |= helpers
        # Functions that were typed keep these as their globals. Without one, nothing of the script's is held.
        self._names: Callable[[], _Names | None] = lambda: None
        self._busy_thread: int | None = None

    def answer(self, question: Message, frames: Sequence[FrameType], operands: Names) -> Message:
        """`operands` are the arrays of the op that has just run. The script's own names come first."""
        frame = frames[question["frame"]] if frames else None
        with off_the_record(), Setting(self, {"_busy_thread": threading.get_ident()}):
            if question["do"] == "locals":
                return {"locals": _listed(_locals_of(frame)), "operands": _listed(operands)}
            names = self._names() or _Names()
            self._names = weakref.ref(names)
            names.clear()
            for scope in self._own, {"op": SimpleNamespace(**operands)}, operands, _globals_of(frame):
                names.update(scope)
            names.update(_locals_of(frame))
            if question["do"] == "complete":
                return _completions(question["text"], names)
            return self._run(question["text"], names, frame)

    def interrupt(self) -> None:
        """Raise `KeyboardInterrupt` in what is being answered, on whichever thread has paused."""
        if (thread := self._busy_thread) == threading.get_ident():
            raise KeyboardInterrupt
        if thread is not None:
            interruption = ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), interruption)

    def _run(self, text: str, names: Names, frame: FrameType | None) -> Names:
        before, printed = dict(names), io.StringIO()
        reply: Message = {}
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                if (value := _executed(text, names)) is not None:
                    self._own["_"], reply["shown"] = value, shown(value)
        except BaseException as error:  # Also an interrupt and `exit()`, which must not reach the script.
            is_pdbs = isinstance(error, NameError | SyntaxError) and _PDB_COMMAND.fullmatch(text)
            reply["failure"] = _traceback(error) + _NOT_PDB * bool(is_pdbs)
        for name in before.keys() - names.keys():
            if name in _locals_of(frame) or name in _globals_of(frame):
                reply["failure"] = f"{name} is the script's, and stays. It can be assigned to."
            else:
                self._own.pop(name, None)
        changed = {name: value for name, value in names.items() if before.get(name, before) is not value}
        changed.pop("__builtins__", None)
        return reply | {"printed": _cut(printed.getvalue()), "assigned": self._keep(changed, frame)}

    def _keep(self, changed: Names, frame: FrameType | None) -> list[str]:
        """Gives the names that are the script's."""
        scopes, assigned = (frame.f_locals if frame else {}, _globals_of(frame)), []
        for name, value in changed.items():
            scope = next((each for each in scopes if name in each), self._own)
            scope[name] = value
            assigned += [name] * (scope is not self._own)
        if assigned and frame and type(scopes[0]) is dict:  # Before Python 3.13 that is only a copy.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
        return assigned


def _globals_of(frame: FrameType | None) -> Names:
    return frame.f_globals if frame else vars(sys.modules["__main__"])


def _locals_of(frame: FrameType | None) -> Names:
    return dict(frame.f_locals if frame else _globals_of(None))


def _executed(text: str, names: Names) -> object:
    """The value of its last statement, if that is an expression. `p x` means `x`, as in pdb."""
    try:
        tree = ast.parse(text, _FILE)
    except SyntaxError:
        tree = ast.parse(_PDB_PRINT.sub("", text), _FILE)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, _FILE, "exec", dont_inherit=True), names)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), _FILE, "eval", dont_inherit=True), names)
    return None


def _traceback(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return "The script goes on. Esc leaves the prompt, and q then quits."
    lines = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        if (file := frame.f_code.co_filename) != _FILE and is_shown(frame):
            lines += [
                f"{file}:{line} in {frame.f_code.co_name}\n    {linecache.getline(file, line).strip()}\n"
            ]
    return _cut("".join([*lines[-8:], *traceback.format_exception_only(error)]))


def _cut(text: str) -> str:
    spare = len(text) - MAX_CHARACTERS
    half = MAX_CHARACTERS // 2
    return text if spare <= 0 else f"{text[:half]}\n… {spare:,} characters …\n{text[-half:]}"


def _completions(text: str, names: Names) -> Names:
    """What may take the place of the last `length` characters. Only names and indices are evaluated."""
    if key := _KEY.search(text):
        keys = [each for each in eval(key[1], names).keys() if isinstance(each, str)]  # noqa: SIM118
        return {"length": len(key[3]), "words": sorted(f"{x}{key[2]}]" for x in keys if x.startswith(key[3]))}
    if not (match := _WORD.search(text)):
        return {}
    owner, word = match.groups()
    completer, start = (
        rlcompleter.Completer({"_": eval(owner, names)} if owner else names),
        "_." * bool(owner),
    )
    found = completer.attr_matches(start + word) if owner else completer.global_matches(word)
    return {"length": len(word), "words": sorted({each.removeprefix(start).rstrip("(): ") for each in found})}


def _listed(names: Names) -> list[tuple[str, Shown]]:
    kinds = ModuleType | FunctionType | type
    kept = [(k, v) for k, v in names.items() if not (k.startswith(("__", ".")) or issubclass(type(v), kinds))]
    return [(name, _glance(value)) for name, value in kept[:MAX_LOCALS]]


def _array_in(value: object) -> Tensor | np.ndarray | None:
    return value if type(value) is np.ndarray and value.dtype.kind in "biuf" else tensor_of(value)


def _glance(value: Any) -> Shown:
    """One line, for which none of the user's code runs and no large array is read."""
    if (array := _array_in(value)) is not None:
        return _of_array(array) if array.dtype.itemsize * np.prod(array.shape) < 1 << 24 else _type_of(array)
    if value is None or type(value) in (bool, int, float, str, range) or isinstance(value, np.generic):
        return {"text": reprlib.repr(value)}
    if type(value) in (list, tuple) and all(type(each) in (int, float, str) for each in value[:MAX_ITEMS]):
        return {"text": reprlib.repr(value)}
    count = f" of {len(value):,}" if type(value) in (list, tuple, dict, set) else ""
    return {"text": f"{type(value).__name__}{count}"}


def shown(value: object) -> Shown:
    """An array or a parameter by its statistics, a collection that holds some by its items, or else text."""
    if (array := _array_in(value)) is not None:
        is_short = 1 < np.prod(array.shape) <= MAX_LISTED_ELEMENTS
        return _of_array(array) | ({"text": _listing(_host(array))} if is_short else {})
    holder = fields_of(value).get("_params", value) if type(value).__name__ == "ParameterDict" else value
    if isinstance(holder, list | tuple | dict) and (holder is value or is_ours(type(value))):
        pairs = list(holder.items() if isinstance(holder, dict) else enumerate(holder))
        if any(_array_in(each) is not None for _, each in pairs[:MAX_ITEMS]):
            items = [(reprlib.repr(key), _glance(each)) for key, each in pairs[:MAX_ITEMS]]
            return {"items": items, "more": len(pairs) - len(items)}
    return {"text": _cut(repr(value))}


def _listing(data: np.ndarray) -> str:
    text = np.array2string(data, 72, 4)
    return " ".join(text.split()) if data.ndim > 2 else text


def _host(array: Tensor | np.ndarray) -> np.ndarray:
    return to_host(array.data) if isinstance(array, Tensor) else array


def _type_of(array: Tensor | np.ndarray) -> Shown:
    device = str(array.device) if isinstance(array, Tensor) else "numpy"
    return {"shape": list(array.shape), "dtype": array.dtype.name, "device": device}


def _of_array(array: Tensor | np.ndarray) -> Shown:
    seen = describe(data := _host(array))
    is_whole = data.size and data.dtype.kind in "iu"
    exact = {"min": int(data.min()), "max": int(data.max())} if is_whole else {}
    return seen | exact | _type_of(array) | {"histogram": histogram(data, seen)}
