"""Callbacks that ship with the library."""

import os
import time
from typing import Any, Self

from torchtopics.errors import InputError
from torchtopics.training.loop import Progress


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

    def __call__(self, progress: Progress) -> None:
        if self._saved_at is None:
            self._saved_at = time.monotonic()
        if progress._ranks.any(time.monotonic() - self._saved_at >= self.every_seconds):
            progress._save_checkpoint(self.path)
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

    def __call__(self, progress: Progress) -> None:
        self._bar.update(
            self._task, completed=progress.iteration, total=progress.iteration if progress.last else None
        )
        if progress.objective is not None:
            rate = f"{progress.tokens_per_second / 1e6:,.1f}M tokens/s"
            self._bar.update(self._task, status=f"{rate}  {progress.objective_name} {progress.objective:.5g}")
