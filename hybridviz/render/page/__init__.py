"""A run or a comparison as one HTML file, which needs no network, no server and no layout engine."""

from .comparison import comparison_page
from .document import Page
from .run import PageOptions, run_page

__all__ = ["Page", "PageOptions", "comparison_page", "run_page"]
