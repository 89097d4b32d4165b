"""The options and helpers that `render`, `show` and `diff` share."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..session.settings import Settings
    from ..weights import WeightFile

graph_option = click.option(
    "--graph", type=int, metavar="N", help="Which of the run's graphs. Default: the failed or main one."
)
depth_option = click.option(
    "--depth", type=click.IntRange(1), help="How many levels of blocks to show. Default: as many as fit."
)
source_option = click.option(
    "--no-source", "source", flag_value=False, default=True, help="Leave source code out of what is written."
)
theme_option = click.option(
    "--theme", type=click.Choice(["light", "dark"]), help="Default: light, or for a page the reader's own."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=20.0,
    metavar="SECONDS",
    help="Fold further if a layout takes longer. Default: 20.",
)


@contextmanager
def rare_collections() -> Iterator[None]:
    """A log's objects all stay alive, and looking for garbage among them takes a fifth of the time."""
    before = gc.get_threshold()
    gc.set_threshold(200_000, 50, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def tell(lines: Iterable[str]) -> None:
    from ..render.terminal import printable

    for line in lines:
        click.echo(printable(line), err=True)


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that is rewritten and then erased. Elsewhere, nothing."""
    is_terminal, is_shown = sys.stderr.isatty(), False

    def progress(text: str) -> None:
        nonlocal is_shown
        if is_terminal:
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)
            is_shown = True

    try:
        yield progress
    finally:
        if is_shown:
            click.echo("\r\x1b[K", err=True, nl=False)


def open_with_weights(target: str | None, settings: Settings) -> tuple[Path, WeightFile | None]:
    """The trace, and the weights of a model file."""
    from ..session.targets import check_options, resolve, trace_of

    kind, path = resolve(target)
    if kind != "model":
        return trace_of(target, settings), None
    from ..session.checkpoint import open_checkpoint
    from ..session.model_files import record_model
    from ..weights import weights_of

    check_options(kind, settings)
    checkpoint = open_checkpoint(path, settings)
    return record_model(checkpoint, settings), weights_of(checkpoint)
