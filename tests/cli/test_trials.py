"""A trial sees its own writes, and the user's files see none of them."""

import os
import sys
import textwrap

import pytest

from hybridviz.repair import Changes, sandbox
from hybridviz.session.settings import Settings
from hybridviz.session.shim._hybridviz_overlay import _CREATE_RULESET

# Every step checks what Python would show without a trial, so the same script is also run for real.
WRITING = """
import glob, multiprocessing, os, pathlib, shutil, sqlite3, subprocess, sys, tempfile
import numpy as np
import mxnet as mx

def text(path):
    return pathlib.Path(path).read_text()

def append(path, more):
    with open(path, mode="a") as stream:
        stream.write(more)

def use(folder):
    at = lambda name: os.path.join(folder, name)
    append(at("log"), "+")
    assert text(at("log")) == "log+"
    mx.nd.save(at("checkpoint"), [mx.nd.ones(2)])
    assert mx.nd.load(at("checkpoint"))[0].shape == (2,)
    np.memmap(at("large"), mode="r+")[:1] = 65
    assert text(at("large")) == "A" + "x" * 199
    os.rename(at("old"), at("new"))
    assert text(at("new")) == "old" and not os.path.exists(at("old"))
    os.remove(at("junk"))
    try:
        open(at("junk"))
    except FileNotFoundError as error:
        assert error.filename == at("junk")
    open(at("junk"), "x").close()
    os.chmod(at("kept"), 0o600)
    os.utime(at("kept"), (1, 1))
    append(at("alias"), "+")
    assert text(at("kept")) == "kept+" and os.readlink(at("alias")) == "kept"
    assert [each.name for each in pathlib.Path(folder).rglob("inner")] == ["inner"] * 2
    shutil.copytree(at("runs"), at("copy"))
    shutil.rmtree(at("runs"))
    os.makedirs(at("runs/deep"))
    assert not os.listdir(at("runs/deep")) and text(at("copy/deep/inner")) == "inner"
    shutil.move(at("moving"), at("moved"))
    append(at("moved/deep/inner"), "+")
    assert glob.glob(at("mov*/*/*")) == [at("moved/deep/inner")]
    descriptor = os.open(at("moved"), os.O_RDONLY)
    os.unlink("deep/inner", dir_fd=descriptor)
    assert [names for _, _, names in os.walk(at("moved"))] == [[], []]
    with sqlite3.connect(at("table")) as database:
        database.execute("create table scores (value)")
    subprocess.run([sys.executable, "-c", f"open({at('log')!r}, 'a').write('c')"], check=True)
    worker = multiprocessing.get_context("fork").Process(target=append, args=(at("log"), "w"))
    worker.start()
    worker.join()
    assert text(at("log")) == "log+cw"

for folder in sys.argv[1:]:
    use(folder)
append(__file__, "#")
tempfile.NamedTemporaryFile().close()
os.chdir("../beside")
assert text("log") == "log+cw"
"""
FOLDERS = ["work", "work/absolute", "beside", "outside", "linked"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working folder with a link to another, and a script that lies outside it."""
    for folder in (tmp_path / each for each in FOLDERS):
        for name in ("log", "checkpoint", "old", "junk", "kept", "runs/deep/inner", "moving/deep/inner"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(os.path.basename(name))
        (folder / "large").write_text("x" * 200)
        (folder / "table").touch()
        (folder / "alias").symlink_to("kept")
    (tmp_path / "work/data").symlink_to(tmp_path / "linked")
    (tmp_path / "scripts").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(sandbox, "MAX_COPIED_FILE", 100)
    return tmp_path


@pytest.fixture(params=["with Landlock", "without"])
def is_confined(request, monkeypatch):
    """Without it, the trial runs under a filter that answers Landlock's call as an older kernel does."""
    import ctypes
    import struct

    libc = ctypes.CDLL(None)
    has_landlock = sys.platform == "linux" and libc.syscall(_CREATE_RULESET, None, 0, 1) >= 3
    if request.param == "with Landlock" and not has_landlock:
        pytest.skip("this system has no Landlock")

    def hide_landlock():
        load_number, skip_unless, answer = 0x20, 0x15, 0x06
        steps = [(load_number, 0, 0, 0), (skip_unless, 0, 1, _CREATE_RULESET)]
        steps += [(answer, 0, 0, 0x50000 | 38), (answer, 0, 0, 0x7FFF0000)]  # ENOSYS, or else allow
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
        libc.prctl(38, 1, 0, 0, 0)
        assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0

    if request.param == "without" and has_landlock:
        monkeypatch.setattr(sandbox, "dying_with_us", lambda: hide_landlock)
    return request.param == "with Landlock"


def snapshot(folder):
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def trial(home, source, *arguments):
    (home / "scripts/job.py").write_text(textwrap.dedent(source))
    before = snapshot(home)
    box = sandbox.Sandbox(["../scripts/job.py"], Settings(arguments=arguments))
    outcome = box.run(Changes(), lambda trace, seconds: seconds > 100)
    assert snapshot(home) == before
    return outcome


def ways_there(home):
    return [str(home / "work/absolute"), "../beside", str(home / "outside"), "data"]


def test_writes_are_seen_by_the_script_alone(home, is_confined):
    source = WRITING.replace(
        "for folder in",
        "shutil.move('absolute', '../a')\nuse('.')\nos.rename('../a', 'absolute')\nfor folder in",
    )
    outcome = trial(home, source, *ways_there(home))
    assert (outcome.status, outcome.refusal) == (0, ""), [(x.cause, x.title) for x in outcome.findings]


def test_that_script_does_change_the_files_when_it_is_run(home, command):
    (home / "scripts/job.py").write_text("import os; os.chdir('work')\n" + WRITING)
    done = command("run", home / "scripts/job.py", *ways_there(home))
    assert done.returncode == 0, done.stderr
    assert (home / "linked/log").read_text() == "log+cw"


@pytest.mark.parametrize(
    "line",
    [
        "os.system(f'echo more >> large; echo more >> {outside}')",
        "subprocess.run(['rm', outside, 'data/log'])",
        "subprocess.run([sys.executable, '-I', '-c', f'open({outside!r}, \"w\")'])",
        "subprocess.run([sys.executable, '-c', f'open({outside!r}, \"w\")'], env={})",
        "io.FileIO(outside, 'w')",
    ],
    ids=["shell", "program", "isolated", "bare", "raw"],
)
def test_what_cannot_be_redirected_is_refused(home, is_confined, line):
    source = f"import io, os, subprocess, sys\noutside = sys.argv[1]\n{line}"
    outcome = trial(home, source, str(home / "outside/log"))
    assert ("this system cannot confine" in outcome.refusal) != is_confined


def test_a_library_that_writes_natively_needs_the_kernel(home, is_confined):
    (home / "scripts/h5py.py").touch()
    assert trial(home, "import h5py").refusal.startswith("it imports h5py") != is_confined
