"""`explain`, `demo` and the samples."""

import pytest

from hybridviz.samples import samples

FAILING = {"distant_conflict"}
STRICT = {
    "symbol_meets_ndarray": "symbol-met-ndarray",
    "optimize_for_numpy": "partition-loses-flavour",
    "custom_op_weight": "deferred-init-blocked",
    "kbest_viterbi": "shape-in-trace",
    "lstm_child": "rnn-not-hybrid",
}


def test_why_shows_the_arithmetic(command):
    printed = command("explain", samples()["custom_op_weight"].path, "--why", "net[2].weight:1").stdout
    assert all(part in printed for part in ("axis 1 is 2880", "20·12·12", "(28 + 2·0 − 5)/1 + 1"))


def test_try_exits_as_the_edit_fares(command):
    command("run", samples()["distant_conflict"].path)
    assert [command("explain", "--try", f"stem.padding={size}").returncode for size in (1, 2)] == [0, 1]


def test_a_scripts_arguments_follow_two_dashes(command, script):
    done = command("explain", script("import sys; print(sys.argv[1:])"), "--strict", "--", "--why", "x")
    assert (done.stdout, done.stderr) == ("No findings in model.py.\n", "['--why', 'x']\n")


def test_a_code_has_a_page(command):
    assert "nn.Conv2D(3, 3)" in command("explain", "shape-conflict").stdout


def test_the_demo_is_text_without_a_terminal(command):
    done = command("demo")
    assert done.returncode == 0
    assert "error[symbol-met-ndarray]: net[1] defines forward()" in done.stdout


@pytest.mark.parametrize("name", [name for name in samples() if name not in FAILING])
def test_healthy_samples_give_no_warning(command, name):
    done = command("run", "--fail-on", "warning", samples()[name].path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", STRICT)
def test_strict_samples_fail_as_mxnet_did(command, name):
    assert f"error[{STRICT[name]}]" in command("demo", name, "--strict").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ex", "plain,explain"), ("run tra", "file,tra"), ("run --mxnet 2", "plain,2.0"), ("demo kb", "kbest")],
)
def test_shell_completion(command, typed, offered):
    words = {"COMP_WORDS": f"hybridviz {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert offered in command(_HYBRIDVIZ_COMPLETE="bash_complete", **words).stdout
