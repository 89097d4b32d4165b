"""The logic of `benchmarks/gpu.py`, with stand-ins for the tests and workloads that it starts."""

import importlib.util
import json
import os
import subprocess
import sys
import time

import pytest

import runtime as mx
from benchmarks import gpu as report
from benchmarks import gpu_workloads

SUITE = """
import pytest

@pytest.fixture
def gives_way():
    yield
    raise RuntimeError("a kernel gave way")

def test_right(): pass
def test_wrong(): raise ValueError("off by one")
def test_late(gives_way): pass
def test_left_out(): pytest.skip("one card")
"""
WORKLOAD = """
import json, sys, time
_, path, name = sys.argv
if name == "lstm": sys.exit("an illegal address")
if name == "encoder": time.sleep(60)
found = {"ours": 2, "eager": 9, "graph": 3, "gap": float("nan") if name == "mobilenetv2" else 1e-6}
with open(path, "w") as file: json.dump(found | {"fallbacks": {"a graph": "it waits"}}, file)
"""


def suite(folder, source):
    (folder / "test_it.py").write_text(source)
    return ["--rootdir", folder, folder / "test_it.py"]


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def card(simulated, monkeypatch, tmp_path):
    cupy = sys.modules["cupy"]
    properties = {"name": b"Simulated", "major": 9, "minor": 0, "totalGlobalMem": 2**31}
    cupy.__version__ = "14.2.0"
    vars(cupy.cuda.runtime).update(
        getDeviceProperties=lambda _: properties,
        driverGetVersion=lambda: 13000,
        runtimeGetVersion=lambda: 12090,
    )
    (tmp_path / "workload.py").write_text(WORKLOAD)
    monkeypatch.setattr(report, "WORKLOAD", tmp_path / "workload.py")
    monkeypatch.setattr(report, "pytest_arguments", lambda _: suite(tmp_path, "def test_right(): pass"))


def test_without_a_gpu_it_fails_and_says_why():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    ended = subprocess.run([sys.executable, report.__file__], capture_output=True, text=True, env=hidden)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.startswith("Nothing was checked or timed. gpu(0) is not available")


def test_a_report_has_the_machine_the_timings_and_the_checks(card, capsys):
    assert report.main(["resnet50", "mlp_training", "checks"]) == 0
    lines = rows(capsys.readouterr().out)
    assert lines[0] == "Card Simulated, sm_90, 2 GiB, 1 of 2"
    assert lines[1].endswith("for CUDA 13.0; runtime 12.9; CuPy 14.2.0")
    assert "resnet50 2.000 9.000 3.000 1.50 2 missed 1e-06" in lines
    assert "mlp_training 2.000 9.000 3.000 4.50 1 met 1e-06" in lines
    assert "plain launches stood in for a graph: it waits" in lines
    assert "test_it.py 1 0 0 0" in lines
    assert lines[-1].startswith("PASSED")


@pytest.mark.parametrize(
    ("names", "said", "verdict"),
    [
        (["lstm", "resnet50"], "lstm failed with status 1: an illegal address", "FAILED"),
        (["mobilenetv2"], "mobilenetv2 2.000 9.000 3.000 1.50 1 met nan failed: too far", "FAILED"),
        (["encoder", "resnet50", "--budget=0.5"], "resnet50 cut off", "INCOMPLETE"),
    ],
)
def test_a_workload_that_crashes_differs_or_hangs_is_no_pass(card, capsys, names, said, verdict):
    assert report.main(names) == 1
    lines = rows(capsys.readouterr().out)
    assert said in lines
    assert lines[-1].startswith(verdict)


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]])
def test_each_check_is_counted_once(tmp_path, capsys, parallel):
    if parallel:
        pytest.importorskip("xdist")
    outcomes = report.check([*suite(tmp_path, SUITE), *parallel], time.monotonic() + 100, tmp_path)
    lines = rows(capsys.readouterr().out)
    assert outcomes == {"passed", "failed", "skipped"}
    assert "test_it.py 1 2 1 0" in lines
    assert lines[lines.index("failed test_it.py::test_late") + 1] == "RuntimeError: a kernel gave way"


def test_checks_that_are_cut_off_keep_what_was_found(tmp_path, capsys, monkeypatch):
    """The budget ends as soon as a test hangs, however slow this machine is."""
    hangs = f"def test_hangs(): open({str(tmp_path / 'hung')!r}, 'w'); __import__('time').sleep(60)"
    wait = subprocess.Popen.wait

    def until_it_hangs(process, timeout=None):
        while timeout and process.poll() is None and not (tmp_path / "hung").exists():
            time.sleep(0.02)
        return wait(process, timeout and 0.01)

    monkeypatch.setattr(subprocess.Popen, "wait", until_it_hangs)
    arguments = suite(tmp_path, f"def test_right(): pass\n{hangs}\ndef test_never(): pass")
    assert report.check(arguments, time.monotonic() + 100, tmp_path) == {"passed", "cut off"}
    assert "test_it.py 1 0 0 2" in rows(capsys.readouterr().out)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "import a_missing_package",
        "def test_it(): __import__('pytest').skip()",
        "def test_right(): pass\ndef test_dies(): __import__('os')._exit(0)",
    ],
)
def test_checks_that_did_not_run_are_no_pass(tmp_path, source):
    assert "failed" in report.check(suite(tmp_path, source), time.monotonic() + 100, tmp_path)


def test_workers_are_as_many_as_the_card_holds(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: True)
    assert report.pytest_arguments(7 << 30)[-3:-1] == ["-n", 3]
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert report.pytest_arguments(7 << 30)[-1].name == "test_ops.py"


def test_a_workload_gives_what_the_report_reads(simulated, monkeypatch):
    monkeypatch.setattr(gpu_workloads, "has_peer", lambda: False)
    work = gpu_workloads.Workload(lambda: mx.gluon.nn.Dense(10), (2, 4), optimizer="sgd")
    found = json.loads(json.dumps(gpu_workloads.measure(work)))
    assert found["fallbacks"] == {}
    assert report.timing("mlp_training", found)[1].endswith("(no PyTorch with CUDA to compare with)")
