"""The one thread pool, and the loop that runs a table of kernels on it without returning to Python.

Each thread is dealt a run of a kernel's tasks and, when done, takes from the others' runs. So a thread that
is asleep or has lost its core delays nobody. A caller that finds the pool taken works alone. Numba's own
pools cannot do this job: one does not survive a fork, and the other aborts when two threads call it.
"""

from __future__ import annotations

import ctypes
import functools
import os
import platform
from collections.abc import Callable

import numpy as np

from ....compile.locks import lock
from .jit import Compiler

MOST_ARRAYS = 128  # of one kernel, with its numbers
_SPINS = 20_000  # before a waiting thread gives up its core: a few hundred microseconds

# The pool is lines of 16 words, so that no two of these share a cache line:
#   0 whether it is taken; 1 the kernel, its arrays, the alarm; 2 tasks done; 3 threads, and C's functions;
#   4 + 2·i the tasks of thread i, as end << 32 | next; 5 + 2·i whether it sleeps, its lock, the pool, i.
_SHARED = """
define internal ptr @word(ptr %pool, i64 %line, i64 %index) {
  %place = getelementptr [16 x i64], ptr %pool, i64 %line, i64 %index
  ret ptr %place
}
define internal ptr @own(ptr %pool, i64 %thread, i64 %index) {
  %first = getelementptr [32 x i64], ptr %pool, i64 2, i64 %index
  %place = getelementptr [32 x i64], ptr %first, i64 %thread
  ret ptr %place
}
; Run tasks until none is left. Holding one keeps the kernel from changing, so it is read only then.
define internal i64 @drain(ptr %pool, i64 %me) {
  %threads.at = call ptr @word(ptr %pool, i64 3, i64 0)
  %threads = load i64, ptr %threads.at
  %job.at = call ptr @word(ptr %pool, i64 1, i64 0)
  br label %look
look:
  %turn = phi i64 [0, %0], [%turn, %claim], [%turn, %run], [%turn.next, %next]
  %done = phi i64 [0, %0], [%done, %claim], [%done.next, %run], [%done, %next]
  %sum = add i64 %me, %turn
  %owner = urem i64 %sum, %threads
  %ticket.at = call ptr @own(ptr %pool, i64 %owner, i64 0)
  %ticket = load atomic i64, ptr %ticket.at monotonic, align 8
  %task = and i64 %ticket, 4294967295
  %end = lshr i64 %ticket, 32
  %any = icmp ult i64 %task, %end
  br i1 %any, label %claim, label %next
claim:
  %taken = add i64 %ticket, 1
  %swap = cmpxchg ptr %ticket.at, i64 %ticket, i64 %taken acquire monotonic
  %won = extractvalue {i64, i1} %swap, 1
  br i1 %won, label %run, label %look
run:
  %job = load {ptr, ptr, ptr}, ptr %job.at
  %kernel = extractvalue {ptr, ptr, ptr} %job, 0
  %arrays = extractvalue {ptr, ptr, ptr} %job, 1
  %alarm = extractvalue {ptr, ptr, ptr} %job, 2
  call void %kernel(ptr %arrays, i64 %task, ptr %alarm)
  %done.next = add i64 %done, 1
  br label %look
next:
  %turn.next = add i64 %turn, 1
  %more = icmp ult i64 %turn.next, %threads
  br i1 %more, label %look, label %finish
finish:
  %worked = icmp ne i64 %done, 0
  br i1 %worked, label %report, label %leave
report:
  %count.at = call ptr @word(ptr %pool, i64 2, i64 0)
  %before = atomicrmw add ptr %count.at, i64 %done release
  br label %leave
leave:
  ret i64 %done
}
"""

_WORKER = """
define void @KERNEL(ptr %sleeps) {
  %lock.at = getelementptr i64, ptr %sleeps, i64 1
  %lock = load ptr, ptr %lock.at
  %pool.at = getelementptr i64, ptr %sleeps, i64 2
  %pool = load ptr, ptr %pool.at
  %me.at = getelementptr i64, ptr %sleeps, i64 3
  %me = load i64, ptr %me.at
  %acquire.at = call ptr @word(ptr %pool, i64 3, i64 1)
  %acquire = load ptr, ptr %acquire.at
  br label %work
work:
  %idle = phi i64 [0, %0], [0, %work], [%idle.next, %spin], [0, %sleep]
  %done = call i64 @drain(ptr %pool, i64 %me)
  %worked = icmp ne i64 %done, 0
  br i1 %worked, label %work, label %spin
spin:
  PAUSE
  %idle.next = add i64 %idle, 1
  %patient = icmp ult i64 %idle, SPINS
  br i1 %patient, label %work, label %sleep
sleep:
  store atomic i64 1, ptr %sleeps seq_cst, align 8
  %woken = call i32 %acquire(ptr %lock, i32 1)
  br label %work
}
"""

_RUNNER = """
define internal void @share(ptr %pool, i64 %threads, i64 %tasks) {
  %count.at = call ptr @word(ptr %pool, i64 2, i64 0)
  store atomic i64 0, ptr %count.at monotonic, align 8
  br label %deal
deal:
  %thread = phi i64 [0, %0], [%thread.next, %dealt]
  %first = phi i64 [0, %0], [%end, %dealt]
  %thread.next = add i64 %thread, 1
  %scaled = mul i64 %tasks, %thread.next
  %end = udiv i64 %scaled, %threads
  %high = shl i64 %end, 32
  %ticket = or i64 %high, %first
  %ticket.at = call ptr @own(ptr %pool, i64 %thread, i64 0)
  store atomic i64 %ticket, ptr %ticket.at release, align 8
  %sleeps.at = call ptr @own(ptr %pool, i64 %thread, i64 16)
  %sleeps = load atomic i64, ptr %sleeps.at acquire, align 8
  %asleep = icmp ne i64 %sleeps, 0
  br i1 %asleep, label %wake, label %dealt
wake:
  store atomic i64 0, ptr %sleeps.at seq_cst, align 8
  %lock.at = call ptr @own(ptr %pool, i64 %thread, i64 17)
  %lock = load ptr, ptr %lock.at
  %release.at = call ptr @word(ptr %pool, i64 3, i64 2)
  %release = load ptr, ptr %release.at
  call void %release(ptr %lock)
  br label %dealt
dealt:
  %more = icmp ult i64 %thread.next, %threads
  br i1 %more, label %deal, label %work
work:
  %done = call i64 @drain(ptr %pool, i64 0)
  br label %wait
wait:
  %spins = phi i64 [0, %work], [%spins.next, %spin], [0, %yield]
  %count = load atomic i64, ptr %count.at acquire, align 8
  %all = icmp eq i64 %count, %tasks
  br i1 %all, label %leave, label %spin
spin:
  PAUSE
  %spins.next = add i64 %spins, 1
  %patient = icmp ult i64 %spins, SPINS
  br i1 %patient, label %wait, label %yield
yield:
  %yield.at = call ptr @word(ptr %pool, i64 3, i64 3)
  %yielder = load ptr, ptr %yield.at
  %yielded = call i32 %yielder()
  br label %wait
leave:
  ret void
}
; A step of the table is: kernel, tasks, a count, that many (position in the tuple, offset in bytes), another
; count, and that many numbers.
define i64 @KERNEL(ptr %pool, ptr %table, ptr %tuple) {
  %arrays = alloca [MOST_ARRAYS x ptr], align 64
  %alarm = alloca i64, align 64
  store i64 0, ptr %alarm
  %items = getelementptr i8, ptr %tuple, i64 ITEMS
  %threads.at = call ptr @word(ptr %pool, i64 3, i64 0)
  %threads = load i64, ptr %threads.at
  %swap = cmpxchg ptr %pool, i64 0, i64 1 acquire monotonic
  %mine = extractvalue {i64, i1} %swap, 1
  %several = icmp ugt i64 %threads, 1
  %helped = and i1 %mine, %several
  br label %step
step:
  %at = phi ptr [%table, %0], [%at.next, %together], [%at.next, %alone]
  %kernel = load ptr, ptr %at
  %alarmed = load atomic i64, ptr %alarm monotonic, align 8
  %is.calm = icmp eq i64 %alarmed, 0
  %is.step = icmp ne ptr %kernel, null
  %goes.on = and i1 %is.calm, %is.step
  br i1 %goes.on, label %read, label %finish
read:
  %tasks.at = getelementptr i64, ptr %at, i64 1
  %tasks = load i64, ptr %tasks.at
  %count.at = getelementptr i64, ptr %at, i64 2
  %count = load i64, ptr %count.at
  %pairs = getelementptr i64, ptr %at, i64 3
  br label %address
address:
  %index = phi i64 [0, %read], [%index.next, %address]
  %pair.at = phi ptr [%pairs, %read], [%pair.next, %address]
  %pair = load {i64, i64}, ptr %pair.at
  %position = extractvalue {i64, i64} %pair, 0
  %offset = extractvalue {i64, i64} %pair, 1
  %item.at = getelementptr ptr, ptr %items, i64 %position
  %item = load ptr, ptr %item.at
  %data.at = getelementptr i8, ptr %item, i64 DATA
  %data = load ptr, ptr %data.at
  %start = getelementptr i8, ptr %data, i64 %offset
  %index.next = add i64 %index, 1
  %start.at = getelementptr ptr, ptr %arrays, i64 %index.next
  store ptr %start, ptr %start.at
  %pair.next = getelementptr i64, ptr %pair.at, i64 2
  %more = icmp ult i64 %index.next, %count
  br i1 %more, label %address, label %choose
choose:
  %numbers = getelementptr i64, ptr %pair.next, i64 1
  store ptr %numbers, ptr %arrays
  %length = load i64, ptr %pair.next
  %at.next = getelementptr i64, ptr %numbers, i64 %length
  %divisible = icmp ugt i64 %tasks, 1
  %shared = and i1 %helped, %divisible
  br i1 %shared, label %together, label %alone
together:
  %job.0 = insertvalue {ptr, ptr, ptr} poison, ptr %kernel, 0
  %job.1 = insertvalue {ptr, ptr, ptr} %job.0, ptr %arrays, 1
  %job.2 = insertvalue {ptr, ptr, ptr} %job.1, ptr %alarm, 2
  %job.at = call ptr @word(ptr %pool, i64 1, i64 0)
  store {ptr, ptr, ptr} %job.2, ptr %job.at
  call void @share(ptr %pool, i64 %threads, i64 %tasks)
  br label %step
alone:
  %task = phi i64 [0, %choose], [%task.next, %alone]
  call void %kernel(ptr %arrays, i64 %task, ptr %alarm)
  %task.next = add i64 %task, 1
  %left = icmp ult i64 %task.next, %tasks
  br i1 %left, label %alone, label %step
finish:
  br i1 %mine, label %give.back, label %leave
give.back:
  store atomic i64 0, ptr %pool release, align 8
  br label %leave
leave:
  ret i64 %alarmed
}
"""


def _source(text: str) -> str:
    is_arm = platform.machine() in ("aarch64", "arm64")
    pause = "@llvm.aarch64.hint(i32 1)" if is_arm else "@llvm.x86.sse2.pause()"
    # A tuple's items and an array's address both follow the header of the object, in C's public layouts.
    constants = {"ITEMS": tuple.__basicsize__, "DATA": object.__basicsize__, "MOST_ARRAYS": MOST_ARRAYS}
    for name, value in {**constants, "SPINS": _SPINS, "PAUSE": f"call void {pause}"}.items():
        text = text.replace(name, str(value))
    return f"declare void {pause.replace(' 1', '')}\n{_SHARED}{text}"


@functools.cache
def _forever(compiler: Compiler, text: str) -> int:
    """The address of code that is never unloaded, as threads run it until the very end."""
    function = compiler.load(_source(text))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))
    return function.address


def thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the cores that this process may use, up to 16."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(asked), 4 * cores) if asked.isdecimal() and int(asked) else min(cores, 16)


def _c_function(name: str, result: type, *arguments: type) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _start_pool(compiler: Compiler) -> int:
    """Its memory is never freed, as its threads never end."""
    threads, address = thread_count(), ctypes.c_void_p
    size = 128 * (4 + 2 * threads)
    start = _c_function("PyMem_RawCalloc", address, ctypes.c_size_t, ctypes.c_size_t)(size + 128, 1)
    start += -start % 128
    lines = np.ctypeslib.as_array((ctypes.c_int64 * (size // 8)).from_address(start)).reshape(-1, 16)
    python, libc = ctypes.pythonapi, ctypes.CDLL(None)
    functions = python.PyThread_acquire_lock, python.PyThread_release_lock, libc.sched_yield
    lines[3, :4] = threads, *[ctypes.cast(each, address).value for each in functions]
    for thread in range(1, threads):
        held = _c_function("PyThread_allocate_lock", address)()
        _c_function("PyThread_acquire_lock", ctypes.c_int, address, ctypes.c_int)(held, 1)
        lines[5 + 2 * thread, 1:4] = held, start, thread
        launch = _c_function("PyThread_start_new_thread", ctypes.c_ulong, address, address)
        launch(_forever(compiler, _WORKER), start + 128 * (5 + 2 * thread))
    return start


_runner: list[Callable[[int, tuple[np.ndarray, ...]], int]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_runner.clear)  # Threads do not survive a fork.


def run(compiler: Compiler, table: int, arrays: tuple[np.ndarray, ...]) -> bool:
    """Run the steps at the address `table` on NumPy arrays. False if one of them sounded the alarm."""
    if not _runner:
        with lock:
            if not _runner:
                signature = ctypes.CFUNCTYPE(
                    ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.py_object
                )
                function = signature(_forever(compiler, _RUNNER))
                _runner.append(functools.partial(function, _start_pool(compiler)))
    return not _runner[0](table, arrays)
