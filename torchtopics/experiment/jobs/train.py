"""A training run: check everything, train, save the model, and only then evaluate."""

import logging
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchtopics.analysis.questions.survey import Survey
from torchtopics.core.training.ranks import Ranks, launched_by_torchrun
from torchtopics.corpus import Corpus
from torchtopics.corpus.copies import copies_in_words
from torchtopics.corpus.metadata.design import learn_design
from torchtopics.errors import InputError
from torchtopics.experiment.config.codebook import apply_codebook
from torchtopics.experiment.config.inputs import MODEL
from torchtopics.experiment.config.names import NamesFile
from torchtopics.experiment.config.record import record_of
from torchtopics.experiment.config.settings import Settings
from torchtopics.experiment.config.stored_run import add_to_record, read_run, write_run
from torchtopics.experiment.devices import starting
from torchtopics.experiment.interrupts import SaveOnSignal
from torchtopics.experiment.jobs import parts
from torchtopics.experiment.jobs.searching import Searching, write_choice
from torchtopics.experiment.output.board import Board
from torchtopics.experiment.output.folder import CHECKPOINT, SEARCHED, own_folder, wanted_folder
from torchtopics.experiment.output.results import write_metrics, write_results
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.inputs import extend_vocabulary
from torchtopics.models import LDA, TopicModel
from torchtopics.models.callbacks import Checkpoint, Progress, VoteProgress
from torchtopics.models.lda import UNUSED_BY
from torchtopics.tasks import Retrieval, TopicQuality
from torchtopics.tasks.retrieval import BASELINES
from torchtopics.tasks.selection import Choice

logger = logging.getLogger(__name__)


def _checkpoint_to_resume(settings: Settings) -> Path | None:
    folder = wanted_folder(settings)
    return folder / CHECKPOINT if settings.resume and folder and (folder / CHECKPOINT).exists() else None


class _Monitor:
    """A run's one callback, which counts the seconds that it takes from training."""

    def __init__(self, on_signal: SaveOnSignal, periodic: Checkpoint, board: Board) -> None:
        self._on_signal, self._periodic, self._board = on_signal, periodic, board
        self._began, self.seconds = time.perf_counter(), 0.0

    def during_vote(self, progress: VoteProgress) -> None:
        self._save_if_due(progress)

    def _save_if_due(self, progress: Progress | VoteProgress) -> None:
        entered = time.perf_counter()
        self._on_signal(progress)
        self._periodic(progress)
        self.seconds += time.perf_counter() - entered

    def __call__(self, progress: Progress) -> None:
        self._save_if_due(progress)
        entered = time.perf_counter()
        if progress.last and progress.on_any_rank(entered - self._began > self._periodic.every_seconds):
            progress.save_checkpoint(
                self._periodic.path
            )  # so that a failed evaluation resumes without training
        self._board(progress)
        self.seconds += time.perf_counter() - entered


class TrainingRun:
    """Making one raises whatever the fit would raise at its start, before any file is written."""

    def __init__(self, settings: Settings, overrides: list[str], device: str, board_name: str = "") -> None:
        """TensorBoard's files go into the subfolder ``board_name``, by which it then calls the run."""
        self.settings, self.overrides, self.board_name = settings, overrides, board_name
        self.resume = _checkpoint_to_resume(settings)
        settings.model_class()  # a file opens only once its class is imported
        self.stopped = parts.open_model(settings, str(self.resume)) if self.resume else None
        earlier = parts.open_model(settings, settings.warm_start) if settings.warm_start else None
        if earlier and settings.names:
            NamesFile(settings.names).apply(earlier)
        continued = earlier or self.stopped
        is_old = self.resume is not None and read_run(self.resume.parent).is_before_7
        with starting(device if settings.model.get("device") == settings.device else "cpu", settings.backend):
            text_settings = continued.text_settings_ if continued else None
            self.dataset = parts.build_dataset(settings, text_settings, is_old)
        if earlier:
            self.dataset = replace(self.dataset, corpus=extend_vocabulary(self.dataset.corpus, earlier))
        self.task = parts.build_task(settings, self.dataset)
        self.model = self._continued(earlier) if earlier else parts.build_model(settings, self.task)
        apply_codebook(settings, self.dataset.corpus, self.model)
        parts.use_short_chains(settings, self.model, len(self.dataset.corpus))
        self.ranks = self._place(device)
        embedded = parts.with_embeddings(settings, self.dataset.corpus, self.model, self.stopped)
        if embedded is not self.dataset.corpus:
            self.dataset = replace(self.dataset, corpus=embedded)
            self.task = parts.build_task(settings, self.dataset)
        if settings.doc_topics.reject and not self.model.has_probabilities and embedded.embeddings is None:
            raise InputError("doc_topics.reject needs a model with word probabilities or embeddings.")
        formula = self.model.get_params().get("covariates")
        has_topics = embedded.has_words if embedded.embeddings is None else embedded.has_content
        self.survey = Survey(embedded, has_topics, settings.asked(formula), settings.seed)
        self.record = record_of(settings, self.dataset.corpus)
        self.documents = self._documents()
        if settings.searching or not self._takes("callbacks"):
            self.model.check(self.documents)
        else:
            self.model.check_fit(self.documents, self.resume)
        if formula and len(self.task.train) < len(self.dataset.corpus):
            self._check_unseen_documents(formula)

    def _documents(self) -> Corpus:
        """Those to train on. A run that was stopped before format 6 may have left the held-out ones out."""
        if self.stopped and self.task.train.origin.cut_from:
            whole, cut = self.task.train.origin.cut_from
            if (then := cut(whole)).fingerprint == self.stopped.fit_.trained.fingerprint:
                return then
        return self.task.final_train

    def _check_unseen_documents(self, formula: str) -> None:
        try:
            learn_design(formula, self.task.train)[0].matrix(self.dataset.corpus)
        except InputError as error:
            remedy = "task.held_out=0" if isinstance(self.task, TopicQuality) else "task.sample=null"
            raise InputError(
                f"{error} Some documents are kept out of a fit, to test it; {remedy} keeps none out."
            ) from None

    def _takes(self, setting: str) -> bool:
        return setting in self.model.get_params()

    def _set(self, **settings: Any) -> None:
        """Those of the settings that the model has."""
        self.model.set_params(**{name: value for name, value in settings.items() if self._takes(name)})

    def _place(self, device: str) -> Ranks:
        """Give the model its device, and join the other processes if torchrun started this one."""
        distributed = launched_by_torchrun()
        if distributed and not self._takes("distributed"):
            raise InputError(
                f"model={self.settings.model['name']} runs in one process. Start it without torchrun."
            )
        self._set(distributed=distributed)
        if self.model.device == self.settings.device:
            self._set(device=device)
        self.model.check()
        return Ranks.join(self.model.runtime().device) if distributed else Ranks()

    def _continued(self, model: TopicModel) -> TopicModel:
        """The saved model, with the settings that this command gives."""
        if not isinstance(model, self.settings.model_class()):
            raise InputError(
                f"warm_start holds a {type(model).__name__} model, but model={self.settings.model['name']}."
            )
        given, afresh = self.settings.model_arguments(), dict[str, Any]()
        if isinstance(model, LDA):  # the earlier fit's burn-in is over
            afresh = {"burn_in": None} | UNUSED_BY.get(given.get("method", model.method), {})
        model.set_params(warm_start=True, **afresh | given)
        return model

    def run(self, cautions: list[str]) -> dict[str, float]:
        """``cautions`` are for the report, and grow meanwhile."""
        settings, corpus = self.settings, self.dataset.corpus
        logger.info(
            f"{self.dataset.name}: {len(corpus):,} documents, {corpus.shape[1]:,} distinct words, "
            f"{corpus.lengths.sum():,.0f} tokens."
        )
        if copies := copies_in_words(corpus.is_original):
            logger.info(copies)
        search = None
        if settings.searching:  # one half of the task chooses, and the run is scored on the other
            validation, self.task = self.task.halves()
            search = Searching(settings, self.model, validation)
        self.ranks.any(False)  # every rank has checked the folder before anything is written to it
        if self.ranks.rank > 0:
            if search:
                self._choose(search)
            self._fit(Path(), Board(None, self.task, settings.eval_every))
            return {}
        with own_folder(settings, "_".join(settings.choices.values())) as folder:
            config, choice = self._write_settings(folder), None
            if search:
                search.finish(folder)
                write_choice(folder, choice := self._choose(search))
                config = self._write_settings(folder)
            metrics = self._fit_and_evaluate(folder, config)
            self._present(folder, metrics, cautions, choice)
            made = {name: getattr(self.model, f"{name}_") for name in ("n_topics", "n_starts", "n_iter")}
            add_to_record(folder, made)
            for name in CHECKPOINT, SEARCHED:
                (folder / name).unlink(missing_ok=True)
        return metrics

    def _write_settings(self, folder: Path) -> dict[str, Any]:
        config = parts.in_force(self.settings, self.model, self.task)
        if not self.resume:
            about = {"output_dir": str(folder), "data": self.dataset.name, "record": self.record}
            write_run(folder, config | about, self.overrides)
        return config

    def _choose(self, search: Searching) -> Choice:
        choice = search.trials.choice()
        if self.stopped:  # the checkpoint's choice stands, even if a later release would make another
            stored = self.stopped.get_params()
            choice = replace(choice, best={name: stored[name] for name in choice.best})
        logger.info(f"Chose {', '.join(f'{name}={value}' for name, value in choice.best.items())}.")
        self.model.set_params(**choice.best)
        return choice

    def _fit_and_evaluate(self, folder: Path, config: dict[str, Any]) -> dict[str, float]:
        with closing(Board(folder / self.board_name, self.task, self.settings.eval_every)) as board:
            seconds = self._fit(folder, board)
            metrics = self.task.evaluate(self.model) | {
                "n_documents": len(self.dataset.corpus),
                "n_trained": len(self.documents),
                "n_words": self.dataset.corpus.shape[1],
                "n_iter": self.model.n_iter_,
                "train_seconds": round(seconds, 3),
            }
            write_metrics(folder, metrics)
            board.finish(self.model, config, metrics)
        return metrics

    def _fit(self, folder: Path, board: Board) -> float:
        """Train and save the model. Returns the seconds that took, without callbacks."""
        model, checkpoint, began = self.model, folder / CHECKPOINT, time.perf_counter()
        if not self._takes("callbacks"):
            logger.info(f"Training {type(model).__name__}, which reports no progress.")
            parts.set_themes(self.settings, model.fit(self.documents))
            model.save(folder / MODEL)
            return time.perf_counter() - began
        if self.settings.resume and not self.resume:
            logger.info("The run has no checkpoint yet, so it starts again.")
        with SaveOnSignal(checkpoint).listening() as on_signal:
            monitor = _Monitor(on_signal, Checkpoint(checkpoint, self.settings.checkpoint_seconds), board)
            self._set(callbacks=[monitor], verbose=True)
            model.fit(self.documents, resume=self.resume)
            seconds = time.perf_counter() - began - monitor.seconds
            self._set(callbacks=None, verbose=False, warm_start=False)
            distributed = model.distributed
            self._set(distributed=False)
            if self.ranks.rank == 0:
                parts.set_themes(self.settings, model)
                model.save(folder / MODEL)
        runtime = model.runtime()
        no_gpu = model.device == "auto" and runtime.backend != "numba" and runtime.device.type == "cpu"
        logger.info(
            f"Trained in {seconds:,.1f} s with backend={model.backend_} on {runtime.device}"
            f"{' (no GPU was found)' if no_gpu else ''}, and saved {folder / MODEL}"
        )
        for outcome in (each for each in model.seeding_ if each.found):  # the fit warned of the others
            logger.info(outcome)
        self._set(distributed=distributed)
        self.task.prepare(model)
        self._set(distributed=False)
        return seconds

    def _present(
        self, folder: Path, metrics: dict[str, float], cautions: list[str], choice: Choice | None
    ) -> None:
        if isinstance(self.task, Retrieval):
            self.task.write_run(folder / "run.trec")
            for name in BASELINES:
                self.task.write_run(folder / f"run_{name}.trec", name)
        settings = self.settings
        applied = Applied(parts.at_level(settings, self.model), self.dataset.corpus)
        findings = self.survey.answer(applied)
        with_tree = self.model if isinstance(self.task, TopicQuality) else None
        write_results(
            folder, applied, self.dataset.name, settings, findings, metrics, cautions, choice, with_tree
        )
