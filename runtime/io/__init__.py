"""`mx.io`: iterators over batches, for Module."""

from __future__ import annotations

from ..core.errors import Unsupported
from .arrays import NDArrayIter
from .batches import DataBatch, DataDesc, DataIter
from .files import CSVIter, MNISTIter
from .libsvm import LibSVMIter
from .records import (
    ImageDetRecordIter,
    ImageRecordInt8Iter,
    ImageRecordIter,
    ImageRecordIter_v1,
    ImageRecordUInt8Iter,
    ImageRecordUInt8Iter_v1,
)
from .wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]


class MXDataIter(DataIter):
    """MXNet's wrapper of a native iterator. It is not supported, and raises when it is made."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        problem = "mx.io.MXDataIter is not supported: it wraps a handle of MXNet's C API"
        raise Unsupported(f"{problem}. Use ImageRecordIter, CSVIter or another iterator.", op="MXDataIter")
