"""The deformable convolutions, under 1.x's module path."""

from ...nn import DeformableConvolution, ModulatedDeformableConvolution

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
