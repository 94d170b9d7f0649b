"""Held-out perplexity by document completion, for any model with word probabilities."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.matrices import row_blocks, row_ranges, rows
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR
from torchtopics.core.ops.em.reference import predict
from torchtopics.core.ops.random import HELD_OUT
from torchtopics.core.ops.random.reference import threefry
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied

_MOST_TOKENS = 2**21  # that are written out one by one at a time
# Topics with zeros, such as NMF's, have this share spread evenly. One held-out word would else set the score.
_EVEN_SHARE = 1e-3


def _hash(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    row, column = (torch.from_numpy(each.astype(np.int32)) for each in (first, second))
    key = torch.tensor(HELD_OUT, dtype=torch.int32, device="cpu")
    return threefry(key, key, row, column)[0].numpy().view(np.uint32).astype(np.int64)


def _split_counts(document: sp.csr_matrix) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """For one document that is too long to write out: each token is seen with probability one half."""
    repeats = np.ceil(document.data).astype(np.int64)
    generator = np.random.default_rng(int(_hash(document.indices, repeats).sum()))
    seen = document.astype(np.float64)
    seen.data *= generator.binomial(repeats, 0.5) / repeats
    rest = document - seen
    seen.eliminate_zeros()
    return seen, rest


def split_tokens(counts: sp.csr_matrix) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """A random half of each document's tokens, and the rest.

    The choice is keyed by the document's content, so it is the same wherever the document stands.
    """
    repeats = np.ceil(counts.data).astype(np.int64)  # a fractional count is cut into equal parts
    words, weights = np.repeat(counts.indices, repeats), np.repeat(counts.data / repeats, repeats)
    indptr = np.concatenate([[0], np.cumsum(repeats)])[counts.indptr]
    lengths = np.diff(indptr)
    docs = np.repeat(np.arange(len(lengths)), lengths)
    position = np.arange(len(words)) - indptr[docs]
    content = np.diff(np.concatenate([[0], np.cumsum(_hash(words, position))])[indptr])
    shuffled = np.argsort(docs << 32 | _hash(content[docs], position), kind="stable")
    seen = 2 * position < lengths[docs]
    first, second = (
        sp.csr_matrix((weights[i], (docs[i], words[i])), counts.shape)
        for i in (shuffled[seen], shuffled[~seen])
    )
    return first, second


def _halves(counts: sp.csr_matrix) -> Iterator[tuple[sp.csr_matrix, sp.csr_matrix]]:
    """The split of each run of documents, in memory that no count can raise."""
    for block in row_blocks(counts, _MOST_TOKENS):
        repeats = np.minimum(np.ceil(block.data), _MOST_TOKENS + 1).astype(np.int64)
        ends = np.concatenate([[0], np.cumsum(repeats)])[block.indptr]
        for start, stop in row_ranges(ends, _MOST_TOKENS):
            too_long = ends[stop] - ends[start] > _MOST_TOKENS  # such a document comes alone
            yield (_split_counts if too_long else split_tokens)(rows(block, start, stop))


def completion_perplexity(
    counts: sp.csr_matrix,
    topics: np.ndarray,
    proportions: Callable[..., np.ndarray],
    features: np.ndarray | None = None,
) -> float:
    """exp of minus the mean log probability of half the tokens, given θ from the other half.

    ``proportions`` takes a block of counts, and its rows of ``features`` if there are any.
    """
    word_topic = torch.from_numpy(np.array(topics.T, np.float32, order="C"))[None]
    total, n_tokens, done = 0.0, 0.0, 0
    for seen, unseen in _halves(counts):
        given = () if features is None else (features[done : done + seen.shape[0]],)
        done += seen.shape[0]
        doc_topic = torch.from_numpy(np.array(proportions(seen, *given), np.float32))[None]
        probability = (
            predict(Entries.from_matrix(unseen, index_words=False), doc_topic, word_topic)[0]
            .double()
            .clamp(min=1e-30)
        )
        total = total + float(probability.log().numpy() @ unseen.data)
        n_tokens = n_tokens + float(unseen.data.sum())
    if not n_tokens:
        raise InputError("Perplexity needs a document with at least two known words.")
    return float(np.exp(-total / n_tokens))


def perplexity_of(applied: Applied) -> float:
    """A model that reads embeddings goes by the words alone, since an embedding would give them all away."""
    model = applied.model
    features = None if model.reads_embeddings else applied.features
    topics = model.word_distributions()
    if not topics.all():
        topics = (1 - _EVEN_SHARE) * topics + _EVEN_SHARE / topics.shape[1]
    topics = np.maximum(topics, FLOOR)
    return completion_perplexity(applied.corpus.counts, topics, model.infer, features)
