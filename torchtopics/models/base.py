"""The one base class of the estimators. It knows nothing of its children."""

import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast, dataclass_transform

import numpy as np
import torch
from sklearn.base import TransformerMixin

from torchtopics import checks
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.selection import BACKENDS, select_device, select_threads
from torchtopics.core.tables import Chain
from torchtopics.core.threads import threads
from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.design import Design
from torchtopics.errors import InputError
from torchtopics.fitted.annotations import Annotations
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.completion import perplexity_of
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.inputs import extend_vocabulary, like, require_counts, to_corpus
from torchtopics.fitted.modules import is_on_own_gpu, module_of
from torchtopics.fitted.streaming import transformed_batches
from torchtopics.fitted.suitability import predicted
from torchtopics.io.model_file import PathLike
from torchtopics.methods.base import CountsTopics, Method, MixesWords, Plan
from torchtopics.models.callbacks import Callback
from torchtopics.models.fitting import Fitting, Job
from torchtopics.models.shared import draws, first_topics
from torchtopics.models.shared.codebook import Code, in_order_of, read_codes
from torchtopics.models.shared.docstrings import with_shared_entries
from torchtopics.models.shared.steering import Steering
from torchtopics.models.storage import checkpoints, file, registry
from torchtopics.models.workbench import Workbench, annotated, carried_over, with_probabilities, with_tree

MAX_TOPICS = 2**15 - 1  # assignments are 16-bit integers
MAX_STARTS = 256


@dataclass(frozen=True, kw_only=True)
class _OwnMethod(Method):
    """That of a subclass which supplies ``_recipe`` and ``_proportions``."""

    recipe_for: Callable[[Any, bool], Recipe]
    proportions: Callable[[Ops], BlockFunction]

    def recipe(self, plan: Plan) -> Recipe:
        return self.recipe_for(plan.corpus, plan.warm)

    def fold_in(self, chain: Chain, ops: Ops, prior: bool = True) -> BlockFunction:
        return self.proportions(ops)


def _draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(62)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7), "little")
    return int(random_state)


@dataclass(kw_only=True, eq=False, repr=False)
class TopicModel(TransformerMixin, Workbench):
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
    column_ids_ : (V,) array
        Each column's token id, or its column in the training matrix before that was pruned.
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
        if {"_recipe", "_proportions"} & vars(cls).keys() and cls.inference is not TopicModel.inference:
            raise TypeError(
                f"{cls.__name__}'s _recipe and _proportions would not be used. Subclass TopicModel."
            )
        registry.register(cls)

    # What a subclass supplies: `inference`, or else the two methods after it.

    def inference(self) -> Method:
        return _OwnMethod(
            max_iter=self.max_iter, tol=self.tol, recipe_for=self._recipe, proportions=self._proportions
        )

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        """The algorithm that fits this corpus; ``warm`` if it starts from given topics."""
        raise NotImplementedError

    def _proportions(self, ops: Ops) -> BlockFunction:
        """A function from a block of counts to its proportions."""
        raise NotImplementedError

    def training_features(
        self, corpus: Corpus, stopped: Fit | None
    ) -> tuple[np.ndarray | None, Design | None]:
        """Any covariates or embeddings that training reads, and what made those covariates."""
        return None, None

    def _check_settings(self) -> None:
        method = self.inference()
        if not (self.finds_number and isinstance(method, CountsTopics)):
            checks.whole("n_topics", self.n_topics, 1, MAX_TOPICS)
        checks.whole("max_iter", method.max_iter, 1, 10**7)
        checks.whole("n_chains", self.n_chains, 1, 2**20)
        if self.n_starts != "auto":
            checks.whole('n_starts, if not "auto",', self.n_starts, 1, MAX_STARTS)
        checks.one_of("backend", self.backend, BACKENDS)
        if self.backend not in ("auto", "torch", *method.kernels):
            runs_on = " and ".join(["tensor ops", *method.kernels])
            raise InputError(
                f"{type(self).__name__} runs on {runs_on} only, not on backend={self.backend}. "
                "Use backend=auto."
            )
        checks.number("tol", method.tol, 0, 1)
        checks.number("seed_weight", self.seed_weight, 1e-6, 1)
        read_codes(self.seed_words, self.seed_texts)
        checks.flag("distributed", self.distributed)
        checks.flag("keep_documents", self.keep_documents)
        checks.flag("warm_start", self.warm_start)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator | None):
            checks.whole("The seed (random_state)", self.random_state, 0, 2**63 - 1)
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

    # Fitting.

    def fit(
        self, X: Any, y: Any = None, *, resume: PathLike | None = None, initial_topics: Any = None
    ) -> Self:
        """Learn topics from the documents ``X``.

        Parameters
        ----------
        resume : a file that ``Checkpoint`` wrote, optional
        initial_topics : (K, V) array or tensor, optional
            Training starts from these, as a warm start would, and they keep their order.
        """
        self._check_settings()
        return self._train(self._training_corpus(X), resume, initial_topics)

    def _training_corpus(self, X: Any) -> Corpus:
        with threads(self.runtime().n_threads):
            return extend_vocabulary(to_corpus(X, self), self) if self._is_warm() else to_corpus(X)

    def _train(self, corpus: Corpus, resume: PathLike | None = None, initial_topics: Any = None) -> Self:
        with self.runtime().computing():  # so that a large corpus's totals are made by `n_jobs` threads
            self._check_corpus(corpus)
        self.adopt(self._learn(corpus, resume, initial_topics))
        if not self.reads_embeddings:
            corpus.note_empty()
        self._review()
        return self

    def _learn(self, corpus: Corpus, resume: PathLike | None, initial_topics: Any) -> Fit:
        job = self._job(corpus, resume, initial_topics)
        fitting, steering = Fitting(job, self), job.steering
        del job  # with a checkpoint's estimates, which are as large as the model
        return annotated(self, fitting.run(self.callbacks or (), self.verbose), corpus, steering)

    def _job(self, corpus: Corpus, resume: PathLike | None, initial_topics: Any = None) -> Job:
        earlier, stopped, topics = self.fit_ if self._is_warm() else None, None, None
        if earlier and initial_topics is not None:
            raise InputError("A warm start has its topics already. For initial_topics, set warm_start=False.")
        unfinished = file.Unfinished(
            bool(earlier) or initial_topics is not None, examples=checkpoints.examples_digest(self)
        )
        if resume is not None:
            saved, corpus = checkpoints.read_checkpoint(resume, self, corpus)
            stopped, unfinished = saved.fit, saved.unfinished or unfinished
            earlier = stopped if unfinished.warm and (earlier or initial_topics is None) else None
        features, design = self.training_features(corpus, stopped)
        n_topics = None if self.finds_number else int(self.n_topics)  # Triton takes no NumPy integer
        if resume is not None:
            checkpoints.require_same_features(resume, saved, features)
            n_topics = saved.fit.n_topics
        elif earlier:
            first_topics.require_same_number(earlier, self.n_topics)
            topics = first_topics.of_earlier_fit(earlier, self.n_chains, corpus.shape[1])
        elif initial_topics is not None:
            vectors = None if design else features  # among which the topics are then directions
            width = (corpus if vectors is None else vectors).shape[1]
            topics = first_topics.of_user(
                initial_topics,
                self.n_topics,
                self.n_chains,
                width,
                vectors is None and self.has_probabilities,
            )
        return Job(
            method=self.inference(),
            runtime=self.runtime(),
            corpus=corpus,
            features=features,
            design=design,
            steering=self.steering(corpus),
            n_topics=n_topics if topics is None else topics.shape[1],
            n_chains=int(self.n_chains),
            n_starts=self.n_starts,
            seed=stopped.result.seed if stopped else _draw_seed(self.random_state),
            keep_documents=self.keep_documents,
            unfinished=unfinished,
            topics=topics,
            earlier=earlier,
            notes=carried_over(earlier) if earlier else Annotations(),
            stopped=stopped,
        )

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
        backend, kernels = self.backend, self.inference().kernels
        if backend == "auto" and "triton" not in kernels:
            backend = kernels[0] if kernels else "torch"
        return Runtime(
            select_device(self.device, backend),
            backend,
            select_threads(self.n_jobs),
            self.batch_size,
            self.distributed,
        )

    def check(self, corpus: Corpus | None = None) -> None:
        """Raise ``InputError`` if a setting is wrong, or the model cannot take this corpus."""
        self._check_settings()
        if corpus is not None:
            self._check_corpus(corpus)

    def check_fit(self, corpus: Corpus, resume: PathLike | None = None) -> None:
        """Raise whatever ``fit`` would raise before its first iteration."""
        self.check(corpus)
        with warnings.catch_warnings(action="ignore"):  # the fit itself repeats them
            Fitting(self._job(corpus, resume), self, only_checks=True)

    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def can_draw(self, corpus: Corpus) -> bool:
        return "warm_start" in self.get_params()

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        method = self.inference()
        if isinstance(method, MixesWords) and corpus.counts.dtype.kind == "i":
            return draws.sample(self, method.as_lda(self.fit_.chain), corpus, differences, seed, use)
        return draws.resample(self, corpus, seed, use)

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
        file.write(registry.stored(with_tree(self)), path)

    # Applying the topics.

    def transform(self, X: Any) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        if is_on_own_gpu(X, self):
            return module_of(self, X.device)(X.detach())
        return like(X, Applied(self, X).transformed())

    def transform_batches(
        self, X: Any, top: int | None = None, *, batch_size: int | None = None, **reading: Any
    ) -> Iterator[Any]:
        """The proportions of one batch of documents after another, in their order and in bounded memory.

        Parameters
        ----------
        X : what ``transform`` or ``read_corpus`` takes
            An iterator need not end. One of batches, such as a DataLoader, gives a result for each. A list
            of files must hold ``Path`` objects, since a list of strings is one of texts.
        top : int, optional
            Yield instead a pair of arrays: the ``topics`` that are largest in each document, and their
            ``shares``. A document without known words has the topics -1.
        batch_size : int, optional
            The most documents in a batch.
        **reading
            For files, the options of ``read_corpus``, such as ``where``. A table takes ``text_column``.
        """
        return transformed_batches(self, X, top, batch_size, reading)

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
        """``transform`` as a module, from counts as ``functional`` takes them to proportions.

        It is a copy, on the CPU until ``.to()`` moves it, and gradients reach the counts. Its one
        parameter, ``topics``, is frozen until ``requires_grad_()``.
        """
        return module_of(self, torch.device("cpu"))

    @with_probabilities
    def perplexity(self, X: Any) -> float:
        """Held-out perplexity by document completion: θ from half of each document, scored on the rest."""
        return perplexity_of(Applied(self, X))

    @with_probabilities
    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a held-out token, which ``GridSearchCV`` maximises."""
        return -float(np.log(self.perplexity(X)))

    # Reading the topics.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self.has_probabilities
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


Kind = TypeVar("Kind", bound=type[TopicModel])


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator(kind: Kind) -> Kind:
    """Its annotated attributes become arguments beside the shared ones, and ``help`` describes them all."""
    dataclass(kw_only=True, eq=False, repr=False)(kind)
    kind.__doc__ = with_shared_entries(kind, TopicModel)
    return kind
