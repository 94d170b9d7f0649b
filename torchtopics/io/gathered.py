"""From the blocks of a source to the columns of its corpus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.arrow import as_vectors
from torchtopics.corpus.metadata.cells import composed
from torchtopics.corpus.metadata.frames import Metadata
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings
from torchtopics.io.records import Block, whole_cells, whole_column, with_ids


def _labels(blocks: Sequence[Block]) -> np.ndarray | None:
    if all(block.labels is None for block in blocks):
        return None
    labels = whole_column(blocks, (block.labels for block in blocks)).fill_null("")
    names = labels.unique()
    return (
        np.array(list(map(composed, names.to_pylist())))[pc.index_in(labels, names).to_numpy()]
        if any(names.to_pylist())
        else None
    )


def described(corpus: Corpus, blocks: Sequence[Block], hints: Hints) -> Corpus:
    """With the ids, labels, metadata and any embeddings of the blocks that it was counted from."""
    if any(block.ids is not None for block in blocks):
        corpus.given_ids = Strings(block.ids for block in with_ids(blocks))
    corpus.labels = _labels(blocks)
    cells = whole_cells(blocks)
    vectors = {name: found for name, column in cells.items() if (found := as_vectors(column)) is not None}
    cells = {name: column for name, column in cells.items() if name not in vectors}
    corpus.take_embeddings(vectors)
    language = corpus.origin.settings.language if corpus.origin.settings else None
    corpus.table = Metadata.of_file(cells, len(corpus), replace(hints, language=language))
    return corpus
