"""Entry points to the inlined parts of the Numba kernels."""

import numpy as np
from numba import njit

from torchtopics.core.ops.cpu.functions import exp, log
from torchtopics.core.ops.cpu.simd import load, pointer, store
from torchtopics.core.ops.resample.numba_choose import pick, pick_sixteen


@njit
def _choose(running, masses, u, single, together):
    width = running.shape[1]
    for row in range(len(u)):
        single[row] = pick(load(pointer(masses, 0), row * 16), pointer(running, row * width), width, u[row])
    for row in range(0, len(u), 16):
        pick_sixteen(
            pointer(masses, row * 16),
            pointer(running, row * width),
            width,
            load(pointer(u, 0), row),
            pointer(together, row),
        )


def choose_both_ways(weights, u):
    running = weights.reshape(len(weights), -1, 16).cumsum(1, dtype=np.float32)
    chosen = np.zeros((2, len(u)), np.int32)
    _choose(running.reshape(weights.shape), running[:, -1].copy(), u, *chosen)
    return chosen


@njit
def log_and_exp(positive, exponents):
    logs, powers = np.empty_like(positive), np.empty_like(exponents)
    for i in range(0, len(positive), 16):
        store(pointer(logs, 0), i, log(load(pointer(positive, 0), i)))
        store(pointer(powers, 0), i, exp(load(pointer(exponents, 0), i)))
    return logs, powers
