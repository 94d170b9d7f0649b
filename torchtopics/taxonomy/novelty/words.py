"""New subjects among words: topics whose own words are far commoner now, and belong to no old topic.

The old documents are known by their topics' word counts. Candidates are fitted by CVB0 beside those, on one
half of the new documents, and tested on the other.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.preprocessing import normalize

from torchtopics.core.counts import Counts
from torchtopics.core.inference.folding import QUICK_STEPS, FixedTopics
from torchtopics.core.inference.lda import cvb0
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import document_frequencies, membership
from torchtopics.core.ops.backends import Ops
from torchtopics.corpus import Corpus
from torchtopics.taxonomy.novelty.candidates import best_cover, merged_while_alike

N_CANDIDATES = 6  # in each half
_FEWEST_DOCUMENTS = 5  # of a new subject


@dataclass(frozen=True)
class _Search:
    """How candidates are proposed and fitted."""

    most_centres: int = 300  # documents around which a candidate may form
    neighbours: int = 15  # documents in a first candidate
    short: int = 20  # words that are added to a document's length, so that the shortest are no centres
    passes: int = 8  # of CVB0 over a half
    last_passes: int = 5  # and over all the new documents
    alike: float = 0.42  # the cosine at which the candidates of one half merge
    alike_in_new_words: float = 0.25  # and those of both halves, compared by their novel words
    cluster_steps: int = 6
    old_documents: int = 80  # an old topic weighs as much as so many documents among the clusters
    damping: float = 0.75  # the power of its word counts there


@dataclass(frozen=True)
class _Test:
    """A candidate is new if its key words have grown in the half that it was not fitted on."""

    key_words: int = 10
    least_growth: float = 1.8  # of the median key word, over what the old documents lead one to expect
    most_known: float = 0.25  # no old topic may give them this share of the weight that the candidate does
    most_repeats: int = 2  # of a word, that count in one document
    unseen: int = 2  # occurrences of any word that the old documents may have had


_SEARCH, _TEST = _Search(), _Test()


def _shares(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True).clip(min=1e-30), np.float32)


class WordSearch:
    """``old`` is (K, V) word counts, over a vocabulary that includes the new documents' words."""

    def __init__(self, old: np.ndarray, alpha: np.ndarray, beta: float, ops: Ops) -> None:
        self._old, self._alpha, self._beta, self._ops = old, alpha, beta, ops
        self._totals = old.sum(axis=0, dtype=float)

    def _priors(self, n_candidates: int) -> np.ndarray:
        return np.append(self._alpha, [np.median(self._alpha)] * n_candidates).astype(np.float32)

    def _fitted(self, counts: sp.csr_matrix, candidates: np.ndarray, n_passes: int) -> np.ndarray:
        """Their word counts, after passes in which the old topics keep their earlier counts too."""
        ops, corpus, n_old = self._ops, Corpus(counts), len(self._old)
        earlier = np.vstack([self._old, np.zeros_like(candidates)], dtype=np.float32)
        topics = _shares(np.vstack([self._old + self._beta, candidates]))
        start = Start(0, 1, len(topics), topics=topics[None], earlier_counts=earlier.T[None])
        settings = Settings(
            DocumentPrior.shared(self._priors(len(candidates))[None], len(corpus)), self._beta
        )
        words = cvb0.in_one_batch(corpus, ops, settings, start, n_passes)
        return np.ascontiguousarray(words.counts[0, :, n_old : len(topics)].T.cpu().numpy())

    def _largest(self, counts: sp.csr_matrix, candidates: np.ndarray) -> np.ndarray:
        """Each document's largest topic. The candidates are numbered after the old topics."""
        topics = _shares(np.vstack([self._old, candidates]) + self._beta)
        fixed, priors = FixedTopics(self._ops, torch.from_numpy(topics)), self._priors(len(candidates))
        proportions = fixed.proportions(Counts.of(counts), torch.from_numpy(priors), QUICK_STEPS)
        return proportions[0, :, : len(topics)].argmax(1).cpu().numpy()

    def _frequencies(self, counts: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """Each word's count, and what the old documents would lead one to expect."""
        seen = np.bincount(counts.indices, counts.data.clip(max=_TEST.most_repeats), counts.shape[1])
        return seen, (self._totals + _TEST.unseen) * counts.sum() / self._totals.sum()

    def _novelty(self, counts: sp.csr_matrix) -> np.ndarray:
        seen, expected = self._frequencies(counts)
        return np.asarray(np.log((seen + 1) / (expected + 1)).clip(min=0))

    def _first_candidates(self, counts: sp.csr_matrix) -> np.ndarray:
        """The mean words of small groups of documents that share novel words."""
        novel = sp.csr_matrix(counts.sign().multiply(self._novelty(counts)))
        weights = np.asarray(novel.power(2).sum(axis=1)).ravel() / np.sqrt(
            np.diff(counts.indptr) + _SEARCH.short
        )
        centres, novel = np.argsort(-weights, kind="stable")[: _SEARCH.most_centres], normalize(novel)
        gains = (novel @ novel[centres].T).toarray() * weights[:, None]
        gains[centres, np.arange(len(centres))] = 0
        groups = np.argsort(-gains[:, best_cover(gains, N_CANDIDATES)].T, kind="stable")[
            :, : _SEARCH.neighbours
        ]
        return np.array([_shares(counts[rows].toarray()).mean(axis=0) for rows in groups])

    def _confirmed(self, fitted_on: sp.csr_matrix, tested_on: sp.csr_matrix) -> np.ndarray:
        candidates = self._fitted(fitted_on, self._first_candidates(fitted_on), _SEARCH.passes)
        candidates = self._fitted(
            fitted_on, merged_while_alike(candidates, _SEARCH.alike, np.ones(1)), _SEARCH.passes
        )
        n_topics = len(self._old) + len(candidates)
        sizes = np.bincount(self._largest(tested_on, candidates), minlength=n_topics)[len(self._old) :]
        merits = np.minimum(candidates, self._frequencies(fitted_on)[0]) * self._novelty(fitted_on)
        (seen, expected), old_sizes = self._frequencies(tested_on), self._old.sum(axis=1).clip(min=1)
        verdicts = []
        for own, merit, size in zip(_shares(candidates), merits, sizes, strict=True):
            key = np.argsort(-merit, kind="stable")[: min(_TEST.key_words, max(np.count_nonzero(merit), 1))]
            has_grown = np.median(seen[key] / (expected[key] + 1)) > _TEST.least_growth
            is_known = (self._old[:, key].sum(axis=1) / old_sizes).max() >= _TEST.most_known * own[key].sum()
            verdicts.append(has_grown and not is_known and size >= _FEWEST_DOCUMENTS)
        return np.asarray(candidates[np.array(verdicts)])

    def _whole_subjects(self, counts: sp.csr_matrix, candidates: np.ndarray) -> np.ndarray:
        """A candidate may be one thread of its subject. Clustering tf-idf rows gathers the rest of it.

        Returns the word counts of each cluster's documents. A document is left out of its own cluster.
        """
        n_old, n_all = len(self._old), len(self._old) + len(candidates)
        idf = np.log((counts.shape[0] + 2) / (document_frequencies(counts) + 1))
        rows, owners = (
            normalize(sp.csr_matrix(counts.log1p().multiply(idf))),
            self._largest(counts, candidates),
        )
        old = _SEARCH.old_documents * normalize(self._old**_SEARCH.damping * idf)
        for _ in range(_SEARCH.cluster_steps):
            members = membership(owners, n_all)
            sums, is_own = (members @ rows).toarray(), members.T.toarray()
            sums[:n_old] += old
            products = rows @ sums.T
            squares = (sums**2).sum(axis=1) - is_own * (2 * products - 1)
            owners = ((products - is_own) / np.sqrt(squares.clip(min=1e-9))).argmax(axis=1)
        members = membership(owners, n_all)[n_old:]
        return np.asarray((members @ counts).toarray()[np.diff(members.indptr) >= _FEWEST_DOCUMENTS])

    def new_topics(self, counts: sp.csr_matrix) -> np.ndarray:
        """(C, V) word counts of the new subjects, in shuffled documents that each have words."""
        none, half = np.zeros((0, counts.shape[1]), np.float32), counts.shape[0] // 2
        if half < _FEWEST_DOCUMENTS:
            return none
        halves = counts[:half], counts[half:]
        candidates = np.vstack([self._confirmed(*halves), self._confirmed(*halves[::-1])])
        if len(candidates):
            candidates = merged_while_alike(
                candidates, _SEARCH.alike_in_new_words, self._novelty(counts) ** 4
            )
            candidates = self._whole_subjects(counts, candidates)
        return self._fitted(counts, candidates, _SEARCH.last_passes) if len(candidates) else none
