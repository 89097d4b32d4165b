"""`hybridviz fix`."""

from __future__ import annotations

import dataclasses
import sys

import click

from ..session.settings import FIX_SECONDS, Settings
from .options import complete_files, run_settings
from .run import LikePython


@click.command("fix", cls=LikePython, context_settings={"allow_interspersed_args": False})
@click.argument(
    "words",
    nargs=-1,
    required=True,
    metavar="SCRIPT [ARGS...] | -m MODULE [ARGS...]",
    type=click.UNPROCESSED,
    shell_complete=complete_files,
)
@click.option("--write", is_flag=True, help="Apply the edits that are proved.")
@click.option(
    "--seconds",
    type=click.FloatRange(1),
    default=FIX_SECONDS,
    help=f"How long all runs together may take. Default: {FIX_SECONDS}.",
)
@run_settings
def command(words: tuple[str, ...], write: bool, seconds: float, settings: Settings) -> None:
    """Find an edit, prove it by running the script again, and print the diff.

    Each run is made in a copy, and changes none of your files. Exits 1 if no repair is proved.
    """
    from ..render.findings import print_findings
    from ..render.terminal import console, printable
    from ..repair import Search

    count = 2 if words[0] == "-m" else 1
    if len(words) < count:
        raise click.UsageError("-m needs the name of a module")
    if settings.trace:
        raise click.UsageError("fix keeps no trace; use --trace with run")
    err = console(stderr=True)

    def tell(text: str, style: str = "dim") -> None:
        err.print(printable(text), style=style, soft_wrap=True)

    search = Search(words[:count], dataclasses.replace(settings, arguments=words[count:]), seconds, tell)
    tell(
        f"hybridviz: running {' '.join(words[:count])} again, once for each edit to try, for up to {seconds:g} s. "
        "What it writes to files is discarded; what it sends over a network is sent."
    )
    start = search.first_run()
    if not start.findings:
        stopped = f"in its first {start.seconds:.0f} s" if start.status is None else "before it ended"
        problem = start.refusal or (
            start.status and f"it exits with status {start.status}, and there is no finding"
        )
        tell(
            f"hybridviz: {f'cannot repair it: {problem}' if problem else f'nothing to repair: no error or warning {stopped}'}.",
            "",
        )
        sys.exit(int(bool(problem)))
    for finding in start.findings:
        tell(str(finding), "")
    repair = search.repair(start)
    if repair is None:
        print_findings(err, start.run.log, start.findings)
        why = (
            "time ran out; --seconds gives it more" if search.is_out_of_time else f"of {search.trials} tried"
        )
        tell(
            f"\nhybridviz: no edit is proved ({why})."
            if search.trials
            else "\nhybridviz: there is no edit to try.",
            "",
        )
        sys.exit(1)
    click.echo(printable(repair.changes.diff()))
    for line in repair.proof():
        tell(line, "")
    if write:
        repair.changes.write()
    tell("hybridviz: written." if write else "hybridviz: nothing is written; --write applies this.", "")
