"""Iterators and image readers, to be compared with MXNet."""

import io
import random
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.recorded_answers import Suite

SUITE = Suite(__file__)
HANDLES = ("pad", "discard", "roll_over")
_KEPT = []  # MXNet can abort when it frees a reader that is still reading ahead.


def _epochs(batches, look=lambda batch: None, count=4):
    found = []
    for _ in range(count):
        found.append(
            [[*(x.asnumpy() for x in each.data + each.label), each.pad, look(each)] for each in batches]
        )
        batches.reset()
    return found


@SUITE.scenario("1.9")
def array_cursors(mx):
    found = []
    for handle in HANDLES:
        for shuffle in (False, True):
            np.random.seed(0)
            batches = mx.io.NDArrayIter({"x": list(range(7))}, None, 3, shuffle, handle)
            found.append([_epochs(batches, lambda _, own=batches: own.cursor), batches.cursor, batches.data])
    return found


@SUITE.scenario("1.9")
def array_seeking_and_subclassing(mx):
    class Doubled(mx.io.NDArrayIter):
        def getdata(self):
            return [each * 2 for each in super().getdata()]

    batches = Doubled(np.arange(9), None, 2)
    batches.cursor = 2
    return _epochs(batches, count=2)


@SUITE.scenario("1.9")
def array_time_major(mx):
    square = np.arange(9).reshape(3, 3)
    every = [mx.io.NDArrayIter(square, -square, 2, False, handle, layout="TN") for handle in HANDLES]
    return [[each.provide_data[0].shape, each.provide_label[0].shape, _epochs(each)] for each in every]


@SUITE.scenario("1.9")
def array_dtypes(mx):
    pixels = mx.nd.ones((2, 2), dtype="uint8")
    return [next(mx.io.NDArrayIter(pixels, None, 2, shuffle)).data[0].dtype for shuffle in (False, True)]


@SUITE.scenario("1.9")
def csv_forms(mx):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        texts = ["1,2\r3,4\r", "\ufeff1,2\r\n\r\n3,4", "1,2,\n3,4,\n", " 1 , 2 # a remark\n3,\t4e0\n"]
        for index, text in enumerate(texts):
            Path(folder, f"{index}.csv").write_bytes(text.encode())
        for paths in [folder, f"{folder}/0.csv;{folder}/2.csv"]:
            for rounds in (True, False):
                batches = mx.io.CSVIter(data_csv=paths, data_shape=2, batch_size=3, round_batch=rounds)
                _KEPT.append(batches)
                found.append(_epochs(batches, lambda batch: batch.index.tolist(), 3))
    return found


@SUITE.scenario("1.9")
def csv_large_ids(mx):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ids.csv").write_text("9007199254740993,-3\n")
        batches = mx.io.CSVIter(data_csv=f"{folder}/ids.csv", data_shape=(2,), batch_size=1, dtype="int64")
        _KEPT.append(batches)
        return next(batches).data[0].asnumpy().tolist()


def _saved(image, kind, orientation=1):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    image.save(buffer, kind, exif=exif.tobytes(), quality=100)
    return buffer.getvalue()


@SUITE.scenario("1.9")
def image_orientations(mx):
    """Which of six flat tiles lies where."""
    tiles = Image.fromarray(np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((8, 8))).astype("uint8"))
    found = []
    for orientation in range(1, 9):
        jfif = _saved(tiles, "JPEG", orientation)
        camera = jfif[:2] + jfif[4 + int.from_bytes(jfif[4:6], "big") :]
        tiff = io.BytesIO()
        tiles.convert("RGB").save(tiff, "TIFF", tiffinfo={274: orientation})
        for content in (jfif, camera, _saved(tiles, "PNG", orientation), tiff.getvalue()):
            found.append(np.rint(mx.image.imdecode(content).asnumpy()[4::8, 4::8, 0] / 50))
    return found


@SUITE.scenario("1.9")
def image_colours(mx):
    pixels, found = np.random.RandomState(0).randint(0, 256, (2, 4, 4)).astype("uint8").tobytes(), []
    for mode, kind in [("RGBA", "PNG"), ("RGBA", "TIFF"), ("CMYK", "TIFF")]:
        buffer = io.BytesIO()
        Image.frombytes(mode, (4, 2), pixels).save(buffer, kind)
        found += [mx.image.imdecode(buffer.getvalue(), flag) for flag in (0, 1)]
    return found


def _listed(folder, labels):
    for index in range(len(labels)):
        Image.new("RGB", (1, 1), (index, 0, 0)).save(f"{folder}/{index}.png")
    random.seed(0)
    return {"imglist": [[label, f"{index}.png"] for index, label in enumerate(labels)], "path_root": folder}


@SUITE.scenario("1.9")
def image_batches(mx):
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for handle in HANDLES:
            options = _listed(folder, range(5)) | {"shuffle": True, "last_batch_handle": handle}
            found.append(_epochs(mx.image.ImageIter(3, (3, 1, 1), **options)))
        boxes = _listed(folder, [[2, 5, index, 0.25, 0.25, 0.5, 0.5] for index in range(4)])
        found.append(_epochs(mx.image.ImageDetIter(3, (3, 1, 1), shuffle=True, **boxes)))
    return found


@SUITE.scenario("1.9")
def image_steps_of_a_subclass(mx):
    class Own(mx.image.ImageIter):
        def next_sample(self):
            label, content = super().next_sample()
            return label + 10, content

        def augmentation_transform(self, data):
            return data.astype("float32") + 1

        def postprocess_data(self, datum):
            return super().postprocess_data(datum) * 2

    with tempfile.TemporaryDirectory() as folder:
        batches = Own(2, (3, 1, 1), dtype="int32", **_listed(folder, range(3)))
        return [batches.seq, batches.num_image, next(batches).label[0].dtype, _epochs(batches, count=2)]
