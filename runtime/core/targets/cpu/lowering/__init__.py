"""From a graph to a list of kernel calls: `expansion` flattens it, and `schedule` applies the rules."""
