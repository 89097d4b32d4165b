"""The arithmetic of gradient descent, shared by the optimizers and the `*_update` ops.

Each rule changes the weight `w` and its state in place. `g` is a scratch copy of the gradient.
"""

from __future__ import annotations

from ._common import Array, ArrayModule


def clipped(values: Array, limit: float | None) -> Array:
    """Clip in place. None or a negative limit means no clipping."""
    return values if limit is None or limit < 0 else values.clip(-limit, limit, out=values)


def scaled_gradient(
    w: Array, grad: Array, rescale: float, limit: float | None, wd: float = 0.0, clips_decay: bool = False
) -> Array:
    """A new array: the rescaled and clipped gradient, plus weight decay."""
    g = grad.astype(w.dtype)
    g *= rescale
    if not clips_decay:
        clipped(g, limit)
    if wd:
        g += wd * w
    return clipped(g, limit) if clips_decay else g


def average_into(average: Array, new: Array, keep: float) -> None:
    average *= keep
    average += (1 - keep) * new


def sgd(w: Array, g: Array, velocity: Array | None = None, *, lr: float, momentum: float = 0.0) -> None:
    g *= -lr
    if velocity is not None:
        velocity *= momentum
        velocity += g
    w += g if velocity is None else velocity


def nesterov(
    w: Array,
    g: Array,
    velocity: Array | None = None,
    *,
    lr: float,
    momentum: float = 0.0,
    late_wd: float = 0.0,
) -> None:
    """In place, MXNet 1.x feeds the velocity the decay of the new weight. `late_wd` is that decay."""
    g *= -lr
    if velocity is not None:
        velocity *= momentum
        velocity += g
        g += momentum * velocity
        if late_wd:
            velocity -= lr * late_wd * g
    w += g


def signum(
    xp: ArrayModule,
    w: Array,
    g: Array,
    velocity: Array | None = None,
    *,
    lr: float,
    momentum: float = 0.0,
    shrink: float,
) -> None:
    if velocity is not None:
        average_into(velocity, -g, momentum)
    w *= 1 - lr * shrink
    w += lr * xp.sign(-g if velocity is None else velocity)


def moments(g: Array, mean: Array, var: Array, beta1: float, beta2: float) -> None:
    average_into(mean, g, beta1)
    g *= g
    average_into(var, g, beta2)


def adam(
    w: Array, g: Array, mean: Array, var: Array, *, lr: float, beta1: float, beta2: float, epsilon: float
) -> None:
    moments(g, mean, var, beta1, beta2)
    w -= lr * mean / (var**0.5 + epsilon)


def lamb_direction(
    g: Array, mean: Array, var: Array, *, beta1: float, beta2: float, epsilon: float, t: int | None
) -> Array:
    """Adam's direction, with the bias after `t` steps corrected unless `t` is None."""
    moments(g, mean, var, beta1, beta2)
    if t is not None:
        mean, var = mean / (1 - beta1**t), var / (1 - beta2**t)
    direction: Array = mean / (var**0.5 + epsilon)
    return direction


def trust_ratio(weight_norm: float, step_norm: float, lower: float | None, upper: float | None) -> float:
    """LAMB's scale for one layer. None or a negative bound means no bound."""
    if lower is not None and lower >= 0:
        weight_norm = max(weight_norm, lower)
    if upper is not None and upper >= 0:
        weight_norm = min(weight_norm, upper)
    return weight_norm / step_norm if weight_norm and step_norm else 1.0


def adagrad(w: Array, g: Array, history: Array, *, lr: float, epsilon: float, inside: bool) -> None:
    """`history` has a number for each element, or for each row. See `rmsprop` for `inside`."""
    history += g * g if history.shape == g.shape else (g * g).mean(axis=1, keepdims=True)
    w -= lr * g / ((history + epsilon) ** 0.5 if inside else history**0.5 + epsilon)


def rmsprop(w: Array, g: Array, var: Array, *, lr: float, rho: float, epsilon: float, inside: bool) -> None:
    """`inside` says whether epsilon goes under the square root."""
    average_into(var, g * g, rho)
    w -= lr * g / ((var + epsilon) ** 0.5 if inside else var**0.5 + epsilon)


def centered_rmsprop(
    w: Array,
    g: Array,
    var: Array,
    mean: Array,
    velocity: Array,
    *,
    lr: float,
    rho: float,
    momentum: float,
    epsilon: float,
) -> None:
    average_into(var, g * g, rho)
    average_into(mean, g, rho)
    g /= (var - mean * mean + epsilon) ** 0.5
    sgd(w, g, velocity, lr=lr, momentum=momentum)


def ftrl(
    xp: ArrayModule,
    w: Array,
    g: Array,
    z: Array,
    n: Array,
    *,
    lr: float,
    lamda1: float,
    beta: float,
    wd: float,
) -> None:
    before = n**0.5
    n += g * g
    after = n**0.5
    z += g - (after - before) / lr * w
    w[...] = -xp.sign(z) * xp.maximum(abs(z) - lamda1, 0) / ((beta + after) / lr + wd)


def ftml(
    w: Array,
    g: Array,
    d: Array,
    v: Array,
    z: Array,
    *,
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    t: int,
) -> None:
    average_into(v, g * g, beta2)
    scale = (1 - beta1**t) / lr * ((v / (1 - beta2**t)) ** 0.5 + epsilon)
    average_into(z, g, beta1)
    z -= (scale - beta1 * d) * w
    d[...] = scale
    w[...] = -z / scale
