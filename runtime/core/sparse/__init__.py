"""Sparse arrays, and the kernels that keep them sparse."""
