"""The `hybridviz` command. Each subcommand is one module, which imports what it needs only when it runs."""

from __future__ import annotations

import errno
import importlib
import io
import sys

import click

from ..errors import InputError

COMMANDS = ("run", "fix", "debug", "render", "explain", "show", "diff", "export", "demo")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f".{cmd_name}", __name__).command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            problem = str(error)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            problem = f"cannot write {error.filename or 'the output'}: {error.strerror}"
            sys.stdout = io.StringIO()  # Or else Python fails once more, flushing it at exit.
        from ..render.terminal import printable

        click.echo(f"hybridviz: {printable(problem)}", err=True)
        raise click.exceptions.Exit(2)


@click.group("hybridviz", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hybridviz")
def main() -> None:
    """Run, record, diagnose and draw unmodified MXNet Gluon code.

    A TARGET is a script, a trace or a -symbol.json file. Left out, it is the last run.
    """
