"""Hybridized blocks as CUDA graphs: the same answers, nothing of the user's overwritten, and reasons."""

import gc
import itertools
import threading

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon
from runtime.core.targets.cuda import cuda_graphs, multi_tensor
from runtime.gluon.model_zoo import vision
from tests.blocks import block_of
from tests.gpu.helpers import Recorded, assert_close, drawn
from tests.gpu.simulated import machine

nn, SHAPE = gluon.nn, (2, 4, 6, 6)


class Branches(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2D(4, 3, padding=1, use_bias=False), nn.BatchNorm()
        self.side, self.head = nn.Conv2D(4, 3, padding=1, groups=4), nn.Dense(3)

    def hybrid_forward(self, F, x):
        x = F.relu(self.norm(self.stem(x)) + x)
        x = F.Pooling(F.concat(F.tanh(self.side(x)), x), kernel=(2, 2), stride=(2, 2), pool_type="avg")
        return self.head(x), F.Pooling(x, global_pool=True, pool_type="avg")


def made(ctx, hybridized=True):
    mx.random.seed(0)
    net = Branches()
    net.initialize(mx.init.Xavier(), ctx=ctx)
    net(drawn(SHAPE, ctx))
    net.hybridize(hybridized)
    return net


@pytest.fixture
def both(gpu, replays, monkeypatch):
    """What `scenario(net, ctx)` gives from graphs on the GPU is what it gives eagerly on the CPU."""
    monkeypatch.setattr(cuda_graphs, "FEWEST_LAUNCHES", 10)  # Only the network's own routines count.

    def compare(scenario, fewest_replays):
        net = made(gpu)
        replays.clear()
        assert_close(scenario(net, gpu), scenario(made(mx.cpu(), False), mx.cpu()), 1e-3)
        assert len(replays) >= fewest_replays
        assert not mx.context.gpu_fallbacks()

    return compare


def state_of(net):
    params = net.collect_params().values()
    return [each.data().copy() for each in params] + [p.grad().copy() for p in params if p.grad_req != "null"]


def test_held_outputs_survive_and_shapes_alternate(both):
    def scenario(net, ctx):
        return [out for seed in range(10) for out in net(drawn((1 + seed % 2, *SHAPE[1:]), ctx, seed=seed))]

    both(scenario, 6)


def test_replays_follow_the_weights(both):
    def scenario(net, ctx):
        changes = [
            lambda: net.stem.weight.set_data(drawn(net.stem.weight.shape, ctx)),
            lambda: net.norm.running_var.data().__setitem__(slice(2), 3),
            lambda: net.collect_params().reset_ctx(ctx),
            lambda: net.norm.gamma.initialize(mx.init.Constant(2), ctx, force_reinit=True),
        ]
        outputs = []
        for change in changes:
            outputs += [net(drawn(SHAPE, ctx))[0] for _ in range(20)]
            change()
        return [*outputs, net(drawn(SHAPE, ctx))[0]]

    both(scenario, 70)


def test_replays_follow_weights_that_were_lent(gpu, replays):
    net, x = made(gpu), drawn(SHAPE, gpu)
    weight = net.stem.weight.data()._handle
    weight.version.is_lent = True
    for _ in range(4):
        net(x)
    weight.data[...] = 0.1
    found = net(x)
    assert replays
    net.hybridize(False)
    assert_close(found, net(x))


def test_training_with_evaluation_between(both):
    def scenario(net, ctx):
        trainer, seen = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9}), []
        for step in range(7):
            x = drawn(SHAPE, ctx, seed=step)
            x.attach_grad()
            with autograd.record():
                scores, means = net(x)
                loss = scores.square().sum() + means.sum() if step % 4 else scores.sum()
            loss.backward()
            trainer.step(1)
            seen += [loss, x.grad, net(x)[0]]
        return seen + state_of(net)

    both(scenario, 4)


@pytest.mark.parametrize("pattern", ["two forwards", "late second backward"])
def test_unusual_orders_of_passes(both, pattern):
    def scenario(net, ctx):
        seen, earlier = [], None
        for step in range(6):
            x = drawn(SHAPE, ctx, seed=step)
            x.attach_grad()
            with autograd.record(train_mode=False):
                loss = net(x)[0].square().sum()
                if pattern == "two forwards":
                    loss = loss + net(x * 2)[0].square().sum()
            loss.backward(retain_graph=True)
            seen += state_of(net)
            if earlier is not None and pattern == "late second backward":
                earlier.backward()
                seen += state_of(net)
            earlier = loss
        return seen

    both(scenario, 6)


def test_second_order_gradients(gpu, replays):
    block, x = block_of(lambda F, x: x * x * x), drawn((4,), gpu)
    x.attach_grad()
    for _ in range(5):
        with autograd.record():
            (slope,) = autograd.grad(block(x), [x], create_graph=True)
        slope.backward()
        assert_close([x.grad], [6 * x])
    assert replays


def test_dropout_draws_anew_and_as_plain_launches_would(gpu, replays):
    def masks(hybridized):
        mx.random.seed(3)
        layer, x, seen = nn.Dropout(0.5), mx.nd.ones(64, ctx=gpu), []
        layer.hybridize(hybridized)
        x.attach_grad()
        for _ in range(6):
            with autograd.record():
                out = layer(x)
            out.backward()
            assert_close([x.grad], [out])
            seen.append(out.asnumpy().tobytes())
        return seen

    replayed = masks(True)
    assert len(set(replayed)) == 6
    assert len(replays) == 8
    assert replayed == masks(False)
    assert not mx.context.gpu_fallbacks()


def test_threads_share_a_graph(gpu, replays):
    net, found = made(gpu), {}
    wanted = [made(gpu, False)(drawn(SHAPE, gpu, seed=seed))[0] for seed in range(3)]

    def work(seed):
        found[seed] = [net(drawn(SHAPE, gpu, seed=seed))[0] for _ in range(4)]

    replays.clear()
    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    for seed, each in enumerate(wanted):
        assert_close(found[seed], [each] * 4)
    assert replays


@mx.operator.register("through_numpy")
class ThroughNumpy(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        class Operator(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], np.sort(in_data[0].asnumpy()))

        return Operator()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda F, x: F.Custom(x + 1, op_type="through_numpy") * 2, "runs-python"),
        (lambda F, x: F.contrib.boolean_mask(x + 1, x > -2) * 2, "dynamic-shape"),
    ],
)
def test_graphs_are_captured_around_what_stands_alone(gpu, replays, function, reason, tmp_path):
    block = block_of(function)
    with Recorded(tmp_path) as log:
        found = [block(drawn((5,), gpu, seed=seed)) for seed in range(5)]
    assert_close(found, [block(drawn((5,), seed=seed)) for seed in range(5)])
    assert [each.reason for each in log.of("PartitionDecided") if not each.accepted] == [reason]
    assert len(replays) == 6
    assert [each.op for each in log.of("Transferred")] == ["through_numpy"] * (reason == "runs-python")


def test_what_cannot_be_captured_runs_and_says_why(gpu, replays, tmp_path):
    block = block_of(lambda F, x: F.take(F.Dropout(x, mode="always"), F.abs(x) * 3, mode="raise") + 1)

    def drawing():
        mx.random.seed(1)
        return [block(drawn((5,), gpu, seed=seed)) for seed in range(5)]

    with Recorded(tmp_path) as log:
        found = drawing()
    (fallback,) = log.of("FellBack")
    assert fallback.what == "a CUDA graph, at take"
    assert not replays
    block.hybridize(False)
    assert_close(found, drawing())


def test_nothing_is_captured_when_memory_is_short(gpu, replays, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_LEAST_FREE_SHARE", 1.0)
    block, x = block_of(lambda F, x: F.exp(x) + 1), drawn((3,), gpu)
    assert_close([block(x) for _ in range(4)], [x.exp() + 1] * 4)
    assert not replays
    assert "memory is free" in str(mx.context.gpu_fallbacks())


def test_an_input_that_stayed_and_then_moves_is_never_stale(gpu, replays):
    block, x = block_of(lambda F, x: F.exp(x) + 1), drawn((8,), gpu)
    for step in range(5):
        x[:] = step
        assert_close([block(x)], [x.exp() + 1])
    for step in range(8):
        other = drawn((9,), gpu, seed=step)[step % 2 :][:8]  # Half of them are not aligned.
        assert_close([block(other)], [other.exp() + 1])
    assert len(set(replays)) == 2


def test_captures_that_do_not_repay_become_rare(gpu, replays):
    block, inputs = block_of(lambda F, x: F.exp(x) + 1), [drawn((8,), gpu, seed=seed) for seed in range(20)]
    assert_close(
        [block(x) for x in inputs for _ in range(3)], [x.exp() + 1 for x in inputs for _ in range(3)]
    )
    assert len(set(replays)) == 2
    assert len(replays) > 50


def test_a_dropped_graph_returns_its_memory(gpu, replays):
    """CuPy allocates inside the capture for each sine, and the next reuses that."""
    pool, x = gpu.xp.get_default_memory_pool(), drawn((1 << 18,), gpu)

    def held_and_left():
        block = block_of(lambda F, x: F.sin(F.sin(F.sin(F.sin(F.sin(F.sin(x)))))))
        assert_close([[block(x) for _ in range(4)][-1]], [x.sin().sin().sin().sin().sin().sin()])
        gc.collect()
        held = pool.used_bytes()
        del block
        gc.collect()
        return held, pool.used_bytes()

    (_, before), (held, after) = held_and_left(), held_and_left()
    assert len(replays) == 4
    assert after == before
    assert (held - after) >> 20 == 2  # MiB: the staged result, and one temporary


def test_emptying_the_cache_releases_idle_arenas(gpu):
    pool, x = gpu.xp.get_default_memory_pool(), drawn((1 << 18,), gpu)
    gc.collect()
    before = pool.used_bytes()
    block_of(lambda F, x: F.sum(F.sin(x)))(x)
    gc.collect()
    assert pool.used_bytes() >= before + (1 << 20)
    gpu.empty_cache()
    assert pool.used_bytes() < before + (1 << 20)


def launched_by(call):
    """What the simulated device runs. A row of CuPy's own kernels is one step on the reference."""
    machine.launched.clear()
    result = call()
    runs = itertools.groupby(machine.launched)
    return result, [each for name, run in runs for each in (["reference"] if name == "cupy" else run)]


def test_the_events_name_the_kernels_that_are_launched(simulated, tmp_path):
    net, x = nn.HybridSequential(), drawn(SHAPE, simulated)
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(3, "tanh"))
    net.add(nn.HybridLambda("sin"), nn.HybridLambda("softmax"))
    net.initialize(ctx=simulated)
    net(x)
    net.hybridize()
    with Recorded(tmp_path) as log:
        first, second = (launched_by(lambda: net(x))[1] for _ in range(2))
    (compiled,) = log.of("GraphCompiled")
    assert (compiled.device, first, second) == ("gpu", compiled.weights + compiled.forward, compiled.forward)
    assert set(second) == {"patches", "product", "loop", "reference", "window", "reduction"}
    in_regions = [name for region in log.of("RegionFormed") for name in region.launches]
    assert in_regions == [name for name in second if name != "reference"]

    with Recorded(tmp_path) as log, autograd.record(train_mode=False):
        out = net(x)
    (compiled,), pullback = log.of("GraphCompiled"), out._handle.source.entry.pullback.pullback
    assert (
        launched_by(lambda: pullback([x._handle.data[0, 0, :2, :3].copy()], []))[1][1:] == compiled.backward
    )


def launches_of(call):
    """Outside graphs, once `call` is warm; and how many graphs it replays."""
    for _ in range(4):
        call()
    before = machine.counts.copy()
    call()
    spent = machine.counts - before
    assert not spent["wait"] and not spent["download"]
    return spent["launch"], spent["replay"]


def test_a_short_routine_stays_on_plain_launches(simulated):
    block, x = block_of(lambda F, x: F.exp(x) + 1), drawn((3,), simulated)
    assert launches_of(lambda: block(x)) == (1, 0)


def test_a_warm_call_is_one_replay_between_copies(simulated):
    net, x = made(simulated), drawn(SHAPE, simulated)
    assert launches_of(lambda: net(x)) == (2, 1)  # The two outputs. The input stays where it is.

    trainer, first = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9}), nn.HybridSequential()
    first.add(net, nn.HybridLambda(lambda F, outputs: outputs[0]))
    first.hybridize()

    def step():
        with autograd.record():
            scores = first(x)
        scores.backward()
        trainer.step(1)

    # All the results, all the moving averages, a seed and its copy, and all the updates.
    assert launches_of(step) == (5, 2)


@pytest.mark.parametrize("has_kernel", [True, False])
def test_weights_stepped_together_keep_their_own_settings(both, has_kernel, monkeypatch):
    def scenario(net, ctx):
        net.stem.weight.lr_mult, net.side.bias.wd_mult, net.head.bias.grad_req = 0.1, 0, "add"
        schedule = mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.1)
        settings = {"momentum": 0.9, "wd": 0.1, "lr_scheduler": schedule}
        trainer = gluon.Trainer(net.collect_params(), "nag", settings)
        for step in range(5):
            with autograd.record():
                loss = net(drawn(SHAPE, ctx, seed=step))[0].square().mean()
            loss.backward()
            trainer.step(1)
        with pytest.raises(UserWarning, match="no backward pass"):
            trainer.step(1)
        return state_of(net)

    if not has_kernel:
        monkeypatch.setattr(multi_tensor, "MOST_ELEMENTS", 0)
    both(scenario, 4)


def test_optimize_for_regions_are_replayed(gpu, both):
    def scenario(net, ctx):
        if ctx == gpu:
            net.optimize_for(drawn(SHAPE, ctx), backend="MKLDNN")
        return [net(drawn(SHAPE, ctx, seed=seed))[0] for seed in range(4)]

    both(scenario, 2)


@pytest.mark.gpu
@pytest.mark.parametrize("gpu", ["device"], indirect=True)
@pytest.mark.parametrize("name", ["resnet50_v1", "resnet18_v2", "mobilenetv2_1.0", "squeezenet1.1"])
def test_model_zoo_matches_the_cpu(gpu, replays, name):
    net, x = vision.get_model(name), drawn((2, 3, 224, 224))
    net.initialize(mx.init.Xavier(magnitude=2))
    wanted = net(x)
    net.collect_params().reset_ctx(gpu)
    net.hybridize()
    assert_close([net(x.as_in_context(gpu)) for _ in range(4)], [wanted] * 4, 1e-3)
    assert len(replays) == 2
    assert not mx.context.gpu_fallbacks()
