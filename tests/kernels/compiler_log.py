"""Running a block while recording, and reading back what the compiler decided."""

import contextlib
import re

import hybridviz
import runtime as mx
from runtime.core import events
from tests.kernels.conftest import Function


def call(net, inputs, train):
    for each in inputs if train else ():
        each.attach_grad()
    with mx.autograd.record() if train else contextlib.nullcontext():
        outputs = net(*inputs)
    if train:
        mx.autograd.backward(list(outputs) if isinstance(outputs, list | tuple) else [outputs])


def recorded(paths, path, net, *inputs, train=False, mode="tuned", calls=1, **options):
    """Calls of a block or of `net(F, *inputs)`, on arrays or shapes. `paths` has the last one's launches."""
    arrays = [paths.array(each) if isinstance(each, tuple) else each for each in inputs]
    with paths.using(mode), hybridviz.record(path, **options):
        net = net if isinstance(net, mx.gluon.Block) else Function(net)
        net.initialize()
        net.hybridize()
        for _ in range(calls):
            paths.launched.clear()
            call(net, [mx.nd.array(each, dtype=each.dtype) for each in arrays], train)
    return hybridviz.load(path)


def decisions(log):
    """By the op's name."""
    found = log.events_of(events.PartitionDecided)
    return {unprefixed(log.node(each.graph, each.node).name): each for each in found}


def unprefixed(text):
    return re.sub(r"function\d+_", "", text)
