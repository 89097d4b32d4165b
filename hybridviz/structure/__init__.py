"""A recorded graph as people think of it: ops in nested blocks, chains and repeats, under one set of names.

The table, the pictures, the diff, the page and the debugger all read this, and fold nothing themselves.
"""

from .flat_graph import Flow, Item, Port, Scope, flow_of
from .graph_choice import choose_graph, describe_graph, listed_graphs
from .partition_summary import Verdict
from .parts import Group, Part, items_of
from .tree import Tree

__all__ = [
    "Flow",
    "Group",
    "Item",
    "Part",
    "Port",
    "Scope",
    "Tree",
    "Verdict",
    "choose_graph",
    "describe_graph",
    "flow_of",
    "items_of",
    "listed_graphs",
]
