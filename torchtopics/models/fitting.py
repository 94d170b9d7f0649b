"""One call of ``fit``: count the topics, plan the fit, and run the loop with the user's callbacks."""

import contextlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from torchtopics.core.inference.consensus import census
from torchtopics.core.inference.consensus.recurrence import Census
from torchtopics.core.inference.start import Start
from torchtopics.core.tables import Tables
from torchtopics.core.training.loop import Step, Training, VoteStep
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.result import VOTE_CHANCES, Result
from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.design import Design
from torchtopics.errors import InputError
from torchtopics.fitted.annotations import Annotations
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.trained import Trained
from torchtopics.io.model_file import PathLike
from torchtopics.methods.base import CountsTopics, Method, Plan
from torchtopics.models.callbacks import Callback, FollowsVote, Progress, ProgressBar, VoteProgress
from torchtopics.models.shared.steering import Steering
from torchtopics.models.storage import file, registry
from torchtopics.models.storage.file import Unfinished

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that a fit depends on."""

    method: Method
    runtime: Runtime
    corpus: Corpus
    features: np.ndarray | None  # the covariates or embeddings that it reads besides
    design: Design | None  # what made those covariates
    steering: Steering
    n_topics: int | None  # None if they are to be counted
    n_chains: int
    n_starts: Any
    seed: int
    keep_documents: bool
    unfinished: Unfinished  # what its checkpoints say
    topics: np.ndarray | None = None  # (C, K, V) to start from
    earlier: Fit | None = None  # whose topics it trains further
    notes: Annotations = field(default_factory=Annotations)  # that outlast that training
    stopped: Fit | None = None  # the checkpoint that it continues


def _census(job: Job, is_guess_enough: bool) -> Census:
    """Every rank takes the same one."""
    corpus, runtime, has_vectors = job.corpus, job.runtime, job.features is not None and job.design is None
    if not (is_guess_enough or corpus.is_original.all()):  # copies would recur in both halves
        corpus = corpus[corpus.is_original]
    n_documents = len(corpus) if has_vectors else int(corpus.has_words.sum())
    if is_guess_enough or not isinstance(job.method, CountsTopics):
        return Census.guessed(census.guess_for(n_documents))
    ranks = Ranks.join(runtime.device) if runtime.distributed else Ranks()
    start = Start(ranks.gather(job.seed)[0], 1, census.FIRST_SIZES[0])
    with runtime.computing():
        members = partial(
            job.method.census_members, corpus, corpus.embeddings, runtime.ops(census.FIRST_SIZES[-1]), start
        )
        found = census.count_topics(members, n_documents, start.seed)
    logger.info(found)
    return found


def _n_starts(job: Job, plan: Plan) -> int:
    """How many starts vote. A short fit is meant to be quick, so "auto" gives it one."""
    if plan.warm:
        return 1
    if job.stopped:  # "auto" may mean another number on this device
        return job.stopped.result.n_starts
    if job.n_starts != "auto":
        return int(job.n_starts)
    has_choice = max(len(job.steering.codes), 1) < plan.n_topics < np.count_nonzero(job.corpus.has_words)
    return (
        job.method.usual_starts(plan)
        if has_choice and job.method.max_iter >= job.method.shortest_voted
        else 1
    )


def _plan(job: Job, n_topics: int) -> Plan:
    plan = Plan(
        corpus=job.corpus,
        n_topics=n_topics,
        n_chains=job.n_chains,
        device_type=job.runtime.device.type,
        features=job.features,
        keep_documents=job.keep_documents,
        has_examples=any(code.texts for code in job.steering.codes),
        warm=job.unfinished.warm,
        earlier=job.earlier.chain if job.earlier else {},
        saved=job.stopped.result.shared_state if job.stopped else {},
    )
    return replace(plan, n_starts=_n_starts(job, plan))


class Fitting:
    """Making one raises whatever can be known before the first iteration.

    Callbacks and checkpoints get copies of ``model``. With ``only_checks``, topics are not counted.
    """

    def __init__(self, job: Job, model: FittedModel, only_checks: bool = False) -> None:
        self._model, self._census = model, job.stopped.census if job.stopped else None
        if (n_topics := job.n_topics) is None:
            self._census = _census(job, only_checks)
            n_topics = max(self._census.n_topics, len(job.steering.codes))
        plan = _plan(job, n_topics)
        recipe = replace(
            job.method.recipe(plan),
            n_starts=plan.n_starts,
            keep_documents=job.keep_documents,
            features=job.features,
        )
        if recipe.n_starts > 1 and recipe.voters is None:
            raise InputError(
                f"{type(model).__name__} has no vote, so n_starts={job.n_starts} would do nothing."
            )
        self._max_iter, self._saved = recipe.max_iter or job.method.max_iter, None
        if job.stopped:  # of its estimates, only these go on
            kept = {
                name: job.stopped.arrays[name]
                for name in ("history_", VOTE_CHANCES)
                if name in job.stopped.arrays
            }
            self._saved = replace(job.stopped.result, fitted=Tables(kept))
        self._trained_before = job.earlier and job.earlier.trained
        self._job = replace(job, earlier=None, stopped=None)
        start = Start(job.seed, job.n_chains, n_topics, job.steering.seeds(n_topics), job.topics)
        self._training = Training(recipe, job.corpus, start, job.runtime)

    def _fit_of(self, result: Result) -> Fit:
        job, origin, trained = self._job, self._job.corpus.origin, self._trained.result()
        trained = trained.after(self._trained_before) if self._trained_before else trained
        words = job.corpus.vocabulary
        return Fit(
            result,
            words,
            origin.settings,
            trained,
            job.design,
            origin.encoder,
            census=self._census,
            source=origin.source,
            notes=job.notes,
        )

    def _model_of(self, result: Result) -> FittedModel:
        return copy(self._model).adopt(self._fit_of(result))

    def _save(self, result: Result, path: PathLike) -> None:
        if self._training.ranks.rank == 0:
            file.write(registry.stored(self._model_of(result), self._job.unfinished), path)

    def _progress(self, step: Step) -> Progress:
        return Progress(
            iteration=step.iteration,
            max_iter=self._max_iter,
            objective=step.objective,
            objective_name=step.objective_name,
            tokens_per_second=step.tokens_per_second,
            last=step.last,
            model=lambda: self._model_of(step.result(False)),
            save_checkpoint=lambda path: self._save(step.result(True), path),
            on_any_rank=step.ranks.any,
        )

    def run(self, given: Sequence[Callback], verbose: bool) -> Fit:
        job, callbacks = self._job, list(given)

        def observe(step: Step) -> bool:
            progress = self._progress(step)
            requests = [callback(progress) is True for callback in callbacks]
            return any(requests)

        def observe_vote(step: VoteStep) -> None:
            progress = VoteProgress(
                step.n_fitted, step.n_members, lambda path: self._save(step.result(), path), step.ranks.any
            )
            for callback in callbacks:
                if isinstance(callback, FollowsVote):
                    callback.during_vote(progress)

        with contextlib.ExitStack() as stack:
            # Training need not wait for the documents' hashes.
            self._trained = stack.enter_context(ThreadPoolExecutor(1)).submit(
                Trained.on, job.corpus, job.features
            )
            if verbose and self._training.ranks.rank == 0:
                callbacks.append(stack.enter_context(ProgressBar(type(self._model).__name__, self._max_iter)))
            return self._fit_of(
                self._training.run(self._max_iter, job.method.tol, observe, self._saved, observe_vote)
            )
