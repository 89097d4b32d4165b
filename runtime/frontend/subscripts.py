"""`x[key]` and `x[key] = value`, for arrays and Symbols."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsInt, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from ..core.compat.dialect import dialect
from ..core.devices import default_device
from ..core.dispatch import before_write, current
from ..core.eager.signatures import common_device, env_for
from ..core.eager.tape import is_tracked
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.grad_mode import grad_mode
from ..core.ir.op import interned
from ..core.ops.indexing import ARRAY, EVERYTHING, Index, IndexAssign
from ..core.record import here, lineage
from ..core.sparse.arrays import DENSE
from ..core.trace.traced import Traced
from ..core.trace.tracer import tracing, value_of
from .facade import Facade, SameFacade
from .namespace import namespace_for

Key = tuple[Any, ...]  # as `ops.indexing` has it


def _constant(target: Facade, data: object, dtype: DTypeLike | None = None) -> Facade:
    if isinstance(target._handle, Tensor):
        device = target._handle.device
    else:
        device = tracing.trace.device if tracing.trace else default_device()
    tensor = Tensor.from_host(np.asarray(data), device, dtype)
    return namespace_for(False, target._namespace.numpy).wrap(tensor)


def _assigned(target: Facade, data: object) -> Facade:
    """The host's `data` as an array. It is copied only if a trace or the tape may keep it."""
    tensor = target._handle
    if type(tensor) is not Tensor or tensor.device.gpu or grad_mode.taping or tracing.trace is not None:
        return _constant(target, data)
    lent = Tensor(np.asarray(data, order="C"), tensor.device)
    return namespace_for(False, target._namespace.numpy).wrap(lent)


def _is_mask(index: Facade) -> bool:
    handle = index._handle
    if isinstance(handle, Tensor):
        return handle.dtype == bool
    if tracing.trace is None:
        return False
    tracing.trace.scope.include([value := value_of(handle)])
    return tracing.trace.scope.types[value].dtype.value == np.dtype(bool)


def _positions(mask: Facade) -> list[Facade]:
    """The integer indices that a boolean mask selects, one array per axis."""
    mask = mask._as(numpy=True)
    found = mask._namespace.call("_npx_nonzero", mask)
    return [get_item(found, (slice(None), axis)) for axis in range(mask._as(symbolic=False).ndim)]


def _encode(target: Facade, key: object) -> tuple[Key, list[Facade]]:
    """The key as the ops take it, and the arrays in it."""
    parts: list[Any] = []
    arrays, ellipses = [], 0
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) is int or part is None or part is ...:
            parts.append(part)
            ellipses += part is ...
        elif isinstance(part, slice):
            parts.append((_whole(part.start), _whole(part.stop), _whole(part.step)))
        elif isinstance(part, int | np.integer):
            parts.append(_whole(part))
        else:
            if not isinstance(part, Facade):
                part = _index_array(target, part)
            found = _positions(part) if _is_mask(part) else [part]
            parts += [ARRAY] * len(found)
            arrays += [each._as(numpy=target._namespace.numpy) for each in found]
    if ellipses > 1:
        raise BadArgument("an index may hold one ellipsis")
    return tuple(parts), arrays


def _index_array(target: Facade, part: object) -> Facade:
    host = np.asarray(part)
    if host.dtype.kind not in "biuf" or isinstance(part, float | np.floating):
        raise BadArgument(f"an array cannot be indexed with {part!r}")
    # NDArray has no masks: it reads a list of bools as the positions 0 and 1.
    return _constant(target, host, None if host.dtype == bool and target._namespace.numpy else "int64")


def _whole(bound: SupportsInt | None) -> int | None:
    if bound is None or (isinstance(bound, int) and not isinstance(bound, bool)):
        return bound  # A Size stays a Size.
    if isinstance(bound, float | np.floating):
        raise BadArgument(f"indices must be whole numbers, not {bound!r}")
    return int(bound)


def _is_scalar_mask(key: object) -> TypeGuard[Facade]:
    """Such a key keeps the whole array or none of it, along a new axis."""
    return isinstance(key, Facade) and _is_mask(key) and key._as(symbolic=False).ndim == 0


def get_item(target: SameFacade, key: object) -> SameFacade:
    if _is_scalar_mask(key):
        target, key = get_item(target, None), get_item(key, None)
    parts, arrays = _encode(target, key)
    op = interned(Index, {"key": parts, "legacy": not target._namespace.numpy and not dialect.np_shape})
    base = current(target._handle)
    is_view = not arrays and (isinstance(base, Tensor) or op.gives_view)  # MXNet shares what is contiguous.
    result = target._namespace.run(op, (target, *arrays), "index", view=is_view)
    if not (arrays or is_view) and (trace := tracing.trace) and isinstance(base, Traced):
        whole, part = value_of(base), value_of(result._handle)

        def shares() -> bool:
            return _is_contiguous(parts, trace.shape_of(whole), trace.shape_of(part))

        return result._namespace.wrap(Traced(part, base, op, shares))
    return result


def _is_contiguous(key: Key, whole: Sequence[int] | None, part: Sequence[int] | None) -> bool:
    """Whether `key` selects one run of elements. Each comparison of sizes is a guard, so there are few."""
    if whole is None or part is None:
        return False
    named = sum(each is not None and each is not ... for each in key)
    rest = (EVERYTHING,) * (len(whole) - named)
    at = key.index(...) if ... in key else len(key)
    sizes, counts, is_past_first = iter(whole), iter(part), False
    for each in (*key[:at], *rest, *key[at + 1 :]):
        if each is None:
            next(counts)
            continue
        size = next(sizes)
        count, step = (next(counts), each[2]) if isinstance(each, tuple) else (1, None)
        if (step not in (None, 1) and count > 1) or (is_past_first and each != EVERYTHING and count != size):
            return False
        is_past_first = is_past_first or count > 1
    return True


def set_item(target: Facade, key: object, value: object) -> None:
    if _is_scalar_mask(key):
        stacked = target._namespace.call("expand_dims", target, axis=0)
        set_item(stacked, get_item(key, None), value)
        target._take(get_item(stacked, 0))
        return
    parts, inputs = _encode(target, key)
    if isinstance(value, int | float | np.number | np.bool_):
        op = IndexAssign(key=parts, scalar=value)  # type: ignore[arg-type]
    else:
        op, array = IndexAssign(key=parts), value if isinstance(value, Facade) else _assigned(target, value)
        array = array.tostype(DENSE) if getattr(array, "stype", DENSE) != DENSE else array
        inputs.append(array._as(numpy=target._namespace.numpy))
    handles: list[Any] = [current(each._handle) for each in (target, *inputs)]
    if op.sized or tracing.capture or not all(isinstance(each, Tensor) for each in handles):
        needs_graph = True
    else:
        needs_graph = grad_mode.taping and any(map(is_tracked, handles))
    tensor = handles[0]
    if isinstance(tensor, Tensor):  # Assignment copies across devices.
        inputs = [
            each.as_in_context(tensor.device) if isinstance(each._handle, Tensor) else each for each in inputs
        ]
    if needs_graph:
        target._take(target._namespace.run(op, (target, *inputs), "assign"))
        return
    handles = [each._handle for each in (target, *inputs)]
    before_write(tensor, handles[1:])
    env = env_for(op, handles, common_device(handles, "assignment"))
    op.assign(env.device.xp, *(each.data for each in handles))
    tensor.touch(site := here())
    tensor.inherit(lineage.derive(op, site, tensor.data, handles))
