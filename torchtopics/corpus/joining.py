"""Several corpora as one, with a column that names each document's source."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from torchtopics.corpus.corpus import Corpus, Origin, count, over_words
from torchtopics.corpus.metadata.frames import Metadata, as_labels
from torchtopics.corpus.strings import compact
from torchtopics.corpus.vocabulary import EVERY_WORD
from torchtopics.errors import InputError


def _of_counts(corpora: list[Corpus]) -> Corpus:
    if all(corpus.vocabulary for corpus in corpora):
        words = list(dict.fromkeys(chain.from_iterable(corpus.vocabulary or () for corpus in corpora)))
        return Corpus(sp.vstack([over_words(corpus, words).counts for corpus in corpora], "csr"), words)
    if any(each.vocabulary or not np.array_equal(each.column_ids, corpora[0].column_ids) for each in corpora):
        raise InputError("These corpora must all have words, or all have the same columns.")
    whole = Corpus(sp.vstack([corpus.counts for corpus in corpora], "csr"))
    whole.origin = Origin(source=corpora[0].origin.source)
    return whole


def _of_texts(corpora: list[Corpus]) -> Corpus:
    first, texts = corpora[0].origin, compact([text for each in corpora for text in each.origin.texts or ()])
    return count(Origin(first.settings, first.pruning or EVERY_WORD, texts))


def join_corpora(given: Mapping[str, Any], column: str = "source") -> Corpus:
    """The documents of several corpora or lists of texts, with a column that names each one's source.

    Texts are counted again together, with the first corpus's text settings. Counts are aligned by their
    words. A column that some corpora lack has no values for their documents. If an id would occur twice,
    all ids get their source's name before them.

    >>> both = join_corpora({"train": ["Cats purr."], "test": ["Dogs bark.", "Cats nap."]})
    >>> list(both.metadata["source"]), both.vocabulary
    (['train', 'test', 'test'], ['bark', 'cats', 'dogs', 'nap', 'purr'])
    """
    import pandas as pd

    if not isinstance(given, Mapping) or not given:
        raise InputError('Name each corpus, as in join_corpora({"train": train, "test": test}).')
    corpora = [each if isinstance(each, Corpus) else Corpus.from_texts(each) for each in given.values()]
    if any(column in corpus.metadata for corpus in corpora):
        raise InputError(f"The metadata has a column {column!r} already. Name another with column=.")
    if any(corpus.folder and corpus.origin.texts is not None for corpus in corpora):
        raise InputError(
            "A cached corpus lacks its whole texts. Read those that you join with sample= in place of cache=."
        )
    has_texts = all(corpus.origin.settings and corpus.origin.texts is not None for corpus in corpora)
    whole = _of_texts(corpora) if has_texts else _of_counts(corpora)
    names, sizes = list(map(str, given)), list(map(len, corpora))
    sources = pd.Categorical(np.repeat(names, sizes), names)
    ids = [each for corpus in corpora for each in corpus.ids]
    whole.ids = ids if len(set(ids)) == len(ids) else list(map("{}:{}".format, sources, ids))
    if any(corpus.labels is not None for corpus in corpora):
        labels = ([""] * len(each) if each.labels is None else each.labels.tolist() for each in corpora)
        whole.labels = as_labels(list(chain.from_iterable(labels)))
    metadata = pd.concat([corpus.metadata for corpus in corpora], ignore_index=True)
    whole.table = Metadata.of(metadata.assign(**{column: sources}), len(whole))
    vectors = [corpus.embeddings for corpus in corpora if corpus.embeddings is not None]
    if len(vectors) == len(corpora) and len({each.shape[1] for each in vectors}) == 1:
        whole.embeddings = np.concatenate(vectors)
    elif vectors:
        raise InputError("These corpora must all have embeddings of one size, or all have none.")
    return whole
