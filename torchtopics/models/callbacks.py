"""What a callback is told, and the callbacks that ship with the library."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from torchtopics.errors import InputError


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each iteration. It stops the fit by returning True.

    In a distributed fit, all ranks must call the functions here at the same iterations.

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
        ``model()`` gives a fitted copy of the estimator as it is now.
    save_checkpoint : function
        ``save_checkpoint(path)`` writes a file from which ``fit`` can resume.
    on_any_rank : function
        ``on_any_rank(flag)`` says whether any rank passed True, so that all decide alike.
    """

    iteration: int
    max_iter: int
    objective: float | None
    objective_name: str
    tokens_per_second: float
    last: bool
    model: Callable[[], Any]
    save_checkpoint: Callable[[str | os.PathLike[str]], None]
    on_any_rank: Callable[[bool], bool]


@dataclass(frozen=True)
class VoteProgress:
    """What is known while the starts vote. The functions are those of ``Progress``."""

    n_fitted: int  # starts, of all chains
    n_starts: int
    save_checkpoint: Callable[[str | os.PathLike[str]], None]
    on_any_rank: Callable[[bool], bool]


Callback = Callable[[Progress], bool | None]


@runtime_checkable
class FollowsVote(Protocol):
    """A callback that also hears of the vote, which comes before the first iteration."""

    def during_vote(self, progress: VoteProgress) -> None: ...


class Checkpoint:
    """A callback that saves the fit every so often; ``fit(X, resume=path)`` continues from it.

    The file is replaced atomically, so it is whole whenever the process is killed. It is a model
    file as well, which ``load`` opens.

    Parameters
    ----------
    path : str or path
    every_seconds : float
        0 saves after every iteration.
    """

    def __init__(self, path: str | os.PathLike[str], every_seconds: float = 60.0) -> None:
        if not isinstance(every_seconds, int | float) or not every_seconds >= 0:
            raise InputError(
                f"The time between checkpoints must be 0 or more seconds, not {every_seconds!r}."
            )
        self.path, self.every_seconds = path, every_seconds
        self._saved_at: float | None = None

    def during_vote(self, progress: VoteProgress) -> None:
        self(progress)

    def __call__(self, progress: Progress | VoteProgress) -> None:
        if self._saved_at is None:
            self._saved_at = time.monotonic()
        if progress.on_any_rank(time.monotonic() - self._saved_at >= self.every_seconds):
            progress.save_checkpoint(self.path)
            progress.on_any_rank(False)  # one rank writes, and the others' clocks must wait for it
            self._saved_at = time.monotonic()


class ProgressBar:
    """A bar on standard error, for the length of a ``with`` block."""

    def __init__(self, title: str, max_iter: int) -> None:
        from rich import progress as columns
        from rich.console import Console

        self._bar = columns.Progress(
            "{task.description}",
            columns.BarColumn(bar_width=20),
            columns.MofNCompleteColumn(),
            columns.TimeElapsedColumn(),
            "{task.fields[status]}",
            console=Console(stderr=True),
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(
            title, total=max_iter, status="preparing; the first run compiles kernels"
        )

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self._bar.stop()

    def during_vote(self, progress: VoteProgress) -> None:
        self._bar.update(
            self._task, completed=progress.n_fitted, total=progress.n_starts, status="starts vote"
        )

    def __call__(self, progress: Progress) -> None:
        if self._bar.finished:  # the vote's count reached its total, which stopped the clock
            self._bar.tasks[0].finished_time = None
        total = progress.iteration if progress.last else progress.max_iter
        self._bar.update(self._task, completed=progress.iteration, total=total)
        if progress.objective is not None:
            rate = f"{progress.tokens_per_second / 1e6:,.1f}M tokens/s"
            self._bar.update(self._task, status=f"{rate}  {progress.objective_name} {progress.objective:.5g}")
