"""PyTorch's side of `gpu_workloads.py`: a Gluon block restated in its own layers, with the same weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional


def _filled(module: Any, **params: Any) -> Any:
    for name, param in params.items():
        if param is not None:
            getattr(module, name).data.copy_(torch.from_numpy(param.data().asnumpy()))
    return module


def _activated(module: nn.Module, block: Any) -> nn.Module:
    return module if block.act is None else nn.Sequential(module, restated(block.act))


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut, self.activation = body, shortcut, activation

    def forward(self, x: Any) -> Any:
        return self.activation(self.body(x) + self.shortcut(x))


class Encoder(nn.Module):
    def __init__(self, block: Any, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        for name in ("qkv", "mix", "up", "down", "first", "second"):
            setattr(self, name, restated(getattr(block, name)))

    def forward(self, x: Any) -> Any:
        q, k, v = self.qkv(x).unflatten(2, (self.heads, -1)).transpose(1, 2).chunk(3, dim=3)
        seen = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.first(x + self.mix(seen))
        return self.second(x + self.down(functional.gelu(self.up(x))))


class Recurrent(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        size, layers = block._hidden_size, block._num_layers
        names = {
            f"{kind}_{theirs}_l{layer}": getattr(block, f"l{layer}_{ours}_{kind}")
            for layer in range(layers)
            for kind in ("weight", "bias")
            for ours, theirs in (("i2h", "ih"), ("h2h", "hh"))
        }
        self.lstm = _filled(nn.LSTM(block.l0_i2h_weight.shape[1], size, layers), **names)

    def forward(self, x: Any) -> Any:
        return self.lstm(x)[0]


def restated(block: Any) -> nn.Module:
    settings = getattr(block, "_kwargs", {})
    match type(block).__name__.lstrip("_"):
        case "Conv2D":
            (filters, channels, *kernel), groups = block.weight.shape, settings["num_group"]
            geometry = {"stride": settings["stride"], "padding": settings["pad"], "groups": groups}
            layer = nn.Conv2d(channels * groups, filters, kernel, bias=block.bias is not None, **geometry)
            return _activated(_filled(layer, weight=block.weight, bias=block.bias), block)
        case "Dense":
            linear = _filled(nn.Linear(*block.weight.shape[::-1]), weight=block.weight, bias=block.bias)
            return _activated(nn.Sequential(nn.Flatten(), linear) if block._flatten else linear, block)
        case "BatchNorm":
            moving = {"running_mean": block.running_mean, "running_var": block.running_var}
            norm = nn.BatchNorm2d(block.gamma.shape[0], settings["eps"])
            return _filled(norm, weight=block.gamma, bias=block.beta, **moving)
        case "LayerNorm":
            return _filled(nn.LayerNorm(block.gamma.shape[0]), weight=block.gamma, bias=block.beta)
        case "Activation":
            return nn.ReLU(inplace=True)
        case "RELU6":
            return nn.ReLU6(inplace=True)
        case "MaxPool2D":
            return nn.MaxPool2d(settings["kernel"], settings["stride"], settings["pad"])
        case "GlobalAvgPool2D":
            return nn.AdaptiveAvgPool2d(1)
        case "Flatten":
            return nn.Flatten()
        case "BasicBlockV1" | "BottleneckV1":
            shortcut = nn.Identity() if block.downsample is None else restated(block.downsample)
            return Residual(restated(block.body), shortcut, nn.ReLU(inplace=True))
        case "LinearBottleneck":
            body = restated(block.out)
            return Residual(body, nn.Identity(), nn.Identity()) if block.use_shortcut else body
        case "ResNetV1" | "MobileNetV2":
            return nn.Sequential(restated(block.features), restated(block.output))
        case "HybridSequential":
            return nn.Sequential(*map(restated, block))
        case "LSTM":
            return Recurrent(block)
        case "Encoder":
            return Encoder(block)
    raise TypeError(f"no twin of {type(block).__name__} is written")


def _step(module: Any, x: Any, optimizer: str, capturable: bool) -> Callable[[], Any]:
    if not optimizer:
        return torch.no_grad()(lambda: module(x))
    kind = (
        functools.partial(torch.optim.Adam, capturable=capturable) if optimizer == "adam" else torch.optim.SGD
    )
    updater, labels = kind(module.train().parameters(), lr=1e-4), torch.arange(len(x), device=x.device) % 10

    def step() -> None:
        updater.zero_grad()
        functional.cross_entropy(module(x), labels).backward()
        updater.step()

    return step


def _captured(step: Callable[[], Any]) -> Callable[[], Any]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        step()
    return lambda keep=step: graph.replay()  # The graph does not keep the optimizer's state alive.


def time_peer(block: Any, host: Any, optimizer: str, tf32: bool, timer: Any) -> tuple[float, float, Any]:
    """Milliseconds eagerly and in a CUDA graph, each in its faster layout, and the result of inference."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    eager, graph = [], []
    for is_last in (False, True)[: 1 + (host.ndim == 4)]:
        module, x = restated(block).cuda().eval(), torch.from_numpy(host).cuda()
        if is_last:
            module, x = (each.to(memory_format=torch.channels_last) for each in (module, x))
        with torch.no_grad():
            result = module(x).cpu().numpy()
        eager.append(timer(_step(module, x, optimizer, False), torch.cuda.synchronize))
        graph.append(timer(_captured(_step(module, x, optimizer, True)), torch.cuda.synchronize))
    return min(eager), min(graph), result
