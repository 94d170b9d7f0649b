"""The two functions by which every library's result is judged."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln

from bench.jobs import matrix

FOLD_IN_STEPS = 50
ALPHA, BETA = 0.1, 0.01


def split(name):
    """The training documents and, for "newsgroups/90", every tenth document held out."""
    counts = matrix(name.partition("/")[0])
    held_out = (np.arange(counts.shape[0]) % 10 == 9) & name.endswith("/90")
    if not held_out.any():
        return counts, None
    used = np.unique(counts[~held_out].indices)  # the peers know only the words that they have seen
    return counts[~held_out][:, used], counts[held_out][:, used]


def log_joint(doc_topic, topic_word):
    """log p(w, z) / N from the two count matrices."""
    total = 0.0
    for counts, prior in (sp.csr_matrix(doc_topic), ALPHA), (sp.csr_matrix(topic_word), BETA):
        mass = prior * counts.shape[1]
        total += (gammaln(counts.data + prior) - gammaln(prior)).sum()
        total -= (gammaln(np.asarray(counts.sum(axis=1), float) + mass) - gammaln(mass)).sum()
    return float(total / counts.sum())


def perplexity(topic_word, held_out, alpha=ALPHA, beta=BETA):
    """By document completion, with one fold-in for all libraries; ``topic_word`` holds counts."""
    if held_out is None:
        return None
    import torch

    from torchtopics.fitted.completion import completion_perplexity
    from torchtopics.functional import Counts, fold_in

    topics = np.asarray(topic_word, np.float32) + np.float32(beta)
    topics /= topics.sum(axis=1, keepdims=True)
    fixed = torch.from_numpy(topics)
    return completion_perplexity(
        held_out, topics, lambda seen: fold_in(Counts.of(seen), fixed, alpha, FOLD_IN_STEPS).numpy()
    )


def found_again(first, second):
    """Whether each topic's one-to-one match has seven of its ten top words."""
    from torchtopics.fitted.words import top_columns

    are_directions = first.min() < 0 or first.sum(axis=1).max() > 1.01
    similarity = first @ second.T if are_directions else np.sqrt(first) @ np.sqrt(second).T
    tops, others, found = top_columns(first, 10), top_columns(second, 10), np.zeros(len(first), bool)
    for topic, partner in zip(*linear_sum_assignment(similarity, maximize=True), strict=True):
        found[topic] = len(set(tops[topic]) & set(others[partner])) >= 7
    return found


def meet(fits, least_log_joint, most_perplexity):
    """Whether each of the two targets is met by one of the fits."""
    return any(fit["log_joint"] >= least_log_joint for fit in fits) and any(
        fit["perplexity"] <= most_perplexity for fit in fits
    )
