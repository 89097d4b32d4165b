"""`%load_ext hybridviz`, for IPython and Jupyter."""

from __future__ import annotations

import ast
import sys
from contextlib import ExitStack
from types import TracebackType
from typing import Any

from .diagnose import UNEXPLAINED
from .render.findings import FindingText
from .render.terminal import plain_text
from .runs import Run
from .schema import Coded
from .session import in_process
from .session.shim import _hybridviz_shim as shim


class _Cells:
    """Records all cells into one trace, so that a chain can lead into an earlier cell."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.cleanup = shell, ExitStack()
        self.recorder = self.cleanup.enter_context(in_process.recording(None, "notebook"))
        self.run = Run(self.recorder.path)
        self._told: set[tuple[str, int]] = set()

    def visit(self, tree: ast.Module) -> Any:
        """As one of the shell's transformers of syntax, lends each cell NumPy 1's behaviour."""
        return shim.loading().rewritten(tree)

    def on_exception(
        self,
        shell: Any,
        kind: type[BaseException],
        error: BaseException,
        traceback: TracebackType | None,
        tb_offset: int | None = None,
    ) -> list[str] | None:
        """Our errors are shown as their diagnosis. `%tb` still has the traceback."""
        sys.last_type, sys.last_value, sys.last_traceback = kind, error, traceback
        shim.part(".core.record").describe_failure(self.recorder, error, shown=True)
        texts = self._news()
        if isinstance(error, Coded) and texts:
            shell._showtraceback(kind, error, texts)
            return texts
        shell.showtraceback((kind, error, traceback), tb_offset=tb_offset)
        self._print(texts)
        return None

    def after_cell(self, result: object) -> None:
        self.recorder.take_stock()
        self._print(self._news())

    def _news(self) -> list[str]:
        loud = [each for each in self.run.findings if each.severity != "note" and each.code != UNEXPLAINED]
        news = [each for each in loud if (each.code, each.position) not in self._told]
        self._told.update((each.code, each.position) for each in news)
        return [plain_text(FindingText(self.run.log, each), 100) for each in news]

    @staticmethod
    def _print(texts: list[str]) -> None:
        for text in texts:
            print(text, file=sys.stderr)


_loaded: dict[object, _Cells] = {}


def load_ipython_extension(shell: Any) -> None:
    """Make `import mxnet` our runtime, and diagnose each cell. `hybridviz_run` holds the recorded run."""
    in_process.install(None, False)
    cells = _loaded[shell] = _Cells(shell)
    shell.set_custom_exc(
        (Exception,), lambda *arguments, **options: cells.on_exception(*arguments, **options)
    )
    shell.events.register("post_run_cell", cells.after_cell)
    shell.ast_transformers.append(cells)
    shell.push({"hybridviz_run": cells.run})


def unload_ipython_extension(shell: Any) -> None:
    cells = _loaded.pop(shell)
    shell.set_custom_exc((), None)
    shell.events.unregister("post_run_cell", cells.after_cell)
    shell.ast_transformers.remove(cells)
    cells.cleanup.close()
