"""Finding the documents that repeat another, such as retweets. They are no further evidence.

Copies have the same counts. Near copies have nearly the same words, and are found by MinHash (Broder, 1997):
two documents that share most of their words probably have the same first ones in a random order of all words.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from torchtopics.core.count_matrix import FEWEST_WORDS
from torchtopics.core.matrices import document_frequencies, first_equal, map_blocks

MOST_ENTRIES = 2**24  # of a corpus whose near copies are sought
_SHARED = 0.8  # of two documents' different words, on average
_USED_ONCE = 0.4  # of a document's words; long documents over few words all have the same ones
_N_ORDERS = 8  # of the words
_OF_RETWEET = re.compile(r"^\s*RT\b|@\w+:?|https?://\S+")
_EMBEDDING_ROWS, _EMBEDDING_DIGITS = 2**14, 3


def embedding_keys(embeddings: np.ndarray) -> np.ndarray:
    """(3, D). They ignore the last digits, in which two encodings of one text can differ."""
    axes = np.random.default_rng(0).normal(size=(embeddings.shape[1], 3)).astype(np.float32)
    blocks = (embeddings[i : i + _EMBEDDING_ROWS] for i in range(0, len(embeddings), _EMBEDDING_ROWS))
    keys = np.concatenate([block @ axes for block in blocks])
    return np.asarray((keys / (keys.std(axis=0) + 1e-30)).round(_EMBEDDING_DIGITS).T)


def _first_words(ranks: np.ndarray, block: sp.csr_matrix) -> np.ndarray:
    """Each row's least rank in each order, and how many words it uses once. Empty rows get any values."""
    starts, words = block.indptr[:-1], np.append(block.indices, 0)
    firsts = [np.minimum.reduceat(own.take(words), starts) for own in ranks]
    return np.array([*firsts, np.add.reduceat(np.append(block.data == 1, False), starts, dtype=np.int32)])


def _neighbours(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(2, n) of these rows, which are next to each other by their first keys and share half of all keys."""
    order = rows[np.lexsort(keys[2::-1, rows])]
    pairs = np.sort([order[:-1], order[1:]], axis=0)
    return np.asarray(pairs[:, (keys[:, pairs[0]] == keys[:, pairs[1]]).mean(axis=0) >= 1 / 2])


def _near_pairs(counts: sp.csr_matrix, firsts: np.ndarray) -> np.ndarray:
    """(2, n) near copies, among the documents that are their own ``firsts``."""
    n_docs, n_words = counts.shape
    rarity = np.log((n_docs + 1) / document_frequencies(counts).clip(min=1))  # rare words tend to come first
    ranks = (np.random.default_rng(0).exponential(size=(_N_ORDERS, n_words)) / rarity).astype(np.float32)
    ranks[:, 0] = np.inf  # which also stands for the place after a block's last entry
    found, sizes = np.hstack([*map_blocks(partial(_first_words, ranks), counts)]), np.diff(counts.indptr)
    keys, n_once = found[:-1], found[-1]
    rows = np.flatnonzero(
        (firsts == np.arange(n_docs)) & (sizes >= FEWEST_WORDS) & (n_once >= _USED_ONCE * sizes)
    )
    pairs = np.hstack([_neighbours(np.roll(keys, turn, axis=0), rows) for turn in range(_N_ORDERS)])
    one, other = pairs = np.unique(pairs, axis=1)
    shared = counts[one].sign().multiply(counts[other].sign())
    n_needed = np.maximum(_SHARED * (sizes[one] + sizes[other]) / 2, FEWEST_WORDS)
    is_unlikely = shared @ rarity > 2 * np.log(n_docs)  # that any pair would share these words by chance
    return np.asarray(pairs[:, (np.diff(shared.indptr) >= n_needed) & is_unlikely])


def _retweets(counts: sp.csr_matrix, texts: Sequence[Any]) -> np.ndarray:
    """(2, n) short texts that differ only in mentions and links, which may be half of their words."""
    sizes = np.diff(counts.indptr)
    short = np.flatnonzero((sizes > 0) & (sizes < 2 * FEWEST_WORDS)).tolist()
    said = {row: text for row in short if isinstance(text := texts[row], str)}
    if not any("@" in text or "://" in text for text in said.values()):
        return np.zeros((2, 0), int)
    firsts: dict[str, int] = {}
    bare = ((row, " ".join(_OF_RETWEET.sub(" ", text).split())) for row, text in said.items())
    return np.array([(row, firsts.setdefault(text, row)) for row, text in bare if text], int).reshape(-1, 2).T


def originals(counts: sp.csr_matrix, firsts: np.ndarray, texts: Sequence[Any] | None) -> np.ndarray:
    """For each document, the first of its copies and near copies. ``firsts`` are those of exact copies."""
    if counts.dtype.kind != "i" or counts.nnz > MOST_ENTRIES:
        return firsts
    pairs = [_near_pairs(counts, firsts), np.array([np.arange(len(firsts)), firsts])]
    pairs += [] if texts is None else [_retweets(counts, texts)]
    ends = np.hstack(pairs)
    links = sp.coo_matrix((np.ones(ends.shape[1], bool), ends), shape=(len(firsts), len(firsts)))
    return first_equal(connected_components(links, directed=False)[1])


def copies_in_words(is_original: np.ndarray) -> str:
    """Empty if there are none."""
    n_copies = int(np.count_nonzero(~is_original))
    return (
        f"Of the documents, {n_copies:,} repeat{'s' * (n_copies == 1)} another or nearly so. Copies count in "
        "the shares, but only once where documents are sampled or held out."
    ) * bool(n_copies)
