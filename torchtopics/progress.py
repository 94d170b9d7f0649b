"""A progress bar for a stage that turns out to be long."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

Item = TypeVar("Item")

_PATIENCE = 1.0  # seconds before a bar appears


def tracked(
    items: Iterable[Item], title: str, size: Callable[[Item], int], total: int | None = None
) -> Iterator[Item]:
    """``size`` gives an item's documents. The bar shows on a terminal, and only if notices are logged."""
    began, n_done, bar = time.monotonic(), 0, None
    with ExitStack() as stack:
        for item in items:
            n_done += size(item)
            is_long = time.monotonic() - began > _PATIENCE
            if bar is None and is_long and logging.getLogger("torchtopics").isEnabledFor(logging.INFO):
                from rich import progress
                from rich.console import Console

                console, count = Console(stderr=True), "{task.completed:,} documents"
                columns = title, progress.BarColumn(20), count, progress.TimeElapsedColumn()
                bar = progress.Progress(
                    *columns, console=console, transient=True, disable=not console.is_terminal
                )
                task = stack.enter_context(bar).add_task(title, total=total)
            if bar:
                bar.update(task, completed=n_done)
            yield item
