"""Short labels for ops and groups."""

from __future__ import annotations

import os
import re
from collections import Counter

from .costs import op_count
from .flat_graph import Item, Port, is_int8
from .formatting import counted
from .operators import Op, is_linear, is_relu6, is_set, plain_name, sizes_in
from .parts import Group, Part, items_of

_SHORT = {
    "elemwise_add": "add",
    "elemwise_sub": "subtract",
    "elemwise_mul": "multiply",
    "elemwise_div": "divide",
    "slicechannel": "split",
    "loop_slice": "one step",
    "loop_state": "state",
    "quantize_v2": "quantize",
}
_SCALAR_SIGNS = {
    "plus": "+",
    "add": "+",
    "minus": "−",
    "subtract": "−",
    "mul": "*",
    "multiply": "*",
    "div": "/",
}
_SCALAR_SIGNS |= {"true_divide": "/", "greater": ">", "lesser": "<", "less": "<", "power": "**"}
_AUTOMATIC = {"elemwise_add": "plus", "elemwise_sub": "minus", "elemwise_mul": "mul", "elemwise_div": "div"}
_AUTOMATIC |= {"_copy": "identity"}
_ALONG_AXIS = dict.fromkeys(
    ("softmax", "log_softmax", "softmin", "masked_softmax", "masked_log_softmax"), "-1"
)
_ALONG_AXIS |= {
    "concat": "1",
    "concatenate": "1",
    "stack": "0",
    "slicechannel": "1",
    "split": "0",
    "split_v2": "0",
}
_ALONG_AXIS |= dict.fromkeys(("pick", "topk", "sort", "argsort"), "-1")
_ALONG_AXIS |= dict.fromkeys(("sum", "mean", "max", "min", "prod", "norm", "argmax", "argmin", "cumsum"), "")
_TELLING_ATTRIBUTES = ("shape", "newshape", "axes", "axis", "dtype", "p", "num_outputs")
_GATHERING = {"cond": "the branch taken", "foreach": "stack the steps", "while_loop": "stack the steps"}


def op_label(item: Op) -> str:
    """ "Conv 3×3 /2", "relu", "x + 1", "softmax axis -1", "int8 Dense 10 · relu"."""
    if is_int8(item):
        fused = item.attrs.get("fused", "").split()
        return "int8 " + " · ".join([_float_label(item), *(_SHORT.get(each, each) for each in fused)])
    return _float_label(item)


def _float_label(item: Op) -> str:
    op, attrs = plain_name(item.op), item.attrs
    if item.has_body:
        return _GATHERING.get(op, "result")
    if op in ("convolution", "deconvolution"):
        groups = attrs.get("num_group", "1")
        grouping = (
            "" if groups == "1" else " depthwise" if groups == attrs.get("num_filter") else f" g{groups}"
        )
        return f"{'Conv' if op == 'convolution' else 'Deconv'} {_window(item)}{grouping}"
    if op == "pooling":
        kind = f"{attrs.get('pool_type', 'max').capitalize()}Pool"
        return f"Global{kind}" if is_set(item, "global_pool") else f"{kind} {_window(item)}"
    if op == "fullyconnected":
        return f"Dense {attrs.get('num_hidden', '')}".strip()
    if op in ("activation", "leakyrelu"):
        return attrs.get("act_type", "leaky").replace("leaky", "leaky relu")
    if op == "rnn":
        layers = attrs.get("num_layers", "1")
        mode = "Bi" * is_set(item, "bidirectional") + attrs.get("mode", "rnn").upper()
        return f"{mode} {attrs.get('state_size', '')}" + (f", {layers} layers" if layers != "1" else "")
    if op.endswith("_scalar") and "scalar" in attrs:
        stem, number = op.removesuffix("_scalar"), _number(attrs["scalar"])
        if stem in _SCALAR_SIGNS:
            return f"x {_SCALAR_SIGNS[stem]} {number}"
        return f"{number} {_SCALAR_SIGNS[stem[1:]]} x" if stem[1:] in _SCALAR_SIGNS else f"{stem} {number}"
    if op == "amp_cast":
        return f"to {attrs.get('dtype', '')}"
    if is_relu6(item):
        return "relu6"
    own = attrs.get("op_type") if op == "custom" else attrs.get("label") if op == "function" else None
    axis = _axis_of(item)
    return (own or _SHORT.get(op) or (op if is_int8(item) else item.op_title)) + f" axis {axis}" * bool(axis)


def _axis_of(item: Op) -> str:
    """The axis that it works along, also where that is the op's default."""
    op = plain_name(item.op)
    if op not in _ALONG_AXIS:
        return ""
    default = "0" if item.op == "_npi_concatenate" else _ALONG_AXIS[op]
    axis = item.attrs.get("axis", item.attrs.get("dim", default))
    return "" if axis == "None" else ("not " * is_set(item, "exclude")) + axis.strip("()[],").replace(" ", "")


def op_setting(item: Op) -> str:
    """What else decides its shape, for a view with room: "pad 1", "shape=(0, -1)"."""
    attrs = item.attrs
    if "kernel" in attrs:
        pads = sizes_in(item, "pad") or [0]
        is_padded = set(sizes_in(item, "kernel")) - {1} and not is_set(item, "global_pool")
        return f"pad {','.join(map(str, pads if len(set(pads)) > 1 else pads[:1]))}" if is_padded else ""
    telling = (
        f"{key}={attrs[key]}"
        for key in _TELLING_ATTRIBUTES
        if attrs.get(key, "()") not in ("None", "()")
        and "Norm" not in item.op
        and item.op != "amp_cast"
        and (attrs[key] != "float32" or "cast" in item.op.lower())
    )
    return "" if _axis_of(item) else next(telling, "")


def op_summary(item: Op) -> str:
    """ "Conv 3×3 /2 pad 1", or a variable's role."""
    return item.role or f"{op_label(item)} {op_setting(item)}".strip()


def _number(text: str) -> str:
    try:
        return f"{float(text):.4g}"
    except ValueError:
        return text


def _window(item: Op) -> str:
    text = "×".join(map(str, sizes_in(item, "kernel")))
    for attribute, sign in (("stride", "/"), ("dilate", "d")):
        sizes = sizes_in(item, attribute)
        if set(sizes) - {1}:
            text += f" {sign}{'×'.join(map(str, sizes if len(set(sizes)) > 1 else sizes[:1]))}"
    return text


def kind_of(part: Part) -> str:
    """What it is: an op, a chain of ops, a class, or else what it is mostly made of."""
    if isinstance(part, Item):
        return op_label(part)
    if part.form == "repeat":
        kinds = {kind_of(each) for each in part.parts}
        kind = kinds.pop() if len(kinds) == 1 else _in_general(part.parts[0])
        kind = f"({kind})" if re.search(r" ×\d|^x | x$", kind) else kind
        return f"{kind} ×{len(part.parts)}".strip()
    if part.form in ("chain", "region") or (part.form == "span" and _is_short(part)):
        return " · ".join(kind_of(each) or name_of(each).rstrip("0123456789") for each in part.parts)
    if part.form == "body" and part.is_detail:
        return "fused " + " · ".join(op_label(item) for item in part.items if not item.has_body)
    if part.kind.endswith("Sequential"):
        units = [each for member in part.parts for each in _instances(member)]
        kinds = {each.kind if isinstance(each, Group) else "" for each in units}
        if len(units) > 1 and len(kinds) == 1 and (kind := kinds.pop()) and not kind.endswith("Sequential"):
            return f"{len(units)} of {kind}"
    recurrent = [item for item in part.items if item.op == "RNN"] if part.is_detail else []
    return op_label(recurrent[0]) if recurrent else part.kind


def _is_short(span: Group) -> bool:
    """Whether its parts can be named one by one."""
    return len(span.parts) <= 3 and not any(
        isinstance(each, Group) and each.form == "span" for each in span.parts
    )


def _instances(part: Part) -> list[Part]:
    return part.parts if isinstance(part, Group) and part.form == "repeat" else [part]


def _in_general(part: Part) -> str:
    if isinstance(part, Item):
        return part.op_title if part.op.endswith("_scalar") else _float_label(part).split(" ")[0]
    return " · ".join(map(_in_general, part.parts)) if part.form == "chain" else kind_of(part)


def contents_of(group: Group) -> str:
    """ "23 ops: 7 Conv, 7 BatchNorm", with the ops that have parameters first."""
    ops = [item for item in group.items if not item.has_body]
    layers = [item for item in ops if item.params and item.sources]
    weighty = Counter(map(_in_general, list(filter(is_linear, layers)) or layers))
    kind, count = (weighty or Counter(map(_in_general, ops)) or Counter([""])).most_common(1)[0]
    return counted(op_count(group.items), "op") + (f", {count} {kind}" if weighty else "")


def full_name(part: Part) -> str:
    """A path or a name from the model; empty if it has none of its own."""
    if isinstance(part, Group):
        if (part.form == "chain" and not part.name) or (part.form == "body" and part.is_detail):
            return full_name(part.parts[0])
        return part.name
    if part.param:
        return part.param.short_path
    node, block = part.node, part.scope.block if part.scope else None
    if part.role or (node and (node.block is None or node.block.is_a("SymbolBlock"))):
        return (node and node.argument) or part.name.removesuffix("_fwd")
    is_layer = node is None or node.layer is not None
    return part.scope.name if is_layer and part.scope and block else ""


def stem_of(group: Group) -> str:
    """What the names within `group` start with, and need not repeat."""
    if group.form in ("repeat", "span", "chain", "region"):
        return ""
    if group.block and not group.block.is_a("SymbolBlock"):
        return group.stem or group.name
    shared = os.path.commonprefix([item.name for item in group.items]) if len(group.items) > 1 else ""
    return group.stem or re.sub(r"[^_./]*$", "", shared)


def name_of(part: Part, stems: tuple[str, ...] = ()) -> str:
    """Its name among its siblings. `stems` are those of the groups around it."""
    if isinstance(part, Group) and part.form in ("repeat", "span"):
        first, last = name_of(part.parts[0], stems), name_of(part.parts[-1], stems)
        is_unnamed = not (first and last) or " … " in first + last
        if part.form == "span" and not _is_short(part) and is_unnamed:  # It has nothing else to go by.
            return f"{part.items[0].name.lstrip('_')} … {part.items[-1].name.lstrip('_')}"
        return _range(first, last) if not is_unnamed else ""
    name = full_name(part)
    if isinstance(part, Group) and part.form == "chain" and not part.name and name.endswith("]"):
        last = full_name(part.parts[-1])
        name = _range(name, last) if last.rpartition("[")[0] == name.rpartition("[")[0] else name
    is_op = isinstance(part, Item) or part.form == "chain" or (part.form == "body" and part.is_detail)
    if is_op and name in stems:
        return ""
    for stem in sorted(stems, key=len, reverse=True):
        rest = name[len(stem) :]
        if (
            stem
            and name.startswith(stem)
            and rest
            and not rest.isdigit()
            and (stem[-1] in "_./" or rest[0] in ".[")
        ):
            name = rest.lstrip("._")
            break
    return "" if is_op and _is_automatic(name, items_of(part)[0]) else name


def _is_automatic(name: str, item: Item) -> bool:
    """Whether `name` only repeats the op with a counter, as "reshape7" does."""
    if item.role:
        return False
    if item.node and (not item.inputs or re.fullmatch(r"node_\d+", name)):
        return True
    stem = re.sub(r"_|\d+$", "", name.lower())
    spellings = (plain_name(item.op), item.op.lower(), _AUTOMATIC.get(item.op, ""))
    is_nameless = not (item.node and item.node.layer) and name[-1:].isdigit()
    return is_nameless and not item.params and stem in (each.replace("_", "") for each in spellings)


def _range(first: str, last: str) -> str:
    first, last = first.split("…")[0], last.split("…")[-1]
    if first == last:
        return first
    numbers = [re.fullmatch(r"(.*?)(\d+)(?:–(\d+))?(\]?)", each) for each in (first, last)]
    if numbers[0] and numbers[1] and numbers[0][1] == numbers[1][1]:
        return f"{numbers[0][1]}{numbers[0][2]}–{numbers[1][3] or numbers[1][2]}{numbers[0][4]}"
    pieces = [re.split(r"(\d+)", each) for each in (first, last)]
    differing = [at for at, pair in enumerate(zip(*pieces)) if pair[0] != pair[1]]
    if (
        len(pieces[0]) == len(pieces[1])
        and len(differing) == 1
        and (at := differing[0]) % 2
        and "–" not in first
    ):
        return "".join([*pieces[0][: at + 1], "–", *pieces[1][at:]])
    return f"{first}…{last}"


def results_of(part: Part) -> list[Port]:
    """The values that leave it; of a repeat, one instance may speak for all."""
    if isinstance(part, Item):
        return [Port(part, index) for index in range(len(part.shapes))]
    if part.form == "repeat" and (part.is_identical or not part.is_parallel):
        return results_of(part.parts[-1])
    inside = set(part.items)
    users = (user for item in part.items for user in item.users if user not in inside)
    ports = {port for user in users for port in user.inputs if port.item in inside}
    ports |= {Port(item, output) for item in part.items for output in item.exits}
    return sorted(ports, key=lambda port: (port.item.index, port.output)) or results_of(items_of(part)[-1])
