"""One token's conditional distribution, for reading and for the tests.

``docs``, ``words`` and ``z`` hold each token's document, word and topic, and α is its document's prior.
"""

import torch
from torch import Tensor


def _counts_without(token: int, among: Tensor, z: Tensor, n_topics: int) -> Tensor:
    others = torch.arange(len(z)) != token
    return torch.bincount(z[among & others], minlength=n_topics).double()


def collapsed_conditional(
    token: int, docs: Tensor, words: Tensor, z: Tensor, alpha: Tensor, beta: float, n_words: int
) -> Tensor:
    """Equation 5 of Lu, Mei and Zhai (2011), with Vβ for their Nβ. No count includes token i.

    P(z_i = k) ∝ (n_kw + β) / (n_k + Vβ) · (n_dk + α_k) / (n_d + Σα)
    """
    n_topics = len(alpha)
    of_word = _counts_without(token, words == words[token], z, n_topics)
    of_corpus = _counts_without(token, torch.ones(len(z), dtype=torch.bool), z, n_topics)
    of_document = _counts_without(token, docs == docs[token], z, n_topics)
    word_part = (of_word + beta) / (of_corpus + n_words * beta)
    document_part = (of_document + alpha) / (of_document.sum() + alpha.sum())
    weights = word_part * document_part
    return weights / weights.sum()


def partial_conditional(
    token: int, docs: Tensor, words: Tensor, z: Tensor, alpha: Tensor, phi: Tensor
) -> Tensor:
    """The same with a draw of φ (K, V) in place of the first factor (Magnusson et al., 2018).

    P(z_i = k) ∝ φ_kw (n_dk + α_k)
    """
    of_document = _counts_without(token, docs == docs[token], z, len(alpha))
    weights = phi[:, words[token]] * (of_document + alpha)
    return weights / weights.sum()
