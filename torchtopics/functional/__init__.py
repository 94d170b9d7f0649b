"""The models' steps, as functions from tensors to tensors on the input's device.

They run the estimators' kernels, and work under ``torch.compile``, ``torch.export`` and ``torch.func.grad``.
Counts are a dense or sparse (D, V) tensor, or the three tensors of ``Counts``. docs/tensors.md has examples.
"""

from torchtopics.core.counts import Counts
from torchtopics.functional.cvb0 import Expectations, cvb0_pass, cvb0_start
from torchtopics.functional.em import ExpectedCounts, em_step, expected_counts, fold_in, log_likelihood
from torchtopics.functional.gibbs import Sample, gibbs_start, gibbs_sweep
from torchtopics.functional.spherical import sam_bound, sam_fold_in, sam_prior_bound

__all__ = [
    "Counts",
    "Expectations",
    "ExpectedCounts",
    "Sample",
    "cvb0_pass",
    "cvb0_start",
    "em_step",
    "expected_counts",
    "fold_in",
    "gibbs_start",
    "gibbs_sweep",
    "log_likelihood",
    "sam_bound",
    "sam_fold_in",
    "sam_prior_bound",
]
