"""The table of PyTorch's rules, and what they are written with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...export.rule_table import RuleTable
from ...export.sizes import varies
from ..code import Code
from ..support import definitions

if TYPE_CHECKING:
    from ..translator import Translator as Translator
else:
    Translator = Any

RULES = RuleTable("PyTorch")
rule = RULES.rule


def support(name: str) -> Code:
    """A function or class from `support`, which is copied into each file that uses it."""
    assert name in definitions(), name
    return Code(name)


def equals(size: Any, number: Any) -> bool:
    """Whether a size or an attribute is this number for every input."""
    return not varies(size) and size == number


def one_or_each(sizes: Any) -> Any:
    """A window's sizes, as one number if they are equal."""
    return sizes[0] if all(not varies(each) and equals(sizes[0], each) for each in sizes) else tuple(sizes)


def with_axes(code: Code, before: int, after: int) -> Code:
    """`code`, which has `before` axes, with `after` more of size 1 at its end."""
    return code[(*[slice(None)] * before, *[None] * after)] if after > 0 else code
