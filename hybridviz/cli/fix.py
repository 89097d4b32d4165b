"""`hybridviz fix`: searches for the edits that repair a script."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from ..errors import InputError
from ..session.settings import FIX_SECONDS, Settings
from .options import run_settings
from .run import LikePython, script_argument, split_command

if TYPE_CHECKING:
    from ..repair import Outcome, Search


@click.command("fix", cls=LikePython, context_settings={"allow_interspersed_args": False})
@script_argument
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
    target, settings = split_command(words, settings)
    if settings.trace:
        raise click.UsageError("fix keeps no trace; use --trace with run")
    if os.name != "posix":
        raise InputError("fix needs Linux or macOS to keep its trials from your files")
    from ..render.terminal import printable
    from ..repair import Search

    for number in (signal.SIGTERM, signal.SIGHUP):  # As after Ctrl-C, the trial and its folder must go.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    search = Search(target, settings, seconds, lambda text: _tell(text, "dim"))
    _tell(
        f"hybridviz: running {' '.join(target)} again, once for each edit to try, for up to {seconds:g} s. "
        "What it writes to files is discarded; what it sends over a network is sent.",
        "dim",
    )
    start = search.first_run()
    if start.refusal or not start.findings:
        _end_without_trials(start)
    for finding in start.findings:
        _tell(str(finding))
    if (repair := search.repair(start)) is None:
        _end_unproved(search, start)
    click.echo(printable(repair.changes.diff()))
    _tell("\n".join(repair.proof()))
    if write:
        repair.changes.write()
    _tell("hybridviz: written." if write else "hybridviz: nothing is written; --write applies this.")


def _tell(text: str, style: str = "") -> None:
    from ..render.terminal import console, printable

    console(stderr=True).print(printable(text), style=style, soft_wrap=True, markup=False)


def _end_without_trials(start: Outcome) -> NoReturn:
    if start.refusal:
        problem = start.refusal
    elif start.status is None:
        problem = f"no error or warning in its first {start.seconds:.0f} s; --seconds lets it run longer"
    elif start.status:
        problem = f"it exits with status {start.status}, and there is no finding"
    else:
        _tell("hybridviz: nothing to repair: it runs to its end with no error or warning.")
        sys.exit(0)
    _tell(f"hybridviz: cannot repair it: {problem}.")
    sys.exit(1)


def _end_unproved(search: Search, start: Outcome) -> NoReturn:
    from ..render.findings import print_findings
    from ..render.terminal import console

    print_findings(console(stderr=True), start.run.log, start.findings)
    if search.is_out_of_time:
        _tell("\nhybridviz: time ran out before an edit was proved; --seconds gives it more.")
    elif search.trials:
        _tell(f"\nhybridviz: no edit is proved, of {search.trials} tried.")
    else:
        _tell("\nhybridviz: there is no edit to try.")
    sys.exit(1)
