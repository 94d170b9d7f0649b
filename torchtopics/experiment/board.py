"""TensorBoard: curves while training, then top words, settings and final metrics."""

import re
from pathlib import Path
from typing import Any

from torchtopics.models import TopicModel
from torchtopics.models.callbacks import Progress
from torchtopics.tasks.base import Task


def _plain_text(word: str) -> str:
    """TensorBoard renders Markdown."""
    return re.sub(r"[^\w\s]|_", lambda match: f"&#{ord(match[0])};", word)


class Board:
    """Without a folder, as on ranks other than 0, it writes nothing but still takes part in snapshots."""

    def __init__(self, folder: Path | None, task: Task | None, eval_every: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer: Any = SummaryWriter(str(folder), flush_secs=5) if folder else None
        self._task, self._eval_every = task, eval_every

    def __call__(self, progress: Progress) -> None:
        step = progress.iteration
        if self._writer and progress.objective is not None:
            self._writer.add_scalar(f"train/{progress.objective_name}", progress.objective, step)
            self._writer.add_scalar("train/tokens_per_second", progress.tokens_per_second, step)
        if self._task and self._eval_every and step % self._eval_every == 0 and not progress.last:
            model = progress.model()
            if self._writer:
                self._add_words(model)
                for key, value in self._task.quick_metrics(model).items():
                    self._writer.add_scalar(f"eval/{key}", value, step)

    def _add_words(self, model: TopicModel) -> None:
        rows = (
            f"| {k} | {', '.join(map(_plain_text, words))} |" for k, words in enumerate(model.top_words(10))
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
        plain = {
            key: value if isinstance(value, int | float | str) else str(value)
            for key, value in settings.items()
        }
        self._writer.add_hparams(
            plain,
            {f"eval/{key}": value for key, value in metrics.items()},
            run_name=".",
            global_step=model.n_iter_,
        )

    def close(self) -> None:
        if self._writer:
            self._writer.close()
