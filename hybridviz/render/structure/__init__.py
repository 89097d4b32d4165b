"""A recorded graph as people think of it: ops in nested blocks, with repeats counted."""

from .choosing import choose_graph, describe_graph, listed_graphs
from .flow import Flow, Item, Port, Scope, flow_of
from .outline import outline_of
from .parts import Group, Part, items_of
from .verdict import Verdict

__all__ = [
    "Flow",
    "Group",
    "Item",
    "Part",
    "Port",
    "Scope",
    "Verdict",
    "choose_graph",
    "describe_graph",
    "flow_of",
    "items_of",
    "listed_graphs",
    "outline_of",
]
