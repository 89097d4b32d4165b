"""Each mistake that raises nothing: its code, its line, its edit, and a control that looks alike."""

import re

import pytest

from .conftest import edited
from .silent_scripts import script, warnings_on_the_way

# «wrong¦right» makes two scripts of one.
CHOICE = re.compile("«(.*?)¦(.*?)»", re.DOTALL)
EDIT, ADVICE = True, False

CLASSIC = {
    "column against row": ("accidental-broadcast", EDIT, """
        net = mlp(1)
        train(adam(net), lambda: (net(X)«¦[:, 0]» - T) ** 2)  # <- here
    """),
    "softmax along the batch": ("across-samples", EDIT, """
        net = mlp(3)
        train(adam(net), lambda: -nd.pick(nd.log_softmax(net(X), axis=«0¦1»), Y))  # <- here
    """),
    "argmax of one score": ("axis-of-one", EDIT, """
        net = mlp(«1¦2»)
        net(X).argmax(axis=1).asnumpy()  # <- here
    """),
    "accuracy of one score": ("axis-of-one", ADVICE, """
        net = mlp(«1¦2»)
        mx.metric.Accuracy().update(T > 0, net(X))  # <- here
    """),
    "reshape for a transpose": ("reshape-scrambles", EDIT, """
        net, steps = mlp(3), nd.random.normal(shape=(24, 4, 6))
        train(adam(net), lambda: entropy(net(steps.«reshape((24, 6, 4))¦reshape((24, 2, 12))»), Y))  # <- here
    """),
    "stored batch size": ("reshape-scrambles", EDIT, """
        net = model(nn.Dense(6))
        def flat(x):
            return net(x).reshape((«24¦0», -1))  # <- here
        train(adam(net), lambda: flat(X) ** 2)
        flat(X[:12]).asnumpy()
    """),
    "recurrence along the batch": ("rnn-layout", EDIT, """
        rnn = gluon.rnn.GRU(6, layout=«"TNC"¦"NTC"»)  # <- here
        net, steps = model(rnn, nn.Dense(3)), nd.random.normal(shape=(24, 4, 5))
        train(adam(net), lambda x, y: entropy(net(x), y), batches(steps, Y))
    """),
    "channels last": ("image-layout", ADVICE, """
        net = model(nn.Conv2D(2, 3), nn.Dense(3))
        images = nd.random.normal(shape=«(24, 6, 6, 3)¦(24, 3, 6, 6)»)  # <- here
        train(adam(net), lambda: entropy(net(images), Y))
    """),
    "resized after ToTensor": ("image-layout", EDIT, """
        from mxnet.gluon.data.vision.transforms import Compose, Resize, ToTensor
        prepare = Compose([«ToTensor(), Resize(4)¦Resize(4), ToTensor()»])  # <- here
        mlp(3)(prepare(nd.ones((6, 6, 3), dtype="uint8")).expand_dims(0)).asnumpy()
    """),
    "softmax before the loss": ("squashed-twice", EDIT, """
        net = mlp(3)
        train(adam(net), lambda: entropy(nd.«softmax¦log_softmax»(net(X)), Y))  # <- here
    """),
    "sigmoid before the loss": ("squashed-twice", EDIT, """
        net = model(nn.Dense(1, activation="sigmoid"))  # <- here
        binary = gluon.loss.SigmoidBCELoss(«¦from_sigmoid=True»)
        train(adam(net), lambda: binary(net(X), T > 0))
    """),
    "scores for log-probabilities": ("not-normalized", EDIT, """
        net = mlp(3)
        told = gluon.loss.SoftmaxCrossEntropyLoss(from_logits=True)  # <- here
        train(adam(net), lambda: told(net(X)«¦.log_softmax()», Y))
    """),
    "scores for perplexity": ("not-normalized", ADVICE, """
        mx.metric.Perplexity(None).update([Y], [mlp(3)(X)«¦.softmax()»])  # <- here
    """),
    "labels first in a loss": ("loss-misfed", EDIT, """
        net, chosen = mlp(1), gluon.loss.«SigmoidBCELoss¦L1Loss»()
        train(adam(net), lambda: chosen((T > 0).reshape((24, 1)), net(X)))  # <- here
    """),
    "no minus sign": ("loss-misfed", EDIT, """
        net = mlp(3)
        train(adam(net), lambda: «¦-»nd.pick(nd.log_softmax(net(X)), Y).mean())  # <- here
    """),
    "labels last in a metric": ("metric-misfed", ADVICE, """
        out, labels = mlp(1)(X).sigmoid() > 0.5, (T > 0).reshape((24, 1))
        mx.metric.«Accuracy¦MSE»().update([out[:, 0]], [labels])  # <- here
    """),
    "scores for classes": ("metric-misfed", ADVICE, """
        mx.metric.Accuracy().update((T > 0).reshape((24, 1)), mlp(1)(X).sigmoid()«¦ > 0.5»)  # <- here
    """),
    "classes from one": ("index-out-of-range", EDIT, """
        labels = nd.array(np.arange(24) % 3 + «1¦0»)  # <- here
        net = mlp(3)
        train(adam(net), lambda: entropy(net(X), labels))
    """),
    "a vocabulary too small": ("index-out-of-range", EDIT, """
        net = model(nn.Embedding(«20¦24», 4), nn.Dense(3))  # <- here
        tokens = nd.array(np.arange(24))
        train(adam(net), lambda: entropy(net(tokens), Y))
    """),
    "a table of one's own too small": ("index-out-of-range", ADVICE, """
        table = gluon.Parameter("table_weight", shape=(«20¦24», 3))  # <- here
        table.initialize()
        train(gluon.Trainer([table], "adam"), lambda: entropy(table.data().take(nd.arange(24)), Y))
    """),
    "two shuffled copies": ("shuffled-apart", ADVICE, """
        x = «nd.random.shuffle(X)¦X»
        y = «nd.random.shuffle(Y)¦Y»  # <- here
        net = mlp(3)
        train(adam(net), lambda: entropy(net(x[:20]), y[:20]))
    """),
    "ids in float32": ("numbers-merged", EDIT, """
        ids = nd.array(np.arange(24) + «10**9¦10**6»)  # <- here
    """),
    "signed labels": ("target-out-of-range", ADVICE, """
        net, chosen = mlp(1), gluon.loss.«SigmoidBCELoss¦HingeLoss»()
        signs = nd.sign(T)  # <- here
        train(adam(net), lambda: chosen(net(X), signs))
    """),
    "targets beyond a tanh": ("target-out-of-range", EDIT, """
        net = model(nn.Dense(1, activation="tanh"))  # <- here
        targets = T * «10¦0.3»
        train(adam(net), lambda: l2(net(X), targets))
    """),
    "mean and step": ("averaged-twice", EDIT, """
        net = mlp(3)
        trainer = gluon.Trainer(net.collect_params(), «"sgd"¦"adam"», {"learning_rate": 0.1})
        for step in range(3):
            with autograd.record():
                loss = entropy(net(X), Y).mean()
            loss.backward()
            trainer.step(24)  # <- here
    """),
    "bytes in evaluation": ("other-scale", EDIT, """
        net, pixels, others = mlp(3), np.random.rand(24, 5) * 255, np.random.rand(12, 5) * 255
        known = nd.array(pixels / 255)
        unknown = nd.array(others«¦ / 255»)  # <- here
        train(adam(net), lambda: entropy(net(known), Y))
        net(unknown).asnumpy()
    """),
    "two shuffles": ("shuffled-apart", ADVICE, """
        rows, classes = np.random.randn(24, 5), np.arange(24) % 3
        np.random.seed(1)
        np.random.shuffle(rows)
        «¦np.random.seed(1)»
        np.random.shuffle(classes)  # <- here
        net, x, y = mlp(3), nd.array(rows), nd.array(classes)
        train(adam(net), lambda: entropy(net(x), y))
    """),
    "the label among the inputs": ("label-in-input", EDIT, """
        table = np.random.randn(24, 6)
        x = nd.array(table[:, 1:«¦-1»])  # <- here
        y = nd.array(table[:, -1])
        net = mlp(1)
        train(adam(net), lambda: l2(net(x), y))
    """),
    "a split that overlaps": ("evaluated-on-training-rows", EDIT, """
        train_x = X[:16]
        test_x = X[«:8¦16:»]  # <- here
        net = mlp(3)
        train(adam(net), lambda: entropy(net(train_x), Y[:16]))
    """),
    "fractions cast to integers": ("constant-input", ADVICE, """
        rows = np.random.rand(24, 5)«.astype("int32")¦».astype("float32")  # <- here
        net = mlp(3)
        train(adam(net), lambda x, y: entropy(net(x), y), batches(rows, Y))
    """),
    "the loop's batch is not used": ("same-batch", ADVICE, """
        net = mlp(3)
        trainer = adam(net)
        for x, y in gluon.data.DataLoader(gluon.data.ArrayDataset(X, Y), batch_size=4):  # <- here
            with autograd.record():
                loss = «entropy(net(X), Y)¦entropy(net(x), y)»
            loss.backward()
            trainer.step(4)
    """),
    "an iterator is not reset": ("empty-epoch", EDIT, """
        data = mx.io.NDArrayIter(X, Y, 8)
        for epoch in range(2):
            «¦data.reset()»
            for batch in data:  # <- here
                pass
    """),
    "a loader discards all": ("empty-epoch", ADVICE, """
        data = gluon.data.DataLoader(X, batch_size=«32¦16», last_batch="discard")  # <- here
        for batch in data:
            pass
    """),
    "a zip is used up": ("empty-epoch", EDIT, """
        net = mlp(3)
        trainer = adam(net)
        data = «zip([X, X], [Y, Y])¦[(X, Y), (X, Y)]»  # <- here
        for epoch in range(2):
            for x, y in data:
                with autograd.record():
                    loss = entropy(net(x), y)
                loss.backward()
                trainer.step(24)
    """),
    "a metric spans epochs": ("metric-never-reset", EDIT, """
        net = mlp(3)
        metric = mx.metric.Accuracy()  # <- here
        for epoch in range(4):
            «¦metric.reset()»
            for x, y in batches(X, Y):
                metric.update(y, net(x))
            print(metric.get())
    """),
    "a metric spans training and evaluation": ("metric-never-reset", EDIT, """
        net, metric = mlp(3), mx.metric.Accuracy()
        with autograd.record():
            metric.update(Y, net(X))
        «¦metric.reset()»
        for x, y in batches(X, Y):
            metric.update(y, net(x))  # <- here
    """),
    "through NumPy": ("gradient-cut", EDIT, """
        net = mlp(3)
        trainer = adam(net)
        for step in range(5):
            with autograd.record():
                hidden = net[0](X)
                hidden = «nd.array(np.tanh(hidden.asnumpy()))¦nd.tanh(hidden)»  # <- here
                loss = entropy(net[1](hidden), Y)
            loss.backward()
            trainer.step(24, ignore_stale_grad=True)
    """),
    "a penalty as a number": ("gradient-cut", EDIT, """
        net = mlp(3)
        def penalized():
            loss = entropy(net(X), Y)
            penalty = net[0].weight.data().square().sum()«.asscalar()¦»  # <- here
            return loss + penalty
        train(adam(net), penalized)
    """),
    "a rate of zero": ("no-effect", ADVICE, """
        net = mlp(3)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1 «//¦/» 100})  # <- here
        train(trainer, lambda: entropy(net(X), Y))
    """),
    "a schedule in epochs": ("no-effect", ADVICE, """
        net = mlp(3)
        schedule = mx.lr_scheduler.FactorScheduler(«1¦300», 0.1)  # <- here
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "lr_scheduler": schedule})
        train(trainer, lambda: entropy(net(X), Y), epochs=«1030¦20»)
    """),
    "cleared before the step": ("no-effect", EDIT, """
        net = mlp(3)
        trainer = adam(net)
        for step in range(3):
            with autograd.record():
                loss = entropy(net(X), Y)
            loss.backward()
            «¦trainer.step(24)»
            net.collect_params().zero_grad()  # <- here
            «trainer.step(24)¦»
    """),
    "an update that renames": ("no-effect", EDIT, """
        params = [nd.ones(5)]
        params[0].attach_grad()
        for step in range(5):
            with autograd.record():
                loss = l2(nd.dot(X, params[0]), T)
            loss.backward()
            for param in params:
                param«¦[:]» = param - 0.01 * param.grad  # <- here
    """),
    "two passes for one step": ("gradients-overwritten", EDIT, """
        net = mlp(3)
        trainer = adam(net)
        for step in range(4):
            with autograd.record():
                first, second = entropy(net(X), Y), entropy(net(-X), Y)
            first.backward()
            «¦net[0].weight.grad().norm().asscalar()»
            second.backward()  # <- here
            trainer.step(24)
    """),
    "added and never cleared": ("gradients-pile-up", EDIT, """
        net = mlp(3)
        net.collect_params().setattr("grad_req", "add")
        trainer = gluon.Trainer(net.collect_params(), "adam")
        for step in range(4):
            with autograd.record():
                loss = entropy(net(X), Y)
            loss.backward()
            trainer.step(24)  # <- here
            «¦net.collect_params().zero_grad()»
    """),
    "a trainer for each epoch": ("optimizer-recreated", EDIT, """
        net = mlp(3)
        for epoch in range(3):
            trainer = gluon.Trainer(net.collect_params(), «"adam"¦"sgd"»)  # <- here
            train(trainer, lambda: entropy(net(X), Y))
    """),
    "a constant initializer": ("identical-units", EDIT, """
        net = nn.Sequential()
        net.add(nn.Dense(7, activation="tanh"), nn.Dense(3))
        «¦net[0].initialize()»
        net«¦[1]».initialize(mx.init.Constant(0.1))  # <- here
        train(adam(net), lambda: entropy(net(X), Y))
    """),
    "initialized after loading": ("loaded-then-lost", EDIT, """
        net = mlp(3)
        net(X)
        net.save_parameters("net.params")
        net.load_parameters("net.params")
        net«¦[1]».initialize(force_reinit=True)  # <- here
    """),
    "other names in the file": ("nothing-loaded", ADVICE, """
        net = mlp(3)
        net(X)
        net«[0]¦».save_parameters("net.params")
        net.load_parameters("net.params", allow_missing=True, ignore_extra=True)  # <- here
    """),
    "the best weights are not copied": ("snapshot-not-copied", EDIT, """
        net = mlp(3)
        net(X)
        best = [param.data()«¦.copy()» for param in net.collect_params().values()]  # <- here
        train(adam(net), lambda: entropy(net(X), Y))
    """),
    "evaluation while recording": ("evaluated-in-train-mode", EDIT, """
        net = mlp(3, nn.Dropout(0.5))
        train(adam(net), lambda: entropy(net(X), Y))
        with autograd.«record¦train_mode»():  # <- here
            scores = net(X[:12])
        scores.asnumpy()
    """),
    "one function for training and evaluation": ("evaluated-in-train-mode", ADVICE, """
        net = mlp(3, nn.Dropout(0.5))
        trainer = adam(net)
        def run(x, y, learns):
            with autograd.record(«¦learns»):  # <- here
                loss = entropy(net(x), y)
            if learns:
                loss.backward()
                trainer.step(24)
            return loss.mean().asscalar()
        run(X, Y, True), run(X, Y, True), run(X[:12], Y[:12], False)
    """),
    "training in predict mode": ("trained-in-predict-mode", EDIT, """
        net = mlp(3, nn.«BatchNorm¦LayerNorm»())
        trainer = adam(net)
        for step in range(3):
            with autograd.record(train_mode=False):  # <- here
                loss = entropy(net(X), Y)
            loss.backward()
            trainer.step(24)
    """),
    "the logarithm of zero": ("first-nan", EDIT, """
        net = mlp(3)
        train(adam(net), lambda: -nd.log(nd.relu(net(X))«¦ + 1e-6»))  # <- here
    """),
    "steps too large": ("diverged", ADVICE, """
        net = model(nn.Dense(1))
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": «0.2¦0.01»})  # <- here
        train(trainer, lambda: l2(net(X), T), epochs=12)
    """),
    "a loss with no floor": ("diverged", EDIT, """
        net = model(nn.Dense(1))
        trainer = adam(net, 1)
        for step in range(30):
            with autograd.record():
                loss = «0 - ¦»l2(net(X), T)  # <- here
            loss.backward()
            trainer.step(24)
    """),
    "steps uphill": ("diverged", EDIT, """
        w, rate = nd.ones(5), 0.001
        w.attach_grad()
        for step in range(12):
            with autograd.record():
                loss = l2(nd.dot(X, w), T)
            loss.backward()
            w[:] = w «+¦-» rate * w.grad  # <- here
    """),
    "hybridized": ("squashed-twice", EDIT, """
        class Net(nn.HybridBlock):
            def __init__(self):
                super().__init__()
                self.out = nn.Dense(3)
            def hybrid_forward(self, F, x):
                return F.«softmax¦log_softmax»(self.out(x))  # <- here
        net = model(Net())
        net.hybridize()
        train(adam(net), lambda: entropy(net(X), Y))
    """),
    "Module: a softmax before the output": ("squashed-twice", EDIT, """
        scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3)
        scores = mx.sym.«softmax¦log_softmax»(scores)  # <- here
        module = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax"))
        module.fit(mx.io.NDArrayIter(X, Y, 8), num_epoch=2)
    """),
    "Module: training in predict mode": ("trained-in-predict-mode", EDIT, """
        hidden = mx.sym.Dropout(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), p=0.5)
        module, data = mx.mod.Module(mx.sym.SoftmaxOutput(hidden, name="softmax")), mx.io.NDArrayIter(X, Y, 8)
        module.bind(data.provide_data, data.provide_label)
        module.init_params()
        module.init_optimizer()
        for batch in data:
            module.forward(batch, is_train=«False¦True»)  # <- here
            module.backward()
            module.update()
    """),
}  # fmt: skip

NUMPY = {
    "mx.np: column against row": ("accidental-broadcast", EDIT, """
        net, x, t = mlp(1), X.as_np_ndarray(), T.as_np_ndarray()
        net.hybridize()
        train(adam(net), lambda: (net(x)«¦[:, 0]» - t) ** 2)  # <- here
    """),
    "mx.np: softmax before the loss": ("squashed-twice", EDIT, """
        net, x, y = mlp(3), X.as_np_ndarray(), Y.as_np_ndarray()
        train(adam(net), lambda: entropy(mx.npx.«softmax¦log_softmax»(net(x)), y))  # <- here
    """),
    "mx.np: reshape for a transpose": ("reshape-scrambles", EDIT, """
        net, steps, y = mlp(3), mx.np.random.normal(size=(24, 4, 6)), Y.as_np_ndarray()
        train(adam(net), lambda: entropy(net(steps.«reshape(24, 6, 4)¦transpose(0, 2, 1)»), y))  # <- here
    """),
}  # fmt: skip

MISTAKES = CLASSIC | NUMPY


def assert_quiet(outcome):
    assert outcome.error is None
    assert [each.title for each in outcome.loud] == []


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_found_on_its_line(run_source, name):
    code, has_edit, body = MISTAKES[name]
    source, mxnet = script(CHOICE.sub(r"\1", body)), "2.0" if name in NUMPY else "1.9"
    outcome = run_source(source, mxnet)
    fix = outcome.only(code).fixes[0]
    assert fix.text
    assert set(warnings_on_the_way(outcome.run)) <= {code}
    if has_edit:
        assert fix.edits
        assert_quiet(run_source(edited(source, fix), mxnet))


@pytest.mark.parametrize("name", MISTAKES)
def test_its_control_is_left_alone(run_source, name):
    source = script(CHOICE.sub(r"\2", MISTAKES[name][2]))
    assert_quiet(run_source(source, "2.0" if name in NUMPY else "1.9"))
