"""The building blocks that the vision networks share.

Layers are named when they are made, by the scope and order in which that happens. Published weights are
keyed by those names and by each layer's position, so neither order nor nesting is free to change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ....core.errors import BadArgument
from ....core.formats.files import PathLike
from ....frontend.facade import Facade
from ....frontend.type_aliases import Contexts, OpModule
from ... import nn
from ...contrib.nn import HybridConcurrent
from ...hybrid_block import HybridBlock
from ...nn.convolution import Sizes
from .. import model_store

Layers = Iterable[HybridBlock]
Key = TypeVar("Key")
Choice = TypeVar("Choice")


def _filled(container: nn.HybridSequential, layers: Layers) -> nn.HybridSequential:
    with container.name_scope():
        container.add(*layers)
    return container


def chain(layers: Layers, prefix: str | None = "") -> nn.HybridSequential:
    """Layers in sequence. Those that a generator makes are named within `prefix`."""
    return _filled(nn.HybridSequential(prefix=prefix), layers)


def branches(layers: Layers, prefix: str = "") -> nn.HybridSequential:
    """Layers side by side, their channels joined. They are named as in `chain`."""
    return _filled(HybridConcurrent(axis=1, prefix=prefix), layers)


def conv(channels: int, kernel: Sizes, stride: int = 1, pad: Sizes = 0, **settings: Any) -> nn.Conv2D:
    """A convolution without a bias, as suits one that is followed by batch normalization."""
    return nn.Conv2D(channels, kernel, stride, pad, use_bias=False, **settings)


def relu() -> nn.Activation:
    return nn.Activation("relu")


def norm_relu() -> Layers:
    return nn.BatchNorm(), relu()


def large_stem(channels: int) -> Layers:
    """Quarter the resolution, as ResNet and DenseNet begin."""
    return conv(channels, 7, 2, 3), *norm_relu(), nn.MaxPool2D(3, 2, 1)


class Classifier(HybridBlock):
    """The base of the vision networks: the block `features`, and then the block `output`."""

    features: nn.HybridSequential
    output: HybridBlock

    def _assemble(self, features: Layers, output: Callable[[], HybridBlock], prefix: str = "") -> None:
        with self.name_scope():
            self.features = chain(features, prefix)
            self.output = output()

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return self.output(self.features(x))


def build(
    network: Callable[..., Classifier],
    name: str,
    /,
    pretrained: bool = False,
    ctx: Contexts = None,
    root: PathLike | None = None,
    device: Contexts = None,
    **settings: object,
) -> Classifier:
    """`network(**settings)`. With `pretrained`, its weights are read from the file for `name` in `root`."""
    weights = model_store.get_model_file(name, root) if pretrained else None
    net = network(**settings)
    if weights:
        net.load_parameters(weights, ctx=ctx or device)
    return net


def chosen(table: Mapping[Key, Choice], key: Key, argument: str) -> Choice:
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
