"""Makes `import mxnet` give our runtime, and records the process when `hybridviz run` started it.

It loads before the user's script, so it imports little, and never `hybridviz` itself.
"""

from __future__ import annotations

import atexit
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType, TracebackType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from runtime.core.live.gate import Gate
    from runtime.core.record import Recorder

Action = Callable[[ModuleType], None]  # what is done to a module once it has run

SETTINGS_VARIABLE = "HYBRIDVIZ_RUN"
PRIVATE_NAME = "_hybridviz_runtime"
FOLDER = os.path.dirname(os.path.abspath(__file__))
RUNTIME_FILE = os.path.normpath(os.path.join(FOLDER, "..", "..", "..", "runtime", "__init__.py"))

# Importing MXNet loads these, and scripts that import only the package lean on that.
_LOADED_BY_MXNET = {
    "email": "charset encoders errors header message parser utils",
    "http": "client cookiejar cookies",
    "importlib": "abc metadata resources",
    "multiprocessing": "connection pool queues resource_sharer util",
    "urllib": "error parse request response",
    "xml": "parsers",
}


def load_runtime() -> ModuleType:
    """Our runtime: as `runtime` if that name leads to it, and else by path under a private name."""
    if PRIVATE_NAME in sys.modules:
        return sys.modules[PRIVATE_NAME]
    held = sys.modules.get("runtime")
    found = getattr(held, "__spec__", None) if held else importlib.util.find_spec("runtime")
    if found and found.origin and os.path.realpath(found.origin) == os.path.realpath(RUNTIME_FILE):
        return importlib.import_module("runtime")
    return _sibling(PRIVATE_NAME, RUNTIME_FILE)


def part(name: str) -> ModuleType:
    """A module of the runtime, by a name such as ".core.record"."""
    prefix = load_runtime().__name__
    importlib.import_module(f"{prefix}.core.record").skip_folder(os.path.dirname(FOLDER))
    return importlib.import_module(prefix + name)


def _sibling(name: str, file: str | None = None) -> ModuleType:
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file or os.path.join(FOLDER, f"{name}.py"))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class _FollowedLoader:
    """Stands in for a module's loader until the module has run, and then calls `action` on it."""

    def __init__(self, loader: Any, action: Action) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)


class _LoaderWithoutPyTorch(_FollowedLoader):
    """GluonCV refuses to load if it finds PyTorch 2, which whoever exports its models has installed."""

    def exec_module(self, module: ModuleType) -> None:
        held, sys.modules["torch"] = sys.modules.get("torch"), None  # type: ignore[assignment]
        try:
            super().exec_module(module)
        finally:
            del sys.modules["torch"]
            sys.modules.update({"torch": held} if held else {})


def _load_submodules_on_use(package: ModuleType) -> None:
    def __getattr__(name: str) -> object:
        if name not in _LOADED_BY_MXNET[package.__name__].split():
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{package.__name__}.{name}")

    vars(package).setdefault("__getattr__", __getattr__)


def _mxnet_version() -> str:
    if process is not None:
        process.start()
    return str(load_runtime().__version__)


def _tell_pkg_resources(module: ModuleType) -> None:
    installed = type(
        "Installed", (module.Distribution,), {"version": property(lambda self: _mxnet_version())}
    )
    module.working_set.add(installed(FOLDER, project_name="mxnet"), insert=False, replace=True)


class MxnetFinder:
    """Answers for `mxnet` and its submodules with the runtime's own modules, so that none loads twice."""

    def __init__(self, on_first_import: Callable[[], object] | None = None) -> None:
        self._on_first_import = on_first_import
        self._actions: dict[str, Action] = {}
        self._after_loading("pkg_resources", _tell_pkg_resources)

    def _after_loading(self, pattern: str, action: Action) -> None:
        """Call `action` on the module of this name, or on all of `package.*`, now or once it is loaded."""
        if pattern not in self._actions:
            self._actions[pattern] = action
            for name, module in list(sys.modules.items()):
                if module and self._action_for(name) is action and pattern.startswith(name.partition(".")[0]):
                    action(module)

    def _action_for(self, name: str) -> Action | None:
        return self._actions.get(name) or self._actions.get(f"{name.partition('.')[0]}.*")

    def _followed(
        self, name: str, path: Sequence[str] | None, action: Action, kind: type = _FollowedLoader
    ) -> ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            spec.loader = kind(spec.loader, action)
        return spec

    def find_distributions(self, context: object = None) -> list[Distribution]:
        """What `importlib.metadata` asks each finder."""
        if str(getattr(context, "name", None)).lower() != "mxnet":
            return []
        metadata = {"METADATA": f"Metadata-Version: 2.1\nName: mxnet\nVersion: {_mxnet_version()}\n"}
        methods = {
            "read_text": lambda self, filename: metadata.get(filename),
            "locate_file": lambda self, path: os.path.join(os.path.dirname(RUNTIME_FILE), path),
        }
        return [type("Installed", (importlib.import_module("importlib.metadata").Distribution,), methods)()]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == PRIVATE_NAME:  # A worker is unpickling what its parent made.
            return self._spec(name, load_runtime())
        if name == "gluoncv":
            return self._followed(name, path, lambda module: None, _LoaderWithoutPyTorch)
        if name.partition(".")[0] != "mxnet":
            action = self._action_for(name)
            return self._followed(name, path, action) if action else None
        if self._on_first_import:
            start, self._on_first_import = self._on_first_import, None
            start()
        parent, _, leaf = name.rpartition(".")
        module = getattr(sys.modules[parent], leaf, None) if parent else load_runtime()
        if not isinstance(module, ModuleType):
            real = f"{sys.modules[parent].__spec__.name}.{leaf}"  # type: ignore[union-attr]
            if not hasattr(sys.modules[parent], "__path__") or not importlib.util.find_spec(real):
                return None
            module = importlib.import_module(real)
        # Loading may have entered it there, and import would then run it again from its own spec.
        sys.modules.pop(name, None)
        return self._spec(name, module)

    def _spec(self: Any, name: str, module: ModuleType) -> ModuleSpec:
        return ModuleSpec(name, self, loader_state=module, is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # Import takes whatever `sys.modules` holds afterwards, which leaves the real module's spec alone.
        sys.modules[placeholder.__name__] = placeholder.__spec__.loader_state  # type: ignore[union-attr]
        if placeholder.__name__ == "mxnet":
            self._after_loading(f"{load_runtime().__name__}.*", part(".core.compat.module_paths").present)
            for package in _LOADED_BY_MXNET:
                self._after_loading(package, _load_submodules_on_use)


def install(on_first_import: Callable[[], object] | None = None) -> None:
    if not any(type(finder).__name__ == MxnetFinder.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, MxnetFinder(on_first_import))
        note = _sibling("_hybridviz_era").install(_note_removed_name)
        host = os.path.join(os.path.dirname(RUNTIME_FILE), "frontend", "numpy1_scalars.py")
        _sibling("_hybridviz_numpy1").install(lambda: _sibling("_hybridviz_host", host), note)
        loading().install(_sibling)


def loading() -> ModuleType:
    return _sibling("_hybridviz_loading")


def _note_removed_name(name: str) -> None:
    is_main = process is not None and process.is_main
    if process is not None and is_main:
        process.start()
    if is_main or "mxnet" in sys.modules:
        part(".core.record.policy").permits("removed-name", name=name)


class RecordedProcess:
    """The recording of one process.

    The script's process writes to the trace itself; each of its Python children, to a file beside it.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self.is_main = settings["launcher"] == os.getppid()
        self._recorder: Recorder | None = None
        self._gate: Gate | None = None
        self._pipes = settings.get("gate", []) if self.is_main else []
        for pipe in self._pipes:
            os.set_inheritable(pipe, False)
        self._has_failed = False
        self._show_exception = sys.excepthook

    def start(self) -> Recorder:
        if self._recorder is None:
            if sys.gettrace() == self.on_early_line:
                sys.settrace(None)
            load_runtime().use_dialect(self._settings["mxnet"], self._settings["strict"])
            if gpus := {key: True for key in ("gpu_as_cpu", "tf32") if self._settings.get(key)}:
                part(".context").configure_gpus(**gpus)
            chosen = [self._settings[key] for key in ("trace", "target", "values", "compare")]
            recorder: Recorder = part(".core.record").start(
                *chosen, is_worker=not self.is_main, ignore=self._settings["ignore"]
            )
            self._recorder = recorder
            if self._pipes:
                flavour = part(".frontend.namespace").default_arrays
                gate = part(".core.live.gate").Gate
                self._gate = gate(self._recorder, *self._pipes, lambda tensor: flavour().wrap(tensor))
        return self._recorder

    def on_fork(self) -> None:
        """The runtime gives the new process a recorder of its own, once this has returned."""
        self.is_main, self._gate, self._pipes = False, None, []

    def _own_recorder(self) -> Recorder | None:
        return self._recorder if self.is_main or not self._recorder else part(".core.record").current()

    def on_exception(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        traceback = loading().hide_our_frames(error) if traceback is error.__traceback__ else traceback
        recorder, self._has_failed = self.start() if self.is_main else self._own_recorder(), True
        if recorder is None:
            self._show_exception(kind, error, traceback)
            return
        # The launcher prints a diagnosis for what the runtime knows of, or else the traceback.
        withheld = self.is_main and recorder.knows_error(error)
        part(".core.record").describe_failure(recorder, error, shown=not withheld)
        if not (withheld and recorder.is_writing):
            self._show_exception(kind, error, traceback)
        if self._gate is not None:
            self._gate.hold_for_error(error)

    def on_early_line(self, frame: FrameType, event: str, argument: object) -> Any:
        """A breakpoint may come before the script imports MXNet, which is otherwise what starts the gate."""
        name = os.path.basename(frame.f_code.co_filename)
        lines = [line for file, line in self._settings["lines"] if os.path.basename(file) == name]
        if event == "line" and frame.f_lineno in lines and self.start() and self._gate:
            self._gate.lines.reach(frame)
        return self.on_early_line if lines and self._recorder is None else None

    def on_breakpoint(self, *_: object, **__: object) -> None:
        if self.is_main and self.start() and self._gate:
            self._gate.hold_for_call()
        elif self._recorder is not None:
            caller = sys._getframe(1)
            part(".core.live.line_hooks").report_from_worker(caller.f_code.co_filename, caller.f_lineno)

    def on_test_failure(self, error: BaseException, test: str) -> None:
        if recorder := self._own_recorder():
            part(".core.record").describe_failure(recorder, error, shown=True, test=test)

    def on_end_of_trial(self, number: int, frame: FrameType | None) -> None:
        self.on_exit()
        os._exit(0)

    def on_exit(self) -> None:
        uncaught = getattr(sys, "last_value", None)
        if (
            uncaught is not None
            and not self._has_failed
            and self.is_main
            and sys.excepthook != self.on_exception
        ):
            # The script put in a hook of its own.
            part(".core.record").describe_failure(self.start(), uncaught, shown=True)
        if self._recorder is not None:
            part(".core.record").stop(self._recorder)
        # Python takes `__file__` from a script that ran to its last line. One that called `exit` is let go at
        # once, so that the debugger can report its status.
        if self._gate is not None and uncaught is None and not hasattr(sys.modules["__main__"], "__file__"):
            self._gate.hold_at_end()


process: RecordedProcess | None = None


def _stand_in_for_pdb(on_breakpoint: Callable[..., None]) -> None:
    """pdb would wait for commands on a terminal that nobody sees."""
    import pdb

    pdb.set_trace = on_breakpoint
    for name in ("cmd", "code"):  # pdb loaded them, and a project may have modules of these names.
        sys.modules.pop(name, None)


def attach() -> None:
    global process
    if SETTINGS_VARIABLE not in os.environ:
        install()
        return
    process = RecordedProcess(settings := json.loads(os.environ[SETTINGS_VARIABLE]))
    if "overlay" in settings:
        import signal

        _sibling("_hybridviz_overlay").install(settings["overlay"])
        signal.signal(signal.SIGUSR2, process.on_end_of_trial)
    install(process.start)
    sys.excepthook = process.on_exception
    atexit.register(process.on_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=process.on_fork)
    if "gate" in settings and os.environ.get("PYTHONBREAKPOINT") != "0":
        sys.breakpointhook = process.on_breakpoint
    if "gate" in settings:
        _stand_in_for_pdb(process.on_breakpoint)
    if settings.get("lines") and process.is_main:
        sys.settrace(process.on_early_line)
