"""`hybridviz run` behaves like `python`, and reports."""

import json
import os
import signal
import sys

import pytest

import hybridviz
from hybridviz.diagnose.catalogue import pages

CONFLICT = pages()["shape-conflict"].script


def test_arguments_streams_and_status_are_the_scripts(command, script):
    source = """
    import sys
    import mxnet
    print(__name__, sys.argv, input())
    print("to stderr", file=sys.stderr)
    sys.exit(7)
    """
    done = command("run", "--mxnet", "2.0", script(source), "--strict", "-m", "x", stdin="typed\n")
    assert done.stdout == "__main__ ['model.py', '--strict', '-m', 'x'] typed\n"
    assert (done.returncode, done.stderr) == (7, "to stderr\n")


def test_a_module_takes_its_own_options(command, script):
    script("import sys, mxnet\nprint(mxnet.__version__, sys.argv[1:])", "tool.py")
    assert command("run", "--mxnet", "1.8", "-m", "tool", "--help").stdout == "1.8.0 ['--help']\n"


def test_a_diagnosis_replaces_the_traceback(command, script, tmp_path):
    done = command("run", "--report", "report.json", script(CONFLICT))
    assert done.returncode == 1
    assert "error[shape-conflict]" in done.stderr
    assert "nn.Conv2D(3, 3, padding=1)" in done.stderr
    assert "Traceback" not in done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert {"ShapeConflict", "MXNetError", "ValueError", "Exception"} <= set(report["exception"])
    assert (report["findings"][0]["cause"]["line"], report["findings"][0]["fixes"][0]["checked"]) == (8, True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model.py", "report.json"]


@pytest.mark.parametrize("place", ["1 / 0", "mxnet.gluon.nn.Lambda(lambda x: 1 / 0)(mxnet.nd.ones(1))"])
def test_an_unexplained_exception_is_shown_as_python_shows_it(command, script, place):
    done = command("run", script(f"import mxnet\n{place}"))
    assert done.stderr.startswith("Traceback (most recent call last):")
    assert done.stderr.endswith("ZeroDivisionError: division by zero\n")
    assert done.stderr.count("Traceback") == 1


def test_notes_add_one_line_and_explain_reads_the_last_run(command, script):
    done = command("run", script(pages()["shape-in-trace"].script))
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert "1 note" in done.stderr
    assert "note[shape-in-trace]" in command("explain").stdout


def test_fail_on_warning(command, script):
    name = script(pages()["stale-trace"].script)
    assert [command("run", *options, name).returncode for options in ([], ["--fail-on", "warning"])] == [0, 1]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "absent.py"], "absent.py"),
        (["run", "--mxnet", "3", "model.py"], "'3'"),
        (["run", "--trace", "model.py", "model.py"], "not a trace"),
        (["run", "--report", "no/report.json", "model.py"], "no/report.json"),
        (["explain"], "no last run"),
        (["explain", "shape-conflikt"], "shape-conflict"),
        (["explain", "model.py", "--shape", "1,2"], "--shape"),
        (["demo", "resnet"], "small_resnet"),
    ],
)
def test_a_wrong_call_exits_2_and_names_the_fault(command, script, tmp_path, words, named):
    script("print('ran')")
    done = command(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr
    assert (tmp_path / "model.py").read_text() == "print('ran')"


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGINT, *[signal.SIGKILL] * (sys.platform == "linux")]
)
def test_a_signal_reaches_the_script_and_leaves_a_trace(command, script, tmp_path, number):
    source = """
    import time
    from mxnet.gluon import nn
    net = nn.Dense(2)
    print("ready", flush=True)
    time.sleep(60)
    """
    process = command("run", "--trace", "run.hvtrace", script(source), wait=False)
    process.stdout.readline()
    process.send_signal(number)
    process.communicate(timeout=30)
    assert process.returncode == -number
    assert [block.path for block in hybridviz.load(tmp_path / "run.hvtrace").log.roots] == ["net"]


def test_a_trace_that_was_cut_off_says_so(command, script):
    command("run", script(pages()["trace-incomplete"].script))
    assert "trace-incomplete" in command("explain").stdout


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_each_worker_records_to_its_own_file(command, script, tmp_path, method):
    source = f"""
    import multiprocessing
    import mxnet as mx

    class First(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x[0]

    def work():
        net = First()
        net.hybridize()
        net(mx.nd.ones((2, 2)))

    if __name__ == "__main__":
        worker = multiprocessing.get_context("{method}").Process(target=work)
        worker.start()
        worker.join()
    """
    done = command("run", "--trace", "run.hvtrace", script(source))
    assert "warning[index-selects-output]" in done.stderr
    assert hybridviz.load(tmp_path / "run.hvtrace").findings == []
    assert len(list(tmp_path.glob("run.*.hvtrace"))) == 1


def test_a_users_own_runtime_module_does_not_get_in_the_way(command, script):
    script("OURS = False", "runtime.py")
    source = """
    import pickle, runtime, mxnet as mx
    print(runtime.OURS, pickle.loads(pickle.dumps(mx.nd.ones(2))).shape)
    """
    assert command("run", script(source)).stdout == "False (2,)\n"


def test_pytest_failures_are_reported_per_test(command, script):
    source = """
    import mxnet as mx
    import pytest

    def test_add():
        mx.nd.ones(2) + mx.nd.ones(3)

    def test_expected():
        with pytest.raises(mx.MXNetError):
            mx.nd.ones(2) + mx.nd.ones(4)

    def test_plain():
        assert False

    def test_read():
        mx.gluon.nn.Dense(2).weight.data()
    """
    done = command("run", "-m", "pytest", "-q", "-p", "no:cacheprovider", script(source, "test_model.py"))
    assert done.returncode == 1
    assert [line.split("::")[1] for line in done.stderr.splitlines() if "::" in line] == [
        "test_add",
        "test_read",
    ]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\n")])
def test_scripts_as_people_save_them(command, tmp_path, encoding, newline):
    cookie = "# coding: latin-1\n" if encoding == "latin-1" else "\n"
    source = cookie + CONFLICT.replace("    ", "\t").replace("self.conv = ", "_, self.conv = 'é', ")
    (tmp_path / "mon modèle.py").write_text(source, encoding, newline=newline)
    command("run", "mon modèle.py")
    (tmp_path / "mon modèle.py").unlink()
    source_line, underline = [
        line for line in command("explain").stdout.splitlines() if "'é'" in line or "--" in line
    ]
    assert source_line.index("nn.Conv2D") == underline.index("-")


def test_control_characters_never_reach_the_terminal(command, script):
    source = "import mxnet as mx\nmx.gluon.nn.Dense(2, prefix='\\x1b[31m[/b]').weight.data()  # \x1b[2J"
    done = command("run", script(source))
    assert "[/b]" in done.stderr
    assert "\x1b" not in done.stderr


def test_headless_commands_import_no_ui(command, script):
    done = command("explain", script(CONFLICT), PYTHONPROFILEIMPORTTIME="1")
    assert "shape-conflict" in done.stdout
    assert "textual" not in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_does_not_change_the_run(command, script):
    name = script("import mxnet as mx\nprint(mx.gluon.nn.Flatten()(mx.nd.ones((1, 2, 3))).shape)\nexit(5)")
    done = command("run", "--trace", "/dev/full", name)
    assert (done.returncode, done.stdout) == (5, "(1, 6)\n")
    assert "No space left" in done.stderr


def test_two_runs_at_once_do_not_collide(command, script, tmp_path):
    name = script("import sys, mxnet as mx\nmx.nd.ones(int(sys.argv[1])) + mx.nd.ones(2)")
    for each in [command("run", "--report", f"{n}.json", name, n, wait=False) for n in (3, 5)]:
        each.communicate(timeout=120)
    reports = [json.loads((tmp_path / f"{n}.json").read_text()) for n in (3, 5)]
    assert reports[0]["trace"] != reports[1]["trace"]
    assert all(f"({n},)" in report["findings"][0]["message"] for n, report in zip((3, 5), reports))


def test_a_report_never_replaces_a_script(command, script, tmp_path):
    name = script("print(1)")
    assert command("run", "--report", name, name).returncode == 2
    assert (tmp_path / name).read_text() == "print(1)"


def test_an_unusable_cache_does_not_stop_the_run(command, script, tmp_path):
    name = script("print(1)")
    assert command("run", name, HYBRIDVIZ_CACHE=str(tmp_path / name), TMPDIR=str(tmp_path)).stdout == "1\n"
