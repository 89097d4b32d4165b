"""`mx.runtime`: MXNet's build options, and whether this runtime offers each."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass

from .context import num_gpus
from .core.errors import BadArgument, suggestion

__all__ = ["Feature", "Features", "feature_list"]

_OPTIONS = """CUDA CUDNN NCCL CUDA_RTC CUTENSOR TENSORRT CPU_SSE CPU_SSE2 CPU_SSE3 CPU_SSE4_1 CPU_SSE4_2
CPU_SSE4A CPU_AVX CPU_AVX2 OPENMP SSE F16C JEMALLOC BLAS_OPEN BLAS_ATLAS BLAS_MKL BLAS_APPLE LAPACK MKLDNN
ONEDNN OPENCV CAFFE PROFILER DIST_KVSTORE CXX14 INT64_TENSOR_SIZE SIGNAL_HANDLER DEBUG TVM_OP"""


@dataclass(frozen=True, slots=True)
class Feature:
    """One build option, and whether it is on."""

    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    present = {"CUDA": num_gpus() > 0, "LAPACK": True, "INT64_TENSOR_SIZE": True}
    return [Feature(name, present.get(name, False)) for name in _OPTIONS.split()]


class Features(OrderedDict[str, Feature]):
    """Every build option by name."""

    def __init__(self) -> None:
        super().__init__({feature.name: feature for feature in feature_list()})

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        name = feature_name.upper()
        if name not in self:
            raise BadArgument(f"there is no build option {name!r}.{suggestion(name, self)}")
        return self[name].enabled
