"""The table of PyTorch's rules, and the helpers that they share."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ...export.refusals import Refusal
from ...export.rule_table import RuleTable
from ...export.sizes import Extent, varies
from ...ir.op import Op
from ..code import Code, Default, named
from ..support import definitions
from ..tensors import Tensor
from ..translator import Made, Translator

RULES = RuleTable[Made]("PyTorch")
rule = RULES.rule


def support(name: str) -> Code:
    """A function or class from `support`, which is copied into each file that uses it."""
    assert name in definitions(), name
    return Code(name)


def with_settings(name: str, op: Op, *arguments: object, **keywords: object) -> Code:
    """A call of a support function. Its keyword-only parameters get the op's attributes of their names."""
    for key, default in definitions()[name].settings.items():
        value = getattr(op, key)
        keywords[key] = value if default is None else Default(value, ast.literal_eval(default))
    return support(name)(*arguments, **keywords)


def by_support(functions: dict[str, str], takes_integers: bool = False) -> None:
    """Register the support function that does all of each op."""

    def call(b: Translator, op: Op, *inputs: Tensor) -> Code | list[Code]:
        if not takes_integers:
            needs_floats(inputs[0])
        code = with_settings(functions[op.name], op, *inputs)
        return code if len(b.results) == 1 else b.unpack(code, len(b.results))

    rule(" ".join(functions))(call)


def needs_floats(x: Tensor) -> None:
    if not x.is_float:
        raise Refusal("its data must be floats")


def detached(x: Tensor) -> Code:
    """For an op that has no gradient, where PyTorch's has one."""
    return x.detach() if x.is_float else x


def legacy_shaped(b: Translator, out: Code, rank: int) -> Code:
    """`out` has `rank` axes. Where that is none, MXNet's older ops give one of size 1."""
    return out if rank == len(b.result.example) else out.reshape(b.result.example)


def scaled(code: Code, factor: Code | float, name: str = "scale") -> Code:
    return code if equals(factor, 1) else code * named(factor, name)


def shifted(code: Code, offset: Code | float, name: str = "offset") -> Code:
    return code if equals(offset, 0) else code + named(offset, name)


def equals(size: object, number: float | None) -> bool:
    """Whether a size or an attribute is this number for every input."""
    return not varies(size) and size == number


def one_or_each(sizes: Sequence[Extent]) -> Extent | tuple[Extent, ...]:
    """A window's sizes, as one number if they are equal."""
    return sizes[0] if all(not varies(each) and equals(sizes[0], each) for each in sizes) else tuple(sizes)


def with_axes(code: Code, before: int, after: int) -> Code:
    """`code`, which has `before` axes, with `after` more of size 1 at its end."""
    return code[(*[slice(None)] * before, *[None] * after)] if after > 0 else code
