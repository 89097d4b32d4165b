"""Restores the names that NumPy, Python and Pillow have removed, for code of MXNet's era.

A name is lent when it is looked up, and never stored, so `dir`, `import *` and feature tests see the module
as it is. This file loads before the user's script: it imports only the standard library, and little of it.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

Note = Callable[[str], object]
Lender = Callable[[ModuleType], object]  # makes the name's value from the module that lost it


def _pairs(text: str) -> dict[str, str]:
    return {old: new or old for old, _, new in (word.partition("=") for word in text.split())}


def _taken_from(module_name: str, text: str) -> dict[str, Lender]:
    def lender(name: str) -> Lender:
        return lambda module: getattr(importlib.import_module(module_name), name)

    return {old: lender(new) for old, new in _pairs(text).items()}


def _getargspec(inspect: ModuleType) -> Callable[..., object]:
    spec = importlib.import_module("collections").namedtuple("ArgSpec", "args varargs keywords defaults")
    return lambda function: spec(*inspect.getfullargspec(function)[:4])


def _in1d(np: ModuleType) -> Callable[..., object]:
    return lambda ar1, ar2, *rest, **options: np.isin(np.ravel(ar1), ar2, *rest, **options)


def _asfarray(np: ModuleType) -> Callable[..., object]:
    return lambda a, dtype=float: np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


def _sctypes(np: ModuleType) -> dict[str, list[type]]:
    return {
        "int": [np.int8, np.int16, np.int32, np.int64],
        "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
        "float": [np.float16, np.float32, np.float64, np.longdouble],
        "complex": [np.complex64, np.complex128, np.clongdouble],
        "others": [bool, object, bytes, str, np.void],
    }


def _cast(np: ModuleType) -> object:
    class Casts:
        def __getitem__(self, dtype: object) -> Callable[[object], object]:
            return lambda value: np.asarray(value).astype(dtype)

    return Casts()


def _issubsctype(np: ModuleType) -> Callable[..., object]:
    return lambda *pair: np.issubdtype(
        *(each.dtype if isinstance(each, np.ndarray) else each for each in pair)
    )


_MADE_PRIVATE = "arraypad arraysetops function_base index_tricks shape_base twodim_base type_check"
LENT: dict[str, dict[str, Lender]] = {
    "numpy": {
        **_taken_from("builtins", "int float bool complex object str long=int unicode=str"),
        **_taken_from("numpy", "Inf=inf Infinity=inf infty=inf PINF=inf NaN=nan NAN=nan"),
        **_taken_from("numpy", "float_=float64 longfloat=longdouble int0=intp uint0=uintp bool8=bool_"),
        **_taken_from("numpy", "complex_=complex128 cfloat=complex128 singlecomplex=complex64"),
        **_taken_from("numpy", "string_=bytes_ unicode_=str_ str0=str_ object0=object_ typeDict=sctypeDict"),
        **_taken_from("numpy", "product=prod cumproduct=cumprod alltrue=all sometrue=any round_=round"),
        **_taken_from("numpy", "row_stack=vstack trapz=trapezoid mat=asmatrix"),
        **_taken_from("numpy.exceptions", "VisibleDeprecationWarning ComplexWarning RankWarning AxisError"),
        **_taken_from("numpy", "bytes0=bytes_ void0=void clongfloat=clongdouble longcomplex=clongdouble"),
        **_taken_from("numpy", "rank=ndim"),
        **_taken_from("numpy.char", "chararray compare_chararrays"),
        "sctypes": _sctypes,
        "cast": _cast,
        "issubsctype": _issubsctype,
        "obj2sctype": lambda np: (
            lambda rep: (rep.dtype if isinstance(rep, np.ndarray) else np.dtype(rep)).type
        ),
        "NINF": lambda np: -np.inf,
        "PZERO": lambda np: 0.0,
        "NZERO": lambda np: -0.0,
        "asscalar": lambda np: lambda a: a.item(),
        "alen": lambda np: lambda a: len(np.atleast_1d(a)),
        "msort": lambda np: lambda a: np.sort(a, axis=0),
        "asfarray": _asfarray,
        "in1d": _in1d,
        "math": lambda np: importlib.import_module("math"),
        "os": lambda np: os,
        "sys": lambda np: sys,
        "warnings": lambda np: importlib.import_module("warnings"),
    },
    "numpy.lib": _taken_from("numpy", "pad unique tile split percentile median meshgrid interp diff")
    | {name: lambda lib: sys.modules["numpy"] for name in _pairs(_MADE_PRIVATE)},
    "collections": _taken_from(
        "collections.abc",
        """Awaitable Callable Collection Container Coroutine Generator Hashable ItemsView Iterable Iterator
        KeysView Mapping MappingView MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized
        ValuesView""",
    ),
    "inspect": {"getargspec": _getargspec},
    "time": _taken_from("time", "clock=perf_counter"),
    "fractions": _taken_from("math", "gcd"),
    "base64": _taken_from("base64", "encodestring=encodebytes decodestring=decodebytes"),
    "PIL.Image": _taken_from("PIL.Image", "ANTIALIAS=LANCZOS LINEAR=BILINEAR CUBIC=BICUBIC"),
}
_NEVER_BORROW = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "PIL"}
_DISTUTILS = {
    "distutils": (),
    "distutils.version": ("LooseVersion", "StrictVersion", "Version"),
    "distutils.util": ("strtobool",),
    "distutils.spawn": ("find_executable",),
}
# NumPy 2 made these private. What was public in them is in `numpy` itself.
_NUMPY_MODULES = {f"numpy.lib.{name}" for name in _pairs(_MADE_PRIVATE)}


def _may_borrow(frame: FrameType | None) -> bool:
    return frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] not in _NEVER_BORROW


def _is_feature_test(frame: FrameType) -> bool:
    """Whether the lookup comes from a call in code that uses `hasattr`, and not from `module.name`."""
    code = frame.f_code
    if "hasattr" not in code.co_names:
        return False
    names = importlib.import_module("opcode").opname
    instructions = (names[code.co_code[offset]] for offset in range(frame.f_lasti, -1, -2))
    return "CALL" in next(name for name in instructions if name != "CACHE")


class _Lending:
    """Equips the modules of `LENT` as they load. It stands first among the import finders."""

    def __init__(self, note: Note) -> None:
        self.note = note
        self._noted: set[str] = set()

    def used(self, name: str) -> None:
        if name not in self._noted:
            self._noted.add(name)
            self.note(name)

    def equip(self, module: ModuleType) -> None:
        lenders, own = LENT[module.__name__], vars(module).get("__getattr__")
        made: dict[str, object] = {}

        def __getattr__(name: str) -> object:
            asker = sys._getframe().f_back
            if name in lenders and asker and _may_borrow(asker) and not _is_feature_test(asker):
                if name not in made:
                    made[name] = lenders[name](module)
                self.used(f"{module.__name__}.{name}")
                return made[name]
            if own is None:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return own(name)

        vars(module)["__getattr__"] = __getattr__

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in LENT:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = spec.loader and _Equipping(spec.loader, self.equip)  # type: ignore[assignment]
                return spec
        return None


class _Equipping:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, equip: Callable[[ModuleType], None]) -> None:
        self._loader, self._equip = loader, equip

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._equip(module)


class _RemovedModules:
    """The much-used corners of `distutils` and `numpy.lib`. It is the last finder, so a real module wins."""

    def __init__(self, used: Note) -> None:
        self._used = used

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _DISTUTILS and name not in _NUMPY_MODULES:
            return None
        asker: FrameType | None = sys._getframe(1)
        while asker and "importlib" in str(asker.f_globals.get("__name__")):
            asker = asker.f_back
        if not _may_borrow(asker):
            return None
        return ModuleSpec(name, self, is_package=name == "distutils")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _NUMPY_MODULES:
            numpy = sys.modules["numpy"]
            vars(module).update({name: value for name, value in vars(numpy).items() if name[0] != "_"})
            self._used(module.__name__)
        elif names := _DISTUTILS[module.__name__]:
            source = _distutils_source()
            vars(module).update({name: getattr(source, name) for name in names})
            self._used(module.__name__)


def _distutils_source() -> ModuleType:
    name, util = "_hybridviz_distutils", importlib.import_module("importlib.util")
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, os.path.join(os.path.dirname(__file__), f"{name}.py"))
        module = sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return sys.modules[name]


def install(note: Note) -> Note:
    """Start lending. `note` is called with each full name, such as "numpy.int", on its first use.

    Gives the function that reports a use, for other lenders. Installing again only changes whom to tell.
    """
    for finder in sys.meta_path:
        if type(finder).__name__ == _Lending.__name__:
            vars(finder)["note"] = note
            used: Note = finder.used  # type: ignore[attr-defined]
            return used
    lending = _Lending(note)
    sys.meta_path.insert(0, lending)
    sys.meta_path.append(_RemovedModules(lending.used))
    for name in LENT.keys() & sys.modules.keys():
        lending.equip(sys.modules[name])
    return lending.used
