"""Topics' shares and typical documents, gathered from the proportions a block at a time."""

import re
from itertools import islice, pairwise

import numpy as np
import torch

from torchtopics.core.matrices import rows
from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.corpus.text.junk import ON_REQUEST, without
from torchtopics.corpus.text.tokenizer import split_words
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.document_fit import DocumentFit

_SHORT = 10.0  # a document of this many different words counts half as typical as a very long one
_STAND_IN_WORDS = 25
_SPARE = 200  # candidates beyond those that are wanted, in case some are copies
_COPIED = 0.8  # a text is a copy if it shares this much of the shorter text's pairs of words
_FEWEST_PAIRS = 8  # which must be at least so many
_COMPARED_LENGTH, _RETWEET = 5000, re.compile(r"^\s*RT\b")


def typicality(corpus: Corpus, reads_embeddings: bool) -> np.ndarray:
    """What each document's share of a topic is multiplied by. A copy gets 0."""
    sizes = np.diff(corpus.counts.indptr)
    return np.asarray(corpus.is_original * (1.0 if reads_embeddings else sizes / (sizes + _SHORT)))


def _pairs_of_words(corpus: Corpus, row: int) -> set[tuple[str, str]]:
    """Of a text without what copies differ in: addresses, mentions and the mark of a retweet."""
    text = _RETWEET.sub("", without(ON_REQUEST, cleaned_text_of(corpus, row, _COMPARED_LENGTH)))
    return set(pairwise(["", *(split_words(text) or text.split()), ""]))


def _are_copies(first: set[tuple[str, str]], second: set[tuple[str, str]]) -> bool:
    """One may be the other cut short, or with a remark added."""
    return first == second or len(first & second) >= _COPIED * max(
        min(len(first), len(second)), _FEWEST_PAIRS
    )


def _first_distinct(corpus: Corpus, rows: np.ndarray, n: int) -> list[int]:
    """The places of the first ``n`` of these rows that are no near copies of an earlier one."""
    if corpus.origin.texts is None:
        return list(range(min(n, len(rows))))
    kept: dict[int, set[tuple[str, str]]] = {}
    for place, row in enumerate(rows[: n + _SPARE].tolist()):
        pairs = _pairs_of_words(corpus, row)
        if not any(_are_copies(pairs, other) for other in islice(kept.values(), _SPARE)):
            kept[place] = pairs
            if len(kept) == n:
                break
    return list(kept)


def typical_in_groups(
    applied: Applied, topic: int, groups: list[np.ndarray], n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``n`` of each group's rows, and their shares of the topic."""
    shares = np.concatenate([proportions[:, topic] for _, proportions in applied.blocks()])
    merit = shares * typicality(applied.corpus, applied.model.reads_embeddings)
    ranked = (rows[np.argsort(-merit[rows], kind="stable")] for rows in groups)
    best = [rows[_first_distinct(applied.corpus, rows, n)] for rows in ranked]
    rows = np.concatenate([each[np.argsort(-shares[each], kind="stable")] for each in best])
    return rows[merit[rows] > 0], shares[rows[merit[rows] > 0]]


class DocumentSummary:
    """A typical document has much of the topic and is not short; with embeddings, it also fits well."""

    def __init__(self, applied: Applied, n_typical: int = 6) -> None:
        corpus, n_topics = applied.corpus, applied.model.n_topics_
        self.applied, self._counted = applied, applied.has_topics
        self._weights = typicality(corpus, applied.model.reads_embeddings) * self._counted
        self._totals, self._n_typical = np.zeros(n_topics), n_typical
        self.counts = np.zeros(n_topics, np.int64)  # the documents whose largest topic each one is
        self.leading = np.zeros(len(corpus), np.int16)  # each document's largest topic
        self._typical: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._merit, self._shares = np.zeros((2, 0, n_topics))
        self._docs = np.zeros((0, n_topics), np.int64)

    def gather(self) -> "DocumentSummary":
        """Of all the documents, where no table of them is made."""
        measure = DocumentFit(self.applied) if self.applied.model.reads_embeddings else None
        for block, proportions in self.applied.blocks():
            self.add(block, proportions, measure(block, proportions) if measure else np.zeros(0))
        return self

    def add(self, block: slice, proportions: np.ndarray, fits: np.ndarray) -> None:
        self._totals += proportions.sum(axis=0, dtype=np.float64, where=self._counted[block, None])
        self.leading[block] = proportions.argmax(axis=1)
        self.counts += np.bincount(self.leading[block][self._counted[block]], minlength=len(self.counts))
        self._typical.clear()
        weights = self._weights[block] * (1 + fits if self.applied.model.reads_embeddings else 1)
        n_kept = self._n_typical + _SPARE
        with self.applied.model.runtime().computing():
            merits = torch.tensor(proportions).mul_(torch.from_numpy(weights.astype(np.float32))[:, None])
            merit, best = (each.numpy() for each in merits.topk(min(n_kept, len(merits)), dim=0))
        merit = np.concatenate([self._merit, merit])
        shares = np.concatenate([self._shares, np.take_along_axis(proportions, best, 0)])
        docs = np.concatenate([self._docs, best + block.start])
        order = np.argsort(-merit, axis=0, kind="stable")[:n_kept]
        self._merit, self._shares = (np.take_along_axis(each, order, 0) for each in (merit, shares))
        self._docs = np.take_along_axis(docs, order, 0)

    def stand_for(self, totals: np.ndarray, counts: np.ndarray) -> None:
        """These documents are a sample, of others that have these sums of proportions and these counts."""
        self._totals, self.counts = totals, counts

    @property
    def shares(self) -> np.ndarray:
        """Each topic's mean proportion in the documents that have topics."""
        return np.asarray(self._totals / max(self._totals.sum(), 1e-30))

    def typical(self, topic: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the corpus and their shares of the topic, largest first. None is empty or a copy."""
        if topic not in self._typical:
            rows, shares = self._docs[self._merit[:, topic] > 0, topic], self._shares[:, topic]
            places = np.array(_first_distinct(self.applied.corpus, rows, self._n_typical), int)
            places = places[np.argsort(-shares[places], kind="stable")]
            self._typical[topic] = rows[places], shares[places]
        return self._typical[topic]


def text_of(corpus: Corpus, row: int) -> str:
    """Where there are only counts, the most frequent words stand in for the text."""
    if corpus.origin.texts is None:
        entries = rows(corpus.counts, row, row + 1)
        words = entries.indices[np.argsort(-entries.data, kind="stable")[:_STAND_IN_WORDS]]
        return ", ".join(corpus.vocabulary[word] for word in words) if corpus.vocabulary else ""
    return as_text(corpus.origin.texts[row])


def cleaned_text_of(corpus: Corpus, row: int, length: int) -> str:
    """Its beginning, as the model reads it."""
    text, settings = text_of(corpus, row)[:length], corpus.origin.settings
    return settings.cleaned(text) if settings else text


def excerpt(text: str, length: int) -> str:
    """On one line. It ends at a word, unless the script has no spaces."""
    text = " ".join(text[: 20 * length].split())
    if len(text) <= length:
        return text
    end = text.rfind(" ", length // 2, length + 1)
    return text[: length if end < 0 else end] + "…"
