"""From the blocks of a source to the columns of its corpus."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torchtopics.corpus import Corpus
from torchtopics.corpus.metadata.arrow import as_vectors, of_one_type
from torchtopics.corpus.metadata.cells import composed
from torchtopics.corpus.metadata.frames import Metadata
from torchtopics.corpus.metadata.kinds import Hints
from torchtopics.corpus.strings import Strings, row_numbers
from torchtopics.io.records import Block


def _labels(blocks: Sequence[Block]) -> np.ndarray | None:
    parts = [pa.nulls(len(block.texts)) if block.labels is None else block.labels for block in blocks]
    if all(block.labels is None for block in blocks):
        return None
    labels = of_one_type(parts).fill_null("")
    names = labels.unique()
    return (
        np.array(list(map(composed, names.to_pylist())))[pc.index_in(labels, names).to_numpy()]
        if any(names.to_pylist())
        else None
    )


def described(corpus: Corpus, blocks: Sequence[Block], hints: Hints) -> Corpus:
    """With the ids, labels, metadata and any embeddings of the blocks that it was counted from."""
    assert corpus.origin.settings
    if any(block.ids is not None for block in blocks):
        firsts = accumulate((len(block.texts) for block in blocks), initial=0)
        corpus.given_ids = Strings(
            row_numbers(first, len(block.texts)) if block.ids is None else block.ids
            for first, block in zip(firsts, blocks, strict=False)
        )
    corpus.labels = _labels(blocks)
    cells = {
        name: of_one_type([block.cells.get(name, pa.nulls(len(block.texts))) for block in blocks])
        for name in dict.fromkeys(chain.from_iterable(block.cells for block in blocks))
    }
    vectors = {name: found for name, column in cells.items() if (found := as_vectors(column)) is not None}
    cells = {name: column for name, column in cells.items() if name not in vectors}
    corpus.take_embeddings(vectors)
    corpus.table = Metadata.of_file(
        cells, len(corpus), replace(hints, language=corpus.origin.settings.language)
    )
    return corpus
