"""Contexts, transfers, random streams, several devices, and what is said when there is no GPU."""

import pickle
import sys
import types

import numpy as np
import pytest
import scipy.stats

import runtime as mx
from runtime import autograd, gluon
from runtime.core.errors import DeviceConflict, NoGpu, OutOfMemory
from tests.blocks import block_of
from tests.gpu.helpers import Recorded, assert_close, drawn
from tests.gpu.simulated import machine


def cupy_that(count):
    runtime = types.SimpleNamespace(getDeviceCount=count)
    return types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime))


def failing(message):
    def fail():
        raise RuntimeError(message)

    return fail


@pytest.mark.parametrize(
    ("cupy", "advice"),
    [
        (None, r"CuPy is not installed.*hybridviz\[cuda12\]"),
        (cupy_that(failing("cudaErrorInsufficientDriver")), "Install an NVIDIA driver"),
        (cupy_that(failing("cudaErrorNoDevice")), "sees no GPU"),
    ],
)
def test_a_missing_gpu_is_one_clear_error(with_modules, cupy, advice):
    with_modules({"cupy": cupy})
    assert mx.context.num_gpus() == 0
    uses = [
        lambda: mx.nd.ones(2, ctx=mx.gpu()),
        lambda: mx.np.array([1], ctx=mx.gpu()),
        lambda: mx.nd.ones(2).as_in_context(mx.gpu()),
        lambda: gluon.nn.Dense(2, in_units=2).initialize(ctx=mx.gpu()),
        mx.context.gpu_memory_info,
    ]
    for use in uses:
        with pytest.raises(NoGpu, match=f"{advice}.*--gpu-as-cpu"):
            use()


def test_a_device_that_is_not_there(gpu):
    with pytest.raises(mx.MXNetError, match=r"gpu\(99\) is not available.*only gpu\(0\)"):
        mx.nd.ones(2, ctx=mx.gpu(99))


def test_gpu_as_cpu_keeps_contexts_distinct(with_modules):
    with_modules({"cupy": None})
    mx.context.configure_gpus(gpu_as_cpu=True)
    x, double = mx.nd.ones(2, ctx=mx.gpu(1)), block_of(lambda F, x: x * 2)
    assert [double(x).context for _ in range(4)] == [mx.gpu(1)] * 4
    assert mx.context.num_gpus() == 1
    for other in (mx.cpu(), mx.gpu(0)):
        with pytest.raises(DeviceConflict):
            x + mx.nd.ones(2, ctx=other)


def test_transfers_copy(gpu):
    host = np.arange(6, dtype="float32").reshape(2, 3)
    x, target = mx.nd.array(host, ctx=gpu), mx.nd.zeros((2, 3))
    back = x.as_in_context(mx.cpu())
    x.copyto(target)
    x[0] = np.array([7, 8, 9])
    x[1] = mx.nd.ones(3)
    assert_close([back, target, x], [host, host, np.array([[7, 8, 9], [1, 1, 1]], "float32")])
    assert x.as_in_context(gpu) is x
    assert pickle.loads(pickle.dumps(x)).context == gpu
    free, total = mx.context.gpu_memory_info(0)
    assert 0 < free <= total
    with pytest.raises(DeviceConflict):
        x + back


def test_an_assignment_may_read_what_it_writes(gpu):
    def shuffled(ctx):
        x = drawn((50_000,), ctx)
        x[1:] = x[:-1]
        x[:-3].copyto(x[3:])
        x[mx.nd.arange(len(x) - 1, -1, -1, ctx=ctx, dtype="int32")] = x
        return x.asnumpy()

    np.testing.assert_array_equal(shuffled(gpu), shuffled(mx.cpu()))


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_forked_workers_leave_the_gpu_alone(gpu):
    def waiting(row):
        mx.nd.waitall()
        return row

    def loaded(ctx):
        rows = gluon.data.ArrayDataset(drawn((2, 3), ctx)).transform(waiting)
        return list(gluon.data.DataLoader(rows, 2, num_workers=1))

    with pytest.raises(NoGpu, match="forked after CUDA had started"):
        loaded(gpu)
    assert_close(loaded(mx.cpu()), [drawn((2, 3))])


def test_gradients_cross_devices(gpu):
    x = drawn((3,))
    x.attach_grad()
    with autograd.record():
        y = ((x * x).as_in_context(gpu) * 3).as_in_context(mx.cpu()) + x
    y.backward()
    assert_close([x.grad], [6 * x + 1])


def test_an_index_out_of_range_does_not_wrap(gpu):
    x = mx.np.ones((2, 3), ctx=gpu)
    assert x[:, [-3, 2]].shape == (2, 2)
    for use in (lambda: x[[2]], lambda: x[..., [-4]], lambda: x.__setitem__((0, [3]), 1)):
        with pytest.raises(IndexError):
            use()


def test_a_singular_matrix_raises(gpu):
    with pytest.raises(mx.MXNetError):
        mx.np.linalg.cholesky(-mx.np.eye(2, ctx=gpu))


def test_out_of_memory_names_the_op_and_its_size(gpu):
    column = mx.nd.ones((2**22, 1), ctx=gpu)
    with pytest.raises(OutOfMemory, match=r"gpu\(0\) ran out of memory in broadcast_add.*64 TiB"):
        mx.nd.broadcast_add(column, column.T)


def test_streams_follow_the_seed(gpu):
    def draws(*seed):
        mx.random.seed(*seed)
        return [mx.nd.random.normal(shape=8, ctx=gpu).asnumpy().tolist() for _ in range(2)]

    first, second = draws(1)
    assert first != second
    assert draws(1) == [first, second] != draws(2)
    assert draws(1, gpu) == draws(1, gpu)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        ("uniform(1, 3, N)", "uniform(1, 2)"),
        ("normal(1, 3, N)", "norm(1, 3)"),
        ("exponential(2, N)", "expon(0, 2)"),
        ("gamma(3, 2, N)", "gamma(3, 0, 2)"),
        ("gumbel(1, 2, N)", "gumbel_r(1, 2)"),
        ("laplace(1, 2, N)", "laplace(1, 2)"),
        ("logistic(1, 2, N)", "logistic(1, 2)"),
        ("rayleigh(2, N)", "rayleigh(0, 2)"),
        ("weibull(2, N)", "weibull_min(2)"),
        ("pareto(2, N)", "lomax(2)"),
        ("power(3, N)", "powerlaw(3)"),
    ],
)
def test_draws_follow_their_law(gpu, draw, law):
    with gpu:
        sample = eval(f"random.{draw}", {"random": mx.np.random, "N": 4000}).asnumpy()
    assert scipy.stats.kstest(sample, eval(law, vars(scipy.stats).copy()).cdf).pvalue > 1e-4


def test_discrete_draws(gpu):
    random, chances = mx.np.random, [0.1, 0.6, 0.3]
    with gpu:
        shares = [
            np.bincount(random.choice(3, 4000, p=mx.np.array(chances)).asnumpy()) / 4000,
            random.multinomial(4000, chances).asnumpy() / 4000,
        ]
        assert set(random.randint(-2, 2, 200).tolist()) == {-2, -1, 0, 1}
        order = random.choice(50, 50, replace=False).tolist()
    np.testing.assert_allclose(shares, [chances] * 2, atol=0.04)
    assert order != sorted(order) == list(range(50))


def test_checkpoints_move_between_devices(gpu, tmp_path):
    path, x = str(tmp_path / "net.params"), drawn((2, 3))
    first, second = gluon.nn.Dense(4, in_units=3), gluon.nn.Dense(4, in_units=3)
    first.initialize(ctx=gpu)
    wanted = first(x.as_in_context(gpu))
    first.save_parameters(path)
    second.load_parameters(path, ctx=mx.cpu())
    on_cpu = second(x)
    second.collect_params().reset_ctx(gpu)
    assert_close([on_cpu, second(x.as_in_context(gpu))], [wanted] * 2)


def trained(contexts, optimizer, states, **settings):
    mx.random.seed(0)
    net = gluon.nn.Dense(3, in_units=4)
    net.initialize(mx.init.Normal(1), ctx=contexts)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"wd": 0.1, "clip_gradient": 0.4}, **settings)
    for step in range(5):
        with autograd.record():
            parts = gluon.utils.split_and_load(drawn((6, 4), seed=step), contexts)
            losses = [net(part).square().sum() for part in parts]
        autograd.backward(losses)
        gluon.utils.clip_global_norm(net.weight.list_grad(), 1e4)
        trainer.step(6)
        if step == 2:
            trainer.save_states(states)
            trainer.load_states(states)
    return net.weight.list_data()


@pytest.mark.parametrize(
    "optimizer",
    [
        "sgd",
        "nag",
        "adam",
        "adamw",
        "adagrad",
        "adadelta",
        "adamax",
        "nadam",
        "rmsprop",
        "ftrl",
        "ftml",
        "signum",
        "lamb",
        "lars",
    ],
)
def test_optimizers_match_the_cpu(gpu, optimizer, tmp_path):
    assert_close(*(trained([each], optimizer, tmp_path / "states") for each in (gpu, mx.cpu())))


@pytest.mark.parametrize("update_on_kvstore", [None, False])
def test_a_trainer_spans_devices(gpu, update_on_kvstore, tmp_path):
    contexts = [gpu, mx.cpu(2), *[mx.gpu(1)] * (mx.context.num_gpus() > 1)]
    found = trained(contexts, "adam", tmp_path / "states", update_on_kvstore=update_on_kvstore)
    assert_close(found, trained([mx.cpu()], "adam", tmp_path / "states") * len(contexts))


def test_a_module_fits(gpu):
    def fitted(context):
        mx.random.seed(0)
        head = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
        batches = mx.io.NDArrayIter(drawn((12, 4), context), mx.nd.arange(12, ctx=context) % 3, 4)
        module = mx.mod.Module(head, context=context)
        module.fit(batches, num_epoch=2, initializer=mx.init.One(), optimizer_params={"learning_rate": 0.5})
        return [module.predict(batches)]

    assert_close(fitted(gpu), fitted(mx.cpu()))


@pytest.mark.parametrize(
    ("call", "visits"),
    [
        ("cumprod(x)", False),
        ("nanmax(x, axis=0)", False),
        ("searchsorted(np.sort(x[0]), x[1])", False),
        ("cov(x)", False),
        ("nanpercentile(x, 30, axis=1)", True),
        ("apply_along_axis(sum, 0, x)", True),
    ],
)
def test_numpy_functions_stay_on_the_device_or_say_so(gpu, call, visits, tmp_path):
    with Recorded(tmp_path) as log:
        found, wanted = (
            eval(f"np.{call}", {"np": mx.np, "x": drawn((2, 5), each).as_np_ndarray()})
            for each in (gpu, mx.cpu())
        )
    assert found.ctx == gpu
    assert_close([found], [wanted], 1e-5)
    assert [each.op for each in log.of("Transferred")] == [f"np.{call.partition('(')[0]}"] * visits


def test_waiting_synchronizes(simulated):
    x, before = mx.nd.ones(2, ctx=simulated), machine.counts["wait"]
    x.wait_to_read()
    mx.nd.waitall()
    assert machine.counts["wait"] == before + 2


def test_the_command_line_passes_its_flags_on(command, script):
    source = """
        import mxnet as mx
        from mxnet.core.devices import gpu_settings
        print(mx.nd.ones(1, ctx=mx.gpu(99)).context, gpu_settings.tf32)
    """
    assert command("run", "--gpu-as-cpu", "--tf32", script(source)).stdout == "gpu(99) True\n"


@pytest.mark.parametrize("gpu", ["simulated"], indirect=True)
def test_watching_a_long_run_seldom_visits_the_host(gpu, tmp_path):
    with gpu, Recorded(tmp_path) as log:
        weight, x, downloads = drawn((3,)), drawn((3,), seed=1), []
        weight.attach_grad()
        for _ in range(63):
            with autograd.record():
                loss = weight * x
            loss.backward()
            downloads.append(machine.counts["download"])
    assert [each.count for each in log.of("DataSampled")] == [*range(1, 9), 16, 32]
    visits = [step for step in range(33, 64) if downloads[step - 1] > downloads[step - 2]]
    assert visits == list(range(36, 64, 4))  # those that the history measures
