"""One small problem, and each function as a map from (counts, topics, by_document) to a tensor."""

import torch

from torchtopics import functional as F

N_DOCS, N_TOPICS, N_WORDS = 5, 3, 7


def problem(dtype=torch.float32, device="cpu", n_docs=N_DOCS, seed=0):
    """Counts with an empty document, topics and proportions."""
    rng = torch.Generator().manual_seed(seed)
    counts = torch.poisson(torch.full((n_docs, N_WORDS), 0.9), rng) * (torch.arange(n_docs) != 1)[:, None]
    topics, theta = (
        torch.randn(shape, generator=rng).softmax(1) for shape in [(N_TOPICS, N_WORDS), (n_docs, N_TOPICS)]
    )
    return tuple(each.to(device, dtype) for each in (counts, topics, theta))


def _cvb0(counts, topics, theta):
    state = F.cvb0_pass(counts, F.cvb0_start(counts, topics), theta[0], 0.1)
    return F.cvb0_pass(counts, state, theta[0], 0.1, relaxation=0.5).doc_topic_counts


def gibbs(counts, topics, theta):
    sample = F.gibbs_start(counts, topics, seed=1)
    return F.gibbs_sweep(counts, sample, theta[0], 0.1).doc_topic_counts


DIFFERENTIABLE = {
    "fold_in": lambda counts, topics, theta: F.fold_in(counts, topics, theta[0]),
    "own priors": lambda counts, topics, theta: F.fold_in(counts, topics, theta, 3, offset=topics[0]),
    "log_likelihood": lambda counts, topics, theta: F.log_likelihood(counts, theta, topics),
    "em_step": lambda counts, topics, theta: torch.matmul(*F.em_step(counts, theta, topics, 0.1, 0.2)),
    "sam_bound": lambda counts, topics, theta: F.sam_bound(counts, theta, topics, theta[0], kappa=9.0),
    "cvb0": _cvb0,
}
ALL = DIFFERENTIABLE | {
    "gibbs": gibbs,
    "sam_fold_in": lambda counts, topics, theta: F.sam_fold_in(counts, topics, 1 + theta[0], kappa=9.0),
}
