"""Optimizers that give each element its own rate."""

from __future__ import annotations

from typing import Any

from ..core.compat.dialect import dialect
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.ops import update_rules as rules
from ..core.sparse.arrays import ROW_SPARSE
from .builtin import BuiltIn, Step, norm
from .optimizer import register

_ADAM = {"learning_rate": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}


class _TwoMoments(BuiltIn):
    state_count = 2

    @property
    def _decays(self) -> dict[str, float]:
        return {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}

    def _unbiased_rate(self, step: Step) -> float:
        return step.lr * (1 - self.beta2**step.t) ** 0.5 / (1 - self.beta1**step.t)


@register
class Adam(_TwoMoments):
    """Adaptive moment estimation. Weight decay is added to the gradient."""

    defaults = {**_ADAM, "lazy_update": True}
    defaults_2 = {**_ADAM, "lazy_update": False}
    clips_decay = True

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        lr = self._unbiased_rate(step)
        self._descend(rules.adam, step, w, grad, mean, var, lr=lr, wd=step.wd, **self._decays)


@register
class AdamW(_TwoMoments):
    """Adam with weight decay that bypasses the moments."""

    defaults = {**_ADAM, "epsilon": 1e-6, "correct_bias": True}

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        lr = self._unbiased_rate(step) if self.correct_bias else step.lr
        if step.wd:
            w *= 1 - lr * step.wd
        self._descend(rules.adam, step, w, grad, mean, var, lr=lr, wd=0.0, **self._decays)


@register
class AdaBelief(_TwoMoments):
    """Adam with the variance taken around the running mean."""

    defaults = AdamW.defaults

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        lr = self._unbiased_rate(step) if self.correct_bias else step.lr
        g = rules.scaled_gradient(w, grad, self.rescale_grad, self.clip_gradient, step.wd, clips_decay=True)
        rules.average_into(mean, g, self.beta1)
        rules.average_into(var, (g - mean) ** 2, self.beta2)
        var += self.epsilon
        w -= lr * mean / (var**0.5 + self.epsilon)


@register
class Adamax(_TwoMoments):
    """Adam with the largest recent gradient in place of the variance."""

    defaults = {"learning_rate": 0.002, "beta1": 0.9, "beta2": 0.999}
    defaults_2 = {**defaults, "epsilon": 1e-8}
    clips_decay = True

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, peak: Any) -> None:
        g = self._gradient(w, grad, step.wd)
        rules.average_into(mean, g, self.beta1)
        peak[...] = step.device.xp.maximum(self.beta2 * peak, abs(g))
        w -= step.lr / (1 - self.beta1**step.t) * mean / (peak + self.epsilon)


@register
class Nadam(_TwoMoments):
    """Adam with Nesterov momentum."""

    defaults = {**_ADAM, "schedule_decay": 0.004}
    clips_decay = True
    m_schedule = 1.0  # As in MXNet, one product for all weights.

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        now, following = (
            self.beta1 * (1 - 0.5 * 0.96 ** (t * self.schedule_decay)) for t in (step.t, step.t + 1)
        )
        self.m_schedule *= now
        g = self._gradient(w, grad, step.wd)
        ahead = g * ((1 - now) / (1 - self.m_schedule))
        rules.moments(g, mean, var, self.beta1, self.beta2)
        ahead += mean * (following / (1 - self.m_schedule * following))
        w -= step.lr * ahead / ((var / (1 - self.beta2**step.t)) ** 0.5 + self.epsilon)


class _Layerwise(_TwoMoments):
    defaults = {**_ADAM, "epsilon": 1e-6, "lower_bound": None, "upper_bound": None}

    def _trusted(self, w: Any, direction: Any) -> Any:
        return direction * rules.trust_ratio(norm(w), norm(direction), self.lower_bound, self.upper_bound)


@register
class LAMB(_Layerwise):
    """Adam with each layer's step scaled to the norm of its weight."""

    defaults = {**_Layerwise.defaults, "bias_correction": True}

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        t = step.t if self.bias_correction else None
        direction = rules.lamb_direction(self._gradient(w, grad), mean, var, t=t, **self._decays)
        w -= step.lr * self._trusted(w, direction + step.wd * w)


@register
class LANS(_Layerwise):
    """LAMB with normalized gradients and Nesterov momentum."""

    def _move(self, step: Step, w: Any, grad: Any, mean: Any, var: Any) -> None:
        g = rules.scaled_gradient(w, grad, self.rescale_grad / (norm(grad) or 1.0), self.clip_gradient)
        by_mean = rules.lamb_direction(g.copy(), mean, var, t=step.t, **self._decays)
        by_gradient = g / ((var / (1 - self.beta2**step.t)) ** 0.5 + self.epsilon)
        by_mean, by_gradient = (self._trusted(w, each + step.wd * w) for each in (by_mean, by_gradient))
        w -= step.lr * (self.beta1 * by_mean + (1 - self.beta1) * by_gradient)


@register
class FTML(_TwoMoments):
    """Follow the moving leader."""

    defaults = {"beta1": 0.6, "beta2": 0.999, "epsilon": 1e-8}
    defaults_2 = {"learning_rate": 0.0025, **defaults}
    state_count, clips_decay = 3, True

    def _move(self, step: Step, w: Any, grad: Any, *state: Any) -> None:
        rules.ftml(w, self._gradient(w, grad, step.wd), *state, lr=step.lr, t=step.t, **self._decays)


@register
class Ftrl(BuiltIn):
    """Follow the regularized leader. `lamda1` is the L1 penalty."""

    defaults = {"lamda1": 0.01, "learning_rate": 0.1, "beta": 1}
    defaults_2 = {"learning_rate": 0.1, "lamda1": 0.01, "beta": 1.0}
    state_count = 2

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return stype == ROW_SPARSE  # In MXNet, the first step zeroes the other rows of a dense weight.

    def _move(self, step: Step, w: Any, grad: Any, z: Any, n: Any) -> None:
        g = self._gradient(w, grad)
        rules.ftrl(step.device.xp, w, g, z, n, lr=step.lr, lamda1=self.lamda1, beta=self.beta, wd=step.wd)


@register
class AdaGrad(BuiltIn):
    """Divides by the root of the sum of all squared gradients so far."""

    defaults = {"eps": 1e-7}
    defaults_2 = {"learning_rate": 0.01, "epsilon": 1e-6}
    renamed = {"eps": "epsilon", "float_stable_eps": "epsilon"}
    state_count = 1

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return not wd

    def _move(self, step: Step, w: Any, grad: Any, history: Any) -> None:
        g = self._gradient(w, grad, step.wd if dialect.gluon2 else 0.0)
        if step.wd and not dialect.gluon2:
            w *= 1 - step.lr * step.wd
        rules.adagrad(w, g, history, lr=step.lr, epsilon=self.epsilon, inside=not dialect.gluon2)


@register
class GroupAdaGrad(BuiltIn):
    """AdaGrad with one rate for each row of a matrix."""

    defaults = {"eps": 1e-5}
    defaults_2, renamed = AdaGrad.defaults_2, AdaGrad.renamed

    def create_state(self, index: Any, weight: Any) -> Any:
        if weight.ndim != 2 or self._get_wd(index):
            raise BadArgument("GroupAdaGrad takes only matrices, and no weight decay")
        return self._zeros(weight, 1, (weight.shape[0], 1))

    def _fits(self, tensor: Tensor, weight: Tensor) -> bool:
        return tensor.shape in (weight.shape, (weight.shape[0], 1))

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return True

    def _move(self, step: Step, w: Any, grad: Any, history: Any) -> None:
        g = self._gradient(w, grad)
        rules.adagrad(w, g, history, lr=step.lr, epsilon=self.epsilon, inside=not dialect.gluon2)


@register
class AdaDelta(BuiltIn):
    """Scales gradients to the size of recent steps. Under 1.x rules it has no use for the learning rate."""

    defaults = {"rho": 0.9, "epsilon": 1e-5}
    defaults_2 = {"learning_rate": 1.0, "rho": 0.9, "epsilon": 1e-6}
    state_count = 2

    def _move(self, step: Step, w: Any, grad: Any, slopes: Any, steps: Any) -> None:
        g = self._gradient(w, grad, step.wd if dialect.gluon2 else 0.0)
        rules.average_into(slopes, g * g, self.rho)
        g *= ((steps + self.epsilon) / (slopes + self.epsilon)) ** 0.5
        rules.average_into(steps, g * g, self.rho)
        w -= step.lr * g if dialect.gluon2 else g + step.wd * w


@register
class RMSProp(BuiltIn):
    """Divides by the recent root mean square. The `centered` form subtracts the mean, and has momentum."""

    _rest = {"epsilon": 1e-8, "centered": False, "clip_weights": None}
    defaults = {"learning_rate": 0.001, "gamma1": 0.9, "gamma2": 0.9, **_rest}
    defaults_2 = {"learning_rate": 0.001, "rho": 0.9, "momentum": 0.9, **_rest}
    renamed = {"gamma1": "rho", "gamma2": "momentum"}
    clips_decay = True

    def create_state(self, index: Any, weight: Any) -> Any:
        state = self._zeros(weight, 3 if self.centered else 1)
        return state if self.centered or dialect.gluon2 else (state,)

    def _move(self, step: Step, w: Any, grad: Any, *state: Any) -> None:
        settings = {"lr": step.lr, "wd": step.wd, "rho": self.rho, "epsilon": self.epsilon}
        if not self.centered:
            self._descend(rules.rmsprop, step, w, grad, *state, inside=not dialect.gluon2, **settings)
        else:
            var, mean = state[1::-1] if dialect.gluon2 else state[:2]
            settings["momentum"] = self.momentum
            self._descend(rules.centered_rmsprop, step, w, grad, var, mean, state[2], **settings)
        rules.clipped(w, self.clip_weights or None)
