"""The one base class of the estimators. It knows nothing of its children."""

import contextlib
import secrets
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from torchtopics import checks
from torchtopics.corpus import Corpus
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.errors import InputError
from torchtopics.fitted import blocks, regrouping, storage
from torchtopics.fitted.completion import completion_perplexity
from torchtopics.fitted.inputs import (
    aligned_corpus,
    extend_vocabulary,
    like,
    note_empty,
    require_counts,
    to_corpus,
)
from torchtopics.fitted.matching import aligned, match_chains
from torchtopics.fitted.names import N_NAME_WORDS, with_names
from torchtopics.fitted.pyldavis import pyldavis_arguments
from torchtopics.fitted.storage import PathLike, Stored
from torchtopics.fitted.words import html_table, readable_words, relevance, top_columns, words_at
from torchtopics.inference.algorithm import Recipe
from torchtopics.inference.folding import BlockFunction, FeatureFunction
from torchtopics.inference.start import Start
from torchtopics.models.callbacks import Callback, Progress, ProgressBar
from torchtopics.models.shared import registry
from torchtopics.models.shared.docstrings import with_shared_entries
from torchtopics.models.shared.seeds import seed_columns
from torchtopics.ops.backends import Ops
from torchtopics.ops.selection import BACKENDS, select_device, select_threads
from torchtopics.training.loop import Step, Training
from torchtopics.training.result import Result
from torchtopics.training.runtime import Runtime

if TYPE_CHECKING:
    from torchtopics.report.page import Report

MAX_TOPICS = 2**15 - 1  # assignments are 16-bit integers

with_probabilities = available_if(lambda model: model.has_probabilities)


def _draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(62)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7), "little")
    return int(random_state)


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The settings, methods and fitted attributes of every model.

    Documents may be a ``Corpus``, a SciPy or NumPy matrix, a dense or sparse tensor, strings, or
    lists of tokens. docs/adding-a-model.md says what a subclass supplies.

    Parameters
    ----------
    n_topics : int
    max_iter : int
        The most iterations that training may take.
    n_chains : int
        Independent starts, run as one batch. The one with the highest objective is reported.
    random_state : int, optional
        The seed. The same one gives the same fit.
    device : "auto", "cpu", "cuda" or "cuda:N"
        "auto" takes a GPU if there is one.
    backend : "auto", "torch", "numba" or "triton"
        One that is asked for by name runs or raises.
    n_jobs : int, optional
        CPU threads; by default as many as torch uses.
    batch_size : int, optional
        Tokens (LDA) or non-zero entries in a batch; by default sized from the free memory.
    distributed : bool
        Divide the corpus among the processes that torchrun started.
    keep_documents : bool
        With False, ``doc_topic_`` and the like have no rows, so that neither the ranks nor the model
        file hold a row for each document. ``transform`` still gives them.
    warm_start : bool
        Let a further ``fit`` start from the fitted topics, which keep their numbers. New words
        are appended to the vocabulary, and start with the same weight in every topic.
    callbacks : list of functions
        Each gets a ``Progress`` after every iteration.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : (K, V) array
    doc_topic_ : (D, K) array
        The topic proportions of the training documents.
    history_, history_iter_ : arrays
        The objective, and the iterations at which it was evaluated.
    n_iter_, backend_, vocabulary_
    chains_ : list of fitted models
        Each has its topics in the order of their partners in the reported chain.
    topic_names_ : K strings
    topic_stability_ : (K,) array, or None with one chain
        From 0 to 1: how closely each topic recurs in the other chains.
    """

    has_probabilities: ClassVar[bool] = True  # topics are word distributions, rather than directions
    _fitted_names: ClassVar[tuple[str, ...]] = ("components_", "doc_topic_")  # the arrays of each chain
    _optional_names: ClassVar[tuple[str, ...]] = ()  # and those that only some fits have
    _has_kernels: ClassVar[bool] = False  # or else it runs on tensor ops only

    # A model that lacks one of these arguments behaves as if it had this value.
    n_topics: int
    max_iter: int
    tol: Any = 0.0
    seed_words: Any = None
    n_chains: int = 1
    random_state: Any = None
    device: str = "auto"
    backend: str = "auto"
    n_jobs: int | None = None
    batch_size: int | None = None
    distributed: bool = False
    keep_documents: bool = True
    warm_start: bool = False
    callbacks: Sequence[Callback] | None = None
    verbose: bool = False

    components_: np.ndarray
    doc_topic_: np.ndarray
    history_: np.ndarray

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        registry.register(cls)
        cls.__doc__ = with_shared_entries(cls, TopicModel)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the ``locals()`` of ``__init__`` untouched, as scikit-learn requires."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    # What a subclass supplies.

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        """The algorithm that fits this corpus; ``warm`` if it starts from fitted topics."""
        raise NotImplementedError

    def _proportions(self, ops: Ops) -> BlockFunction:
        """A function from a block of counts to its proportions."""
        raise NotImplementedError

    @property
    def reads_embeddings(self) -> bool:
        return False

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        """What the fitted model uses of each document besides its words, (D, F), if anything."""
        return None

    def _proportions_given(self, ops: Ops) -> FeatureFunction:
        """A function from a block of counts and its features to its proportions."""
        raise NotImplementedError

    def _proportions_without_prior(self, ops: Ops) -> BlockFunction:
        return self._proportions(ops)

    def _module(self) -> torch.nn.Module:
        raise InputError(f"{type(self).__name__} has no form as a torch.nn.Module.")

    def _check_settings(self) -> None:
        checks.whole("n_topics", self.n_topics, 1, MAX_TOPICS)
        checks.whole("max_iter", self.max_iter, 1, 10**7)
        checks.whole("n_chains", self.n_chains, 1, 2**20)
        checks.one_of("backend", self.backend, BACKENDS)
        if self.backend in ("numba", "triton") and not self._has_kernels:
            raise InputError(
                f"{type(self).__name__} runs on tensor ops only, not on backend={self.backend}. "
                "Use backend=auto."
            )
        checks.number("tol", self._tolerance(), 0, 1)
        checks.flag("distributed", self.distributed)
        checks.flag("keep_documents", self.keep_documents)
        checks.flag("warm_start", self.warm_start)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator | None):
            checks.whole("The seed (random_state)", self.random_state, 0, 2**63 - 1)
        if self.n_jobs is not None and checks.whole("n_jobs", self.n_jobs, -4096, 4096) == 0:
            raise InputError("n_jobs cannot be 0. Use a number of threads, or -1 for every core.")
        if self.batch_size is not None:
            checks.whole("batch_size", self.batch_size, 1)
        callbacks = self.callbacks or ()
        if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
            raise InputError("callbacks must be a list of functions.")
        self.runtime()

    def _check_corpus(self, corpus: Corpus) -> None:
        if self.has_probabilities:
            require_counts(corpus.counts, type(self).__name__)
        if not corpus.counts.nnz:
            raise InputError("Every document is empty, so there is nothing to learn from.")

    def _backend(self) -> str:
        return self.backend if self._has_kernels else "torch"

    def _tolerance(self) -> Any:
        return self.tol

    @property
    def objective_label(self) -> str:
        """What ``history_`` holds, for people."""
        return "log-likelihood"

    def _review(self) -> None:
        """Warn about a finished fit, if there is cause."""

    # Fitting.

    def fit(self, X: Any, y: Any = None, *, resume: PathLike | None = None) -> Self:
        """Learn topics from the documents ``X``; ``resume`` is a file that ``Checkpoint`` wrote."""
        self._check_settings()
        return self._fit(self._training_corpus(X), resume)

    def _training_corpus(self, X: Any) -> Corpus:
        return extend_vocabulary(to_corpus(X, self._text_settings), self) if self._is_warm() else to_corpus(X)

    def _fit(self, corpus: Corpus, resume: PathLike | None = None) -> Self:
        self._check_corpus(corpus)
        self._learn(corpus, resume)
        if not self.reads_embeddings:
            note_empty(corpus.counts)
        self._review()
        return self

    def runtime(self) -> Runtime:
        """Where this model's work runs."""
        device, n_threads = select_device(self.device, self._backend()), select_threads(self.n_jobs)
        return Runtime(device, self._backend(), n_threads, self.batch_size, self.distributed)

    def check(self, corpus: Corpus | None = None) -> None:
        """Raise ``InputError`` if a setting is wrong, or the model cannot take this corpus."""
        self._check_settings()
        if corpus is not None:
            self._check_corpus(corpus)

    def rehearse(self, corpus: Corpus, resume: PathLike | None = None) -> None:
        """Raise whatever ``fit`` would raise before its first iteration."""
        self.check(corpus)
        with warnings.catch_warnings(action="ignore"):  # the fit itself repeats them
            self._prepare(corpus, resume)

    def _is_warm(self) -> bool:
        return self.warm_start and hasattr(self, "components_")

    def _require_same_topics(self) -> None:
        if len(self.components_) != self.n_topics:
            raise InputError(
                f"Training further keeps the model's {len(self.components_)} topics, "
                f"but n_topics is {self.n_topics}."
            )

    def _earlier_topics(self, corpus: Corpus) -> np.ndarray:
        self._require_same_topics()
        topics = self._result().fitted["components_"]
        if len(topics) != self.n_chains:
            topics = np.repeat(self.components_[None], self.n_chains, axis=0)
        elif self.n_chains > 1:  # any chain may be reported next, so all take the reported one's numbers
            topics = aligned(topics, self.components_, self.has_probabilities)
        return np.pad(topics, [(0, 0), (0, 0), (0, corpus.shape[1] - topics.shape[2])])

    def _prepare(self, corpus: Corpus, resume: PathLike | None) -> tuple[Training, Result | None, bool]:
        """The training, the result that it continues from, and whether it started warm."""
        saved, warm = None, self._is_warm()
        topics = self._earlier_topics(corpus) if warm else None
        if resume is not None:
            name, settings = registry.stored_name(type(self)), registry.plain_settings(self.get_params(False))
            checkpoint = storage.read_checkpoint(resume, name, settings, corpus)
            saved, warm = (
                replace(checkpoint.result, fitted={"history_": checkpoint.result.fitted["history_"]}),
                checkpoint.warm,
            )
        seed = saved.seed if saved else _draw_seed(self.random_state)
        seeds = seed_columns(self.seed_words, corpus, self.n_topics)
        start = Start(seed, self.n_chains, self.n_topics, seeds, topics)
        recipe = replace(self._recipe(corpus, warm), keep_documents=self.keep_documents)
        if saved and saved.notes.get("features") != recipe.notes.get("features"):
            raise InputError(f"{resume} was trained with other covariates or embeddings.")
        notes = dict(recipe.notes)
        if corpus.vocabulary is not None or corpus.embeddings is not None:  # nothing asks of a bare matrix
            notes["corpus"] = corpus.fingerprint
        if warm and not saved:  # the topics keep their numbers
            notes["names"] = self._given_names()
        recipe = replace(recipe, notes=saved.notes if saved else notes)
        return Training(recipe, corpus, start, self.runtime()), saved, warm

    def _learn(self, corpus: Corpus, resume: PathLike | None) -> None:
        training, saved, warm = self._prepare(corpus, resume)
        words, leading = (corpus.vocabulary, corpus.origin.settings), training.ranks.rank == 0
        callbacks = list(self.callbacks or ())

        def observe(step: Step) -> bool:
            def save_checkpoint(path: PathLike) -> None:
                stored = self._stored(step.result(True), *words)
                if leading:
                    storage.write(replace(stored, corpus=corpus.fingerprint, warm=warm), path)

            progress = Progress(
                iteration=step.iteration,
                max_iter=self.max_iter,
                objective=step.objective,
                objective_name=step.objective_name,
                tokens_per_second=step.tokens_per_second,
                last=step.last,
                model=lambda: copy(self)._adopt(step.result(False), *words),
                save_checkpoint=save_checkpoint,
                on_any_rank=step.ranks.any,
            )
            requests = [callback(progress) is True for callback in callbacks]
            return any(requests)

        with contextlib.ExitStack() as stack:
            if self.verbose and leading:
                callbacks.append(stack.enter_context(ProgressBar(type(self).__name__, self.max_iter)))
            result = training.run(self.max_iter, self._tolerance(), observe, saved)
        self._adopt(result, *words)

    # The fitted state.

    def _adopt(self, result: Result, vocabulary: list[str] | None, text: TextSettings | None) -> Self:
        """Take a result's best chain as the fitted attributes."""
        arrays, expected = result.fitted, {*self._fitted_names, "history_"}
        if set(arrays) - set(self._optional_names) != expected:
            raise ValueError(f"{type(self).__name__} has the arrays {sorted(expected)}, not {sorted(arrays)}")
        self.vocabulary_, self._text_settings, self._seed = vocabulary, text, result.seed
        self._notes, self._best = result.notes, int(arrays["history_"][:, -1].argmax())
        self._word_names: list[str] | None = None
        for name in self._optional_names:
            if hasattr(self, name):
                delattr(self, name)
        self.n_iter_, self.history_iter_, self.backend_ = result.n_iter, result.history_iter, result.backend
        n_chains, self._n_features_out, self.n_features_in_ = arrays["components_"].shape
        for name, array in arrays.items():
            setattr(self, name, array[self._best])
        self._chains, self.topic_stability_ = None, None
        if n_chains > 1:
            self._chains = arrays
            self._partners, self.topic_stability_ = match_chains(
                arrays["components_"], self._best, self.has_probabilities
            )
        return self

    def _result(self) -> Result:
        names = (
            *self._fitted_names,
            *(name for name in self._optional_names if hasattr(self, name)),
            "history_",
        )
        arrays = self._chains or {name: np.asarray(getattr(self, name))[None] for name in names}
        return Result(arrays, self.history_iter_, self.n_iter_, self._seed, self.backend_, self._notes)

    def _stored(self, result: Result, vocabulary: list[str] | None, text: TextSettings | None) -> Stored:
        names = registry.stored_name(type(self)), registry.outside_name(type(self))
        return Stored(*names, registry.plain_settings(self.get_params(False)), vocabulary, text, result)

    def save(self, path: PathLike) -> None:
        """Write every chain, the vocabulary and the text settings to one file, atomically."""
        check_is_fitted(self)
        storage.write(self._stored(self._result(), self.vocabulary_, self._text_settings), path)

    @property
    def text_settings_(self) -> TextSettings | None:
        """How the training texts were read, and so how new ones are."""
        return self._text_settings

    def _chain_arrays(self, align: bool) -> list[regrouping.Arrays]:
        """Each chain's arrays, with its topics in the reported chain's order if all arrays can follow."""
        fitted = self._result().fitted
        chains = [{name: array[c] for name, array in fitted.items()} for c in range(len(fitted["history_"]))]
        if not align or len(chains) == 1 or regrouping.unknown_arrays(chains[0]):
            return chains
        return [regrouping.reordered(each, order) for each, order in zip(chains, self._partners, strict=True)]

    @property
    def chains_(self) -> list[Self]:
        check_is_fitted(self)
        if self._chains is None:
            return [self]
        result, chains = self._result(), []
        for arrays in self._chain_arrays(align="own_orders" not in self._notes):
            model = copy(self).set_params(n_chains=1)
            if np.ndim(getattr(self, "alpha", 0)) == 2:  # a row for each chain
                model.set_params(alpha=arrays["alpha_"])
            own = {name: array[None] for name, array in arrays.items()}
            chains.append(model._adopt(replace(result, fitted=own), self.vocabulary_, self._text_settings))
        return chains

    # Applying the topics.

    def transform(self, X: Any) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        return like(X, self._transform(self._read_corpus(X)))

    def _transform(self, corpus: Corpus) -> np.ndarray:
        if not self.reads_embeddings:
            note_empty(corpus.counts)
        return self.proportions_of(corpus)

    def was_fitted_on(self, corpus: Corpus) -> bool:
        """Whether ``doc_topic_`` is known to be of these documents."""
        return len(self.doc_topic_) == len(corpus) and self._notes.get("corpus") == corpus.fingerprint

    def remembers(self, corpus: Corpus) -> bool:
        """Whether ``doc_topic_`` is what ``transform`` would give, had the corpus its embeddings."""
        return False

    def proportions_of(self, corpus: Corpus) -> np.ndarray:
        """``transform`` for a corpus over the model's own columns."""
        return blocks.joined(self.blocks_of(corpus), len(corpus), len(self.components_))

    def blocks_of(self, corpus: Corpus) -> Iterator[np.ndarray]:
        """The same rows, in bounded runs."""
        if self.remembers(corpus):
            return blocks.split(self.doc_topic_)
        return self._infer_blocks(corpus.counts, self.features_of(corpus))

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """``fit(X).transform(X)``, also for an iterator, which can be read only once."""
        documents = list(X) if isinstance(X, Iterator) else X
        return self.fit(documents, y, **fit_params).transform(documents)

    def as_module(self) -> torch.nn.Module:
        """``transform`` as a module, from a dense or sparse tensor of counts to proportions.

        It is a copy, on the CPU until ``.to()`` moves it, and gradients reach the counts. Its one
        parameter, ``topics``, is frozen until ``requires_grad_()``.
        """
        check_is_fitted(self)
        if self.reads_embeddings:
            raise InputError("A model that reads embeddings has no form as a torch.nn.Module.")
        return self._module()

    def infer(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> np.ndarray:
        """``transform`` for checked counts over the model's own columns; by maximum likelihood on request."""
        return blocks.joined(
            self._infer_blocks(counts, features, prior=prior), counts.shape[0], len(self.components_)
        )

    def _infer_blocks(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> Iterator[np.ndarray]:
        by_words = self._proportions if prior else self._proportions_without_prior
        prepare = by_words if features is None else self._proportions_given
        return blocks.apply_in_blocks(self.runtime(), len(self.components_), prepare, counts, features)

    def _read_corpus(self, X: Any) -> Corpus:
        check_is_fitted(self)
        return aligned_corpus(X, self)

    def word_distributions(self) -> np.ndarray:
        """(K, V) rows that θ mixes into P(w|d), for a model with word probabilities."""
        return self.components_

    @with_probabilities
    def perplexity(self, X: Any) -> float:
        """Held-out perplexity by document completion: θ from half of each document, scored on the rest."""
        corpus = self._read_corpus(X)
        features = (
            None if self.reads_embeddings else self.features_of(corpus)
        )  # they would give the words away
        return completion_perplexity(corpus.counts, self.word_distributions(), self.infer, features)

    @with_probabilities
    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a held-out token, which ``GridSearchCV`` maximises."""
        return -float(np.log(self.perplexity(X)))

    # Reading the topics.

    def top_words(self, n: int = 10, *, negative: bool = False) -> list[list[str]]:
        """Each topic's ``n`` heaviest words, or a signed topic's most negative ones.

        Without a vocabulary, a word is its column number.
        """
        check_is_fitted(self)
        topics = -self.components_ if negative else self.components_
        with (runtime := self.runtime()).computing():
            columns = top_columns(topics, checks.whole("n", n, 1), runtime.device)
        name = str if self.vocabulary_ is None else self.vocabulary_.__getitem__
        return [
            [name(c) for c in best if not negative or row[c] > 0]
            for row, best in zip(topics, columns, strict=True)
        ]

    @property
    def topic_sizes(self) -> np.ndarray:
        """Each topic's share of the training tokens, or else of the documents."""
        return regrouping.topic_sizes({name: getattr(self, name) for name in self._fitted_names})

    @property
    def topic_names_(self) -> list[str]:
        """Those given to ``name_topics``; any other topic goes by its three most relevant words."""
        if self._word_names is None:
            with (runtime := self.runtime()).computing():
                scores = relevance(self.components_, self.topic_sizes, self.has_probabilities)
                columns = top_columns(scores, N_NAME_WORDS, runtime.device)
            self._word_names = [", ".join(words) for words in words_at(self, columns)]
        return [given or words for given, words in zip(self._given_names(), self._word_names, strict=True)]

    def _given_names(self) -> list[str]:
        return list(self._notes.get("names") or [""] * len(self.components_))

    def name_topics(self, names: Mapping[int, str | None] | Sequence[str | None]) -> Self:
        """Name some topics, as in ``{3: "Health"}``, or all in a list. An empty name restores the words."""
        check_is_fitted(self)
        self._notes = self._notes | {"names": with_names(self._given_names(), names)}
        return self

    def merge_topics(self, groups: Sequence[int] | Sequence[Sequence[int]]) -> Self:
        """A new model in which each group of topics, such as ``[[1, 4], [2, 3, 7]]``, is one.

        A group takes the place of its lowest number, and the first name that any of its topics was given.
        The later topics move up to close the gaps.
        """
        check_is_fitted(self)
        every, chains = regrouping.all_groups(groups, len(self.components_)), self._chain_arrays(align=True)
        if unknown := regrouping.unknown_arrays(chains[0]):
            raise InputError(f"{type(self).__name__} cannot merge topics: {unknown[0]} has no rule for it.")
        mean_terms, given = self._notes.get("mean_terms"), self._given_names()
        chains = [regrouping.merged(each, every, self.has_probabilities, mean_terms) for each in chains]
        fitted = {name: np.stack([each[name] for each in chains]) for name in chains[0]}
        model = copy(self).set_params(**regrouping.merged_settings(self.get_params(False), fitted, every))
        notes = self._notes | {"names": [next((given[k] for k in group if given[k]), "") for group in every]}
        return model._adopt(
            replace(self._result(), fitted=fitted, notes=notes), self.vocabulary_, self._text_settings
        )

    def report(
        self,
        X: Any,
        *,
        by: str | Sequence[str] = (),
        formula: str | None = None,
        cluster: str | None = None,
        period: str | None = None,
        metrics: dict[str, float] | None = None,
    ) -> "Report":
        """The command's report on these documents. A notebook shows it, and ``.save(path)`` writes it.

        Parameters
        ----------
        by : a column of the metadata, or a list of them
            Adds each topic's shares by each in turn.
        formula : str, optional
            Adds its effects. On the training documents it is the model's ``covariates`` by default.
        cluster, period : str, optional
            As for ``analysis.prevalence``.
        metrics : dict, optional
            What a task's ``run`` or ``evaluate`` gave, so that the page can say whether the topics help.
        """
        from torchtopics.report.page import report_on  # the one call upwards

        check_is_fitted(self)
        return report_on(self, X, by, formula, cluster, period, metrics or {})

    @with_probabilities
    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The arguments of ``pyLDAvis.prepare``, for the non-empty documents of ``X``."""
        corpus = self._read_corpus(X)
        return pyldavis_arguments(
            self.components_, self.proportions_of(corpus), corpus.counts, self.vocabulary_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self.has_probabilities
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _html_repr(self) -> str:  # what scikit-learn shows in a notebook
        if not hasattr(self, "components_"):
            return str(BaseEstimator._html_repr(self))
        shares = self.doc_topic_.mean(axis=0, dtype=np.float64) if len(self.doc_topic_) else None
        return html_table(repr(self), self.topic_names_, shares, readable_words(self, 10))
