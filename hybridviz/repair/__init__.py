"""`hybridviz fix`: trying candidate edits on the real program, without touching the user's files."""

from .files import Changes
from .sandbox import Outcome
from .search import Repair, Search

__all__ = ["Changes", "Outcome", "Repair", "Search"]
