"""What SAM and movMF share: documents and topics that are unit vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks
from torchtopics.errors import InputError
from torchtopics.inference.algorithm import Algorithm, Footprint, Recipe, table_bytes
from torchtopics.inference.folding import BlockFunction
from torchtopics.inference.products import project
from torchtopics.inference.shard import Shard
from torchtopics.inference.spherical.sphere import by_word, unit_rows
from torchtopics.inference.start import Start
from torchtopics.ops.backends import Ops
from torchtopics.ops.batch import Entries

WEIGHTINGS = ("tfidf", "tf", None)


def require_two_words(corpus: Corpus, name: str) -> None:
    if corpus.shape[1] < 2:
        raise InputError(f"{name} needs at least two words, and the data has 1 feature(s).")


def word_weights(counts: sp.csr_matrix, weighting: str | None) -> np.ndarray:
    """scikit-learn's smoothed idf, or ones."""
    weights = np.ones(counts.shape[1])
    if weighting == "tfidf":
        frequency = sum(np.bincount(block.indices, minlength=len(weights)) for block in row_blocks(counts))
        weights += np.log((1 + counts.shape[0]) / (1 + frequency))
    return weights


def recipe(
    build: Callable[[Shard[Entries], Ops, Start], Algorithm],
    weights: np.ndarray,
    n_chains: int,
    n_topics: int,
) -> Recipe:
    """For an algorithm that takes the documents as unit rows."""
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        fixed=10 * row * (len(weights) + n_topics),  # the topics and their products, as a step copies them
        per_element=16,
        per_document=3 * row,
        result_per_document=row,
    )
    return Recipe(
        build, footprint, lambda ops, part, first: Entries.from_matrix(unit_rows(part, weights), first)
    )


def one_chain(values: Any, ops: Ops) -> Tensor:
    return torch.tensor(values, device=ops.device)[None]


def projector(
    ops: Ops,
    topics: np.ndarray,
    weights: np.ndarray,
    finish: Callable[[Entries, Tensor], Tensor] | None = None,
) -> BlockFunction:
    """A function from a block of counts to its cosines with the topics, or what ``finish`` makes of them."""
    word_topic = by_word(one_chain(topics, ops))

    def apply(block: sp.csr_matrix) -> Tensor:
        batch = Entries.from_matrix(unit_rows(block, weights)).to(ops.device)
        cosines = project(batch, word_topic)
        return finish(batch, cosines) if finish else cosines

    return apply


def mean_cosine(topics: np.ndarray, proportions: np.ndarray, cosines: np.ndarray) -> float:
    """Between each document and its mixture of topics."""
    squares = ((proportions @ (topics @ topics.T)) * proportions).sum(axis=1)
    return float(np.mean((proportions * cosines).sum(axis=1) / np.sqrt(np.maximum(squares, 1e-30))))
