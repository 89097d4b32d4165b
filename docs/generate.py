"""Rewrites the parts of the manual that come from the code: `python docs/generate.py`.

Each lies between `<!-- generated: NAME -->` and `<!-- end -->`. A test fails when one is out of date.
"""

from __future__ import annotations

import dataclasses
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from hybridviz.cli import main
from hybridviz.diagnose.catalogue import PREAMBLE, pages
from runtime.core import ops  # noqa: F401  It fills the registry.
from runtime.core.compat.dialect import VERSIONS
from runtime.core.compat.divergences import DIVERGENCES, Divergence
from runtime.core.compat.left_out import LEFT_OUT
from runtime.core.events import EVENT_TYPES
from runtime.core.ir.op import REGISTRY

_GENERATED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(headings: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (headings, *rows)]
    lines.insert(1, ["---"] * len(headings))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _versions(row: Divergence) -> str:
    found = sorted(each for each in row.versions if each != "2.0-dev")
    return "all" if row.versions == set(VERSIONS) else " to ".join(dict.fromkeys([found[0], found[-1]]))


def divergences() -> str:
    rows = (
        (
            f"[{row.code}](catalogue.md#{row.code})",
            _versions(row),
            row.mxnet,
            row.ours,
            row.severity + "; refused under `--strict`" * row.refusable,
        )
        for row in DIVERGENCES.values()
    )
    return table(("Code", "Versions", "MXNet...", "We...", "Finding"), rows)


def left_out() -> str:
    rows = ((row.feature, as_code(row.names), row.instead) for row in LEFT_OUT)
    return table(("Feature", "In", "Instead"), rows)


def operators() -> str:
    families = defaultdict(set)
    for cls in REGISTRY.values():
        if not cls.is_internal and ".ops." in cls.__module__:
            families[cls.__module__.rpartition(".")[2].strip("_").replace("_", " ")].add(cls.name)
    return table(("Family", "Operators"), ((key, as_code(sorted(families[key]))) for key in sorted(families)))


def catalogue() -> str:
    text = f"```python\n{PREAMBLE.strip()}\n```\n"
    for severity in ("error", "warning", "note"):
        text += f"\n## {severity.capitalize()}s\n"
        text += "".join(f"\n{page.markdown(3)}" for page in pages().values() if page.severity == severity)
    return text


def events() -> str:
    def remarks(cls: type) -> str:
        return "" if (cls.__doc__ or "").startswith(f"{cls.__name__}(") else cls.__doc__ or ""

    rows = (
        (
            f"`{kind}`",
            f"`{cls.__name__}`",
            as_code(each.name for each in dataclasses.fields(cls)),
            remarks(cls),
        )
        for kind, cls in EVENT_TYPES.items()
    )
    return table(("Kind", "Class", "Fields", "Remarks"), rows)


def commands() -> str:
    outer, sections = click.Context(main, info_name="hybridviz", **main.context_settings), []
    for name in main.list_commands(outer):
        command = main.get_command(outer, name)
        context = click.Context(command, outer, name, terminal_width=110, max_content_width=110)
        sections.append(f"## {name}\n\n```text\n{textwrap.dedent(command.get_help(context))}\n```\n")
    return "\n".join(sections)


PARTS: dict[str, Callable[[], str]] = {
    part.__name__.replace("_", "-"): part
    for part in (divergences, left_out, operators, catalogue, events, commands)
}


def regenerated(text: str) -> str:
    return _GENERATED.sub(lambda found: found[1] + PARTS[found[2]]() + found[3], text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
