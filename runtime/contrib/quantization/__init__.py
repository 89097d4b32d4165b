"""Quantizing a trained model to int8."""

from .calibration import CalibrationCollector
from .models import (
    calib_graph,
    quantize_graph,
    quantize_model,
    quantize_model_mkldnn,
    quantize_model_onednn,
)
from .networks import quantize_net, quantize_net_v2

__all__ = [
    "CalibrationCollector",
    "calib_graph",
    "quantize_graph",
    "quantize_model",
    "quantize_model_mkldnn",
    "quantize_model_onednn",
    "quantize_net",
    "quantize_net_v2",
]
