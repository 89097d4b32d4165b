"""`mx.gluon.block`: Block, HybridBlock and SymbolBlock under MXNet's module path."""

from .base_block import Block
from .hybrid_block import HybridBlock
from .naming import _BlockScope  # noqa: F401
from .private_names import _flatten, _regroup  # noqa: F401
from .symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
