"""The one base class of the estimators. It knows nothing of its children."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metaestimators import available_if

from torchtopics import checks
from torchtopics.analysis.questions.survey import Asked
from torchtopics.analysis.tables import notebook_table
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus.census import Descending
from torchtopics.core.inference.modules import Merged
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.selection import BACKENDS, select_device, select_threads
from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted import file
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.arrays import Array
from torchtopics.fitted.completion import perplexity_of
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.fitted.file import PathLike
from torchtopics.fitted.fit import Fit, sums_by_group
from torchtopics.fitted.inputs import extend_vocabulary, like, require_counts, to_corpus, with_new_words
from torchtopics.fitted.pyldavis import pyldavis_arguments
from torchtopics.fitted.suitability import predicted, reference_of
from torchtopics.models.callbacks import Callback
from torchtopics.models.shared import registry
from torchtopics.models.shared.arranging import ArrangedModel
from torchtopics.models.shared.codebook import Code, in_order_of, read_codes
from torchtopics.models.shared.docstrings import with_shared_entries
from torchtopics.models.shared.extending import NewTopics, extended
from torchtopics.models.shared.fitting import Fitting
from torchtopics.models.shared.resampling import resample
from torchtopics.models.shared.steering import Steering
from torchtopics.report.cautions import gathering_cautions
from torchtopics.report.page import Report, report_on

MAX_TOPICS = 2**15 - 1  # assignments are 16-bit integers
MAX_STARTS = 256

with_probabilities = available_if(lambda model: model.has_probabilities)


@dataclass(kw_only=True, eq=False, repr=False)
class TopicModel(TransformerMixin, ArrangedModel):
    """The settings, methods and fitted attributes of every model.

    Documents may be a ``Corpus``, a SciPy or NumPy matrix, a dense or sparse tensor, strings, or
    lists of tokens. docs/adding-a-model.md says what a subclass supplies.

    Parameters
    ----------
    n_topics : int or "auto"
        "auto", for LDA, PLSA and ``EmbeddingTopics``, takes as many as recur in separate halves of the texts.
    max_iter : int
        The most iterations that training may take.
    n_chains : int
        Independent fits, run as one batch. The one with the highest objective is reported.
    n_starts : int or "auto"
        So many quick fits vote on the topics that training starts from, and different seeds then give
        mostly the same topics. "auto" chooses by the corpus's size and ``n_topics``; 1 is a single start.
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
    n_topics_, n_iter_, n_starts_, backend_, vocabulary_
    census_ : named tuple, or None unless ``n_topics="auto"``
        ``n_topics``, the ``fewest`` and ``most`` that would do nearly as well, ``recurrence``, and
        ``firmness``: "clear", "rough" or "guess". Printed, it is a sentence.
    seeding_ : list of named tuples, one for each seeded topic
        ``topic``, ``name``, the seed words' ``frequencies``, ``n_examples``, whether it was ``found``,
        and the counts behind that: ``n_holding`` and ``n_led`` of ``n_typical``. Each prints as a sentence.
    extension_ : named tuple, or None unless the model came from ``extend``
        ``n_documents``, and the new ``topics`` with their ``names`` and ``sizes``. Printed, it is a sentence.
    moved_ : list of named tuples
        Each ``topic`` that further training changed, the ``name`` that it lost, and its ``similarity``.
    chains_ : list of fitted models
        Each has its topics in the order of their partners in the reported chain.
    topic_names_ : K strings
    topic_marks_ : K strings
        "general talk", "few documents", or "" for a topic that is a subject.
    topic_themes_, theme_names_
        Each topic's theme, and the themes' names.
    topic_stability_ : (K,) array, or None with one start and one chain
        The estimated chance that a fit with another seed finds each topic again.
    """

    _fitted_names: ClassVar[tuple[str, ...]] = ()  # fitted arrays that are not declared as an `Array`
    can_count: ClassVar[bool] = False  # whether it takes n_topics="auto", and so has `_census_members`
    _kernels: ClassVar[tuple[str, ...]] = ()  # the back ends that it has besides tensor ops
    _shortest_voted: ClassVar[int] = 50  # the smallest `max_iter` with which "auto" votes

    # A model that lacks one of these arguments behaves as if it had this value.
    n_topics: Any = field(default=10, kw_only=False)
    max_iter: Any = 200
    n_chains: int = 1
    n_starts: int | str = "auto"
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
    # These are arguments only where a model adds them.
    tol, seed_words, seed_texts, seed_weight = cast(Any, (0.0, None, None, 0.01))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        registry.register(cls)
        for name in cls._fitted_names:
            if not hasattr(cls, name):
                setattr(cls, name, array := Array())
                array.name = name

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the ``locals()`` of ``__init__`` untouched, as scikit-learn requires."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    # What a subclass supplies.

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        """The algorithm that fits this corpus; ``warm`` if it starts from fitted topics."""
        raise NotImplementedError

    def _resumed_recipe(self, corpus: Corpus, warm: bool, stopped: Fit) -> Recipe:
        return self._recipe(corpus, warm)

    def _usual_starts(self, corpus: Corpus) -> int:
        """For "auto": on a CPU, as many as take about twice the time of a fit from a single start."""
        return 1

    def _census_members(self, corpus: Corpus, ops: Ops, start: Start) -> Descending:
        raise NotImplementedError

    def _new_topics(self, corpus: Corpus) -> NewTopics:
        raise InputError(f"extend is for LDA, PLSA and EmbeddingTopics, not for {type(self).__name__}.")

    def _module(self) -> torch.nn.Module:
        raise InputError(f"{type(self).__name__} has no form as a torch.nn.Module.")

    def _check_settings(self) -> None:
        if not (self.finds_number and self.can_count):
            checks.whole("n_topics", self.n_topics, 1, MAX_TOPICS)
        checks.whole("max_iter", self.iteration_limit, 1, 10**7)
        checks.whole("n_chains", self.n_chains, 1, 2**20)
        if self.n_starts != "auto":
            checks.whole('n_starts, if not "auto",', self.n_starts, 1, MAX_STARTS)
        checks.one_of("backend", self.backend, BACKENDS)
        if self.backend not in ("auto", "torch", *self._kernels):
            runs_on = " and ".join(["tensor ops", *self._kernels])
            raise InputError(
                f"{type(self).__name__} runs on {runs_on} only, not on backend={self.backend}. "
                "Use backend=auto."
            )
        checks.number("tol", self._tolerance(), 0, 1)
        checks.number("seed_weight", self.seed_weight, 1e-6, 1)
        read_codes(self.seed_words, self.seed_texts)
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

    def _n_starts(self, corpus: Corpus, warm: bool) -> int:
        """How many starts vote in this fit. A short fit is meant to be quick, so "auto" gives it one."""
        if warm or self.n_starts != "auto":
            return 1 if warm else int(self.n_starts)
        is_short = self.iteration_limit < self._shortest_voted
        has_choice = max(len(self.codes), 1) < self.n_topics < np.count_nonzero(corpus.has_words)
        return self._usual_starts(corpus) if has_choice and not is_short else 1

    def _backend(self) -> str:
        if self.backend != "auto" or "triton" in self._kernels:
            return self.backend
        return "numba" if self._kernels and select_device(self.device).type == "cpu" else "torch"

    def _tolerance(self) -> Any:
        return self.tol

    def _review(self) -> None:
        """Warn about a finished fit, if there is cause."""

    # Fitting.

    def fit(self, X: Any, y: Any = None, *, resume: PathLike | None = None) -> Self:
        """Learn topics from the documents ``X``; ``resume`` is a file that ``Checkpoint`` wrote."""
        self._check_settings()
        return self._train(self._training_corpus(X), resume)

    def _training_corpus(self, X: Any) -> Corpus:
        return extend_vocabulary(to_corpus(X, self.text_settings_), self) if self._is_warm() else to_corpus(X)

    def _train(self, corpus: Corpus, resume: PathLike | None = None) -> Self:
        with self.runtime().computing():  # so that a large corpus's totals are made by `n_jobs` threads
            self._check_corpus(corpus)
        fitted = copy(self).adopt(self._learn(corpus, resume))
        with self.runtime().computing():
            phrases, reference = (
                fitted.fit_.taxonomy.phrases_in(corpus.origin.texts),
                reference_of(fitted, corpus),
            )
        self.adopt(replace(fitted.fit_, phrases=phrases, reference=reference))
        if not self.reads_embeddings:
            corpus.note_empty()
        self._review()
        return self

    def _learn(self, corpus: Corpus, resume: PathLike | None) -> Fit:
        return self._fitting(corpus, resume).run(self._tolerance())

    def _fitting(self, corpus: Corpus, resume: PathLike | None, is_rehearsal: bool = False) -> Fitting:
        earlier_topics = self._earlier_topics(corpus) if self._is_warm() else None
        members = None if is_rehearsal else self._census_members
        return Fitting(self, corpus, self._recipe_with, members, earlier_topics, resume)

    def _recipe_with(self, n_topics: int, corpus: Corpus, warm: bool, stopped: Fit | None) -> Recipe:
        sized = copy(self).set_params(n_topics=n_topics) if self.finds_number else copy(self)
        if stopped is None:
            return sized._recipe(corpus, warm)
        sized.n_starts = stopped.result.n_starts  # "auto" may mean another number on this device
        return sized._resumed_recipe(corpus, warm, stopped)

    @property
    def finds_number(self) -> bool:
        return isinstance(self.n_topics, str) and self.n_topics == "auto"

    @property
    def codes(self) -> list[Code]:
        codes = read_codes(self.seed_words, self.seed_texts)
        if not (codes and self._is_warm()):
            return codes
        seeded = {each.topic: each.name for each in self.seeding_}
        return in_order_of(codes, [seeded.get(k) or name for k, name in enumerate(self.fit_.given_names)])

    def steering(self, corpus: Corpus) -> Steering:
        return Steering(self.codes, self.seed_weight, corpus)

    def runtime(self) -> Runtime:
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
            self._fitting(corpus, resume, is_rehearsal=True)

    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _require_same_topics(self) -> None:
        if not self.finds_number and self.n_topics_ != self.n_topics:
            raise InputError(
                f"Training further keeps the model's {len(self.components_)} topics, "
                f"but n_topics is {self.n_topics}."
            )

    def _earlier(self, name: str) -> np.ndarray:
        """A fitted array for each chain of a warm start. Any may be reported next, so all are aligned."""
        self._require_same_topics()
        chains = (
            range(self.n_chains) if self.fit_.n_chains == self.n_chains else [self.fit_.best] * self.n_chains
        )
        return np.stack([self.fit_.aligned(chain)[name] for chain in chains])

    def _earlier_topics(self, corpus: Corpus) -> np.ndarray:
        n_new_words = corpus.shape[1] - self.n_features_in_
        return np.pad(self._earlier("components_"), [(0, 0), (0, 0), (0, n_new_words)])

    def extend(self, X: Any, *, embeddings: Any = None) -> Self:
        """A new model with a topic appended for each subject of these documents that is really new.

        The old topics keep their numbers, words and names. ``extension_`` says what was found, which may
        be nothing. It is for LDA, PLSA and ``EmbeddingTopics``, and needs none of the earlier documents.
        """
        corpus = with_new_words(X, self)
        if self.reads_embeddings or embeddings is not None:
            corpus = corpus.with_embeddings(Applied(self, corpus, embeddings).features)
        if corpus.counts.nnz:
            self._check_corpus(corpus)
        return extended(self, corpus, self.chains_[self.fit_.best].unmerged()._new_topics(corpus))

    def can_draw(self, corpus: Corpus) -> bool:
        return "warm_start" in self.get_params()

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        resample(self, corpus, seed, use)

    def stand_in(self, quick: bool = False) -> "TopicModel":
        """A model to fit without the held-out documents and score, in place of one that has seen them."""
        changed: dict[str, Any] = {
            "warm_start": False,
            "keep_documents": False,
            "callbacks": None,
            "verbose": False,
        }
        changed |= {"n_topics": self.n_topics_, "random_state": self.fit_.result.seed}
        changed |= {"n_starts": 1} if quick else {}
        model = copy(self.chains_[self.fit_.best] if quick else self)
        return model.set_params(**{name: changed[name] for name in changed.keys() & model.get_params()})

    def save(self, path: PathLike) -> None:
        """Write every chain, the vocabulary and the text settings to one file, atomically."""
        file.write(registry.stored(self), path)

    # Applying the topics.

    def transform(self, X: Any) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        return like(X, Applied(self, X).transformed())

    def predict(self, X: Any, *, reject: bool | float = False) -> Any:
        """The number of each document's largest topic, or -1 if it has no known word or that was dropped.

        With ``reject``, a document that no topic suits also gets -1. Its value is the share of documents like
        the training ones, of any length, that may be rejected by mistake; True is 0.05.
        """
        return like(X, predicted(Applied(self, X), reject))

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """``fit(X).transform(X)``, also for an iterator, which can be read only once."""
        documents = list(X) if isinstance(X, Iterator) else X
        return self.fit(documents, y, **fit_params).transform(documents)

    def as_module(self) -> torch.nn.Module:
        """``transform`` as a module, from a dense or sparse tensor of counts to proportions.

        It is a copy, on the CPU until ``.to()`` moves it, and gradients reach the counts. Its one
        parameter, ``topics``, is frozen until ``requires_grad_()``.
        """
        merge = self.fit_.merge
        if self.reads_embeddings:
            raise InputError("A model that reads embeddings has no form as a torch.nn.Module.")
        if merge is None:
            return self._module()
        adding = sums_by_group(np.eye(merge.n_unmerged), merge.groups)
        return Merged(self.unmerged().as_module(), adding, rescales=bool(merge.n_dropped))

    @with_probabilities
    def perplexity(self, X: Any) -> float:
        """Held-out perplexity by document completion: θ from half of each document, scored on the rest."""
        return perplexity_of(Applied(self, X))

    @with_probabilities
    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a held-out token, which ``GridSearchCV`` maximises."""
        return -float(np.log(self.perplexity(X)))

    # Reading the topics.

    def report(
        self,
        X: Any,
        *,
        by: str | Sequence[str] = (),
        formula: str | None = None,
        cluster: str | None = "auto",
        period: str | None = None,
        weights: str | None = None,
        correlations: bool = False,
        map: bool = False,
        metrics: dict[str, float] | None = None,
    ) -> Report:
        """The command's report on these documents. A notebook shows it, and ``.save(path)`` writes it.

        Parameters
        ----------
        by : a column of the metadata, or a list of them
            Adds each topic's shares and wording by each in turn.
        formula : str, optional
            Adds its effects and predictions. On the training documents the default is ``covariates``.
        cluster, period, weights : as for ``analysis.prevalence``
        correlations : bool
            Adds the topics that come with each.
        map : bool
            Adds a map of up to 2,000 documents, with the beginning of each one's text.
        metrics : dict, optional
            What a task's ``run`` or ``evaluate`` gave, so that the page can say whether the topics help.
        """
        asked = Asked(
            [by] if isinstance(by, str) else list(by), formula, cluster, period, weights, correlations
        )
        with gathering_cautions() as cautions:
            self._review()
            return report_on(Applied(self, X), asked, metrics or {}, cautions, bool(map))

    @with_probabilities
    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The arguments of ``pyLDAvis.prepare``, for the non-empty documents of ``X``."""
        return pyldavis_arguments(Applied(self, X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self.has_probabilities
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _html_repr(self) -> str:  # what scikit-learn shows in a notebook
        return notebook_table(self) if self.__sklearn_is_fitted__() else str(BaseEstimator._html_repr(self))


Kind = TypeVar("Kind", bound=type[TopicModel])


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator(kind: Kind) -> Kind:
    """Its annotated attributes become arguments beside the shared ones, and ``help`` describes them all."""
    dataclass(kw_only=True, eq=False, repr=False)(kind)
    kind.__doc__ = with_shared_entries(kind, TopicModel)
    return kind
