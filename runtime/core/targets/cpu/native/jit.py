"""The JIT compiler, from LLVM IR to an address, through llvmlite. Machine code is cached on disk."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import os
import platform
import weakref
from dataclasses import dataclass
from types import ModuleType

from ....compile.locks import lock
from ....support import cache_folder
from ....support.memo import Bounded
from .code import Code, Kernel, Machine

MOST_LOADED = 512  # A program keeps its own kernels loaded, too.
_NAME = "KERNEL"


@dataclass(eq=False)
class Function:
    """A JIT-compiled function, loaded at `address`.

    Once nothing refers to this, the next `load` unloads it.
    """

    address: int


class Compiler:
    """Compiles and loads kernels for one processor."""

    def __init__(self, llvm: ModuleType, cpu: str, features: str, machine: Machine) -> None:
        self.machine, self._llvm = machine, llvm
        target = llvm.Target.from_triple(llvm.get_process_triple())
        self._target = target.create_target_machine(cpu, features, opt=1, jit=True)
        self._engine, self._numbers = llvm.create_lljit_compiler(), itertools.count()
        self._libraries: list[tuple[weakref.ref[Function], object]] = []
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # Threads run its code until the very end.
        self._salt = f"{llvm.llvm_version_info} {self._target.triple} {cpu} {features}"
        self._functions: Bounded[tuple[type, Kernel], Function] = Bounded(MOST_LOADED)

    def function(self, kernel: Kernel) -> Function:
        if (found := self._functions.get(key := (type(kernel), kernel))) is None:
            code = Code(self.machine)
            code.filled(kernel).write(code)
            found = self._functions.keep(key, self.load(code.text(_NAME)))
        return found

    def load(self, text: str) -> Function:
        """The function called KERNEL."""
        name = "k" + hashlib.sha256((self._salt + text).encode()).hexdigest()[:32]
        with lock:  # Unloading needs it too: a fork in the middle would leave LLVM locked in the child.
            self._libraries = [each for each in self._libraries if each[0]()]
            binary = cache_folder.kernel(name, lambda: self._compile(text.replace(_NAME, name)))
            builder = self._llvm.JITLibraryBuilder().add_object_img(binary).add_current_process()
            library = builder.export_symbol(name).link(self._engine, str(next(self._numbers)))
            self._libraries.append((weakref.ref(function := Function(library[name])), library))
            return function

    def _compile(self, text: str) -> bytes:
        """The code is already vectorized and unrolled, so a few passes do as well as all of them."""
        llvm = self._llvm
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = self._target.triple, str(self._target.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_aggressive_dce_pass()
        passes.run(module, llvm.create_pass_builder(self._target, llvm.create_pipeline_tuning_options(2)))
        binary: bytes = self._target.emit_object(module)
        return binary


@functools.cache
def compiler(vectors: str = "") -> Compiler | None:
    """None without llvmlite or a suitable processor. `vectors="avx2"` leaves AVX-512 unused."""
    try:
        import llvmlite.binding as llvm
    except (ImportError, OSError):
        return None
    if os.name != "posix" or llvm.llvm_version_info < (20,):
        return None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    if platform.machine() in ("aarch64", "arm64"):
        return Compiler(llvm, cpu, features.flatten(), Machine(4, 32))
    if not (features.get("avx2") and features.get("fma")):
        return None
    if vectors == "avx2" or not features.get("avx512vl"):
        return Compiler(llvm, "x86-64-v3", "", Machine(8, 16))
    return Compiler(llvm, cpu, features.flatten(), Machine(16, 32))
