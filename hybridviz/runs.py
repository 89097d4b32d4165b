"""A recorded run, as the library offers it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

from . import origins
from .diagnose import Finding, diagnose
from .errors import InputError
from .origins import Explanation
from .replay import Log, Reader, main_graph, tracks
from .schema import events

MAX_FOLLOWED_INPUTS = 8


class Curve(NamedTuple):
    """One training curve. `values[i]` belongs to `steps[i]`. NaN stands for any value that was not finite."""

    steps: list[int]
    values: list[float]


class TrainingHistory:
    """The course of a run's training so far, with curves by name."""

    def __init__(self, run: Run) -> None:
        def curves(found: Iterable[tracks.Track]) -> dict[str, Curve]:
            return {each.name: Curve(list(each.series.steps), list(each.series.values)) for each in found}

        self._run, history = run, run.log.history
        gradients = tracks.weight_tracks(history, "gradient")
        self.steps, self.epochs = history.last_step, history.epoch_starts()
        self.losses, self.rates = curves(tracks.loss_tracks(history)), curves(tracks.rate_tracks(history))
        self.gradients, self.updates = curves(gradients), curves(tracks.weight_tracks(history, "update"))
        self.watched = curves(tracks.watched_tracks(history))
        self.runaways = {each.name: each.onset for each in gradients if each.onset}

    def _repr_svg_(self) -> str | None:
        from .render.pictures import chart_of

        try:
            return chart_of(self._run.log, self._run.findings).draw("svg").decode()
        except InputError:
            return None

    def __repr__(self) -> str:
        return f"<History of {self._run.log.started.target}: {self.steps} steps>"


class Run:
    """The reader of one trace. While that is still being written, it answers for what is there so far."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._reader = Path(path), Reader(path)
        self._diagnosed: tuple[int, list[Finding]] | None = None
        self._reader.poll()

    @classmethod
    def readable(cls, paths: Iterable[Path]) -> list[Self]:
        """After a script has run, trouble with its traces must not change how it ended."""
        runs = []
        for path in paths:
            try:
                runs.append(cls(path))
            except InputError as error:
                print(f"hybridviz: {error}", file=sys.stderr)
        return runs

    @property
    def log(self) -> Log:
        if not self._reader.log.is_finished:
            self._reader.poll()
        return self._reader.log

    @property
    def findings(self) -> list[Finding]:
        """Errors, then warnings, then notes."""
        log = self.log
        if self._diagnosed is None or self._diagnosed[0] != log.count:
            self._diagnosed = log.count, diagnose(log)
        return self._diagnosed[1]

    @property
    def history(self) -> TrainingHistory:
        """Losses, learning rates, and each parameter's gradients and updates, by training step."""
        return TrainingHistory(self)

    def embed_cited_sources(self) -> None:
        """Add to the trace the modules, such as a config file, that its findings had to read.

        After an error that includes those behind the inputs, since they are likely to be edited next.
        """
        failed = main_graph(self.log) if self.log.events_of(events.RunFailed) else None
        for node in failed.inputs[:MAX_FOLLOWED_INPUTS] if failed else ():
            with contextlib.suppress(Exception):  # A fault of ours must not change how the script ended.
                origins.input_origins(self.log, node)
        borrowed = self.log.sources.borrowed if self.findings else {}
        with contextlib.suppress(OSError), open(self.path, "ab") as stream:
            stream.writelines(
                events.encode(events.SourceRead(*each)) for each in borrowed.items() if self.log.is_finished
            )

    def why(self, name: str) -> Explanation:
        """Why a parameter, a block's output or a node has its shape.

        `name:axis` asks about one axis, and `name:dtype` about the dtype.
        """
        return origins.why(self.log, name)

    def render(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Draw the run into a file, whose extension chooses the format: `.html` is a page to explore.

        `options` are the command's, with `source=False` for `--no-source`.
        """
        from .render.pictures import render

        render(self.log, self.findings, path, **options)

    def _repr_html_(self) -> str | None:
        """How Jupyter shows a run. One with nothing to draw falls back to its text."""
        from .render.page import PageOptions, run_page

        try:
            return run_page(self.log, self.findings, PageOptions()).in_frame()
        except InputError:
            return None

    def _repr_svg_(self) -> str | None:
        """For a viewer of notebooks that runs no scripts."""
        from .render.pictures import sheet_of

        try:
            return sheet_of(self.log, self.findings).draw("svg").decode()
        except InputError:
            return None

    def report(self) -> dict[str, Any]:
        """What `--report` writes."""
        log = self.log
        uncaught = [log.errors[each.error] for each in log.events_of(events.RunFailed) if each.test is None]
        return {
            "exception": uncaught[-1].classes if uncaught else None,
            "findings": [finding.as_json() for finding in self.findings],
            "trace": str(self.path),
        }

    def __repr__(self) -> str:
        return f"<Run of {self.log.started.target}: {len(self.findings)} findings>"
