"""What the models share that can read embeddings: where those come from, and what is kept of them."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.arrays import Array, mean_direction
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.inputs import like
from torchtopics.fitted.suitability import predicted
from torchtopics.io.model_file import PathLike
from torchtopics.models.base import TopicModel
from torchtopics.models.shared.encoders import Encoder, check_encoder, encode_texts, usual_encoder
from torchtopics.models.storage import file


def require_dimensions(embeddings: np.ndarray, n_trained: int) -> None:
    if embeddings.shape[1] != n_trained:
        raise InputError(
            f"These embeddings have {embeddings.shape[1]:,} dimensions, and those of training had "
            f"{n_trained:,}. Use the same encoder for both."
        )


class EmbeddingModel(TopicModel):
    """Embeddings come from the argument ``embeddings``, else from the corpus, else from ``encoder``."""

    encoder: Encoder | None = None
    prompt: str = ""
    needs_embeddings: ClassVar[bool] = False  # so that without any, or an encoder, it takes the usual one
    directions_ = Array("KF", merge=mean_direction, optional=True)
    embedding_mean_ = Array("F", optional=True)
    doc_fit_ = Array("D", optional=True)

    @property
    def reads_embeddings(self) -> bool:
        return self.__sklearn_is_fitted__() and self.fit_.reads_embeddings

    def _check_settings(self) -> None:
        super()._check_settings()
        check_encoder(self.encoder, self.prompt)

    @property
    def encoder_(self) -> Encoder | None:
        return self.encoder or self.fit_.encoder

    def embedded(self, corpus: Corpus, stopped: Fit | None = None) -> Corpus:
        """For training: the corpus, or a copy with the encoder's embeddings if it has none."""
        if corpus.embeddings is not None:
            return corpus
        earlier = self.fit_ if self._is_warm() else stopped
        usual = earlier.encoder if earlier else usual_encoder(corpus) if self.needs_embeddings else None
        if (encoder := self.encoder or usual) is None:
            return corpus
        return corpus.with_embeddings(
            encode_texts(encoder, self.prompt, corpus, self.runtime(), remember=True),
            None if self.encoder else usual,
        )

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        embeddings: Any = None,
        resume: PathLike | None = None,
        initial_topics: Any = None,
    ) -> Self:
        """Learn topics from the documents ``X``.

        Parameters
        ----------
        embeddings : (D, F) array or tensor, optional
        resume : a file that ``Checkpoint`` wrote, optional
        initial_topics : (K, V) array or tensor, optional
            Training starts from these. With embeddings they are directions, (K, F), from their mean.
        """
        self._check_settings()
        corpus = self._training_corpus(X).with_embeddings(embeddings)
        if corpus.embeddings is None and (self.encoder or self.needs_embeddings or self._is_warm()):
            corpus = self.embedded(corpus, None if resume is None else file.read(resume).fit)
        return self._train(corpus, resume, initial_topics)

    def transform(self, X: Any, *, embeddings: Any = None) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        return (
            super().transform(X)
            if embeddings is None
            else like(X, Applied(self, X, embeddings).transformed())
        )

    def predict(self, X: Any, *, embeddings: Any = None, reject: bool | float = False) -> Any:
        """The number of each document's largest topic, or -1 for an empty one.

        With ``reject``, a document that no topic suits also gets -1. Its value is the share of documents like
        the training ones, of any length, that may be rejected by mistake; True is 0.05.
        """
        return like(X, predicted(Applied(self, X, embeddings), reject))

    def fit_transform(self, X: Any, y: Any = None, *, embeddings: Any = None, **fit_params: Any) -> Any:
        """``fit(X).transform(X)``, which encodes the texts once."""
        documents = list(X) if isinstance(X, Iterator) else X
        self._check_settings()
        corpus = self.embedded(self._training_corpus(documents).with_embeddings(embeddings))
        return self._train(corpus, **fit_params).transform(documents, embeddings=corpus.embeddings)

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        if not self.reads_embeddings:
            return None
        if corpus.embeddings is None and self.encoder_:
            corpus = corpus.with_embeddings(encode_texts(self.encoder_, self.prompt, corpus, self.runtime()))
        embeddings = corpus.embeddings
        if embeddings is None:
            raise InputError(
                f"This {type(self).__name__} needs the documents' embeddings, made as for training. "
                "Pass embeddings=, or set corpus.embeddings, or give the model an encoder with "
                "set_params(encoder=...). On the command line, set dataset.embeddings."
            )
        require_dimensions(embeddings, self.directions_.shape[1])
        return embeddings

    def can_draw(self, corpus: Corpus) -> bool:
        return not self.reads_embeddings or corpus.embeddings is not None or self.encoder_ is not None

    def training_features(self, corpus: Corpus, stopped: Fit | None) -> tuple[np.ndarray | None, None]:
        if self._is_warm() and self.reads_embeddings != (corpus.embeddings is not None):
            had = "had" if self.reads_embeddings else "had no"
            raise InputError(f"A warm start must be like the earlier fit, which {had} embeddings.")
        if self._is_warm() and corpus.embeddings is not None:
            require_dimensions(corpus.embeddings, self.directions_.shape[1])
        return corpus.embeddings, None

    def adopt(self, fit: Fit) -> Self:
        fits = fit.arrays.get("doc_fit_")
        if fits is not None and fits.ndim == 3:  # training gathers a row, not a number, for each document
            fit = fit.with_arrays(fit.arrays | {"doc_fit_": fits[..., 0]})
        return super().adopt(fit)
