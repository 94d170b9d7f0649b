"""What a fit knows of its training documents: enough to recognise them, and too little to recover one."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from torchtopics.core.matrices import distinct
from torchtopics.corpus import Corpus

_CODE_BITS = 32
_SPARE_BITS = (
    10  # in a file, so that about one other document in a thousand shares a code with a training one
)
_DIGEST_ROWS = 2**12


def digest(features: np.ndarray) -> str:
    """Of covariates or embeddings. It ignores their last digits."""
    whole = hashlib.sha256()
    for first in range(0, len(features), _DIGEST_ROWS):
        whole.update((features[first : first + _DIGEST_ROWS].round(4) + 0.0).astype("<f4", order="C").data)
    return whole.hexdigest()


def _hashes(corpus: Corpus) -> np.ndarray:
    """32 bits for each document: of its counts and, since those change with the words, of its text."""
    rows = [corpus.row_hashes]
    if corpus.origin.texts is not None and not corpus.origin.folder:
        rows.append(corpus.text_hashes)
    return np.array(rows).astype(np.uint32)


def _codes(hashes: np.ndarray, n_bits: int) -> np.ndarray:
    return hashes & np.uint32(2**n_bits - 1)


@dataclass(frozen=True, eq=False)
class Trained:
    """The first three fields are about the corpus that ``doc_topic_`` has a row for each document of."""

    fingerprint: str | None = None
    features: str | None = None  # the digest of its covariates or embeddings
    empty_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    codes: np.ndarray | None = None  # short hashes of each document that the topics learned from, if known
    n_bits: int = _CODE_BITS
    continued: bool = False  # they learned from other corpora before that one
    earlier_codes: tuple[np.ndarray, ...] = ()  # of those, in runs that at least halve in size

    @classmethod
    def on(cls, corpus: Corpus, features: np.ndarray | None) -> Self:
        features_digest = None if features is None else digest(features)
        return cls(
            corpus.fingerprint, features_digest, np.flatnonzero(~corpus.has_words), _hashes(corpus).ravel()
        )

    def after(self, earlier: "Trained") -> Self:
        """For topics that had learned from other documents before."""
        if self.codes is None or earlier.codes is None:
            return replace(self, codes=None, continued=True)
        runs = [*earlier.earlier_codes, earlier.codes]
        while len(runs) > 1 and len(runs[-2]) < 2 * len(runs[-1]):  # so that a batch seldom copies them all
            runs[-2:] = [np.concatenate(runs[-2:])]
        codes = _codes(self.codes, earlier.n_bits)
        return replace(self, codes=codes, n_bits=earlier.n_bits, continued=True, earlier_codes=tuple(runs))

    def _all_codes(self) -> np.ndarray:
        assert self.codes is not None
        return np.concatenate([*self.earlier_codes, self.codes])

    def shortened(self, keep_documents: bool) -> Self:
        """For a file. With longer codes, trying every few words in turn would recover a short text."""
        if self.codes is None or not keep_documents:
            return replace(
                self,
                codes=None,
                earlier_codes=(),
                empty_rows=self.empty_rows[: None if keep_documents else 0],
            )
        codes = self._all_codes()
        n_bits = min(len(codes).bit_length() + _SPARE_BITS, self.n_bits)
        return replace(self, codes=distinct(_codes(codes, n_bits)), earlier_codes=(), n_bits=n_bits)

    def has_seen(self, corpus: Corpus) -> np.ndarray | None:
        """For each document, over the model's words, whether the topics learned from it; if that is known."""
        if self.codes is None:
            return None
        known, codes = np.sort(self._all_codes()), _codes(_hashes(corpus), self.n_bits)
        return np.asarray((known.searchsorted(codes, "right") > known.searchsorted(codes)).any(axis=0))
