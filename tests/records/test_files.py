"""`mx.recordio`, and the datasets over it."""

import multiprocessing
import pickle
import random
import struct
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import recordio
from runtime.core import errors
from runtime.gluon.data import DataLoader, RecordFileDataset
from runtime.gluon.data.vision import ImageRecordDataset
from tests.records.scenarios import MARKER, encoded, iterator, pictures, write


def indexed(stem="a", flag="r", **options):
    return recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", flag, **options)


def test_any_bytes_come_back_in_order_and_by_key():
    draw = random.Random(0)
    payloads = [
        b"".join(draw.choices([MARKER, MARKER[:2], b"x", b"abcd"], k=draw.randrange(8))) for _ in range(200)
    ]
    writer = indexed(flag="w", key_type=str)
    for number, payload in enumerate(payloads):
        writer.write_idx(f"key {number}", payload)
    writer.close()
    reader = indexed(key_type=str)
    assert list(iter(reader.read, None)) == payloads
    assert [reader.read_idx(key) for key in reader.keys[::-1]] == payloads[::-1]
    reader.seek("key 5")
    assert [reader.read(), reader.read()] == payloads[5:7]


@pytest.mark.parametrize(
    "text", ["\ufeff0\t0\r\n1\t36", "\n0\t0\n\n1\t36\n \n", "0 0\n1  36\n", "0\t0\t\n1\t36 \n"]
)
def test_an_index_as_editors_save_it(text):
    write(mx, "a", [b"ab", b"cd"])
    Path("a.idx").write_bytes(text.encode())
    assert [recordio.unpack(each)[1] for each in RecordFileDataset("a.rec")] == [b"ab", b"cd"]


@pytest.mark.parametrize("shape", [(5, 4), (5, 4, 3), (5, 4, 4)])
def test_images_are_packed_with_blue_first(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
    record = recordio.pack_img((0, [1, 2], 3, 4), image, 3, ".png")
    header, unpacked = recordio.unpack_img(record)
    assert (header.flag, header.label.tolist(), header.id, header.id2) == (2, [1, 2], 3, 4)
    assert np.array_equal(unpacked, image) and unpacked.flags.writeable
    blue_first = np.broadcast_to(np.atleast_3d(image)[..., :3], (5, 4, 3))
    assert np.array_equal(recordio.unpack_img(record, 1)[1], blue_first)
    assert np.array_equal(mx.image.imdecode(recordio.unpack(record)[1]).asnumpy(), blue_first[..., ::-1])
    assert recordio.unpack_img(record, 0)[1].shape == (5, 4)


def test_other_dtypes_and_qualities():
    def through(image, *options):
        return recordio.unpack_img(recordio.pack_img((0, 0, 0, 0), image, *options))[1]

    assert through(np.array([[-5, 1.6, 300]]), 3, ".png").tolist() == [[0, 2, 255]]
    assert through(np.array([[60000]], "uint16"), 3, ".png").tolist() == [[60000]]
    image = pictures(1, 32, 32)[0]
    fine, coarse = (abs(through(image, quality) - image.astype(int)).mean() for quality in (95, 10))
    assert fine < 4 < coarse


def damage(offset, content):
    with open("a.rec", "r+b") as file:
        file.seek(offset)
        file.write(content) if content else file.truncate()


READERS = {
    "plain": lambda: [
        recordio.unpack_img(each) for each in iter(recordio.MXRecordIO("a.rec", "r").read, None)
    ],
    "dataset": lambda: list(ImageRecordDataset("a.rec")),
    "workers": lambda: list(DataLoader(ImageRecordDataset("a.rec"), 2, num_workers=1)),
    "ImageIter": lambda: list(mx.image.ImageIter(2, (3, 4, 5), path_imgrec="a.rec")),
    "ImageRecordIter": lambda: list(iterator(mx, "a.rec", shuffle=True)),
    "second part": lambda: [list(iterator(mx, "a.rec", num_parts=2, part_index=part)) for part in (0, 1)],
}
DAMAGE = {
    "cut": (100, b"", "cut short|file ends at"),
    "cut in the head": (6, b"", "cut short|file ends at"),
    "marker": (0, b"oops", "marker"),
    "huge": (4, struct.pack("<I", 2**29 - 1), "damaged length"),
    "long": (4, struct.pack("<I", 500), "damaged length"),
    "kind": (4, struct.pack("<I", 2**32 - 1), "damaged length word|marker is damaged"),
    "image": (32, b"oops", "is not an image"),
    "labels": (8, b"\xff\xff", "too few for a header"),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("reader", READERS)
def test_damage_is_named_with_its_file_and_offset(reader, kind):
    write(mx, "a", [encoded(each, "BMP") for each in pictures(4)])
    offset, (shift, content, words) = indexed().idx[2], DAMAGE[kind]
    damage(offset + shift, content)
    with pytest.raises(errors.BadRecord, match=f"offset {offset} of a.rec .*({words})") as raised:
        READERS[reader]()
    assert (raised.value.fields["file"], raised.value.fields["offset"]) == ("a.rec", offset)


@pytest.mark.parametrize(("offset", "words"), [(12, "no record begins there"), (2**40, "the file ends at")])
def test_a_stale_index(offset, words):
    write(mx, "a", map(encoded, pictures(3)))
    Path("a.idx").write_text(f"0\t0\n1\t{offset}\n")
    for read in (lambda: indexed().read_idx(1), lambda: list(iterator(mx, "a.rec", path_imgidx="a.idx"))):
        with pytest.raises(
            errors.BadRecord, match=f"offset {offset} of a.rec is listed in a.idx, but {words}"
        ):
            read()


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: indexed().read_idx(9), KeyError, "^a.idx has no key 9; its 1 keys are from 0 to 0"),
        (lambda: indexed().write(b""), AssertionError, "not open for writing"),
        (lambda: indexed("b", "w").read(), AssertionError, "not open for reading"),
        (lambda: indexed("b", "w").write("text"), TypeError, "bytes, not a str"),
        (lambda: pickle.dumps(indexed("b", "w")), errors.WrongMode, "close"),
        (lambda: indexed(flag="a"), ValueError, "'r' or 'w'"),
        (lambda: indexed("b"), FileNotFoundError, "b.rec"),
        (lambda: recordio.MXIndexedRecordIO("a.rec", "a.idx", "r"), errors.BadRecord, "line 2 of a.rec"),
        (lambda: recordio.MXRecordIO("a.idx", "r").read(), errors.BadRecord, "not a record file"),
        (lambda: recordio.MXRecordIO("s3://bucket/a.rec", "r"), errors.Unsupported, "local paths"),
        (lambda: recordio.pack((0, 1, -1, 0), b""), errors.BadArgument, "not negative"),
        (lambda: recordio.pack_img((0, 1, 0, 0), np.ones((3, 8, 8))), errors.BadArgument, r"\(3, 8, 8\)"),
        (
            lambda: recordio.pack_img((0, 1, 0, 0), np.ones((8, 8)), img_fmt="jpg"),
            errors.BadArgument,
            "suffix",
        ),
        (
            lambda: ImageRecordDataset("a.rec")[0],
            errors.BadRecord,
            "offset 0 of a.rec has a header, but no image",
        ),
    ],
)
def test_mistakes_are_named(use, error, words):
    write(mx, "a", [b""])
    with pytest.raises(error, match=words):
        use()


def test_a_file_is_never_read_whole():
    write(mx, "a", [bytes(100_000)] * 100)
    tracemalloc.start()
    count = sum(1 for _ in iter(indexed().read, None))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 100 and peak < 1_000_000


@pytest.mark.parametrize("options", [{"num_workers": 2}, {"num_workers": 4, "thread_pool": True}])
def test_a_dataset_in_workers(options):
    images = pictures(60)
    dataset = ImageRecordDataset(write(mx, "a", map(encoded, images)))
    dataset[0]  # The parent's stream is open when the workers begin.
    data, labels = zip(*((x.asnumpy(), y.asnumpy()) for x, y in DataLoader(dataset, 4, **options)))
    assert np.array_equal(np.concatenate(data), images) and np.concatenate(labels).tolist() == [*range(60)]


def test_a_dataset_in_threads_and_a_spawned_process():
    dataset = RecordFileDataset(write(mx, "a", [bytes([number]) * 9000 for number in range(100)]))
    expected = list(dataset)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(dataset.__getitem__, [*range(100)] * 5)) == expected * 5
    # Pickles name `mxnet` if an earlier test has installed it in this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), hybridviz.install) as pool:
        assert pool.submit(list, dataset).result() == expected
