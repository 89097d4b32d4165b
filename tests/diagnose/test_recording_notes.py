"""Notes about the recording itself appear only where they tell the user something."""

import pytest

from hybridviz.render.pictures import sheet_of
from runtime.core import events
from runtime.core.trace import eager_capture

LENGTHS = """
net = nn.Dense(2, flatten=False)
net.initialize()
net.hybridize({hybridized})
for length in range(1, 40):
    net(mx.nd.ones((length, 3)))
"""
CALLED = """
class Net(gluon.HybridBlock):
    def hybrid_forward(self, F, x, *rest):
        return {result}

net = Net()
net.hybridize()
{calls}
"""


def codes(outcome):
    return [each.code for each in outcome.run.findings]


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize("hybridized", [False, True])
def test_a_run_that_works_has_no_note_of_limits(run_source, hybridized, values):
    outcome = run_source(LENGTHS.format(hybridized=hybridized), values=values)
    assert outcome.run.log.events_of(events.Capped) and codes(outcome) == []
    assert "Later graphs are not recorded." in sheet_of(outcome.run.log, []).advice


@pytest.mark.parametrize("hybridized", [False, True])
def test_a_limit_is_noted_if_it_hides_the_failed_call(run_source, hybridized):
    outcome = run_source(LENGTHS.format(hybridized=hybridized) + "net(mx.nd.ones((1, 4)))")
    assert outcome.error and ("trace-capped" in codes(outcome)) == (not hybridized)


def test_a_graph_that_is_cut_short_says_so_itself(run_source, monkeypatch):
    monkeypatch.setattr(eager_capture, "MAX_NODES", 10)
    source = CALLED.format(result="sum([x] * 20)", calls="net.hybridize(False)\nnet(mx.nd.ones(2))")
    outcome = run_source(source)
    assert codes(outcome) == []
    assert any("first 10 nodes" in each for each in sheet_of(outcome.run.log, []).notes)


@pytest.mark.parametrize(
    ("result", "calls", "is_noted"),
    [
        ("x * (2 if x.shape[0] < 4 else 1)", "net(mx.nd.ones(4)), net(mx.nd.ones(3))", True),
        ("x * (x[0].asscalar() if x.shape[0] < 4 else 1)", "net(mx.nd.ones(4)), net(mx.nd.ones(3))", False),
        ("x * (1 / 0 if x.shape[0] < 4 else 1)", "net(mx.nd.ones(4)), net(mx.nd.ones(3))", False),
        ("F.add_n(x, *rest)", "[net(*[mx.nd.ones(2)] * n) for n in (1, 2)]", False),
        ("F.add_n(x, *rest)", "[net(*[mx.nd.ones(2)] * n) for n in range(1, 12)]", True),
    ],
)
def test_a_retrace_is_noted_only_if_it_gave_a_graph_for_a_reason(run_source, result, calls, is_noted):
    outcome = run_source(CALLED.format(result=result, calls=calls))
    assert outcome.run.log.events_of(events.Retraced)
    assert ("retraced" in codes(outcome)) == is_noted
    assert not any("now (), before ()" in each.message for each in outcome.run.findings)
