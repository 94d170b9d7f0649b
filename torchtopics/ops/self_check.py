"""Compare a back end with the tensor ops on a tiny problem, before ``auto`` relies on it."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.ops.backends import Ops, tensor_ops
from torchtopics.ops.batch import Entries
from torchtopics.ops.cvb0 import Documents, Frozen
from torchtopics.ops.dirichlet import Topics
from torchtopics.ops.em import DocumentPass
from torchtopics.ops.random.reference import make_keys

_N_CHAINS, _N_WORDS = 2, 12
_N_COPIES, _SHARES_WITHIN = 1024, 0.1  # of a document; four and a half standard errors of a difference


def _exercise(ops: Ops, n_topics: int, n_rounds: int) -> dict[str, Tensor]:
    """Each operation's output, from inputs that do not depend on the back end."""
    rng = np.random.default_rng(0)
    matrix = sp.csr_matrix(rng.poisson(np.array([0, 0.3, 0.5, 0.6, 0.7, 2])[:, None], (6, _N_WORDS)))

    def on_device(values: Tensor) -> Tensor:
        return values.to(ops.device)

    def positive(*shape: int) -> Tensor:
        return ops.pad(torch.from_numpy(rng.uniform(0.01, 1, (*shape, n_topics))))

    rows = torch.arange(6, dtype=torch.int32) % 2
    tokens = replace(replace(ops, longest_short=12).tokens(matrix, 3), prior_rows=rows).map(on_device)
    start = on_device(
        torch.from_numpy(rng.integers(n_topics, size=(_N_CHAINS, matrix.sum()), dtype=np.int16))
    )
    beta, priors = positive(_N_CHAINS), positive(_N_CHAINS, 2)
    counts = ops.zeros((_N_CHAINS, _N_WORDS, ops.width(n_topics)), torch.int32)
    topics = ops.empty_topics(_N_CHAINS, _N_WORDS, n_topics)
    ops.count_words(tokens, start, counts, True)
    for keys in on_device(make_keys(0, _N_CHAINS, n_rounds)):
        ops.draw_topics(counts, beta, keys, topics)

    entries = replace(Entries.from_matrix(matrix), prior_rows=rows).map(on_device)
    theta, phi = positive(_N_CHAINS, 6), positive(_N_CHAINS, _N_WORDS)
    ratio, expected = ops.zeros((_N_CHAINS, matrix.nnz)), torch.empty_like(phi)
    out = DocumentPass(torch.empty_like(theta), ratio, ops.zeros((_N_CHAINS, 6), torch.float64))
    ops.update_documents(entries, theta, phi, ops.zeros((_N_WORDS,)), priors, n_topics, 2, out)
    ops.accumulate_words(entries, ratio, theta, phi, expected, True)

    remembered = start[:, : matrix.nnz].contiguous()
    docs = Documents(positive(_N_CHAINS, 6), remembered, ops.zeros(remembered.shape) + 0.3)
    frozen, new_counts = (
        Frozen(phi, ops.zeros((_N_CHAINS,)) + 0.1, positive(_N_CHAINS)),
        torch.empty_like(phi),
    )
    objective = ops.cvb0_pass(entries, docs, frozen, priors, 0.5, new_counts, True)
    relaxed = new_counts.clone()
    sizes, (word_terms, _) = ops.relax_words(relaxed, frozen, 0.5), ops.word_terms(counts * 100, frozen.beta)
    return {
        "over-relaxed counts": relaxed[..., :n_topics],
        "topics' sizes": sizes[..., :n_topics],
        "words' terms": word_terms,
        "CVB0 counts by document": docs.counts[..., :n_topics],
        "CVB0 counts by word": new_counts[..., :n_topics],
        "CVB0 shares": docs.share,
        "CVB0 objective": objective,
        "word counts": counts[..., :n_topics],
        "draw of the topics": (topics.weights * topics.scale[:, None])[..., :n_topics],
        "documents' terms": ops.document_terms(tokens, start, priors)[..., :n_topics],
        "pass over documents": out.doc_topic[..., :n_topics],
        "likelihood": out.log_likelihood,
        "pass over words": expected[..., :n_topics],
    }


def _resampled_shares(ops: Ops, n_topics: int, used: np.ndarray, n_priors: int, n_rounds: int) -> np.ndarray:
    """How often each token of a short and of a long document takes each of the topics ``used``.

    Back ends invert a distribution in different orders, so their single draws cannot be compared.
    """
    rng = np.random.default_rng(0)

    def positive(*shape: int) -> Tensor:
        values = np.zeros((1, *shape, n_topics))
        values[..., used] = rng.uniform(0.1, 1, (*shape, len(used))) ** 3
        return ops.pad(torch.from_numpy(values))

    batch = replace(ops, longest_short=3).tokens(sp.csr_matrix(np.tile([[2, 1], [1, 3]], (_N_COPIES, 1))))
    rows = torch.full_like(batch.prior_rows, n_priors - 1)
    batch = replace(batch, prior_rows=rows).to(ops.device)
    start = torch.from_numpy(np.tile(rng.choice(used, 7), (1, _N_COPIES))).to(ops.device, torch.int16)
    topics, priors, z = Topics(positive(2), positive()), positive(n_priors), start.clone()
    kept, recounted = (ops.zeros(topics.weights.shape, torch.int32) for _ in range(2))
    for keys in make_keys(0, 1, n_rounds).to(ops.device):
        ops.count_words(batch, z.copy_(start), kept, True)
        ops.sweep([(batch, z)], topics, priors, keys, kept)
    ops.count_words(batch, z, recounted, True)
    if not kept.equal(recounted):
        raise RuntimeError("the counts did not follow the resampled tokens")
    return np.asarray((z.cpu().numpy().reshape(_N_COPIES, -1, 1) == used).mean(axis=0))


def check_against_reference(ops: Ops, n_topics: int) -> None:
    """Raise RuntimeError if ``ops`` disagrees with the tensor ops on the CPU."""
    n_rounds = 3 if ops.name == "torch" else 1  # a CUDA graph is recorded, then replayed
    reference = tensor_ops(torch.device("cpu"))
    expected = _exercise(reference, n_topics, n_rounds)
    for name, values in _exercise(ops, n_topics, n_rounds).items():
        agree = torch.isclose(values.cpu().double(), expected[name].double(), rtol=2e-3, atol=1e-9)
        # Rounding can tip a random choice that is on the edge.
        if agree.double().mean() < (0.95 if name.startswith("draw") else 1):
            raise RuntimeError(f"the {name} did not match the tensor-op reference")
    used = np.random.default_rng(0).permutation(n_topics)[:4]
    for n_priors in 1, 2:  # a back end may have a path for each
        found = _resampled_shares(ops, n_topics, used, n_priors, n_rounds)
        wanted = _resampled_shares(reference, len(used), np.arange(len(used)), n_priors, n_rounds)
        if np.abs(found - wanted).max() > _SHARES_WITHIN:
            raise RuntimeError("the resampled tokens did not match the tensor-op reference")
