"""Running ops, graphs and the backward pass."""
