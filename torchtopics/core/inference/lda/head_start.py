"""The sampler's first topics, from a few passes of CVB0.

The passes run on one batch, which every rank makes alike, so the sampler still gives one result for
any batches and ranks. A large corpus lends them a sample of its documents.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.lda import cvb0
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops

_MOST_PASSES, _SWEEPS_A_PASS = 32, 2
_PASSES_AFTER_VOTE = 4  # which place the rare words
_PASSES_WITH_SEEDS = 20
_MOST_ENTRIES = 2**22
_MOST_COUNTS = 2**25  # documents times topics
_SMALLEST_ALPHA, _SMALLEST_BETA = 0.1, 0.01  # smaller priors would fix the topics too soon


def n_passes(schedule: Schedule, start: Start) -> int:
    """None for a warm start, or for the textbook sampler."""
    if start.elected or not schedule.anneals:  # a vote does not form the seeded topics
        return _PASSES_WITH_SEEDS if start.seed_words else _PASSES_AFTER_VOTE
    is_plain = start.topics is not None or not schedule.burn_in
    return 0 if is_plain else min(_MOST_PASSES, schedule.n_sweeps // _SWEEPS_A_PASS)


def _sample(corpus: CountMatrix, start: Start) -> CountMatrix:
    usable = np.flatnonzero(np.diff(corpus.counts.indptr))
    size = min(_MOST_ENTRIES * len(usable) // corpus.counts.nnz, _MOST_COUNTS // start.n_topics)
    if size >= len(corpus):
        return corpus
    chosen = np.random.default_rng(start.seed).permutation(usable)[: max(size, 1)]
    return CountMatrix(corpus.counts[np.sort(chosen)])


def first_topics(
    corpus: CountMatrix, ops: Ops, start: Start, settings: Settings, passes: int, out: Tensor
) -> None:
    """Fill ``out`` (C, V, W) with Φ, for the priors in ``settings``."""
    sample = _sample(corpus, start)
    alpha = np.maximum(settings.prior.first.mean(axis=1), _SMALLEST_ALPHA)
    settings = replace(
        settings,
        prior=DocumentPrior.shared(alpha, len(sample)),
        beta=max(settings.beta, _SMALLEST_BETA),
        learn_beta=False,
        shakes=start.topics is None,
    )
    start = replace(start, seeds=start.seeds.for_sample(sample.lengths.sum() / corpus.lengths.sum()))
    words = cvb0.in_one_batch(sample, ops, settings, start, passes)
    ops.forget()
    out.copy_(words.counts).add_(settings.beta).mul_(words.scale[:, None])
