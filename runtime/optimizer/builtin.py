"""The base of the built-in optimizers, which work on raw arrays."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from ..core.compat.dialect import dialect
from ..core.compat.module_paths import is_ours
from ..core.compile.updates import update_formula
from ..core.devices import Context
from ..core.devices.array_module import Array as RawArray
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, suggestion
from ..core.ops.update_rules import scaled_gradient
from ..core.record import here
from ..core.sparse.arrays import DENSE, ROW_SPARSE, Sparse, declared_stype, dense_on, stype_of
from ..core.sparse.fallback_notes import note_densified
from ..core.sparse.lazy_updates import updatable, update_rows
from ..core.targets import target_for
from ..frontend.array import Array
from .optimizer import Index, Optimizer, register

Setting: TypeAlias = float | None
RawArrays: TypeAlias = RawArray | list[RawArray]  # one weight's, or those of several that step together
BuiltInClass = TypeVar("BuiltInClass", bound="type[BuiltIn]")

_COMMON = tuple(inspect.signature(Optimizer).parameters)
_PLAIN = frozenset({bool, int, float, np.float64, type(None)})


@dataclass(slots=True)
class Step:
    """One update of one weight. `t` counts from 1. A lazy update moves some rows of the weight `whole`."""

    index: Index
    t: int
    lr: float
    wd: float
    device: Context
    whole: RawArray | None = None


def norm(values: RawArray) -> float:
    flat = values.reshape(-1).astype("float64", copy=False)
    return float(flat @ flat) ** 0.5


class BuiltIn(Optimizer):
    """The base of the built-in optimizers.

    A subclass lists its settings in `defaults`, in positional order, and defines `_move`. Where MXNet 2.0
    changed them it gives `defaults_2` too. Either version's names are always accepted.
    """

    defaults: ClassVar[dict[str, Setting]] = {}
    defaults_2: ClassVar[dict[str, Setting] | None] = None
    renamed: ClassVar[dict[str, str]] = {}  # from 1.x to 2.0
    state_count: ClassVar[int] = 0
    clips_decay: ClassVar[bool] = False  # 1.x adds this optimizer's weight decay before clipping

    def __init__(self, *args: Setting, **kwargs: Any) -> None:
        name, later = type(self).__name__, self.defaults_2 or self.defaults
        own, other = (later, self.defaults) if dialect.gluon2 else (self.defaults, later)
        if len(args) > len(own):
            raise BadArgument(f"{name} takes at most {len(own)} positional arguments: {', '.join(own)}")
        given = dict(zip(own, args)) | kwargs
        known = [*own, *other, *_COMMON]
        if stray := next((key for key in given if key not in known), None):
            raise BadArgument(f"{name} has no setting {stray!r}.{suggestion(stray, known)}", argument=stray)
        borrowed = {key: value for key, value in other.items() if key not in _COMMON}
        settings: dict[str, Any] = {
            self.renamed.get(key, key): value
            for layer in (borrowed, own, given)
            for key, value in layer.items()
        }
        super().__init__(**{key: settings.pop(key) for key in _COMMON if key in settings})
        vars(self).update(settings)

    def __getattr__(self, name: str) -> Any:
        if name in self.renamed:
            return getattr(self, self.renamed[name])
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[self.renamed.get(name, name)] = value

    def create_state(self, index: Index, weight: Array) -> Any:
        return self._zeros(weight, self.state_count)

    @staticmethod
    def _zeros(weight: Array, count: int, shape: tuple[int, ...] | None = None) -> Any:
        """None, a dense array, or a tuple of them."""
        like = weight._tensor("an optimizer's state")
        arrays = tuple(
            weight._of([Tensor(like.device.xp.zeros(shape or like.shape, like.dtype), like.device)])
            for _ in range(count)
        )
        return arrays if count > 1 else next(iter(arrays), None)

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[Array],
        grads: Sequence[Array],
        states: Sequence[Any],
    ) -> None:
        site = here()
        for index, weight, grad, state in zip(indices, weights, grads, states):
            arrays = (weight, grad, *(state if isinstance(state, list | tuple) else [state]))
            w, g, *held = (None if each is None else each._tensor("an update") for each in arrays)
            assert w is not None and g is not None
            if stray := next((each for each in (g, *held[-1:]) if each and not self._fits(each, w)), None):
                raise BadArgument(
                    f"the weight {index!r} has the shape {w.shape}, but its gradient or state "
                    f"has {stray.shape}"
                )
            w.device.activate()
            with np.errstate(all="ignore"):
                raw = [each and each.data for each in held] if state is not None else []
                self._apply(self._next_step(index, w.device), w.data, g.data, *raw)
            for tensor in filter(None, (w, *held)):
                tensor.touch(site)

    def _is_lazy(self, wd: float, stype: str) -> bool:
        """Whether it leaves alone the rows that a row_sparse gradient lacks, in a weight of `stype`."""
        return False

    def _stepped_rows(self, index: Index, grad: Array) -> np.ndarray | None:
        is_lazy = grad.stype == ROW_SPARSE and self._is_lazy(self._get_wd(index), self._declared_stype(index))
        return grad._handle.data.indices if is_lazy and is_ours(type(self)) else None

    def _declared_stype(self, index: Index) -> str:
        """A Parameter, and a Module on a GPU, hold even a row_sparse weight densely."""
        if index in self.param_dict:
            return getattr(self.param_dict[index], "_stype", DENSE)
        return declared_stype(self.sym_info[0].get(self.idx2name.get(index), {})) if self.sym_info else DENSE

    def _apply(self, step: Step, w: Any, grad: Any, *state: Any) -> None:
        """`_move`, for arrays of any storage type."""
        if Sparse not in map(type, (w, grad, *state)):
            self._move(step, w, grad, *state)
            return
        stype = w.stype if type(w) is Sparse else self._declared_stype(step.index)
        w, *held = (updatable(each, step.device) for each in (w, *state))
        if stype_of(grad) == ROW_SPARSE and self._is_lazy(step.wd, stype):
            step.whole = w
            update_rows(partial(self._move, step), w, grad, held, step.device)
            return
        if type(grad) is Sparse:
            note_densified(f"this update by {type(self).__name__}", grad, here())
            grad = dense_on(step.device, grad)
        self._move(step, w, grad, *held)

    def _fits(self, tensor: Tensor, weight: Tensor) -> bool:
        return tensor.shape == weight.shape

    def _next_step(self, index: Index, device: Context) -> Step:
        self._update_count(index)
        lr, wd = float(self._get_lr(index)), float(self._get_wd(index))
        return Step(index, self._index_update_count[index], lr, wd, device)

    def _gradient(self, w: RawArray, grad: RawArray, wd: float = 0.0) -> RawArray:
        clips_decay = self.clips_decay and not dialect.gluon2
        return scaled_gradient(w, grad, self.rescale_grad, self.clip_gradient, wd, clips_decay)

    def _descend(
        self,
        rule: Callable[..., None],
        step: Step,
        w: RawArrays,
        grad: RawArrays,
        *state: RawArrays | None,
        lr: float,
        wd: float,
        **settings: Setting,
    ) -> None:
        """Apply one of `update_rules` to the scaled gradient: in one pass, if the device has a kernel."""
        columns: list[Any] = [
            each if type(w) is list else [each] for each in (w, grad, *state) if each is not None
        ]
        scaling = self.clip_gradient, wd, self.clips_decay and not dialect.gluon2
        if all(type(each) in _PLAIN for each in (*scaling, *settings.values())):
            formula = update_formula(rule, len(columns) - 2, scaling, tuple(settings.items()))
            written, numbers = [columns[0], *columns[2:]], (lr, self.rescale_grad)
            if target_for(step.device).update(formula, written, columns, numbers):
                return
        for one, slope, *held in zip(*columns):
            rule(one, self._gradient(one, slope, wd), *held, lr=lr, **settings)

    def _move(self, *arguments: Any, **unused: Any) -> None:
        """`_move(step, w, grad, *state)` changes `w` and the state in place, and leaves `grad` as it is."""
        raise NotImplementedError


def built_in(cls: BuiltInClass) -> BuiltInClass:
    """Register an optimizer, and end its docstring with the defaults that its signature does not show."""
    lines = [inspect.cleandoc(cls.__doc__ or ""), ""]
    lines.append(
        "See `Optimizer` for the notation, and for `learning_rate`, `wd` and other common arguments."
    )
    lines.append("Positional order and defaults (either version's names are accepted):")
    for version, defaults in ("1.x", cls.defaults), ("2.0", cls.defaults_2 or cls.defaults):
        settings = ", ".join(f"{name}={value}" for name, value in defaults.items())
        lines.append(f"    {version}: {cls.__name__}({settings})")
    cls.__doc__ = "\n".join(lines)
    return register(cls)
