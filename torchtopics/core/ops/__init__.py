"""The operations that the algorithms are written in, on three back ends.

Each operation has a folder. ``plain.py``, where there is one, is the paper's equation in a few
lines. ``reference.py`` is the same as tensor ops on whole batches, and defines the answer. The
Numba kernels also take a thread pool, and Triton has kernels for the costly steps only:
``backends.py`` binds each back end's choice to the reference's signatures.
"""
