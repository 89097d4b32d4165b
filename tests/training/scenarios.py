"""Optimizers, schedulers, losses, metrics, data and images, to be compared with MXNet."""

import functools
import io
import runpy
import sys
from pathlib import Path

import numpy as np

from tests.recorded_answers import VERSIONS, Suite, Tolerance

SUITE = Suite(__file__, Tolerance(2e-4, 2e-5))


def scenario(rows, only=None, tolerance=None):
    """Add `function(mx, row)` for each row. One that starts with a version is only for that."""

    def register(function):
        for text in rows:
            version, row = (text[:3], text[4:]) if text[:4] in ("1.9 ", "2.0 ") else (only, text)
            versions = [version] if version else VERSIONS
            SUITE.add(f"{function.__name__}: {row}", function, row, versions=versions, tolerance=tolerance)
        return function

    return register


def array(mx, values, dtype="float32", **where):
    return (mx.np if mx.is_np_array() else mx.nd).array(np.asarray(values, dtype), dtype=dtype, **where)


def normal(mx, *shape):
    return array(mx, np.random.normal(size=shape))


OPTIMIZERS = [
    *[
        f"{name}()"
        for name in [
            "SGD",
            "NAG",
            "Signum",
            "DCASGD",
            "LARS",
            "Adam",
            "Adamax",
            "Nadam",
            "LAMB",
            "FTML",
            "Ftrl",
        ]
    ],
    *[f"{name}(momentum=0.8, learning_rate=0.1)" for name in ("SGD", "NAG", "LARS")],
    "2.0 DCASGD(momentum=0.8)",
    "AdaGrad()",
    "AdaDelta()",
    "RMSProp()",
    "RMSProp(centered=True, clip_weights=1)",
    "RMSProp(epsilon=0.1)",
    "Signum(momentum=0)",
    "Signum(wd_lh=0.1)",
    "LAMB(bias_correction=False, lower_bound=3, upper_bound=4)",
    "1.9 RMSProp(gamma1=0.5, gamma2=0.6, centered=True)",
    "1.9 AdaGrad(eps=0.1)",
    "2.0 AdaGrad(epsilon=0.1)",
    "1.9 LARS(momentum=0.9, eta=0.5, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5, base_lr=0.5))",
    "2.0 AdamW()",
    "2.0 AdamW(correct_bias=False)",
    "2.0 AdaBelief()",
    "2.0 LANS()",
    "SGD(lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.3))",
    "Adam(lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.3), begin_num_update=3)",
    "Adam(lr_scheduler=mx.lr_scheduler.CosineScheduler(5, base_lr=0.3))",
]


def train(mx, optimizer, dtype="float32", devices=1, steps=4):
    """How far each step moves two parameters, in units of the first step's largest move."""
    devices = [mx.cpu(index) for index in range(devices)]
    params = [
        mx.gluon.Parameter("a_weight", shape=(2, 2), dtype=dtype, lr_mult=2),
        mx.gluon.Parameter("b_bias", shape=(2,), dtype=dtype, wd_mult=0.5),
    ]
    for param in params:
        param.initialize(ctx=devices)
        param.set_data(array(mx, np.random.normal(size=param.shape), dtype))
    trainer, path = mx.gluon.Trainer({each.name: each for each in params}, optimizer), []
    for step in range(steps + 1):
        path.append(np.concatenate([each.data(devices[-1]).asnumpy().ravel() for each in params]))
        for device in devices * (step < steps):
            aims = [array(mx, np.random.normal(size=each.shape), dtype, ctx=device) for each in params]
            with mx.autograd.record():
                losses = [(each.data(device) - aim) ** 2 for each, aim in zip(params, aims)]
            mx.autograd.backward(losses)
        if step < steps:
            trainer.step(2)
    moves = np.diff(np.array(path, "float64"), axis=0)
    unit = abs(moves[0]).max()
    return np.log(unit), moves / unit, trainer.learning_rate


def make_optimizer(mx, row, more=""):
    return eval(f"mx.optimizer.{row[:-1]}{', ' * (row[-2] != '(' and bool(more))}{more})")


@scenario(OPTIMIZERS, tolerance=Tolerance(5e-3, 5e-4))
def optimizer(mx, row):
    return train(mx, make_optimizer(mx, row))


@scenario(OPTIMIZERS, tolerance=Tolerance(5e-3, 5e-4))
def decayed_and_clipped(mx, row):
    return train(mx, make_optimizer(mx, row, "wd=0.3, clip_gradient=1.5, rescale_grad=2"))


@scenario(
    ["SGD(momentum=0.9, learning_rate=0.1)", "Adam(learning_rate=0.1)"], tolerance=Tolerance(1e-2, 1e-3)
)
def multi_precision(mx, row):
    return train(mx, make_optimizer(mx, row, "multi_precision=True"), "float16")


@scenario(
    ["SGD(momentum=0.9)", "1.9 Nadam()", "Adam(lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5))"],
    tolerance=Tolerance(1e-3, 1e-4),
)
def three_devices(mx, row):
    return train(mx, make_optimizer(mx, row), devices=3)


# The optimizers whose state files are recorded, each with its settings and the weight's dtype.
RESUMED = {
    "adam": ({}, "float32"),
    "sgd": ({"momentum": 0.9, "multi_precision": True}, "float16"),
    "rmsprop": ({}, "float32"),
    "adagrad": ({}, "float32"),
}


def half_way(mx, name):
    settings, dtype = RESUMED[name]
    param = mx.gluon.Parameter("a_weight", shape=(2,), dtype=dtype)
    param.initialize(mx.init.One())
    schedule = mx.lr_scheduler.MultiFactorScheduler([1, 3], 0.5, np.float64(0.1))
    trainer = mx.gluon.Trainer([param], name, {"learning_rate": 0.1, "lr_scheduler": schedule, **settings})
    go_on(mx, param, trainer)
    return param, trainer


def go_on(mx, param, trainer):
    for _ in range(2):
        with mx.autograd.record():
            loss = param.data() ** 2
        loss.backward()
        trainer.step(1)
    return param.data().asnumpy()


@scenario(RESUMED)
def state_file(mx, name):
    half_way(mx, name)[1].save_states("states")
    return Path("states").read_bytes()


@scenario(["contrib.GroupAdaGrad(learning_rate=0.5, clip_gradient=1)"])
def by_rows(mx, row):
    update, weight = mx.optimizer.get_updater(make_optimizer(mx, row)), mx.nd.ones((2, 3))
    for _ in range(2):
        update(0, mx.nd.array(np.random.normal(size=(2, 3))), weight)
    return weight


@scenario(["SGD(wd=0.1, param_idx2name={0: 'a_weight', 1: 'a_bias', 2: 'b_gamma'})"])
def updater(mx, row):
    made = make_optimizer(mx, row)
    made.set_lr_mult({"a_weight": 3, 2: 0.5})
    update, weights = mx.optimizer.get_updater(made), [normal(mx, 2) for _ in range(3)]
    for index, weight in enumerate(weights):
        update(index, normal(mx, 2), weight)
    return weights


@scenario(
    [
        "FactorScheduler(3, 0.5, stop_factor_lr=0.2, base_lr=1)",
        "FactorScheduler(2, 0.5, base_lr=1, warmup_steps=4, warmup_begin_lr=0.1)",
        "MultiFactorScheduler([2, 5], 0.1, 1, 2, 0.3, 'constant')",
        "PolyScheduler(8, 1, 3, 0.1, 2)",
        "CosineScheduler(8, 1, 0.1, 2)",
    ]
)
def scheduler(mx, row):
    rate = eval(f"mx.lr_scheduler.{row}")
    return [rate(update) for update in (*range(7), 8, 9, 20)]


def loss_inputs(mx):
    uniform = np.random.uniform
    hosts = {
        "x": uniform(-2, 2, (3, 4)),
        "y": uniform(-2, 2, (3, 4)),
        "z": uniform(-2, 2, (3, 4)),
        "p": uniform(0.1, 0.9, (3, 4)),
        "bits": uniform(size=(3, 4)) > 0.5,
        "counts": uniform(0.5, 5, (3, 4)),
        "signs": np.sign(uniform(-1, 1, (3, 4))),
        "classes": [0, 3, 1],
        "rows": uniform(size=(3, 1)),
        "columns": uniform(1, 3, (1, 4)),
        "v": uniform(size=3),
        "pairs": [1, -1, -1],
        "frames": uniform(-1, 1, (3, 4, 3)),
        "words": [[0, 1], [1, -1], [0, 0]],
        "steps": [[0, 1, 2, 0]] * 3,
        "odds": uniform(size=(3, 4, 3)),
        "lengths": [4, 2, 3],
        "sizes": [2, 1, 1],
    }
    return {name: array(mx, host) for name, host in hosts.items()}


LOSSES = [
    "L2Loss() x y",
    "L2Loss(weight=3) x y rows",
    "L2Loss() v classes",
    "L2Loss() rows v",
    "L2Loss(batch_axis=1) x y",
    "L1Loss() x y",
    "HuberLoss(0.8) x y rows",
    "SigmoidBCELoss() x bits",
    "SigmoidBCELoss() x bits rows columns",
    "SigmoidBCELoss(True) p bits",
    "SigmoidBCELoss(True) p bits rows columns",
    "LogisticLoss() x signs",
    "LogisticLoss(label_format='binary') x bits",
    "SoftmaxCELoss() x classes",
    "SoftmaxCELoss(weight=2) x classes rows",
    "SoftmaxCELoss() frames steps",
    "SoftmaxCELoss(sparse_label=False) x p",
    "SoftmaxCELoss(from_logits=True) x classes",
    "KLDivLoss() x p",
    "KLDivLoss() frames odds",
    "KLDivLoss(False) x p rows",
    "HingeLoss() x signs",
    "SquaredHingeLoss(2) x signs",
    "TripletLoss(5) x y z",
    "PoissonNLLLoss() x counts",
    "PoissonNLLLoss(from_logits=False) p counts",
    "CosineEmbeddingLoss(margin=-0.5) x y pairs",
    "SDMLLoss() x y",
    "CTCLoss() frames words",
    "CTCLoss() frames words lengths sizes",
]


@scenario(LOSSES)
def loss(mx, row, hybridize=False):
    call, names = row.rsplit(") ", 1)
    block, inputs = eval(f"mx.gluon.loss.{call})"), [loss_inputs(mx)[name] for name in names.split()]
    block.hybridize(hybridize)
    inputs[0].attach_grad()
    with mx.autograd.record():
        value = block(*inputs)
    value.backward()
    return value, inputs[0].grad


@scenario(
    [
        "Accuracy() classes scores",
        "Accuracy() bits bits",
        "TopKAccuracy(2) classes scores",
        "F1() bits two",
        "F1(average='micro') bits two",
        "MCC() bits two",
        "1.9 MCC(average='micro') bits two",
        "PCC() classes scores",
        "MAE() numbers numbers",
        "MSE() scores scores",
        "RMSE() numbers numbers",
        "CrossEntropy() classes scores",
        "1.9 NegativeLogLikelihood() classes scores",
        "Perplexity(ignore_label=1) classes scores",
        "PearsonCorrelation() numbers numbers",
        "Loss() numbers scores",
        "np(lambda a, b: abs(a - b).max()) numbers numbers",
        "create(['acc', 'f1', 'ce']) bits two",
        "2.0 F1(class_type='multiclass', average='macro') classes scores",
        "2.0 F1(class_type='multiclass') classes scores",
        "2.0 Fbeta(beta=2, threshold=0.3) bits numbers",
        "2.0 F1(class_type='multilabel', average='macro') flags scores",
        "2.0 BinaryAccuracy() bits numbers",
        "2.0 MeanPairwiseDistance(p=4) scores scores",
        "2.0 MeanCosineSimilarity() scores scores",
        "2.0 CrossEntropy(from_logits=True) classes scores",
    ]
)
def metric(mx, row):
    call, names = row.rsplit(") ", 1)
    made, seen = eval(f"mx.{'gluon.' * mx.is_np_array()}metric.{call})"), []
    for size in (9, 5, 7):
        draws = {
            "classes": lambda n: np.random.randint(0, 3, n),
            "bits": lambda n: np.random.randint(0, 2, n),
            "scores": lambda n: np.random.dirichlet([1] * 3, n),
            "two": lambda n: np.random.dirichlet([1, 1], n),
            "numbers": np.random.random,
            "flags": lambda n: np.random.randint(0, 2, (n, 3)),
        }
        made.update(*([array(mx, draws[name](size))] for name in names.split()))
        seen += [(name, float(value)) for name, value in made.get_name_value()]
        if size == 5 and not mx.is_np_array():
            made.reset_local()
    return seen, [] if mx.is_np_array() else made.get_global_name_value()


@scenario(
    [
        "Bilinear() 1 2 4 4",
        "Bilinear() 1 1 3 3",
        "LSTMBias(2) 8",
        "Constant(1.5) 2 2",
    ]
)
def initializer(mx, row):
    call, shape = row.rsplit(") ", 1)
    made, filled = eval(f"mx.init.{call})"), array(mx, np.zeros(list(map(int, shape.split()))))
    made(mx.init.InitDesc("a_weight"), filled)
    return made.dumps(), filled


@scenario(
    [
        "[x.shape for x in utils.split_data(normal(mx, 7, 2), 3, even_split=False)]",
        "1.9 [x.shape for x in utils.split_data(normal(mx, 2, 2), 3, even_split=False)]",
        "utils.split_and_load(np.arange(8).reshape(2, 4), [mx.cpu(0), mx.cpu(1)], batch_axis=1)",
        "float(utils.clip_global_norm(a := [normal(mx, 2, 2), normal(mx, 3)], 1)), a",
        "utils.clip_global_norm(a := [normal(mx, 3)], 100, check_isfinite=False), a",
        "utils._brief_print_list(range(9)), utils._indent('a\\nb', 2), utils.shape_is_known((2, 0))",
        "list(data.DataLoader(data.ArrayDataset(normal(mx, 5, 2), normal(mx, 5)), 2, shuffle=True))",
        "list(data.DataLoader(data.ArrayDataset(np.arange(3), np.ones((3, 1))), 2, last_batch='discard'))",
        "list(data.DataLoader([(1, 2.5), (3, 4.5)], 2))",
        "[(len(s), list(s)) for s in [data.BatchSampler(data.SequentialSampler(5), 3, 'rollover')] * 3]",
        "[list(data.SimpleDataset(range(7)).shard(3, i)) for i in range(3)]",
        "list(data.SimpleDataset(range(9)).filter(lambda x: x % 2).take(3)"
        ".transform(lambda x: (x, 1)).transform_first(str))",
        "2.0 list(data.IntervalSampler(7, 3)), list(data.IntervalSampler(7, 3, False))",
        "2.0 (b := data.batchify).Group(b.Pad(-1, round_to=2), b.Stack(), b.AsList())"
        "([([1, 2, 3], 0, 'a'), ([4], 1, 'b')])",
    ]
)
def expression(mx, row):
    return eval(row, {"mx": mx, "np": np, "normal": normal, "utils": mx.gluon.utils, "data": mx.gluon.data})


def sample_script(mx, name):
    """The globals of a script in `sample_models`, run with `mx` as MXNet."""
    modules = {"mxnet": mx, "mxnet.gluon": mx.gluon}
    held = {key: sys.modules.get(key) for key in modules}
    sys.modules.update(modules)
    try:
        return runpy.run_path(str(Path(__file__).parents[2] / "sample_models" / f"{name}.py"))
    finally:
        for key in [key for key, module in held.items() if module is None]:
            del sys.modules[key]
        sys.modules.update({key: module for key, module in held.items() if module})


@scenario(
    ["train_cnn", "train_language_model", "train_transformer"], only="1.9", tolerance=Tolerance(1e-3, 1e-4)
)
def twenty_steps(mx, row):
    script, rng = sample_script(mx, row), np.random.RandomState(0)
    net = script["build"]()
    next(script["train"](net, 20))  # This settles the deferred shapes.
    for name, param in sorted(net._collect_params_with_prefix().items()):
        noise = rng.normal(0, 0.1, param.shape)
        param.set_data(array(mx, noise + name.endswith(("gamma", "running_var"))))
    return [float(each) for each in script["train"](net, 20)]


def encoded(pixels, mode, kind):
    from PIL import Image

    Image.fromarray(pixels).convert(mode).save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def picture(mx, row):
    pixels = np.random.randint(0, 256, (6, 9, 3)).astype("uint8")
    names = {"mx": mx, "np": np, "image": mx.image, "T": mx.gluon.data.vision.transforms}
    names |= {"u": array(mx, pixels, "uint8"), "f": array(mx, pixels), "small": array(mx, pixels[:2, :2])}
    names |= {"chw": array(mx, pixels[:4, :5, 0][None]), "file": functools.partial(encoded, pixels[:2, :3])}
    return eval(row, names)


@scenario(
    [
        *[
            f"image.imresize(u[:, :, :1], {size}, interp={method})"
            for method in range(5)
            for size in ("4, 4", "11, 7")
        ],
        "image.resize_short(u, 3)",
        "image.resize_short(u, 2, interp=9)",
        "image.center_crop(u, (3, 2))",
        "image.center_crop(u[:2, :3], (4, 4))",
        "image.random_crop(u, (3, 2))",
        "image.fixed_crop(u, 1, 2, 4, 3, (2, 2))",
        "image.scale_down((64, 48), (72, 100))",
        "image.random_size_crop(u, (2, 2), 0.3, (0.5, 2))",
        "image.copyMakeBorder(u[:2, :2], 1, 0, 0, 2, values=(1, 2, 3))",
        *[f"image.copyMakeBorder(u[:3, :3, :1], 2, 0, 0, 2, type={kind})" for kind in range(5)],
        *[
            f"image.imdecode(file('{mode}', 'PNG'), flag={flag})"
            for mode in ("RGB", "L", "RGBA")
            for flag in (0, 1)
        ],
        "image.imdecode(file('RGB', 'BMP'), to_rgb=False)",
        "T.Resize(2, keep_ratio=True)(u)",
        "T.CenterCrop((3, 2))(u)",
        "T.CropResize(1, 2, 5, 3, (2, 2), 1)(u)",
        "T.RandomResizedCrop(2)(u)",
    ],
    only="1.9",
    tolerance=Tolerance(1),  # OpenCV resizes bytes in fixed point, and so may round the other way.
)
def pixels(mx, row):
    return picture(mx, row)


@scenario(
    [
        *[f"image.{name}JitterAug(0.4)(small)" for name in ("Brightness", "Contrast", "Saturation", "Hue")],
        "image.ColorJitterAug(0.2, 0.3, 0.4)(small)",
        "image.RandomGrayAug(1)(small)",
        "image.HorizontalFlipAug(1)(small)",
        "image.color_normalize(small, mx.nd.array([1, 2, 3]), mx.nd.array([2, 3, 4]))",
        "image.ResizeAug(3).dumps()",
        "image.SequentialAug(image.CreateAugmenter((3, 2, 2), 0, True, False, True, True, True, 0.1, "
        "hue=0.1, pca_noise=0.1))(u)",
        *[f"image.imrotate(chw, 30{zoom})" for zoom in ("", ", zoom_in=True", ", zoom_out=True")],
        "T.Compose([lambda x: x * 2, T.ToTensor()])(small)",
        "T.RandomRotation((-40, 40))(chw)",
        "T.Compose([T.CenterCrop(2), T.ToTensor(), T.Normalize((0.1, 0.2, 0.3), 0.5), T.Cast('float16')])(u)",
        "2.0 T.Compose([T.Resize(2, interpolation=0), T.ToTensor(), T.Normalize(0.5, 2)])(u, small)",
    ],
    only="1.9",
    tolerance=Tolerance(2e-3, 2e-4),
)
def colours(mx, row):
    return picture(mx, row)
