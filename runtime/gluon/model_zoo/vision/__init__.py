"""Image classifiers, with the parameter names of MXNet's published weights."""

from __future__ import annotations

from typing import Any

from . import alexnet, densenet, inception, mobilenet, resnet, squeezenet, vgg
from ._parts import Classifier, chosen

_FAMILIES = alexnet, densenet, inception, mobilenet, resnet, squeezenet, vgg
_MODELS = {name: maker for family in _FAMILIES for name, maker in family.MODELS.items()}
# As in MXNet, the function `alexnet` hides the module of that name.
_MEMBERS = {name: getattr(family, name) for family in _FAMILIES for name in family.__all__}
globals().update(_MEMBERS)
__all__ = ["get_model"]
__all__ += _MEMBERS


def get_model(name: str, **kwargs: Any) -> Classifier:
    """Make a network by name.

    Args:
        name: Such as "resnet18_v1" or "mobilenet1.0".
        pretrained: Whether to load the published weights, from a local file. Nothing is downloaded.
        ctx, device: Where to put those weights.
        root: Their folder: by default, `models` in `$MXNET_HOME` or `~/.mxnet`.
        **kwargs: The arguments of the network's class, such as `classes`.
    """
    return chosen(_MODELS, name.lower(), "name")(**kwargs)
