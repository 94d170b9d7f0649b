"""What the models share that can read embeddings: where those come from, and what is kept of them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.errors import InputError
from torchtopics.fitted import storage
from torchtopics.fitted.inputs import like
from torchtopics.fitted.storage import PathLike
from torchtopics.inference.embedded.vectors import mean_embedding
from torchtopics.models.base import TopicModel
from torchtopics.models.shared.encoders import Encoder, check_encoder, encode_texts
from torchtopics.training.result import Result

EMBEDDING_ARRAYS = ("directions_", "embedding_mean_", "doc_fit_")


def _given(corpus: Corpus, embeddings: Any) -> Corpus:
    if embeddings is None:
        return corpus
    corpus = copy(corpus)
    corpus.embeddings = embeddings
    return corpus


class EmbeddingModel(TopicModel):
    """Embeddings come from the argument ``embeddings``, else from the corpus, else from ``encoder``."""

    encoder: Encoder | None = None
    directions_: np.ndarray
    embedding_mean_: np.ndarray
    doc_fit_: np.ndarray

    @property
    def reads_embeddings(self) -> bool:
        return hasattr(self, "directions_")

    def _check_settings(self) -> None:
        super()._check_settings()
        check_encoder(self.encoder)

    def embedded(self, corpus: Corpus) -> Corpus:
        """The corpus, or a copy with the encoder's embeddings if it has none."""
        if corpus.embeddings is not None or self.encoder is None:
            return corpus
        return _given(corpus, encode_texts(self.encoder, corpus, self.runtime()))

    def fit(self, X: Any, y: Any = None, *, embeddings: Any = None, resume: PathLike | None = None) -> Self:
        """Learn topics from the documents ``X``.

        Parameters
        ----------
        embeddings : (D, F) array or tensor, optional
        resume : a file that ``Checkpoint`` wrote, optional
        """
        self._check_settings()
        return self._fit(self.embedded(_given(self._training_corpus(X), embeddings)), resume)

    def transform(self, X: Any, *, embeddings: Any = None) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        return like(X, self._transform(self._read_embedded(X, embeddings)))

    def fit_transform(self, X: Any, y: Any = None, *, embeddings: Any = None, **fit_params: Any) -> Any:
        """``fit(X).transform(X)``, which encodes the texts once."""
        documents = list(X) if isinstance(X, Iterator) else X
        self._check_settings()
        corpus = self.embedded(_given(self._training_corpus(documents), embeddings))
        return self._fit(corpus, **fit_params).transform(documents, embeddings=corpus.embeddings)

    def _read_embedded(self, X: Any, embeddings: Any) -> Corpus:
        corpus = self._read_corpus(X)
        if embeddings is not None and not self.reads_embeddings:
            raise InputError(
                f"This {type(self).__name__} was fitted on words alone, so it takes no embeddings."
            )
        return _given(corpus, embeddings)

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        if not self.reads_embeddings:
            return None
        embeddings = self.embedded(corpus).embeddings
        if embeddings is None:
            raise InputError(
                f"This {type(self).__name__} needs the documents' embeddings, made as for training. "
                "Pass embeddings=, or set corpus.embeddings, or give the model an encoder with "
                "set_params(encoder=...). On the command line, set dataset.embeddings."
            )
        self._require_dimensions(embeddings)
        return embeddings

    def _require_dimensions(self, embeddings: np.ndarray) -> None:
        if embeddings.shape[1] != self.directions_.shape[1]:
            raise InputError(
                f"These embeddings have {embeddings.shape[1]:,} dimensions, and those of training had "
                f"{self.directions_.shape[1]:,}. Use the same encoder for both."
            )

    def remembers(self, corpus: Corpus) -> bool:
        if not self.reads_embeddings or corpus.embeddings is not None:
            return False
        return self.was_fitted_on(corpus) and not np.isnan(self.doc_fit_).any()  # a merge leaves gaps

    def _centre(self, embeddings: np.ndarray) -> np.ndarray:
        """A warm start keeps the mean that its directions were measured from."""
        if not self._is_warm():
            mean = mean_embedding(embeddings)
            if (embeddings[-1] == embeddings[0]).all() and (embeddings == embeddings[0]).all():
                raise InputError("Every document has the same embedding, so there is nothing to learn from.")
            return mean
        return self.embedding_mean_

    def _notes_on(self, embeddings: np.ndarray) -> dict[str, Any]:
        return {"features": storage.digest(embeddings)}

    def _earlier_topics(self, corpus: Corpus) -> np.ndarray:
        if self.reads_embeddings != (corpus.embeddings is not None):
            had = "had" if self.reads_embeddings else "had no"
            raise InputError(f"A warm start must be like the earlier fit, which {had} embeddings.")
        if corpus.embeddings is None:
            return super()._earlier_topics(corpus)
        self._require_same_topics()
        self._require_dimensions(corpus.embeddings)
        chains = self._chain_arrays(align=True)
        if len(chains) != self.n_chains:
            return np.repeat(self.directions_[None], self.n_chains, axis=0)
        return np.stack([chain["directions_"] for chain in chains])

    def _adopt(self, result: Result, vocabulary: list[str] | None, text: TextSettings | None) -> Self:
        fit = result.fitted.get("doc_fit_")
        if fit is not None and fit.ndim == 3:  # training gathers a row, not a number, for each document
            result = replace(result, fitted=result.fitted | {"doc_fit_": fit[..., 0]})
        return super()._adopt(result, vocabulary, text)

    def fit_of(self, embeddings: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        """What ``doc_fit_`` holds, for any documents."""
        raise NotImplementedError
