"""A race between the vote's topics and single starts, for few topics or short texts.

Such topics can divide a corpus in several ways, and the way that most members take is not always the
likeliest. So the sampler runs from the elected topics and from random ones, on a member's documents.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.consensus.election import Elected, Pause, matches_in
from torchtopics.core.inference.lda.gibbs import REPORT_EVERY, Gibbs
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops

_OF_VOTE = Schedule.after_vote(100, None, 1)
_OF_ANNEALED_VOTE = Schedule(n_sweeps=100, burn_in=60)
_OF_RIVALS = Schedule(n_sweeps=150, burn_in=100)  # they anneal for as long as a fit from a single start
_RIVALS = 2  # single starts that race the vote
_MOST_TOKENS = 2**20  # of the sample that they race on
_MARGIN = 0.01  # of log p(w, z) a token, by which a rival must win, since elected topics repeat better


def _run(
    corpus: CountMatrix, ops: Ops, settings: Settings, schedule: Schedule, start: Start, pause: Pause
) -> tuple[Tensor, Tensor]:
    """Each chain's log p(w, z) a token, and its counts (C, K, V)."""
    alpha = np.repeat(settings.prior.first[:1, 0], start.n_chains, axis=0)
    prior = DocumentPrior.shared(alpha, len(corpus), learned=settings.prior.update is not None)
    usable = np.arange(len(corpus))
    docs = Shard([ops.tokens(corpus.counts)], corpus.counts, 0, usable, ops.device, lambda tensor: tensor)
    sampler = Gibbs(docs, ops, replace(settings, prior=prior), schedule, start, corpus, collapsed=False)
    state = sampler.init()
    for sweep in range(1, schedule.n_sweeps + 1):
        state, objective = sampler.step(state, sweep)
        if sweep % REPORT_EVERY == 0:
            pause()
    assert objective is not None
    outcome = objective / float(corpus.lengths.sum()), state.word_topic[..., : start.n_topics].mT.float()
    ops.forget()
    return outcome


def winner(
    settings: Settings,
    anneals: bool,
    ops: Ops,
    counts: sp.csr_matrix,
    elected: Tensor,
    seed: int,
    pause: Pause,
) -> Elected:
    """The ``elected`` counts (K, V), or a rival's with the same total, and their matches in the other runs.

    The elected topics are annealed if the fit ``anneals`` them. No document may be empty.
    """
    corpus = CountMatrix(counts[:: math.ceil(counts.sum(dtype=float) / _MOST_TOKENS)].astype(np.int32))
    smoothed = elected.cpu().numpy()[None] + np.float32(settings.beta)
    voted = Start(seed, 1, len(elected), topics=smoothed / smoothed.sum(axis=2, keepdims=True), elected=True)
    own = _run(corpus, ops, settings, _OF_ANNEALED_VOTE if anneals else _OF_VOTE, voted, pause)
    rivals = _run(corpus, ops, settings, _OF_RIVALS, Start(seed, _RIVALS, len(elected)), pause)
    place = int(torch.cat([own[0] + _MARGIN, rivals[0]]).argmax())
    runs = list(torch.cat([own[1], rivals[1]]))
    best = runs.pop(place)
    counts = best * (elected.double().sum() / best.double().sum()).float() if place else elected
    return Elected(counts, matches_in(torch.stack(runs), best))
