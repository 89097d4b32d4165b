"""How the constructor arguments of built-in layers become attributes of ops and sizes of parameters."""

from __future__ import annotations

import ast
import re

from ..replay import Block, Log, Node, Param, Site
from .arguments import Argument, argument_of, decisions, route

_WINDOW = {"stride": "strides", "pad": "padding", "layout": "layout"}
_CONVOLUTION = _WINDOW | {
    "kernel": "kernel_size",
    "dilate": "dilation",
    "num_filter": "channels",
    "num_group": "groups",
}
# By op, the argument behind each attribute.
KEYWORDS = {
    "Convolution": _CONVOLUTION,
    "Deconvolution": _CONVOLUTION | {"adj": "output_padding"},
    "Pooling": _WINDOW | {"kernel": "pool_size", "pooling_convention": "ceil_mode"},
    "FullyConnected": {"num_hidden": "units", "flatten": "flatten"},
    "Embedding": {"output_dim": "output_dim"},
    "BatchNorm": {"axis": "axis"},
    "LayerNorm": {"axis": "axis"},
    "Concat": {"dim": "axis"},
    "pick": {"axis": "axis"},
}
_INPUT_KEYWORDS = ("in_channels", "in_units", "input_size")
_SYNONYMS = {"newshape": "shape", "dim": "axis", "axis": "dim", "num_outputs": "indices_or_sections"}


def as_argument(attribute: str, value: object) -> object:
    """An attribute's value as a layer's constructor takes it."""
    if attribute == "pooling_convention":
        return value == "full"
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def as_attribute(attribute: str, value: object, old: object, rank: int) -> object:
    if attribute == "pooling_convention" and isinstance(value, bool):
        return "full" if value else "valid"
    return (value,) * rank if isinstance(old, tuple) and isinstance(value, int) and rank else value


def input_keyword(param: Param, axis: int) -> str | None:
    """The argument, such as `in_channels`, that declares this axis of a built-in layer's parameter."""
    from ..session.signatures import layer_arguments

    block, rank = param.parent, len(param.at().shape or ())
    if block is None:
        return None
    if param.key in ("gamma", "beta", "running_mean", "running_var"):
        is_input = True
    elif param.key == "weight" or re.fullmatch(r"([lr]0_)?i2h_weight", param.key):
        layout = next((use.attrs.get("layout", "") for n in param.nodes for use in n.outputs[0].uses), "")
        is_transposed = any("Transpose" in name for name in (block.cls, *block.bases))
        is_input = axis == (0 if is_transposed else rank - 1 if layout.endswith("C") else 1)
    else:
        return None
    return next((name for name in _INPUT_KEYWORDS if is_input and name in layer_arguments(block)), None)


def groups_of(param: Param) -> int:
    """A grouped convolution's weight has one group's share of the input channels."""
    uses = [use for node in param.nodes for use in node.outputs[0].uses if use.op == "Convolution"]
    return int(uses[0].attrs.get("num_group", 1)) if uses and param.key == "weight" else 1


def is_users_own(block: Block) -> bool:
    """Whether the user's code made it, and not a built-in model around it."""
    return block.parent is None or block.parent.method is not None or block.parent.site is not block.site


def layer_route(log: Log, block: Block, keyword: str) -> list[Argument]:
    """Where `keyword` was, or could be, passed to a built-in layer, and the calls that passed it down."""
    from ..session.signatures import layer_arguments

    order = layer_arguments(block) if is_users_own(block) else []
    found = argument_of(log.sources, _construction(log, block), keyword, order) if keyword in order else None
    return route(found) if found else []


def layer_argument(log: Log, block: Block, keyword: str) -> Argument | None:
    found = layer_route(log, block, keyword)
    return decisions(found)[0] if found else None


def _construction(log: Log, block: Block) -> Site | None:
    """For a subclass with its own constructor, the arguments are those that it gives to its base's."""
    for near in filter(None, (block.method, block.site)):
        tree = log.sources.tree(near.file)
        classes = [
            n for n in (tree.body if tree else ()) if isinstance(n, ast.ClassDef) and n.name == block.cls
        ]
        for call in (node for cls in classes for node in ast.walk(cls) if isinstance(node, ast.Call)):
            if isinstance(call.func, ast.Attribute) and call.func.attr == "__init__":
                site = log.sources.site_of(call, near)
                site.caller = block.site
                return site
    return block.site


def op_argument(log: Log, node: Node, attribute: str, value: object) -> Argument | None:
    """Where the user passed `attribute`, which now is `value`, to an operator that they called themselves."""
    found = argument_of(log.sources, node.site, attribute, ())
    if found is None or found.given is not None:
        return found
    call = found.call
    if (synonym := argument_of(log.sources, node.site, _SYNONYMS.get(attribute, ""), ())) and synonym.given:
        return synonym
    callee = re.sub("[^a-z]", "", ast.unparse(call.func).rpartition(".")[2].lower())
    own = re.sub("[^a-z]", "", node.op_title.lower())
    if callee[:4] != own[:4] and (callee, own) != ("split", "slicechannel"):
        return None  # The op is part of what some other function does.
    if attribute not in node.attrs:
        return found
    given = next((each for each in reversed(call.args) if _could_be(each, value)), None)
    if given is None and isinstance(value, tuple) and len(call.args) == len(value) > 1:
        given = ast.copy_location(ast.Tuple(call.args), call)
    is_only_setting = len(node.attrs) == 1 and len(call.args) > _operands(call, node) and not call.keywords
    given = given or (call.args[-1] if is_only_setting else None)
    return Argument(log.sources, found.site, call, attribute, given)


def _operands(call: ast.Call, node: Node) -> int:
    """How many of the positional arguments are arrays."""
    is_function = ast.unparse(call.func).split(".")[0] in ("F", "mx", "mxnet", "nd", "np", "npx", "sym")
    is_packed = node.op in ("_npi_concatenate", "_npi_stack") or any(
        isinstance(x, ast.Starred) for x in call.args
    )
    return 1 if is_packed else len(node.inputs) - (not is_function)


def _could_be(syntax: ast.expr, value: object) -> bool:
    if isinstance(syntax, ast.Tuple | ast.List):
        return isinstance(value, tuple) and len(syntax.elts) == len(value)
    try:
        return ast.literal_eval(syntax) in (
            value,
            *(value if isinstance(value, tuple) and len(value) == 1 else ()),
        )
    except (ValueError, TypeError):
        return False
