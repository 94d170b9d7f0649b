"""The settings and the fit that our own four models share."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks
from torchtopics.errors import InputError
from torchtopics.inference.algorithm import Algorithm
from torchtopics.models import checks
from torchtopics.models.estimator import Estimator
from torchtopics.models.fitting import Fit, computing
from torchtopics.models.inputs import extend_vocabulary, note_empty, to_corpus
from torchtopics.ops.backends import Ops
from torchtopics.ops.selection import BACKENDS, select_device, select_ops, select_threads
from torchtopics.training.loop import Callback
from torchtopics.training.sharding import Footprint

MAX_TOPICS = 2**15 - 1  # assignments are 16-bit integers


class TopicModel(Estimator):
    """The settings, methods and fitted attributes of every model.

    Documents may be a ``Corpus``, a SciPy or NumPy matrix, a dense or sparse tensor, strings, or
    lists of tokens.

    Parameters
    ----------
    n_topics, max_iter : int
    n_chains : int
        Independent starts, run as one batch. The one with the highest objective is reported.
    random_state : int, optional
    device : "auto", "cpu", "cuda" or "cuda:N"
    backend : "auto", "torch", "numba" or "triton"
        One that is asked for by name runs or raises.
    n_jobs : int, optional
        CPU threads; by default as many as torch uses.
    batch_size : int, optional
        Tokens (LDA) or non-zero entries in a batch; by default sized from the free memory.
    distributed : bool
        Divide the corpus among the processes that torchrun started.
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
    topic_stability_ : (K,) array, or None with one chain
        From 0 to 1: how closely each topic recurs in the other chains.
    """

    n_chains: int
    device: str
    backend: str
    n_jobs: int | None
    batch_size: int | None
    distributed: bool
    warm_start: bool
    callbacks: Sequence[Callback] | None
    verbose: bool

    def fit(self, X: Any, y: Any = None, *, resume: str | os.PathLike[str] | None = None) -> Self:
        """Learn topics from the documents ``X``; ``resume`` is a file that ``Checkpoint`` wrote."""
        self._check_settings()
        warm = self.warm_start and hasattr(self, "components_")
        corpus = extend_vocabulary(to_corpus(X, self._text_settings), self) if warm else to_corpus(X)
        self._check_corpus(corpus)
        note_empty(corpus.counts)
        Fit(self, corpus, resume, warm).run()
        self._review()
        return self

    def _infer(self, counts: sp.csr_matrix) -> np.ndarray:
        return self._by_block(counts, self._proportions)

    def _by_block(self, counts: sp.csr_matrix, prepare: Any) -> np.ndarray:
        """Apply the function that ``prepare(ops)`` gives to bounded runs of documents."""
        device, n_threads = select_device(self.device, self._backend), select_threads(self.n_jobs)
        n_topics = len(self.components_)
        out, done = np.empty((counts.shape[0], n_topics), np.float32), 0
        with computing(device, n_threads):
            apply = prepare(self._select_ops(device, n_threads, False))
            for block in row_blocks(counts, self.batch_size or 2**22, max(2**23 // n_topics, 1)):
                out[done : done + block.shape[0]] = apply(block)[0, :, :n_topics].cpu().numpy()
                done += block.shape[0]
        return out

    def _check_settings(self) -> None:
        checks.whole("n_topics", self.n_topics, 1, MAX_TOPICS)
        checks.whole("max_iter", self.max_iter, 1, 10**7)
        checks.whole("n_chains", self.n_chains, 1, 2**20)
        checks.one_of("backend", self.backend, BACKENDS)
        checks.number("tol", getattr(self, "tol", 0), 0, 1)
        for name in "distributed", "warm_start":
            checks.flag(name, getattr(self, name))
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator | None):
            checks.whole("The seed (random_state)", self.random_state, 0, 2**63 - 1)
        if self.n_jobs is not None and checks.whole("n_jobs", self.n_jobs, -4096, 4096) == 0:
            raise InputError("n_jobs cannot be 0. Use a number of threads, or -1 for every core.")
        if self.batch_size is not None:
            checks.whole("batch_size", self.batch_size, 1)
        if not isinstance(self.callbacks, list | tuple | None) or not all(
            map(callable, self.callbacks or ())
        ):
            raise InputError("callbacks must be a list of functions.")
        select_device(self.device, self._backend)

    @property
    def _backend(self) -> str:
        return self.backend

    def _select_ops(self, device: torch.device, n_threads: int, graphs: bool) -> Ops:
        return select_ops(self._backend, device, n_threads, self.n_topics, graphs)

    def _sizes(self, corpus: Corpus) -> np.ndarray:
        """The work that each document brings."""
        return np.diff(corpus.counts.indptr)

    def _n_tokens(self, corpus: Corpus) -> float:
        return float(corpus._lengths.sum() if corpus.counts.dtype.kind == "i" else corpus.counts.nnz)

    def _review(self) -> None:
        """Warn about a finished fit, if there is cause."""

    @abstractmethod
    def _footprint(self, corpus: Corpus) -> Footprint: ...

    @abstractmethod
    def _algorithm(self, fit: Fit) -> Algorithm: ...

    @abstractmethod
    def _proportions(self, ops: Ops) -> Any:
        """A function from a block of counts to its proportions, (1, D, W)."""
