"""The clock's steps and epochs, against counters that the training loops keep themselves."""

import logging

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import autograd, gluon, nd
from runtime.core import record
from runtime.gluon import nn

X = np.random.default_rng(0).normal(size=(24, 4)).astype("float32")
Y = X[:, :1] * 2
BATCH, EPOCHS = 8, 3
IN_ORDER = [(3 * epoch + at + 1, epoch + 1) for epoch in range(EPOCHS) for at in range(3)]


@pytest.fixture(autouse=True)
def run(tmp_path):
    with hybridviz.record(tmp_path / "trace") as run:
        yield run


def now():
    clock = record.current().clock
    return clock.step, clock.epoch


def counted(count):
    return [(step, 0) for step in range(1, count + 1)]


def model(**options):
    net = nn.Dense(1, in_units=4)
    net.initialize(**options)
    return net


def sgd(net):
    return gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})


def backward(net, x=X, y=Y):
    with autograd.record():
        loss = ((net(nd.array(x)) - nd.array(y)) ** 2).mean()
    loss.backward()


def learn(net, trainer, x=X, y=Y):
    backward(net, x, y)
    trainer.step(1)
    return now()


def loader(**options):
    return gluon.data.DataLoader(gluon.data.ArrayDataset(X, Y), BATCH, **options)


def regression():
    return mx.sym.LinearRegressionOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), name="softmax"
    )


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}], ids=str
)
def test_a_loader_tells_the_epochs(options):
    net, batches = model(), loader(**options)
    trainer = sgd(net)
    assert [learn(net, trainer, *batch) for _ in range(EPOCHS) for batch in batches] == IN_ORDER


def test_a_loop_that_is_left_early_is_an_epoch():
    net, batches, seen = model(), loader(), []
    trainer = sgd(net)
    for _ in range(EPOCHS):
        for at, batch in enumerate(batches):
            seen.append(learn(net, trainer, *batch))
            if at == 1:
                break
    assert seen == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 3), (6, 3)]


def test_a_new_loop_for_each_batch_is_no_epoch():
    net, batches = model(), loader()
    trainer = sgd(net)
    assert [learn(net, trainer, *next(iter(batches))) for _ in range(4)] == [(x, 1) for x in (1, 2, 3, 4)]


def test_two_loaders_side_by_side_make_one_epoch():
    net, first, second = model(), loader(), loader()
    trainer = sgd(net)
    assert [learn(net, trainer, *a) for _ in range(EPOCHS) for a, _ in zip(first, second)] == IN_ORDER


def by_for(batches):
    yield from batches


def by_next(batches):
    try:
        while True:
            yield batches.next()
    except StopIteration:
        return


def by_iter_next(batches):
    while batches.iter_next():
        yield mx.io.DataBatch(batches.getdata(), batches.getlabel())


def by_count(batches):
    for _ in range(3):
        yield batches.next()


class OwnIterator(mx.io.DataIter):
    at = 0

    def reset(self):
        self.at = 0

    def next(self):
        if self.at == len(X):
            raise StopIteration
        self.at += BATCH
        return mx.io.DataBatch([X[self.at - BATCH : self.at]], [Y[self.at - BATCH : self.at]])


ITERATORS = {
    "arrays": lambda: mx.io.NDArrayIter(X, Y, BATCH),
    "prefetching": lambda: mx.io.PrefetchingIter(mx.io.NDArrayIter(X, Y, BATCH)),
    "resized": lambda: mx.io.ResizeIter(mx.io.NDArrayIter(X[:16], Y[:16], BATCH), 3),
    "own": OwnIterator,
}


@pytest.mark.parametrize(
    ("kind", "drive"),
    [("own", by_for), ("arrays", by_iter_next)]
    + [
        (kind, drive)
        for kind in ("arrays", "prefetching", "resized")
        for drive in (by_for, by_next, by_count)
    ],
)
def test_an_iterator_tells_the_epochs(kind, drive):
    net, batches, seen = model(), ITERATORS[kind](), []
    trainer = sgd(net)
    for _ in range(EPOCHS):
        batches.reset()
        seen += [learn(net, trainer, batch.data[0], batch.label[0]) for batch in drive(batches)]
    assert seen == IN_ORDER


@pytest.mark.parametrize("first", [0, 1, np.int64(5)], ids=repr)
def test_a_variable_tells_the_epochs_of_batches_cut_by_hand(first):
    def train():
        for epoch in (first + offset for offset in range(EPOCHS)):  # noqa: B007
            for at in range(0, len(X), BATCH):
                yield learn(net, trainer, X[at : at + BATCH], Y[at : at + BATCH])

    net = model()
    trainer = sgd(net)
    assert list(train()) == IN_ORDER


@pytest.mark.parametrize("source", [loader, ITERATORS["arrays"]])
@pytest.mark.parametrize("every", [1, 3])
def test_validation_is_neither_a_step_nor_an_epoch(every, source):
    net, batches, held_out, seen = model(), loader(), source(), []
    trainer = sgd(net)

    def validate():
        getattr(held_out, "reset", list)()
        for batch in held_out:
            net(batch.data[0] if hasattr(batch, "data") else batch[0])

    validate()
    for _ in range(EPOCHS):
        for batch in batches:
            learn(net, trainer, *batch)
            if len(seen) % every == every - 1:
                validate()
            seen.append(now())
    assert seen == IN_ORDER


def test_a_look_at_one_held_out_batch_is_no_epoch():
    net, batches, held_out, seen = model(), loader(), ITERATORS["arrays"](), []
    trainer = sgd(net)
    for _ in range(EPOCHS):
        for batch in batches:
            seen.append(learn(net, trainer, *batch))
            held_out.reset()
            net(held_out.next().data[0])
    assert seen == IN_ORDER


def test_validation_that_records_is_no_step():
    net, batches, seen = model(), loader(), []
    trainer = sgd(net)
    for _ in range(EPOCHS):
        for batch in batches:
            seen.append(learn(net, trainer, *batch))
        for x, _ in batches:
            with autograd.record(train_mode=False):
                net(x)
    assert seen == IN_ORDER


def test_without_any_sign_there_are_no_epochs():
    net = model()
    trainer = sgd(net)
    assert [learn(net, trainer) for _ in range(5)] == counted(5)


@pytest.mark.parametrize("by_hand", [False, True])
def test_accumulated_passes_are_one_step(by_hand):
    net, seen = model(), []
    net.collect_params().setattr("grad_req", "add")
    trainer = None if by_hand else sgd(net)
    for _ in range(4):
        for _ in range(3):
            backward(net)
            seen.append(now()[0])
        if by_hand:
            for param in net.collect_params().values():
                param.data()[:] -= 0.01 * param.grad()
        else:
            trainer.step(3)
        net.collect_params().zero_grad()
    assert seen == [step for step in (1, 2, 3, 4) for _ in range(3)]


def test_the_passes_of_several_devices_are_one_step():
    devices, seen = [mx.cpu(0), mx.cpu(1)], []
    net = model(ctx=devices)
    trainer = sgd(net)
    for _ in range(4):
        for x in gluon.utils.split_and_load(nd.array(X), devices):
            with autograd.record():
                loss = net(x) ** 2
            loss.backward()
            seen.append(now()[0])
        trainer.step(len(X))
    assert seen == [1, 1, 2, 2, 3, 3, 4, 4]


def in_place(weight):
    weight[:] = weight - 0.01 * weight.grad
    return weight


def rebinding(weight):
    weight = weight - 0.01 * weight.grad
    weight.attach_grad()
    return weight


def by_op(weight):
    return nd.sgd_update(weight, weight.grad, lr=0.01, out=weight)


def by_updater(weight):
    mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=0.01))(0, weight.grad, weight)
    return weight


@pytest.mark.parametrize("has_trainer", [False, True])
@pytest.mark.parametrize("update", [in_place, rebinding, by_op, by_updater])
def test_updates_by_hand(update, has_trainer):
    if has_trainer:
        sgd(model())
    weight, seen = nd.ones((4, 1)), []
    weight.attach_grad()
    for _ in range(5):
        backward(lambda x, weight=weight: nd.dot(x, weight))
        weight = update(weight)
        seen.append(now())
    assert seen == counted(5)


def test_updates_by_hand_from_autograd_grad():
    weight, seen = nd.ones((4, 1)), []
    weight.attach_grad()
    for _ in range(5):
        with autograd.record():
            loss = (nd.dot(nd.array(X), weight) ** 2).mean()
        weight -= 0.01 * autograd.grad(loss, [weight])[0]
        seen.append(now())
    assert seen == counted(5)


def test_updates_by_hand_after_a_trainers():
    net = model()
    trainer = sgd(net)
    seen = [learn(net, trainer) for _ in range(3)]
    for _ in range(3):
        backward(net)
        for param in net.collect_params().values():
            param.set_data(param.data() - 0.01 * param.grad())
        seen.append(now())
    assert [step for step, _ in seen] == [1, 2, 3, 4, 4, 5]  # Only the first goes unnoticed.


def test_the_turns_of_a_gan_are_one_step():
    critic, generator, seen = model(), model(), []
    trainers = sgd(critic), sgd(generator)
    for _ in range(EPOCHS):
        for x, _ in loader():
            with autograd.record():
                loss = critic(x)
            loss.backward()
            trainers[0].step(BATCH)
            first = now()
            with autograd.record():
                loss = critic(x * generator(x))
            loss.backward()
            trainers[1].step(BATCH)
            seen.append((first, now()))
    assert seen == list(zip(IN_ORDER, IN_ORDER))


def test_each_call_of_one_training_function_is_a_step():
    pairs = [(net, sgd(net)) for net in (model(), model())]
    seen = [learn(*pair)[0] for _ in range(4) for pair in pairs]
    assert seen == list(range(1, 9))


def test_each_of_a_critics_updates_is_a_step_and_the_generator_joins_the_last():
    critic, generator, seen = model(), model(), []
    trainers = sgd(critic), sgd(generator)
    for _ in range(3):
        seen += [learn(critic, trainers[0])[0] for _ in range(3)]
        with autograd.record():
            loss = generator(nd.array(X))
        loss.backward()
        trainers[1].step(BATCH)
        seen.append(now()[0])
    assert seen == [1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9]


@pytest.mark.parametrize("is_in_place", [False, True])
def test_an_adversarial_inner_loop_belongs_to_its_step(is_in_place):
    net, seen = model(), []
    trainer = sgd(net)
    for _ in range(4):
        delta, steps = nd.zeros(X.shape), set()
        for _ in range(3):
            delta.attach_grad()
            with autograd.record():
                loss = net(nd.array(X) + delta) ** 2
            loss.backward()
            if is_in_place:
                delta += 0.01 * delta.grad.sign()
            else:
                delta = delta + 0.01 * delta.grad.sign()
            steps.add(now()[0])
        seen.append(steps | {learn(net, trainer, X + delta.asnumpy())[0]})
    assert seen == [{1}, {2}, {3}, {4}]


@pytest.mark.parametrize("are_made_first", [False, True])
def test_two_stages_count_on(are_made_first):
    net, seen = model(), []
    first, second = sgd(net), sgd(net) if are_made_first else None
    seen += [learn(net, first) for _ in range(3)]
    second = second or sgd(net)
    for _ in range(3):
        with autograd.record():
            loss = net(nd.array(X)) ** 2
        loss.backward()
        second.step(len(X))
        seen.append(now())
    # The first round of a trainer that was there all along looks like a GAN's second turn.
    assert [step for step, _ in seen] == ([1, 2, 3, 3, 4, 5] if are_made_first else [1, 2, 3, 4, 5, 6])


def test_a_skipped_update_makes_no_step():
    net, seen = model(), []
    trainer = sgd(net)
    for at in range(6):
        backward(net)
        if at != 3:
            trainer.step(1)
            seen.append(now())
    assert seen == counted(5)


@pytest.mark.parametrize("devices", [1, 2])
def test_module_fit(devices):
    seen = []
    module = mx.mod.Module(regression(), context=[mx.cpu(at) for at in range(devices)])
    module.fit(
        mx.io.NDArrayIter(X, Y, BATCH),
        mx.io.NDArrayIter(X, Y, BATCH),
        eval_metric="mse",
        num_epoch=EPOCHS,
        batch_end_callback=lambda _: seen.append(now()),
    )
    assert seen == IN_ORDER


def test_bucketing():
    def symbol_for(length):
        data = mx.sym.Embedding(mx.sym.var("data"), input_dim=5, output_dim=3, name="embed")
        scores = mx.sym.FullyConnected(data.reshape((-1, 3)), num_hidden=5, name="out")
        out = mx.sym.SoftmaxOutput(scores, mx.sym.var("softmax_label").reshape((-1,)), name="softmax")
        return out, ("data",), ("softmax_label",)

    batches, seen = mx.rnn.BucketSentenceIter([[1, 2]] * 2 + [[1, 2, 3]] * 4, 2, [2, 3], invalid_label=0), []
    mx.mod.BucketingModule(symbol_for, batches.default_bucket_key).fit(
        batches,
        eval_metric=mx.metric.Perplexity(0),
        num_epoch=EPOCHS,
        batch_end_callback=lambda _: seen.append(now()),
    )
    assert seen == IN_ORDER


@pytest.mark.parametrize("has_updater", [False, True])
def test_an_executor(has_updater):
    executor, seen = regression().simple_bind(mx.cpu(), data=X.shape), []
    updater = mx.optimizer.get_updater(mx.optimizer.SGD()) if has_updater else None
    for _ in range(5):
        executor.forward(is_train=True, data=nd.array(X), softmax_label=nd.array(Y[:, 0]))
        executor.backward()
        for at, name in enumerate(name for name in executor.arg_dict if name.endswith(("weight", "bias"))):
            if updater:
                updater(at, executor.grad_dict[name], executor.arg_dict[name])
            else:
                executor.arg_dict[name][:] -= 0.01 * executor.grad_dict[name]
        executor.forward(is_train=False)
        seen.append(now())
    assert seen == counted(5)


def test_an_estimator():
    from runtime.gluon.contrib import estimator

    class Seen(estimator.BatchEnd):
        def batch_end(self, *_, **__):
            seen.append(now())

    net, seen = model(), []
    fitter = estimator.Estimator(
        net, gluon.loss.L2Loss(), mx.metric.MSE(), trainer=sgd(net), context=mx.cpu()
    )
    fitter.logger.setLevel(logging.ERROR)
    fitter.fit(loader(), loader(), epochs=EPOCHS, event_handlers=[Seen()])
    assert seen == IN_ORDER


def test_numpy_arrays():
    mx.use_dialect("2.0")
    net, seen = model(), []
    trainer = sgd(net)
    for _ in range(EPOCHS):
        for x, y in loader():
            with autograd.record():
                loss = mx.np.square(net(x) - y)
            loss.backward()
            trainer.step(BATCH)
            seen.append(now())
    assert seen == IN_ORDER


def test_the_trace_has_the_clocks_count(run):
    net, batches = model(), loader()
    trainer = sgd(net)
    for _ in range(40):
        for batch in batches:
            learn(net, trainer, *batch)
    record.current().take_stock()
    assert run.history.steps == 120
    assert run.history.epochs == {epoch + 1: 3 * epoch + 1 for epoch in range(40)}
