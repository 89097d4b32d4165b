"""Mistakes with record files are blamed on the line that opens them, or on its `data_shape`."""

from pathlib import Path

import pytest

import runtime as mx
from tests.diagnose.conftest import edited
from tests.records.scenarios import encoded, pictures, write

MENDED = {
    "contrast": """
        net = nn.Dense(2)
        net.initialize()
        train = mx.io.ImageRecordIter(path_imgrec="a.rec", batch_size=2, data_shape=(3, 8, 8))
        held_out = mx.io.ImageRecordIter(
            path_imgrec="a.rec", batch_size=2,
            data_shape=(3, 9, 9))  # <- here
        for batch in train:
            net(batch.data[0])
        for batch in held_out:
            net(gluon.utils.split_and_load(batch.data[0], [mx.cpu()])[0] / 255)
        """,
    "channels": """
        net = nn.Conv2D(4, 3, in_channels=3)
        net.initialize()
        shape = (1, 8, 8)  # <- here
        for batch in mx.image.ImageIter(2, shape, path_imgrec="a.rec"):
            net(batch.data[0])
        """,
    "module": """
        scores = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4), name="softmax")
        train = mx.io.ImageRecordIter(path_imgrec="a.rec", batch_size=2, data_shape=(3, 8, 8))
        held_out = mx.io.ImageRecordIter(path_imgrec="a.rec", batch_size=2, data_shape=(3, 9, 9))  # <- here
        mx.mod.Module(scores).fit(train, held_out, num_epoch=1)
        """,
    "channels last": """
        mx.io.ImageRecordIter(path_imgrec="a.rec", batch_size=2, data_shape=(8, 8, 3))  # <- here
        """,
    "labels": """
        train = mx.io.ImageRecordIter(path_imgrec="wide.rec", batch_size=1, data_shape=(3, 8, 8))  # <- here
        train.next()
        """,
}


@pytest.fixture(autouse=True)
def files(run_source):
    write(mx, "a", map(encoded, pictures(4)))
    write(mx, "wide", map(encoded, pictures(1)), [[1, 2]])


@pytest.mark.parametrize("name", MENDED)
def test_the_edit_mends_the_script(name, run_source):
    finding = run_source(MENDED[name]).only("bad-argument" if name == "channels last" else "shape-conflict")
    assert run_source(edited(MENDED[name], finding.fixes[0])).error is None


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stale_index_is_blamed_on_the_dataset(workers, run_source):
    Path("a.idx").write_text("0\t0\n1\t40\n")
    finding = run_source(f"""
        images = gluon.data.vision.ImageRecordDataset("a.rec")  # <- here
        for batch in gluon.data.DataLoader(images, 2, num_workers={workers}):
            pass
        """).only("bad-record")
    assert "offset 40 of a.rec" in finding.title and "index" in finding.fixes[0].text


def test_a_missing_file_is_not_blamed_on_a_number(run_source):
    source = 'mx.io.ImageRecordIter(path_imgrec="b.rec", batch_size=2, data_shape=(3, 8, 8))  # <- here'
    assert "correct the path" in run_source(source).only("bad-record").fixes[0].text


def test_a_libsvm_file_that_is_too_wide_gets_the_shape_that_fits_every_line(run_source):
    Path("a.svm").write_text("1 5:1\n0 2:1 7:1\n1 6:1\n")
    source = 'mx.io.LibSVMIter(data_libsvm="a.svm", data_shape=(5,), batch_size=1)  # <- here'
    finding = run_source(source).only("bad-file")
    assert "line 2" in finding.title and "data_shape=(8,)" in edited(source, finding.fixes[0])


def test_numbers_in_a_damaged_line_are_not_taken_for_sizes(run_source):
    Path("a.svm").write_text("1 1:1\n0 2:1 4;5\n")
    source = 'mx.io.LibSVMIter(data_libsvm="a.svm", data_shape=(5,), batch_size=1)  # <- here'
    (fix,) = run_source(source).only("bad-file").fixes
    assert "line 2 of the file" in fix.text and not fix.edits
