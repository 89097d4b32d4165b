"""`hybridviz run`: runs a script on our runtime, records it, and prints the findings."""

from __future__ import annotations

import atexit
import dataclasses
import gc
import os
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..session.settings import Settings
from ..session.targets import refuse_records
from .options import check_writable, complete_files, fail_on_option, report_option, run_settings

if TYPE_CHECKING:
    from ..diagnose import Finding
    from ..early_warnings import WarningWatch
    from ..runs import Run

# A log is many objects and little garbage. At Python's own threshold, collecting takes a third of the time.
_OBJECTS_PER_COLLECTION = 200_000


class LikePython(click.Command):
    """A command that parses as `python` does: `-m MODULE` ends our options, just as a script does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with_value = {
            name for each in self.params if not getattr(each, "is_flag", True) for name in each.opts
        }
        index = 0
        while index < len(args) and args[index].startswith("-") and args[index] not in ("-m", "--"):
            index += 2 if args[index] in with_value else 1
        if args[index : index + 1] == ["-m"]:
            args = [*args[:index], "--", *args[index:]]
        return super().parse_args(ctx, args)


script_argument = click.argument(
    "words",
    nargs=-1,
    required=True,
    metavar="SCRIPT [ARGS...] | -m MODULE [ARGS...]",
    type=click.UNPROCESSED,
    shell_complete=complete_files,
)


def split_command(words: tuple[str, ...], settings: Settings) -> tuple[tuple[str, ...], Settings]:
    """The script or the module, and `settings` with its arguments."""
    count = 2 if words[0] == "-m" else 1
    if len(words) < count:
        raise click.UsageError("-m needs the name of a module")
    refuse_records(words[0])
    return words[:count], dataclasses.replace(settings, arguments=words[count:])


@click.command("run", cls=LikePython, context_settings={"allow_interspersed_args": False})
@script_argument
@run_settings
@report_option
@fail_on_option
def command(words: tuple[str, ...], settings: Settings, report: Path | None, fail_on: str | None) -> None:
    """Run a script as python would, record it and diagnose it.

    Inside it, `import mxnet` is our runtime. Findings go to standard error.
    """
    from ..early_warnings import WarningWatch
    from ..session.launch import Script

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    target, settings = split_command(words, settings)
    check_writable(report)
    script = Script(target, settings)
    watch = WarningWatch(script.trace)
    outcome = script.run(lambda: _print_early(watch))
    from .reporting import fails, write_report  # which the script need not wait for

    runs = watch.final_runs(outcome.other_traces)
    _print(runs, watch.is_new)
    for run in runs[:1]:
        run.embed_cited_sources()
    write_report(report, runs)
    atexit.register(gc.freeze)  # Or Python would search the whole log for garbage on its way out.
    if outcome.status < 0:
        _end_by_signal(-outcome.status)
    sys.exit(outcome.status or fails(runs, fail_on))


def _print_early(watch: WarningWatch) -> None:
    if (found := watch.new_warnings()) and watch.run:
        from ..render.findings import print_findings
        from ..render.terminal import console

        print_findings(out := console(stderr=True), watch.run.log, found)
        out.print()


def _print(runs: list[Run], is_new: Callable[[Finding], bool]) -> None:
    if not any(run.findings for run in runs):
        return
    from ..diagnose import UNEXPLAINED
    from ..diagnose.dialects import refusing_versions
    from ..render.findings import print_findings, severity_counts
    from ..render.terminal import console

    out = console(stderr=True)
    for run in runs:
        print_findings(
            out, run.log, [each for each in run.findings if each.severity != "note" and is_new(each)], True
        )
    for run in runs:
        ours = [each for each in run.findings if each.code != UNEXPLAINED or each.fixes]
        is_loud = any(each.severity != "note" for each in ours)
        if ours and (run is runs[0] or is_loud):
            name = "" if run is runs[0] else f" {shlex.quote(str(run.path))}"
            advice = f"`hybridviz debug{name}` steps through the run"
            reading = f"`hybridviz explain{name}` shows {'them' if len(ours) > 1 else 'it'}"
            has_notes = any(each.severity == "note" for each in ours)
            parts = [reading] * has_notes + [advice] * is_loud
            if any(each.code == "refused-elsewhere" for each in ours):
                parts.insert(0, f"{refusing_versions(run.log)} would refuse this script")
            out.print(
                f"{chr(10) * is_loud}hybridviz: {severity_counts(ours)}. {'; '.join(parts)}.",
                style="dim",
                soft_wrap=True,
            )


def _end_by_signal(number: int) -> None:
    """Die as the script did, so that a shell sees the same status."""
    sys.stderr.flush()
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)
