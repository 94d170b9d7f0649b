"""A sweep on the GPU: which kernel takes which documents. Each moves the counts of the tokens that move."""

from collections.abc import Iterable

from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count.triton_documents import count_long
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.dirichlet.reference import draw_proportions
from torchtopics.core.ops.dirichlet.triton_kernel import log_gamma
from torchtopics.core.ops.resample.triton_dense import resample_dense
from torchtopics.core.ops.resample.triton_prior import prior_table
from torchtopics.core.ops.resample.triton_sparse import resample_sparse

MOST_TABULATED = 2**27  # elements, if there are several priors; a table is as large as Φ for each


def sweep(
    turns: Iterable[tuple[Tokens, Tensor]], topics: Topics, priors: Tensor, keys: Tensor, word_topic: Tensor
) -> None:
    _, n_priors, width = priors.shape
    is_tabulated = n_priors == 1 or n_priors * topics.weights.numel() <= MOST_TABULATED
    table = prior_table(topics, priors) if is_tabulated else None
    for batch, z in turns:
        if len(batch.short) and table:
            resample_sparse(batch, z, table, keys, word_topic)
        elif len(batch.short):
            resample_dense(batch, z, topics, priors, keys, word_topic, long=False)
        if len(batch.long):
            counts, docs = count_long(batch, z, width), batch.long + batch.first_doc
            theta = draw_proportions(counts, batch.long_priors(priors), docs, keys, log_gamma)
            resample_dense(batch, z, topics, theta, keys, word_topic, long=True)
