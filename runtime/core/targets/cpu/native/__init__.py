"""Machine code: kernels that are written for exact sizes, their compiler, and the threads that run them."""
