"""What MXNet refuses, gets wrong or leaves to chance."""

import io

import numpy as np
import pytest
from PIL import Image

import runtime as mx
from runtime.core.errors import BadArgument, BadFile


@pytest.mark.parametrize("row", ["#N/A,4", "#DIV/0!,4", "3,#REF!", "# 3,4", ",4", ",", "3,", "3;4", "3,4,5"])
def test_no_row_of_a_csv_file_is_skipped(row, tmp_path):
    (path := tmp_path / "x.csv").write_text(f"1,2\n\n{row}\n5,6\n")
    with pytest.raises(BadFile, match=r"x\.csv: line 3"):
        mx.io.CSVIter(path, (2,), 1)


@pytest.mark.parametrize("cell", ["nan", "3000000000"])
def test_a_number_that_the_dtype_cannot_hold_is_refused(cell, tmp_path):
    (path := tmp_path / "x.csv").write_text(f"1\n{cell}\n")
    with pytest.raises(BadFile, match="line 2.*int32"):
        mx.io.CSVIter(path, (1,), 1, dtype="int32")


def test_time_major_samples_stay_whole_and_keep_their_labels():
    steps = np.arange(2)[:, None] * 10 + np.arange(6)
    np.random.seed(0)
    batches = list(mx.io.NDArrayIter(steps, np.arange(6), 3, shuffle=True, layout="TN"))
    labels = np.concatenate([each.label[0].asnumpy() for each in batches])
    assert sorted(labels) == list(range(6)) != labels.tolist()
    assert np.hstack([each.data[0].asnumpy() for each in batches]).tolist() == [[*labels], [*labels + 10]]


def test_a_layout_needs_a_batch_axis():
    with pytest.raises(BadArgument, match="'TC'"):
        mx.io.NDArrayIter(np.ones((2, 2)), layout="TC")


def noise_as_jpeg(**options):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 48, 3), "uint8")).save(
        buffer, "JPEG", **options
    )
    return buffer.getvalue()


@pytest.mark.parametrize(("missing", "rows"), [(1, 48), (2, 64), (200, 32)])
def test_a_jpeg_is_decoded_as_far_as_it_goes(missing, rows):
    content = noise_as_jpeg()
    found, whole = (
        mx.image.imdecode(content[:-missing]).asnumpy(),
        np.asarray(Image.open(io.BytesIO(content))),
    )
    assert found.shape == whole.shape and (found[: rows - 2] == whole[: rows - 2]).all()


def test_an_iterator_names_the_image_that_it_cannot_decode(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(noise_as_jpeg(progressive=True)[:-200])
    with pytest.raises(BadFile, match="cut.jpg cannot be decoded"):
        next(mx.image.ImageIter(1, (3, 64, 48), imglist=[[0, "cut.jpg"]], path_root=tmp_path))


def test_from_numpy_shares_an_array_and_its_views_each_time():
    host = np.zeros(3, "float32")
    first, second, tail = mx.nd.from_numpy(host), mx.nd.from_numpy(host), mx.nd.from_numpy(host[2:])
    second[1], tail[0] = 1, 2
    assert host.tolist() == first.asnumpy().tolist() == [0, 1, 2] and not host.flags.writeable


def test_from_numpy_never_writes_to_bytes():
    content = bytes(8)
    mx.nd.from_numpy(np.frombuffer(content, "float32"))[:] = 1
    assert not any(content)
