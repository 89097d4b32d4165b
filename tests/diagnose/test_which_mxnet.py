"""A strict run that works names the versions that would refuse it, and they do."""

import pytest

from hybridviz.diagnose.catalogue import pages
from hybridviz.diagnose.dialects import refusing_versions

LSTM_CHILD = pages()["rnn-not-hybrid"].example
MAKES_DO_WITH_SYMBOLS = pages()["symbol-met-ndarray"].example.replace("mx.nd.tanh(x)", "x * 2")
PARTITIONED = pages()["partition-loses-flavour"].example
WITHOUT_SET_NP = PARTITIONED.replace("mx.npx.set_np()", "").replace(
    "Dense(2)", "HybridLambda(lambda F, x: -x)"
)
CASES = {
    "recurrent child": (LSTM_CHILD, "MXNet 1.0 to 1.2", {"1.2"}),
    "forward": (MAKES_DO_WITH_SYMBOLS, "MXNet 2.0-dev", {"2.0-dev"}),
    "partitioned": (PARTITIONED, "MXNet 1.0 to 1.8", {"1.2", "1.3", "1.8"}),
    "reshape": (pages()["reshape-backwards"].example, "MXNet 1.0 to 1.2 and 2.0", {"1.2", "2.0"}),
    "partitioned without set_np": (WITHOUT_SET_NP, "", set()),
    "recurrent alone": ("net = gluon.rnn.LSTM(4)\nnet.initialize()\nnet(mx.nd.ones((2, 3, 5)))", "", set()),
}


@pytest.mark.parametrize(("source", "said", "refusing"), CASES.values(), ids=CASES)
def test_the_versions_named_are_those_that_refuse(run_source, source, said, refusing):
    outcome = run_source(source, strict=True)
    assert (outcome.error, outcome.loud, refusing_versions(outcome.run.log)) == (None, [], said)
    versions = {"1.2", "1.3", "1.8", "2.0-dev"} | ({"2.0"} if said.endswith("2.0") else set())
    assert {each for each in versions if run_source(source, mxnet=each, strict=True).error} == refusing


def test_only_a_strict_run_that_works_says_so(run_source):
    assert not run_source(LSTM_CHILD).run.findings
    assert not refusing_versions(run_source(f"{LSTM_CHILD}1 / 0", strict=True).run.log)


def test_it_takes_one_line(command, script):
    done = command("run", "--strict", script(pages()["rnn-not-hybrid"].script))
    (line,) = done.stderr.splitlines()
    assert line.startswith("hybridviz: 1 note. MXNet 1.0 to 1.2 would refuse this script; ")
    assert "--strict --mxnet 1.2" in command("explain").stdout
