"""How often a topic's top words occur together."""

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics.core.matrices import row_blocks

_BLOCK = 2**22  # top words times documents


def _together(top_words: np.ndarray, counts: sp.csr_matrix, device: torch.device) -> np.ndarray:
    """The number of documents that hold each pair of a topic's top words, (K, n, n).

    Products of zeros and ones are exact, in TF32 too.
    """
    words, places = np.unique(top_words, return_inverse=True)
    rows = np.full(counts.shape[1], len(words))  # all other words share a last row
    rows[words] = np.arange(len(words))
    rows_of_words, places_in_topics = (torch.from_numpy(each).to(device) for each in (rows, places.ravel()))
    together = torch.zeros((*top_words.shape, top_words.shape[1]), dtype=torch.float64, device=device)
    for block in row_blocks(counts, max_rows=max(_BLOCK // top_words.size, 1)):
        columns, sizes = (
            torch.tensor(each, device=device) for each in (block.indices, np.diff(block.indptr))
        )
        occurs = torch.zeros((len(words) + 1, len(sizes)), device=device)
        occurs[rows_of_words[columns], torch.repeat_interleave(sizes, output_size=len(columns))] = 1
        by_topic = occurs.index_select(0, places_in_topics).view(*top_words.shape, -1)
        together += by_topic @ by_topic.mT
    return together.cpu().numpy()


def npmi(top_words: np.ndarray, counts: sp.csr_matrix, device: torch.device | None = None) -> np.ndarray:
    """Each topic's mean NPMI over pairs of its top words (K, n), by co-occurrence in documents.

    A pair that never occurs together scores -1, and one that is in every document 0.
    """
    n_topics, n_top = top_words.shape
    if n_top < 2:
        return np.zeros(n_topics)
    together = _together(top_words, counts, device or torch.device("cpu"))
    first, second = np.triu_indices(n_top, 1)
    shares = together / counts.shape[0]
    joint, apart = shares[:, first, second], shares[:, first, first] * shares[:, second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint / apart) / -np.log(joint)
    return np.asarray(np.where(joint == 0, -1, np.where(joint == 1, 0, scores)).mean(axis=1))


def absent(top_words: np.ndarray, counts: sp.csr_matrix) -> np.ndarray:
    """Which top words (K, n) no document holds. Each pair with one has the lowest NPMI."""
    occurs = np.zeros(counts.shape[1], bool)
    for block in row_blocks(counts):
        occurs[block.indices] = True
    return np.asarray(~occurs[top_words])
