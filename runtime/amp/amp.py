"""Training in mixed precision. It also offers the conversions and the lists, as MXNet's module does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core import dispatch
from ..core.eager.tape import grad_of, tape_modes
from ..core.errors import AssertedArgument, KindMismatch
from ..core.execute.autocast import Autocast, Condition
from ..core.ir.dtypes import MXNET_BFLOAT16 as bfloat16  # noqa: F401, N811
from ..core.record import here
from ..core.sparse.arrays import stored
from ..frontend.array import Array
from ..gluon.trainer import Trainer
from . import conversion, op_lists
from .conversion import *  # noqa: F403
from .loss_scaler import LossScaler
from .op_lists import *  # noqa: F403

__all__ = ["init", "init_trainer", "scale_loss", "unscale"]
__all__ += [*conversion.__all__, *op_lists.__all__]


def __getattr__(name: str) -> object:
    """What packages read to learn whether AMP is on."""
    rules = dispatch.autocast
    scaler = rules and rules.scaler
    found = {
        "_amp_initialized": bool(rules),
        "_amp_loss_scale_initialized": bool(scaler),
        "_loss_scaler": scaler,
    }
    if name not in found:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return found[name]


def init(
    target_dtype: object = "float16",
    target_precision_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Iterable[Condition] | None = None,
    fp32_ops: Iterable[str] | None = None,
    layout_optimization: bool = False,
) -> None:
    """From now on, cast each op's inputs to the precision that suits it. Later calls change nothing.

    `target_dtype` is "float16" or "bfloat16". `target_precision_ops` run in it, and `fp32_ops` in float32,
    as do `conditional_fp32_ops`: (op, attribute, values). Each list replaces its default.
    `layout_optimization` only tunes MXNet's GPU kernels.
    """
    rules = Autocast(target_dtype, target_precision_ops, fp32_ops, conditional_fp32_ops)
    dispatch.autocast = dispatch.autocast or rules


def _checked(trainer: object, use: str) -> Any:
    """The trainer, on which AMP keeps attributes of its own."""
    if not isinstance(trainer, Trainer):
        raise KindMismatch(f"amp.{use} takes a gluon.Trainer, not a {type(trainer).__name__}")
    if use != "init_trainer" and trainer._amp_loss_scaler is None:
        raise AssertedArgument(f"amp.{use} needs a loss scaler: call amp.init_trainer(trainer) first")
    return trainer


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Give a Trainer a `LossScaler`. It then skips each update in which a gradient is not finite."""
    trainer = _checked(optimizer_or_trainer, "init_trainer")
    if (rules := dispatch.autocast) is None:
        raise AssertedArgument("amp.init_trainer needs AMP to be on: call amp.init() first")
    if trainer._amp_loss_scaler is None:
        trainer._amp_loss_scaler, trainer._amp_original_scale = LossScaler(), trainer._scale
        rules.scaler = rules.scaler or trainer._amp_loss_scaler


@contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Gives `loss`, an array or a list of them, times the scale. The trainer's next step divides by it."""
    trainer = _checked(optimizer_or_trainer, "scale_loss")
    scale = trainer._amp_loss_scaler.loss_scale
    trainer._scale = trainer._amp_original_scale / scale

    def scaled(each: Array) -> Array:
        # The first scale is beyond float16 itself.
        return (each.astype("float32") if each._tensor("scale_loss").data.itemsize < 4 else each) * scale

    with tape_modes.using(loss_scale=scale):
        yield list(map(scaled, loss)) if isinstance(loss, list | tuple) else scaled(loss)


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Divide the gradients by the scale now, so that they can be clipped. The step will not do so again."""
    trainer = _checked(optimizer_or_trainer, "unscale")
    for param in trainer._params:
        for grad in filter(None, map(grad_of, param._tensors.values())):
            values = stored(grad.data)
            values[...] = values.astype("float64" if values.itemsize > 4 else "float32") * trainer._scale
            grad.touch(here())
    trainer._scale = 1.0
