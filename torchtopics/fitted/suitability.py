"""Whether any topic suits a document, by a score that is calibrated on the training documents.

With embeddings the score is the cosine with the nearest landmark. With words it is the mean log ratio of
a word's probability in the document's largest topic to that in the corpus. Unknown words count against it.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics import checks
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.matrices import membership, row_blocks
from torchtopics.core.ops.transfers import on_device, on_host
from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted import landmarks
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.reference import Reference

USUAL_SHARE = 0.05
_MOST_SCORED, _MOST_ENTRIES = 1000, 2**14  # of the calibration's documents
_FEWEST_SCORED = 200
_UNKNOWN_COST = 3.0  # a known word costs at most ln 2
_SHORT = 4  # tokens; from a median length above this, half of the calibration's documents are shortened


def _word_scores(
    model: FittedModel, counts: sp.csr_matrix, n_unknown: np.ndarray, own_shares: np.ndarray | float = 0.0
) -> np.ndarray:
    """``own_shares``, of the training tokens, are taken out of each entry's word."""
    sizes, topics = model.fit_.sizes, model.word_table()
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    largest = model.infer(counts).argmax(axis=1)[rows]
    places, words = (on_device(each, topics.device, np.int64) for each in (largest, counts.indices))
    with model.runtime().computing():
        overall = on_host((torch.from_numpy(sizes).to(topics) @ topics)[words])
    in_topic = on_host(topics[places, words]) - own_shares / sizes[largest]
    ratios = in_topic.clip(min=0) / np.maximum(overall - own_shares, 1e-3 * overall + 1e-30)
    sums = np.bincount(rows, counts.data * np.log((1 + ratios) / 2), counts.shape[0])
    lengths = np.bincount(rows, counts.data, counts.shape[0]) + n_unknown
    return np.asarray((sums - _UNKNOWN_COST * n_unknown) / lengths.clip(min=1e-30))


def _with_copies(
    corpus: Corpus, rows: np.ndarray, owners: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of these rows: its word's count in the row and its copies, and how many have it."""
    copied = np.flatnonzero(np.isin(corpus.originals, rows))
    groups, counts = membership(rows.searchsorted(corpus.originals[copied]), len(rows)), corpus.counts[copied]
    totals, frequencies = (np.asarray((groups @ each)[owners, words]) for each in (counts, counts.sign()))
    return totals.ravel(), frequencies.ravel()


def _of_words(model: FittedModel, corpus: Corpus, rng: np.random.Generator) -> Reference:
    """Each document is scored without its counts and its copies'. A word that is then pruned is unknown."""
    usable = np.flatnonzero(corpus.has_words & corpus.is_original)
    n_scored = np.clip(
        _MOST_ENTRIES * corpus.has_words.sum() // corpus.counts.nnz * 2, _FEWEST_SCORED, _MOST_SCORED
    )
    rows = np.sort(rng.permutation(usable)[:n_scored])
    whole, lengths = corpus.counts[rows], corpus.whole_lengths[rows]
    shortens = (rng.random(len(rows)) < 0.5) & (np.median(lengths) > _SHORT) & (whole.dtype.kind == "i")
    kept = np.where(shortens, np.maximum(lengths, 1.0) ** -rng.random(len(rows)), 1.0)
    owners, values = np.repeat(np.arange(len(rows)), np.diff(whole.indptr)), whole.data.astype(np.float32)
    n_unknown = (lengths - corpus.lengths[rows]).astype(np.int64).clip(min=0)
    if shortens.any():
        values, n_unknown = rng.binomial(whole.data, kept[owners]).astype("f4"), rng.binomial(n_unknown, kept)
    is_known, (left_out, n_left_out) = values > 0, _with_copies(corpus, rows, owners, whole.indices)
    if corpus.origin.pruning:
        frequencies = corpus.document_frequencies[whole.indices] - n_left_out
        is_known &= frequencies >= corpus.origin.pruning.fewest(len(corpus))
    n_unknown = n_unknown + np.bincount(owners, values * ~is_known, len(rows))
    ends = np.cumsum(np.bincount(owners[is_known], minlength=len(rows)))
    counts = sp.csr_matrix((values[is_known], whole.indices[is_known], np.append(0, ends)), whole.shape)
    scores = _word_scores(model, counts, n_unknown, left_out[is_known] / corpus.lengths.sum())
    lengths = np.bincount(owners[is_known], values[is_known], len(rows)) + n_unknown
    scored = np.diff(counts.indptr) > 0 if counts.nnz else slice(None)
    return Reference(lengths[scored].astype(np.float32), scores[scored].astype(np.float32))


def _of_embeddings(model: FittedModel, corpus: Corpus, rng: np.random.Generator) -> Reference:
    rows = rng.permutation(np.flatnonzero(corpus.is_original))[: landmarks.MOST_DOCUMENTS]
    points = centred(np.asarray(corpus.embeddings)[rows], model.embedding_mean_)
    owners, lengths = landmarks.groups_of(points), corpus.whole_lengths[rows[:_MOST_SCORED]]
    scores = landmarks.nearness_if_new(points, owners, _MOST_SCORED)
    return Reference(lengths.astype(np.float32), scores, landmarks.landmarks_of(points, owners))


def reference_of(model: FittedModel, corpus: Corpus) -> Reference | None:
    """For a model that has just been fitted on this corpus."""
    rng = np.random.default_rng(model.fit_.result.seed or 0)
    if model.reads_embeddings:
        return _of_embeddings(model, corpus, rng)
    # A checkpoint from an earlier release reads the texts as it did then, into other words.
    return _of_words(model, Applied(model, corpus).corpus, rng) if model.has_probabilities else None


def rejected_share(model: FittedModel, reject: Any) -> float:
    """``predict``'s argument as a number, which is 0 for False."""
    share = USUAL_SHARE * bool(reject) if isinstance(reject, bool | np.bool_) else reject
    if checks.number("reject", share, 0, 0.5) and model.fit_.notes.reference is None:
        if not (model.has_probabilities or model.reads_embeddings):
            raise InputError(
                f"reject needs word probabilities or embeddings, and this {type(model).__name__} has neither."
            )
        raise InputError(
            "reject needs the calibration that fit makes. This model is from partial_fit or from an earlier "
            "release, so fit it again; with warm_start=True it keeps its topics' numbers."
        )
    return float(share)


def scores_of(applied: Applied) -> np.ndarray:
    """Higher for a document that the topics suit better. Merging or dropping topics does not change it."""
    model, corpus = applied.model.unmerged(), applied.corpus
    reference = model.fit_.notes.reference
    if reference and reference.landmarks:
        embeddings, step = np.asarray(applied.features), landmarks.MOST_DOCUMENTS
        blocks = (embeddings[first : first + step] for first in range(0, len(corpus), step))
        return np.concatenate(
            [reference.landmarks.nearness(centred(b, model.embedding_mean_)) for b in blocks]
        )
    n_unknown, scores = corpus.whole_lengths - corpus.lengths, list[np.ndarray]()
    for block in row_blocks(corpus.counts, max_rows=landmarks.MOST_DOCUMENTS):
        done = sum(map(len, scores))
        scores.append(_word_scores(model, block, n_unknown[done : done + block.shape[0]]))
    return np.concatenate(scores)


def are_suited(applied: Applied, reject: Any) -> np.ndarray:
    """False for a document that is empty, or that scores below the share ``reject`` of training documents."""
    share, reference = rejected_share(applied.model, reject), applied.model.fit_.notes.reference
    if not (share and reference):
        return applied.has_topics
    thresholds = reference.thresholds(applied.corpus.whole_lengths, share)
    return np.asarray(applied.has_topics & (scores_of(applied) >= thresholds))


def predicted(applied: Applied, reject: Any) -> np.ndarray:
    return np.where(are_suited(applied, reject), applied.transformed().argmax(axis=1), -1)
