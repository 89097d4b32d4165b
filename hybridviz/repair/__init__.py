"""`hybridviz fix`: trying candidate edits on the real program, in a copy that leaves the user's files alone."""

from .files import Changes
from .sandbox import Outcome
from .search import Repair, Search

__all__ = ["Changes", "Outcome", "Repair", "Search"]
