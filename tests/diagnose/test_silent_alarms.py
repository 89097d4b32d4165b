"""Programs that are right, and that come close to what a detector looks for."""

import pytest

from .silent_scripts import script, warnings_on_the_way

RIGHT = {
    "cross-validation that initializes one net again": """
        net = mlp(3)
        for fold in range(3):
            net.initialize(force_reinit=True)
            train(adam(net), lambda: entropy(net(X), Y))
    """,
    "a sweep from one checkpoint": """
        net = mlp(3)
        net(X)
        net.save_parameters("start.params")
        for seed in range(3):
            net.load_parameters("start.params")
            train(adam(net), lambda: entropy(net(X), Y))
    """,
    "a sweep with new nets": """
        for seed in range(3):
            net = mlp(3)
            train(adam(net), lambda: entropy(net(X), Y))
    """,
    "a sweep with new modules": """
        out = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
        for seed in range(3):
            mx.mod.Module(out).fit(mx.io.NDArrayIter(X, Y, 8), num_epoch=2, optimizer="adam")
    """,
    "federated averaging": """
        server, client = mlp(3), mlp(3)
        server(X), client(X)
        for round in range(4):
            for ours, theirs in zip(client.collect_params().values(), server.collect_params().values()):
                ours.set_data(theirs.data())
            train(adam(client), lambda: entropy(client(X), Y))
    """,
    "stages, each with its own weight decay": """
        net = mlp(3)
        for decay in (0.1, 0.01, 0.001):
            trainer = gluon.Trainer(net.collect_params(), "adam", {"wd": decay})
            train(trainer, lambda: entropy(net(X), Y))
    """,
    "warm-up from 0 by the epoch": """
        net = mlp(3)
        trainer = adam(net)
        for epoch in range(2):
            trainer.set_learning_rate(0.01 * epoch)
            train(trainer, lambda: entropy(net(X), Y), epochs=40)
    """,
    "cosine with restarts": """
        net = mlp(3)
        trainer = adam(net)
        for step in range(130):
            trainer.set_learning_rate(0.005 * (1 + math.cos(math.pi * (step % 64) / 64)))
            train(trainer, lambda: entropy(net(X), Y), epochs=1)
    """,
    "warm-up and cosine": """
        net = mlp(3)
        schedule = mx.lr_scheduler.CosineScheduler(32, base_lr=0.1, warmup_steps=5)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"lr_scheduler": schedule})
        train(trainer, lambda: entropy(net(X), Y), epochs=33)
    """,
    "a running figure over several devices": """
        devices = [mx.cpu(0), mx.cpu(1)]
        net = nn.Dense(3)
        net.initialize(ctx=devices)
        trainer, metric = adam(net), mx.metric.Accuracy()
        for epoch in range(2):
            metric.reset()
            for step in range(4):
                for x, y in zip(*(gluon.utils.split_and_load(each, devices) for each in (X, Y))):
                    with autograd.record():
                        out = net(x)
                        loss = entropy(out, y)
                    loss.backward()
                    metric.update(y, out)
                trainer.step(24)
                print(metric.get())
    """,
    "accumulation and clipping": """
        net = mlp(3, nn.Dropout(0.2))
        net.collect_params().setattr("grad_req", "add")
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
        for epoch in range(5):
            for x, y in batches(X, Y):
                with autograd.record():
                    loss = entropy(net(x), y).mean()
                loss.backward()
                loss.asscalar()
            gluon.utils.clip_global_norm([p.grad() for p in net.collect_params().values()], 1)
            trainer.step(3)
            net.collect_params().zero_grad()
    """,
    "sequences of many lengths": """
        net = model(nn.Embedding(9, 4), nn.Dropout(0.2), nn.Dense(3, flatten=False))
        trainer = adam(net)
        for length in [*range(2, 14), 13, 13, 13]:
            tokens = nd.array(np.random.randint(9, size=(24, length)))
            with autograd.record():
                loss = entropy(net(tokens).mean(axis=1), Y)
            loss.backward()
            trainer.step(24)
            loss.asnumpy()
    """,
    "policy gradients over episodes": """
        policy = mlp(3, nn.Dropout(0.2))
        policy(X)
        policy.save_parameters("policy.params")
        policy.load_parameters("policy.params")
        trainer = adam(policy)
        for episode in range(4):
            terms = []
            with autograd.record():
                for step in range(4 + episode):
                    chances = nd.softmax(policy(nd.array(np.random.randn(1, 5))))
                    action = int(np.argmax(chances.asnumpy()[0] + np.random.rand(3)))
                    terms.append(-nd.log(chances[0, action]) * (action - 1))
                loss = nd.add_n(*terms)
            loss.backward()
            trainer.step(1)
    """,
    "Q-learning that acts in the recording and has a target network": """
        online, target = mlp(3), mlp(3)
        def error(x, action, reward):
            with autograd.pause():
                best = nd.pick(target(x), online(x).argmax(axis=1))
            return l2(nd.pick(online(x), action), reward + 0.9 * best)
        train(adam(online), error, batches(X, Y, T))
    """,
    "a WGAN": """
        generator, critic = mlp(5, nn.BatchNorm()), mlp(1, nn.Dropout(0.2))
        for_generator, for_critic = adam(generator), adam(critic)
        for step in range(5):
            for _ in range(2):
                with autograd.record():
                    fake = generator(nd.random.normal(shape=(24, 2)))
                    real_score = critic(X)
                    loss = critic(fake.detach()).mean() - real_score.mean()
                loss.backward()
                for_critic.step(1)
                real_score.mean().asscalar(), fake.asnumpy()
            train(for_generator, lambda: -critic(generator(nd.random.normal(shape=(24, 2)))).mean(), epochs=1)
    """,
    "a score that starts near zero and drifts": """
        net = model(nn.Dense(1))
        trainer = adam(net)
        for step in range(30):
            train(trainer, lambda: (net(X) ** 2).mean() / 100 + step, epochs=1)
    """,
    "distillation, with the teacher's accuracy": """
        teacher, student = mlp(3, nn.Dropout(0.2)), mlp(3)
        train(adam(teacher), lambda: entropy(teacher(X), Y))
        divergence = gluon.loss.KLDivLoss()
        def imitate(x, y):
            with autograd.pause():
                soft = nd.softmax(teacher(x) / 2)
            (soft.argmax(axis=1) == y).mean().asscalar()
            return divergence(nd.log_softmax(student(x) / 2), soft) + entropy(student(x), y)
        train(adam(student), imitate, batches(X, Y))
    """,
    "cosine and triplet losses against fixed vectors": """
        net = mlp(5)
        cosine, triplet = gluon.loss.CosineEmbeddingLoss(), gluon.loss.TripletLoss()
        train(adam(net), lambda: cosine(net(X), X, nd.ones(24)).mean() + triplet(X, net(X), net(-X)).mean())
    """,
    "a contrastive loss with more keys than queries": """
        net = mlp(4)
        def contrast(x, y):
            scores = nd.dot(net(x), net(X), transpose_b=True)
            same = y.reshape((-1, 1)) == Y.reshape((1, -1))
            return -(nd.log_softmax(scores, axis=1) * same).mean()
        train(adam(net), contrast, batches(X, Y))
    """,
    "pairwise distances": """
        net = mlp(4)
        def spread(x, y):
            z = net(x)
            norms = nd.sum(z * z, axis=1, keepdims=True)
            distances = norms + norms.reshape((-1,)) - 2 * nd.dot(z, z.T)
            return (distances * (y.expand_dims(1) == y)).mean()
        train(adam(net), spread, batches(X, Y))
    """,
    "a batch as long as a weight is wide": """
        gate, scale = mlp(1), gluon.Parameter("scale", shape=(8,))
        scale.initialize()
        trainer = gluon.Trainer([*gate.collect_params().values(), scale], "adam")
        train(trainer, lambda x, y: entropy(gate(x) * scale.data(), y), batches(X, Y))
    """,
    "attention with heads over padded sequences": """
        embed, out = model(nn.Embedding(9, 6), nn.Dense(6, flatten=False)), model(nn.Dense(9, flatten=False))
        tokens = nd.array(np.random.randint(9, size=(24, 3)))
        labels = nd.concat(tokens[:, 1:], -nd.ones((24, 1)), dim=1)
        def attend(x, y):
            heads = embed(x).reshape((8, 3, 2, 3)).transpose((0, 2, 1, 3)).reshape((16, 3, 3))
            mixed = nd.batch_dot(nd.softmax(nd.batch_dot(heads, heads, transpose_b=True)), heads)
            joined = mixed.reshape((8, 2, 3, 3)).transpose((0, 2, 1, 3)).reshape((8, 3, 6))
            return entropy(out(joined), y, (y >= 0).expand_dims(2))
        trainer = gluon.Trainer([*embed.collect_params().values(), *out.collect_params().values()], "adam")
        train(trainer, attend, batches(tokens, labels))
    """,
    "pairs of samples that are folded into the batch": """
        net = mlp(3)
        pairs = nd.array(np.random.randn(24, 2, 8))
        train(adam(net), lambda x, y: entropy(net(x.reshape((16, 8))).reshape((8, 6)), y), batches(pairs, Y))
    """,
    "two halves of each sample that are folded into the batch": """
        net = mlp(3)
        wide = nd.array(np.random.randn(24, 16))
        train(adam(net), lambda x, y: entropy(net(x.reshape((-1, 8))).reshape((8, 6)), y), batches(wide, Y))
    """,
    "a VAE that is sampled on a grid": """
        encoder, decoder = mlp(4), mlp(5)
        binary = gluon.loss.SigmoidBCELoss(from_sigmoid=True)
        def bound(x):
            mean, log_variance = encoder(x).split(2, axis=1)
            z = mean + nd.exp(log_variance / 2) * nd.random.normal(shape=mean.shape)
            spread = (mean**2 + log_variance.exp() - 1 - log_variance).sum(axis=1)
            return binary(nd.sigmoid(decoder(z)), x) + spread / 2
        params = [*encoder.collect_params().values(), *decoder.collect_params().values()]
        train(gluon.Trainer(params, "adam"), bound, [(X > 0,)])
        decoder(nd.array(np.linspace(-30, 30, 20).reshape(10, 2))).asnumpy()
    """,
    "a targeted attack by projected descent": """
        net = mlp(3, nn.BatchNorm())
        train(adam(net), lambda: entropy(net(X), Y))
        x = X.copy()
        for step in range(6):
            x.attach_grad()
            with autograd.record(train_mode=False):
                loss = entropy(net(x), 2 - Y)
            loss.backward()
            x = x - 0.01 * x.grad.sign()
    """,
    "an attack that learns its perturbation": """
        net = mlp(3)
        noise = gluon.Parameter("noise", shape=(24, 5))
        noise.initialize()
        net.collect_params().setattr("grad_req", "null")
        train(gluon.Trainer([noise], "adam"), lambda: nd.pick(nd.log_softmax(net(X + noise.data())), Y))
    """,
    "an input that climbs an activation": """
        net = mlp(3, nn.BatchNorm())
        net.collect_params().setattr("grad_req", "null")
        image, rate = X.copy(), 0.5
        image.attach_grad()
        for step in range(12):
            with autograd.record(train_mode=False):
                loss = net(image)[:, 0].sum()
            loss.backward()
            image[:] += rate * image.grad
    """,
    "an input that descends without bound": """
        net = model(nn.Dense(3))
        image = gluon.Parameter("image", shape=(1, 5))
        image.initialize()
        net.collect_params().setattr("grad_req", "null")
        trainer = gluon.Trainer([image], "adam", {"learning_rate": 100})
        train(trainer, lambda: -net(image.data()).sum(), epochs=30)
    """,
    "a likelihood that is climbed by hand": """
        w, rate = nd.zeros(5), 0.001
        w.attach_grad()
        for step in range(12):
            with autograd.record():
                log_likelihood = -((nd.dot(X, w) - T) ** 2).sum()
            log_likelihood.backward()
            w[:] = w + rate * w.grad
    """,
    "the best weights are written to a file at once": """
        net = mlp(3)
        train(adam(net), lambda: entropy(net(X), Y))
        best = {name: param.data() for name, param in net.collect_params().items()}
        nd.save("best.params", best)
    """,
    "fine-tuning a new head": """
        trunk, head = mlp(4, nn.BatchNorm()), mlp(3)
        trunk(X)
        trunk.save_parameters("trunk.params")
        trunk.load_parameters("trunk.params")
        def tune(x, y):
            with autograd.predict_mode():
                features = trunk(x)
            return entropy(head(features.detach()), y)
        train(adam(head), tune, batches(X, Y))
    """,
    "a critic in predict mode, trained by hand": """
        actor, critic = mlp(5), mlp(1, nn.Dropout(0.2))
        for step in range(5):
            with autograd.record():
                action = actor(X)
                with autograd.predict_mode():
                    loss = -critic(action).mean()
            loss.backward()
            for param in actor.collect_params().values():
                param.data()[:] -= 0.1 * param.grad()
    """,
    "a survival loss, which ranks the samples of a batch": """
        net = mlp(1)
        train(adam(net), lambda x, t: -(nd.log_softmax(net(x), axis=0)[:, 0] * (t > 0)).sum(), batches(X, T))
    """,
    "weights for the samples of a batch, from the loss": """
        net = mlp(3)
        def robust(x, y):
            losses = entropy(net(x), y)
            return (nd.softmax(losses.detach(), axis=0) * losses).sum()
        train(adam(net), robust, batches(X, Y))
    """,
    "a time-major decoder with attention over the steps": """
        net = model(nn.Embedding(9, 4), gluon.rnn.GRU(6))
        score, out = model(nn.Dense(1, flatten=False)), mlp(3)
        tokens = nd.array(np.random.randint(9, size=(24, 4)))
        def attend(x, y):
            states = net(x.T)
            return entropy(out((nd.softmax(score(states), axis=0) * states).sum(axis=0)), y)
        params = [p for block in (net, score, out) for p in block.collect_params().values()]
        train(gluon.Trainer(params, "adam"), attend, batches(tokens, Y))
    """,
    "a straight-through quantizer": """
        encoder, decoder = mlp(4), mlp(5)
        def rebuild():
            z = encoder(X)
            return l2(decoder(z + (z.round() - z).detach()), X)
        params = [*encoder.collect_params().values(), *decoder.collect_params().values()]
        train(gluon.Trainer(params, "adam"), rebuild)
    """,
    "folds that each load their best weights, and start afresh": """
        net = mlp(3)
        for fold in range(3):
            net.initialize(mx.init.Xavier(), force_reinit=True)
            train(adam(net), lambda: entropy(net(X), Y))
            for _ in range(3):
                net(X).asnumpy()
            net.save_parameters("best.params")
            net.load_parameters("best.params")
            net(X).asnumpy()
        net.initialize(mx.init.Normal(), force_reinit=True)
    """,
    "passes that only warm up": """
        net = mlp(3)
        for _ in range(4):
            with autograd.record():
                out = net(X)
            out.backward()
        train(adam(net), lambda: entropy(net(X), Y))
    """,
    "a step that is skipped while the loss is low": """
        net = mlp(3)
        trainer = adam(net)
        for step in range(9):
            with autograd.record():
                loss = entropy(net(X), Y) * (step % 3)
            loss.backward()
            if loss.mean().asscalar() > 1.5:
                trainer.step(24)
    """,
    "as many parts as each has samples": """
        net, parts = mlp(3), 4
        net.collect_params().setattr("grad_req", "add")
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
        for step in range(3):
            for at in range(0, 16, 4):
                with autograd.record():
                    loss = entropy(net(X[at : at + 4]), Y[at : at + 4]).mean()
                loss.backward()
            trainer.step(parts)
            net.collect_params().zero_grad()
    """,
    "a branch that starts at zero, while the rate warms up": """
        net = mlp(3, nn.Dense(7, weight_initializer="zeros"))
        trainer = adam(net)
        for epoch in range(2):
            trainer.set_learning_rate(0.01 * epoch)
            train(trainer, lambda: entropy(net(X), Y), epochs=6)
    """,
    "an averaging layer with no rate of its own": """
        net = mlp(3, nn.Dense(2, weight_initializer="ones"))
        net[1].weight.lr_mult = 0
        train(adam(net), lambda: entropy(net(X), Y))
    """,
    "a softmax along both axes, for matching": """
        net = mlp(3)
        def match():
            scores = net(X)
            return -nd.pick(nd.log_softmax(scores, axis=1) + nd.log_softmax(scores, axis=0), Y)
        train(adam(net), match)
    """,
    "acting on single states, and learning from a replay": """
        net, replay, state = mlp(2), [], np.random.randn(4) / 20
        trainer = adam(net)
        for step in range(24):
            action = int(net(nd.array(state[None])).argmax(axis=1).asscalar())
            following = state * 1.2 + action / 10
            replay.append((state, action, 1 / (1 + abs(following).sum())))
            state = following
            if step > 15:
                chosen = [replay[i] for i in np.random.choice(len(replay), 8)]
                states, actions, rewards = (nd.array(np.array(each)) for each in zip(*chosen))
                train(trainer, lambda: l2(nd.pick(net(states), actions), rewards), epochs=1)
    """,
    "a teacher that is an average, with pseudo-labels": """
        student, teacher = mlp(3, nn.Dropout(0.2)), mlp(3, nn.Dropout(0.2))
        trainer = adam(student)
        for step in range(5):
            with autograd.record():
                guessed = nd.array(student(-X).asnumpy().argmax(axis=1))
                loss = entropy(student(X), guessed) + l2(student(X), teacher(X).detach())
            loss.backward()
            trainer.step(24)
            for mean, param in zip(teacher.collect_params().values(), student.collect_params().values()):
                mean.set_data(0.9 * mean.data() + 0.1 * param.data())
    """,
    "style transfer": """
        net = model(nn.Conv2D(4, 3, activation="relu"), nn.BatchNorm())
        def gram(image):
            features = net(image).reshape((4, -1))
            return nd.dot(features, features.T)
        for picture in range(3):
            style = gram(nd.random.uniform(shape=(1, 3, 4, 4)))
            image = gluon.Parameter("image", shape=(1, 3, 4, 4))
            image.initialize()
            train(gluon.Trainer([image], "adam"), lambda: l2(gram(image.data()), style))
    """,
    "a language model on time-major chunks": """
        embed, rnn, out = model(nn.Embedding(9, 4)), gluon.rnn.GRU(6), model(nn.Dense(9, flatten=False))
        rnn.initialize()
        text = nd.array(np.random.randint(9, size=(25, 3)))
        params = [p for block in (embed, rnn, out) for p in block.collect_params().values()]
        trainer, state = gluon.Trainer(params, "adam"), rnn.begin_state(3)
        for x, y in batches(text[:-1], text[1:]):
            with autograd.record():
                states, state = rnn(embed(x), [each.detach() for each in state])
                loss = entropy(out(states).reshape((-1, 9)), y.reshape((-1,)))
            loss.backward()
            trainer.step(24)
    """,
    "a baseline that is read and subtracted": """
        net = mlp(3)
        def centred():
            losses = entropy(net(X), Y)
            baseline = losses.mean().asscalar()
            return ((losses - baseline) ** 2).mean() + losses.mean()
        train(adam(net), centred)
    """,
}


@pytest.mark.parametrize("is_hybridized", [False, True])
@pytest.mark.parametrize("name", RIGHT)
def test_no_warning_at_any_time(run_source, name, is_hybridized):
    source = script(RIGHT[name]).replace(
        "    return net\n", f"    net.hybridize({is_hybridized})\n    return net\n"
    )
    outcome = run_source(source)
    assert outcome.error is None
    assert [each.title for each in outcome.loud] == []
    assert warnings_on_the_way(outcome.run) == {}
