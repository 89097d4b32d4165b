"""What can be seen of a layer or a model from outside, to be compared with MXNet."""

import hashlib
import json
import math
import zlib

import numpy as np

from tests.recorded_answers import Suite, Tolerance

SUITE = Suite(__file__, Tolerance(1e-4, 1e-3))
IMAGE, LINE, VOLUME = (2, 4, 3, 3), (2, 4, 3), (1, 4, 2, 2, 2)
LAYERS = {
    "Activation('softrelu')": LINE,
    "LeakyReLU(0.1)": LINE,
    "PReLU()": LINE,
    "PReLU(in_channels=4)": LINE,
    "ELU(0.5)": LINE,
    "SELU()": LINE,
    "GELU()": LINE,
    "Swish(2.0)": LINE,
    "Dense(3, 'tanh')": LINE,
    "Dense(2, use_bias=False, flatten=False)": LINE,
    "Dropout(0.5)": LINE,
    "Flatten()": LINE,
    "BatchNorm(scale=False)": LINE,
    "BatchNormReLU()": IMAGE,
    "SyncBatchNorm(4, 1, 0.8)": IMAGE,
    "LayerNorm(center=False)": LINE,
    "InstanceNorm()": LINE,
    "InstanceNorm(axis=2, scale=True)": (2, 4, 4),
    "GroupNorm(2)": LINE,
    "Conv1D(2, 2, groups=2, activation='relu')": LINE,
    "Conv2D(2, (2, 3), 2, 1, use_bias=False)": IMAGE,
    "Conv3D(2, 1, dilation=2)": VOLUME,
    "Conv1DTranspose(2, 2, 2)": LINE,
    "Conv2DTranspose(2, 2, 2, 1, 1, groups=2, in_channels=4)": (1, 4, 2, 2),
    "MaxPool1D(2, ceil_mode=True)": LINE,
    "MaxPool3D()": VOLUME,
    "AvgPool1D(2, 1, 1, 'NCW', False, False)": LINE,
    "AvgPool2D(3, 2, 1, True)": (1, 2, 4, 4),
    "GlobalAvgPool2D()": IMAGE,
    "GlobalMaxPool3D()": VOLUME,
    "ReflectionPad2D(1)": (1, 1, 3, 3),
    "PixelShuffle1D(2)": LINE,
    "PixelShuffle2D((2, 3))": (1, 12, 2, 1),
    "PixelShuffle3D((2, 3, 2))": (1, 12, 2, 1, 2),
    "HybridLambda('tanh')": LINE,
    "DeformableConvolution(2, 2, activation='tanh')": IMAGE,
}
LAYERS_BY_VERSION = {
    "1.9": LAYERS
    | {
        "HybridLambda(lambda F, x: F.relu(x) * 2)": LINE,
        "ModulatedDeformableConvolution(2, 2, use_bias=False)": IMAGE,
        "holding(HybridConcurrent(1), Identity(), Conv1D(1, 1))": LINE,
    },
    "2.0": LAYERS
    | {
        "HybridLambda(lambda x: mx.npx.relu(x) * 2)": LINE,
        "HybridLambda('sigmoid')": LINE,
        "SiLU()": LINE,
        "holding(HybridConcatenate(1), Identity(), Conv1D(1, 1))": LINE,
    },
}

MODELS = [
    *(f"resnet{depth}_v{version}" for depth in (18, 34, 50, 101, 152) for version in (1, 2)),
    *(f"vgg{depth}{suffix}" for depth in (11, 13, 16, 19) for suffix in ("", "_bn")),
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    *(f"mobilenet{version}{width}" for version in ("", "v2_") for width in (0.25, 0.5, 0.75, 1.0)),
    *("alexnet", "squeezenet1.0", "squeezenet1.1", "inceptionv3"),
]
# A small network of each kind, with the side of an image that it takes.
NETWORKS = {
    "ResNetV1(BasicBlockV1, [2, 1], [4, 4, 8], 5, thumbnail=True)": 8,
    "ResNetV1(BottleneckV1, [1, 2], [4, 8, 16], 5)": 16,
    "ResNetV2(BasicBlockV2, [2, 1], [4, 4, 8], 5)": 16,
    "ResNetV2(BottleneckV2, [1, 2], [4, 8, 16], 5, thumbnail=True)": 8,
    "VGG([1, 2], [4, 8], 5, batch_norm=True)": 4,
    "DenseNet(4, 4, [2, 1], dropout=0.1, classes=5)": 56,
    "alexnet(classes=5)": 63,
    "squeezenet1_1(classes=5)": 224,
    "inception_v3(classes=5)": 299,
    "mobilenet0_25(classes=5)": 32,
    "mobilenet_v2_0_25(classes=5)": 32,
}


def holding(container, *children):
    container.add(*children)
    return container


def _values(label, shape):
    return np.random.Generator(np.random.PCG64(zlib.crc32(label.encode()))).random(shape, "float32") * 2 - 1


def _run(mx, block, shape, hybridize):
    """The output, with weights that follow from each parameter's path."""
    array = mx.np.array if mx.is_np_array() else mx.nd.array
    block.initialize("zeros")
    block.hybridize(hybridize)
    block(x := array(_values("input", shape)))
    for path, param in block._collect_params_with_prefix().items():
        values = _values(path, param.shape) * (6 / math.prod(param.shape[1:])) ** 0.5
        is_scale = path.endswith(("gamma", "running_var"))
        param.set_data(array(1 + values / 8 if is_scale else values / (8 if values.ndim == 1 else 1)))
    return {"output": block(x)}


def _parameters(block):
    paths = block._collect_params_with_prefix().items()
    return [list(block.collect_params()), [[path, list(each.shape), each.grad_req] for path, each in paths]]


def _nodes(block):
    return [node["name"] for node in json.loads(block._cached_graph[1].tojson())["nodes"]]


def _digest(item):
    return hashlib.sha1(json.dumps(item).encode()).hexdigest()[:12]


def layer(mx, version, expression, hybridize=True):
    homes = [mx.gluon.nn] if version == "2.0" else [mx.gluon.nn, mx.gluon.contrib.nn, mx.gluon.contrib.cnn]
    names = {name: getattr(home, name) for home in homes for name in dir(home)}
    block = eval(expression, names | {"mx": mx, "holding": holding})
    seen = _run(mx, block, LAYERS_BY_VERSION[version][expression], hybridize)
    # 2.0 puts a random key in this one, and numbers nodes across the whole process.
    seen |= {"parameters": _parameters(block), "repr": repr(block).partition("key=")[0]}
    if hybridize and version == "1.9" and "Shuffle3D" not in expression:
        seen["nodes"] = _nodes(block)
    return seen


def model(mx, name):
    net = mx.gluon.model_zoo.vision.get_model(name)
    return {"parameters": _digest(_parameters(net)), "repr": _digest(repr(net))}


def network(mx, expression):
    net = eval(expression, dict(vars(mx.gluon.model_zoo.vision)))
    seen = _run(mx, net, (1, 3, *[NETWORKS[expression]] * 2), True)
    return seen | {"parameters": _digest(_parameters(net)), "nodes": _digest(_nodes(net))}


for version, layers in LAYERS_BY_VERSION.items():
    for expression in layers:
        SUITE.add(expression, layer, version, expression, versions=[version])
for name in MODELS:
    SUITE.add(name, model, name)
for expression in NETWORKS:
    SUITE.add(expression, network, expression)
