"""What a user can rely on when a graph moves to the tuned path."""

import gc
import json
import os
import threading
from operator import attrgetter

import numpy as np
import pytest
import threadpoolctl

import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core.compile import weight_cache
from runtime.core.errors import BadArgument, DeviceConflict, IndexOutOfRange
from runtime.core.execute import compiled
from runtime.core.ops import dense
from runtime.core.targets.cpu import CpuTarget, blas
from runtime.core.targets.cpu.updates import Updates
from runtime.gluon import nn


def network(*more):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(5, 3), nn.BatchNorm(), nn.Activation("relu"), *more, nn.Dense(4))
    net.initialize(mx.init.Normal(0.3))
    net.hybridize()
    return net


class Halve(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        in_data[0][:] *= 0.5


@mx.operator.register("halve_in_place")
class HalveProp(mx.operator.CustomOpProp):
    def create_operator(self, *arguments):
        return Halve()


def images(count=2):
    return nd.sin(nd.arange(count * 90)).reshape((count, 3, 6, 5))


def step(net, x):
    with autograd.record():
        loss = (net(x) ** 2).mean()
    loss.backward()
    return loss


def gradients(net):
    return [
        each.grad().copy()
        for name, each in net.collect_params().items()
        if name.endswith(("weight", "gamma"))
    ]


@pytest.mark.parametrize("backend", [None, "fuse"])
def test_packed_weights_follow_every_kind_of_write(paths, tmp_path, backend):
    def work():
        net, x = network(), images()
        net.hybridize(backend=backend)
        seen = [net(x)]
        net.save_parameters(str(tmp_path / "saved"))
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
        for change in (
            lambda: net[0].weight.set_data(net[0].weight.data() * 2),
            lambda: net[1].running_var.data()[1:3].__iadd__(4),
            lambda: nd.relu(net[3].weight.data(), out=net[3].weight.data()),
            lambda: nd.sgd_mom_update(*[net[3].weight.data()] * 3, lr=0, momentum=0.5),
            lambda: nd.multi_sgd_mom_update(*[net[3].weight.data()] * 3, lrs=[0], wds=[0], momentum=3),
            lambda: nd.Custom(net[3].weight.data(), op_type="halve_in_place"),
            lambda: step(net, x),  # It moves the statistics.
            lambda: trainer.step(1),
            lambda: net.load_parameters(str(tmp_path / "saved")),
            lambda: net.initialize(mx.init.Uniform(), force_reinit=True),
        ):
            change()
            seen += [net(x), net(images(3))]
            assert not np.allclose(seen[-2].asnumpy(), seen[-3].asnumpy()[:2])
        return seen

    paths.agree(work)
    assert len(paths.finished) >= 16


def test_after_an_outlier_a_convolution_is_direct(paths):
    with paths.using("tuned"):
        net, x = nn.Conv2D(32, 3, in_channels=32), nd.sin(nd.arange(32 * 900)).reshape((1, 32, 30, 30))
        net.initialize()
        net.hybridize()
        clean = net(x).asnumpy()
        net(x * 1e6)
        assert paths.kernels.count("Winograd output") == 2
        paths.launched.clear()
        x[0, 0, 1, 1] = -1e9
        for _ in range(2):
            np.testing.assert_allclose(net(x).asnumpy()[..., 2:, :], clean[..., 2:, :], atol=1e-4)
    assert len(paths.finished) == 3 and "product" in paths.kernels and "Winograd output" not in paths.kernels


def test_weights_that_another_library_can_write_are_packed_anew(paths):
    def work():
        shared = np.ones((3, 4), "float32")
        block = nn.HybridLambda(lambda F, x, w: F.FullyConnected(x, w, num_hidden=3, no_bias=True))
        block.hybridize()
        inputs = nd.ones((5, 4)), nd.from_dlpack(shared)
        first = block(*inputs)
        shared[1] = 7
        return [first, block(*inputs)]

    paths.agree(work)


def shelved(shelf):
    return [each.array for each in shelf.recipes.values() if each.array is not None]


def test_what_is_folded_for_one_length_goes_with_its_program(paths, monkeypatch):
    class Positions(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.table = self.params.get("table", shape=(40, 3))

        def hybrid_forward(self, F, x, table):
            return x + F.sin(F.slice_like(table, x))

    monkeypatch.setattr(compiled, "MOST_SIGNATURES", 4)
    net, before = Positions(), set(weight_cache._shelves)
    net.initialize()
    net.hybridize()
    with paths.using("tuned"):
        for length in (*range(1, 40), 1, 2):
            expected = 1 + np.sin(net.table.data().asnumpy()[:length])
            np.testing.assert_allclose(net(nd.ones((length, 3))).asnumpy(), expected, rtol=1e-6)
            paths.finished.clear()
    (shelf,) = [each for key, each in weight_cache._shelves.items() if key not in before]
    assert 0 < len(shelved(shelf)) <= 4 and len(shelf.recipes) < 20


def test_a_retained_graph_with_an_output_that_no_tracked_input_leads_to(paths):
    class Two(gluon.HybridBlock):
        def hybrid_forward(self, F, x, y):
            return x * y, y * 2

    net, x, y = Two(), nd.array([1, 2]), nd.array([3, 4])
    net.hybridize()
    x.attach_grad("add")
    with paths.using("tuned"):
        with autograd.record():
            loss = nd.add_n(*net(x, y))
        loss.backward(retain_graph=True)
        loss.backward()
    assert x.grad.asnumpy().tolist() == [6, 8] and paths.finished


def test_batch_sizes_share_packed_weights_which_go_with_the_block(paths):
    gc.collect()
    before = set(weight_cache._shelves)
    with paths.using("tuned"):
        net = network()
        net(images(2))
        (shelf,) = [each for key, each in weight_cache._shelves.items() if key not in before]
        count = len(shelved(shelf))
        net(images(3))
    assert len(shelved(shelf)) == count > 0
    paths.finished.clear()
    del net, shelf
    gc.collect()
    assert set(weight_cache._shelves) <= before


def test_results_are_never_overwritten(paths):
    def work():
        net, held = network(), []
        for scale in (1, 2, 3):
            x = images() * scale
            x.attach_grad()
            with autograd.record():
                y = net(x)
            held += [y, net(x), *autograd.grad(y, [x])]
        return held

    paths.agree(work)


def test_two_forward_passes_before_one_backward_and_accumulated_gradients(paths):
    def work():
        net = network()
        for request in ("write", "add", "add"):
            net[3].weight.grad_req = request
            with autograd.record():
                loss = (net(images()) * net(images() + 1)).sum()
            loss.backward()
        return [*gradients(net), net[1].running_mean.data()]

    paths.agree(work)


def test_dropout_draws_the_same_and_a_retained_graph_gives_it_again(paths):
    def work():
        net = network(nn.Dropout(0.4), nn.Dropout(0.2, axes=(2,)))
        with autograd.record():
            y = net(images())
        y.backward(retain_graph=True)
        first = gradients(net)
        y.backward(y)
        return [y, *first, *gradients(net), net[1].running_var.data(), nd.random.uniform(shape=3)]

    paths.agree(work)
    assert paths.finished


@pytest.mark.parametrize("hybrid", [True, False])
def test_higher_orders(paths, hybrid):
    def work():
        net, x = nn.HybridSequential(), nd.sin(nd.arange(12)).reshape((3, 4))
        net.add(nn.Dense(5, "tanh"), nn.LayerNorm(), nn.Dense(1))
        net.initialize(mx.init.Normal(0.5))
        net.hybridize(hybrid)
        x.attach_grad()
        with autograd.record():
            penalty = (autograd.grad(net(x), [x], create_graph=True)[0] ** 2).sum()
        penalty.backward()
        return [x.grad, *gradients(net)]

    paths.agree(work, 1e-4)
    assert paths.finished


def test_an_unused_output_adds_nothing_to_the_gradient(paths):
    def work():
        block, x, seen = nn.HybridLambda(lambda F, x: (x * x, F.sqrt(x))), nd.array([0, 1, 2]), []
        block.hybridize()
        x.attach_grad()
        for _ in range(3):
            with autograd.record():
                used, _ = block(x)
            used.backward()
            seen.append(x.grad.copy())
        return seen

    paths.agree(work)


def test_a_blocked_gradient_stays_blocked_though_its_value_is_shared(paths):
    paths.check(lambda F, x: F.exp(F.BlockGrad(x)) * F.exp(x) + F.exp(x), (3, 4), train=True)


def test_other_dtypes_and_ops_run_in_numpy_between_kernels(paths):
    def function(F, x, table):
        rows = F.Embedding(F.argmax(x, 1).astype("int32").transpose(), table, 5, 3)
        return F.sin(rows * 2).astype("float64").transpose() + 1, F.topk(x, k=2, dtype="int32")

    paths.check(function, (4, 5, 2), (5, 3), native=False)
    assert {"reference", "loop"} <= set(paths.kernels)


def test_the_stretches_around_control_flow_and_data_dependent_shapes_are_compiled(paths):
    def function(F, x, w):
        rows, _ = F.contrib.foreach(lambda row, s: (F.tanh(row + s), row * s), F.dot(x, w), F.sum(w, 0))
        return F.exp(F.contrib.boolean_mask(rows, F.sum(rows, 1) > 0)) * 2

    paths.check(function, (6, 3), (3, 4), train=True)
    assert "product" in paths.kernels


def test_eager_layers_are_compiled_one_by_one_and_their_gradients_together(paths):
    def function(F, x, w, *vectors):
        y = F.BatchNorm(
            F.Convolution(x, w, kernel=(3, 3), num_filter=8, no_bias=True), *vectors, fix_gamma=False
        )
        return F.LayerNorm(F.Pooling(y, kernel=(2, 2), stride=(2, 2)), *vectors[:2], axis=1)

    paths.check(function, (4, 4, 18, 18), (8, 4, 3, 3), *[(8,)] * 4, train=True, hybrid=False, tolerance=1e-4)
    assert len(paths.finished) == 5  # LayerNorm is one program with its gradient.


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("sgd", {"momentum": 0.9, "wd": 0.01}),
        ("nag", {"momentum": 0.8, "wd": 0.1}),
        ("adam", {"clip_gradient": 0.5, "wd": 0.1}),
        ("adamw", {"wd": 0.1}),
        ("rmsprop", {"centered": True}),
    ],
)
def test_optimizers(paths, monkeypatch, name, settings):
    start, grads, done = paths.array((7, 11)), [paths.array((7, 11), spoiled=True) for _ in range(3)], []
    update = Updates.update
    monkeypatch.setattr(Updates, "update", lambda *each: done.append(update(*each)) or done[-1])

    def work():
        optimizer, weight = mx.optimizer.create(name, rescale_grad=0.5, **settings), nd.array(start)
        updater = mx.optimizer.get_updater(optimizer)
        for count, grad in enumerate(grads, 1):
            optimizer.set_learning_rate(0.1 / count)
            updater(0, nd.array(grad), weight)
        return [weight]

    paths.agree(work, 1e-6)
    assert done == [False] * 3 + [True] * 3


@pytest.mark.parametrize("module", [nd, mx.np])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_short_way_of_eager_arithmetic_is_the_long_way(module, dtype):
    x, y = (module.array(each, dtype=dtype) for each in ([1.1, 0, np.inf], [0, 0, -3]))

    def results():
        return [x + y, x - y, x * y, x / y, x * 0.1, 7 - x, 1e300 / x, x + 2**40]

    facts = attrgetter("op", "attrs", "parents", "sizes", "kind", "made", "shape", "dtype", "device")
    with autograd.record():  # The tape needs the op.
        expected = results()
    for short, long in zip(results(), expected):
        assert type(short) is type(long)
        assert facts(short._handle.origin) == facts(long._handle.origin)
        np.testing.assert_array_equal(short.asnumpy(), long.asnumpy(), strict=True)


def test_a_graph_turns_hot_at_a_fixed_call(paths, monkeypatch):
    monkeypatch.setattr(CpuTarget, "costs", CpuTarget.costs._replace(start=0.001))
    firsts = []
    for _ in range(2):
        with paths.using("auto"):
            paths.finished.clear()
            net = network()
            firsts.append(next(call for call in range(1000) if net(images()) is not None and paths.finished))
    assert firsts[0] == firsts[1] > 1


def test_mistakes_are_still_named(paths):
    with paths.using("tuned"):
        block = nn.HybridLambda(lambda F, x, rows: F.take(x * 2, rows, mode="raise"))
        block.hybridize()
        block(nd.ones((3, 2)), nd.array([2]))
        with pytest.raises(IndexOutOfRange, match="from 3 to 3"):
            block(nd.ones((3, 2)), nd.array([3]))
        with pytest.raises((DeviceConflict, ValueError), match=r"cpu\(1\)"):
            block(nd.ones((3, 2)), nd.array([2], mx.cpu(1)))
    with paths.using("quick"), pytest.raises(BadArgument, match="HYBRIDVIZ_KERNELS=quick"):
        network()(images())


def test_threads_share_a_block(paths):
    with paths.using("tuned"):
        net, inputs = network(), [images(40) + shift for shift in range(4)]
        expected, wrong = [net(x).asnumpy() for x in inputs], []

        def work(x, right):
            wrong.extend(call for call in range(200) if not np.array_equal(net(x).asnumpy(), right))

        threads = [threading.Thread(target=work, args=pair) for pair in zip(inputs, expected)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert not wrong and len(paths.finished) == 804


MODEL = """
    import hashlib, json, os, sys
    import mxnet as mx
    mx.random.seed(0)
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(200, "tanh"), mx.gluon.nn.LayerNorm())
    net.initialize()
    net.hybridize()
    x = mx.nd.random.normal(shape=(300, 50))
    def digest():
        return hashlib.md5(net(x).asnumpy().tobytes()).hexdigest()
"""


@pytest.fixture
def printed(command, script, paths):
    def printed(ending, *options, **variables):
        result = command("run", *options, script(MODEL + ending), **variables)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return printed


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
def test_threads_are_as_asked_change_no_bit_and_survive_a_fork(printed):
    ending = """
    before, first = len(os.listdir("/proc/self/task")), digest()
    started = len(os.listdir("/proc/self/task")) - before
    if (child := os.fork()) == 0:
        os._exit(any(digest() != first for _ in range(20)))
    print(json.dumps([started, first, os.waitpid(child, 0)[1]]))
    """
    one, three = (printed(ending, HYBRIDVIZ_KERNELS="tuned", OMP_NUM_THREADS=count) for count in "13")
    assert one == [0, one[1], 0] and three == [2, one[1], 0]


def test_small_reference_products_take_one_thread_and_leave_the_setting(monkeypatch):
    (library,), seen = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers[:1], []
    threads, set_threads = library.get_num_threads, library.set_num_threads
    monkeypatch.setattr(blas, "_most", blas._MOST)
    monkeypatch.setattr(dense, "matmul", lambda a, b: seen.append(threads()) or a @ b)
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "reference")
    before = threads()
    set_threads(2)
    try:
        for size in (100, 600):
            assert nd.dot(nd.ones((size, size)), nd.ones((size, size)))[0, 0] == size
        assert [*seen, threads()] == [1, 2, 2]
    finally:
        set_threads(before)


def test_a_damaged_cache_is_compiled_again(printed, tmp_path):
    settings = {"HYBRIDVIZ_KERNELS": "tuned", "HYBRIDVIZ_CACHE": str(tmp_path / "cache")}
    first = printed("    print(json.dumps(digest()))", **settings)
    files = {file: file.read_bytes() for file in (tmp_path / "cache" / "kernels").iterdir()}
    for file, content in files.items():
        file.write_bytes(content[: len(content) // 2])
    assert files and printed("    print(json.dumps(digest()))", **settings) == first
    assert all(file.read_bytes() == content for file, content in files.items())


def test_a_small_script_never_loads_the_compiler(printed):
    ending = """
    for _ in range(20):
        digest()
    print(json.dumps([name for name in ("llvmlite", "numba") if name in sys.modules]))
    """
    assert printed(ending, HYBRIDVIZ_KERNELS="auto") == []


def test_without_the_compiler_the_reference_runs(printed):
    ending = '    sys.modules["llvmlite"] = sys.modules["numba"] = None\n    print(json.dumps(digest()))'
    assert printed(ending, HYBRIDVIZ_KERNELS="tuned") == printed(ending, HYBRIDVIZ_KERNELS="reference")


def test_watched_values_name_the_users_op(command, script):
    source = (
        MODEL
        + """
    net.optimize_for(x, backend="fuse")
    net[0].bias.data()[0] = float("nan")
    digest()
    """
    )
    result = command("run", "--values", script(source), HYBRIDVIZ_KERNELS="tuned")
    assert (
        "NaN" in result.stderr and "FullyConnected in net[0]" in result.stderr and "_sg_" not in result.stderr
    )
