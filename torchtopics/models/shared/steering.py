"""A codebook on one corpus: the seeds that training takes, and whether the fitted topics bear them out."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from torchtopics.analysis.typical import DocumentSummary
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.inference.seeds import NO_SEEDS, Seeds
from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.matrices import document_frequencies, row_blocks, rows
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.seeding import Seeding
from torchtopics.models.shared.codebook import Code

_KEY_WORDS = 20  # of a topic's examples, by which its first documents are found
# All of a topic's examples weigh as much as so many seed words. A short text's few words need more.
_AS_WORDS, _AS_WORDS_IF_EMBEDDED = 10, 100
_AN_EMBEDDING, _MOST_EMBEDDINGS = 100, 5  # an example's pull, in seed_weight times a topic's documents
_N_TYPICAL = 20
_UNLIKE = 0.4  # an embedding with a smaller cosine is not like the examples, however near the nearest


class Examples(NamedTuple):
    """For a model that reads embeddings."""

    embeddings: list[np.ndarray]  # of each code's texts
    mean: np.ndarray  # that the model measures them from


class Steering:
    def __init__(
        self, codes: list[Code], weight: float, corpus: Corpus, examples: Examples | None = None
    ) -> None:
        if codes and corpus.vocabulary is None:
            raise InputError("seed_words and seed_texts need a corpus with a vocabulary.")
        self.codes, self._weight, self._corpus, self._examples = codes, weight, corpus, examples

    def _read(self, texts: list[str]) -> Corpus:
        return encode(texts or [""], self._corpus.vocabulary or [], self._corpus.origin.settings)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self._corpus.vocabulary or ())}

    def _columns_by_word(self, code: Code) -> dict[str, list[int]]:
        """One that the vocabulary lacks is read with the text settings. A seed of several words needs all."""
        read = self._read(code.words)
        is_whole = read.lengths == read.whole_lengths
        return {
            word: [self._places[word]] if word in self._places else row.indices.tolist() * bool(whole)
            for word, row, whole in zip(code.words, read.counts, is_whole, strict=False)
        }

    def _occurrences(self, counts: sp.csr_matrix, columns: list[int]) -> np.ndarray:
        """Of one seed, in each document."""
        parts = (abs(block[:, columns]).toarray() for block in row_blocks(counts))
        return np.concatenate([part.min(axis=1) if columns else part.sum(axis=1) for part in parts])

    def _columns(self, code: Code) -> list[int]:
        return sorted({column for each in self._columns_by_word(code).values() for column in each})

    @cached_property
    def _idf(self) -> np.ndarray:
        frequency = document_frequencies(self._corpus.counts)
        return np.asarray(np.log((2 + len(self._corpus)) / (1 + frequency)))

    def _tfidf(self, counts: sp.csr_matrix) -> sp.csr_matrix:
        return unit_rows(counts.astype(float).log1p(), self._idf)

    def _profile(self, code: Code) -> np.ndarray:
        """The examples' tf-idf weights, (V,), which sum to 1 unless the corpus has none of their words."""
        sums = np.asarray(self._tfidf(self._read(code.texts).counts).sum(axis=0)).ravel()
        return np.asarray(sums / max(sums.sum(), 1e-30))

    @cached_property
    def _directions(self) -> np.ndarray:
        """The mean of each code's centred embeddings, or zeros. (S, F)"""
        assert self._examples
        embeddings, mean = self._examples
        return np.array([centred(own, mean).mean(axis=0) if len(own) else 0 * mean for own in embeddings])

    def _check_words(self) -> None:
        unknown = []
        for code in self.codes:
            unknown += [word for word, columns in self._columns_by_word(code).items() if not columns]
            if self._columns(code) or (code.texts and (self._examples or self._profile(code).any())):
                continue
            if not code.texts:
                raise InputError(f"None of the seed words {', '.join(code.words)} is in the vocabulary.")
            raise InputError(f"No word of the seed texts for {code.name!r} is in the vocabulary.")
        if unknown:
            warnings.warn(f"These seed words are not in the vocabulary: {', '.join(unknown)}.", stacklevel=6)

    def seeds(self, n_topics: int) -> Seeds:
        """A seed word counts the weight times an average topic's tokens, and never more than it occurs."""
        if not self.codes:
            return NO_SEEDS
        if len(self.codes) > n_topics:
            raise InputError(f"There are seeds for {len(self.codes)} topics, but n_topics is {n_topics}.")
        self._check_words()
        totals, priors, words = self._corpus.word_totals, [], []
        a_word = max(round(self._weight * float(self._corpus.lengths.sum()) / n_topics), 1)
        for code in self.codes:
            counts, own = np.zeros(len(totals)), self._columns(code)
            counts[own] = a_word
            if code.texts:
                profile = self._profile(code)
                merit = profile * np.log1p(totals)
                key_words = np.argsort(-merit, kind="stable")[: min(_KEY_WORDS, np.count_nonzero(merit))]
                counts += (_AS_WORDS_IF_EMBEDDED if self._examples else _AS_WORDS) * a_word * profile
                counts[key_words] = counts[key_words].clip(min=1)
                own = sorted({*own, *key_words.tolist()})
            priors.append(sp.csr_matrix(np.rint(np.minimum(counts, np.ceil(abs(totals)))).astype(np.int32)))
            words.append(own)
        if not self._examples:
            return Seeds(words, sp.vstack(priors, "csr"))
        n_examples = np.minimum([len(code.texts) for code in self.codes], _MOST_EMBEDDINGS)
        pulls = n_examples * _AN_EMBEDDING * self._weight * len(self._corpus) / n_topics
        return Seeds(words, sp.vstack(priors, "csr"), self._directions * pulls[:, None])

    def _is_known(self, code: Code) -> bool:
        """Whether the corpus has most of its examples' words. If not, the few that it has prove nothing."""
        read = self._read(code.texts)
        return bool(2 * read.lengths.sum() > read.whole_lengths.sum())

    @cached_property
    def _known_profiles(self) -> sp.csr_matrix:
        return sp.vstack([sp.csr_matrix(self._profile(code) * self._is_known(code)) for code in self.codes])

    def _likeness(self, docs: slice) -> np.ndarray:
        """(D, S): how like each code's examples these documents are. It is positive if they are at all."""
        if self._examples and self._corpus.embeddings is not None:
            vectors = centred(self._corpus.embeddings[docs], self._examples.mean)
            return np.asarray(vectors @ normalize(self._directions).T - _UNLIKE)
        block = self._tfidf(rows(self._corpus.counts, docs.start, docs.stop))
        return np.asarray((block @ self._known_profiles.T).toarray())

    def _lead_of_nearest(self, applied: Applied) -> np.ndarray:
        """(n, S): whether each topic is the largest of the documents most like its examples, in order."""
        likeness, leads = np.zeros((0, len(self.codes))), np.zeros((0, len(self.codes)), bool)
        for docs, shares in applied.blocks() if any(code.texts for code in self.codes) else ():
            likeness = np.vstack([likeness, self._likeness(docs)])
            leads = np.vstack([leads, shares.argmax(axis=1)[:, None] == np.arange(len(self.codes))])
            nearest = np.argsort(-likeness, axis=0, kind="stable")[:_N_TYPICAL]
            likeness, leads = (np.take_along_axis(each, nearest, axis=0) for each in (likeness, leads))
        return leads & (likeness > 0)

    def _outcome(self, topic: int, summary: DocumentSummary, leads: np.ndarray) -> Seeding:
        """A small topic is judged on no more documents than it leads, and none that has little of it."""
        code, whole = self.codes[topic], self._corpus.counts
        typical, shares = summary.typical(topic)
        typical = typical[shares >= shares.max(initial=0) / 2][: max(summary.counts[topic], 1)]
        holds, frequencies = np.zeros(len(typical), bool), {}
        for word, columns in self._columns_by_word(code).items():
            occurrences = self._occurrences(whole, columns)
            holds |= occurrences[typical] > 0
            frequencies[word] = round(float(occurrences.sum()))
        counts = len(typical), int(holds.sum()), int(leads[: len(typical), topic].sum())
        return Seeding(topic, code.name, frequencies, len(code.texts), *counts)

    def reviewed(self, model: FittedModel) -> Fit:
        """The model's fit, with what became of each seeded topic, and the names of those that were found."""
        applied, names = Applied(model, self._corpus), model.fit_.given_names
        summary, leads = DocumentSummary(applied, _N_TYPICAL).gather(), self._lead_of_nearest(applied)
        seeding = [self._outcome(topic, summary, leads) for topic in range(len(self.codes))]
        for each in seeding:
            if each.found:
                names[each.topic] = names[each.topic] or each.name
            else:
                warnings.warn(str(each), stacklevel=6)
        return replace(model.fit_, seeding=seeding, names=names if any(names) else ())
