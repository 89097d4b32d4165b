"""The expression in the user's source behind a layer's or an op's setting."""

from __future__ import annotations

import ast

from ..diagnose.layer_arguments import KEYWORDS, input_keyword, is_users_own
from ..flow import Ref, callee_name
from ..replay import Block, Param, Site
from .source_values import Source
from .trails import UNKNOWN, Choices, either, through

SIZING_TRANSFORMS = ("Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop")
_MORE_KEYWORDS = {"RNN": {"state_size": "hidden_size"}, "Embedding": {"input_dim": "input_dim"}}


def _of_layer(source: Source, block: Block, keyword: str | None) -> Choices:
    call = source.flow.ref_at(block.site) if is_users_own(block) else None
    if keyword is None or call is None or callee_name(call.node) != block.cls or block.method:
        return UNKNOWN
    given = source.argument(call, None, keyword)
    is_plain = call.node.lineno == call.node.end_lineno and all(
        type(x) is ast.Constant for x in call.node.args
    )
    if given is None and call.node.args and not is_plain:  # Plain numbers have no way behind them.
        from ..session.signatures import layer_arguments  # It loads the runtime.

        order = layer_arguments(block)
        given = source.argument(call, order.index(keyword), keyword) if keyword in order else None
    return _given_as(source, given, keyword, block.cls)


def _given_as(source: Source, given: Ref | None, keyword: str, taker: str) -> Choices:
    if given is None:
        return UNKNOWN
    found = source.number(given)
    is_named = isinstance(source.flow.sources.parent(given.node), ast.keyword)
    return found if is_named else through(found, keyword, f"given to {taker}", source.place(given.node))


def of_attribute(source: Source, op: str, attribute: str, layer: Block | None, site: Site | None) -> Choices:
    """`site` is where the op ran."""
    if layer:
        keywords = KEYWORDS.get(op, {}) | _MORE_KEYWORDS.get(op, {})
        return _of_layer(source, layer, keywords.get(attribute, "dtype" if attribute == "dtype" else None))
    call = source.flow.ref_at(site)
    position = {"depth": 1 if call and ".nd." in f".{ast.unparse(call.node)}" else None}.get(attribute)
    return source.number(call and source.argument(call, position, attribute))


def of_parameter(source: Source, param: Param, axis: int) -> Choices:
    """An axis that its declaration gave."""
    block, call = param.parent, source.flow.ref_at(param.site)
    if call and callee_name(call.node) in ("get", "Parameter"):
        sizes = source.numbers(source.argument(call, None, "shape")) or []
        return sizes[axis] if axis < len(sizes) else UNKNOWN
    if block is None:
        return UNKNOWN
    if block.is_a("Embedding"):
        return _of_layer(source, block, ("input_dim", "output_dim")[axis])
    if param.key.endswith("h2h_weight") and axis == 1:
        return _of_layer(source, block, "hidden_size")
    is_output = param.key in ("weight", "bias") and axis == (
        "Transpose" in block.cls and param.key == "weight"
    )
    output = "units" if block.is_a("Dense") else "channels"
    return _of_layer(source, block, output if is_output else input_keyword(param, axis))


def of_transform(source: Source, calls: list[Ref], is_height: bool) -> Choices:
    """One of `calls` made the transform that resized or cropped an image. Its size is (width, height)."""
    found = []
    for call in calls:
        sizes = source.numbers(source.argument(call, 0, "size")) or [UNKNOWN]
        side = f"its {'height' if is_height else 'width'}"
        found.append(through(sizes[-is_height], callee_name(call.node), side, source.place(call.node)))
    return either(found)


def of_transform_block(source: Source, block: Block, is_height: bool) -> Choices:
    call = source.flow.ref_at(block.site) if block.cls in SIZING_TRANSFORMS else None
    return (
        of_transform(source, [call], is_height) if call and callee_name(call.node) == block.cls else UNKNOWN
    )


def is_last_to_size(source: Source, call: Ref) -> bool:
    """Whether no transform after it in its list sets the size again."""
    listed = getattr(source.flow.sources.parent(call.node), "elts", [call.node])
    return not any(callee_name(each) in SIZING_TRANSFORMS for each in listed[listed.index(call.node) + 1 :])
