"""How each of our ops is said in ONNX. One that has no rule, but is a composition, is expanded."""

from . import (  # noqa: F401  (registers them)
    control_flow,
    creation,
    detection,
    elementwise,
    images,
    indexing,
    layout,
    network,
    products,
    recurrent,
    reductions,
    sampling,
    solvers,
    special,
)
from .table import Refusal, rule_for, supported_names, why_no_rule

__all__ = ["Refusal", "rule_for", "supported_names", "why_no_rule"]
