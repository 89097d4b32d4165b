"""Classifies a recorded variable as an input or a parameter."""

from __future__ import annotations

from ..replay import Node
from ..session.parameters import PARAMETER_SLOTS, looks_learned


def role_of(node: Node) -> str | None:
    """A symbol does not tell its parameters from its inputs, but the ops that read them do."""
    if node.role != "input" or node.graph.purpose != "symbol":
        return node.role
    value = node.outputs[0]
    slots = {
        name for user in value.uses for name, read in zip(user.input_names, user.inputs) if read is value
    }
    return "parameter" if looks_learned(node.name) or (slots and slots <= PARAMETER_SLOTS) else "input"
