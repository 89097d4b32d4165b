"""Tracing: building a graph from a block's Python, and deciding when it may be used again."""
