"""Uses of record files, to be compared with MXNet."""

import hashlib
import io
import random
from pathlib import Path

import numpy as np
from PIL import Image

from tests.recorded_answers import EXACT, Suite, Tolerance

SUITE = Suite(__file__, EXACT)
MARKER = b"\x0a\x23\xd7\xce"
PAYLOADS = [
    b"",
    b"abc",
    MARKER,
    MARKER * 3,
    b"abcd" + MARKER,
    MARKER + b"z",
    b"ab" + MARKER + b"cd" + MARKER + b"e",
]
BOXES = [2, 5, 1, 0.1, 0.2, 0.5, 0.6, 2, 0.55, 0.3, 0.9, 0.95]
DETECTION = {"kind": "ImageDetRecordIter"}
CROPS = {**DETECTION, "rand_crop_prob": 1, "min_crop_scales": 0.3}
CROPS.update(min_crop_aspect_ratios=0.5, max_crop_aspect_ratios=2)

ORDERS = {
    "round": {},
    "unrounded": {"kind": "ImageRecordIter_v1", "round_batch": False},
    "larger than the file": {"batch_size": 9},
    "part by bytes": {"num_parts": 2, "part_index": 1, "batch_size": 1},
    "part by index": {"num_parts": 3, "part_index": 1, "batch_size": 1, "path_imgidx": "numbered.idx"},
    "two files": {"path_imgrec": "numbered.rec;numbered.rec", "batch_size": 7},
    "listed": {"path_imglist": "numbered.lst", "label_width": 2},
}
# Each has the most that a value may differ by.
PIXELS = {
    "centre": ({"mirror": True, "mean_g": 3, "std_r": 2, "scale": 0.5}, 0),
    "enlarged": ({"data_shape": (3, 10, 4)}, 1),
    "gray": ({"data_shape": (1, 4, 5)}, 0),
    **{f"resize {method}": ({"resize": 6, "inter_method": method}, 1) for method in (0, 1, 2, 3, 4, 9)},
    "pad": ({"pad": 2, "fill_value": 9, "data_shape": (3, 12, 2)}, 0),
    "rotate": ({"rotate": 30}, 4),
    "stretch": ({"rotate_list": "20", "min_aspect_ratio": 1.5, "max_aspect_ratio": 1.5}, 4),
    "shrink": ({"min_random_scale": 0.7, "max_random_scale": 0.7}, 4),
    "crop size": ({"min_crop_size": 7, "max_crop_size": 7}, 1),
    "uint8": ({"kind": "ImageRecordUInt8Iter"}, 0),
    "int8": ({"kind": "ImageRecordInt8Iter", "mean_r": 10.6, "mean_g": 250}, 0),
    "mean image": ({"mean_img": "mean.bin", "mirror": True}, 1e-3),
    "boxes": ({**DETECTION, "rand_mirror_prob": 1, "label_pad_width": 14, "std_r": 2}, 1),
    "boxes fit": ({**DETECTION, "resize_mode": "fit", "mean_r": 3}, 1),
}
RANDOM = {
    "crop": ("ramps", {"rand_crop": True, "rand_mirror": True, "pad": 2}),
    "resized crop": (
        "ramps",
        {"random_resized_crop": True, "min_random_area": 0.08, "max_aspect_ratio": 0.25},
    ),
    "affine": ("ramps", {"max_rotate_angle": 40, "max_shear_ratio": 0.5, "min_random_scale": 0.5}),
    "jitter": ("colours", {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4}),
    "hsl": ("colours", {"random_h": 36, "random_s": 50, "random_l": 50}),
    "pca": ("colours", {"pca_noise": 0.3}),
    "light": ("colours", {"max_random_contrast": 0.3, "max_random_illumination": 20, "mean_r": 100}),
    "box pad": ("ramps", {**DETECTION, "rand_pad_prob": 1, "max_pad_scale": 3}),
    "box crop": ("ramps", {**CROPS, "num_crop_sampler": 2, "min_crop_overlaps": (0.1, 0.5)}),
    "box colours": ("colours", {**DETECTION, "random_hue_prob": 0.5, "max_random_hue": 40}),
}


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(content := io.BytesIO(), kind)
    return content.getvalue()


def write(mx, stem, contents, labels=None):
    """Record i has the key i, the id i and, unless there are `labels`, the label i."""
    writer = mx.recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w")
    for key, content in enumerate(contents):
        writer.write_idx(key, mx.recordio.pack((0, labels[key] if labels else key, key, 0), content))
    writer.close()
    return f"{stem}.rec"


def pictures(count, height=9, width=12):
    """Smooth, so that a fraction of a pixel makes little difference."""
    coarse = np.random.RandomState(0).randint(0, 256, (count, 3, 3, 3)).astype("uint8")
    return [np.asarray(Image.fromarray(each).resize((width, height), Image.BILINEAR)) for each in coarse]


def iterator(mx, path, kind="ImageRecordIter", **settings):
    usual = {"path_imgrec": path, "data_shape": (3, 4, 5), "batch_size": 3, "preprocess_threads": 1}
    return getattr(mx.io, kind)(**{**usual, "verbose": False, **settings})


def epochs(batches, count=2):
    found = []
    for _ in range(count):
        found.append([[batch.label[0].asnumpy().round().tolist(), batch.pad] for batch in batches])
        batches.reset()
    return found


def numbered(mx):
    Path("numbered.lst").write_text("".join(f"{key}\t{50 + key}\t{60 + key}\tx.jpg\n" for key in range(7)))
    return write(mx, "numbered", [encoded(pictures(1)[0], "BMP")] * 7)


@SUITE.scenario("1.9")
def file_digests(mx):
    write(mx, "markers", PAYLOADS, [[1.5, 2]] * 3 + [3] * 4)
    return [hashlib.sha1(Path(f"markers.{each}").read_bytes()).hexdigest() for each in ("rec", "idx")]


def order(mx, name):
    return epochs(iterator(mx, numbered(mx), **ORDERS[name]))


@SUITE.scenario("1.9")
def python_iterators(mx):
    path, index = numbered(mx), {"path_imgidx": "numbered.idx"}
    boxes = write(
        mx, "boxes", map(encoded, pictures(5)), [[2, 5] + [i, 0, 0, 1, 1] * (1 + i % 2) for i in range(5)]
    )
    random.seed(1)
    cases = [
        {},
        {"last_batch_handle": "roll_over"},
        {**index, "shuffle": True},
        {**index, "num_parts": 2, "part_index": 1},
        {**index, "path_imglist": "numbered.lst", "label_width": 2},
    ]
    found = [epochs(mx.image.ImageIter(3, (3, 4, 5), path_imgrec=path, **each)) for each in cases]
    for each in ({}, {"path_imgidx": "boxes.idx", "shuffle": True}):
        random.seed(1)
        found.append(epochs(mx.image.ImageDetIter(2, (3, 4, 5), path_imgrec=boxes, **each), 1))
    return found


def pixels(mx, name):
    settings = PIXELS[name][0]
    labels = [BOXES, BOXES[:7]] if settings.get("kind") == DETECTION["kind"] else None
    batch = iterator(
        mx, write(mx, "smooth", map(encoded, pictures(2)), labels), batch_size=2, **settings
    ).next()
    data, label = batch.data[0].asnumpy(), batch.label[0].asnumpy()
    return [data.dtype.name, *(each.astype(float).round(3).tolist() for each in (data[0], label))]


def spread(mx, name, count):
    """The mean and the deviation of some pixels and, for boxes, of the first box."""
    picture, settings = RANDOM[name]
    rows, columns = np.mgrid[:20, :28]
    image = np.dstack([columns * 9, rows * 12, rows * 0]).astype("uint8")
    image = image if picture == "ramps" else pictures(1, 4, 5)[0]
    path = write(mx, "same", [encoded(image, "BMP")] * count, [BOXES] * count if "kind" in settings else None)
    batch = iterator(mx, path, batch_size=count, **settings).next()
    data, label = batch.data[0].asnumpy(), batch.label[0].asnumpy().reshape(count, -1)
    values = np.hstack(
        [data[:, :, 0, 0], data[:, :, 3, 4], data[:, :, 3, 4] - data[:, :, 0, 0], 100 * label[:, 7:11]]
    )
    return [each.astype(float).round(2).tolist() for each in (values.mean(axis=0), values.std(axis=0))]


for name in ORDERS:
    SUITE.add(f"order: {name}", order, name)
for name, (_, most) in PIXELS.items():
    SUITE.add(f"pixels: {name}", pixels, name, tolerance=Tolerance(most))
for name in RANDOM:
    SUITE.add(f"spread: {name}", spread, name, 5000)
