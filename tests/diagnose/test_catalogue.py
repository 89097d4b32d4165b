"""Every page's example gives its finding, and every divergence has its strict behaviour."""

import pytest

from hybridviz.diagnose.catalogue import pages
from runtime.core import errors
from runtime.core.compat.divergences import DIVERGENCES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# `trace-incomplete` kills its process, so the command line's tests run it.
RUNNABLE = [page for page in pages().values() if page.example and page.code != "trace-incomplete"]


def settings(page):
    version = page.options[1] if page.options[:1] == ("--mxnet",) else "1.9"
    return {"mxnet": version, "values": "--values" in page.options, "compare": "--compare" in page.options}


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.code)
def test_example_gives_its_finding(page, run_source):
    outcome = run_source(page.example, strict="--strict" in page.options, **settings(page))
    (finding,) = [each for each in outcome.run.findings if each.code == page.code]
    assert finding.severity == page.severity
    assert ({finding.cause.site.line} if finding.cause else set()) == outcome.marked
    assert outcome.loud == [finding] * (page.severity != "note")
    assert (outcome.error is not None) == (page.severity == "error")
    assert (
        finding.fixes
        or page.severity == "note"
        or page.code in ("python-exception", "bad-file", "unsupported")
    )


@pytest.mark.parametrize("page", [page for page in RUNNABLE if page.strict], ids=lambda page: page.code)
def test_strict_refuses(page, run_source):
    outcome = run_source(page.example, strict=True, **settings(page))
    assert page.strict in outcome.run.report()["exception"]
    (finding,) = outcome.loud
    assert outcome.marked & {each.site.line for each in (finding.cause, *finding.related)}
    assert finding.fixes


@pytest.mark.parametrize("code", [code for code, row in DIVERGENCES.items() if not row.refusable])
def test_strict_changes_nothing_where_we_do_as_mxnet_does(code, run_source):
    example = pages()[code].example.replace("rows = x.shape[0]", "rows = 4")
    assert run_source(example, strict=True, **settings(pages()[code])).error is None


@pytest.mark.parametrize(("strict", "mean"), [(False, 1), (True, 2)])
def test_strict_freezes_a_size_under_2_0(run_source, strict, mean):
    source = pages()["shape-frozen"].example + "mean = float(net(mx.np.ones(8)))"
    assert run_source(source, mxnet="2.0", strict=strict).scope["mean"] == mean


@pytest.mark.parametrize("strict", [False, True])
def test_strict_ignores_sequence_length(run_source, strict):
    source = pages()["sequence-length-on-cpu"].example.replace("net(mx.nd", "out, _ = net(mx.nd")
    assert run_source(source, strict=strict).scope["out"][2:].asnumpy().any() == strict


def test_every_code_has_a_page():
    raised = {
        cls.code for cls in vars(errors).values() if isinstance(cls, type) and issubclass(cls, errors.Coded)
    }
    assert (raised - {"error"}) | set(DIVERGENCES) <= set(pages())


def test_every_refusable_row_has_a_strict_test():
    silent = {"shape-frozen", "sequence-length-on-cpu"}
    assert {code for code, row in DIVERGENCES.items() if row.refusable and not pages()[code].strict} == silent
