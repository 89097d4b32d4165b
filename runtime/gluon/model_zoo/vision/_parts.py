"""What the networks are assembled from.

Layers are named when they are made, by the scope and order in which that happens. Published weights are
keyed by those names and by each layer's position, so neither order nor nesting is free to change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ....core.errors import BadArgument
from ... import nn
from ...contrib.nn import HybridConcurrent
from ...hybrid_block import HybridBlock
from .. import model_store

Layers = Iterable[Any]


def _filled(container: Any, layers: Layers) -> Any:
    with container.name_scope():
        container.add(*layers)
    return container


def chain(layers: Layers, prefix: str | None = "") -> Any:
    """Layers in sequence. Those that a generator makes are named within `prefix`."""
    return _filled(nn.HybridSequential(prefix=prefix), layers)


def branches(layers: Layers, prefix: str = "") -> Any:
    """Layers side by side, their channels joined. They are named as in `chain`."""
    return _filled(HybridConcurrent(axis=1, prefix=prefix), layers)


def conv(channels: int, kernel: Any, stride: int = 1, pad: Any = 0, **settings: Any) -> Any:
    """A convolution without a bias, as suits one that is followed by batch normalization."""
    return nn.Conv2D(channels, kernel, stride, pad, use_bias=False, **settings)


def relu() -> Any:
    return nn.Activation("relu")


def norm_relu() -> Layers:
    return nn.BatchNorm(), relu()


def large_stem(channels: int) -> Layers:
    """Quarter the resolution, as ResNet and DenseNet begin."""
    return conv(channels, 7, 2, 3), *norm_relu(), nn.MaxPool2D(3, 2, 1)


class Classifier(HybridBlock):
    """`features`, then `output`."""

    features: Any
    output: Any

    def _assemble(self, features: Layers, output: Callable[[], Any], prefix: str = "") -> None:
        with self.name_scope():
            self.features = chain(features, prefix)
            self.output = output()

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def build(
    network: Callable[..., Any],
    name: str,
    /,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **settings: Any,
) -> Any:
    """`network(**settings)`. With `pretrained`, its weights are read from the file for `name` in `root`."""
    weights = model_store.get_model_file(name, root) if pretrained else None
    net = network(**settings)
    if weights:
        net.load_parameters(weights, ctx=ctx or device)
    return net


def chosen(table: Mapping[Any, Any], key: Any, argument: str) -> Any:
    if key not in table:
        raise BadArgument(
            f"{argument} must be one of {', '.join(map(str, table))}, not {key!r}", argument=argument
        )
    return table[key]


def publish(scope: dict[str, Any], *others: str) -> list[str]:
    """Make each of a module's `MODELS` one of its functions, and give its `__all__`: those and `others`."""
    names = []
    for model, maker in scope["MODELS"].items():
        name = model.replace(".", "_").replace("netv2", "net_v2").replace("onv3", "on_v3")
        maker.__name__, maker.__doc__ = name, f'The same as `get_model("{model}", ...)`.'
        scope[name] = maker
        names.append(name)
    return [*others, *names]
