"""The panes, in the order of their number keys."""

from .base import Pane
from .graph import GraphPane
from .output import OutputPane
from .parameters import ParametersPane
from .partitions import PartitionsPane
from .problems import ProblemsPane
from .source import SourcePane
from .steps import StepsPane
from .why import WhyPane

PANES: dict[str, type[Pane]] = {
    pane.TITLE.lower(): pane
    for pane in (
        StepsPane,
        GraphPane,
        WhyPane,
        SourcePane,
        ProblemsPane,
        ParametersPane,
        PartitionsPane,
        OutputPane,
    )
}

__all__ = ["PANES", "GraphPane", "OutputPane", "Pane"]
