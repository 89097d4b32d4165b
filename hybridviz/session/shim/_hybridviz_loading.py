"""Decides which code is of MXNet's era, and compiles it through `_hybridviz_rewrite` however it is run."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.machinery
import importlib.util
import marshal
import os
import re
import runpy
import sys
from collections.abc import Callable
from types import CodeType, ModuleType, TracebackType
from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_ROOT = os.path.normpath(os.path.join(_FOLDER, "..", "..", ".."))
_NOT_THE_USERS = tuple(
    folder + os.sep
    for folder in (
        os.path.dirname(os.__file__),
        os.path.join(_ROOT, "runtime"),
        os.path.join(_ROOT, "hybridviz"),
    )
)
_INSTALLED = "site-packages", "dist-packages"
_MODERN = "numpy", "scipy", "pandas", "PIL"  # even when run from a checkout
# In a package's metadata: it is named for Gluon, is for MXNet, or cannot do without MXNet or NumPy 1.
_OF_THE_ERA = (
    r"(?im)^(Name: (gluon|.*mxnet)|Summary: .*mxnet"
    r"|Requires-Dist: (?!.*extra ==)(mxnet|numpy\b[^;\n]*(<=? ?1\.|< ?2(\.0)*(?![.\d])|[=~]= ?1\.)))"
)
_lent: ModuleType  # _hybridviz_numpy1
_rewrite: ModuleType  # _hybridviz_rewrite


# Whose code it is


def _text(*path: str) -> str:
    with (
        contextlib.suppress(OSError),
        open(os.path.join(*path), encoding="utf-8", errors="replace") as stream,
    ):
        return stream.read()
    return ""


@functools.cache
def _installed_in(folder: str) -> dict[str, bool]:
    """For the top-level names that were installed in `folder`, whether they are of the era."""
    found: dict[str, bool] = {}
    with contextlib.suppress(OSError):
        for name in (each for each in os.listdir(folder) if each.endswith(".dist-info")):
            is_era = bool(re.search(_OF_THE_ERA, _text(folder, name, "METADATA").partition("\n\n")[0]))
            if is_era or not folder.endswith(_INSTALLED):
                tops = set(re.findall(r"(?m)^[^/,\n]+", _text(folder, name, "RECORD")))
                found |= {top: is_era or found.get(top, False) for top in tops}
    return found


@functools.cache
def _is_era_folder(folder: str, name: str) -> bool:
    """Whether `name` in `folder` is the user's own, or belongs to a package of the era."""
    if name in _MODERN and os.path.isfile(os.path.join(folder, name, "__init__.py")):
        return False
    if folder.endswith(_INSTALLED):
        return name not in ("runtime", "hybridviz") and _installed_in(folder).get(name, False)
    parent, leaf = os.path.split(folder)
    if name in _installed_in(folder):
        return _installed_in(folder)[name]
    return not leaf or _is_era_folder(parent, leaf)


def is_of_the_era(file: str) -> bool:
    file = os.path.abspath(file)
    if file.startswith(_NOT_THE_USERS) and not any(each in file for each in _INSTALLED):
        return False
    return _is_era_folder(*os.path.split(file))


# Compiling


@functools.cache
def _has_numpy_2() -> bool:
    spec = importlib.machinery.PathFinder.find_spec("numpy")
    return spec is None or os.path.isdir(os.path.join(os.path.dirname(str(spec.origin)), "strings"))


@functools.cache
def fingerprint() -> str:
    """Changes whenever the same source would be rewritten differently."""
    ours = "".join(_text(_FOLDER, f"_hybridviz_{name}.py") for name in ("rewrite", "numpy1"))
    return importlib.util.source_hash(f"{_has_numpy_2()}{ours}".encode()).hex()


def rewritten(tree: Any) -> Any:
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    modules = [getattr(each, "module", None) or alias.name for each in imports for alias in each.names]
    if any(name.partition(".")[0] == "numba" for name in modules):
        return tree  # Any of its functions may be handed to Numba, which reads bytecode.
    functions = {path.rpartition(".")[2] for path in _lent.ADAPTERS}
    _rewrite.Rewriter(functions, _lent.ATTRIBUTES, _has_numpy_2()).visit(tree)
    return tree


def compile_rewritten(source: Any, file: str, mode: str = "exec", dont_inherit: bool = True) -> CodeType:
    tree = compile(source, file, mode, ast.PyCF_ONLY_AST, dont_inherit=True)
    try:
        return compile(rewritten(tree), file, mode, dont_inherit=True)
    except RecursionError:  # Python's own compiler takes deeper expressions from text than from a tree.
        return compile(source, file, mode, dont_inherit=True)


def compile_by_owner(source: Any, file: str, mode: str, dont_inherit: bool = True) -> CodeType:
    """Stands in for `compile` in modules that run files."""
    return (compile_rewritten if is_of_the_era(file) else compile)(source, file, mode, dont_inherit=True)


def _cached_code(loader: importlib.machinery.SourceFileLoader, file: str) -> CodeType:
    """Kept beside Python's own bytecode, under a name that plain Python never reads."""
    source, cache = loader.get_data(file), importlib.util.cache_from_source(file, optimization="hybridviz")
    key = importlib.util.source_hash(os.fsencode(f"{fingerprint()}{sys.flags.optimize}{file}") + source)
    with contextlib.suppress(OSError, EOFError, ValueError):
        if (kept := loader.get_data(cache)).startswith(key):
            code: CodeType = marshal.loads(kept[len(key) :])
            return code
    code = compile_rewritten(source, file)
    if not sys.dont_write_bytecode:
        loader.set_data(cache, key + marshal.dumps(code), _mode=os.stat(file).st_mode & 0o666 | 0o200)
    return code


def _rewrite_imports() -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    own = loader.get_code

    def get_code(self: importlib.machinery.SourceFileLoader, name: str) -> object:
        # A subclass may compile in its own way.
        if type(self) is loader and is_of_the_era(self.path):
            return _cached_code(self, self.get_filename(name))
        return own(self, name)

    loader.get_code = get_code


class _Script:
    """Runs the script of `python script.py`, which Python would compile out of reach of any loader.

    Python first asks the path hooks whether the script is a folder or an archive with a `__main__`. Saying
    that it is hands it to us, and `run` then puts back what a plain script sees.
    """

    def __init__(self, file: str) -> None:
        is_pythons_question = sys._getframe().f_back is None
        if not (is_pythons_question and os.path.isfile(file)) or file.endswith(".pyc"):
            raise ImportError(file)
        self._file, self._loader = file, importlib.machinery.SourceFileLoader("__main__", file)
        try:
            self._code = compile_rewritten(self._loader.get_data(file), file)
        except (OSError, SyntaxError, ValueError):
            raise ImportError(file) from None  # Python says what is wrong, in its usual words.

    def find_spec(
        self: Any, name: str, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name == "__main__" else None

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", __file__, "exec")

    def run(self, scope: dict[str, object]) -> None:
        sys.path[:1] = [] if sys.flags.safe_path else [os.path.dirname(os.path.realpath(self._file))]
        sys.path_importer_cache[self._file] = None
        scope.update(__file__=self._file, __loader__=self._loader, __spec__=None, __package__=None)
        exec(self._code, scope)
        for name in "__file__", "__cached__":
            scope.pop(name, None)


def hide_our_frames(error: BaseException) -> TracebackType | None:
    """Take the shim out of the traceback of `error`, with what led to `_Script.run`."""
    kept: list[TracebackType] = []
    entry = error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        if code is _Script.run.__code__:
            kept.clear()
        elif os.path.dirname(code.co_filename) != _FOLDER:
            kept.append(entry)
        entry = entry.tb_next
    for each in reversed(kept):
        entry = TracebackType(entry, each.tb_frame, each.tb_lasti, each.tb_lineno)
    error.__traceback__ = entry
    return entry


def install(sibling: Callable[[str], ModuleType]) -> None:
    """`sibling` loads a module of this folder."""
    global _lent, _rewrite
    _lent, _rewrite = sibling("_hybridviz_numpy1"), sibling("_hybridviz_rewrite")
    _rewrite_imports()
    vars(runpy)["compile"] = compile_by_owner  # It is how a spawned worker runs the script.
    sys.path_hooks.append(_Script)
