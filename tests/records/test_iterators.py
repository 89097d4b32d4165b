"""What the record iterators promise beyond MXNet's answers."""

import colorsys
import multiprocessing
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import runtime as mx
from runtime.core import errors
from runtime.core.formats.jpeg import plain_jpeg
from runtime.core.ops import resampling
from runtime.core.targets.cpu.native import resizing
from runtime.io.records import colours
from tests.records.scenarios import BOXES, encoded, epochs, iterator, numbered, pictures, write

RECIPE = {"shuffle": True, "random_resized_crop": True, "min_random_area": 0.2, "rand_mirror": True}
RECIPE |= {"brightness": 0.3, "inter_method": 10}


def two_epochs(batches):
    found = [batch.data[0].asnumpy() for batch in batches]
    batches.reset()
    return np.concatenate(found + [batch.data[0].asnumpy() for batch in batches])


@pytest.mark.parametrize("index", ["", "a.idx"])
def test_a_seed_fixes_the_results_whatever_the_threads(index):
    path = write(mx, "a", [encoded(each, "JPEG") for each in pictures(20)])
    one, many, other = (
        two_epochs(iterator(mx, path, path_imgidx=index, **RECIPE, **each))
        for each in ({"prefetch_buffer": 0}, {"preprocess_threads": 3}, {"seed": 1})
    )
    assert np.array_equal(one, many) and not np.array_equal(one, other)


def test_seed_aug_repeats_the_augmentation_in_each_epoch():
    path = numbered(mx)
    for seed_aug in (None, 3):
        first, second = np.split(
            two_epochs(iterator(mx, path, batch_size=7, rand_crop=True, seed_aug=seed_aug)), 2
        )
        assert np.array_equal(first, second) == (seed_aug is not None)


@pytest.mark.parametrize(
    "settings", [{"path_imgidx": "a.idx", "shuffle": True}, {"shuffle": True}, {"shuffle_chunk_size": 1}]
)
def test_shuffled_parts_hold_each_record_once(settings):
    path, seen = write(mx, "a", [encoded(pictures(1)[0]) + bytes(200_000)] * 40), []
    for part in range(2):
        laps = epochs(iterator(mx, path, batch_size=1, num_parts=2, part_index=part, **settings))
        first, second = ([labels[0] for labels, _ in each] for each in laps)
        assert first != second and sorted(first) == sorted(second)
        seen += first
    assert sorted(seen) == [*range(40)]


def test_reset_in_the_middle_starts_again_and_ends_the_threads():
    before = set(threading.enumerate())
    batches = iterator(mx, numbered(mx))
    assert batches.iter_next() and batches.getlabel().asnumpy().tolist() == batches.getindex().tolist() == [
        0,
        1,
        2,
    ]
    batches.reset()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
    assert batches.next().label[0].asnumpy().tolist() == [0, 1, 2]


def test_a_forked_child_goes_on_where_its_parent_was():
    batches, context = iterator(mx, numbered(mx)), multiprocessing.get_context("fork")
    batches.next()
    results = context.Queue()
    context.Process(target=lambda: results.put(epochs(batches, 1)), daemon=True).start()
    assert results.get(timeout=30) == epochs(batches, 1) == [[[[3, 4, 5], 0], [[6, 0, 1], 2]]]


def test_a_batch_keeps_its_values_while_any_view_of_it_lives():
    images = [encoded(each, "JPEG") for each in pictures(30)]
    batches = iterator(mx, write(mx, "a", images), batch_size=1, data_shape=(3, 9, 12), prefetch_buffer=1)
    kept = {number: batch.data[0][0] for number, batch in enumerate(batches) if number % 3 == 0}
    for number, view in kept.items():
        assert np.array_equal(view.asnumpy(), mx.image.imdecode(images[number]).asnumpy().transpose(2, 0, 1))


def test_settings_as_text_four_channels_and_a_folder():
    Path("shards").mkdir()
    for name in "ab":
        write(mx, f"shards/{name}", [encoded(np.full((4, 5, 4), (9, 8, 7, 6), "uint8"))])
    batch = iterator(mx, "shards", data_shape="(4, 4, 5)", batch_size="2", mean_a="1", dtype="float16").next()
    assert batch.pad == 0 and batch.data[0].dtype == np.float16
    assert batch.data[0][:, :, 0, 0].asnumpy().tolist() == [[9, 8, 7, 5]] * 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"data_shape": (8, 8, 3)}, "channels, height, width"),
        ({"data_shape": (4, 4, 4)}, "offset 0 of numbered.rec has 3 channels"),
        ({"label_width": 2}, "offset 0 of numbered.rec has 1 labels"),
        ({"random_resized_crop": True, "rand_crop": True}, "excludes"),
        ({"min_crop_size": 20, "max_crop_size": 30}, "offset 0 of numbered.rec is 12 x 9"),
        ({"resize": "large"}, "resize='large'"),
        ({"num_parts": 9, "part_index": 8, "path_imgidx": "numbered.idx"}, "part 8 of 9"),
        ({"aug_seq": "mine"}, "aug_seq"),
        ({"dtype": "int32"}, "dtype"),
        ({"kind": "ImageDetRecordIter"}, "offset 0 of numbered.rec has a label that is not"),
        ({"kind": "ImageDetRecordIter", "min_crop_scales": (0.1, 0.2)}, "num_crop_sampler"),
    ],
)
def test_mistakes_are_named(settings, words):
    with pytest.raises(errors.MXNetError, match=words):
        iterator(mx, numbered(mx), **settings).next()


def test_what_mxnet_ignores_is_warned_of():
    with pytest.warns(UserWarning, match="ignores rand_corp.*Did you mean 'rand_crop'"):
        iterator(mx, numbered(mx), rand_corp=True)
    with pytest.warns(UserWarning, match="ignores mean_r,"):
        iterator(mx, numbered(mx), dtype="uint8", mean_r=1, std_r=1)


@pytest.mark.parametrize("method", resampling.METHODS)
def test_the_compiled_resize_is_the_reference(method):
    draw = np.random.default_rng(method)
    for _ in range(40):
        old, (height, width) = draw.integers(1, 12, (2, 2)).tolist()
        image = draw.integers(256, size=(*old, draw.choice([1, 3, 4])), dtype="uint8")
        image = [image, image[..., :3], image[::-1], image[:, ::-1]][draw.integers(4)]
        window = slice(draw.integers(height), height), slice(draw.integers(width), width)
        expected = resampling.resize(np, image, height, width, method)[window]
        found = resizing.resized_window(image, height, width, method, window)
        np.testing.assert_allclose(found.astype(int), expected, rtol=0, atol=1)


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"restart_marker_rows": 1}]
)
def test_the_top_rows_of_a_jpeg_are_those_of_the_whole(options):
    noise = np.random.default_rng(0).integers(256, size=(61, 23, 3), dtype="uint8")
    Image.fromarray(noise).save("a.jpg", **options)
    whole, jpeg = mx.image.imread("a.jpg").asnumpy(), plain_jpeg(Path("a.jpg").read_bytes())
    for count in range(1, 62):
        assert np.array_equal(jpeg.top_rows(count)[:count], whole[:count])


def test_unusual_jpegs_are_read_as_imdecode_reads_them():
    picture, exif = Image.fromarray(pictures(1, 16, 16)[0]), Image.Exif()
    exif[274] = 3
    picture.save("turned.jpg", exif=exif)
    turned = Path("turned.jpg").read_bytes()
    images = [turned, turned[:2] + turned[20:], turned[:-20]]  # with and without its JFIF segment, and cut
    for mode in ("L", "CMYK"):
        picture.convert(mode).save("a.jpg")
        images.append(Path("a.jpg").read_bytes())
    found = iterator(mx, write(mx, "a", images), batch_size=5, data_shape=(3, 16, 16)).next().data[0]
    expected = [mx.image.imdecode(each).asnumpy().transpose(2, 0, 1) for each in images]
    assert np.array_equal(found.asnumpy(), expected) and not np.array_equal(*expected[:2])
    with pytest.raises(errors.BadRecord, match="offset 0 of a.rec cannot be decoded"):
        iterator(mx, write(mx, "a", [turned.replace(b"\xff\xdb", b"\xff\xfe")])).next()  # no tables


def test_hsl_shifts_follow_colorsys():
    planes = np.random.default_rng(0).integers(256, size=(3, 1, 200)).astype("float32")
    expected = []
    for pixel in planes[:, 0].T / 255:
        hue, light, purity = np.clip(
            np.add(colorsys.rgb_to_hls(*pixel), (20 / 180, -10 / 255, 30 / 255)), 0, 1
        )
        expected.append(colorsys.hls_to_rgb(hue, light, purity))
    colours.shift_hsl(planes, 20, 30, -10)
    np.testing.assert_allclose(planes[:, 0].T, np.multiply(expected, 255), atol=6)


def test_draw_next():
    path = write(mx, "a", [encoded(np.full((20, 20, 3), (200, 100, 50), "uint8"))] * 2, [BOXES[:7], BOXES])
    boxes = mx.image.ImageDetIter(1, (3, 20, 20), path_imgrec=path, mean=np.full(3, 8), std=np.full(3, 4))
    first, _ = boxes.draw_next((1, 2, 3), 1, mean=np.full(3, 8), std=np.full(3, 4))
    expected = np.full((20, 20, 3), (50, 100, 200), "uint8")
    expected[4:13, [2, 10]] = expected[[4, 12], 2:11] = 3, 2, 1
    assert first.dtype == np.uint8 and np.array_equal(first, expected)
    boxes.reset()
    assert (next(boxes.draw_next((1, 2, 3), 1, mean=8, std=4, id2labels={1: "cat"})) != expected).any()
    with pytest.raises(errors.Unsupported, match="waitKey"):
        next(boxes.draw_next(waitKey=1))
