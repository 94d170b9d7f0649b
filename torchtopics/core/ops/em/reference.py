"""EM as tensor ops. Sums over entries are segment sums, which repeat exactly on CUDA too."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.em import FLOOR, LARGEST_RATIO, DocumentPass


def sparse_product(indptr: Tensor, columns: Tensor, values: Tensor | None, dense: Tensor) -> Tensor:
    """A CSR matrix times a dense one. Without ``values``, all its entries are 1."""
    offsets = indptr[:-1].to(columns.dtype)
    return embedding_bag(columns, dense.contiguous(), offsets, mode="sum", per_sample_weights=values)


def transposed_product(batch: Entries, values: Tensor, doc_rows: Tensor) -> Tensor:
    """The batch's transpose, with these ``values`` in the order of ``by_word``, times a dense (D, W)."""
    if values.is_cpu:
        return sparse_product(batch.word_indptr, batch.docs_by_word, values, doc_rows)
    return batch.sum_chunks(sparse_product(batch.chunk_indptr, batch.docs_by_word, values, doc_rows))


def predict(batch: Entries, doc_topic: Tensor, word_topic: Tensor) -> Tensor:
    """(ΘΦ) at the batch's entries, (C, E)."""
    docs = batch.owners()
    out = doc_topic.new_empty(len(doc_topic), len(docs))
    step = max((2**19 if docs.is_cpu else 2**25) // word_topic[:, 0].numel(), 1)
    for rows, words, part in zip(docs.split(step), batch.words.split(step), out.split(step, 1), strict=True):
        part.copy_(doc_topic.index_select(1, rows).mul_(word_topic.index_select(1, words)).sum(-1))
    return out


def moved_on(doc_topic: Tensor, earlier: Tensor, momentum: float) -> Tensor:
    """Where the next step starts, from the last two steps' results."""
    ratio = (doc_topic / earlier.clamp(min=FLOOR)).clamp(1 / LARGEST_RATIO, LARGEST_RATIO)
    ahead = doc_topic * (1 + momentum * (ratio - 1))
    return ahead / ahead.sum(-1, keepdim=True)


def update_documents(
    batch: Entries,
    doc_topic: Tensor,
    word_topic: Tensor,
    offset: Tensor,
    priors: Tensor,
    n_topics: int,
    n_steps: int,
    out: DocumentPass,
    momentum: float = 0.0,
) -> None:
    """``n_steps`` EM steps on Θ (C, D, W) with Φ (C, V, W) fixed; ``offset`` is (V,)."""
    prior = priors[:, batch.prior_rows]
    real = torch.arange(priors.shape[2], device=priors.device) < n_topics
    earlier = doc_topic
    for step in range(n_steps):
        if momentum and step:
            doc_topic, earlier = moved_on(doc_topic, earlier, momentum), doc_topic
        probability = predict(batch, doc_topic, word_topic) + offset[batch.words]
        torch.div(batch.values, probability, out=out.ratio)
        chains = zip(out.ratio, word_topic, strict=True)
        back = torch.stack([sparse_product(batch.indptr, batch.words, *chain) for chain in chains])
        counts = doc_topic * back + prior
        doc_topic = (counts / counts.sum(-1, keepdim=True)).clamp_(min=FLOOR) * real
    out.doc_topic.copy_(doc_topic)
    terms = (probability.log() * batch.values).double().T
    out.log_likelihood.copy_(torch.segment_reduce(terms, "sum", offsets=batch.indptr, unsafe=True).T)


def accumulate_words(
    batch: Entries, ratio: Tensor, doc_topic: Tensor, word_topic: Tensor, out: Tensor, first: bool
) -> None:
    """Add the batch's expected counts to ``out`` (C, V, W), which the ``first`` batch clears."""
    if first:
        out.zero_()
    for chain, values in enumerate(ratio):
        back = transposed_product(batch, values[batch.by_word], doc_topic[chain])
        out[chain].addcmul_(back, word_topic[chain])


def normalize_topics(counts: Tensor) -> None:
    """Make each topic of ``counts`` (C, V, W) sum to 1, in place."""
    parts = counts.split(max(2**24 // counts[:, 0].numel(), 1), dim=1)
    total = torch.stack([part.sum(1, keepdim=True, dtype=torch.float64) for part in parts]).sum(0)
    counts.mul_(torch.where(total > 0, 1 / total, 0).float()).clamp_(min=FLOOR)
