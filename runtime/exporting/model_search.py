"""Choosing the model to export among the blocks and Modules that a script has called."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.compat.dialect import dialect
from ..core.devices import default_device
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.execute.observers import observing
from ..core.export.axes import Shapes
from ..core.ir.dtypes import as_dtype
from ..frontend.facade import Facade
from ..frontend.namespace import namespace_for
from ..gluon.base_block import Block
from ..gluon.loss import Loss
from . import sources

if TYPE_CHECKING:
    from ..module.module import Module


class Calls:
    """Records the latest arguments of each outermost block and each Module, from now on in this thread."""

    def __init__(self, for_training: bool) -> None:
        self._for_training = for_training
        self._latest: dict[int, tuple[Block | Module, Sequence[Any], Mapping[str, object]]] = {}
        observing.on_model_call = self._note

    def _note(self, model: Block | Module, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        self._latest.pop(id(model), None)
        self._latest[id(model)] = model, args, kwargs

    def source(
        self, variables: Mapping[str, object], wanted: str | None, shapes: Shapes, dtypes: Mapping[str, str]
    ) -> tuple[str, sources.Source]:
        """The model named `wanted`, or else the one with the most parameters, with its name.

        `variables` are the script's globals. `shapes` stand in for the script's own call.
        """
        observing.on_model_call = None
        held = {id(each): (name, each) for name, each in variables.items() if isinstance(each, Block)}
        called = [model for model, _, _ in self._latest.values()]
        models = [each for key, (_, each) in held.items() if key not in self._latest] + called

        def names(model: Block | Module) -> list[str]:
            own = [name for name, each in variables.items() if each is model]
            return [*own, type(model).__name__, *([model.name] if isinstance(model, Block) else [])]

        if wanted is not None:
            known = ", ".join(dict.fromkeys(names(each)[0] for each in models))
            if not (models := [each for each in models if wanted in names(each)]):
                raise BadArgument(f"the script has no model {wanted!r}; it has {known or 'none'}")
        elif not shapes:
            models = called or models
        if not models:
            raise BadArgument("the script calls no block or Module, and holds none in a global variable")
        model = max(reversed(models), key=lambda each: (not _is_accessory(each), _size(each)))
        return names(model)[0], self._source(model, names(model)[0], shapes, dtypes)

    def _source(
        self, model: Block | Module, name: str, shapes: Shapes, dtypes: Mapping[str, str]
    ) -> sources.Source:
        _, args, kwargs = self._latest.get(id(model), (None, None, {}))
        if not isinstance(model, Block):
            examples = {each: array.asnumpy() for each, array in zip(model.data_names, args or ())}
            given = {each: array.shape for each, array in examples.items()}
            given |= {each or model.data_names[0]: shape for each, shape in shapes.items()}
            types = {each: array.dtype for each, array in examples.items()}
            types |= {each: as_dtype(name) for each, name in dtypes.items()}
            weights = sources.named_arrays(model.get_params())
            source = sources.of_symbol(model.symbol._graph, weights, given, types, examples)
            return dataclasses.replace(source, frozen=model._fixed_names)
        if shapes:
            arrays = [_array(shape, dtypes.get(each)) for each, shape in shapes.items()]
            return sources.of_block(model, arrays, for_training=self._for_training)
        if args is None:
            raise BadArgument(f"the script never calls {name}; give the shape of each input with --shape")
        return sources.of_block(model, args, kwargs, is_inner=True, for_training=self._for_training)


def _array(shape: tuple[int, ...], dtype: str | None) -> Facade:
    values = np.random.default_rng(0).uniform(0, 2, shape)
    tensor = Tensor.from_host(values, default_device(), dtype or "float32")
    return namespace_for(False, dialect.np_array).wrap(tensor)


def _is_accessory(model: Block | Module) -> bool:
    return isinstance(model, Loss) or type(model).__module__.endswith(".transforms")


def _size(model: Block | Module) -> int:
    if isinstance(model, Block):
        arrays = model.collect_params().values()
    else:
        arrays = [array for group in model.get_params() for array in group.values()]
    return sum(math.prod(max(size, 1) for size in each.shape or ()) for each in arrays)
