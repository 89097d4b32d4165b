"""The help page of each code. `hybridviz explain CODE` prints it, and tests run its example."""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass
from importlib import resources

from ..schema import DIVERGENCES

PREAMBLE = "import mxnet as mx\nfrom mxnet import autograd, gluon\nfrom mxnet.gluon import nn\n\n"
BLAMED = "# <- here"


@dataclass(frozen=True)
class Page:
    """The help page of one code.

    Run with `options`, `example` gives this finding on the line that is marked.
    """

    code: str
    severity: str
    text: str
    example: str = ""
    options: tuple[str, ...] = ()
    strict: str = ""  # the exception that the example raises under --strict

    @property
    def script(self) -> str:
        return PREAMBLE + self.example

    def markdown(self, level: int = 1) -> str:
        parts = [f"{'#' * level} {self.code}", f"*{self.severity.capitalize()}.* {self.text}"]
        if self.options:
            parts.append(f"With `{' '.join(self.options)}`:")
        if self.example:
            parts.append(f"```python\n{self.example}```")
        return "\n\n".join(parts) + "\n"


def _page(code: str, entry: dict[str, str]) -> Page:
    text, severity = " ".join(entry.get("text", "").split()), entry.get("severity", "")
    if row := DIVERGENCES.get(code):
        refusal = f" With `--strict` the example raises `{entry['strict']}`." if "strict" in entry else ""
        text, severity = f"{text} MXNet {row.mxnet}. We {row.ours}.{refusal}", row.severity
    options = tuple(entry.get("options", "").split())
    return Page(code, severity, text, entry.get("example", ""), options, entry.get("strict", ""))


@functools.cache
def pages() -> dict[str, Page]:
    folder = resources.files(__package__) / "pages"
    topics = [
        tomllib.loads((folder / f"{name}.toml").read_text("utf-8"))
        for name in ("errors", "warnings", "silent", "divergences", "devices")
    ]
    return {code: _page(code, entry) for topic in topics for code, entry in topic.items()}
