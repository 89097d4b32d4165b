"""Image datasets. They are read from a local folder, and never downloaded."""

from __future__ import annotations

import os
import tarfile
import warnings
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ....base import data_dir
from ....core.devices import CPU
from ....core.errors import BadFile, MissingFile
from ....core.formats.files import PathLike, read_bytes
from ....core.formats.idx import read_idx
from ....core.formats.image_lists import read_list
from ....frontend.array import Array, from_host
from ....frontend.namespace import default_arrays
from ....image.decoding import imdecode, imread
from ....recordio import unpack
from ..dataset import Dataset, RecordFileDataset
from ..rows import row_of

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

Transform = Callable[[Array, Any], object] | None


class _InMemory(Dataset):
    """(image, label) pairs from the files that the dataset's authors publish."""

    _folder: ClassVar[str]

    def __init__(self, root: PathLike | None = None, train: bool = True, transform: Transform = None) -> None:
        self._root = os.path.expanduser(root or os.path.join(data_dir(), "datasets", self._folder))
        self._train, self._transform = train, transform
        images, labels = self._read()
        if len(images) != len(labels):
            raise BadFile(
                f"{self._root} holds {len(images)} images, but {len(labels)} labels", file=self._root
            )
        self._data, self._label = from_host(default_arrays(), images, CPU, "uint8"), labels.astype("int32")

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _missing(self, name: str) -> MissingFile:
        return MissingFile(
            f"{type(self).__name__} needs {name} in {self._root}. Datasets are never downloaded: "
            "put the file there, or pass the folder that has it as root.",
            file=os.path.join(self._root, name),
        )

    def __len__(self) -> int:
        return len(self._label)

    def __getitem__(self, idx: int | slice) -> Any:
        sample = row_of(self._data, idx), self._label[idx]
        return sample if self._transform is None else self._transform(*sample)


class MNIST(_InMemory):
    """Handwritten digits as (28 x 28 x 1 uint8 image, int32 label), from the four idx files, gzipped or not.

    Args:
        root: The folder of the files; by default, this dataset's in `datasets` under `MXNET_HOME`.
        train: Whether to read the training set, rather than the test set.
        transform: Maps (image, label) to the sample that is given in their place.
    """

    _folder = "mnist"

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        part = "train" if self._train else "t10k"
        return self._idx(f"{part}-images-idx3-ubyte", 3)[..., None], self._idx(f"{part}-labels-idx1-ubyte", 1)

    def _idx(self, name: str, rank: int) -> np.ndarray:
        path = next(
            (each for each in (Path(self._root, f"{name}.gz"), Path(self._root, name)) if each.exists()), None
        )
        if path is None:
            raise self._missing(f"{name}.gz")
        return read_idx(path, rank)


class FashionMNIST(MNIST):
    """Pictures of clothes, with the format and the arguments of `MNIST`."""

    _folder = "fashion-mnist"


class CIFAR10(_InMemory):
    """Photographs of 32 x 32 x 3 in ten classes, from the binary version, unpacked or not.

    The arguments are those of `MNIST`.
    """

    _folder = "cifar10"
    _archive, _unpacked, _label_count, _label_column = "cifar-10-binary.tar.gz", "cifar-10-batches-bin", 1, 0

    def _names(self) -> list[str]:
        return [f"data_batch_{index}.bin" for index in range(1, 6)] if self._train else ["test_batch.bin"]

    def _content(self, name: str) -> bytes:
        for path in (Path(self._root, name), Path(self._root, self._unpacked, name)):
            if path.exists():
                return read_bytes(path)
        if (archive := Path(self._root, self._archive)).exists():
            try:
                with tarfile.open(archive) as members:
                    for member in members:
                        if member.isfile() and Path(member.name).name == name:
                            return members.extractfile(member).read()  # type: ignore[union-attr]
            except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
                raise BadFile(f"{archive} is damaged: {error}", file=str(archive)) from None
        raise self._missing(f"{name} or {self._archive}")

    def _read(self) -> tuple[np.ndarray, np.ndarray]:
        width, parts = self._label_count + 3 * 32 * 32, []
        for name in self._names():
            if len(content := self._content(name)) % width:
                raise BadFile(f"{name} in {self._root} does not hold a whole number of images", file=name)
            parts.append(np.frombuffer(content, "uint8").reshape(-1, width))
        rows = np.concatenate(parts)
        return rows[:, self._label_count :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[
            :, self._label_column
        ]


class CIFAR100(CIFAR10):
    """Photographs in 20 classes or, with `fine_label`, in 100. The other arguments are those of `MNIST`."""

    _folder = "cifar100"
    _archive, _unpacked, _label_count = "cifar-100-binary.tar.gz", "cifar-100-binary", 2

    def __init__(
        self,
        root: PathLike | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform = None,
    ) -> None:
        self._label_column = int(fine_label)
        super().__init__(root, train, transform)

    def _names(self) -> list[str]:
        return ["train.bin" if self._train else "test.bin"]


class ImageFolderDataset(Dataset):
    """JPEG and PNG images in a folder for each class. `synsets` lists the classes, and `items` (file, label).

    Args:
        root: The folder that holds the classes' folders.
        flag: 1 reads images in colour, and 0 in gray.
        transform: Maps (image, label) to the sample that is given in their place.
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform = None) -> None:
        self._root, self._flag, self._transform = os.path.expanduser(root), flag, transform
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        if not os.path.isdir(root):
            raise MissingFile(f"{root}: no such folder", file=root)
        entries = sorted(Path(root).iterdir())
        folders = [entry for entry in entries if entry.is_dir()]
        files = [(path, label) for label, folder in enumerate(folders) for path in sorted(folder.iterdir())]
        self.synsets = [folder.name for folder in folders]
        self.items: list[tuple[str, int]] = [
            (os.path.join(root, path.parent.name, path.name), label)
            for path, label in files
            if path.suffix.lower() in self._exts
        ]
        if skipped := len(entries) - len(folders) + len(files) - len(self.items):
            warnings.warn(
                f"{skipped} files in {root} are skipped: "
                f"only {', '.join(self._exts)} files in a class's folder count",
                stacklevel=3,
            )

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: int) -> Any:
        path, label = self.items[idx]
        image = imread(path, self._flag)
        return (image, label) if self._transform is None else self._transform(image, label)


class ImageListDataset(Dataset):
    """The (image, label) pairs that a list names.

    Args:
        root: The folder that all paths start from.
        imglist: A `.lst` file, or a list of [label, path].
        flag: 1 reads images in colour, and 0 in gray.
    """

    def __init__(
        self,
        root: PathLike = ".",
        imglist: PathLike | Sequence[Sequence[ArrayLike]] | None = None,
        flag: int = 1,
    ) -> None:
        root, self._flag = os.path.expanduser(root), flag
        listed = os.path.join(root, imglist) if isinstance(imglist, str | os.PathLike) else imglist or []
        self.items = [(os.path.join(root, path), label) for label, path in read_list(listed).values()]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, idx: int) -> tuple[Array, Array]:
        path, label = self.items[idx]
        return imread(path, self._flag), from_host(default_arrays(), label, CPU, None)


class ImageRecordDataset(RecordFileDataset):
    """The (image, label) pairs of a record file.

    Args:
        filename: The `.rec` file. Its `.idx` file must be beside it.
        flag: 1 reads images in colour, and 0 in gray.
        transform: Maps (image, label) to the sample that is given in their place.
    """

    def __init__(self, filename: PathLike, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: int) -> Any:
        header, content = unpack(super().__getitem__(idx))
        image = imdecode(content, self._flag)
        return (image, header.label) if self._transform is None else self._transform(image, header.label)
