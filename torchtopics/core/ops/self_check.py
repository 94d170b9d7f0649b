"""Compare a back end with the tensor ops on tiny problems, before ``auto`` relies on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.ops.backends import Ops, tensor_ops
from torchtopics.core.ops.batch import LONG_ENTRIES, Entries
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.em import DocumentPass
from torchtopics.core.ops.random.reference import make_keys

Outputs = dict[str, Tensor]  # by what they are called in a message

_N_CHAINS, _N_PRIORS, _N_WORDS = 2, 2, 12
_N_COPIES = 1024  # of each document that is resampled
_SHARES_WITHIN = 0.1  # four and a half standard errors of a difference
_N_USED = 4  # topics that those documents can take


class _Problem:
    """Inputs that do not depend on the back end: six documents, of which one is empty and one is long."""

    def __init__(self, ops: Ops, n_topics: int) -> None:
        self.ops, self.n_topics, self._rng = ops, n_topics, np.random.default_rng(0)
        rates = np.array([0, 0.3, 0.5, 0.6, 0.7, 2])
        self.counts = sp.csr_matrix(self._rng.poisson(rates[:, None], (len(rates), _N_WORDS)))
        self.prior_rows = torch.arange(len(rates), dtype=torch.int32) % _N_PRIORS

    def positive(self, *shape: int) -> Tensor:
        values = self._rng.uniform(0.01, 1, (_N_CHAINS, *shape, self.n_topics))
        return self.ops.pad(torch.from_numpy(values))

    def assignments(self, n: int) -> Tensor:
        z = self._rng.integers(self.n_topics, size=(_N_CHAINS, n), dtype=np.int16)
        return torch.from_numpy(z).to(self.ops.device)

    def entries(self) -> Entries:
        """The last document repeats its words, until it is long."""
        words = np.append(self.counts.indices, np.arange(LONG_ENTRIES) % _N_WORDS)
        values, indptr = np.append(self.counts.data, np.ones(LONG_ENTRIES)), self.counts.indptr.copy()
        indptr[-1] = len(words)
        batch = Entries.from_matrix(sp.csr_matrix((values, words, indptr), self.counts.shape))
        return replace(batch, prior_rows=self.prior_rows).to(self.ops.device)


def _counting(problem: _Problem, n_rounds: int) -> Outputs:
    ops, z = problem.ops, problem.assignments(problem.counts.sum())
    batch = replace(ops, longest_short=_N_WORDS).tokens(problem.counts, 3)
    batch = replace(batch, prior_rows=problem.prior_rows).to(ops.device)
    topics, beta = ops.empty_topics(_N_CHAINS, _N_WORDS, problem.n_topics), problem.positive()
    counts, sums = ops.zeros(topics.weights.shape, torch.int32), problem.positive(batch.n_docs)
    ops.count_words(batch, z, counts, True)
    ops.add_documents(batch, z, sums)
    for keys in make_keys(0, _N_CHAINS, n_rounds).to(ops.device):
        ops.draw_topics(counts, beta, keys, topics)
    return {
        "word counts": counts,
        "documents' counts": sums,
        "draw of the topics": topics.weights * topics.scale[:, None],
        "documents' terms": ops.document_terms(batch, z, problem.positive(_N_PRIORS)),
        "words' terms": ops.word_terms(counts * 100, beta[:, 0])[0][:, None],
    }


def _em(problem: _Problem) -> Outputs:
    ops, batch = problem.ops, problem.entries()
    theta, phi, priors = (
        problem.positive(batch.n_docs),
        problem.positive(_N_WORDS),
        problem.positive(_N_PRIORS),
    )
    ratio, expected = ops.zeros((_N_CHAINS, len(batch.words))), torch.empty_like(phi)
    out = DocumentPass(torch.empty_like(theta), ratio, ops.zeros(theta.shape[:2], torch.float64))
    ops.update_documents(batch, theta, phi, ops.zeros((_N_WORDS,)), priors, problem.n_topics, 3, out, 0.5)
    ops.accumulate_words(batch, ratio, theta, phi, expected, True)
    return {
        "pass over documents": out.doc_topic,
        "likelihood": out.log_likelihood[..., None],
        "pass over words": expected,
    }


def _cvb0(problem: _Problem) -> Outputs:
    ops, batch = problem.ops, problem.entries()
    remembered = problem.assignments(len(batch.words))
    docs = DocumentCounts(problem.positive(batch.n_docs), remembered, ops.zeros(remembered.shape) + 0.3)
    frozen = Frozen(problem.positive(_N_WORDS), ops.zeros((_N_CHAINS,)) + 0.1, problem.positive())
    counts = torch.empty_like(frozen.counts)
    objective = ops.cvb0_pass(batch, docs, frozen, problem.positive(_N_PRIORS), 0.5, counts, True)
    relaxed = counts.clone()
    return {
        "CVB0 counts by document": docs.counts,
        "CVB0 counts by word": counts,
        "CVB0 shares": docs.share[..., None],
        "CVB0 objective": objective[:, None],
        "topics' sizes": ops.relax_words(relaxed, frozen, 0.5),
        "over-relaxed counts": relaxed,
    }


def _sweep(ops: Ops, n_topics: int, used: np.ndarray, n_rounds: int) -> tuple[Tensor, Tensor]:
    """How often each token of a short and of a long document takes each of the topics ``used``.

    Back ends invert a distribution in different orders, so their single draws cannot be compared.
    The second result is by how much the sweep's counts are off.
    """
    rng = np.random.default_rng(0)

    def positive(*shape: int) -> Tensor:
        values = np.zeros((1, *shape, n_topics))
        values[..., used] = rng.uniform(0.1, 1, (*shape, len(used))) ** 3
        return ops.pad(torch.from_numpy(values))

    batch = replace(ops, longest_short=3).tokens(sp.csr_matrix(np.tile([[2, 1], [1, 3]], (_N_COPIES, 1))))
    batch = replace(batch, prior_rows=torch.ones_like(batch.prior_rows))
    start = torch.from_numpy(np.tile(rng.choice(used, 7), (1, _N_COPIES))).to(ops.device, torch.int16)
    topics, priors, z = Topics(positive(2), positive()), positive(_N_PRIORS), start.clone()
    kept, recounted = (ops.zeros(topics.weights.shape, torch.int32) for _ in range(2))
    for keys in make_keys(0, 1, n_rounds).to(ops.device):
        ops.count_words(batch, z.copy_(start), kept, True)
        ops.sweep([(batch, z)], topics, priors, keys, kept)
    ops.count_words(batch, z, recounted, True)
    shares = (z.cpu().view(_N_COPIES, -1, 1) == torch.from_numpy(used)).double().mean(0)
    return shares, kept - recounted


def exercise(ops: Ops, n_topics: int, member_sizes: Sequence[int] = (), n_rounds: int = 1) -> Outputs:
    """Each operation's output, without padding topics. A vote's members only make CVB0's passes."""
    used = np.random.default_rng(0).permutation(n_topics)[:_N_USED]
    outputs: Outputs = {}
    if ops.name == "torch" and ops.device.type == "cpu":  # the unused topics would only slow the reference
        shares, errors = _sweep(ops, len(used), np.arange(len(used)), n_rounds)
    else:
        shares, errors = _sweep(ops, n_topics, used, n_rounds)
    for size in n_topics, *member_sizes:
        found = _cvb0(_Problem(ops, size))
        if size == n_topics:
            found |= _em(_Problem(ops, size)) | _counting(_Problem(ops, size), n_rounds)
        outputs |= {f"{name} for {size} topics": values[..., :size] for name, values in found.items()}
    return outputs | {"resampled tokens": shares, "counts after a sweep": errors.cpu().abs().max()}


def check_against_reference(ops: Ops, n_topics: int, member_sizes: Sequence[int] = ()) -> None:
    """Raise RuntimeError if ``ops`` disagrees with the tensor ops on the CPU."""
    n_rounds = 3 if ops.name == "torch" else 1  # a CUDA graph is recorded, then replayed
    expected = exercise(tensor_ops(torch.device("cpu")), n_topics, member_sizes, n_rounds)
    for name, values in exercise(ops, n_topics, member_sizes, n_rounds).items():
        within = _SHARES_WITHIN if name == "resampled tokens" else 1e-9
        agree = torch.isclose(values.cpu().double(), expected[name].double(), rtol=2e-3, atol=within)
        # Rounding can tip a random choice that is on the edge.
        if agree.double().mean() < (0.95 if name.startswith("draw") else 1):
            raise RuntimeError(f"the {name} did not match the tensor-op reference")
