"""Optimizer steps as ops. Each gives the new weight, usually into `out=weight`, and overwrites its state.

An `mp_` op works on a float32 copy of the weight, which it takes after the state. A `multi_` op takes the
inputs of several weights, one weight after another.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypedDict

from ..devices.slow_paths import to_host
from ..ir.op import lookup
from . import update_rules as rules
from ._common import FLOAT32, Array, ArrayModule, Env, Floats, Item, Op, Relations, Type, derive


class Update(Op):
    """The base of optimizer steps. A subclass's `move(xp, w, grad, *others)` works in place."""

    differentiable = False
    scalars: ClassVar[tuple[str, ...]] = ()  # inputs of one element
    wd: float = 0.0
    rescale_grad: float = 1.0
    clip_gradient: float = -1.0
    lazy_update: bool = True  # Leave alone the rows that a row_sparse gradient lacks, if the op can.

    def relate(self, s: Relations, weight: Type, *others: Type) -> Type:
        for name, each in zip(self.inputs[1:], others):
            if name in self.scalars:
                s.equal(s.product(s.min_rank(each, 0)), 1)
            else:
                s.same_shape(weight, each)
        return s.like(weight, FLOAT32) if self.name == "mp_lamb_update_phase1" else weight

    def compute(self, env: Env, weight: Array, *others: Array) -> Array:
        given = dict(zip(self.inputs[1:], others))
        w = given.pop("weight32") if "weight32" in given else weight.copy()
        direction = self.move(env.xp, w, *given.values())
        return w if direction is None else direction

    def move(self, *arguments: Any, **unused: Any) -> Array | None:
        raise NotImplementedError

    def _gradient(self, w: Array, grad: Array, decays: bool = True, clips_decay: bool = False) -> Array:
        return rules.scaled_gradient(
            w, grad, self.rescale_grad, self.clip_gradient, self.wd * decays, clips_decay
        )


class Descent(Update):
    """A step of gradient descent."""

    lr: float
    momentum: float = 0.0

    def move(self, xp: ArrayModule, w: Array, grad: Array, *mom: Array) -> None:
        rules.sgd(w, self._gradient(w, grad), *mom, lr=self.lr, momentum=self.momentum)


class Nesterov(Descent):
    """A step with Nesterov momentum."""

    def move(self, xp: ArrayModule, w: Array, grad: Array, *mom: Array) -> None:
        late_wd = self.wd if "weight32" in self.inputs else 0.0
        rules.nesterov(w, self._gradient(w, grad), *mom, lr=self.lr, momentum=self.momentum, late_wd=late_wd)


class Sign(Descent):
    """A step by the sign of the gradient, or of its momentum."""

    wd_lh: float = 0.0

    def move(self, xp: ArrayModule, w: Array, grad: Array, *mom: Array) -> None:
        g, shrink = self._gradient(w, grad, decays=bool(mom)), self.wd_lh if mom else self.wd
        rules.signum(xp, w, g, *mom, lr=self.lr, momentum=self.momentum, shrink=shrink)


class _Decays(TypedDict):
    beta1: float
    beta2: float
    epsilon: float


class _Moments(Update):
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    @property
    def _decays(self) -> _Decays:
        return {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}


class Adam(_Moments):
    """A step of Adam. The caller corrects `lr` for the bias of the moments."""

    lr: float

    def move(self, xp: ArrayModule, w: Array, grad: Array, *state: Array) -> None:
        rules.adam(w, self._gradient(w, grad, clips_decay=True), *state, lr=self.lr, **self._decays)


class AdamW(_Moments):
    """A step of Adam with separate weight decay, both scaled by `eta`. A scale of 0 or NaN skips it."""

    scalars = ("rescale_grad",)
    lr: float
    eta: float

    def move(self, xp: ArrayModule, w: Array, grad: Array, mean: Array, var: Array, rescale: Array) -> None:
        if (scale := rescale.item()) and xp.isfinite(scale):
            g = rules.scaled_gradient(w, grad, scale, self.clip_gradient)
            w *= 1 - self.eta * self.wd
            rules.adam(w, g, mean, var, lr=self.eta * self.lr, **self._decays)


class Ftml(_Moments):
    """Step `t` of FTML."""

    lr: float
    t: int
    beta1: float = 0.6
    clip_grad: float = -1.0

    def move(self, xp: ArrayModule, w: Array, grad: Array, *state: Array) -> None:
        g = self.replace(clip_gradient=self.clip_grad)._gradient(w, grad, clips_decay=True)
        rules.ftml(w, g, *state, lr=self.lr, t=self.t, **self._decays)


class LambDirection(_Moments):
    """The direction of step `t` of LAMB."""

    t: int
    epsilon: float = 1e-6
    bias_correction: bool = True

    def move(self, xp: ArrayModule, w: Array, grad: Array, *state: Array) -> Array:
        g, t = self._gradient(w, grad, decays=False), self.t if self.bias_correction else None
        direction: Array = rules.lamb_direction(g, *state, t=t, **self._decays) + self.wd * w
        return direction


class LambStep(Update):
    """A step of LAMB along `g`, given the norms `r1` of the weight and `r2` of `g`."""

    scalars = ("r1", "r2")
    lr: float
    lower_bound: float = -1.0
    upper_bound: float = -1.0

    def move(self, xp: ArrayModule, w: Array, g: Array, r1: Array, r2: Array) -> None:
        w -= self.lr * rules.trust_ratio(r1.item(), r2.item(), self.lower_bound, self.upper_bound) * g


class Ftrl(Update):
    """A step of FTRL."""

    lr: float
    lamda1: float = 0.01
    beta: float = 1.0

    def move(self, xp: ArrayModule, w: Array, grad: Array, *state: Array) -> None:
        g = self._gradient(w, grad, decays=False)
        rules.ftrl(xp, w, g, *state, lr=self.lr, lamda1=self.lamda1, beta=self.beta, wd=self.wd)


class AdaGrad(Update):
    """A step of AdaGrad, which has no weight decay."""

    lr: float
    epsilon: float = 1e-7

    def validate(self) -> None:
        if self.wd:
            raise self.invalid("weight decay is not supported")

    def move(self, xp: ArrayModule, w: Array, grad: Array, history: Array) -> None:
        rules.adagrad(w, self._gradient(w, grad), history, lr=self.lr, epsilon=self.epsilon, inside=True)


class GroupAdaGrad(AdaGrad):
    """A step of AdaGrad with one rate for each row of a matrix."""

    epsilon: float = 1e-5

    def relate(self, s: Relations, weight: Type, *others: Type) -> Type:
        grad, history = others
        s.expect(history, [s.rank(weight, 2)[0], 1])
        return s.same_shape(weight, grad)


class RmsProp(Update):
    """A step of RMSProp. `rho` and `momentum` are MXNet 2.0's names for `gamma1` and `gamma2`."""

    lr: float
    gamma1: float = 0.95
    gamma2: float = 0.9
    epsilon: float = 1e-8
    clip_weights: float = -1.0
    rho: float | None = None
    momentum: float | None = None

    def move(self, xp: ArrayModule, w: Array, grad: Array, *state: Array) -> None:
        g, rho = self._gradient(w, grad, clips_decay=True), self.gamma1 if self.rho is None else self.rho
        if len(state) == 1:
            rules.rmsprop(w, g, *state, lr=self.lr, rho=rho, epsilon=self.epsilon, inside=self.rho is None)
        else:
            momentum = self.gamma2 if self.momentum is None else self.momentum
            rules.centered_rmsprop(w, g, *state, lr=self.lr, rho=rho, momentum=momentum, epsilon=self.epsilon)
        rules.clipped(w, self.clip_weights)


# Each op's attributes, in the order of MXNet's signature.
_TAIL = "wd rescale_grad clip_gradient"
for _base, _name, _state, _has_mp, _order in (
    (Descent, "sgd_update", "", True, f"lr {_TAIL} lazy_update"),
    (Descent, "sgd_mom_update", "mom", True, f"lr momentum {_TAIL} lazy_update"),
    (Nesterov, "nag_mom_update", "mom", True, f"lr momentum {_TAIL}"),
    (Sign, "signsgd_update", "", False, f"lr {_TAIL}"),
    (Sign, "signum_update", "mom", False, f"lr momentum {_TAIL} wd_lh"),
    (Adam, "adam_update", "mean var", False, f"lr beta1 beta2 epsilon {_TAIL} lazy_update"),
    (AdaGrad, "_sparse_adagrad_update", "history", False, f"lr epsilon {_TAIL}"),
    (
        GroupAdaGrad,
        "_contrib_group_adagrad_update",
        "history",
        False,
        "lr rescale_grad clip_gradient epsilon",
    ),
    (AdamW, "_adamw_update", "mean var", True, "lr beta1 beta2 epsilon wd eta clip_gradient"),
    (Ftml, "ftml_update", "d v z", False, "lr beta1 beta2 epsilon t wd rescale_grad clip_grad"),
    (Ftrl, "ftrl_update", "z n", False, f"lr lamda1 beta {_TAIL}"),
    (RmsProp, "rmsprop_update", "n", False, f"lr gamma1 epsilon {_TAIL} clip_weights"),
    (RmsProp, "rmspropalex_update", "n g delta", False, f"lr gamma1 gamma2 epsilon {_TAIL} clip_weights"),
    (LambDirection, "lamb_update_phase1", "mean var", True, f"beta1 beta2 epsilon t bias_correction {_TAIL}"),
):
    for _mp in (False, True)[: 1 + _has_mp]:
        _held = (*_state.split(), *["weight32"] * _mp)
        derive(
            _base,
            (f"_mp{_name}" if _name[0] == "_" else f"mp_{_name}") if _mp else _name,
            inputs=("weight", "grad", *_held, *_base.scalars),
            auxiliary=_held,
            signature=tuple(_order.split()),
        )

_LAMB_STEP: dict[str, Any] = {"signature": ("lr", "lower_bound", "upper_bound")}
derive(LambStep, "lamb_update_phase2", inputs=("weight", "g", "r1", "r2"), **_LAMB_STEP)
derive(LambStep, "mp_lamb_update_phase2", inputs=("weight", "g", "r1", "r2", "weight32"), **_LAMB_STEP)


class ManyDescents(Op):
    """Steps of gradient descent for `num_weights` weights.

    A `preloaded_` op takes `lrs` and `wds` as its last two inputs.
    """

    variadic, differentiable = True, False
    single: ClassVar[str]
    lrs: Floats = ()
    wds: Floats = ()
    momentum: float = 0.0
    rescale_grad: float = 1.0
    clip_gradient: float = -1.0
    num_weights: int = 1

    def validate(self) -> None:
        wanted = 0 if self.name.startswith("preloaded") else self.num_weights
        if not len(self.lrs) == len(self.wds) == wanted:
            raise self.invalid(f"lrs and wds must each have {wanted} entries")

    @property
    def output_count(self) -> int:
        return self.num_weights

    def input_names(self) -> tuple[str, ...]:
        """Those of one weight."""
        return lookup(self.single).inputs

    def _groups(self, inputs: Sequence[Item]) -> list[Sequence[Item]]:
        width = len(lookup(self.single).inputs)
        wanted = width * self.num_weights + (0 if self.lrs else 2)
        if len(inputs) != wanted:
            raise self.invalid(f"{self.num_weights} weights call for {wanted} inputs, not {len(inputs)}")
        return [inputs[index * width : (index + 1) * width] for index in range(self.num_weights)]

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        for table in () if self.lrs else inputs[-2:]:
            s.expect(table, [self.num_weights])
        return [lookup(self.single)(lr=0).relate(s, *group) for group in self._groups(inputs)]

    def compute(self, env: Env, *inputs: Array) -> Sequence[Array]:
        lrs, wds = (self.lrs, self.wds) if self.lrs else (to_host(t, self.name).tolist() for t in inputs[-2:])
        shared = {key: getattr(self, key) for key in ("momentum", "rescale_grad", "clip_gradient")}
        return [
            lookup(self.single)(lr=lr, wd=wd, **shared).compute(env, *group)
            for lr, wd, group in zip(lrs, wds, self._groups(inputs))
        ]


for _name in ("sgd_update", "sgd_mom_update", "mp_sgd_update", "mp_sgd_mom_update"):
    for _prefix in ("multi", "preloaded_multi"):
        derive(ManyDescents, f"{_prefix}_{_name}", single=_name, auxiliary=lookup(_name).auxiliary)
