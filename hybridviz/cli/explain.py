"""`hybridviz explain`: prints a run's findings, a size's origin, its kernels, or the page of a code."""

from __future__ import annotations

import dataclasses
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import InputError
from ..session.settings import Settings
from .options import TargetCommand, check_writable, fail_on_option, report_option, target_settings

if TYPE_CHECKING:
    from rich.console import Console

    from ..replay import Log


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
@click.option("--kernels", is_flag=True, help="Which kernel each op ended in, and why the rest were left.")
@click.option(
    "--kernel-of", "ops", multiple=True, metavar="NAME", help="The same for one op, layer or block."
)
@click.option("--codes", is_flag=True, help="List the codes that have a page.")
@target_settings
@report_option
@fail_on_option
def command(
    target: str | None,
    questions: tuple[str, ...],
    edits: tuple[str, ...],
    kernels: bool,
    ops: tuple[str, ...],
    codes: bool,
    settings: Settings,
    report: Path | None,
    fail_on: str | None,
) -> None:
    """Show a run's findings, a size's origin, its kernels, or the page of a code."""
    from ..diagnose.edit_checks import try_edit
    from ..render.terminal import console, printable
    from ..runs import Run
    from ..session.targets import trace_of
    from .reporting import fails, show_findings, write_report

    if codes or (target and re.fullmatch(r"[a-z]+([-_][a-z0-9]+)*", target) and not os.path.exists(target)):
        _show_pages(target)
        return
    check_writable(report)
    settings = dataclasses.replace(settings, compiles=kernels or bool(ops))
    run, out = Run(trace_of(target, settings)), console()
    answers = [str(run.why(question)) for question in questions]
    trial = try_edit(run.log, *edits) if edits else None
    if answers or trial:
        out.print(printable("\n\n".join(answers + [str(trial)] * bool(trial))), soft_wrap=True)
    if kernels or ops:
        _show_kernels(out, run.log, kernels, ops)
    elif not (answers or trial):
        show_findings(out, run)
    write_report(report, [run])
    sys.exit(fails([run], fail_on) or int(trial is not None and not trial.ok))


def _show_kernels(out: Console, log: Log, everything: bool, names: tuple[str, ...]) -> None:
    from ..render.kernels import explain_all, explain_named
    from ..render.terminal import print_wide

    answers = [explain_all(log)] * everything + [explain_named(log, name) for name in names]
    print_wide(out, [part for answer in answers for part in ("", *answer)][1:])


def _show_pages(code: str | None) -> None:
    from rich.markdown import Markdown

    from ..diagnose.catalogue import pages
    from ..render.terminal import console
    from ..schema import suggestion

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
