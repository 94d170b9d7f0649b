"""Whether the fitted topics bear a codebook out."""

import warnings
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.matrices import row_blocks, rows
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.seeding import Seeding
from torchtopics.models.shared.codebook import Code
from torchtopics.models.shared.steering import Steering
from torchtopics.taxonomy.typical import DocumentSummary

_N_TYPICAL = 20
_UNLIKE = 0.4  # an embedding with a smaller cosine is not like the examples, however near the nearest


class Review:
    def __init__(self, steering: Steering) -> None:
        self._steering, self._codes, self._corpus = steering, steering.codes, steering.corpus

    def _occurrences(self, counts: sp.csr_matrix, columns: list[int]) -> np.ndarray:
        """Of one seed, in each document."""
        parts = (abs(block[:, columns]).toarray() for block in row_blocks(counts))
        return np.concatenate([part.min(axis=1) if columns else part.sum(axis=1) for part in parts])

    def _is_known(self, code: Code) -> bool:
        """Whether the corpus has most of its examples' words. If not, the few that it has prove nothing."""
        read = self._steering.read(code.texts)
        return bool(2 * read.lengths.sum() > read.whole_lengths.sum())

    @cached_property
    def _known_profiles(self) -> sp.csr_matrix:
        return sp.vstack(
            [sp.csr_matrix(self._steering.profile(code) * self._is_known(code)) for code in self._codes]
        )

    def _likeness(self, docs: slice) -> np.ndarray:
        """(D, S): how like each code's examples these documents are. It is positive if they are at all."""
        if self._steering.examples and self._corpus.embeddings is not None:
            vectors = centred(self._corpus.embeddings[docs], self._steering.examples.mean)
            return np.asarray(vectors @ normalize(self._steering.directions).T - _UNLIKE)
        block = self._steering.tfidf(rows(self._corpus.counts, docs.start, docs.stop))
        return np.asarray((block @ self._known_profiles.T).toarray())

    def _lead_of_nearest(self, applied: Applied) -> np.ndarray:
        """(n, S): whether each topic is the largest of the documents most like its examples, in order."""
        likeness, leads = np.zeros((0, len(self._codes))), np.zeros((0, len(self._codes)), bool)
        for docs, shares in applied.blocks() if any(code.texts for code in self._codes) else ():
            likeness = np.vstack([likeness, self._likeness(docs)])
            leads = np.vstack([leads, shares.argmax(axis=1)[:, None] == np.arange(len(self._codes))])
            nearest = np.argsort(-likeness, axis=0, kind="stable")[:_N_TYPICAL]
            likeness, leads = (np.take_along_axis(each, nearest, axis=0) for each in (likeness, leads))
        return leads & (likeness > 0)

    def _outcome(self, topic: int, summary: DocumentSummary, leads: np.ndarray) -> Seeding:
        """A small topic is judged on no more documents than it leads, and none that has little of it."""
        code, whole = self._codes[topic], self._corpus.counts
        typical, shares = summary.typical(topic)
        typical = typical[shares >= shares.max(initial=0) / 2][: max(summary.counts[topic], 1)]
        holds, frequencies = np.zeros(len(typical), bool), {}
        for word, columns in self._steering.columns_by_word(code).items():
            occurrences = self._occurrences(whole, columns)
            holds |= occurrences[typical] > 0
            frequencies[word] = round(float(occurrences.sum()))
        counts = len(typical), int(holds.sum()), int(leads[: len(typical), topic].sum())
        return Seeding(topic, code.name, frequencies, len(code.texts), *counts)

    def reviewed(self, model: FittedModel) -> Fit:
        """The model's fit, with what became of each seeded topic, and the names of those that were found."""
        applied, names = Applied(model, self._corpus), model.fit_.given_names
        summary, leads = DocumentSummary(applied, _N_TYPICAL).gather(), self._lead_of_nearest(applied)
        seeding = [self._outcome(topic, summary, leads) for topic in range(len(self._codes))]
        for each in seeding:
            if each.found:
                names[each.topic] = names[each.topic] or each.name
            else:
                warnings.warn(str(each), stacklevel=6)
        return model.fit_.annotated(seeding=seeding, names=names if any(names) else ())
