"""as_module."""

import pytest
import torch

from tests.support import MODELS, planted
from torchtopics import LDA, PLSA, InputError, MovMF

CORPUS = planted(80, 12, 3, length=6).corpus
COUNTS = torch.tensor(CORPUS.counts[:6].toarray())


def fitted(kind, where):
    return kind(3, max_iter=20, random_state=0, **where, **({"background": 0.2} if kind is PLSA else {})).fit(
        CORPUS
    )


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_it_gives_what_transform_gives(kind, where):
    model, counts = fitted(kind, where), torch.cat([COUNTS, 0 * COUNTS[:1]]).to(where["device"])
    module = model.as_module().to(where["device"])
    for given in counts, counts.to_sparse(), counts.double():
        torch.testing.assert_close(module(given), model.transform(counts), atol=1e-3, rtol=0)
    with pytest.raises(InputError, match=r"\(documents, 12\)"):
        module(counts[:, :5])


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_its_gradients_match_finite_differences(kind, where):
    module = fitted(kind, where).as_module().to(where["device"], torch.float64)
    if kind is MovMF:  # or else every posterior is 0 or 1, and has no slope
        module.kappa.fill_(3)
    rng = torch.Generator().manual_seed(0)
    counts, direction, readout = (
        each.to(where["device"], torch.float64)
        for each in (COUNTS + 0.5, torch.randn(6, 12, generator=rng), torch.randn(6, 3, generator=rng))
    )
    (gradient,) = torch.autograd.grad((module(counts.requires_grad_()) * readout).sum(), counts)
    with torch.no_grad():
        change = (
            (module(counts + 1e-3 * direction) - module(counts - 1e-3 * direction)) * readout
        ).sum() / 2e-3
    assert abs(change) > 1e-4 and (gradient * direction).sum().item() == pytest.approx(
        change.item(), rel=0.03
    )


def test_its_topics_can_be_trained_further_and_the_model_keeps_its_own():
    model = fitted(LDA, {"device": "cpu"})
    module, before = model.as_module(), model.components_.copy()
    assert not module(COUNTS).requires_grad
    optimizer, losses = torch.optim.Adam(module.requires_grad_().parameters(), lr=0.3), []
    for _ in range(25):
        optimizer.zero_grad()
        losses.append(-module(COUNTS)[:, 0].log().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2 and (model.components_ == before).all()


@pytest.mark.parametrize("kind", [LDA, PLSA])
def test_it_compiles_and_exports_with_a_dynamic_batch(kind):
    model = fitted(kind, {"device": "cpu"})
    module, counts = model.as_module(), COUNTS.float()
    program = torch.export.export(module, (counts,), dynamic_shapes=({0: torch.export.Dim("batch", min=2)},))
    for transformed in program.module(), torch.compile(module, fullgraph=True, backend="aot_eager"):
        torch.testing.assert_close(transformed(counts[:3]), model.transform(counts[:3]), atol=1e-4, rtol=0)
