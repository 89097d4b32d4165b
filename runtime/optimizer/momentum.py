"""Stochastic gradient descent and its relatives."""

from __future__ import annotations

from typing import Any

from ..core.compat.dialect import dialect
from ..core.errors import Unsupported
from ..core.ops import update_rules as rules
from .builtin import BuiltIn, Step, norm
from .optimizer import Optimizer, register


class _WithMomentum(BuiltIn):
    def create_state(self, index: Any, weight: Any) -> Any:
        return self._zeros(weight, 1 if self.momentum else 0)

    def _master_first(self, pair: Any) -> Any:
        return pair[::-1] if isinstance(self, SGD | NAG | LARS) and not dialect.gluon2 else pair


@register
class SGD(_WithMomentum):
    """Gradient descent with momentum."""

    defaults = {"momentum": 0.0, "lazy_update": True}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.0, "lazy_update": False, "multi_precision": False}

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update or not (self.momentum or wd)

    def _move(self, step: Step, w: Any, grad: Any, velocity: Any = None) -> None:
        self._descend(rules.sgd, step, w, grad, velocity, lr=step.lr, wd=step.wd, momentum=self.momentum)


@register
class ccSGD(SGD):
    """An old name of SGD."""


@register
class LBSGD(Optimizer):
    """Large-batch SGD, which MXNet 2.0 dropped, is left out."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise Unsupported("the optimizer LBSGD is not supported. Use LARS, or SGD with a warm-up schedule.")


@register
class NAG(_WithMomentum):
    """Nesterov's accelerated gradient."""

    defaults = {"momentum": 0.0}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.9, "multi_precision": False}

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return not (self.momentum or (wd and dialect.gluon2))

    def _move(self, step: Step, w: Any, grad: Any, velocity: Any = None) -> None:
        settings = {"momentum": self.momentum, "late_wd": 0.0 if dialect.gluon2 else step.wd}
        self._descend(rules.nesterov, step, w, grad, velocity, lr=step.lr, wd=step.wd, **settings)


@register
class Signum(_WithMomentum):
    """Steps by the sign of the momentum. `wd_lh` is weight decay that bypasses it."""

    defaults = {"learning_rate": 0.01, "momentum": 0.9, "wd_lh": 0.0}

    def _move(self, step: Step, w: Any, grad: Any, velocity: Any = None) -> None:
        wd, shrink = (0.0, step.wd + self.wd_lh) if velocity is None else (step.wd, self.wd_lh)
        g = self._gradient(w, grad, wd)
        rules.signum(step.device.xp, w, g, velocity, lr=step.lr, momentum=self.momentum, shrink=shrink)


@register
class SGLD(BuiltIn):
    """Stochastic gradient Langevin dynamics: half a step, plus noise whose variance is the learning rate."""

    defaults_2 = {"learning_rate": 0.1}

    def _move(self, step: Step, w: Any, grad: Any) -> None:
        rules.sgd(w, self._gradient(w, grad, step.wd), lr=step.lr / 2)
        w += step.device.random.normal(0, step.lr**0.5, w.shape)


@register
class DCASGD(_WithMomentum):
    """SGD that compensates for gradients taken at the previous weights."""

    defaults = {"momentum": 0.0, "lamda": 0.04}
    defaults_2 = {"learning_rate": 0.1, **defaults}

    def create_state(self, index: Any, weight: Any) -> Any:
        return super().create_state(index, weight), weight.detach().copy()

    def _move(self, step: Step, w: Any, grad: Any, velocity: Any, previous: Any) -> None:
        g = self._gradient(w, grad, step.wd)
        slope = g if dialect.gluon2 else self._gradient(w, grad)
        g += self.lamda * slope * slope * (w - previous)
        previous[...] = w
        rules.sgd(w, g, velocity, lr=step.lr, momentum=self.momentum)


@register
class LARS(_WithMomentum):
    """SGD whose rate is scaled, layer by layer, by the ratio of the weight's norm to the gradient's."""

    defaults = {"momentum": 0.0, "lazy_update": True, "eta": 0.001, "eps": 0, "momentum_correction": True}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.0, "eta": 0.001, "epsilon": 1e-8, "lazy_update": False}
    renamed = {"eps": "epsilon"}
    last_lr = cur_lr = 0.0
    _rates_as_of = -1

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update

    def _move(self, step: Step, w: Any, grad: Any, velocity: Any = None) -> None:
        lr, momentum = step.lr, self.momentum
        if not self.idx2name.get(step.index, "").endswith(("gamma", "beta", "bias")):
            size, slope = norm(w if step.whole is None else step.whole), norm(grad) * abs(self.rescale_grad)
            if size and slope:
                lr *= self.eta * size / (slope + step.wd * size + self.epsilon)
        if self.momentum_correction and not dialect.gluon2:
            if self._rates_as_of != self.num_update:
                self.last_lr, self.cur_lr, self._rates_as_of = (
                    self.cur_lr,
                    self.learning_rate,
                    self.num_update,
                )
            if self.last_lr:
                momentum *= self.cur_lr / self.last_lr
        rules.sgd(w, self._gradient(w, grad, step.wd), velocity, lr=lr, momentum=momentum)
