"""CuPy's ways to compile. NVRTC must accept each source, and a build for the host runs it."""

import atexit
import ctypes
import functools
import hashlib
import importlib.util
import json
import shutil
import subprocess
import tempfile
import threading
import types
from pathlib import Path

import numpy as np

from . import machine
from .arrays import ndarray

HERE = Path(__file__).parent
_ENTRIES = """
extern "C" void entry(void** arguments) { apply(run, arguments); }
extern "C" void flushing_entry(void** arguments) {
#ifdef __x86_64__
  unsigned mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode | 0x8040);
  entry(arguments);
  __builtin_ia32_ldmxcsr(mode);
#else
  entry(arguments);
#endif
}
extern "C" const int* sizes() { return sizes_of(run); }
"""
# Few enough blocks that kernels must stride over the grid, as they do for large arrays.
MAX_BLOCKS = 3
_one_at_a_time = threading.Lock()


class CompileException(Exception):
    pass


@functools.cache
def nvrtc():
    """The library from NVIDIA's wheel, or None."""
    package = importlib.util.find_spec("nvidia")
    folders = package.submodule_search_locations if package else ()
    found = sorted(path for folder in folders for path in Path(folder).glob("*/lib/libnvrtc.so.*"))
    for builtins in found[-1].parent.glob("libnvrtc-builtins.so.*") if found else ():
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(found[-1])) if found else None


def missing_tools():
    tools = {"nvidia-cuda-nvrtc-cu12": nvrtc(), "g++": shutil.which("g++")}
    return [name for name, found in tools.items() if not found]


@functools.cache
def compile_for_gpu(source, options):
    """Raises unless NVRTC accepts it."""
    library, program, size = nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    flags = [each.encode() for each in options]
    status = library.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    library.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    library.nvrtcDestroyProgram(ctypes.byref(program))
    if status:
        raise CompileException(log.value.decode())


@functools.cache
def _folder():
    folder = tempfile.mkdtemp(prefix="host-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _build(source, *flags, mode=ctypes.DEFAULT_MODE):
    target = _folder() / f"{hashlib.sha1(source.encode()).hexdigest()}.so"
    command = [
        "g++",
        "-std=c++17",
        "-w",
        "-shared",
        "-fPIC",
        "-pipe",
        *flags,
        "-xc++",
        "-",
        "-lgcc",
        "-o",
        target,
    ]
    built = subprocess.run(command, input=source, text=True, capture_output=True)
    if built.returncode:
        raise CompileException(built.stderr)
    return ctypes.CDLL(str(target), mode)


@functools.cache
def _threads():
    return _build((HERE / "threads.cpp").read_text(), "-O1", mode=ctypes.RTLD_GLOBAL)


@functools.cache
def _for_host(source, name):
    _threads()
    # A misaligned vector traps, as it does on a device.
    checks = "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"
    flags = "-include", HERE / "host.h", "-nostdlib", "-fno-gnu-unique", "-Wl,-Bsymbolic", *checks
    library = _build(source + _ENTRIES.replace("(run", f"({name}"), *flags)
    library.sizes.restype = ctypes.POINTER(ctypes.c_int)
    return library


class Nvrtc:
    """`cupy.cuda.nvrtc`. A program stands in for its own machine code and PTX."""

    class NVRTCError(RuntimeError):
        pass

    def getVersion(self):
        return 12, 9

    def getSupportedArchs(self):
        return (75, 80, 86, 89, 90)

    def createProgram(self, source, name, headers, include_names):
        return types.SimpleNamespace(source=source, options=None, log="")

    def compileProgram(self, program, options):
        program.options = tuple(options)
        machine.counts["compiled"] += 1
        try:
            compile_for_gpu(program.source, program.options)
        except CompileException as error:
            program.log = str(error)
            raise self.NVRTCError("NVRTC_ERROR_COMPILATION (6)") from None

    def getProgramLog(self, program):
        return program.log

    def getCUBIN(self, program):
        assert f"-arch=sm_{machine.Device.compute_capability}" in program.options, "it is for another card"
        return self.getPTX(program)

    def getPTX(self, program):
        return json.dumps([program.source, program.options]).encode()

    def destroyProgram(self, program):
        pass


class Module:
    def load(self, program):
        self._code, self._options = json.loads(program)

    def get_function(self, name):
        library = _for_host(self._code, name)
        entry = library.flushing_entry if "-ftz=true" in self._options else library.entry
        return functools.partial(_launch, name, library, entry, "__syncthreads" in self._code)


class RawModule(Module):
    """CuPy adds `-ftz=true` after the options, and NVRTC heeds the last."""

    def __init__(self, *, code, options=()):
        self._code, self._options = code, (*options, "-ftz=true", "-arch=sm_90")
        compile_for_gpu(self._code, self._options)


def _launch(name, library, entry, has_barriers, grid, block, arguments):
    (blocks,), (threads,) = grid, block
    assert 0 < blocks < 2**31 and 0 < threads <= 1024 and type(blocks) is type(threads) is int
    for each in arguments:
        is_struct = isinstance(each, np.ndarray) and each.size == 1 and each.dtype.names
        assert is_struct or isinstance(each, ndarray | np.generic), "a number has no C type"
    values = [np.array(np.uint64(each.data.ptr) if isinstance(each, ndarray) else each) for each in arguments]
    sizes = library.sizes()[: len(values) + 1]
    assert list(map(abs, sizes)) == [*(each.nbytes for each in values), 0]

    def run():
        machine.check_addresses(int(each) for each, size in zip(values, sizes) if size < 0)
        pointers = (ctypes.c_void_p * len(values))(*(each.ctypes.data for each in values))
        with _one_at_a_time:
            stuck = _threads().launch(entry, pointers, min(blocks, MAX_BLOCKS), threads, has_barriers)
        assert not stuck, "the threads of a block do not all reach a barrier"

    machine.enqueue(run, name)
