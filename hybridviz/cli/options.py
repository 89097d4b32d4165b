"""The options that several commands share."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..schema import DEFAULT_VERSION, VERSIONS, suggestion
from ..session.settings import Settings

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Command = Callable[..., None]
FILE = click.Path(dir_okay=False, path_type=Path)
_SCRIPT_ARGUMENTS = "hybridviz.script_arguments"


def complete_files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return FILE.shell_complete(ctx, param, typed)


def completer(choices: Callable[[], Iterable[str]]) -> Callable[..., list[str]]:
    """Shell completion from `choices`, which is called only then."""
    return lambda ctx, param, typed: [each for each in choices() if each.startswith(typed)]


def _version(ctx: click.Context, param: click.Parameter, text: str) -> str:
    version = re.sub(r"^(\d\.\d)\.\d\w*$", r"\1", text)  # 1.9.1 is 1.9
    if version not in VERSIONS:
        raise click.BadParameter(f"{text!r} is not one of 1.0 to 1.9, 2.0 and 2.0-dev")
    return version


def _shapes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        parts = re.split(r"\s*[,xX×*]\s*|\s+", sizes.strip("()[], "))
        if not all(part.isascii() and part.isdigit() and len(part) < 19 and int(part) for part in parts):
            raise click.BadParameter(f"{text!r} is not a shape; write it as data=1,3,224,224")
        if name.strip() in shapes:
            raise click.BadParameter("give each input one shape, and its name, as data=1,3,224,224")
        shapes[name.strip()] = tuple(map(int, parts))
    return shapes


def _codes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    codes = tuple(code for text in texts for code in text.split(","))
    if codes:
        from ..diagnose.catalogue import pages

        if unknown := next((code for code in codes if code not in pages()), None):
            raise click.BadParameter(f"{unknown!r} is not a code.{suggestion(unknown, pages())}")
    return codes


_RUN_OPTIONS = (
    click.option(
        "--mxnet",
        metavar="VERSION",
        default=DEFAULT_VERSION,
        callback=_version,
        shell_complete=completer(lambda: VERSIONS),
        help="Whose rules apply where versions conflict: 1.0 to 1.9 (default), 2.0 or 2.0-dev.",
    ),
    click.option(
        "--strict", is_flag=True, help="Refuse what that version refuses, and diagnose the refusal."
    ),
    click.option("--trace", type=FILE, help="Where to record. Default: the cache folder."),
    click.option("--values", is_flag=True, help="Also watch every op's values: statistics and times."),
    click.option(
        "--compare", is_flag=True, help="Find where eager, hybridized, partitioned and GPU results part."
    ),
    click.option(
        "--ignore",
        metavar="CODE",
        multiple=True,
        callback=_codes,
        help="Leave out the warnings and notes of this code. May be repeated.",
    ),
    click.option("--gpu-as-cpu", is_flag=True, help="Run GPU contexts on the CPU, and keep them distinct."),
    click.option("--tf32", is_flag=True, help="Let a GPU round the operands of float32 products to TF32."),
)
_MODEL_OPTIONS = (
    click.option(
        "--params", type=FILE, help="A model file's parameters, or `none`. Default: the file beside it."
    ),
    click.option(
        "--shape",
        "shapes",
        metavar="NAME=SIZES",
        multiple=True,
        callback=_shapes,
        help="The shape of a model file's input, as data=1,3,224,224.",
    ),
)
report_option = click.option("--report", type=FILE, help="Also write the findings as JSON.")
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    help="Exit 1 on a finding of this severity or worse.",
)


def _gathering(options: tuple[Callable[[Command], Command], ...], command: Command) -> Command:
    @functools.wraps(command)
    def with_settings(**given: Any) -> None:
        chosen = {key: given.pop(key) for key in Settings.__dataclass_fields__ if key in given}
        chosen["arguments"] = click.get_current_context().meta.get(_SCRIPT_ARGUMENTS, ())
        command(settings=Settings(**chosen), **given)

    wrapped: Command = with_settings
    for option in reversed(options):
        wrapped = option(wrapped)
    return wrapped


def run_settings(command: Command) -> Command:
    """Adds the options for running a script, which reach `command` as `settings`."""
    return _gathering(_RUN_OPTIONS, command)


def target_settings(command: Command) -> Command:
    """The same, with the options for a model file. Use it with `cls=TargetCommand`."""
    return _gathering(_RUN_OPTIONS + _MODEL_OPTIONS, command)


class TargetCommand(click.Command):
    """A command that takes options anywhere, and keeps what follows `--` for the script."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_SCRIPT_ARGUMENTS] = tuple(args[end + 1 :])
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS...]"]


_INPUT_ENDINGS = (".py", ".pyw", ".params", ".hvtrace", "-symbol.json")


def check_writable(path: Path | None) -> None:
    """Before a long run, rather than after it."""
    if path is not None and not path.exists() and not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    if path is not None and path.is_file() and path.name.endswith(_INPUT_ENDINGS):
        raise InputError(f"{path} is not a report, so it will not be overwritten")
