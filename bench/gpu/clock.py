"""Timing work on a GPU. ``--smoke`` runs the same code on tiny problems in Triton's interpreter."""

import sys
import time

import torch

SMOKE = "--smoke" in sys.argv
DEVICE = "cpu" if SMOKE else "cuda"


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_for(action, n_warm=1):
    for _ in range(n_warm):
        action()
    began, n_runs = now(), 0
    while not n_runs or (now() - began < 0.3 and not SMOKE):
        action()
        n_runs += 1
    return (now() - began) / n_runs


def seconds_of(action):
    began = now()
    action()
    return now() - began


def iteration_seconds(model, corpus, n_timed):
    """Within a real fit from one start, after two iterations; LDA's evaluations of the likelihood count."""
    ticks, n_timed = [], 1 if SMOKE else n_timed

    def tick(progress):
        if progress.iteration in (2, n_timed + 2):
            ticks.append(now())

    model.set_params(max_iter=n_timed + 2, n_starts=1, random_state=0, callbacks=[tick]).fit(corpus)
    return (ticks[1] - ticks[0]) / n_timed
