"""Making each fit once. Finished cells are files, so a study resumes, and several workers can share it."""

import json
import logging
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sklearn.base import clone

from torchtopics.io.model_file import replacing
from torchtopics.models import TopicModel
from torchtopics.models.callbacks import Progress
from torchtopics.study.measuring import Rows, measure, statistics
from torchtopics.study.planning import Cell, by_fit

logger = logging.getLogger(__name__)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class Runner:
    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self._device = folder / "cells", device
        self._folder.mkdir(parents=True, exist_ok=True)
        self.failures: dict[str, str] = {}  # by cell key; a failed cell is tried again on resuming

    def _path(self, cell: Cell) -> Path:
        return self._folder / f"{cell.key}.json"

    def _fit(self, cells: list[Cell]) -> None:
        rows: dict[str, Rows] = {
            cell.key: statistics(cell.task) if cell.part.measure == "statistics" else [] for cell in cells
        }
        cells = [cell for cell in cells if cell.part.measure != "statistics"]

        def record(cell: Cell, model: TopicModel, iterations: list[dict[str, int]]) -> None:
            try:
                rows[cell.key] += [
                    row | each for row in measure(cell.part, cell.task, model) for each in iterations
                ]
            except Exception as error:
                self.failures[cell.key] = _describe(error)

        def on_iteration(progress: Progress) -> None:
            for cell in cells:
                # A fit that has converged stands for all later iterations.
                due = [
                    i
                    for i in cell.part.iterations
                    if i == progress.iteration or (progress.last and i > progress.iteration)
                ]
                if due:
                    record(cell, progress.model(), [{"iteration": i} for i in due])

        if cells:
            model = clone(cells[0].model)
            if "device" in model.get_params():
                free = model.device in ("auto", "cuda") and model.runtime().backend != "numba"
                model.set_params(callbacks=[on_iteration], device=self._device if free else model.device)
            try:
                model.fit(cells[0].task.train)
            except Exception as error:  # one cell's failure must not end the study
                self.failures |= dict.fromkeys((cell.key for cell in cells), _describe(error))
            for cell in cells:
                if not cell.part.iterations and cell.key not in self.failures:
                    record(cell, model, [{}])
        for key, each in rows.items():
            if key not in self.failures:
                with replacing(self._folder / f"{key}.json") as temporary:
                    temporary.write_text(json.dumps(each))

    def _finish(self, group: list[Cell], place: str) -> None:
        """Fit and measure the cells of one fit that have no result yet."""
        pending = {
            cell.key: cell
            for cell in group
            if not self._path(cell).exists() and cell.key not in self.failures
        }
        if pending:
            began = time.perf_counter()
            self._fit(list(pending.values()))
            failed, seconds = pending.keys() & self.failures.keys(), time.perf_counter() - began
            logger.info(f"[{place}] {group[0]}: {'FAILED' if failed else f'{seconds:.1f} s'}")

    def run(self, cells: list[Cell]) -> Rows:
        """The tidy table. A first pass skips the fits that other workers hold; a second waits."""
        groups = by_fit(cells)
        for wait in False, True:
            for number, (key, group) in enumerate(groups.items(), 1):
                with suppress(Timeout), FileLock(self._folder / f"{key}.lock").acquire(blocking=wait):
                    self._finish(group, f"{number}/{len(groups)}")
        return [
            cell.columns | row
            for cell in cells
            if self._path(cell).exists()
            for row in json.loads(self._path(cell).read_text())
        ]
