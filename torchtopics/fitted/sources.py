"""Aligning token ids, or the columns of a matrix that was pruned, with a model's columns by their numbers."""

from dataclasses import replace

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import with_columns
from torchtopics.corpus.vocabulary import Source
from torchtopics.errors import InputError
from torchtopics.fitted.fit import Fit


def _require_same_numbering(own: Source | None, width: int, source: Source) -> None:
    if own and own.width is None:  # token ids, of which the highest need not occur
        fits = source.width is None or width <= source.width
    else:
        fits = width > source.columns.max() if source.width is None else width == source.width
    if not fits:
        trained = "token ids" if source.width is None else f"a matrix of {source.width:,} columns"
        raise InputError(
            f"These counts have {width:,} columns before any pruning. The model was fitted on {trained}, "
            f"of which it kept {len(source.columns):,}."
        )


def by_source(corpus: Corpus, fit: Fit, grows: bool = False) -> Corpus:
    """Over the model's columns; if it ``grows``, also over those that only the corpus has kept.

    A corpus that must be aligned by its words, or needs no aligning, is returned without a source.
    """
    own, source = corpus.origin.source, fit.source
    if own and source and np.array_equal(own.columns, source.columns) and corpus.vocabulary == fit.vocabulary:
        return corpus
    if own is None and (source is None or corpus.vocabulary is not None or corpus.shape[1] == fit.n_words):
        return corpus
    counts, words = (own and corpus.origin.unpruned) or (corpus.counts, None)
    is_renamed = source is None or (
        words
        and any(
            words[at : at + 1] != [word]
            for at, word in zip(source.columns.tolist(), fit.vocabulary or (), strict=False)
        )
    )
    if words and fit.vocabulary and is_renamed:
        return with_columns(corpus, *((corpus.counts, corpus.vocabulary) if grows else (counts, words)))
    if source is None and fit.text and own and own.width is None:
        raise InputError("This model was fitted on words, so token ids need their vocabulary.")
    source = source or Source(np.arange(fit.n_words), np.zeros(0, np.int64), fit.n_words)
    _require_same_numbering(own, counts.shape[1], source)
    vocabulary, n_words = fit.vocabulary, fit.n_words
    if grows and own and len(source.columns) == n_words:
        new = np.setdiff1d(own.columns, np.append(source.columns, source.too_common))
        source, n_words = source._replace(columns=np.append(source.columns, new)), n_words + len(new)
        vocabulary = vocabulary and [*vocabulary, *(words[at] if words else f"<{at}>" for at in new.tolist())]
    aligned = with_columns(corpus, source.select(counts, n_words), vocabulary, source)
    aligned.origin = replace(aligned.origin, unpruned=(counts, words))
    return aligned
