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
            for keyword in call.keywords:
                for kind, value in _slips(keyword.arg or "", keyword.value, names):
                    if spoiled := _spoiled(source, keyword, value):
                        span = range(call.lineno, (call.end_lineno or call.lineno) + 1)
                        yield Mistake(file, span, kind, keyword.arg or "", spoiled)


def _spoiled(source: str, keyword: ast.keyword, value: ast.expr | None) -> str | None:
    if keyword.lineno != keyword.end_lineno:
        return None
    lines = source.splitlines(keepends=True)
    line = lines[keyword.lineno - 1].encode()
    before, after = line[: keyword.col_offset].decode(), line[keyword.end_col_offset :].decode()
    if value is None:
        lines[keyword.lineno - 1] = before + after.removeprefix(",")
    else:
        lines[keyword.lineno - 1] = f"{before}{keyword.arg}={ast.unparse(value)}{after}"
    return "".join(lines)
