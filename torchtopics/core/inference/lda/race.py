"""A race between the vote's topics and single starts, for few topics or short texts.

Such topics can divide a corpus in several ways, and the way that most members take is not always the
likeliest. So the sampler runs from the elected topics and from random ones, on a member's documents.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.consensus.election import Pause
from torchtopics.core.inference.lda.gibbs import REPORT_EVERY, Gibbs
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops

_SWEEPS = 100  # that each start makes before they are compared
_RIVALS = 2  # single starts that race the vote
_MOST_TOKENS = 2**20  # of the sample that they race on
_MARGIN = 0.003  # of log p(w, z) a token, by which a rival must win, since elected topics repeat better


def _run(
    corpus: CountMatrix, ops: Ops, settings: Settings, schedule: Schedule, start: Start, pause: Pause
) -> tuple[float, Tensor]:
    """The best chain's log p(w, z) a token, and its counts (K, V)."""
    alpha = np.repeat(settings.prior.first[:1, 0], start.n_chains, axis=0)
    prior = DocumentPrior.shared(alpha, len(corpus), learned=settings.prior.update is not None)
    usable = np.arange(len(corpus))
    docs = Shard([ops.tokens(corpus.counts)], corpus.counts, 0, usable, ops.device, lambda tensor: tensor)
    sampler = Gibbs(docs, ops, replace(settings, prior=prior), schedule, start, corpus, collapsed=False)
    state = sampler.init()
    for sweep in range(1, _SWEEPS + 1):
        state, objective = sampler.step(state, sweep)
        if sweep % REPORT_EVERY == 0:
            pause()
    assert objective is not None
    best, chain = objective.max(0)
    outcome = float(best) / corpus.lengths.sum(), state.word_topic[int(chain), :, : start.n_topics].T.float()
    ops.forget()
    return outcome


def winner(
    settings: Settings, ops: Ops, counts: sp.csr_matrix, elected: Tensor, seed: int, pause: Pause
) -> Tensor:
    """The ``elected`` counts (K, V), or a rival's with the same total. No document may be empty."""
    corpus = CountMatrix(counts[:: math.ceil(counts.sum(dtype=float) / _MOST_TOKENS)].astype(np.int32))
    smoothed = elected.cpu().numpy()[None] + np.float32(settings.beta)
    voted = Start(seed, 1, len(elected), topics=smoothed / smoothed.sum(axis=2, keepdims=True), elected=True)
    own, _ = _run(corpus, ops, settings, Schedule.after_vote(_SWEEPS, None, 1), voted, pause)
    annealed = Schedule.of(_SWEEPS, None, 1, warm=False)
    best, rival = _run(corpus, ops, settings, annealed, Start(seed, _RIVALS, len(elected)), pause)
    if best > own + _MARGIN:
        return rival.contiguous() * (elected.double().sum() / rival.double().sum()).float()
    return elected
