"""Hybridized blocks as CUDA graphs: the same answers, nothing of the user's overwritten, and reasons."""

import threading

import numpy as np
import pytest

import runtime as mx
from runtime import autograd, gluon
from runtime.core.targets.cuda import many, replay
from runtime.gluon.model_zoo import vision
from tests.gpu.helpers import Recorded, assert_close, block_of, drawn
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


def both(scenario, gpu):
    """What `scenario(net, ctx)` gives from graphs on the GPU is what it gives eagerly on the CPU."""
    assert_close(scenario(made(gpu), gpu), scenario(made(mx.cpu(), False), mx.cpu()), 1e-3)


def state_of(net):
    params = net.collect_params().values()
    return [each.data().copy() for each in params] + [p.grad().copy() for p in params if p.grad_req != "null"]


def test_held_outputs_survive_and_shapes_alternate(gpu):
    def scenario(net, ctx):
        return [out for seed in range(10) for out in net(drawn((1 + seed % 2, *SHAPE[1:]), ctx, seed=seed))]

    both(scenario, gpu)
    assert not mx.context.gpu_fallbacks()


def test_replays_follow_the_weights(gpu):
    def scenario(net, ctx):
        changes = [
            lambda: net.stem.weight.set_data(drawn(net.stem.weight.shape, ctx)),
            lambda: net.norm.running_var.data().__setitem__(slice(2), 3),
            lambda: net.collect_params().reset_ctx(ctx),
            lambda: net.norm.gamma.initialize(mx.init.Constant(2), ctx, force_reinit=True),
        ]
        outputs = []
        for change in changes:
            outputs += [net(drawn(SHAPE, ctx))[0] for _ in range(4)]
            change()
        return [*outputs, net(drawn(SHAPE, ctx))[0]]

    both(scenario, gpu)


def test_replays_follow_weights_that_were_lent(gpu):
    net, x = made(gpu), drawn(SHAPE, gpu)
    weight = net.stem.weight.data()._handle
    weight.version.is_lent = True
    for _ in range(4):
        net(x)
    weight.data[...] = 0.1
    found = net(x)
    net.hybridize(False)
    assert_close(found, net(x))


def test_training_with_evaluation_between(gpu):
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

    both(scenario, gpu)
    assert not mx.context.gpu_fallbacks()


@pytest.mark.parametrize("pattern", ["two forwards", "late second backward"])
def test_unusual_orders_of_passes(gpu, pattern):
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

    both(scenario, gpu)


def test_second_order_gradients(gpu):
    block, x = block_of(lambda F, x: x * x * x), drawn((4,), gpu)
    x.attach_grad()
    for _ in range(5):
        with autograd.record():
            (slope,) = autograd.grad(block(x), [x], create_graph=True)
        slope.backward()
        assert_close([x.grad], [6 * x])


def test_dropout_draws_anew_and_as_plain_launches_would(gpu):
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
    assert replayed == masks(False)
    assert not mx.context.gpu_fallbacks()


def test_threads_share_a_graph(gpu):
    net, found = made(gpu), {}
    wanted = [made(gpu, False)(drawn(SHAPE, gpu, seed=seed))[0] for seed in range(3)]

    def work(seed):
        found[seed] = [net(drawn(SHAPE, gpu, seed=seed))[0] for _ in range(4)]

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    for seed, each in enumerate(wanted):
        assert_close(found[seed], [each] * 4)


@mx.operator.register("through_numpy")
class ThroughNumpy(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        class Operator(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], np.sort(in_data[0].asnumpy()))

        return Operator()


@pytest.mark.parametrize(
    ("function", "op", "reason"),
    [
        (lambda F, x: F.Custom(x + 1, op_type="through_numpy"), "Custom", "runs-python"),
        (lambda F, x: F.contrib.boolean_mask(x, x > 0) * 2, "_contrib_boolean_mask", "dynamic-shape"),
        (lambda F, x: F.take(x * 2, F.abs(x) * 3, mode="raise") + 1, "take", "not-capturable"),
    ],
)
def test_what_cannot_be_captured_runs_and_says_why(gpu, function, op, reason, tmp_path):
    block = block_of(function)
    with Recorded(tmp_path) as log:
        found = [block(drawn((5,), gpu, seed=seed)) for seed in range(5)]
    assert_close(found, [block(drawn((5,), seed=seed)) for seed in range(5)])
    (decision,), (fallback,) = log.of("PartitionDecided"), log.of("FellBack")
    assert (decision.backend, decision.accepted, decision.reason) == ("cuda-graph", False, reason)
    assert {node.id: node.op for node in log.of("NodeAdded")}[decision.node] == op
    assert op in fallback.reason
    assert [each.op for each in log.of("Transferred")] == ["through_numpy"] * (op == "Custom")


def test_a_capture_is_recorded_as_a_decision(gpu, tmp_path):
    block = block_of(lambda F, x: F.exp(x) + 1)
    with Recorded(tmp_path) as log:
        for _ in range(5):
            block(drawn((3,), gpu))
    assert [(each.accepted, each.reason) for each in log.of("PartitionDecided")] == [(True, "captured")] * 2
    (region,) = log.of("RegionFormed")
    assert region.nodes == [each.node for each in log.of("PartitionDecided")]


def test_only_so_many_signatures_are_captured(gpu, monkeypatch):
    monkeypatch.setattr(replay, "MAX_CAPTURES", 1)
    block = block_of(lambda F, x: F.exp(x) + 1)
    inputs = [drawn((size,), gpu) for size in (3, 5) for _ in range(4)]
    assert_close(list(map(block, inputs)), [x.exp() + 1 for x in inputs])
    assert "captured already" in str(mx.context.gpu_fallbacks())


def launches_of(call):
    """Outside graphs, once `call` is warm; and how many graphs it replays."""
    for _ in range(4):
        call()
    before = machine.counts.copy()
    call()
    spent = machine.counts - before
    assert not spent["wait"] and not spent["download"]
    return spent["launch"], spent["replay"]


def test_a_warm_call_is_one_replay_between_copies(simulated):
    net, x = made(simulated), drawn(SHAPE, simulated)
    assert launches_of(lambda: net(x)) == (3, 1)

    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})

    def step():
        with autograd.record():
            scores = net(x)[0]
        scores.backward()
        trainer.step(1)

    # An input, two outputs, a seed and its copy, all the gradients, and all the updates.
    assert launches_of(step) == (7, 2)


@pytest.mark.parametrize("has_kernel", [True, False])
def test_weights_stepped_together_keep_their_own_settings(gpu, has_kernel, monkeypatch):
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
        monkeypatch.setattr(many, "MAX_OPERANDS", 0)
    both(scenario, gpu)


def test_optimize_for_regions_are_replayed(gpu):
    def scenario(net, ctx):
        if ctx == gpu:
            net.optimize_for(drawn(SHAPE, ctx), backend="MKLDNN")
        return [net(drawn(SHAPE, ctx, seed=seed))[0] for seed in range(4)]

    both(scenario, gpu)
    assert not mx.context.gpu_fallbacks()


@pytest.mark.gpu
@pytest.mark.parametrize("gpu", ["device"], indirect=True)
@pytest.mark.parametrize("name", ["resnet50_v1", "resnet18_v2", "mobilenetv2_1.0", "squeezenet1.1"])
def test_model_zoo_matches_the_cpu(gpu, name):
    net, x = vision.get_model(name), drawn((2, 3, 224, 224))
    net.initialize(mx.init.Xavier(magnitude=2))
    wanted = net(x)
    net.collect_params().reset_ctx(gpu)
    net.hybridize()
    assert_close([net(x.as_in_context(gpu)) for _ in range(4)], [wanted] * 4, 1e-3)
    assert not mx.context.gpu_fallbacks()
