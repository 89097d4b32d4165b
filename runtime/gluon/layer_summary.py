"""`Block.summary`: a table of each layer's output shape and number of parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from ..core.trace.tracer import tracing
from ..frontend.facade import is_facade
from .block_protocols import BlockLike
from .parameter import Parameter

WIDTH = 80


def _shapes(tree: object) -> str:
    if isinstance(tree, list | tuple):
        return f"[{', '.join(map(_shapes, tree))}]"
    return str(tree.shape if is_facade(tree) else tree)


def _count(params: Iterable[Parameter]) -> int:
    return sum(math.prod(param.shape or ()) for param in params if param._has_shape)


def _calls(root: Any, inputs: Sequence[object]) -> list[tuple[BlockLike, object]]:
    """Each block that an eager run calls, with its result. Containers would only repeat their last child."""
    calls = []

    def note(block: BlockLike, arguments: object, out: object) -> None:
        if tracing.trace is None and not hasattr(block, "_run_chain"):
            calls.append((block, out))

    with ExitStack() as undo:
        for block in dict.fromkeys(root._descendants()):
            undo.enter_context(block.register_forward_hook(note))
            if block._children and getattr(block, "_active", False):
                vars(block)["_active"] = False
                undo.callback(vars(block).update, _active=True)
        root(*inputs)
    return calls


def summary(root: BlockLike, inputs: Sequence[object]) -> str:
    def row(layer: str, shape: str, count: int | str) -> str:
        return f"{layer:>20}  {shape[1:-1] if shape[0] == '[' else shape:>42} {count:>15}"

    rows, used = [row("Input", _shapes(list(inputs)), 0)], []
    for number, (block, out) in enumerate(_calls(root, inputs), 1):
        used += (own := list(block._own_params().values()))
        rows.append(row(f"{type(block).__name__}-{number}", _shapes(out), _count(own)))
    total, unique = _count(used), _count(set(used))
    trainable = _count(param for param in used if param.grad_req != "null")
    totals = {
        "Total params": total,
        "Trainable params": trainable,
        "Non-trainable params": total - trainable,
        "Shared params, counted again above": total - unique,
        "Unique parameters in model": unique,
    }
    lines = ["-" * WIDTH, row("Layer (type)", "Output Shape", "Param #"), "=" * WIDTH, *rows, "=" * WIDTH]
    return "\n".join([*lines, *(f"{label}: {count}" for label, count in totals.items()), "-" * WIDTH])
