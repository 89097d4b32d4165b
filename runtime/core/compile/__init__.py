"""The compiler, which knows no device: from a graph to the steps that a `Target` has kernels for."""
