"""Adaptive optimizers, such as Adam and RMSProp, which give each element its own learning rate."""

from __future__ import annotations

from typing import Any

from ..core.compat.dialect import dialect
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.ops import update_rules as rules
from ..core.sparse.arrays import ROW_SPARSE
from ..frontend.array import Array
from .builtin import BuiltIn, RawArray, RawArrays, Step, built_in, norm
from .optimizer import Index

_ADAM = {"learning_rate": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}


class _TwoMoments(BuiltIn):
    state_count = 2

    @property
    def _decays(self) -> dict[str, float]:
        return {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}

    def _unbiased_rate(self, step: Step) -> float:
        return step.lr * (1 - self.beta2**step.t) ** 0.5 / (1 - self.beta1**step.t)


@built_in
class Adam(_TwoMoments):
    """Adam: adaptive moment estimation.

        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * m / (sqrt(v) + epsilon)

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
        lazy_update: With a row_sparse gradient, update only the rows that it holds.
    """

    defaults = {**_ADAM, "lazy_update": True}
    defaults_2 = {**_ADAM, "lazy_update": False}
    clips_decay = True

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return self.lazy_update

    def _move(self, step: Step, w: RawArrays, grad: RawArrays, mean: RawArrays, var: RawArrays) -> None:
        lr = self._unbiased_rate(step)
        self._descend(rules.adam, step, w, grad, mean, var, lr=lr, wd=step.wd, **self._decays)


@built_in
class AdamW(_TwoMoments):
    """Adam with decoupled weight decay, which bypasses the moving averages.

        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * (m / (sqrt(v) + epsilon) + wd * w)

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
        correct_bias: Whether `rate` has Adam's bias correction. If not, it is `lr`.
    """

    defaults = {**_ADAM, "epsilon": 1e-6, "correct_bias": True}

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, var: RawArray) -> None:
        lr = self._unbiased_rate(step) if self.correct_bias else step.lr
        if step.wd:
            w *= 1 - lr * step.wd
        self._descend(rules.adam, step, w, grad, mean, var, lr=lr, wd=0.0, **self._decays)


@built_in
class AdaBelief(_TwoMoments):
    """AdaBelief: Adam with the variance taken around the moving average of the gradient.

        rate = lr * sqrt(1 - beta2**t) / (1 - beta1**t)
        w -= rate * m / (sqrt(v) + epsilon)

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `(g - m)**2`.
        epsilon: Added to the denominator, and to `v` at each step.
        correct_bias: Whether `rate` has Adam's bias correction. If not, it is `lr`.
    """

    defaults = AdamW.defaults

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, var: RawArray) -> None:
        lr = self._unbiased_rate(step) if self.correct_bias else step.lr
        g = rules.scaled_gradient(w, grad, self.rescale_grad, self.clip_gradient, step.wd, clips_decay=True)
        rules.average_into(mean, g, self.beta1)
        rules.average_into(var, (g - mean) ** 2, self.beta2)
        var += self.epsilon
        w -= lr * mean / (var**0.5 + self.epsilon)


@built_in
class Adamax(_TwoMoments):
    """AdaMax: Adam with the largest recent gradient in place of the root mean square.

        u = max(beta2 * u, abs(g))
        w -= lr / (1 - beta1**t) * m / (u + epsilon)

    Args:
        beta1: The decay rate of `m`, the moving average of `g`.
        beta2: The decay rate of `u`.
        epsilon: Added to the denominator, to avoid dividing by zero.
    """

    defaults = {"learning_rate": 0.002, "beta1": 0.9, "beta2": 0.999}
    defaults_2 = {**defaults, "epsilon": 1e-8}
    clips_decay = True

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, peak: RawArray) -> None:
        g = self._gradient(w, grad, step.wd)
        rules.average_into(mean, g, self.beta1)
        peak[...] = step.device.xp.maximum(self.beta2 * peak, abs(g))
        w -= step.lr / (1 - self.beta1**step.t) * mean / (peak + self.epsilon)


@built_in
class Nadam(_TwoMoments):
    """Nadam: Adam with Nesterov momentum, whose coefficient `mu` rises towards `beta1`.

        mu(t) = beta1 * (1 - 0.96**(t * schedule_decay) / 2)
        w -= lr * ((1 - mu(t)) * g + mu(t + 1) * m) / (sqrt(v) + epsilon), each of g, m and v bias-corrected

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
        schedule_decay: How fast `mu` rises.
    """

    defaults = {**_ADAM, "schedule_decay": 0.004}
    clips_decay = True
    m_schedule = 1.0  # As in MXNet, one product for all weights.

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, var: RawArray) -> None:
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

    def _trusted(self, w: RawArray, direction: RawArray) -> RawArray:
        return direction * rules.trust_ratio(norm(w), norm(direction), self.lower_bound, self.upper_bound)


@built_in
class LAMB(_Layerwise):
    """LAMB: Adam with each layer's step scaled to the norm of its weight, for large batches.

        r = m / (sqrt(v) + epsilon) + wd * w
        w -= lr * r * norm(w) / norm(r)

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
        lower_bound, upper_bound: Limits on `norm(w)` in the formula. None sets no limit.
        bias_correction: Whether `m` and `v` are divided by `1 - beta1**t` and `1 - beta2**t`.
    """

    defaults = {**_Layerwise.defaults, "bias_correction": True}

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, var: RawArray) -> None:
        t = step.t if self.bias_correction else None
        direction = rules.lamb_direction(self._gradient(w, grad), mean, var, t=t, **self._decays)
        w -= step.lr * self._trusted(w, direction + step.wd * w)


@built_in
class LANS(_Layerwise):
    """LANS: LAMB with Nesterov momentum, on gradients that are first divided by their norm.

        r(x) = x / (sqrt(v) + epsilon) + wd * w, with m and v bias-corrected
        w -= lr * norm(w) * (beta1 * r(m) / norm(r(m)) + (1 - beta1) * r(g) / norm(r(g)))

    Args:
        beta1, beta2: The decay rates of `m` and `v`, the moving averages of `g` and `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
        lower_bound, upper_bound: Limits on `norm(w)` in the formula. None sets no limit.
    """

    def _move(self, step: Step, w: RawArray, grad: RawArray, mean: RawArray, var: RawArray) -> None:
        g = rules.scaled_gradient(w, grad, self.rescale_grad / (norm(grad) or 1.0), self.clip_gradient)
        by_mean = rules.lamb_direction(g.copy(), mean, var, t=step.t, **self._decays)
        by_gradient = g / ((var / (1 - self.beta2**step.t)) ** 0.5 + self.epsilon)
        by_mean, by_gradient = (self._trusted(w, each + step.wd * w) for each in (by_mean, by_gradient))
        w -= step.lr * (self.beta1 * by_mean + (1 - self.beta1) * by_gradient)


@built_in
class FTML(_TwoMoments):
    """FTML: follow the moving leader.

        d = (1 - beta1**t) / lr * (sqrt(v / (1 - beta2**t)) + epsilon)
        z = beta1 * z + (1 - beta1) * g - (d - beta1 * previous_d) * w;  w = -z / d

    Args:
        beta1: The decay rate of `z`.
        beta2: The decay rate of `v`, the moving average of `g**2`.
        epsilon: Added to the denominator, to avoid dividing by zero.
    """

    defaults = {"beta1": 0.6, "beta2": 0.999, "epsilon": 1e-8}
    defaults_2 = {"learning_rate": 0.0025, **defaults}
    state_count, clips_decay = 3, True

    def _move(self, step: Step, w: RawArray, grad: RawArray, d: RawArray, v: RawArray, z: RawArray) -> None:
        rules.ftml(w, self._gradient(w, grad, step.wd), d, v, z, lr=step.lr, t=step.t, **self._decays)


@built_in
class Ftrl(BuiltIn):
    """FTRL: follow the regularized leader, whose L1 penalty makes weights exactly zero.

        z += g - (sqrt(n + g**2) - sqrt(n)) * w / lr;  n += g**2
        w = -sign(z) * max(abs(z) - lamda1, 0) / ((beta + sqrt(n)) / lr + wd)

    Args:
        lamda1: The coefficient of the L1 penalty.
        beta: Added to `sqrt(n)`, which damps the first steps.
    """

    defaults = {"lamda1": 0.01, "learning_rate": 0.1, "beta": 1}
    defaults_2 = {"learning_rate": 0.1, "lamda1": 0.01, "beta": 1.0}
    state_count = 2

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return stype == ROW_SPARSE  # In MXNet, the first step zeroes the other rows of a dense weight.

    def _move(self, step: Step, w: RawArray, grad: RawArray, z: RawArray, n: RawArray) -> None:
        g = self._gradient(w, grad)
        rules.ftrl(step.device.xp, w, g, z, n, lr=step.lr, lamda1=self.lamda1, beta=self.beta, wd=step.wd)


@built_in
class AdaGrad(BuiltIn):
    """AdaGrad: divides by the root of the sum of all squared gradients so far.

        h += g**2;  w -= lr * g / sqrt(h + eps)

    Under 1.x rules weight decay is not part of `g`, but takes `lr * wd * w` from the weight.

    Args:
        eps, epsilon: Two names of the term that avoids dividing by zero. 2.0 adds it outside the root.
    """

    defaults = {"eps": 1e-7}
    defaults_2 = {"learning_rate": 0.01, "epsilon": 1e-6}
    renamed = {"eps": "epsilon", "float_stable_eps": "epsilon"}
    state_count = 1

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return not wd

    def _move(self, step: Step, w: RawArray, grad: RawArray, history: RawArray) -> None:
        g = self._gradient(w, grad, step.wd if dialect.gluon2 else 0.0)
        if step.wd and not dialect.gluon2:
            w *= 1 - step.lr * step.wd
        rules.adagrad(w, g, history, lr=step.lr, epsilon=self.epsilon, inside=not dialect.gluon2)


@built_in
class GroupAdaGrad(BuiltIn):
    """AdaGrad with one rate for each row of a matrix, such as an embedding. It takes no weight decay.

        h += mean(g**2, axis=1);  w -= lr * g / sqrt(h + eps)

    Args:
        eps, epsilon: Two names of the term that avoids dividing by zero. 2.0 adds it outside the root.
    """

    defaults = {"eps": 1e-5}
    defaults_2, renamed = AdaGrad.defaults_2, AdaGrad.renamed

    def create_state(self, index: Index, weight: Array) -> Any:
        if weight.ndim != 2 or self._get_wd(index):
            raise BadArgument("GroupAdaGrad takes only matrices, and no weight decay")
        return self._zeros(weight, 1, (weight.shape[0], 1))

    def _fits(self, tensor: Tensor, weight: Tensor) -> bool:
        return tensor.shape in (weight.shape, (weight.shape[0], 1))

    def _is_lazy(self, wd: float, stype: str) -> bool:
        return True

    def _move(self, step: Step, w: RawArray, grad: RawArray, history: RawArray) -> None:
        g = self._gradient(w, grad)
        rules.adagrad(w, g, history, lr=step.lr, epsilon=self.epsilon, inside=not dialect.gluon2)


@built_in
class AdaDelta(BuiltIn):
    """AdaDelta: scales gradients to the size of recent steps.

        step = g * sqrt((u + epsilon) / (v + epsilon));  w -= lr * step

    Under 1.x rules the learning rate is unused, and weight decay is not part of `g`: `w -= step + wd * w`.

    Args:
        rho: The decay rate of `v` and `u`, the moving averages of `g**2` and `step**2`.
        epsilon: Sets the size of the first steps, and avoids dividing by zero.
    """

    defaults = {"rho": 0.9, "epsilon": 1e-5}
    defaults_2 = {"learning_rate": 1.0, "rho": 0.9, "epsilon": 1e-6}
    state_count = 2

    def _move(self, step: Step, w: RawArray, grad: RawArray, slopes: RawArray, steps: RawArray) -> None:
        g = self._gradient(w, grad, step.wd if dialect.gluon2 else 0.0)
        rules.average_into(slopes, g * g, self.rho)
        g *= ((steps + self.epsilon) / (slopes + self.epsilon)) ** 0.5
        rules.average_into(steps, g * g, self.rho)
        w -= step.lr * g if dialect.gluon2 else g + step.wd * w


@built_in
class RMSProp(BuiltIn):
    """RMSProp: divides by the root of the moving average of squared gradients.

        plain:     w -= lr * g / sqrt(v + epsilon)
        centered:  step = momentum * step - lr * g / sqrt(v - m**2 + epsilon);  w += step

    Args:
        gamma1, rho: Two names of the decay rate of `m` and `v`, the moving averages of `g` and `g**2`.
        gamma2, momentum: Two names of the momentum, which only the centered form has.
        epsilon: Avoids dividing by zero. In the plain form, 2.0 adds it outside the root.
        centered: Whether to use the centered form.
        clip_weights: Clips each weight to plus or minus this after a step. None does not clip.
    """

    _rest = {"epsilon": 1e-8, "centered": False, "clip_weights": None}
    defaults = {"learning_rate": 0.001, "gamma1": 0.9, "gamma2": 0.9, **_rest}
    defaults_2 = {"learning_rate": 0.001, "rho": 0.9, "momentum": 0.9, **_rest}
    renamed = {"gamma1": "rho", "gamma2": "momentum"}
    clips_decay = True

    def create_state(self, index: Index, weight: Array) -> Any:
        state = self._zeros(weight, 3 if self.centered else 1)
        return state if self.centered or dialect.gluon2 else (state,)

    def _move(self, step: Step, w: RawArray, grad: RawArray, *state: RawArray) -> None:
        settings = {"lr": step.lr, "wd": step.wd, "rho": self.rho, "epsilon": self.epsilon}
        if not self.centered:
            self._descend(rules.rmsprop, step, w, grad, *state, inside=not dialect.gluon2, **settings)
        else:
            var, mean = state[1::-1] if dialect.gluon2 else state[:2]
            settings["momentum"] = self.momentum
            self._descend(rules.centered_rmsprop, step, w, grad, var, mean, state[2], **settings)
        rules.clipped(w, self.clip_weights or None)
