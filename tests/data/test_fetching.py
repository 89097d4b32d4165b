"""A batch that is fetched together is the one that is fetched sample by sample, in all that can be seen."""

import json
import random
import struct
from contextlib import contextmanager, nullcontext
from unittest import mock

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime.core.errors import ShapeConflict
from runtime.core.record import lineage
from runtime.gluon import data
from runtime.gluon.data import batch_fetching, batch_lineage
from runtime.gluon.data.rows import row_of
from runtime.gluon.data.vision import transforms as T
from runtime.gluon.data.vision.kernels import Kernels

COUNT = 11
ON_PICTURES = [
    lambda: T.Resize(9),
    lambda: T.Resize((12, 7), interpolation=2),
    lambda: T.Resize(7, keep_ratio=True, interpolation=3),
    lambda: T.CenterCrop((6, 7)),
    lambda: T.CenterCrop(14, 4),
    lambda: T.RandomCrop(7),
    lambda: T.RandomCrop((8, 6), pad=2, pad_value=9),
    lambda: T.RandomResizedCrop((7, 6)),
    lambda: T.RandomResizedCrop(6, scale=(0.9, 1.8), interpolation=0),
    lambda: T.CropResize(1, 0, 5, 6, size=8),
    lambda: T.CropResize(0, 0, 6, 6),
    lambda: T.RandomFlipLeftRight(),
    lambda: T.RandomFlipTopBottom(0.3),
    lambda: T.RandomBrightness(0.4),
    lambda: T.RandomContrast(0.4),
    lambda: T.RandomSaturation(0.4),
    lambda: T.RandomHue(0.2),
    lambda: T.RandomColorJitter(0.3, 0.3, 0.3, 0.1),
    lambda: T.RandomLighting(0.1),
    lambda: T.Cast("float32"),
    lambda: T.Cast("uint8"),
]
ON_TENSORS = [lambda: T.Normalize(0.5, 0.3), lambda: T.Cast("float16"), lambda: T.RandomFlipLeftRight()]


@contextmanager
def sample_by_sample():
    with mock.patch.object(
        batch_lineage, "fetcher_for", lambda held, rows, _: batch_fetching.OneByOne(held, rows)
    ):
        yield


@pytest.fixture
def together(monkeypatch):
    """How many samples went through kernels, batch by batch."""
    counts = []
    for method in Kernels.of_rows, Kernels.finish:

        def counted(self, *arguments, method=method):
            counts.append(len(arguments[-1]))
            return method(self, *arguments)

        monkeypatch.setattr(Kernels, method.__name__, counted)
    return counts


def pictures(channels=3, dtype="uint8", arrays=mx.nd):
    values = np.random.RandomState(0).uniform(0, 255, (COUNT, 10, 8, channels))
    return data.ArrayDataset(arrays.array(values.astype(dtype), dtype=dtype), np.arange(COUNT))


def standard():
    return T.Compose([T.ToTensor(), T.Normalize(0.5, 0.3)])


def lineage_of(origin):
    block = origin.block and origin.block.cls
    parents = [lineage_of(each) for each in origin.parents]
    return origin.op, origin.sizes, origin.kind, origin.made and origin.made.line, origin.mode, block, parents


def seen(batch):
    if isinstance(batch, list):
        return [seen(field) for field in batch]
    return type(batch), batch.shape, batch.dtype, batch.asnumpy().tobytes(), lineage_of(batch._handle.origin)


def outcome(make_loader):
    """Two epochs or their error, and what each stream of random numbers gives next."""
    mx.random.seed(1), np.random.seed(2), random.seed(3)
    loader, batches = make_loader(), []
    try:
        for _ in range(2):
            batches += map(seen, loader)
    except Exception as error:
        batches.append((type(error), str(error)))
    return batches, mx.nd.random.uniform().asnumpy().tobytes(), np.random.rand(), random.random()


def same_both_ways(make_loader):
    with sample_by_sample():
        expected = outcome(make_loader)
    assert outcome(make_loader) == expected
    return expected[0]


def noisy(image):
    """It draws from the streams that the built-in transforms use."""
    return image + mx.nd.random.uniform(0, random.randint(1, 9)).astype(image.dtype).reshape(1, 1, 1)


def random_loader(seed):
    choose = random.Random(seed)
    arrays = mx.np if mx.is_np_array() else mx.nd
    dataset = pictures(choose.choice([1, 3]), choose.choice(["uint8", "float32", "float64", "int32"]), arrays)
    if choose.random() < 0.2:
        dataset = data.SimpleDataset(dataset._data[0])
    makers = [ON_PICTURES[seed % len(ON_PICTURES)], *choose.sample(ON_PICTURES, choose.randrange(3))]
    blocks = [make() for make in [*makers, T.ToTensor, *choose.sample(ON_TENSORS, choose.randrange(3))]]
    place = choose.choice(["none", "none", "dataset", "compose"])
    if place == "dataset":
        dataset = dataset.transform_first(noisy)
    cut = choose.randrange(len(blocks)) + 1
    for part in filter(None, [[noisy] * (place == "compose") + blocks[:cut], blocks[cut:]]):
        is_hybrid = all(isinstance(each, mx.gluon.HybridBlock) for each in part) and choose.random() < 0.5
        chain = (T.HybridCompose if is_hybrid else T.Compose)(part)
        chain.hybridize(choose.random() < 0.4)
        dataset = dataset.transform_first(chain).take(choose.choice([None, 10]))
    last_batch = choose.choice(["keep", "discard", "rollover"])
    return data.DataLoader(dataset, choose.choice([4, 7]), choose.random() < 0.5, last_batch=last_batch)


@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize("seed", range(3 * len(ON_PICTURES)))
def test_built_in_transforms_give_the_same_bits_lineage_and_draws(seed, version, together, monkeypatch):
    mx.use_dialect(version)
    monkeypatch.setenv("HYBRIDVIZ_KERNELS", "tuned" if seed % 2 else "reference")
    monkeypatch.setattr("runtime.gluon.data.vision.kernels.MAX_CHUNK_ELEMENTS", 300 * (1 + seed % 5))
    batches = same_both_ways(lambda: random_loader(seed))
    assert len(batches) > 1 and len(together) > 1 and min(together) > 1


@pytest.mark.parametrize("arrays", [mx.nd, mx.np, np])
@pytest.mark.parametrize("labels", [np.arange(COUNT), list(range(COUNT)), np.ones((COUNT, 2), "float16")])
def test_plain_columns_are_indexed_once_for_each_batch(arrays, labels):
    dataset = data.ArrayDataset(arrays.array(np.arange(3.0 * COUNT).reshape(COUNT, 3)), labels)
    batches = same_both_ways(lambda: data.DataLoader(dataset, 4, shuffle=True))
    with mock.patch("runtime.gluon.data.dataset.row_of", wraps=row_of) as indexed:
        list(data.DataLoader(dataset, 4))
    assert len(batches) == 6 and indexed.call_count == 3 * 2


def test_mnist_is_fetched_together(tmp_path, together):
    images = np.random.RandomState(0).randint(0, 256, (COUNT, 28, 28)).astype("uint8")
    (tmp_path / "train-images-idx3-ubyte").write_bytes(
        struct.pack(">4i", 2051, *images.shape) + bytes(images)
    )
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, COUNT) + bytes(range(COUNT)))
    ((x, y),) = data.DataLoader(data.vision.MNIST(tmp_path).transform_first(T.ToTensor()), COUNT)
    np.testing.assert_array_equal(x.asnumpy(), images[:, None].astype("float32") / 255)
    assert (y.asnumpy().tolist(), y.dtype, together) == (list(range(COUNT)), np.int32, [COUNT - 1])


@pytest.mark.parametrize("threads", [False, True])
def test_workers_give_the_same_batches(threads, together):
    chain = standard() if threads else T.Compose([T.RandomCrop(5), T.RandomFlipLeftRight(), standard()])
    dataset = pictures().transform_first(chain)
    batches = same_both_ways(lambda: data.DataLoader(dataset, 4, num_workers=2, thread_pool=threads))
    assert len(batches) == 6 and len(together) == 6 * threads


class Uneven(data.Dataset):
    """Its sample 6 is `odd`. Like some readers, it fills one buffer again and again."""

    def __init__(self, odd):
        self.odd, self.asked, self.buffer = odd, [], mx.nd.zeros((6, 6, 3))

    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        self.asked.append(index)
        self.buffer[:] = index
        return self.odd() if index == 6 else (self.buffer, index)


@pytest.mark.parametrize(
    "odd",
    [
        lambda: (mx.nd.ones((7, 6, 3)), 0),
        lambda: (mx.nd.ones((6, 6)), 0),
        lambda: (mx.nd.ones((6, 6, 4)), 0),
        lambda: (mx.nd.ones((6, 6, 3), dtype="uint8"), 0.5),
        lambda: (mx.np.ones((6, 6, 3)), 0),
        lambda: (np.ones((6, 6, 3)), 0),
        lambda: (mx.nd.ones((6, 6, 3)), 0, 0),
        lambda: mx.nd.ones((6, 6, 3)),
        lambda: 1 / 0,
    ],
)
@pytest.mark.parametrize("head", [[], [lambda image: image]])
def test_an_odd_sample_has_its_own_result_or_error_at_its_own_turn(odd, head, together):
    datasets = []

    def make_loader():
        datasets.append(Uneven(odd))
        chain = T.Compose([*head, T.RandomFlipLeftRight(), T.ToTensor(), T.Normalize((1, 2, 3), 2)])
        return data.DataLoader(datasets[-1].transform_first(chain), 4)

    same_both_ways(make_loader)
    assert datasets[0].asked == datasets[1].asked and together[0] == 3


def test_a_sample_of_another_shape_is_named_by_its_place():
    dataset = Uneven(lambda: (mx.nd.ones((7, 6, 3)), 0)).transform_first(standard())
    with pytest.raises(ShapeConflict, match=r"sample 6 has \(3, 7, 6\)"):
        list(data.DataLoader(dataset, 8))


@pytest.mark.parametrize("rows", [[0, 1, COUNT], [0, -1, 2], [0, 1.0, 2], [0, True, 2], np.arange(4), []])
def test_unusual_indices_are_taken_as_ever(rows):
    dataset = pictures().transform_first(standard())
    for each in dataset, dataset.take(COUNT):
        same_both_ways(lambda each=each: data.DataLoader(each, batch_sampler=[rows]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: T.Normalize((1, 2), 1),
        lambda: T.RandomResizedCrop((1, 50), scale=(0.5, 6)),
        lambda: T.RandomResizedCrop(4, scale=(-0.2, 1)),
    ],
)
def test_a_bad_setting_raises_as_ever(make):
    dataset = pictures().transform_first(make())
    *_, (kind, _) = same_both_ways(lambda: data.DataLoader(dataset, COUNT))
    assert issubclass(kind, Exception)


def test_a_transform_of_all_fields_gets_them_all():
    dataset = data.ArrayDataset(pictures()._data[0], mx.nd.ones((COUNT, 2))).transform(T.Cast("float16"))
    assert [field[2] for field in same_both_ways(lambda: data.DataLoader(dataset, 4))[0]] == [np.float16] * 2


@pytest.mark.parametrize("how", ["hook", "pre-hook", "subclass", "instance", "class", "function", "dataset"])
def test_the_users_code_is_called_for_each_sample(how, monkeypatch):
    calls = []

    def noting(function):
        return lambda *arguments, **named: calls.append(1) or function(*arguments, **named)

    class Own(T.ToTensor):
        hybrid_forward = noting(T.ToTensor.hybrid_forward)

    block = Own() if how == "subclass" else T.ToTensor()
    loader = data.DataLoader(pictures().transform_first(T.Compose([block, T.Normalize(0, 2)])), 4)
    list(loader), calls.clear()
    if "hook" in how:
        (block.register_forward_hook if how == "hook" else block.register_forward_pre_hook)(noting(slice))
    patched = {
        "instance": (block, "forward"),
        "class": (T.ToTensor, "hybrid_forward"),
        "function": (mx.nd.image, "to_tensor"),
        "dataset": (data.ArrayDataset, "__getitem__"),
    }.get(how)
    with mock.patch.object(*patched, noting(getattr(*patched))) if patched else nullcontext():
        list(loader)
    assert len(calls) == COUNT


def test_the_users_batchify_function_gets_arrays():
    dataset = pictures().transform_first(standard())
    (kinds,) = data.DataLoader(dataset, COUNT, batchify_fn=lambda samples: {type(x) for x, _ in samples})
    assert kinds == {mx.nd.NDArray}


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize("head", [[], [noisy]])
@pytest.mark.parametrize("before", [False, True])
def test_the_trace_is_the_same_and_watched_values_see_each_sample(values, head, before, together, tmp_path):
    def events(scope):
        random.seed(0)
        lineage._records.clear()  # Those of an earlier run would cite its blocks.
        dataset = pictures().transform_first(noisy) if before else pictures()
        with scope, hybridviz.record(tmp_path / "trace.jsonl", values=values):
            chain = T.Compose([*head, T.ToTensor(), T.Normalize(0.5, 0.3)])
            list(data.DataLoader(dataset.transform_first(chain), 4))
        lines = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
        return [sorted(line) for line in lines], lines[-2:]

    expected, found = [events(scope) for scope in (sample_by_sample(), nullcontext())]
    assert found == expected and together == ([] if values else [3, 3, 2])


@pytest.mark.parametrize("arrays", [mx.nd, mx.np])
@pytest.mark.parametrize("index", [0, np.int64(2), -1])
def test_a_row_is_the_view_that_indexing_gives(arrays, index):
    whole = arrays.array(np.arange(6.0).reshape(3, 2))
    row, expected = data.SimpleDataset(whole)[index], whole[index]
    assert seen(row) == seen(expected) and row._handle.view_op == expected._handle.view_op
    row[:] = 9
    assert whole.asnumpy()[index].tolist() == [9, 9] and whole._handle.version.count == 1


def test_a_row_passes_its_gradient_on():
    whole = mx.nd.ones((3, 2))
    whole.attach_grad()
    with mx.autograd.record():
        row = data.SimpleDataset(whole)[1] * 2
    row.backward()
    assert whole.grad.asnumpy().tolist() == [[0, 0], [2, 2], [0, 0]]
