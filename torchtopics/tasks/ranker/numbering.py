"""Judgments that count queries or documents from 1 where the files count from 0, or the reverse.

Nearly all of their ids match, so only the texts can show the fault: relevant documents share words with
their queries.
"""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import scipy.sparse as sp
from scipy.stats import binom

from torchtopics.errors import InputError
from torchtopics.io.collections.qrels import Qrels
from torchtopics.tasks.ranker.queries import Collection

_SHIFTS = 0, -1, 1
_MOST_QUERIES, _MOST_DOCS_A_QUERY = 100, 10
_LEAST_GAIN = 1.1  # in the number of shared words
_SIGNIFICANCE = 1e-3  # of a sign test over the queries


def _shifted(name: str, by: int) -> str:
    return str(int(name) + by) if by and name.isdecimal() else name


def _shared_words(
    collection: Collection, words: sp.csr_matrix, relevant: dict[str, list[str]], doc_shift: int
) -> np.ndarray:
    """For each query, how many of its ``words`` its relevant documents hold, once their ids are shifted."""
    pairs = [
        (number, place)
        for number, docs in enumerate(relevant.values())
        for doc in docs
        if (place := collection.places.get(_shifted(doc, doc_shift))) is not None
    ]
    numbers, places = np.array(pairs, dtype=int).reshape(-1, 2).T
    shared = words[numbers].multiply(collection.corpus.counts[places]).getnnz(axis=1)
    return np.bincount(numbers, shared, len(relevant))


def require_same_numbering(collection: Collection, texts: Mapping[str, str], qrels: Qrels) -> None:
    """``texts`` has every query, judged or not."""
    relevant = {
        query: [doc for doc, grade in judged.items() if grade > 0][:_MOST_DOCS_A_QUERY]
        for query, judged in islice(qrels.items(), _MOST_QUERIES)
    }
    shared = {}
    for query_shift in _SHIFTS:
        words = collection.words_of([texts.get(_shifted(query, query_shift), "") for query in relevant])
        for doc_shift in _SHIFTS:
            shared[query_shift, doc_shift] = _shared_words(collection, words, relevant, doc_shift)
    best = max(shared, key=lambda shifts: shared[shifts].sum())
    gains = shared[best] - shared[0, 0]
    chance = binom.cdf((gains < 0).sum(), np.count_nonzero(gains), 0.5)
    if chance > _SIGNIFICANCE or shared[best].sum() < _LEAST_GAIN * shared[0, 0].sum():
        return
    faults = [
        f"{kind} ids are one too {'high' if shift < 0 else 'low'}"
        for kind, shift in zip(("query", "document"), best, strict=True)
        if shift
    ]
    raise InputError(
        f"The judgments' {' and their '.join(faults)}: with that corrected, the relevant documents share far "
        "more words with their queries. Documents without ids are numbered from 0, as are the queries of a "
        "table, and lines of queries from 1. Give them the ids that the judgments use."
    )
