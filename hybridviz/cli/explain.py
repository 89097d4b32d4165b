"""`hybridviz explain`."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import click

from ..errors import InputError
from ..session.settings import Settings
from .options import TargetCommand, fail_on_option, report_option, target_settings


@click.command("explain", cls=TargetCommand)
@click.argument("target", required=False, metavar="[TARGET | CODE]", type=click.Path(readable=False))
@click.option(
    "--why",
    "questions",
    multiple=True,
    metavar="NAME[:AXIS]",
    help="Where a size comes from. NAME:dtype asks about the dtype.",
)
@click.option(
    "--try",
    "edits",
    multiple=True,
    metavar="EDIT",
    help="Solve the recorded graph again with stem.padding=1 or data=1,3,32,32. Exits 1 if it cannot.",
)
@click.option("--codes", is_flag=True, help="List the codes that have a page.")
@target_settings
@report_option
@fail_on_option
def command(
    target: str | None,
    questions: tuple[str, ...],
    edits: tuple[str, ...],
    codes: bool,
    settings: Settings,
    report: Path | None,
    fail_on: str | None,
) -> None:
    """Show a run's findings, a size's origin, or the page of a code."""
    from ..diagnose.trials import try_edit
    from ..render.terminal import console, printable
    from ..runs import Run
    from ..session.targets import trace_of
    from .reporting import check_writable, fails, show_findings, write_report

    if codes or (target and re.fullmatch(r"[a-z]+([-_][a-z0-9]+)*", target) and not os.path.exists(target)):
        _show_pages(target)
        return
    check_writable(report)
    run, out = Run(trace_of(target, settings)), console()
    answers = [str(run.why(question)) for question in questions]
    trial = try_edit(run.log, *edits) if edits else None
    if answers or trial:
        out.print(printable("\n\n".join(answers + [str(trial)] * bool(trial))), soft_wrap=True)
    else:
        show_findings(out, run)
    write_report(report, [run])
    sys.exit(fails([run], fail_on) or int(trial is not None and not trial.ok))


def _show_pages(code: str | None) -> None:
    from rich.markdown import Markdown

    from runtime.core.errors import suggestion

    from ..diagnose.catalogue import pages
    from ..render.terminal import console

    out = console()
    if code is None:
        out.print("\n".join(f"{page.severity:8} {page.code}" for page in pages().values()))
    elif code not in pages():
        hint = suggestion(code, pages()) or " `hybridviz explain --codes` lists the codes."
        raise InputError(f"{code!r} is neither a file nor a code.{hint}")
    elif out.is_terminal:
        out.print(Markdown(pages()[code].markdown(2), code_theme="ansi_dark"))
    else:
        out.print(pages()[code].markdown(), soft_wrap=True, end="")
