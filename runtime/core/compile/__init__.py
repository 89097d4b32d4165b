"""The device-independent compiler: from a graph to the steps that a `Target` has kernels for."""
