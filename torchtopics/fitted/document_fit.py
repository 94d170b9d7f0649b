"""How well a model's topics fit each document."""

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.counts import Counts
from torchtopics.core.inference.embedded import described
from torchtopics.core.inference.folding import FixedTopics
from torchtopics.core.inference.spherical.sphere import unit_rows
from torchtopics.core.matrices import rows
from torchtopics.fitted.applied import Applied


def mixture_cosines(topics: np.ndarray, proportions: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    tensors = (torch.from_numpy(np.array(each, np.float32))[None] for each in (proportions, cosines, topics))
    with torch.autocast("cpu", enabled=False):
        return described.mixture_cosines(*tensors)[0].numpy()


class DocumentFit:
    """With word probabilities, the mean of ln P(w|d) over a document's known tokens. For directions and
    embeddings, the cosine of the document with its topics; for embeddings, as they were before any merge.

    The gain over the words' overall frequencies would not do: it is as large for strays as for the rest.
    """

    def __init__(self, applied: Applied) -> None:
        self._applied, self._model = applied, applied.model
        if (model := self._model).has_probabilities:
            with (runtime := model.runtime()).computing():
                self._topics = model.kept(
                    "fit", lambda: FixedTopics(runtime.ops(model.n_topics_), model.word_table())
                )

    def __call__(self, docs: slice, proportions: np.ndarray) -> np.ndarray:
        """For a run of the corpus's documents. NaN for one of which the model knows nothing."""
        model, counts = self._model, rows(self._applied.corpus.counts, docs.start, docs.stop)
        if model.reads_embeddings:
            return self._of_embeddings(docs, counts, proportions)
        with model.runtime().computing():
            if model.has_probabilities:
                fit = self._log_probability(counts, self._applied.corpus.lengths[docs], proportions)
            else:
                fit = self._cosine(counts, proportions)
        return np.asarray(np.where(np.diff(counts.indptr) > 0, fit, np.nan))

    def _of_embeddings(self, docs: slice, counts: sp.csr_matrix, proportions: np.ndarray) -> np.ndarray:
        model = self._model
        # A model that was stored merged, in format 5, has gaps.
        if self._applied.is_training_corpus and not np.isnan(kept := model.doc_fit_[docs]).any():
            return np.asarray(kept)
        embeddings = np.asarray(self._applied.features)[docs]
        if model.fit_.merge:
            model = model.unmerged()
            proportions = model.infer(counts, embeddings)
        return model.fit_of(embeddings, proportions)

    def _log_probability(
        self, counts: sp.csr_matrix, lengths: np.ndarray, proportions: np.ndarray
    ) -> np.ndarray:
        totals = self._topics.log_likelihoods(Counts.of(counts), torch.tensor(proportions)).cpu().numpy()
        return np.asarray(totals / np.maximum(lengths, 1e-30))

    def _cosine(self, counts: sp.csr_matrix, proportions: np.ndarray) -> np.ndarray:
        weights = getattr(self._model, "word_weights_", np.ones(counts.shape[1]))
        cosines = unit_rows(counts, weights) @ self._model.components_.T
        return mixture_cosines(self._model.components_, proportions, cosines)
