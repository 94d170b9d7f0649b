"""TensorBoard: curves while training, then top words, settings and final metrics."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchtopics.models import TopicModel
from torchtopics.models.callbacks import Progress
from torchtopics.tasks.base import Task

_USUAL_EVERY = 50  # iterations
_EVALUATION_SHARE = 0.1  # of the time that the whole training will take


def _plain_text(word: str) -> str:
    """TensorBoard renders Markdown."""
    return re.sub(r"[^\w\s]|_", lambda match: f"&#{ord(match[0])};", word)


class EvaluationPlan:
    """When to evaluate during training: as often as was asked, or else as often as is cheap."""

    def __init__(self, every: int | None, clock: Callable[[], float] = time.perf_counter) -> None:
        self._every, self._clock = every, clock
        self._first: tuple[int, float] | None = None  # an iteration, and when it ended
        self._spent = self._last_cost = 0.0

    def is_due(self, progress: Progress) -> bool:
        first_iteration, began = self._first = self._first or (progress.iteration, self._clock())
        every = _USUAL_EVERY if self._every is None else self._every
        if not every or progress.iteration % every or progress.last:
            return False
        if self._every:
            return True
        pace = (self._clock() - began - self._spent) / max(progress.iteration - first_iteration, 1)
        allowed = _EVALUATION_SHARE * pace * (progress.max_iter - first_iteration)
        return not progress.on_any_rank(self._spent + self._last_cost > allowed)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        began = self._clock()
        yield
        self._last_cost = self._clock() - began
        self._spent += self._last_cost


class Board:
    """Without a folder, as on ranks other than 0, it writes nothing but still takes part in snapshots."""

    def __init__(self, folder: Path | None, task: Task, eval_every: int | None) -> None:
        from torchtopics.experiment.output.events import Events

        self._writer: Any = Events(folder) if folder else None
        self._task, self._plan = task, EvaluationPlan(eval_every)

    def __call__(self, progress: Progress) -> None:
        step = progress.iteration
        if self._writer and progress.objective is not None:
            self._writer.add_scalar(f"train/{progress.objective_name}", progress.objective, step)
            self._writer.add_scalar("train/tokens_per_second", progress.tokens_per_second, step)
        if not self._plan.is_due(progress):
            return
        with self._plan.evaluating():
            model = progress.model()
            if self._writer:
                self._add_words(model)
                for key, value in self._task.quick_metrics(model).items():
                    self._writer.add_scalar(f"eval/{key}", value, step)

    def _add_words(self, model: TopicModel) -> None:
        rows = (
            f"| {k} | {', '.join(map(_plain_text, words))} |"
            for k, words in enumerate(model.readable_words(10))
        )
        self._writer.add_text(
            "top_words", "\n".join(["| topic | words |", "| --- | --- |", *rows]), model.n_iter_
        )

    def finish(self, model: TopicModel, config: dict[str, Any], metrics: dict[str, float]) -> None:
        self._add_words(model)
        settings = {group: config[group]["name"] for group in ("model", "dataset", "task")} | {
            "seed": config["seed"]
        }
        settings |= {
            key: value
            for key, value in config["model"].items()
            if key not in ("name", "_target_", "random_state")
        }
        for group in "dataset", "task":
            own = {key: value for key, value in config[group].items() if key not in ("name", "_target_")}
            settings |= {f"{group}.{key}": value for key, value in own.items()}
        plain = {
            key: value if isinstance(value, int | float | str) else str(value)
            for key, value in settings.items()
        }
        self._writer.add_hparams(
            plain, {f"eval/{key}": value for key, value in metrics.items()}, model.n_iter_
        )

    def close(self) -> None:
        if self._writer:
            self._writer.close()
