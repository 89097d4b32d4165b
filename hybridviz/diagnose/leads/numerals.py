"""A number of the wrong type: text from a command line, or a fraction where a size is due."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import Visit, callee_name
from ...flow.libraries import argument
from .case import Case, Lead

_TEXT = re.compile(r"'str'|\bstr\b|multiply sequence|dtype\('<U|given a str")
_FRACTION = re.compile(
    r"'(numpy\.)?float\d*' object cannot be interpreted|must be (integers|whole)|only integers|\d\.\d+[,)\]]* is not valid|non-int"
)


def mistyped_numbers(case: Case, message: str) -> Iterator[Lead]:
    edit, is_text, is_fraction = case.edit, _TEXT.search(message), _FRACTION.search(message)
    for node, visit in case.nodes.items() if is_text or is_fraction else ():
        holder = case.flow.sources.parent(node)
        option = case.flow.sources.parent(holder) if isinstance(holder, ast.keyword) else None
        value = node.value if isinstance(node, ast.Constant) else None
        if isinstance(option, ast.Call) and callee_name(option) == "add_argument":
            declared = argument(option, None, "type")
            if (
                is_text
                and not declared
                and not argument(option, None, "action")
                and (kind := _numeric(value))
            ):
                fix = edit.pass_argument(option, "type", kind)
                yield case.lead(-0.5, visit, "has no type, so its value is text", fix, option)
            elif is_fraction and getattr(declared, "id", "") == "float" and value == int(value or 0):
                yield case.lead(
                    -0.2, visit, "makes a fraction of it", edit.replace((declared, "int")), option
                )
        elif is_text and isinstance(value, str) and _numeric(value) and not _is_converted(visit):
            yield case.lead(-0.4, visit, "is text, and no number", edit.replace((node, value)))
        elif (
            is_text
            and re.match(r"(os\.)?(environ|getenv)|sys\.argv\[", ast.unparse(node))
            and isinstance(node, ast.Call | ast.Subscript)
        ):
            for kind in () if _is_converted(visit) else ("int", "float"):
                yield case.lead(-0.6, visit, "gives text", edit.replace((node, f"{kind}({edit.text(node)})")))
        elif is_text and _is_from_a_parser(case, visit) and not _is_converted(visit):
            for kind in ("float", "int"):
                yield case.lead(-0.5, visit, "gives text", edit.replace((node, f"{kind}({edit.text(node)})")))
        elif is_fraction and isinstance(node, ast.BinOp) and not _is_converted(visit):
            left, right = (case.value(visit.ref.at(each)) for each in (node.left, node.right))
            if isinstance(node.op, ast.Div) and (left is not None or right is not None):
                fix = edit.replace((node, f"{edit.atom(node.left)} // {edit.atom(node.right)}"))
                yield case.lead(-0.4 if None not in (left, right) else 0.2, visit, "gives a fraction", fix)
            elif isinstance(node.op, ast.Mult) and float in (type(left), type(right)):
                yield case.lead(
                    -0.3, visit, "gives a fraction", edit.replace((node, f"int({edit.text(node)})"))
                )
        elif is_fraction and type(value) is float and value == int(value) and value > 1:
            yield case.lead(0.0, visit, "is no whole number", edit.replace((node, str(int(value)))))


def _numeric(value: object) -> str | None:
    is_number = re.fullmatch(r"-?\d+(\.\d*)?(e-?\d+)?", str(value)) and not isinstance(value, bool)
    return ("int" if str(value).lstrip("-").isdigit() else "float") if is_number else None


def _is_converted(visit: Visit) -> bool:
    return any(callee_name(each.node) in ("int", "float", "round", "len") for each in visit.onwards())


def _is_from_a_parser(case: Case, visit: Visit) -> bool:
    """Whether it is one value of an ini file."""
    node = visit.node
    is_lookup = callee_name(node) == "get" or isinstance(node, ast.Subscript)
    sources = case.flow.slice([visit.ref.whole]) if is_lookup and not visit.ref.path else ()
    is_section = isinstance(case.flow.sources.parent(node), ast.Subscript | ast.Attribute)
    inner = getattr(getattr(node, "func", node), "value", None)
    is_last = not any(callee_name(x.node) == "get" for x in case.flow.copies(visit.ref)[1:] if not x.path)
    return (
        bool(inner)
        and is_last
        and not is_section
        and any(callee_name(x.node).endswith("ConfigParser") for x in sources)
    )
