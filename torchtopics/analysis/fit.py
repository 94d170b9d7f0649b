"""How well a model's topics fit each document, and how much of it they do not know."""

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.corpus import Corpus
from torchtopics.corpus.matrices import rows
from torchtopics.corpus.text.counting import count_chunks
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import NOT_STORED
from torchtopics.inference.spherical.sphere import unit_rows
from torchtopics.models import TopicModel
from torchtopics.models.shared.embedded import EmbeddingModel
from torchtopics.models.shared.spherical import mixture_cosines
from torchtopics.ops.batch import Entries
from torchtopics.ops.em.reference import predict


class DocumentFit:
    """With word probabilities, the mean of ln P(w|d) over a document's known tokens. For directions and
    embeddings, the cosine of the document with its topics.

    The gain over the words' overall frequencies would not do: it is as large for strays as for the rest.
    """

    def __init__(self, model: TopicModel, corpus: Corpus) -> None:
        self._model, self._corpus = model, corpus
        self._embeddings = (
            model.features_of(corpus) if model.reads_embeddings and not model.remembers(corpus) else None
        )
        if model.has_probabilities:
            self._word_topic = torch.from_numpy(
                np.array(model.word_distributions().T, np.float32, order="C")
            )[None]

    def __call__(self, docs: slice, proportions: np.ndarray) -> np.ndarray:
        """For a run of the corpus's documents. NaN for one of which the model knows nothing."""
        model, counts = self._model, rows(self._corpus.counts, docs.start, docs.stop)
        if isinstance(model, EmbeddingModel) and model.reads_embeddings:
            return (
                model.doc_fit_[docs]
                if self._embeddings is None
                else model.fit_of(self._embeddings[docs], proportions)
            )
        measure = self._log_probability if model.has_probabilities else self._cosine
        return np.asarray(np.where(np.diff(counts.indptr) > 0, measure(counts, proportions), np.nan))

    def _log_probability(self, counts: sp.csr_matrix, proportions: np.ndarray) -> np.ndarray:
        doc_topic = torch.tensor(proportions, dtype=torch.float32)[None]
        probability = predict(Entries.from_matrix(counts), doc_topic, self._word_topic)[0].numpy()
        logs = np.log(np.maximum(probability, 1e-30))
        owners = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        total, lengths = (
            np.bincount(owners, each, counts.shape[0]) for each in (logs * counts.data, counts.data)
        )
        return np.asarray(total / np.maximum(lengths, 1e-30))

    def _cosine(self, counts: sp.csr_matrix, proportions: np.ndarray) -> np.ndarray:
        weights = getattr(self._model, "word_weights_", np.ones(counts.shape[1]))
        cosines = unit_rows(counts, weights) @ self._model.components_.T
        return mixture_cosines(self._model.components_, proportions, cosines)


def unknown_shares(known: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """From each document's known tokens and all its tokens. NaN where it has none."""
    return np.asarray(1 - known / np.where(whole > 0, np.maximum(whole, known), np.nan))


def whole_lengths(corpus: Corpus, model: TopicModel) -> np.ndarray:
    """Each document's tokens, stop words aside. Texts are counted again, since pruning may have cut some."""
    settings, origin = model.text_settings_, corpus.origin
    if origin.texts is None or origin.folder or settings is None or settings.tokenizer == NOT_STORED:
        return corpus.lengths
    chunks = count_chunks(Lexicon(settings), origin.texts)
    return np.concatenate([np.asarray(chunk.sum(axis=1)).ravel() for chunk in chunks])
