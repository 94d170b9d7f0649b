"""CVB0 as published (Asuncion, Welling, Smyth and Teh, 2009), for reading and for the tests."""

from torch import Tensor


def sequential_pass(
    docs: Tensor, words: Tensor, counts: Tensor, gamma: Tensor, alpha: Tensor, beta: float, n_words: int
) -> None:
    """Update ``gamma`` (E, K) one entry after another; each has a document, a word and a count.

    γ_k ∝ (n_wk - γ'_k + β) (n_dk - γ'_k + α_k) / (n_k - γ'_k + Vβ)
    """
    for entry in range(len(gamma)):
        expected, own = counts[:, None] * gamma, gamma[entry]
        of_word = expected[words == words[entry]].sum(dim=0) - own
        of_document = expected[docs == docs[entry]].sum(dim=0) - own
        of_corpus = expected.sum(dim=0) - own
        weights = (of_word + beta) * (of_document + alpha) / (of_corpus + n_words * beta)
        gamma[entry] = weights / weights.sum()
