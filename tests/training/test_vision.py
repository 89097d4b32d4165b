import colorsys
import gzip
import io
import random
import struct
import tarfile

import numpy as np
import pytest
from PIL import Image

import runtime as mx
from runtime.core import errors
from runtime.gluon.data import vision
from runtime.gluon.data.vision import transforms

PIXELS = np.random.RandomState(0).randint(0, 256, (4, 6, 3)).astype("uint8")


@pytest.fixture
def folder(tmp_path):
    for index, name in enumerate(["cat/a.png", "cat/b.png", "dog/a.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(PIXELS // (index + 1)).save(tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_folder_to_batches(folder, version):
    mx.use_dialect(version, strict=True)
    dataset = vision.ImageFolderDataset(folder)
    prepare = transforms.Compose(
        [transforms.CenterCrop(4), transforms.ToTensor(), transforms.Normalize(0.5, 2)]
    )
    ((images, labels),) = mx.gluon.data.DataLoader(dataset.transform_first(prepare), 3)
    assert (dataset.synsets, labels.asnumpy().tolist()) == (["cat", "dog"], [0, 0, 1])
    assert isinstance(images, mx.np.ndarray) == (version == "2.0")
    np.testing.assert_allclose(
        images[0].asnumpy(), (PIXELS[:, 1:5].transpose(2, 0, 1) / 255 - 0.5) / 2, atol=1e-6
    )


def test_listed_images(folder):
    (folder / "all.lst").write_text("0\t7\tcat/a.png\n1\t8\tcat/b.png\n2\t9\tdog/a.png\n")
    image, label = vision.ImageListDataset(folder, "all.lst")[2]
    assert (image.asnumpy() == PIXELS // 3).all() and label.asscalar() == 9
    first, last = mx.image.ImageIter(2, (3, 4, 6), path_imglist=folder / "all.lst", path_root=folder)
    assert (first.data[0][0].asnumpy() == PIXELS.transpose(2, 0, 1)).all()
    assert (last.label[0].asnumpy().tolist(), last.pad) == ([9, 7], 1)


def test_mnist(tmp_path):
    with pytest.raises(FileNotFoundError, match="never downloaded"):
        vision.MNIST(tmp_path)
    images = struct.pack(">4i", 2051, 3, 4, 6) + PIXELS.tobytes()
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2i3b", 2049, 3, 5, 0, 4))
    image, label = vision.FashionMNIST(tmp_path, train=False)[2]
    assert (image.asnumpy() == PIXELS.reshape(3, 4, 6, 1)[2]).all() and label == 4
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images[:-1]))
    with pytest.raises(errors.BadFile, match="complete"):
        vision.MNIST(tmp_path, train=False)


def test_cifar_is_read_from_its_archive(tmp_path):
    row = bytes([3, 42] + [10] * 1024 + [20] * 1024 + [30] * 1024)
    with tarfile.open(tmp_path / "cifar-100-binary.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("cifar-100-binary/train.bin")
        member.size = len(row)
        archive.addfile(member, io.BytesIO(row))
    (image, coarse), (_, fine) = (vision.CIFAR100(tmp_path, fine)[0] for fine in (False, True))
    assert (image.shape, image[5, 9].asnumpy().tolist(), coarse, fine) == ((32, 32, 3), [10, 20, 30], 3, 42)


def test_bad_images_are_named(folder):
    path = folder / "cat" / "a.png"
    for content in (path.read_bytes()[:70], b"", b"<html>"):
        path.write_bytes(content)
        with pytest.raises(errors.BadFile, match="a.png"):
            mx.image.imread(path)


def test_saturation_and_hue():
    image = mx.nd.array(PIXELS)
    gray = (PIXELS @ [0.299, 0.587, 0.114])[..., None]
    np.testing.assert_allclose(
        mx.nd.image.random_saturation(image, 0.5, 0.5).asnumpy(), (PIXELS + gray) / 2, atol=1e-3
    )
    hue, *rest = colorsys.rgb_to_hsv(*PIXELS[0, 0].tolist())
    turned = mx.nd.image.random_hue(image, -0.3, -0.3)[0, 0].asnumpy()
    np.testing.assert_allclose(turned, colorsys.hsv_to_rgb((hue - 0.3) % 1, *rest), atol=1e-2)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("version", ["1.9", "2.0"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: transforms.RandomFlipLeftRight(0.25),
        lambda: transforms.RandomGray(0.25),
        lambda: transforms.RandomApply(transforms.RandomFlipTopBottom(1), 0.25),
        lambda: transforms.HybridRandomApply(transforms.RandomBrightness(0.5), 0.25),
    ],
)
def test_chances(make, version, hybridize):
    mx.use_dialect(version)
    random.seed(0)
    transform, image = make(), (mx.np if version == "2.0" else mx.nd).array(PIXELS, dtype="float32")
    transform.hybridize(hybridize)
    assert 30 < sum((transform(image).asnumpy() != PIXELS).any() for _ in range(200)) < 70


def test_random_crop_pads():
    cropped = transforms.RandomCrop((8, 6), pad=1, pad_value=9)(mx.nd.array(PIXELS)).asnumpy()
    assert (cropped == np.pad(PIXELS, ((1, 1), (1, 1), (0, 0)), constant_values=9)).all()
