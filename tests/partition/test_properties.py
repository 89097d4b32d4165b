"""On random graphs, partitioning changes no result, name, gradient or random draw, and makes no cycle."""

import graphlib
import random

import numpy as np
import pytest

import runtime as mx
from runtime.core.backends import backend_named
from runtime.core.ir.graph import verify
from runtime.core.passes.partition import partition
from runtime.core.shapes.scope import Scope, solve

S, SHAPE, SEEDS = mx.sym, (2, 4, 3, 3), range(25)
# Each keeps the shape. Convolutions and what follows them are likelier, so that patterns form.
STEPS = [
    *[lambda x, y: S.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4)] * 2,
    lambda x, y: S.Convolution(x, kernel=(1, 1), num_filter=4, num_group=4, no_bias=True),
    lambda x, y: S.FullyConnected(x, num_hidden=3, flatten=False),
    *[lambda x, y: S.BatchNorm(x, fix_gamma=False)] * 2,
    lambda x, y: S.BatchNorm(x, axis=3),
    *[lambda x, y: S.Activation(x, act_type="relu"), lambda x, y: x + y] * 2,
    lambda x, y: S.tanh(x) * y,
    lambda x, y: S.sigmoid(x) - S.sigmoid(x) * 0.5,
    lambda x, y: S.broadcast_add(x, S.sin(S.arange(3)) * 2),
    lambda x, y: S.identity(x),
    lambda x, y: S.BlockGrad(x) + y,
    lambda x, y: S.softmax(x, axis=1),
    lambda x, y: S.concat(S.split(x, 2)[1], S.split(y, 2)[0], dim=1),
    lambda x, y: S.cast(S.erf(S.cast(x, "float64")), "float32"),
    lambda x, y: S.cast(S.cast(S.round(x * 0), "float16") + 1, "float32") * x,
    lambda x, y: S.Custom(x, op_type="partition_test_double"),
    lambda x, y: S.Dropout(x, p=0.3),
    lambda x, y: x + S.random.uniform(shape=SHAPE),
]


def random_symbol(seed):
    chance, values = random.Random(seed), [S.var("data", shape=SHAPE, dtype="float32")]
    steps = STEPS if seed % 2 else STEPS[:-2]
    for _ in range(chance.randint(3, 22)):
        first = values[-1] if chance.random() < 0.75 else chance.choice(values)
        values.append(chance.choice(steps)(first, chance.choice(values)))
    heads = [values[-1], *chance.sample(values[1:], chance.randint(0, 2))]
    return S.Group([*heads, *[S.split(chance.choice(values), 2)[1]] * (seed % 3 == 0)])


def filled(symbol, seed):
    arguments, _, states = symbol.infer_shape()
    draw, names = np.random.default_rng(seed), symbol.list_arguments() + symbol.list_auxiliary_states()
    arrays = {name: draw.uniform(-0.5, 0.5, shape) for name, shape in zip(names, arguments + states)}
    return {name: array + name.endswith(("var", "gamma")) for name, array in arrays.items()}


def assert_close(found, wanted):
    assert found.keys() == wanted.keys()
    for key, array in wanted.items():
        scale = max(np.abs(array).max(), 1)
        assert (found[key].shape, found[key].dtype) == (array.shape, array.dtype), key
        np.testing.assert_allclose(found[key], array, atol=2e-4 * scale, rtol=0, err_msg=key)


def observed_symbol(symbol, arrays):
    """Inference, a training pass, and inference with the statistics that it left."""
    executor, seen = symbol.simple_bind(mx.cpu(), data=SHAPE), {}
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = arrays[name]
    mx.random.seed(1)
    for step, is_train in enumerate([False, True, False]):
        seen |= {f"{step} output {i}": each.asnumpy() for i, each in enumerate(executor.forward(is_train))}
        if is_train:
            executor.backward([mx.nd.sin(each) for each in executor.outputs])
    return seen | {name: each.asnumpy() for name, each in (executor.grad_dict | executor.aux_dict).items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_symbol_keeps_its_results_gradients_and_names(seed, backend):
    symbol = random_symbol(seed)
    parts, arrays = symbol.optimize_for(backend), filled(symbol, seed)
    for each in (parts, S.load_json(parts.tojson())):
        assert each.list_outputs() == symbol.list_outputs()
        assert sorted(each.list_arguments()) == sorted(symbol.list_arguments())
        assert sorted(each.list_auxiliary_states()) == sorted(symbol.list_auxiliary_states())
    assert_close(observed_symbol(parts, arrays), observed_symbol(symbol, arrays))


def observed_block(symbol, seed, backend, folder):
    """Inference before and after each way of changing the weights."""
    net, arrays, seen = mx.gluon.SymbolBlock(symbol, [S.var("data")]), filled(symbol, seed), {}
    params, x = net.collect_params(), mx.nd.array(arrays["data"])
    params.initialize()
    net(x)
    for name, param in params.items():
        param.set_data(mx.nd.array(arrays[name]))
    net.save_parameters(folder / "first.params")
    if backend:
        net.optimize_for(x, backend=backend)
    mx.random.seed(1)

    def outputs(x):
        out = net(x)
        return out if isinstance(out, list | tuple) else [out]

    def look(when, x=x):
        seen.update({f"{when} {index}": each.asnumpy() for index, each in enumerate(outputs(x))})

    look("first")
    for name, param in params.items():
        param.set_data(mx.nd.array(arrays[name] * 0.9))
    look("set")
    x.attach_grad()
    with mx.autograd.record():
        loss = sum(mx.nd.sin(each).mean() for each in outputs(x)) + x.sum()
    loss.backward()
    seen["gradient"] = x.grad.asnumpy()
    mx.gluon.Trainer(params, "sgd", {"learning_rate": 0.1}).step(1, ignore_stale_grad=True)
    look("trained")
    net.load_parameters(folder / "first.params")
    look("loaded")
    look("other input", x * 0.5)
    return seen


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_block_follows_its_weights(seed, backend, tmp_path):
    symbol = random_symbol(seed)
    assert_close(*(observed_block(symbol, seed, each, tmp_path) for each in (backend, None)))


def test_regions_share_no_node_and_make_no_cycle(backend):
    regions = 0
    for seed in range(200, 300):
        graph = random_symbol(seed)._graph
        result = partition(graph, backend_named(backend), types=solve(graph, {}, Scope()).types)
        verify(result)
        bodies = [body for node in result.nodes for body in node.op.subgraphs]
        owners = {node: body for body in bodies for node in body.nodes}
        assert len(owners) == sum(len(body.nodes) for body in bodies)
        # Contract the regions afresh, from the edges that their nodes had.
        order = graphlib.TopologicalSorter()
        for node in [*graph.nodes, *owners]:
            own = owners.get(node, node)
            order.add(own, *({owners.get(value.node, value.node) for value in node.inputs} - {own}))
        order.prepare()
        regions += len(bodies)
    assert regions > 100
