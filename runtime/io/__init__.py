"""`mx.io`: iterators over batches, for Module."""

from __future__ import annotations

from typing import Any

from ..core.errors import Unsupported
from .arrays import NDArrayIter
from .batches import DataBatch, DataDesc, DataIter
from .files import CSVIter, MNISTIter
from .libsvm import LibSVMIter
from .wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]

_LEFT_OUT = {
    "RecordIO pipelines": """ImageDetRecordIter ImageRecordInt8Iter ImageRecordIter ImageRecordIter_v1
        ImageRecordUInt8Iter ImageRecordUInt8Iter_v1""",
    "MXNet's native readers": "MXDataIter",
}


def _left_out(name: str, feature: str) -> type[DataIter]:
    def refuse(self: Any, *arguments: Any, **keywords: Any) -> None:
        problem = f"mx.io.{name} is not supported: this runtime leaves out {feature}"
        raise Unsupported(f"{problem}. Use NDArrayIter or gluon.data.DataLoader.", op=name)

    return type(name, (DataIter,), {"__init__": refuse, "__module__": __name__})


globals().update({name: _left_out(name, why) for why, names in _LEFT_OUT.items() for name in names.split()})
