"""The quality of the topics themselves: held-out perplexity, coherence and diversity."""

import logging
from functools import cached_property
from typing import Any

import numpy as np

from torchtopics import checks
from torchtopics.analysis.coherence import absent, npmi
from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import row_blocks
from torchtopics.fitted.completion import completion_perplexity
from torchtopics.fitted.words import top_columns
from torchtopics.tasks import protocol
from torchtopics.tasks.base import Metrics, Result, Task
from torchtopics.tasks.protocol import Topics

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 5000


class TopicQuality(Task):
    """Perplexity by document completion, if the model has word probabilities; NPMI; diversity.

    Parameters
    ----------
    held_out : float
        The share of documents kept out of training for perplexity, 5,000 at most. With 0 there is
        no perplexity.
    n_top : int
        The top words of a topic that NPMI and diversity look at.
    """

    headline = "perplexity"

    def __init__(self, corpus: Any, *, held_out: float = 0.1, n_top: int = 10, seed: int = 0) -> None:
        super().__init__(corpus, seed)
        self.n_top = checks.whole("n_top", n_top, 2, 100)
        size = min(int(checks.number("held_out", held_out, 0, 0.9) * len(self.corpus)), _MOST_HELD_OUT)
        signed = any(block.data.min(initial=0) < 0 for block in row_blocks(self.corpus.counts))
        usable = np.flatnonzero((self.corpus.lengths >= 2) & (not signed))
        size = min(size, max(len(usable) - 1, 0))
        self.scored = self._held_out = np.sort(
            np.random.default_rng(self.seed).choice(usable, size, replace=False)
        )

    @cached_property
    def train(self) -> Corpus:
        if not len(self._held_out):
            return self.corpus
        logger.info(f"{len(self._held_out):,} documents are held out of training, to measure perplexity.")
        return self.corpus[np.delete(np.arange(len(self.corpus)), self._held_out)]

    def measure(self, model: Topics) -> Result:
        metrics = {}
        if len(self.scored) and model.has_probabilities:
            held_out, topics = self.corpus[self.scored], protocol.word_probabilities(model)
            features = None if model.reads_embeddings else model.features_of(held_out)
            metrics["perplexity"] = completion_perplexity(held_out.counts, topics, model.infer, features)
        with (runtime := model.runtime()).computing():
            top = top_columns(model.components_, self.n_top, runtime.device)
            metrics["npmi"] = float(npmi(top, self.corpus.counts, runtime.device).mean())
        metrics["npmi_absent_words"] = float(absent(top, self.corpus.counts).sum())
        metrics["diversity"] = len(np.unique(top)) / top.size
        return Result(metrics)

    def baselines(self, model: Topics) -> Metrics:
        if not len(self.scored) or not model.has_probabilities:
            return {}
        return {"unigram_perplexity": self._once("unigram", self._unigram_perplexity)}

    def _unigram_perplexity(self) -> float:
        totals, held_out = self.train.word_totals[None] + 0.5, self.corpus.counts[self.scored]
        return completion_perplexity(
            held_out, totals / totals.sum(), lambda seen: np.ones((seen.shape[0], 1))
        )
