"""The loop that drives every model. It owns iteration, stopping and callbacks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.inference.algorithm import Algorithm
from torchtopics.training.ranks import Ranks

_GPU_REPORT_EVERY = 10  # reading the objective makes the host wait for the GPU
_FEWEST_ITERATIONS = 5


@dataclass
class Run:
    """Where a fit has got to."""

    state: Any
    iteration: int = 0
    history: list[np.ndarray] = field(default_factory=list)  # (C,) for each report
    history_iter: list[int] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each iteration. It stops the fit by returning True.

    Attributes
    ----------
    iteration, max_iter : int
        Iterations count from 1.
    objective : float or None
        The best chain's objective, at the iterations that report one.
    objective_name : "log_likelihood" or "elbo"
    tokens_per_second : float
        For all chains, between the last two reports, without the time spent in callbacks.
    last : bool
        Whether the fit ends with this iteration.
    model : function
        ``model()`` gives a fitted copy of the estimator as it is now. In a distributed fit, all
        ranks must call it at the same iterations.
    """

    iteration: int
    max_iter: int
    objective: float | None
    objective_name: str
    tokens_per_second: float
    last: bool
    model: Callable[[], Any]
    _save_checkpoint: Callable[[Any], None]
    _ranks: Ranks


Callback = Callable[[Progress], bool | None]


def _has_converged(run: Run, tol: float) -> bool:
    if not tol or run.iteration < _FEWEST_ITERATIONS or len(run.history) < 2:
        return False
    return bool((abs(run.history[-1] - run.history[-2]) <= tol * abs(run.history[-1])).all())


def train(
    algorithm: Algorithm,
    run: Run,
    *,
    max_iter: int,
    tol: float,
    tokens_per_iteration: float,
    callbacks: Sequence[Callback],
    ranks: Ranks,
    snapshot: Callable[[], Any],
    save_checkpoint: Callable[[Any], None],
) -> None:
    """Advance ``run`` until ``max_iter``, convergence of every chain, or a callback's request."""
    report_every = _GPU_REPORT_EVERY if algorithm.docs.device.type == "cuda" else 1
    unread: list[tuple[int, Tensor]] = []
    seconds, reported, rate = 0.0, run.iteration, 0.0

    def read() -> None:
        if unread:
            run.history += list(torch.stack([objective for _, objective in unread]).cpu().numpy())
            run.history_iter += [iteration for iteration, _ in unread]
            unread.clear()

    def after_reading(action: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: (read(), action(*args))[1]  # type: ignore[func-returns-value]

    while run.iteration < max_iter and not run.converged:
        began = time.perf_counter()
        run.iteration += 1
        run.state, objective = algorithm.step(run.state, run.iteration)
        if objective is not None:
            unread.append((run.iteration, objective))
        best = None
        if objective is not None and (run.iteration % report_every == 0 or run.iteration == max_iter):
            read()
            best, run.converged = float(run.history[-1].max()), _has_converged(run, tol)
        seconds += time.perf_counter() - began
        if best is not None:
            rate = tokens_per_iteration * (run.iteration - reported) / seconds
            seconds, reported = 0.0, run.iteration

        last = run.converged or run.iteration == max_iter
        progress = Progress(
            run.iteration,
            max_iter,
            best,
            algorithm.objective,
            rate,
            last,
            after_reading(snapshot),
            after_reading(save_checkpoint),
            ranks,
        )
        requests = [callback(progress) is True for callback in callbacks]
        if ranks.any(any(requests)):
            break
    read()
