"""Seed words, which tie the first topics to the user's words."""

import warnings
from typing import Any

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.errors import InputError


def seed_count(seed_words: Any, seed_weight: float, corpus: Corpus, n_topics: int) -> int:
    """The prior count of a seed word: ``seed_weight`` times the tokens of an average topic."""
    return max(round(seed_weight * float(corpus.lengths.sum()) / n_topics), 1) if seed_words else 0


def seed_columns(seed_words: Any, corpus: Corpus, n_topics: int) -> list[list[int]]:
    """The columns of each topic's seeds, read with the corpus's text settings."""
    if seed_words is None:
        return []
    if not isinstance(seed_words, list | tuple) or not all(
        isinstance(words, list | tuple | set) and words for words in seed_words
    ):
        raise InputError(
            'seed_words must be a list of lists of words, such as [["space", "orbit"]], '
            f"not {seed_words!r:.80}."
        )
    if len(seed_words) > n_topics:
        raise InputError(f"seed_words has {len(seed_words)} lists, but n_topics is {n_topics}.")
    if corpus.vocabulary is None:
        raise InputError("seed_words needs a corpus with a vocabulary.")
    exact = {word: column for column, word in enumerate(corpus.vocabulary)}
    columns, unknown = [], []
    for words in ([str(word) for word in words] for words in seed_words):
        read = encode(words, corpus.vocabulary, corpus.origin.settings).counts
        found = [
            [exact[word]] if word in exact else row.indices.tolist()
            for word, row in zip(words, read, strict=True)
        ]
        unknown += [word for word, each in zip(words, found, strict=True) if not each]
        columns.append(sorted({column for each in found for column in each}))
        if not columns[-1]:
            raise InputError(f"None of the seed words {', '.join(words)} is in the vocabulary.")
    if unknown:
        warnings.warn(f"These seed words are not in the vocabulary: {', '.join(unknown)}.", stacklevel=5)
    return columns
