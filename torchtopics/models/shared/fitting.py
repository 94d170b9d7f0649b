"""One call of ``fit``: from the settings and any checkpoint, through the loop, to a new ``Fit``."""

import contextlib
import hashlib
import inspect
import json
import logging
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.checks import RUNTIME_SETTINGS
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus import census
from torchtopics.core.inference.consensus.recurrence import Census
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.training.loop import Step, Training, VoteStep
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.result import VOTE_CHANCES, Result
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import over_words, recounted
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.vocabulary import EVERY_WORD
from torchtopics.errors import InputError
from torchtopics.fitted import file
from torchtopics.fitted.changes import meanings_of, without_stale_names
from torchtopics.fitted.file import PathLike, Stored, Unfinished
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.migrations import former_defaults
from torchtopics.fitted.trained import Trained
from torchtopics.io.model_file import FORMAT_VERSION
from torchtopics.models.callbacks import FollowsVote, Progress, ProgressBar, VoteProgress
from torchtopics.models.shared import registry
from torchtopics.models.shared.codebook import read_codes

if TYPE_CHECKING:
    from torchtopics.models.base import TopicModel

logger = logging.getLogger(__name__)

CensusMembers = Callable[[Corpus, Ops, Start], census.Descending]


def _draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(62)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7), "little")
    return int(random_state)


def _in_background(function: Callable[..., Trained], *arguments: Any) -> Future[Trained]:
    """Hashing a billion tokens takes ten seconds, which training need not wait for."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.dumps(registry.plain_settings(settings), default=lambda value: np.asarray(value).tolist())
    return {name: value for name, value in json.loads(plain).items() if name not in RUNTIME_SETTINGS}


def _examples_digest(model: "TopicModel") -> str | None:
    examples = [code for code in read_codes(model.seed_words, model.seed_texts) if code.name]
    return hashlib.sha256(json.dumps(examples).encode()).hexdigest() if examples else None


def _user_changed(then: TextSettings, now: TextSettings) -> bool:
    """Whether they differ in a way that no new default explains. English was once the default language."""
    chosen = [(each.stem, each.cleans_on_request, bool(each.stop_words)) for each in (then, now)]
    return chosen[0] != chosen[1] or then.language not in (now.language, "english")


def _as_then(corpus: Corpus, fit: Fit) -> Iterator[Corpus]:
    """The texts as a fit may have chosen and counted them, when the defaults were others."""
    now, then, pruning = corpus.origin.settings, fit.text, corpus.origin.pruning
    if corpus.origin.cut_from:
        whole, cut = corpus.origin.cut_from
        yield from map(cut, chain([whole], _as_then(whole, fit)))
    if not (now and then and pruning and fit.vocabulary) or _user_changed(then, now):
        return
    for each in dict.fromkeys([EVERY_WORD, pruning]):
        yield over_words(recounted(corpus, replace(then, tokenizer=now.tokenizer), each), fit.vocabulary)


def _read_checkpoint(path: PathLike, model: "TopicModel", corpus: Corpus) -> tuple[Stored, Corpus]:
    """Refused unless it is of this model, with these settings, on this corpus.

    Where a default has changed since the fit began, the model and the returned corpus get the earlier one.
    """
    stored, name = file.read(path), registry.stored_name(type(model))
    if not stored.unfinished:
        raise InputError(
            f"{path} is a finished model, not a checkpoint. To train it further, use warm_start."
        )
    if stored.name != name:
        raise InputError(f"{path} is a checkpoint of {stored.name}, not of {name}.")

    began_in, usual = stored.unfinished.began_in, inspect.signature(type(model)).parameters
    then, now = _comparable(stored.settings), _comparable(model.get_params(False))
    former = {
        key: value
        for key, value in former_defaults(name, began_in).items()
        if key in usual and then.get(key) == value and now[key] == usual[key].default
    }
    now |= former
    if changed := [
        f"{key}={then[key]!r}, not {now.get(key)!r}"
        for key in usual
        if key in then and then[key] != now.get(key)
    ]:
        raise InputError(f"{path} was trained with {'; '.join(changed)}.")

    if stored.unfinished.examples != _examples_digest(model):
        raise InputError(f"{path} was trained with other seed_texts, or with its seeds in another order.")

    readings = chain([corpus], _as_then(corpus, stored.fit) if began_in < FORMAT_VERSION else ())
    found = next((each for each in readings if each.fingerprint == stored.fit.trained.fingerprint), None)
    if found is None:
        raise InputError(f"{path} was trained on another corpus, or with other text settings.")
    model.set_params(**former)
    return stored, found


def _census(model: "TopicModel", corpus: Corpus, members: CensusMembers | None, seed: int) -> Census:
    """Every rank takes the same one. Without ``members`` it is a guess, which is enough for a rehearsal."""
    has_vectors = corpus.embeddings is not None and "encoder" in model.get_params()
    if members and not corpus.is_original.all():  # copies would recur in both halves
        corpus = corpus[corpus.is_original]
    n_documents = len(corpus) if has_vectors else int(corpus.has_words.sum())
    if members is None:
        return Census.guessed(census.guess_for(n_documents))
    runtime = model.runtime()
    ranks = Ranks.join(runtime.device) if runtime.distributed else Ranks()
    start = Start(ranks.gather(seed)[0], 1, census.FIRST_SIZES[0])
    with runtime.computing():
        ops = runtime.ops(census.FIRST_SIZES[-1])
        found = census.count_topics(partial(members, corpus, ops, start), n_documents, start.seed)
    logger.info(found)
    return found


class Fitting:
    """Making one raises whatever can be known before the first iteration."""

    def __init__(
        self,
        model: "TopicModel",
        corpus: Corpus,
        recipe_for: Callable[[int, Corpus, bool, Fit | None], Recipe],
        census_members: CensusMembers | None,
        earlier_topics: np.ndarray | None,
        resume: PathLike | None,
    ) -> None:
        saved = None
        if resume is not None:
            (saved, corpus), earlier_topics = _read_checkpoint(resume, model, corpus), None
        self._model, self._corpus = model, corpus
        begun = Unfinished(warm=earlier_topics is not None, examples=_examples_digest(model))
        self._unfinished = (saved and saved.unfinished) or begun
        warm = self._unfinished.warm
        seed = saved.fit.result.seed if saved else _draw_seed(model.random_state)
        n_topics = 0 if model.finds_number else int(model.n_topics)  # Triton takes no NumPy integer
        self._census = saved.fit.census if saved else None
        if model.finds_number and (saved or warm):
            n_topics = len(saved.fit.topics) if saved else model.n_topics_
        elif model.finds_number:
            self._census = _census(model, corpus, census_members, seed)
            n_topics = max(self._census.n_topics, len(model.codes))
        recipe = recipe_for(n_topics, corpus, warm, saved.fit if saved else None)
        recipe = replace(recipe, keep_documents=model.keep_documents)
        self._design, self._trained = recipe.design, _in_background(Trained.on, corpus, recipe.features)
        # Before format 6 an encoder saw only a long text's beginning, and so gave other embeddings.
        is_encoded_anew = self._unfinished.began_in < 6 and model.get_params().get("encoder") is not None
        if saved and saved.fit.trained.features != self._trained.result().features and not is_encoded_anew:
            raise InputError(f"{resume} was trained with other covariates or embeddings.")

        self._kept: dict[str, Any] = {}
        self._trained_before: Trained | None = None
        if warm:  # the topics keep their numbers, and what they have learned from
            earlier = saved.fit if saved else model.fit_
            self._kept = {
                "names": earlier.names,
                "meanings": meanings_of(earlier),
                "kept_tree": earlier.named_tree,
            }
            self._trained_before = earlier.trained
        self._saved = None
        if saved:  # of its estimates, only these go on
            kept = {
                name: each for name, each in saved.fit.arrays.items() if name in ("history_", VOTE_CHANCES)
            }
            self._saved = replace(saved.fit.result, fitted=kept)
        self._max_iter = recipe.max_iter or model.iteration_limit
        self._steering = model.steering(corpus)
        start = Start(seed, int(model.n_chains), n_topics, self._steering.seeds(n_topics), earlier_topics)
        self._training = Training(recipe, corpus, start, model.runtime())

    def _fit_of(self, result: Result) -> Fit:
        words, origin = self._corpus.vocabulary, self._corpus.origin
        trained = self._trained.result()
        if self._trained_before:
            trained = trained.after(self._trained_before)
        fit = Fit(result, words, origin.settings, trained, design=self._design, encoder=origin.encoder)
        return replace(fit, census=self._census, **self._kept)

    def _model_of(self, result: Result) -> "TopicModel":
        return copy(self._model).adopt(self._fit_of(result))

    def _save(self, result: Result, path: PathLike) -> None:
        if self._training.ranks.rank == 0:
            file.write(registry.stored(self._model_of(result), self._unfinished), path)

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

    def run(self, tol: float) -> Fit:
        model, callbacks = self._model, list(self._model.callbacks or ())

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
            if model.verbose and self._training.ranks.rank == 0:
                callbacks.append(stack.enter_context(ProgressBar(type(model).__name__, self._max_iter)))
            fit = self._fit_of(self._training.run(self._max_iter, tol, observe, self._saved, observe_vote))
        fit = without_stale_names(fit)
        return self._steering.reviewed(copy(model).adopt(fit)) if self._steering.codes else fit
