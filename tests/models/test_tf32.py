"""A GPU may round the inputs of a float32 matrix product to TF32."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.support import planted
from torchtopics import LDA, PLSA, SAM, MovMF
from torchtopics.core.inference.spherical.sam_topics import positive_sweep, signed_sweep

PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "mv", "addmv"}


class Rounded(TorchDispatchMode):
    """It sees the backward pass too."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        def rounded(value):
            if not isinstance(value, torch.Tensor) or value.dtype != torch.float32:
                return value
            return (value.contiguous().view(torch.int32) & -(2**13)).view(torch.float32)

        if function.overloadpacket.__name__ in PRODUCTS:
            arguments = map(rounded, arguments)
        return function(*arguments, **options or {})


def test_the_rounding_is_felt():
    values = torch.full((2, 2), 1.0001)
    with Rounded():
        assert (values @ values == 2).all()


@pytest.mark.parametrize(
    "model", [SAM(4, learn=["alpha", "xi"]), SAM(4, positive=True), MovMF(4), PLSA(4), LDA(4)], ids=repr
)
def test_tf32_changes_nothing(model):
    corpus = planted(60).corpus
    model.set_params(max_iter=6, random_state=0, device="cpu", backend="torch")
    history, proportions = model.fit(corpus).history_, model.transform(corpus)
    with Rounded():
        assert np.array_equal(model.fit(corpus).history_, history)
        assert np.array_equal(model.transform(corpus), proportions)


@pytest.mark.parametrize("sweep", [signed_sweep, positive_sweep])
def test_sams_topics_move_one_after_another(sweep):
    rng = np.random.default_rng(0)
    old, gradient, curvature = rng.random((20, 50)), rng.normal(1, 3, (20, 50)), rng.random((20, 20))
    old /= np.linalg.norm(old, axis=1, keepdims=True)
    new = old.copy()
    for t in range(20):
        target = gradient[t] - curvature[t, :t] @ (new - old)[:t]
        target = np.maximum(target, 0) if sweep is positive_sweep else target
        new[t] = target / np.linalg.norm(target)
    found = sweep(*(torch.from_numpy(each).float()[None] for each in (old, gradient, curvature)))
    assert found[0].numpy() == pytest.approx(new, abs=1e-5)
