"""Where a size or a dtype was decided outside the model: through lineage and source, back to a literal."""

from .axis_origin import beyond, beyond_declaration, input_origins
from .explanation import Explanation, why
from .trails import WRITTEN, Stop

__all__ = ["WRITTEN", "Explanation", "Stop", "beyond", "beyond_declaration", "input_origins", "why"]
