import io
import struct
import zipfile

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadFile, MissingFile
from runtime.core.formats import params

VALUES = np.array([[0, 1.5, 0], [0, 0, 0], [2, 0, -3]], "<f4")


def shape(*sizes):
    return struct.pack(f"<i{len(sizes)}q", len(sizes), *sizes)


def listing(*arrays, names=()):
    tail = b"".join(struct.pack("<Q", len(name)) + name for name in names)
    return (
        struct.pack("<QQQ", 0x112, 0, len(arrays)) + b"".join(arrays) + struct.pack("<Q", len(names)) + tail
    )


def tail(code=0, device=1):
    return struct.pack("<iii", device, 0, code)


def sparse(kind, values, *indices, dense=(3, 3)):
    values = np.asarray(values, "<f4")
    layouts = b"".join(struct.pack("<i", 6) + shape(len(each)) for each in indices)
    data = values.tobytes() + b"".join(np.array(each, "<i8").tobytes() for each in indices)
    return (
        struct.pack("<Ii", 0xF993FAC9, kind) + shape(*values.shape) + shape(*dense) + tail() + layouts + data
    )


def numpy_file(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


def sparse_zip(kind, **parts):
    stream = io.BytesIO(numpy_file(np.savez, **{f"w/{name}": np.array(part) for name, part in parts.items()}))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("w/format.npy", b"\x93NUMPY\x01\x00garbled\n" + kind)
    return stream.getvalue()


LAYOUTS = {
    "row_sparse npz": sparse_zip(b"row_sparse", shape=(3, 3), data=VALUES[[0, 2]], indices=[0, 2]),
    "csr npz": sparse_zip(
        b"csr", shape=(3, 3), data=VALUES[VALUES != 0], indptr=[0, 1, 1, 3], indices=[1, 0, 2]
    ),
    "v0": listing(struct.pack("<III", 2, 3, 3) + tail() + VALUES.tobytes()),
    "v1": listing(struct.pack("<I", 0xF993FAC8) + shape(3, 3) + tail() + VALUES.tobytes()),
    "v2 from a GPU": listing(struct.pack("<Ii", 0xF993FAC9, 0) + shape(3, 3) + tail(0, 2) + VALUES.tobytes()),
    "v3 named": listing(
        struct.pack("<Ii", 0xF993FACA, 0) + shape(3, 3) + tail() + VALUES.tobytes(), names=[b"w"]
    ),
    "bfloat16": listing(
        struct.pack("<Ii", 0xF993FAC9, 0) + shape(3, 3) + tail(12) + VALUES.view("<u2")[:, 1::2].tobytes()
    ),
    "row_sparse": listing(sparse(1, VALUES[[0, 2]], [0, 2])),
    "row_sparse, saved before it was ready": listing(
        sparse(1, VALUES[[0, 2]], [0, 2]).replace(shape(2, 3), shape(0, 3), 1)
    ),
    "csr": listing(sparse(2, [1.5, 2, -3], [0, 1, 1, 3], [1, 0, 2])),
    "npy": numpy_file(np.save, np.asfortranarray(VALUES).astype(">f4")),
    "npz": numpy_file(np.savez, w=VALUES),
    "compressed npz": numpy_file(np.savez_compressed, w=VALUES),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_loads_densely(layout):
    loaded = mx.nd.load_frombuffer(LAYOUTS[layout])
    (array,) = loaded.values() if isinstance(loaded, dict) else loaded
    assert np.dtype(array.dtype).name == ("bfloat16" if layout == "bfloat16" else "float32")
    np.testing.assert_array_equal(array.asnumpy(), VALUES)


@pytest.mark.parametrize(("version", "magic"), [("1.9", 0xF993FAC9), ("2.0", 0xF993FACA)])
def test_saving_writes_the_layout_of_the_dialect(version, magic, tmp_path):
    mx.use_dialect(version)
    mx.nd.save(tmp_path / "p", {"é": mx.nd.array(VALUES)})
    array = struct.pack("<Ii", magic, 0) + shape(3, 3) + tail() + VALUES.tobytes()
    assert (tmp_path / "p").read_bytes() == listing(array, names=["é".encode()])


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int8", "int32", "int64", "bool"])
@pytest.mark.parametrize("sizes", [(), (0, 2), (2, 3)])
def test_round_trips(dtype, sizes, tmp_path):
    array = np.random.default_rng(0).integers(0, 99, sizes).astype(dtype)
    params.save(tmp_path / "list", {"a": array}, numpy_shapes=True)
    params.save_zip(tmp_path / "zip", {"a": array})
    for name in ("list", "zip"):
        np.testing.assert_array_equal(params.load(tmp_path / name)["a"], array, strict=True)


def inflating_zip():
    """It declares members that add up to more than the limit."""
    content = bytearray(numpy_file(np.savez_compressed, a=VALUES, b=VALUES))
    start = 0
    while (start := content.find(b"PK\x01\x02", start + 1)) > 0:
        content[start + 24 : start + 28] = struct.pack("<I", 3 << 30)
    return bytes(content)


def zip_of(name):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (bytes(600), "zeros"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b'{"nodes": []}', "swapped"),
        (b"\x80\x02}q\x00.", "pickle"),
        (b"model".ljust(257, b"\0") + b"ustar", "tar"),
        (struct.pack("<Q", 64) + b'{"weight":{', "safetensors"),
        (zip_of("archive/data.pkl"), "data.pkl"),
        (numpy_file(np.save, np.array([{}], object)), "dtype object"),
        (LAYOUTS["v1"][:-20], "truncated"),
        (struct.pack("<QQQ", 0x112, 0, 1 << 40), "claims"),
        (listing(struct.pack("<I", 0xF993FAC8) + shape(1 << 40) + tail()), "claims"),
        (listing(sparse(2, [], [], [], dense=(1 << 40, 1))), "too large"),
        (listing(sparse(1, VALUES[:1], [-1])), "indices"),
        (listing(sparse(2, [1], [0, 1, 1, 1], [3])), "indices"),
        (inflating_zip(), "too large"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_accidents_are_named(content, words):
    with pytest.raises(BadFile, match=words):
        mx.nd.load_frombuffer(content)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(MissingFile, match="absent"):
        mx.nd.load(tmp_path / "absent")
    with pytest.raises(MissingFile, match="folder"):
        mx.nd.save(tmp_path / "absent" / "p", [])
    with pytest.raises(BadFile, match="directory"):
        mx.nd.load(tmp_path)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "p"
    params.save(path, [VALUES], False)
    path.chmod(0o600)
    with pytest.raises(KeyError):
        params.save(path, [VALUES * 2, VALUES.astype("complex64")], False)
    np.testing.assert_array_equal(params.load(path)[0], VALUES)
    params.save(path, [], False)
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damage_gives_arrays_or_our_error(layout, monkeypatch):
    monkeypatch.setattr(params, "MAX_EXPANDED_BYTES", 1 << 20)
    random, whole, refused = np.random.default_rng(0), LAYOUTS[layout], 0
    damaged = [whole[:size] for size in range(len(whole))]
    for _ in range(400):
        content = bytearray(whole)
        for place in random.integers(0, len(whole), random.integers(1, 4)):
            content[place] = random.choice([0, 1, 2, 127, 255, random.integers(256)])
        damaged.append(bytes(content))
    for content in damaged:
        try:
            params.parse(content, "fuzz")
        except BadFile:
            refused += 1
    assert refused >= len(whole)


def test_a_failed_export_leaves_the_old_pair(tmp_path, monkeypatch):
    def export(activation):
        net = mx.gluon.nn.Dense(2, activation)
        net.initialize()
        net.hybridize()
        net(mx.nd.ones((1, 2)))
        net.export(tmp_path / "net")

    def fill_disk(*ignored):
        raise OSError(28, "No space left on device")

    export("relu")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(params, "elements_of", fill_disk)
    with pytest.raises(OSError, match="net-0000.params"):
        export("tanh")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
