"""`hybridviz demo`: lists and opens the bundled sample models."""

from __future__ import annotations

import sys

import click

from .options import completer


def _names() -> list[str]:
    from ..samples import samples

    return list(samples())


@click.command("demo")
@click.argument("name", required=False, shell_complete=completer(_names))
@click.option("--list", "listing", is_flag=True, help="List the samples.")
@click.option("--strict/--no-strict", default=None, help="Fail as MXNet failed. The default without a NAME.")
@click.option("--text", is_flag=True, help="Print the findings, as when there is no terminal.")
def command(name: str | None, listing: bool, strict: bool | None, text: bool) -> None:
    """Open a bundled sample model in the debugger. Without a NAME, a Symbol meets an NDArray."""
    from ..samples import DEFAULT, sample_named, samples

    if listing:
        for each, sample in samples().items():
            click.echo(f"{each:22} {sample.summary}")
        return
    sample = sample_named(name or DEFAULT)
    settings = sample.settings(name is None if strict is None else strict)
    if sys.stdin.isatty() and sys.stdout.isatty() and not text:
        from ..tui import open_debugger

        open_debugger(str(sample.path), settings)
        return
    from ..render.terminal import console
    from ..runs import Run
    from ..session.targets import trace_of
    from .reporting import show_findings

    out, options = console(), f"--strict --mxnet {settings.mxnet} " * settings.strict
    out.print(f"{sample.summary}\n$ hybridviz run {options}{sample.path}\n", style="dim", soft_wrap=True)
    out.file.flush()
    show_findings(out, Run(trace_of(str(sample.path), settings)))
    out.print("\n`hybridviz demo --list` has the other samples.", style="dim")
