"""Each back end as one table of operations. Numba and Triton are imported only when used."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.core.ops import sam
from torchtopics.core.ops.batch import LONGEST_SHORT, Entries, Tokens
from torchtopics.core.ops.count import reference as count
from torchtopics.core.ops.cvb0 import DocumentCounts, Frozen
from torchtopics.core.ops.cvb0 import reference as cvb0
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.dirichlet import reference as dirichlet
from torchtopics.core.ops.em import reference as em
from torchtopics.core.ops.graphs import Graphs, Replay, run_directly
from torchtopics.core.ops.members import Members
from torchtopics.core.ops.members import reference as members
from torchtopics.core.ops.resample import reference as resample
from torchtopics.core.ops.resample.stepwise import StepwiseSweep

SPARE_BYTES = 2**27  # on a CPU, for each thread

Sweep = Callable[[Iterable[tuple[Tokens, Tensor]], Topics, Tensor, Tensor, Tensor], None]


@dataclass(frozen=True)
class Ops:
    name: str
    device: torch.device
    zeros: Callable[..., Tensor]
    lanes: int = 1  # the topic axis is padded to a multiple of this
    longest_short: int = 512  # longer documents have θ drawn, or they would hold up the rest
    longest_share: float = 0.0  # of a large corpus's tokens, that a document may have without doing so
    spare_bytes: int = SPARE_BYTES  # of the device's memory, for a batch of a vote's members
    copy: Callable[[Tensor, Tensor], object] = Tensor.copy_
    add: Callable[[Tensor, Tensor], object] = Tensor.add_
    between_kernels: Callable[[int], AbstractContextManager[object]] = nullcontext  # for this many elements
    forget: Callable[[], None] = lambda: None  # free the memory that is kept from one call to the next
    replay: Replay = run_directly  # for a step that is many small launches
    draw_topics: Callable[[Tensor, Tensor, Tensor, Topics], None] = dirichlet.draw_topics
    sweep: Sweep = StepwiseSweep()  # noqa: RUF009 - it is frozen
    resample_collapsed: Callable[[Tokens, Tensor, Tensor, Tensor, int, Tensor, Tensor], None] | None = None
    count_words: Callable[[Tokens, Tensor, Tensor, bool], None] = count.count_words
    count_documents: Callable[[Tokens, Tensor, int], Tensor] = count.count_documents
    add_documents: Callable[[Tokens, Tensor, Tensor], None] = count.add_documents
    document_terms: Callable[[Tokens, Tensor, Tensor], Tensor] = count.document_terms
    word_terms: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = count.word_terms
    update_documents: Callable[..., None] = em.update_documents
    accumulate_words: Callable[[Entries, Tensor, Tensor, Tensor, Tensor, bool], None] = em.accumulate_words
    normalize_topics: Callable[[Tensor], None] = em.normalize_topics
    relax_words: Callable[[Tensor, Frozen, float], Tensor] = cvb0.relax_words
    cvb0_pass: Callable[[Entries, DocumentCounts, Frozen, Tensor, float, Tensor, bool], Tensor] = (
        cvb0.cvb0_pass
    )
    drawn_from_prior: Callable[[Tensor, Tensor, Tensor], Tensor] = cvb0.drawn_from_prior
    member_passes: Callable[[Entries, Members, int, bool], None] = members.member_passes
    overlaps: Callable[[Tensor], Tensor] = members.overlaps
    merge_topics: Callable[[Tensor, Tensor, Tensor], Tensor] = members.merge_topics
    improve_sam_documents: Callable[[sam.Posteriors, Tensor, Tensor, sam.Hyper, int], None] | None = None

    def width(self, n_topics: int) -> int:
        return -(-n_topics // self.lanes) * self.lanes

    def pad(self, values: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """A copy on the device, with the last axis, the topics, padded with zeros."""
        out = self.zeros((*values.shape[:-1], self.width(values.shape[-1])), dtype)
        out[..., : values.shape[-1]] = values
        return out

    def empty_topics(self, n_chains: int, n_words: int, n_topics: int) -> Topics:
        width = self.width(n_topics)
        return Topics(self.zeros((n_chains, n_words, width)), self.zeros((n_chains, width)))

    def tokens(self, matrix: sp.csr_matrix, first_doc: int = 0, corpus_tokens: int = 0) -> Tokens:
        return self.tokens_of(Counts.of(matrix), matrix.shape[1], first_doc, corpus_tokens)

    def tokens_of(self, counts: Counts, n_words: int, first_doc: int = 0, corpus_tokens: int = 0) -> Tokens:
        """The counts on the device, in the layout that this back end samples a corpus of that size in."""
        longest = min(max(self.longest_short, int(self.longest_share * corpus_tokens)), LONGEST_SHORT)
        return Tokens.from_counts(counts, n_words, first_doc, longest, self.name, self.device)

    def entries(self, matrix: sp.csr_matrix, first_doc: int = 0, index_words: bool = True) -> Entries:
        return Entries.from_matrix(matrix, first_doc, index_words, self.device)


def tensor_ops(device: torch.device, graphs: bool = False) -> Ops:
    def zeros(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=device)

    ops = Ops("torch", device, zeros)
    if not graphs:
        return ops
    replay = Graphs()
    return replace(
        ops,
        forget=replay.forget,
        draw_topics=partial(replay, dirichlet.draw_topics, copied=(1, 2)),
        sweep=StepwiseSweep(resample_short=partial(replay, resample.resample_short, copied=(3, 4))),
    )


def numba_ops(n_threads: int) -> Ops:
    from torchtopics.core.ops.count import numba_kernel as fused_count
    from torchtopics.core.ops.cpu.workers import (
        Workers,
        add_on_this_thread,
        aligned_zeros,
        copy_on_this_thread,
        torch_on_this_thread,
    )
    from torchtopics.core.ops.cvb0 import numba_kernel as fused_cvb0
    from torchtopics.core.ops.cvb0 import numba_priors
    from torchtopics.core.ops.dirichlet import numba_kernel as fused_dirichlet
    from torchtopics.core.ops.em import numba_kernel as fused_em
    from torchtopics.core.ops.members import numba_kernel as fused_members
    from torchtopics.core.ops.resample import numba_collapsed, numba_sparse
    from torchtopics.core.ops.resample import numba_kernel as fused_resample
    from torchtopics.core.ops.sam import numba_kernel as fused_sam

    workers = Workers(n_threads)
    return Ops(
        "numba",
        torch.device("cpu"),
        aligned_zeros,
        lanes=16,
        longest_short=2048,
        copy=copy_on_this_thread,
        add=add_on_this_thread,
        between_kernels=torch_on_this_thread,
        forget=workers.forget,
        draw_topics=partial(fused_dirichlet.draw_topics, workers),
        sweep=StepwiseSweep(
            resample_short=partial(numba_sparse.resample_dense_or_sparse, workers),
            count_long=partial(fused_count.count_long, workers),
            draw_proportions=partial(fused_dirichlet.draw_proportions, workers),
            resample_long=partial(fused_resample.resample_long, workers),
            count_words=partial(fused_count.count_words, workers),
        ),
        resample_collapsed=partial(numba_collapsed.resample_collapsed, workers),
        count_words=partial(fused_count.count_words, workers),
        count_documents=partial(fused_count.count_documents, workers),
        add_documents=partial(fused_count.add_documents, workers),
        document_terms=partial(fused_count.document_terms, workers),
        word_terms=partial(fused_count.word_terms, workers),
        update_documents=partial(fused_em.update_documents, workers),
        accumulate_words=partial(fused_em.accumulate_words, workers),
        normalize_topics=partial(fused_em.normalize_topics, workers),
        relax_words=partial(fused_cvb0.relax_words, workers),
        cvb0_pass=partial(fused_cvb0.cvb0_pass, workers),
        drawn_from_prior=partial(numba_priors.drawn_from_prior, workers),
        member_passes=partial(fused_members.member_passes, workers),
        overlaps=partial(fused_members.overlaps, workers),
        merge_topics=partial(fused_members.merge_topics, workers),
        improve_sam_documents=partial(fused_sam.improve_documents, workers),
    )


def triton_ops(device: torch.device) -> Ops:
    from torchtopics.core.ops.count import triton_documents
    from torchtopics.core.ops.count import triton_kernel as fused_count
    from torchtopics.core.ops.cvb0 import triton_kernel as fused_cvb0
    from torchtopics.core.ops.dirichlet.triton_kernel import exponentiate, log_gamma
    from torchtopics.core.ops.em import triton_kernel as fused_em
    from torchtopics.core.ops.resample import triton_kernel as fused_resample
    from torchtopics.core.ops.sam import triton_kernel as fused_sam

    ops = tensor_ops(device)
    if device.type == "cuda":
        replay = Graphs()
        ops = replace(ops, replay=replay, forget=replay.forget)
    return replace(
        ops,
        name="triton",
        lanes=16,
        longest_short=1024,
        longest_share=2.0**-14,
        draw_topics=partial(dirichlet.draw_topics, log_gamma=log_gamma, exponentiate=exponentiate),
        sweep=fused_resample.sweep,
        count_words=fused_count.count_words,
        count_documents=triton_documents.count_documents,
        add_documents=triton_documents.add_documents,
        document_terms=triton_documents.document_terms,
        word_terms=fused_count.word_terms,
        update_documents=fused_em.update_documents,
        accumulate_words=fused_em.accumulate_words,
        relax_words=fused_cvb0.relax_words,
        cvb0_pass=fused_cvb0.cvb0_pass,
        member_passes=partial(
            members.member_passes, cvb0_pass=fused_cvb0.cvb0_pass, relax_words=fused_cvb0.relax_words
        ),
        improve_sam_documents=fused_sam.improve_documents,
    )
