"""A training run: check everything, train, save the model, and only then evaluate."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from torchtopics.datasets import Dataset
from torchtopics.errors import InputError
from torchtopics.experiment import config as configs
from torchtopics.experiment import outputs
from torchtopics.experiment.board import Board
from torchtopics.experiment.config import Config
from torchtopics.experiment.interrupts import SaveOnSignal
from torchtopics.experiment.presenting import in_blocks, inferred, present
from torchtopics.io.sheets import write_sheet
from torchtopics.models.base import TopicModel
from torchtopics.models.fitting import Fit
from torchtopics.models.inputs import extend_vocabulary
from torchtopics.ops.selection import select_device
from torchtopics.tasks import Retrieval
from torchtopics.tasks.base import Task
from torchtopics.tasks.search import Choice, candidates, choose
from torchtopics.training.callbacks import Checkpoint
from torchtopics.training.ranks import Ranks, launched_by_torchrun

logger = logging.getLogger(__name__)


class Training:
    def __init__(self, config: Config, overrides: list[str], wanted: Path | None, device: str) -> None:
        self.config, self.overrides, self.wanted = config, overrides, wanted
        earlier = configs.open_model(config, "warm_start") if config["warm_start"] else None
        self.dataset = configs.build_dataset(config, earlier)
        if earlier is not None:
            corpus = extend_vocabulary(self.dataset.corpus, earlier)
            self.dataset = Dataset(self.dataset.name, corpus, self.dataset.queries, self.dataset.qrels)
        self.task: Task = configs.build_task(config, self.dataset)
        if earlier is None:
            self.model = configs.build_model(config, configs.n_classes(self.task))
        else:
            self.model = self._continued(earlier)
        self.ranks = self._place(device)
        self.model._check_corpus(self.task.train)
        if isinstance(self.model, TopicModel) and not configs.searching(config):
            self._rehearse(self.model, warm=earlier is not None)

    def _place(self, device: str) -> Ranks:
        """Give the model its device, and join the other processes if torchrun started this one."""
        model, distributed = self.model, launched_by_torchrun()
        if not isinstance(model, TopicModel):
            if distributed:
                name = self.config["model"]["name"]
                raise InputError(f"model={name} runs in one process. Start it without torchrun.")
            return Ranks()
        own = device if model.device == self.config["device"] else model.device
        model.set_params(device=own, distributed=distributed)._check_settings()
        return Ranks.join(select_device(model.device, model.backend)) if distributed else Ranks()

    def _rehearse(self, model: TopicModel, warm: bool) -> None:
        """Raise whatever the fit would raise at its start, before any file is written."""
        checkpoint = self.wanted / outputs.CHECKPOINT if self.wanted and self.config["resume"] else None
        with warnings.catch_warnings(action="ignore"):  # the fit itself repeats them
            Fit(model, self.task.train, checkpoint if checkpoint and checkpoint.exists() else None, warm)
            model._select_ops(select_device(model.device, model._backend), 1, False)

    def _continued(self, model: Any) -> Any:
        """The saved model, with the settings that this command gives."""
        typed = {override.partition("=")[0].removeprefix("model.") for override in self.overrides}
        if (
            not isinstance(model, TopicModel)
            or self.config["model"]["_target_"].rpartition(".")[2] != model._stored_name
        ):
            raise InputError(
                f"warm_start holds a {model._stored_name} model, but model={self.config['model']['name']}."
            )
        settings = configs.model_settings(self.config)
        given = {
            key: value
            for key, value in settings.items()
            if key in {*typed, "device", "backend", "random_state"}
        }
        return model.set_params(
            warm_start=True, **({"burn_in": None} if "burn_in" in model.get_params() else {}) | given
        )

    def run(self) -> dict[str, float]:
        config, corpus, leading = self.config, self.dataset.corpus, self.ranks.rank == 0
        logger.info(
            f"{self.dataset.name}: {len(corpus):,} documents, {corpus.shape[1]:,} distinct words, "
            f"{corpus._lengths.sum():,.0f} tokens."
        )
        resumed = self.wanted if config["resume"] else None
        if resumed and (resumed / "report.html").exists():
            raise InputError(
                f"The run in {resumed} is finished. To train its model further, use warm_start={resumed}."
            )
        choice = self._search() if configs.searching(config) else None
        resolved = configs.effective(config, self.model)
        self.ranks.any(False)  # every rank has checked the folder before anything is written to it
        folder = self._prepare_folder(resumed, resolved, choice) if leading else resumed or Path()

        with closing(Board(folder if leading else None, self.task, config["eval_every"])) as board:
            seconds = self._fit(folder, board, resumed is not None)
            if not leading:
                return {}
            facts = {
                "n_documents": len(corpus),
                "n_words": corpus.shape[1],
                "n_iter": self.model.n_iter_,
                "train_seconds": round(seconds, 3),
            }
            metrics = self.task.evaluate(self.model) | facts
            outputs.write_metrics(folder, metrics)
            board.finish(self.model, resolved, metrics)
        if isinstance(self.task, Retrieval):
            self.task.write_run(folder / "run.trec")
        present(folder, self.model, self.dataset, self._proportions(), metrics, choice)
        (folder / outputs.CHECKPOINT).unlink(missing_ok=True)
        return metrics

    def _prepare_folder(self, resumed: Path | None, resolved: Config, choice: Choice | None) -> Path:
        config = self.config
        if resumed:
            folder = resumed
            for unfinished in folder.glob(".*.part"):  # left by a killed writer
                unfinished.unlink()
        else:
            source = Path(config["warm_start"] or "").expanduser()
            keep = [source, source / outputs.MODEL] if config["warm_start"] else []
            name = "_".join(config[group]["name"] for group in ("model", "dataset", "task"))
            folder = outputs.make_folder(self.wanted, name, keep)
            facts = {"output_dir": str(folder), "data": self.dataset.name}
            outputs.write_config(folder, resolved | facts, self.overrides)
        if choice:
            rows = (list(row.values()) for row in choice.table)
            write_sheet(folder / "search.csv", list(choice.table[0]), rows)
            choice.plot().savefig(folder / "search.png")
        return folder

    def _search(self) -> Choice:
        """Choose on one half of the task; the run is then scored on the other."""
        validation, self.task = self.task._halves()
        wanted = self.config["search"]
        choice, _ = choose(
            self.model,
            validation,
            candidates(self.model, wanted["n_topics"], wanted["alpha"]),
            wanted["metric"],
        )
        logger.info(f"Chose {', '.join(f'{name}={value}' for name, value in choice.best.items())}.")
        self.model.set_params(**choice.best)
        return choice

    def _fit(self, folder: Path, board: Board, resuming: bool) -> float:
        """Train and save the model. Returns the seconds that took, without callbacks."""
        model, checkpoint, began = self.model, folder / outputs.CHECKPOINT, time.perf_counter()
        if not isinstance(model, TopicModel):
            logger.info(f"Training scikit-learn's {model._stored_name}, which reports no progress.")
            model.fit(self.task.train).save(folder / outputs.MODEL)
            return time.perf_counter() - began
        periodic, overhead = Checkpoint(checkpoint, self.config["checkpoint_seconds"]), 0.0

        def monitor(progress: Any) -> None:
            nonlocal overhead
            entered = time.perf_counter()
            on_signal(progress)
            periodic(progress)
            if progress.last and time.perf_counter() - began > periodic.every_seconds:
                progress._save_checkpoint(checkpoint)  # so that a failed evaluation resumes without training
            board(progress)
            overhead += time.perf_counter() - entered

        if resuming and not checkpoint.exists():
            logger.info("The run has no checkpoint yet, so it starts again.")
        with SaveOnSignal(checkpoint) as on_signal:
            model.set_params(callbacks=[monitor], verbose=True)
            model.fit(self.task.train, resume=checkpoint if resuming and checkpoint.exists() else None)
            seconds = time.perf_counter() - began - overhead
            model.set_params(callbacks=None, verbose=False, distributed=False, warm_start=False)
            if self.ranks.rank == 0:
                model.save(folder / outputs.MODEL)
        device = select_device(model.device, model._backend)
        fallback = (
            " (no GPU was found)"
            if model.device == "auto" and model._backend != "numba" and device.type == "cpu"
            else ""
        )
        logger.info(
            f"Trained in {seconds:,.1f} s with backend={model.backend_} on {device}{fallback}, "
            f"and saved {folder / outputs.MODEL}"
        )
        return seconds

    def _proportions(self) -> Iterator[np.ndarray]:
        corpus, kept = self.dataset.corpus, self.model.doc_topic_
        if self.task.train is not corpus:
            return inferred(self.model, corpus)
        return in_blocks(kept)
