"""How often is a planted mistake blamed first?

Plants one-line mistakes, singly, in models of gluoncv2 0.0.64, GluonCV 0.10.5 and GluonNLP 0.10.0,
which must be importable. Their files never change: each mistake lives in a forked process. The places are
drawn at random among the lines that a healthy run uses. A mistake counts if it makes the runtime raise.

    python benchmarks/planted/run.py [--seed N] [--per-model N] [--verbose] [MODEL...]
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import linecache
import multiprocessing
import random
import tempfile
import types
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mistakes import Mistake, mistakes_in

import hybridviz
from hybridviz.render.findings import FindingText
from hybridviz.render.terminal import plain_text

hybridviz.install()
import mxnet as mx  # noqa: E402


def _images(net: Any, side: int = 224) -> None:
    net.initialize(mx.init.Zero())
    net.optimize_for(mx.nd.zeros((2, 3, side, side)))  # This traces and solves, and runs nothing.


def _gluoncv2(name: str) -> None:
    from gluoncv2.model_provider import get_model

    _images(get_model(name, pretrained=False))


def _gluoncv(name: str) -> None:
    from gluoncv.model_zoo import get_model

    _images(get_model(name, pretrained=False))


def _lstm(name: str, *settings: Any) -> None:
    from gluonnlp import model

    net = getattr(model, name)("lstm", 50, 8, 12, 3, *settings)
    net.initialize()
    net(mx.nd.ones((7, 2)), net.begin_state(batch_size=2, func=mx.nd.zeros))


def _bert() -> None:
    from gluonnlp.model import BERTEncoder, BERTModel

    encoder = BERTEncoder(num_layers=2, units=24, hidden_size=40, num_heads=4, max_length=20)
    net = BERTModel(
        encoder, vocab_size=50, token_type_vocab_size=2, units=24, embed_size=24, use_decoder=False
    )
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((3, 7)), mx.nd.zeros((3, 7)), mx.nd.array([7, 5, 6]))


MODELS = {
    "resnet18": lambda: _gluoncv2("resnet18"),
    "resnet50_v1b": lambda: _gluoncv("resnet50_v1b"),
    "fishnet99": lambda: _gluoncv2("fishnet99"),  # U-shaped: down, up with skips, and down again
    "awd_lstm": lambda: _lstm("AWDRNN", False, 0.4, 0.5, 0.2, 0.6, 0.1),
    "standard_lstm": lambda: _lstm("StandardRNN", 0.2, False),
    "bert": _bert,
}


def recorded(model: str) -> hybridviz.Run:
    with tempfile.NamedTemporaryFile() as trace:
        with contextlib.suppress(Exception), hybridviz.record(trace.name) as run:
            MODELS[model]()
        assert run.log.is_finished
    return run


def candidates(model: str) -> list[Mistake]:
    healthy = recorded(model)
    if loud := [str(each) for each in healthy.findings if each.severity != "note"]:
        raise SystemExit(f"the healthy {model} has findings: {loud}")
    lines = defaultdict(set)
    for site in healthy.log.sites:
        if site.file != __file__:
            lines[site.file].add(site.line)
    return [each for file in sorted(lines) for each in mistakes_in(file, Path(file).read_text(), lines[file])]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def plant(mistake: Mistake) -> None:
    codes = {
        (each.co_qualname, each.co_firstlineno): each
        for each in _codes(compile(mistake.source, mistake.file, "exec"))
    }
    for item in gc.get_objects():
        if type(item) is types.FunctionType and item.__code__.co_filename == mistake.file:
            with contextlib.suppress(KeyError, ValueError):
                item.__code__ = codes[item.__code__.co_qualname, item.__code__.co_firstlineno]
    linecache.cache[mistake.file] = (0, None, mistake.source.splitlines(keepends=True), mistake.file)


def judge(model: str, mistake: Mistake) -> tuple[str, str] | None:
    """ "first", "shown" or "missed", and the diagnosis; None if the runtime has no quarrel with the model."""
    plant(mistake)
    run = recorded(model)
    error = next((each for each in run.findings if each.severity == "error"), None)
    if error is None or error.code == "python-exception":
        return None
    sites = [error.cause and error.cause.site, *(each.site for each in (*error.fixes, *error.related))]
    hits = [bool(site and site.file == mistake.file and site.line in mistake.lines) for site in sites]
    return "first" if hits[0] else "shown" if any(hits) else "missed", plain_text(
        FindingText(run.log, error), 150
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--per-model", type=int, default=12)
    parser.add_argument("--verbose", action="store_true", help="print the diagnoses that blame another line")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    total: Counter[str] = Counter()
    for model in options.models:
        tally: Counter[str] = Counter()
        pool = candidates(model)
        random.Random(options.seed).shuffle(pool)
        for mistake in pool:
            if tally.total() == options.per_model:
                break
            with multiprocessing.get_context("fork").Pool(1) as child:
                verdict = child.apply(judge, (model, mistake))
            if verdict:
                tally[verdict[0]] += 1
            if verdict and verdict[0] != "first" and options.verbose:
                where = f"{Path(mistake.file).name}:{mistake.lines[0]}-{mistake.lines[-1]}"
                print(f"## {verdict[0]}: {mistake.kind} for {mistake.keyword} at {where}\n{verdict[1]}\n")
        print(
            f"{model:14} {tally['first']} of {tally.total()} first, {tally['shown']} more shown", flush=True
        )
        total += tally
    shown = total["first"] + total["shown"]
    print(f"blamed first: {total['first']} of {total.total()}; shown at all: {shown} of {total.total()}")


if __name__ == "__main__":
    main()
