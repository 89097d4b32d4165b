"""Drawing a graph's outline as Graphviz DOT: what is emphasised, which groups are open, and how it looks."""
