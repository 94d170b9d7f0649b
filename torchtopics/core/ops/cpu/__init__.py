"""What the Numba kernels share: vector types, vector mathematics and a thread pool."""
