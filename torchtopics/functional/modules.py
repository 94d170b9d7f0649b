"""Fitted models as ``torch.nn.Module``: from counts (B, V) to proportions (B, K), with gradients.

The topics are a frozen parameter, which ``requires_grad_()`` frees.
"""

import torch
from torch import Tensor, nn

from torchtopics.core.inference.products import product
from torchtopics.core.inference.spherical import vmf
from torchtopics.core.ops.em import FLOOR
from torchtopics.functional.em import fold_in
from torchtopics.functional.inputs import GivenCounts
from torchtopics.functional.spherical import cosines, sam_fold_in


class _Proportions(nn.Module):
    def __init__(self, topics: Tensor, **buffers: Tensor) -> None:
        super().__init__()
        self.topics = nn.Parameter(topics.float().clone(), requires_grad=False)
        for name, values in buffers.items():
            self.register_buffer(name, values.to(topics.device, torch.float32).clone())


class FoldIn(_Proportions):
    """LDA's and PLSA's ``transform``. ``topics`` holds logarithms, so any step leaves distributions."""

    prior: Tensor
    offset: Tensor

    def __init__(self, topics: Tensor, prior: Tensor, offset: Tensor, n_steps: int | None) -> None:
        super().__init__(topics.clamp(min=FLOOR).log(), prior=prior, offset=offset)
        self.n_steps = n_steps

    def forward(self, counts: GivenCounts) -> Tensor:
        topics = self.topics.softmax(1, dtype=torch.promote_types(self.topics.dtype, torch.float32))
        return fold_in(counts, topics, self.prior, self.n_steps, offset=self.offset)


class MixturePosterior(_Proportions):
    """movMF's ``transform``."""

    word_weights: Tensor
    kappa: Tensor
    weights: Tensor

    def forward(self, counts: GivenCounts) -> Tensor:
        found, has_words = cosines(counts, self.topics, self.word_weights)
        wide = torch.device("cpu") if found.is_mps else found.device  # Apple's GPU has no float64
        kappa, weights, precise = (each.to(wide).double() for each in (self.kappa, self.weights, found))
        joint = weights.log() + vmf.log_normalizer(self.topics.shape[1], kappa) + kappa * precise
        return torch.where(has_words[:, None], joint.softmax(1).to(found), self.weights)


class SphericalProportions(_Proportions):
    """SAM's ``transform``."""

    word_weights: Tensor
    alpha: Tensor
    kappa: Tensor
    certainty: Tensor

    def forward(self, counts: GivenCounts) -> Tensor:
        return sam_fold_in(
            counts, self.topics, self.alpha, self.kappa, self.certainty, word_weights=self.word_weights
        )


class Merged(nn.Module):
    """A merged model's ``transform``: the sums of the proportions of the topics that were merged."""

    adding: Tensor

    def __init__(self, unmerged: nn.Module, adding: Tensor, rescales: bool) -> None:
        super().__init__()
        self.unmerged, self.rescales = unmerged, rescales
        self.register_buffer("adding", adding.to(self.topics))

    @property
    def topics(self) -> Tensor:
        return self.unmerged.get_parameter("topics")

    def forward(self, counts: GivenCounts) -> Tensor:
        sums = product(self.unmerged(counts), self.adding)
        return nn.functional.normalize(sums + 1e-30, 1, -1, 1e-30) if self.rescales else sums
