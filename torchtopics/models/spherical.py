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
from torchtopics.inference.shard import Shard
from torchtopics.inference.spherical.sphere import by_word, project, unit_rows
from torchtopics.models import checks
from torchtopics.models.base import TopicModel
from torchtopics.models.estimator import like
from torchtopics.models.fitting import Fit
from torchtopics.ops.backends import Ops, tensor_ops
from torchtopics.ops.batch import Entries
from torchtopics.training.sharding import Footprint


class SphericalModel(TopicModel):
    _has_probabilities = False
    weighting: str | None
    word_weights_: np.ndarray

    def cosines(self, X: Any) -> Any:
        """The cosine of each document with each topic, (D, K)."""
        return like(
            X, self._by_block(self._read(X), lambda ops: self._projector(ops, lambda batch, cosines: cosines))
        )

    def score(self, X: Any, y: Any = None) -> float:
        """The mean cosine between a document and its mixture of topics."""
        counts = self._read(X)
        proportions, gram = self._infer(counts), self.components_ @ self.components_.T
        lengths = np.sqrt(np.maximum(((proportions @ gram) * proportions).sum(axis=1), 1e-30))
        return float(np.mean((proportions * self.cosines(counts)).sum(axis=1) / lengths))

    def _check_settings(self) -> None:
        if self.backend in ("numba", "triton"):
            raise InputError(
                f"{type(self).__name__} runs on tensor ops only, not on backend={self.backend}. "
                "Use backend=auto."
            )
        super()._check_settings()
        checks.one_of("weighting", self.weighting, ("tfidf", "tf", None))

    def _check_corpus(self, corpus: Corpus) -> None:
        super()._check_corpus(corpus)
        if corpus.shape[1] < 2:
            raise InputError(
                f"{type(self).__name__} needs at least two words, and the data has 1 feature(s)."
            )

    def _select_ops(self, device: torch.device, n_threads: int, graphs: bool) -> Ops:
        return tensor_ops(device)

    def _footprint(self, corpus: Corpus) -> Footprint:
        slots = self.n_chains * self.n_topics
        return Footprint(40 * slots * (corpus.shape[1] + self.n_topics), 16, 12 * slots, 8 * slots, 4 * slots)

    def _documents(self, fit: Fit) -> tuple[Shard[Entries], np.ndarray]:
        """The unit rows, and the weights of the words."""
        counts, weights = fit.corpus.counts, np.ones(fit.corpus.shape[1])
        if self.weighting == "tfidf":  # scikit-learn's smoothed idf
            frequency = sum(
                np.bincount(block.indices, minlength=len(weights)) for block in row_blocks(counts)
            )
            weights += np.log((1 + counts.shape[0]) / (1 + frequency))
        docs = fit.layout.shard(lambda part, first: Entries.from_matrix(unit_rows(part, weights), first))
        return docs, weights

    def _projector(
        self, ops: Ops, finish: Callable[[Entries, Tensor], Tensor]
    ) -> Callable[[sp.csr_matrix], Tensor]:
        word_topic = by_word(self._tensor(self.components_, ops))

        def apply(block: sp.csr_matrix) -> Tensor:
            batch = Entries.from_matrix(unit_rows(block, self.word_weights_)).map(
                lambda tensor: tensor.to(ops.device)
            )
            return finish(batch, project(batch, word_topic))

        return apply

    @staticmethod
    def _tensor(values: Any, ops: Ops) -> Tensor:
        return torch.tensor(values, device=ops.device)[None]
