"""The CUDA target: generated kernels and cuBLAS, replayed as CUDA graphs once they recur."""

from __future__ import annotations

from ...compile.target import Costs, Generator, Guard
from ...devices import Context
from . import multi_tensor
from .generator import CudaGenerator

# The ops that CuPy would need several launches for, the products, and the compositions.
_ALONE = """Convolution _convolution_data_gradient _convolution_weight_gradient FullyConnected dot batch_dot
_npi_matmul Pooling BatchNorm _contrib_BatchNormWithReLU _contrib_SyncBatchNorm softmax log_softmax softmin
Activation LeakyReLU sigmoid log_sigmoid mish softsign rsqrt hard_sigmoid smooth_l1 add_n
RNN LayerNorm InstanceNorm GroupNorm Deconvolution LRN"""


class CudaTarget:
    """A GPU's `Target`."""

    # Everything is compiled at first sight. New shapes reuse the kernels, a graph that waited would have its
    # layers lowered one by one instead, and CuPy's own products know nothing of `tf32`.
    costs = Costs(0, 0, 0, start=0, lowering=0, fewest_elements=1)
    compiled_alone, guarded = frozenset(_ALONE.split()), dict[str, Guard]()
    update = staticmethod(multi_tensor.update)

    def generator(self, device: Context) -> Generator:
        assert device.gpu is not None
        return device.gpu.companion(CudaGenerator)
