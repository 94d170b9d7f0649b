"""What every fitted model offers, however it was trained."""

import html
import os
from abc import ABC, abstractmethod
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from torchtopics.corpus import Corpus
from torchtopics.corpus.text import TextSettings
from torchtopics.errors import InputError
from torchtopics.models import checks
from torchtopics.models.inputs import note_empty, to_counts
from torchtopics.models.saving import write_model
from torchtopics.models.stability import topic_stability


def top_columns(topics: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's ``n`` largest values, largest first, ties by column."""
    n = min(n, topics.shape[1])
    floors = np.partition(topics, -n, axis=1)[:, -n]
    candidates = (np.flatnonzero(row >= floor) for row, floor in zip(topics, floors, strict=True))
    return np.array(
        [
            each[np.argsort(-row[each], kind="stable")[:n]]
            for row, each in zip(topics, candidates, strict=True)
        ]
    )


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Fitted topics: reading them, applying them and saving them."""

    _stored_name: ClassVar[str]
    _fitted_names: ClassVar[tuple[str, ...]]  # the arrays that each chain has
    _has_probabilities: ClassVar[bool]

    n_topics: int
    max_iter: int
    random_state: Any
    components_: np.ndarray
    doc_topic_: np.ndarray

    def _store(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def transform(self, X: Any) -> Any:
        """Topic proportions, (D, K), each row summing to 1. A tensor in gives a tensor out."""
        counts = self._read(X)
        note_empty(counts)
        return like(X, self._infer(counts))

    def top_words(self, n: int = 10, *, negative: bool = False) -> list[list[str]]:
        """Each topic's ``n`` heaviest words, or a signed topic's most negative ones.

        Without a vocabulary, a word is its column number.
        """
        check_is_fitted(self)
        topics = -self.components_ if negative else self.components_
        columns = top_columns(topics, checks.whole("n", n, 1))
        name = str if self.vocabulary_ is None else self.vocabulary_.__getitem__
        return [
            [name(c) for c in best if not negative or row[c] > 0]
            for row, best in zip(topics, columns, strict=True)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every chain, the vocabulary and the text settings to one file, atomically."""
        check_is_fitted(self)
        write_model(self, path)

    @property
    def chains_(self) -> list[Self]:
        check_is_fitted(self)
        if self._chains is None:
            return [self]
        return [self._one_chain(chain) for chain in range(len(self._chains["components_"]))]

    def _one_chain(self, chain: int) -> Self:
        model = copy(self).set_params(n_chains=1)
        if np.ndim(getattr(self, "alpha", 0)) == 2:
            model.set_params(alpha=self._arrays()["alpha_"][chain])
        model._choose_chain({name: array[chain : chain + 1] for name, array in self._arrays().items()})
        return model

    def _adopt(
        self,
        arrays: dict[str, np.ndarray],
        vocabulary: list[str] | None,
        text: TextSettings | None,
        seed: int,
        n_iter: int,
        history_iter: np.ndarray,
        backend: str,
    ) -> None:
        self.vocabulary_, self._text_settings, self._seed = vocabulary, text, seed
        self.n_iter_, self.history_iter_, self.backend_ = n_iter, history_iter, backend
        self._n_features_out, self.n_features_in_ = arrays["components_"].shape[1:]
        self._choose_chain(arrays)

    def _choose_chain(self, arrays: dict[str, np.ndarray]) -> None:
        history = arrays["history_"]
        best = int(history[:, -1].argmax())
        for name, array in arrays.items():
            setattr(self, name, array[best])
        self._chains = arrays if len(history) > 1 else None
        self.topic_stability_ = self._chains and topic_stability(
            arrays["components_"], best, self._has_probabilities
        )

    def _arrays(self) -> dict[str, np.ndarray]:
        """Every fitted array, with a leading chain axis."""
        return self._chains or {
            name: np.asarray(getattr(self, name))[None] for name in (*self._fitted_names, "history_")
        }

    def _read(self, X: Any) -> sp.csr_matrix:
        check_is_fitted(self)
        return to_counts(X, self)

    @abstractmethod
    def _infer(self, counts: sp.csr_matrix) -> np.ndarray:
        """The proportions of documents whose columns are the model's."""

    @abstractmethod
    def _check_settings(self) -> None: ...

    def _check_corpus(self, corpus: Corpus) -> None:
        if not corpus.counts.nnz:
            raise InputError("Every document is empty, so there is nothing to learn from.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, self._has_probabilities
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _html_repr(self) -> str:  # what scikit-learn shows in a notebook
        if not hasattr(self, "components_"):
            return str(BaseEstimator._html_repr(self))
        shares = self.doc_topic_.mean(axis=0, dtype=np.float64)
        words = [html.escape(", ".join(each)) for each in self.top_words(10)]
        left = 'style="text-align:left"'
        rows = (
            f"<tr><td>{k}</td><td>{shares[k]:.1%}</td><td {left}>{words[k]}</td></tr>"
            for k in np.argsort(-shares, kind="stable")
        )
        head = f"<tr><th>Topic</th><th>Share</th><th {left}>Top words</th></tr>"
        caption = f"<caption>{html.escape(repr(self))}</caption>"
        return f"<table>{caption}<thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"


def like(data: Any, result: np.ndarray) -> Any:
    return torch.from_numpy(result).to(data.device) if isinstance(data, torch.Tensor) else result
