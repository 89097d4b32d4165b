"""Protocols for Block and HybridBlock, for the modules that those classes import."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, TypeGuard

from ..core.devices import Context
from ..core.record import BlockIdentity
from ..core.trace.cache import TraceCache
from ..core.trace.plan import Plan
from ..frontend.array import Array
from ..symbol.symbol import Symbol
from .loaded_graph import GivenGraph
from .naming import _BlockScope
from .parameter import Parameter
from .parameter_dict import ParameterDict
from .private_names import Format


class BlockLike(Protocol):
    """The members of Block that calling, tracing, saving and unpickling use. Block documents them."""

    _identity: BlockIdentity
    _name: str
    _prefix: str
    _scope: _BlockScope
    _params: ParameterDict
    _reg_params: dict[str, Parameter]

    @property
    def _children(self) -> Mapping[str, BlockLike]: ...

    def collect_params(self) -> ParameterDict: ...
    def _descendants(self) -> Iterator[BlockLike]: ...
    def _blocks_by_prefix(self) -> Iterator[tuple[str, BlockLike]]: ...
    def _own_params(self) -> dict[str, Parameter]: ...
    def _attribute_paths(self) -> dict[str, Parameter]: ...
    def _collect_params_with_prefix(self) -> dict[str, Parameter]: ...
    def _respell_saved(self, arrays: dict[str, Array], prefix: str) -> None: ...
    def _alias(self) -> str: ...
    def _introduce(self) -> None: ...
    def _clear_cached_op(self) -> None: ...
    def _wants_arrays(self) -> bool: ...


class GraphCache(Protocol):
    """The members of CachedGraphs that are read from outside it."""

    cache: TraceCache
    needs_values: bool


class HybridLike(BlockLike, Protocol):
    """The further members of HybridBlock that tracing and saving use."""

    _in_format: Format | None
    _out_format: Format | None

    @property
    def _cached(self) -> GraphCache | None: ...
    @property
    def _cached_graph(self) -> tuple[list[Symbol], Symbol] | tuple[()]: ...
    @property
    def _given_graph(self) -> GivenGraph | None: ...

    def _input_names(self, count: int) -> Sequence[str]: ...
    def _traces_symbols(self) -> bool: ...
    def _traced_body(self, *args: object, **kwargs: object) -> object: ...
    def _hooked(self, plan: Plan, device: Context) -> Plan: ...


def is_hybridized(block: BlockLike) -> TypeGuard[HybridLike]:
    return getattr(block, "_active", False)
