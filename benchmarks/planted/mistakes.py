"""One-line slips of the kinds that people make, for any call in a model's source."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

SIZES = {
    "channels",
    "in_channels",
    "out_channels",
    "units",
    "in_units",
    "input_size",
    "hidden_size",
    "mid_channels",
}
WINDOWS = {"kernel_size", "strides", "stride", "padding", "pool_size", "dilation"}
AXES = {"axis", "dim"}
FLAGS = {"flatten", "keepdims", "transpose_a", "transpose_b", "ceil_mode"}
SHAPES = {"shape", "axes"}


@dataclass(frozen=True)
class Mistake:
    """`lines` are those of the call that it spoils, and `source` is the whole file with it."""

    file: str
    lines: range
    kind: str
    keyword: str
    source: str


def _slips(keyword: str, value: ast.expr, names: list[str]) -> Iterator[tuple[str, ast.expr | None]]:
    """None leaves the argument out."""
    text = ast.unparse(value)
    if keyword in SIZES:
        for other in names:
            if (
                isinstance(value, ast.Name)
                and other != value.id
                and other.endswith(("channels", "units", "size"))
            ):
                yield "wrong variable", ast.Name(other)
        yield "wrong size", _parsed(f"({text}) * 2")
    elif keyword in WINDOWS:
        yield "left out", None
        if isinstance(value, ast.Constant) and isinstance(value.value, int):
            yield "wrong window", ast.Constant(value.value + 1)
            yield "wrong window", ast.Constant(abs(value.value - 1))
    elif keyword in AXES:
        yield "wrong axis", ast.Constant(1 if text != "1" else 0)
    elif keyword in FLAGS and isinstance(value, ast.Constant):
        yield "wrong flag", ast.Constant(not value.value)
    elif keyword in SHAPES and isinstance(value, ast.Tuple) and len(value.elts) > 2:
        entries = value.elts
        yield "swapped entries", ast.Tuple([*entries[:-2], entries[-1], entries[-2]])
        if not isinstance(entries[-1], ast.Constant | ast.UnaryOp):
            yield "wrong size", ast.Tuple([*entries[:-1], _parsed(f"({ast.unparse(entries[-1])}) * 2")])


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def mistakes_in(file: str, source: str, lines: set[int]) -> Iterator[Mistake]:
    """Every slip in the calls that start on `lines`. Each keeps the file's line numbers."""
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        names = [each.arg for each in function.args.args]
        for call in (
            node for node in ast.walk(function) if isinstance(node, ast.Call) and node.lineno in lines
        ):
            span = range(call.lineno, (call.end_lineno or call.lineno) + 1)
            for keyword, argument, given in _arguments(call):
                for kind, value in _slips(keyword, given, names):
                    if spoiled := _spoiled(source, argument, value):
                        yield Mistake(file, span, kind, keyword, spoiled)


def _arguments(call: ast.Call) -> Iterator[tuple[str, ast.keyword | ast.expr, ast.expr]]:
    """A positional argument counts if it is a variable whose name says that it is a size."""
    for keyword in call.keywords:
        yield keyword.arg or "", keyword, keyword.value
    for given in call.args:
        name = ast.unparse(given).removeprefix("self._")
        if name.isidentifier() and name.endswith(("channels", "units", "_size")):
            yield "units", given, given


def _spoiled(source: str, argument: ast.keyword | ast.expr, value: ast.expr | None) -> str | None:
    if argument.lineno != argument.end_lineno:
        return None
    lines = source.splitlines(keepends=True)
    line = lines[argument.lineno - 1].encode()
    before, after = line[: argument.col_offset].decode(), line[argument.end_col_offset :].decode()
    if value is None:
        lines[argument.lineno - 1] = before + after.removeprefix(",")
    else:
        keyword = f"{argument.arg}=" if isinstance(argument, ast.keyword) else ""
        lines[argument.lineno - 1] = f"{before}{keyword}{ast.unparse(value)}{after}"
    return "".join(lines)
