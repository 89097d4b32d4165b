"""Running a case on `mx`, which is this runtime or real MXNet."""

import contextlib

import numpy as np


@contextlib.contextmanager
def semantics(mx, case):
    mx.npx.set_np(shape=case.uses_numpy, array=case.uses_numpy)
    try:
        yield
    finally:
        mx.npx.reset_np()


def as_arrays(mx, case, hosts):
    make = mx.np.array if case.uses_numpy else mx.nd.array
    return [make(host, dtype=host.dtype) for host in hosts]


def evaluate(case, F, numpy, npx, inputs):
    """The case's outputs, as a flat list."""
    names = {"F": F, "np": numpy, "npx": npx, **dict(zip(case.inputs, inputs))}
    return _flat(eval(case.expression, names))


def _flat(result):
    is_group = hasattr(result, "list_outputs") and len(result.list_outputs()) > 1
    if isinstance(result, list | tuple) or is_group:
        return [each for item in result for each in _flat(item)]
    return [result]


def eagerly(mx, case):
    return lambda *inputs: evaluate(case, mx.nd, mx.np, mx.npx, inputs)


def forward(mx, case, function, hosts):
    with mx.autograd.train_mode() if case.train else mx.autograd.predict_mode():
        return [each.asnumpy() for each in function(*as_arrays(mx, case, hosts))]


def head_gradients(case, outputs):
    random = case.random_state("heads")
    return [np.asarray(random.uniform(0.5, 1.5, each.shape)).astype(each.dtype) for each in outputs]


def gradients(mx, case, function, hosts):
    """The gradient for each data input, of a fixed random weighting of the float outputs."""
    inputs = as_arrays(mx, case, hosts)
    leaves = [array for array, each in zip(inputs, case.inputs.values()) if each.is_data]
    for leaf in leaves:
        leaf.attach_grad()
    with mx.autograd.record(train_mode=case.train):
        outputs = float_outputs(function(*inputs))
    if outputs:
        heads = as_arrays(mx, case, head_gradients(case, outputs))
        mx.autograd.backward(outputs, heads, train_mode=case.train)
    return [leaf.grad.asnumpy() for leaf in leaves]


def float_outputs(outputs):
    return [each for each in outputs if np.dtype(each.dtype).kind == "f"]


def hybridized(mx, case):
    class Legacy(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *inputs):
            return evaluate(case, F, F.np, F.npx, inputs)

    class Modern(mx.gluon.HybridBlock):
        def forward(self, *inputs):
            return evaluate(case, mx.nd, mx.np, mx.npx, inputs)

    block = Modern() if case.version == "2.0" else Legacy()
    block.hybridize()
    return block


def block_inputs(case):
    """A block needs an input, although a case may have none."""
    return case.arrays() or [np.zeros(1, "float32")]


def input_names(count):
    return ["data"] if count == 1 else [f"data{index}" for index in range(count)]


def exported(block, hosts):
    """The JSON that one of our blocks exports, and a NumPy array for each of its inputs."""
    symbol, saved = block.export(None)
    arrays = {name.partition(":")[2]: array.asnumpy() for name, array in saved.items()}
    return symbol.tojson(), arrays | dict(zip(input_names(len(hosts)), hosts))


def run_symbol(mx, case, symbol, hosts):
    arrays = {name: each.as_nd_ndarray() for name, each in zip(hosts, as_arrays(mx, case, hosts.values()))}
    arguments = {name: arrays[name] for name in symbol.list_arguments()}
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    bind = symbol._bind if case.version == "2.0" else symbol.bind
    executor = bind(mx.cpu(), arguments, grad_req="null", aux_states=states)
    return [each.asnumpy() for each in executor.forward(is_train=case.train)]


def assert_same(case, found, wanted, tolerance=None):
    types = [[(each.shape, each.dtype.name) for each in arrays] for arrays in (found, wanted)]
    assert types[0] == types[1], f"found {types[0]}, but wanted {types[1]}"
    tolerance = tolerance or case.tolerance
    for ours, theirs in zip(() if case.random else found, wanted):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
