"""Blocks that hold other blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...core.dialect import dialect
from ..base_block import Block, describe_children
from ..hybrid_block import HybridBlock

__all__ = ["HybridSequential", "Sequential"]


class _Chain(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def _run_chain(self, x: Any, *rest: Any) -> Any:
        for block in self._children.values():
            x = block(x, *rest)
            # 2.0 spreads several results over the next block's arguments; 1.x passes them as one.
            x, *rest = x if dialect.gluon2 and isinstance(x, list | tuple) else [x]  # type: ignore[assignment]
        return (x, *rest) if rest else x

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self._children.values())[key]
        if not isinstance(chosen, list):
            return chosen
        part = type(self)(prefix=self._prefix)
        part.add(*chosen)
        return part

    def __repr__(self) -> str:
        return describe_children(self, self._children.items())


class Sequential(_Chain):
    """Runs its children one after another."""

    def forward(self, x: Any, *rest: Any) -> Any:
        return self._run_chain(x, *rest)


class HybridSequential(_Chain, HybridBlock):
    """Runs its children one after another, and can be hybridized."""

    def hybrid_forward(self, F: Any, x: Any, *rest: Any) -> Any:
        return self._run_chain(x, *rest)
