"""Two graphs, compared by structure."""

from .changes import Change, Comparison, compare

__all__ = ["Change", "Comparison", "compare"]
