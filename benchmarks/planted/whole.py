"""How often is a mistake that is planted in a whole program blamed?

Plants one mistake at a time in a copy of one of `programs/`, drawing the kinds in turn. A mistake counts if
the program then crashes, and is blamed if the error's cause is the planted line. It is far if the crash is
not on that line, where a traceback would have found it too.

    python benchmarks/planted/whole.py [--seed N] [--per-kind N] [--verbose] [--json] [PROGRAM...]
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import random
import runpy
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from mistakes import Mistake
from slips import Slips

import hybridviz
from hybridviz.render.findings import FindingText
from hybridviz.render.terminal import plain_text

hybridviz.install()
import mxnet as mx  # noqa: E402

PROGRAMS = Path(__file__).resolve().parent / "programs"
MAX_SECONDS = 60


class Result(NamedTuple):
    """`crash` and `cause` are a file's name and a line."""

    crash: tuple[str, int] | None
    cause: tuple[str, int] | None
    diagnosis: str


def _run(folder: Path) -> Result:
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv, crash = ["main.py"], None
    mx.random.seed(0)
    try:
        with contextlib.redirect_stdout(io.StringIO()), hybridviz.record(folder / "run.hvtrace") as run:
            runpy.run_path(str(folder / "main.py"), run_name="__main__")
    except Exception as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if Path(x.filename).parent == folder]
        crash = Path(frames[-1].filename).name, frames[-1].lineno or 0
    finding = next((each for each in run.findings if each.severity != "note"), None)
    site = finding.cause.site if finding and finding.cause else None
    text = plain_text(FindingText(run.log, finding), 150) if finding else ""
    return Result(crash, site and (Path(site.file).name, site.line), text)


def tried(program: Path, mistake: Mistake | None = None) -> Result:
    """In a copy and a process of its own."""
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("fork").Pool(1) as child:
        folder = shutil.copytree(program, Path(scratch).resolve() / program.name)
        if mistake:
            (folder / Path(mistake.file).name).write_text(mistake.source, "utf-8")
        return child.apply_async(_run, (folder,)).get(MAX_SECONDS)


def mistakes_by_kind(programs: list[Path]) -> dict[str, list[Mistake]]:
    found = defaultdict(list)
    for program in programs:
        if (healthy := tried(program)).crash or healthy.diagnosis:
            raise SystemExit(f"{program.name} is not healthy:\n{healthy.diagnosis}")
        for file in sorted(program.glob("*.py")):
            for mistake in Slips(str(file), file.read_text("utf-8")):
                found[mistake.kind].append(mistake)
    return dict(sorted(found.items()))


def score(mistakes: list[Mistake], count: int, is_verbose: bool) -> Counter[str]:
    tally: Counter[str] = Counter()
    for mistake in mistakes:
        if tally["crashed"] == count:
            break
        file = Path(mistake.file)
        result, planted = tried(file.parent, mistake), [(file.name, line) for line in mistake.lines]
        if result.crash:
            is_blamed, is_far = result.cause in planted, result.crash not in planted
            tally.update(crashed=1, blamed=is_blamed, far=is_far, far_blamed=is_far and is_blamed)
            if is_verbose and not is_blamed:
                where = f"{file.relative_to(PROGRAMS)}:{mistake.lines[0]}"
                print(f"## {mistake.kind} at {where}: {mistake.keyword}\n{result.diagnosis}\n", flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="*", default=sorted(each.name for each in PROGRAMS.iterdir()))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--per-kind", type=int, default=20)
    parser.add_argument("--verbose", action="store_true", help="print the diagnoses that blame another line")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    scores = {}
    for kind, mistakes in mistakes_by_kind([PROGRAMS / name for name in options.programs]).items():
        random.Random(options.seed).shuffle(mistakes)
        scores[kind] = score(mistakes, options.per_kind, options.verbose)
    scores["all"] = sum(scores.values(), Counter())
    if options.json:
        print(json.dumps(scores))
        return
    print(f"{'':16}{'blamed':>10}{'of the far':>14}")
    for kind, x in scores.items():
        print(f"{kind:16}{x['blamed']:3} of {x['crashed']:3}{x['far_blamed']:7} of {x['far']:3}")


if __name__ == "__main__":
    main()
