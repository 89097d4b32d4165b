"""Twelve further jobs of the kinds in `cpu_jobs.py`, model-written without sight of this runtime."""

import mxnet as mx
import numpy as np
from job_driver import run_named_job
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn, rnn
from mxnet.gluon.data.vision import transforms
from mxnet.gluon.model_zoo import vision

RANDOM = np.random.RandomState(7)


class ByShape(mx.init.Initializer):
    """Uniform weights that depend on the shape alone, not on names, order or MXNet's generator."""

    def __init__(self, gain=1.0):
        super().__init__(gain=gain)
        self.gain = gain

    def _init_weight(self, name, array):
        bound = self.gain * np.sqrt(3.0 / np.prod(array.shape[1:]))
        array[:] = np.random.RandomState(list(array.shape)).uniform(-bound, bound, array.shape)


def words(vocab, *shape):
    """Word ids with a long tail; 0 is kept for padding."""
    return 1 + (RANDOM.zipf(1.3, shape) - 1) % (vocab - 1)


def picture(height, width):
    """A colourful uint8 HWC image: waves and some grain."""
    rows, cols = np.arange(height)[:, None, None], np.arange(width)[None, :, None]
    waves = np.sin(rows * RANDOM.uniform(0.02, 0.3, 3)) * np.cos(cols * RANDOM.uniform(0.02, 0.3, 3))
    return (110 + 100 * waves + RANDOM.randint(0, 40, (height, width, 1))).astype("uint8")


# Hybridized unrolled cells: learn to reverse a sequence, with attention and teacher forcing.


class Reverser(gluon.HybridBlock):
    def __init__(self, vocab, hidden, length, **kwargs):
        super().__init__(**kwargs)
        self.length = length
        with self.name_scope():
            self.embed = nn.Embedding(vocab, 24)
            self.encoder = rnn.GRUCell(hidden)
            self.decoder = rnn.GRUCell(hidden)
            self.query = nn.Dense(hidden, use_bias=False)
            self.out = nn.Dense(vocab, flatten=False)

    def hybrid_forward(self, F, source, target, state):
        memory, states = self.encoder.unroll(
            self.length, self.embed(source), [state], layout="NTC", merge_outputs=True
        )
        outputs = []
        for word in F.split(self.embed(target), num_outputs=self.length, axis=1, squeeze_axis=True):
            weights = F.softmax(F.batch_dot(memory, self.query(states[0]).expand_dims(2)), axis=1)
            context = F.sum(F.broadcast_mul(weights, memory), axis=1)
            output, states = self.decoder(F.concat(word, context, dim=1), states)
            outputs.append(output)
        return self.out(F.stack(*outputs, axis=1))


def seq2seq_unrolled(steps=90):
    vocab, hidden, length, batch = 50, 72, 18, 24
    net = Reverser(vocab, hidden, length)
    net.initialize(ByShape())
    net.hybridize(static_alloc=True)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 5e-4, "clip_gradient": 5})
    criterion, losses = gluon.loss.SoftmaxCELoss(), []
    for _ in range(steps):
        source = words(vocab, batch, length)
        target = source[:, ::-1].copy()
        shifted = np.pad(target[:, :-1], ((0, 0), (1, 0)), "constant")
        with autograd.record():
            loss = criterion(
                net(nd.array(source), nd.array(shifted), nd.zeros((batch, hidden))), nd.array(target)
            )
        loss.backward()
        trainer.step(batch)
        losses.append(loss.mean().asscalar())
    return float(np.mean(losses))


# Eager recurrence, built-in cells: a character model with truncated backpropagation and clipping.


class CharModel(gluon.Block):
    def __init__(self, vocab):
        super().__init__()
        self.vocab = vocab
        self.lower, self.upper, self.out = (
            rnn.GRUCell(96),
            rnn.RNNCell(64, activation="tanh"),
            nn.Dense(vocab),
        )

    def forward(self, chars, states):
        low, up, outputs = states[:1], states[1:], []
        for x in nd.one_hot(chars, self.vocab):
            h, low = self.lower(x, low)
            h, up = self.upper(h, up)
            outputs.append(h)
        return self.out(nd.concat(*outputs, dim=0)), low + up


def char_model_eager(chunks=60):
    vocab, bptt, batch = 70, 30, 20
    text = nd.array(words(vocab, chunks * bptt + 1, batch))
    net = CharModel(vocab)
    net.initialize(ByShape())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.5})
    criterion, total = gluon.loss.SoftmaxCrossEntropyLoss(), 0.0
    states = net.lower.begin_state(batch) + net.upper.begin_state(batch)
    for i in range(0, chunks * bptt, bptt):
        states = [state.detach() for state in states]
        with autograd.record():
            logits, states = net(text[i : i + bptt], states)
            loss = criterion(logits, text[i + 1 : i + bptt + 1].reshape(-1)).mean()
        loss.backward()
        gluon.utils.clip_global_norm([p.grad() for p in net.collect_params().values()], 0.5)
        trainer.step(1)
        total += loss.asscalar()
    return float(np.exp(total / chunks))


# Eager recurrence, hand-written cell: a peephole LSTM with coupled gates on bare arrays, and
# hand-written SGD.


def peephole_from_scratch(steps=50):
    inputs, hidden, length, batch = 6, 56, 40, 28

    def gate():
        return [
            nd.array(RANDOM.normal(0, 0.1, shape))
            for shape in ((inputs, hidden), (hidden, hidden), (hidden,))
        ]

    (Wf, Uf, bf), (Wc, Uc, bc), (Wo, Uo, bo) = gate(), gate(), gate()
    pf, po, Wy = (nd.array(RANDOM.normal(0, 0.1, shape)) for shape in (hidden, hidden, (hidden, inputs)))
    params = [Wf, Uf, bf, Wc, Uc, bc, Wo, Uo, bo, pf, po, Wy]
    for p in params:
        p.attach_grad()

    def cell(x, h, c):
        f = nd.sigmoid(nd.dot(x, Wf) + nd.dot(h, Uf) + pf * c + bf)
        c = f * c + (1 - f) * nd.tanh(nd.dot(x, Wc) + nd.dot(h, Uc) + bc)
        o = nd.sigmoid(nd.dot(x, Wo) + nd.dot(h, Uo) + po * c + bo)
        return o * nd.tanh(c), c

    total = 0.0
    for _ in range(steps):
        phase = np.arange(length + 1)[:, None, None] * RANDOM.uniform(0.1, 0.5, (batch, inputs))
        series = nd.array(np.sin(phase + RANDOM.uniform(0, 6, (batch, inputs))))
        h, c, loss = nd.zeros((batch, hidden)), nd.zeros((batch, hidden)), 0
        with autograd.record():
            for t in range(length):
                h, c = cell(series[t], h, c)
                loss = loss + ((nd.dot(h, Wy) - series[t + 1]) ** 2).mean()
            loss = loss / length
        loss.backward()
        for p in params:
            p[:] = p - 0.5 * p.grad
        total += float(loss.asscalar())
    return total


# Many lengths: a fused bidirectional LSTM over sorted buckets, with a masked loss.


def padded(sentences):
    out = np.zeros((len(sentences), max(len(s) for s in sentences)), "float32")
    for row, sentence in zip(out, sentences):
        row[: len(sentence)] = sentence
    return nd.array(out)


def bucketed_bilstm(count=2400):
    vocab, tags = 1500, 11
    corpus = sorted((words(vocab, int(n)) for n in np.clip(RANDOM.gamma(4, 6, count), 3, 70)), key=len)
    buckets = [corpus[i : i + 24] for i in range(0, count, 24)]
    net = nn.HybridSequential()
    net.add(
        nn.Embedding(vocab, 48),
        rnn.LSTM(56, num_layers=2, bidirectional=True, layout="NTC"),
        nn.Dense(tags, flatten=False),
    )
    net.initialize(ByShape())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 5e-4})
    criterion, total, seen = gluon.loss.SoftmaxCrossEntropyLoss(), 0.0, 0
    for _ in range(2):
        for index in RANDOM.permutation(len(buckets)):
            bucket = buckets[index]
            x, y, lengths = (
                padded(bucket),
                padded([s % tags for s in bucket]),
                nd.array([len(s) for s in bucket]),
            )
            mask = nd.SequenceMask(nd.ones_like(x), lengths, use_sequence_length=True, axis=1)
            with autograd.record():
                loss = criterion(net(x), y, mask.expand_dims(-1))
            loss.backward()
            trainer.step(len(bucket))
            total += float(loss.sum().asscalar())
            seen += len(bucket)
    return total / seen


# Many lengths: a convolutional review classifier, each batch padded to its longest review.


class ReviewNet(gluon.HybridBlock):
    def __init__(self, vocab):
        super().__init__()
        self.embed, self.branches = nn.Embedding(vocab, 40), nn.HybridSequential()
        for width in (2, 3, 5):
            self.branches.add(nn.Conv1D(36, width, activation="relu"))
        self.pool, self.out = nn.GlobalMaxPool1D(), nn.Dense(1)

    def hybrid_forward(self, F, x):
        x = self.embed(x).transpose((0, 2, 1))
        return self.out(F.concat(*[self.pool(conv(x)).flatten() for conv in self.branches], dim=1))


def text_cnn_lengths(steps=220):
    net = ReviewNet(3000)
    net.initialize(ByShape())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.02, "momentum": 0.9, "wd": 1e-4})
    criterion, total = gluon.loss.SigmoidBinaryCrossEntropyLoss(), nd.zeros(1)
    for _ in range(steps):
        reviews = [words(3000, int(n)) for n in np.clip(RANDOM.lognormal(3.5, 0.6, 20), 6, 200)]
        labels = nd.array([float(12 in review) for review in reviews])
        with autograd.record():
            loss = criterion(net(padded(reviews)), labels)
        loss.backward()
        trainer.step(len(reviews))
        total += loss.mean()
    return float(total.asscalar())


# Decoding step by step: beam search, with an encoded source of any length and states reordered at each step.


class DecoderStep(gluon.HybridBlock):
    def __init__(self, vocab, hidden):
        super().__init__()
        self.embed, self.cell = nn.Embedding(vocab, 64), rnn.LSTMCell(hidden)
        self.mix, self.out = nn.Dense(hidden, activation="tanh"), nn.Dense(vocab)

    def hybrid_forward(self, F, word, h, c, memory):
        output, (h, c) = self.cell(self.embed(word), [h, c])
        context = F.dot(F.softmax(F.dot(output, memory, transpose_b=True)), memory)
        return F.log_softmax(self.out(self.mix(F.concat(output, context, dim=1)))), h, c


def beam_search(sentences=150):
    vocab, hidden, beam = 900, 128, 5
    encoder, step = nn.Sequential(), DecoderStep(vocab, hidden)
    encoder.add(nn.Embedding(vocab, 48), rnn.GRU(hidden))
    encoder.initialize(ByShape(2))
    step.initialize(ByShape(2))
    step.hybridize()
    total = 0.0
    for length in RANDOM.randint(6, 28, sentences):
        memory = encoder(nd.array(words(vocab, length, 1))).reshape((-1, hidden))
        word, scores, h, c, paths = nd.ones(1), nd.zeros(1), memory[-1:], nd.zeros((1, hidden)), [[]]
        for _ in range(length + 4):
            logp, h, c = step(word, h, c, memory)
            scores, best = nd.topk((logp + scores.expand_dims(1)).reshape(-1), k=beam, ret_typ="both")
            parents, chosen = np.divmod(best.asnumpy().astype(int), vocab)
            paths = [paths[p] + [w] for p, w in zip(parents, chosen)]
            word, rows = nd.array(chosen), nd.array(parents)
            h, c = h.take(rows), c.take(rows)
        total -= float(scores[0].asscalar()) / len(paths[0])
    return total


# A DataLoader with built-in transforms: resize and crop colour images, train, then validate.


def loader_resize_crop(count=2800):
    images, labels = (
        np.stack([picture(44, 52) for _ in range(count)]),
        RANDOM.randint(0, 6, count).astype("int32"),
    )
    prepare = transforms.Compose(
        [
            transforms.Resize(36, keep_ratio=True),
            transforms.CenterCrop(32),
            transforms.ToTensor(),
            transforms.Normalize((0.5, 0.48, 0.45), (0.22, 0.23, 0.24)),
        ]
    )

    def loader(part, **kwargs):
        return gluon.data.DataLoader(
            gluon.data.ArrayDataset(nd.array(images[part], dtype="uint8"), labels[part]).transform_first(
                prepare
            ),
            **kwargs,
        )

    split = count * 4 // 5
    train, valid = (
        loader(slice(split), batch_size=48, last_batch="discard"),
        loader(slice(split, None), batch_size=128),
    )
    net = nn.HybridSequential()
    for channels in (12, 24, 40):
        net.add(
            nn.Conv2D(channels, 3, strides=2, padding=1, use_bias=False),
            nn.BatchNorm(),
            nn.Activation("relu"),
        )
    net.add(nn.GlobalAvgPool2D(), nn.Dense(6))
    net.initialize(ByShape())
    net.hybridize(static_alloc=True, static_shape=True)
    trainer = gluon.Trainer(
        net.collect_params(), "sgd", {"learning_rate": 0.005, "momentum": 0.9, "wd": 5e-4}
    )
    criterion, accuracy, entropy = (
        gluon.loss.SoftmaxCrossEntropyLoss(),
        mx.metric.Accuracy(),
        mx.metric.CrossEntropy(),
    )
    for _ in range(2):
        for x, y in train:
            with autograd.record():
                output = net(x)
                loss = criterion(output, y)
            loss.backward()
            trainer.step(x.shape[0])
            accuracy.update(y, output)
        for x, y in valid:
            entropy.update(y, net(x).softmax())
    return float(entropy.get()[1])


# A DataLoader over the user's own Dataset and function: windows of sensor readings into an autoencoder.


class Windows(gluon.data.Dataset):
    def __init__(self, readings, width, stride):
        self.readings, self.width, self.stride = readings, width, stride

    def __len__(self):
        return (len(self.readings) - self.width) // self.stride + 1

    def __getitem__(self, index):
        start = index * self.stride
        return nd.array(self.readings[start : start + self.width])


def standardize(window):
    centred = window - window.mean(axis=0, keepdims=True)
    return nd.clip(centred / nd.sqrt(centred.square().mean(axis=0, keepdims=True) + 1e-3), -3, 3).T.reshape(
        -1
    )


def loader_own_dataset(rows=26000):
    readings = np.sin(np.arange(rows)[:, None] * RANDOM.uniform(0.05, 0.4, 5)) + RANDOM.normal(
        0, 0.3, (rows, 5)
    )
    dataset = Windows(readings.astype("float32"), 36, 6).transform(standardize)
    loader = gluon.data.DataLoader(dataset, batch_size=50, sampler=RANDOM.permutation(len(dataset)).tolist())
    net = nn.Sequential()
    net.add(nn.Dense(96, activation="tanh"), nn.Dense(16), nn.Dense(80, activation="tanh"), nn.Dense(180))
    net.initialize(ByShape())
    trainer = gluon.Trainer(net.collect_params(), "rmsprop", {"learning_rate": 5e-4})
    criterion, total = gluon.loss.HuberLoss(), 0.0
    for _ in range(2):
        for x in loader:
            with autograd.record():
                loss = criterion(net(x), x)
            loss.backward()
            trainer.step(len(x))
            total += float(nd.mean(loss).asscalar())
    return total


# An eager convolutional net in training: a small U-Net with cross-entropy and Dice losses.


def double_conv(channels):
    block = nn.Sequential()
    for _ in range(2):
        block.add(nn.Conv2D(channels, 3, padding=1), nn.BatchNorm(), nn.LeakyReLU(0.1))
    return block


class UNet(gluon.Block):
    def __init__(self):
        super().__init__()
        self.down1, self.down2, self.middle = double_conv(12), double_conv(24), double_conv(48)
        self.grow2, self.up2 = nn.Conv2DTranspose(24, 2, strides=2), double_conv(24)
        self.grow1, self.up1 = nn.Conv2DTranspose(12, 2, strides=2), double_conv(12)
        self.pool, self.out = nn.MaxPool2D(2), nn.Conv2D(2, 1)

    def forward(self, x):
        first = self.down1(x)
        second = self.down2(self.pool(first))
        x = self.middle(self.pool(second))
        x = self.up2(nd.concat(self.grow2(x), second, dim=1))
        return self.out(self.up1(nd.concat(self.grow1(x), first, dim=1)))


def unet_eager(steps=66):
    net = UNet()
    net.initialize(ByShape())
    schedule = mx.lr_scheduler.FactorScheduler(step=10, factor=0.7, base_lr=0.005)
    trainer = gluon.Trainer(
        net.collect_params(), "sgd", {"learning_rate": 0.005, "momentum": 0.9, "lr_scheduler": schedule}
    )
    criterion, total = gluon.loss.SoftmaxCrossEntropyLoss(axis=1), 0.0
    for _ in range(steps):
        images = np.stack([picture(48, 64) for _ in range(4)])
        x, mask = nd.array(images).transpose((0, 3, 1, 2)) / 255, nd.array(images[..., 0] > 150)
        with autograd.record():
            logits = net(x)
            inside = nd.softmax(logits, axis=1)[:, 1]
            dice = 2 * (inside * mask).sum(axis=(1, 2)) / ((inside + mask).sum(axis=(1, 2)) + 1)
            loss = criterion(logits, mask) + 1 - dice
        loss.backward()
        trainer.step(4)
        total += float(loss.mean().asscalar())
    return total


# A few dozen images through model-zoo nets.


def normalized(image):
    return mx.image.color_normalize(
        image.astype("float32") / 255, nd.array([0.485, 0.456, 0.406]), nd.array([0.229, 0.224, 0.225])
    ).transpose((2, 0, 1))


def photos_of_any_size(count=48):
    net = vision.get_model("mobilenetv2_1.0")
    net.initialize(ByShape(1.3))
    net.hybridize()
    total = 0.0
    for _ in range(count):
        photo = nd.array(picture(*RANDOM.randint(260, 480, 2)), dtype="uint8")
        logits = net(normalized(mx.image.resize_short(photo, 224)).expand_dims(0))[0]
        total += float(logits.topk(k=5, ret_typ="value").mean().asscalar())
    return total


def densenet_gallery(count=42):
    features = vision.densenet121().features
    features.initialize(ByShape(1.4))
    features.hybridize(static_alloc=True)
    photos, vectors = [nd.array(picture(224, 224), dtype="uint8") for _ in range(count)], []
    for i in range(0, count, 4):
        vectors.append(features(nd.stack(*[normalized(photo) for photo in photos[i : i + 4]])))
    gallery = nd.concat(*vectors, dim=0)
    gallery = nd.L2Normalization(gallery - gallery.mean(axis=0, keepdims=True))
    return float(nd.dot(gallery, gallery.T).sort(axis=1)[:, -2].sum().asscalar())


# Symbol and Module: a recommender with a dot-product half and a multilayer half.


def module_recommender(count=90000):
    users, items = 1200, 800
    user, item = RANDOM.randint(0, users, count), words(items, count)
    taste, traits = RANDOM.normal(0, 0.6, (users, 4)), RANDOM.normal(0, 0.6, (items, 4))
    rating = np.clip(np.round(3.5 + (taste[user] * traits[item]).sum(axis=1)), 1, 5)

    def batches(part):
        data = {"user": user[part].astype("float32"), "item": item[part].astype("float32")}
        return mx.io.NDArrayIter(data, {"rating": rating[part].astype("float32")}, batch_size=250)

    u = mx.sym.Embedding(mx.sym.Variable("user"), input_dim=users, output_dim=32, name="user_embed")
    v = mx.sym.Embedding(mx.sym.Variable("item"), input_dim=items, output_dim=32, name="item_embed")
    deep = mx.sym.concat(u, v, dim=1)
    for i, width in enumerate((96, 48)):
        deep = mx.sym.Activation(
            mx.sym.FullyConnected(deep, num_hidden=width, name=f"fc{i}"), act_type="relu"
        )
    score = mx.sym.FullyConnected(deep, num_hidden=1, name="score") + mx.sym.sum(u * v, axis=1, keepdims=True)
    output = mx.sym.LinearRegressionOutput(score, mx.sym.Variable("rating"), name="out")
    model = mx.mod.Module(output, data_names=["user", "item"], label_names=["rating"], context=mx.cpu())
    train, valid = batches(slice(count * 9 // 10)), batches(slice(count * 9 // 10, None))
    model.fit(
        train,
        valid,
        eval_metric="rmse",
        optimizer="sgd",
        optimizer_params={"learning_rate": 0.01, "momentum": 0.9},
        initializer=ByShape(),
        num_epoch=8,
    )
    return float(model.score(valid, "mse")[0][1])


JOBS = {
    "seq2seq_unrolled": seq2seq_unrolled,
    "char_model_eager": char_model_eager,
    "peephole_from_scratch": peephole_from_scratch,
    "bucketed_bilstm": bucketed_bilstm,
    "text_cnn_lengths": text_cnn_lengths,
    "beam_search": beam_search,
    "loader_resize_crop": loader_resize_crop,
    "loader_own_dataset": loader_own_dataset,
    "unet_eager": unet_eager,
    "photos_of_any_size": photos_of_any_size,
    "densenet_gallery": densenet_gallery,
    "module_recommender": module_recommender,
}

if __name__ == "__main__":
    run_named_job(JOBS)
