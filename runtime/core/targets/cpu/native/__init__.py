"""Native CPU kernels: their LLVM code, the JIT compiler, and the threads that run them."""
