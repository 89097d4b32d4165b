"""`hybridviz fix` finds an edit, proves it, and writes it only when asked."""

import codecs
import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from hybridviz.diagnose import Edit, Fix
from hybridviz.diagnose.catalogue import PREAMBLE
from hybridviz.errors import InputError
from hybridviz.repair import Changes, Search, sandbox
from hybridviz.session.settings import Settings

WRONG_WIDTH = f"""{PREAMBLE}net = nn.Dense(2, in_units=5)
net.initialize()
net(mx.nd.ones((3, 4)))
"""
TRAINING = f"""{PREAMBLE}CLASSES = 3
net = nn.Dense(CLASSES)
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "adam")
loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
data = gluon.data.ArrayDataset(mx.nd.random.normal(shape=(24, 4)), mx.nd.arange(24) % 3)
for x, label in gluon.data.DataLoader(data, 6):
    with autograd.record():
        loss = loss_of(net(x), label)
    loss.backward()
    trainer.step(6)
"""
SQUASHED = TRAINING.replace("net(x)", "mx.nd.softmax(net(x))")


def test_the_diff_is_printed_and_nothing_is_written(command, script, tmp_path):
    done = command("fix", script(WRONG_WIDTH))
    assert done.returncode == 0
    assert "-net = nn.Dense(2, in_units=5)\n+net = nn.Dense(2, in_units=4)\n" in done.stdout
    assert done.stdout.startswith("--- a/model.py\n+++ b/model.py\n")
    assert done.stderr.index("running model.py again") < done.stderr.index("trial 1: model.py:5")
    assert "proved: with this the script runs to its end with no error or warning" in done.stderr
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("model.py", WRONG_WIDTH)]


@pytest.mark.parametrize(
    ("start", "encoding", "end"),
    [(codecs.BOM_UTF8, "utf-8", "\r\n"), (b"# coding: latin-1\n", "latin-1", "\n")],
)
def test_write_keeps_every_other_byte_and_the_mode(command, tmp_path, start, encoding, end):
    source = WRONG_WIDTH.replace("net = nn", "é = 'é';\tnet  =  nn").replace("=5)", "=5)  # größe ").rstrip()
    content, path = start + source.replace("\n", end).encode(encoding), tmp_path / "model.py"
    path.write_bytes(content)
    path.chmod(0o751)
    assert command("fix", "--write", "model.py").returncode == 0
    assert path.read_bytes() == content.replace(b"in_units=5", b"in_units=4")
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o751, [path])


@pytest.mark.parametrize(
    ("old", "edit", "new"),
    [
        (b"a\r\nb\nc", (2, 2, "x\ny"), b"a\r\nx\ny\nc"),
        (b"a\rb\r", (2, 1, "x"), b"a\rx\rb\r"),
        (b"a\r\nb", (3, 2, "x"), b"a\r\nb\r\nx"),
        (b"a\n\x0c\nb\nc\n", (3, 3, ""), b"a\n\x0c\nc\n"),
        (b"a\n", (1, 1, "a ="), None),
        (b"# coding: ascii\na\n", (2, 2, "'é'"), None),
    ],
)
def test_an_edit_takes_the_line_ends_beside_it(tmp_path, old, edit, new):
    (path := tmp_path / "a.py").write_bytes(old)
    changes = Changes().then([(path, Edit("a.py", *edit))])
    assert (changes and changes.new[path]) == new


@pytest.fixture
def two_changes(tmp_path):
    paths = [tmp_path / "a.py", tmp_path / "b.py"]
    for path in paths:
        path.write_text("old\n")
    return Changes().then((path, Edit(path.name, 1, 1, "new")) for path in paths)


def test_write_changes_all_files_or_none(two_changes, tmp_path, monkeypatch):
    def fill_the_disk(descriptor, calls=iter([None])):  # noqa: B008
        if next(calls, "full"):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(InputError, match="b.py: No space"):
        two_changes.write()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old\n", "old\n"]


def test_write_spares_a_file_that_was_edited_meanwhile(two_changes, tmp_path):
    (tmp_path / "b.py").write_text("theirs\n")
    with pytest.raises(InputError, match="b.py has changed"):
        two_changes.write()
    assert sorted(each.read_text() for each in tmp_path.iterdir()) == ["old\n", "theirs\n"]


def test_it_goes_on_to_the_next_mistakes_and_to_warnings(command, script, tmp_path):
    second = "head = nn.Dense(2, in_units=7)\nhead.initialize()\nhead(mx.nd.ones((3, 6)))\n"
    done = command("fix", "--write", script(WRONG_WIDTH + second + SQUASHED))
    assert (done.returncode, done.stderr.count("mended")) == (0, 3)
    mended = WRONG_WIDTH.replace("=5", "=4") + second.replace("=7", "=6") + TRAINING
    assert (tmp_path / "model.py").read_text() == mended


def test_an_edit_that_only_moved_the_error_is_left_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    later = "other = nn.Dense(1, in_units=4)\nother.initialize()\nother(x)\n"
    source = (
        WRONG_WIDTH.replace("=5)", "=4)").replace("net(mx.nd.ones((3, 4)))", "x = mx.nd.ones((3, 5))\nnet(x)")
        + later
    )
    (path := tmp_path / "model.py").write_text(source)
    # The first edit lets `net` take anything. The second mends the data, which is enough.
    edits = [Edit(str(path), 5, 5, "net = nn.Dense(2)"), Edit(str(path), 7, 7, "x = mx.nd.ones((3, 4))")]
    run = sandbox.Sandbox.run

    def offering_the_next(box, changes, should_stop):
        outcome = run(box, changes, should_stop)
        for finding in outcome.findings:
            finding.fixes, finding.candidates = [Fix("", edits=(edits[bool(changes.new)],))], []
        return outcome

    monkeypatch.setattr(sandbox.Sandbox, "run", offering_the_next)
    search = Search(["model.py"], Settings(), 60, print)
    assert search.repair(search.first_run()).changes.new == {path: source.replace("3, 5", "3, 4").encode()}
    assert search.trials == 3


def test_a_mistake_in_a_child_process_with_workers_is_repaired(command, script):
    loop = "for x in gluon.data.DataLoader(mx.nd.ones((6, 4)), 3, num_workers=2):\n    net(x)"
    script(WRONG_WIDTH.replace("net(mx.nd.ones((3, 4)))", loop))
    script("import subprocess, sys\nsubprocess.run([sys.executable, 'model.py'], check=True)", "driver.py")
    done = command("fix", "-m", "driver")
    assert "+net = nn.Dense(2, in_units=4)" in done.stdout, done.stderr


def test_a_module_elsewhere_on_the_path_is_edited(command, script, tmp_path, tmp_path_factory):
    (config := tmp_path_factory.mktemp("library") / "config.py").write_text("WIDTH = 5\n")
    source = f"import sys\nsys.path.append({str(config.parent)!r})\nimport config\n{WRONG_WIDTH}"
    assert command("fix", "--write", script(source.replace("=5", "=config.WIDTH"))).returncode == 0
    assert config.read_text() == "WIDTH = 4\n"


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [
        (TRAINING, 0, "nothing to repair"),
        ("raise SystemExit(3)", 1, "exits with status 3"),
        ("1 / 0", 1, "there is no edit to try"),
        ("while True: pass", 1, "--seconds lets it run longer"),
    ],
    ids=["right", "status", "exception", "endless"],
)
def test_statuses(command, script, source, status, said):
    done = command("fix", *["--seconds", 1] * ("while" in source), script(source))
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr


@pytest.mark.parametrize("words", [["absent.py"], ["-m"], ["--trace", "t", "model.py"], []])
def test_a_wrong_call_exits_2(command, script, words):
    script("")
    assert command("fix", *words).returncode == 2


def test_an_endless_script_is_tried_only_until_it_is_past_the_mistake(command, script):
    done = command("fix", "--seconds", 20, script(f"{WRONG_WIDTH}while True:\n    net(mx.nd.ones((3, 4)))"))
    assert done.returncode == 0
    assert "past the mistake" in done.stderr


def is_running(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    return False


@pytest.mark.skipif(not os.path.exists("/proc"), reason="looks for the processes there")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_or_folder(command, script, tmp_path_factory, number):
    source = """
    import os, tempfile, time
    os.fork()
    open(f"{tempfile.gettempdir()}/{os.getpid()}.pid", "w").close()
    time.sleep(100)
    """
    temporary, earlier = tmp_path_factory.mktemp("temporary"), signal.signal(signal.SIGINT, lambda *_: None)
    fix = command("fix", script(source), wait=False, TMPDIR=str(temporary))
    signal.signal(signal.SIGINT, earlier)  # In the background, it would have inherited "ignore".
    while len(processes := [each.stem for each in temporary.glob("*/tmp/*.pid")]) < 2:
        assert fix.poll() is None
        time.sleep(0.05)
    fix.send_signal(number)
    assert "Traceback" not in fix.communicate(timeout=30)[1]
    assert fix.returncode
    assert not list(temporary.iterdir())
    assert not any(map(is_running, processes))


def verdicts(tmp_path, monkeypatch, source, old, new):
    """What is said of one edit, offered for the script's first finding, and whether it is taken."""
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "model.py").write_text(source)
    said = []
    search = Search(["model.py"], Settings(), 60, said.append)
    start = search.first_run()
    number, line = next(each for each in enumerate(source.splitlines(), 1) if old in each[1])
    start.findings[0].fixes = [Fix(new, edits=(Edit(str(path), number, number, line.replace(old, new)),))]
    start.findings[0].candidates = []
    return search.repair(start) is not None, said[1].strip()


FOR_TEN = "nn.Dense(10, in_units=4)"
FINE_TUNING = TRAINING.replace(
    "net.initialize()",
    f"old = {FOR_TEN}\nold.initialize()\nold.save_parameters('w')\nnet.load_parameters('w')",
)
LONG_LABELS = TRAINING.replace("net(x), label)", "net(x), label.tile(2))")


@pytest.mark.parametrize(
    ("source", "old", "new", "verdict"),
    [
        (LONG_LABELS, "label.tile(2)", "label", "gets past it"),
        (LONG_LABELS, "label.tile(2)", "x[:, 0] > 0", "spoils the task: the labels are no longer used"),
        (LONG_LABELS.replace("tile(2)", "tile(1 - 0 + 1)"), "- 0", "- 1", "gets past it"),
        (SQUASHED, "gluon.data.DataLoader(data, 6)", "[]", "spoils the task: it does less"),
        (FINE_TUNING, "CLASSES = 3", "CLASSES = 10", "spoils the task: it adds classes"),
        (FINE_TUNING.replace("% 3", "% 10"), "CLASSES = 3", "CLASSES = 10", "gets past it"),
    ],
    ids=["right", "labels", "another number", "loop", "classes", "right classes"],
)
def test_an_edit_that_spoils_the_task_is_refused(tmp_path, monkeypatch, source, old, new, verdict):
    is_taken, said = verdicts(tmp_path, monkeypatch, source, old, new)
    assert said.startswith(verdict)
    assert is_taken == (verdict == "gets past it")
