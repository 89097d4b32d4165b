"""Lowering for the CPU: which native kernels compute each loop, product, convolution and pooling."""
