"""Many cores have work, and change no result."""

from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse as sp

from torchtopics import LDA
from torchtopics.core.ops.cpu.workers import Workers

N_THREADS = 16


@pytest.fixture(scope="module")
def counts():
    """A corpus with the vocabulary of 20 Newsgroups and a fifth of its documents, but few tokens."""
    rng = np.random.default_rng(0)
    docs, words = np.repeat(np.arange(4100), 8), rng.integers(28_000, size=4100 * 8)
    return sp.csr_matrix((np.ones(len(docs)), (docs, words)))


@pytest.mark.parametrize(
    "model",
    [
        LDA(20, n_starts=16, max_iter=4),
        LDA(100, n_starts=2, max_iter=4),
        LDA(100, method="cvb0", max_iter=12),
    ],
    ids=repr,
)
def test_every_costly_kernel_has_work_for_sixteen_threads(model, counts, monkeypatch):
    most_items, run = defaultdict(int), Workers.run

    def counted(workers, kernel, n_items, *arguments, **options):
        name = kernel.py_func.__name__
        most_items[name] = max(most_items[name], n_items)  # a kernel may also serve some small table
        run(workers, kernel, n_items, *arguments, **options)

    model.set_params(random_state=0, device="cpu")
    expected = model.set_params(n_jobs=2).fit(counts).doc_topic_counts_
    monkeypatch.setattr(Workers, "run", counted)
    assert np.array_equal(model.set_params(n_jobs=N_THREADS).fit(counts).doc_topic_counts_, expected)
    assert len(most_items) > 4 and {name: n for name, n in most_items.items() if n < N_THREADS} == {}
