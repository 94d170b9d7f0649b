"""The operations that the algorithms are written in, on three back ends.

Each operation has a folder with its tensor-op reference, which defines the answer, and its
Numba and Triton kernels, which share that signature.
"""
