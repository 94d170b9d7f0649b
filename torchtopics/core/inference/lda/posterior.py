"""The sampler, held to a fitted model's topics, to draw the documents' shares of them."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.lda import gibbs
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.lda.settings import Settings


class Anchored(gibbs.Gibbs):
    """In every sweep, Φ is drawn from the fitted model's counts, not from these documents'."""

    def anchor(self, topic_word_counts: np.ndarray) -> "Anchored":
        self._fitted = self.ops.pad(torch.from_numpy(topic_word_counts).T[None], torch.int32)
        return self

    def _draw_topics(self, word_topic: Tensor, beta: Tensor, keys: Tensor) -> None:
        super()._draw_topics(self._fitted, beta, keys)


def recipe(corpus: CountMatrix, settings: Settings, topic_word_counts: np.ndarray, n_sweeps: int) -> Recipe:
    """``topic_word_counts`` is (K, V), in whole numbers."""
    schedule = Schedule(n_sweeps, burn_in=0)
    return replace(
        gibbs.recipe(corpus, settings, schedule),
        build=lambda docs, ops, start: Anchored(docs, ops, settings, schedule, start, corpus, False).anchor(
            topic_word_counts
        ),
    )
