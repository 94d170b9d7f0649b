"""A sweep as separate steps, which the tensor ops and the Numba kernels each supply."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch import Tensor

from torchtopics.core.ops.batch import Tokens
from torchtopics.core.ops.count import reference as count
from torchtopics.core.ops.dirichlet import Topics
from torchtopics.core.ops.dirichlet import reference as dirichlet
from torchtopics.core.ops.resample import reference as resample


@dataclass(frozen=True)
class StepwiseSweep:
    resample_short: Callable[[Tokens, Tensor, Topics, Tensor, Tensor], None] = resample.resample_short
    count_long: Callable[[Tokens, Tensor, int], Tensor] = count.count_long
    draw_proportions: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = dirichlet.draw_proportions
    resample_long: Callable[[Tokens, Tensor, Topics, Tensor, Tensor], None] = resample.resample_long
    count_words: Callable[[Tokens, Tensor, Tensor, bool], None] = count.count_words

    def __call__(
        self,
        turns: Iterable[tuple[Tokens, Tensor]],
        topics: Topics,
        priors: Tensor,
        keys: Tensor,
        word_topic: Tensor,
    ) -> None:
        for index, (batch, z) in enumerate(turns):
            if len(batch.short):
                self.resample_short(batch, z, topics, priors, keys)
            if len(batch.long):
                counts = self.count_long(batch, z, priors.shape[2])
                docs = batch.long + batch.first_doc
                theta = self.draw_proportions(counts, batch.long_priors(priors), docs, keys)
                self.resample_long(batch, z, topics, theta, keys)
            self.count_words(batch, z, word_topic, index == 0)
