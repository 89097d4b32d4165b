"""Stochastic gradient descent and its variants, most of them with momentum."""

from __future__ import annotations

from typing import Any

from ..core.compat.dialect import dialect
from ..core.errors import Unsupported
from ..core.ops import update_rules as rules
from ..frontend.array import Array
from .builtin import BuiltIn, RawArray, RawArrays, Step, built_in, norm
from .optimizer import Index, Optimizer, register


class _WithMomentum(BuiltIn):
    def create_state(self, index: Index, weight: Array) -> Any:
        return self._zeros(weight, 1 if self.momentum else 0)

    def _master_first(self, pair: Any) -> Any:
        return pair[::-1] if isinstance(self, SGD | NAG | LARS) and not dialect.gluon2 else pair


@built_in
class SGD(_WithMomentum):
    """Stochastic gradient descent with momentum.

        v = momentum * v - lr * g;  w += v

    Args:
        momentum: How much of the velocity `v` each step keeps. With 0 no state is kept.
        lazy_update: With a row_sparse gradient, update only the rows that it holds.
    """

    defaults = {"momentum": 0.0, "lazy_update": True}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.0, "lazy_update": False, "multi_precision": False}

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update or not (self.momentum or wd)

    def _move(self, step: Step, w: RawArrays, grad: RawArrays, velocity: RawArrays | None = None) -> None:
        self._descend(rules.sgd, step, w, grad, velocity, lr=step.lr, wd=step.wd, momentum=self.momentum)


@built_in
class ccSGD(SGD):
    """An old name of `SGD`.

        v = momentum * v - lr * g;  w += v

    Args:
        momentum: How much of the velocity `v` each step keeps. With 0 no state is kept.
        lazy_update: With a row_sparse gradient, update only the rows that it holds.
    """


@register
class LBSGD(Optimizer):
    """Large-batch SGD, which MXNet 2.0 dropped, is left out."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        raise Unsupported("the optimizer LBSGD is not supported. Use LARS, or SGD with a warm-up schedule.")


@built_in
class NAG(_WithMomentum):
    """Nesterov's accelerated gradient: SGD that looks one step of momentum ahead.

        v = momentum * v - lr * g;  w += momentum * v - lr * g

    Args:
        momentum: How much of the velocity `v` each step keeps. With 0 no state is kept.
    """

    defaults = {"momentum": 0.0}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.9, "multi_precision": False}

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return not (self.momentum or (wd and dialect.gluon2))

    def _move(self, step: Step, w: RawArrays, grad: RawArrays, velocity: RawArrays | None = None) -> None:
        settings = {"momentum": self.momentum, "late_wd": 0.0 if dialect.gluon2 else step.wd}
        self._descend(rules.nesterov, step, w, grad, velocity, lr=step.lr, wd=step.wd, **settings)


@built_in
class Signum(_WithMomentum):
    """Signum: steps by the sign of the moving average of the gradient.

        m = momentum * m + (1 - momentum) * g;  w = (1 - lr * wd_lh) * w - lr * sign(m)

    Args:
        momentum: The decay rate of `m`. With 0 this is signSGD, and `wd` acts as `wd_lh` does.
        wd_lh: Decoupled weight decay, which bypasses `m`.
    """

    defaults = {"learning_rate": 0.01, "momentum": 0.9, "wd_lh": 0.0}

    def _move(self, step: Step, w: RawArray, grad: RawArray, velocity: RawArray | None = None) -> None:
        wd, shrink = (0.0, step.wd + self.wd_lh) if velocity is None else (step.wd, self.wd_lh)
        g = self._gradient(w, grad, wd)
        rules.signum(step.device.xp, w, g, velocity, lr=step.lr, momentum=self.momentum, shrink=shrink)


@built_in
class SGLD(BuiltIn):
    """Stochastic gradient Langevin dynamics, which samples weights by adding noise to each step.

    w += -lr / 2 * g + normal(mean=0, variance=lr)
    """

    defaults_2 = {"learning_rate": 0.1}

    def _move(self, step: Step, w: RawArray, grad: RawArray) -> None:
        rules.sgd(w, self._gradient(w, grad, step.wd), lr=step.lr / 2)
        w += step.device.random.normal(0, step.lr**0.5, w.shape)


@built_in
class DCASGD(_WithMomentum):
    """Delay-compensated asynchronous SGD, which corrects gradients that were taken at earlier weights.

        v = momentum * v - lr * (g + lamda * g**2 * (w - previous_w));  w += v

    Args:
        momentum: How much of the velocity `v` each step keeps. With 0 no state is kept.
        lamda: The strength of the correction.
    """

    defaults = {"momentum": 0.0, "lamda": 0.04}
    defaults_2 = {"learning_rate": 0.1, **defaults}

    def create_state(self, index: Index, weight: Array) -> Any:
        return super().create_state(index, weight), weight.detach().copy()

    def _move(self, step: Step, w: RawArray, grad: RawArray, velocity: RawArray, previous: RawArray) -> None:
        g = self._gradient(w, grad, step.wd)
        slope = g if dialect.gluon2 else self._gradient(w, grad)
        g += self.lamda * slope * slope * (w - previous)
        previous[...] = w
        rules.sgd(w, g, velocity, lr=step.lr, momentum=self.momentum)


@built_in
class LARS(_WithMomentum):
    """LARS: SGD with a learning rate for each layer, for large batches.

        rate = lr * eta * norm(w) / (norm(rescale_grad * grad) + wd * norm(w) + eps)
        v = momentum * v - rate * g;  w += v

    Weights that `param_idx2name` names as a gamma, beta or bias use `lr` itself.

    Args:
        momentum: How much of the velocity `v` each step keeps. With 0 no state is kept.
        lazy_update: With a row_sparse gradient, update only the rows that it holds.
        eta: The trust coefficient, which scales each layer's rate.
        eps, epsilon: Two names of the term that avoids dividing by zero.
        momentum_correction: Under 1.x rules, scale the momentum by the ratio of this step's learning rate to
            the last one's.
    """

    defaults = {"momentum": 0.0, "lazy_update": True, "eta": 0.001, "eps": 0, "momentum_correction": True}
    defaults_2 = {"learning_rate": 0.1, "momentum": 0.0, "eta": 0.001, "epsilon": 1e-8, "lazy_update": False}
    renamed = {"eps": "epsilon"}
    last_lr = cur_lr = 0.0
    _rates_as_of = -1

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update

    def _move(self, step: Step, w: RawArray, grad: RawArray, velocity: RawArray | None = None) -> None:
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
