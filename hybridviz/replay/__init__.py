"""Reading a log: what happened, in what order, and what was known at any moment."""

from .chains import Link, chain_of, deciding_steps, shape_text
from .history import History, Series
from .log import Log
from .model import Block, Call, Graph, Lineage, Node, Param, ParamState, Site, Step, Value
from .names import find, main_graph, nodes_of
from .reader import Reader, read

__all__ = [
    "Block",
    "Call",
    "Graph",
    "History",
    "Lineage",
    "Link",
    "Log",
    "Node",
    "Param",
    "ParamState",
    "Reader",
    "Series",
    "Site",
    "Step",
    "Value",
    "chain_of",
    "deciding_steps",
    "find",
    "main_graph",
    "nodes_of",
    "read",
    "shape_text",
]
