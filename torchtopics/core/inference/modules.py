"""Fitted models as ``torch.nn.Module``: from counts (B, V) to proportions (B, K), with gradients.

The topics are a frozen parameter, which ``requires_grad_()`` frees.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from torchtopics.core.inference.folding import Steps
from torchtopics.core.inference.products import gram, product
from torchtopics.core.inference.spherical import vmf
from torchtopics.core.inference.spherical.sam_bound import document_bound, topic_products
from torchtopics.core.inference.spherical.sam_documents import best_gamma
from torchtopics.core.ops.em import FLOOR
from torchtopics.core.ops.em.reference import moved_on
from torchtopics.core.ops.sam import Hyper
from torchtopics.errors import InputError


class _Proportions(nn.Module):
    def __init__(self, topics: np.ndarray, **buffers: np.ndarray | float) -> None:
        super().__init__()
        self.topics = nn.Parameter(torch.tensor(topics, dtype=torch.float32), requires_grad=False)
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def _proportions(self, counts: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, counts: Tensor) -> Tensor:
        """Without autocast: in float16 a rare word's probability is 0, and its ratio infinite."""
        if counts.dim() != 2 or counts.shape[1] != self.topics.shape[1]:
            raise InputError(
                f"The counts must have shape (documents, {self.topics.shape[1]}), not {tuple(counts.shape)}."
            )
        with torch.autocast(self.topics.device.type, enabled=False):
            return self._proportions(counts.to_dense().to(self.topics.dtype))


class FoldIn(_Proportions):
    """LDA's and PLSA's ``transform``. ``topics`` holds logarithms, so any step leaves distributions."""

    prior: Tensor
    offset: Tensor

    def __init__(
        self, topics: np.ndarray, prior: np.ndarray | float, steps: Steps, offset: np.ndarray | float = 0.0
    ) -> None:
        super().__init__(np.log(np.maximum(topics, FLOOR)), prior=prior, offset=offset)
        self.n_steps, self.momentum = steps

    def _step(self, theta: Tensor, counts: Tensor, phi: Tensor) -> Tensor:
        expected = theta * ((counts / (theta @ phi + self.offset)) @ phi.T) + self.prior
        return (expected / expected.sum(1, keepdim=True)).clamp(min=FLOOR)

    def _proportions(self, counts: Tensor) -> Tensor:
        phi = self.topics.softmax(1)
        theta = earlier = counts.new_full((len(counts), len(phi)), 1 / len(phi))
        for step in range(self.n_steps):
            if self.momentum and step:
                theta, earlier = moved_on(theta, earlier, self.momentum), theta
            # A step is repeated in the backward pass, or each would keep a (B, V) table.
            theta = checkpoint(self._step, theta, counts, phi, use_reentrant=False, preserve_rng_state=False)
        return theta


def _wide(values: Tensor) -> Tensor:
    """In float64, and so on the CPU if they are on Apple's GPU, which lacks that type."""
    return (values.cpu() if values.is_mps else values).double()


class _Spherical(_Proportions):
    word_weights: Tensor
    kappa: Tensor

    def _cosines(self, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the documents with the unit topics; those topics; and which documents are not empty."""
        rows, topics = counts * self.word_weights, nn.functional.normalize(self.topics)
        return _wide(product(nn.functional.normalize(rows), topics.T)), topics, rows.any(1, keepdim=True)


class MixturePosterior(_Spherical):
    """movMF's ``transform``."""

    weights: Tensor

    def _proportions(self, counts: Tensor) -> Tensor:
        (cosines, topics, present), kappa = self._cosines(counts), _wide(self.kappa)
        joint = _wide(self.weights).log() + vmf.log_normalizer(topics.shape[1], kappa) + kappa * cosines
        return torch.where(present, joint.softmax(1).to(topics), self.weights)


class SphericalProportions(_Spherical):
    """SAM's ``transform``. Gradients are those of the bound's maximum, not of the steps that reach it."""

    alpha: Tensor
    certainty: Tensor

    def _proportions(self, counts: Tensor) -> Tensor:
        cosines, topics, present = self._cosines(counts)
        hyper = Hyper(*(_wide(each)[None] for each in (self.alpha, self.kappa, self.certainty)))
        products = topic_products(_wide(gram(topics))[None], hyper.a)
        with torch.no_grad():
            log_gamma = best_gamma(cosines[None], products, hyper).log()
        if cosines.requires_grad:
            log_gamma = log_gamma + _response(log_gamma, cosines[None], products, hyper)
        return torch.where(present, log_gamma[0].softmax(1).to(topics), self.alpha / self.alpha.sum())


def _response(log_gamma: Tensor, cosines: Tensor, products: Tensor, hyper: Hyper) -> Tensor:
    """Zeros whose gradient is that of the best ln γ, by the implicit function theorem."""
    leaf = log_gamma.detach().requires_grad_()
    bound = document_bound(leaf.exp(), cosines, products, hyper).sum()
    (slope,) = torch.autograd.grad(bound, leaf, create_graph=True)
    rows = [torch.autograd.grad(part.sum(), leaf, retain_graph=True)[0] for part in slope.unbind(-1)]
    return -torch.linalg.solve(torch.stack(rows, dim=-2), (slope - slope.detach())[..., None])[..., 0]


class Merged(nn.Module):
    """A merged model's ``transform``: the sums of the proportions of the topics that were merged."""

    adding: Tensor

    def __init__(self, unmerged: nn.Module, adding: np.ndarray, rescales: bool) -> None:
        super().__init__()
        self.unmerged, self.rescales = unmerged, rescales
        self.register_buffer("adding", torch.tensor(adding, dtype=torch.float32))

    @property
    def topics(self) -> Tensor:
        return self.unmerged.get_parameter("topics")

    def forward(self, counts: Tensor) -> Tensor:
        with torch.autocast(self.adding.device.type, enabled=False):
            sums = product(self.unmerged(counts), self.adding)
        return torch.nn.functional.normalize(sums + 1e-30, 1, -1, 1e-30) if self.rescales else sums
