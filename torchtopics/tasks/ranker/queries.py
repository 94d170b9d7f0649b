"""Queries as the scorer takes them."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode, recounted
from torchtopics.corpus.matrices import rows
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.errors import InputError
from torchtopics.tasks.ranker.scoring import Queries

logger = logging.getLogger(__name__)


def _searchable(corpus: Corpus, settings: TextSettings | None) -> Corpus:
    """Read with these settings, and with the rare words that the default pruning drops: they search best."""
    own, pruning = corpus.origin.settings, corpus.origin.pruning
    if own is None or pruning is None:
        return corpus
    lacks_words = pruning.min_df == "auto" and not np.array_equal(corpus.lengths, corpus.whole_lengths)
    if not lacks_words and settings in (None, own):
        return corpus
    return recounted(
        corpus, settings or own, replace(pruning, min_df=1) if pruning.min_df == "auto" else pruning
    )


class Collection:
    """A corpus that can be searched: it has words, and its ids are distinct."""

    def __init__(self, corpus: Corpus, settings: TextSettings | None = None) -> None:
        corpus = _searchable(corpus, settings)
        if corpus.vocabulary is None:
            raise InputError("Retrieval needs words, and this data set has no vocabulary.")
        self.corpus, self._vocabulary, self.ids = corpus, corpus.vocabulary, list(corpus.ids)
        self.places = {name: place for place, name in enumerate(self.ids)}
        if len(self.places) < len(self.ids):
            repeated = next(name for place, name in enumerate(self.ids) if self.places[name] != place)
            raise InputError(f"Retrieval needs distinct document ids, and {repeated!r} occurs twice.")

    def read(self, texts: Mapping[str, str], may_leave_out: Callable[[str], bool]) -> Queries:
        """A query that is a document, in both id and words, does not find that document."""
        counts = encode(texts.values(), self._vocabulary, self.corpus.origin.settings).counts
        left_out = np.full(len(texts), -1)
        for number, query in enumerate(texts):
            place = self.places.get(query)
            if place is not None and may_leave_out(query):
                differences = counts[number] != rows(self.corpus.counts, place, place + 1)
                left_out[number] = -1 if differences.nnz else place
        if n_same := int((left_out >= 0).sum()):
            logger.info(f"{n_same:,} queries are documents too, and are left out of their own rankings.")
        counts = sp.csr_matrix(counts.multiply(self.corpus.word_totals > 0))
        counts.eliminate_zeros()
        return Queries(counts, left_out)
