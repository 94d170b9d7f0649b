"""The batches' layouts, as the host and as a GPU make them, against plain loops."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests import pretend_gpu
from tests.support import CUDA, INTERPRETED
from torchtopics.core.counts import Counts
from torchtopics.core.ops.batch import CHUNK, PIECE, Entries, Tokens

PLACES = ["cpu", pytest.param("pretend", marks=INTERPRETED), pytest.param("cuda", marks=CUDA)]


@pytest.fixture(params=PLACES)
def device(request, monkeypatch):
    if request.param != "pretend":
        yield torch.device(request.param)
        return
    with pretend_gpu.install(monkeypatch):
        yield pretend_gpu.GPU


def random_counts(seed):
    """Some documents and words are empty, and the last word is in more documents than a chunk holds."""
    rng, n_docs = np.random.default_rng(seed), 2 * CHUNK
    counts = rng.poisson(rng.choice([0, 0.3, 2], (n_docs, 1)) * np.array([0, 0.01, 1, 0, 1, 20]))
    return sp.csr_matrix(counts)


@pytest.mark.parametrize("seed", range(3))
def test_entries_are_grouped_by_word_in_the_order_of_the_documents(device, seed):
    counts = random_counts(seed)
    batch = {
        name: each.tolist() for name, each in Entries.from_matrix(counts, device=device).tensors().items()
    }
    owners, chunks = counts.tocoo().row, []
    for word in range(counts.shape[1]):
        own, places = slice(*batch["word_indptr"][word : word + 2]), np.flatnonzero(counts.indices == word)
        assert batch["by_word"][own] == places.tolist()
        assert batch["docs_by_word"][own] == owners[places].tolist()
        assert batch["word_chunks"][word] == len(chunks)
        chunks += [(first, word) for first in range(own.start, own.stop, CHUNK)]
    assert batch["chunk_indptr"] == [*(first for first, _ in chunks), counts.nnz]
    assert batch["chunk_words"] == [word for _, word in chunks] and batch["chunk_words"].count(5) == 2


@pytest.mark.parametrize("seed", range(3))
def test_tokens_are_spelled_out_and_the_long_documents_set_apart(device, seed):
    counts, longest = random_counts(seed), 40
    batch = Tokens.from_counts(Counts.of(counts), counts.shape[1], 0, longest, "torch", device)
    texts = [[word for word, n in enumerate(row) for _ in range(n)] for row in counts.toarray()]
    owners = [doc for doc, text in enumerate(texts) for _ in text]
    long = [doc for doc, text in enumerate(texts) if len(text) > longest]
    short = [doc for doc, text in enumerate(texts) if 0 < len(text) <= longest]
    assert batch.words.tolist() == [word for text in texts for word in text]
    assert batch.owners().tolist() == owners and batch.long.tolist() == long
    assert batch.short.tolist() == sorted(short, key=lambda doc: -len(texts[doc]))
    long_tokens, long_rows = batch.long_tokens()
    assert long_tokens.tolist() == [token for token, doc in enumerate(owners) if doc in long]
    assert long_rows.tolist() == [long.index(doc) for doc in owners if doc in long]
    whole = [[doc, owners.index(doc), len(texts[doc]), doc] for doc in batch.short.tolist()]
    assert batch.short_spans.tolist() == whole and batch.long_spans[:, 2].max() <= PIECE
