"""A user's autocast and default device change no result."""

import numpy as np
import pytest
import torch
from sklearn.base import clone

from tests.support import TEXTS
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, MovMF, Ranker, analysis
from torchtopics.tasks import TopicQuality

WORDS = Corpus.from_texts(TEXTS)
EMBEDDED = WORDS.with_embeddings(WORDS.counts @ np.random.default_rng(0).normal(size=(WORDS.shape[1], 8)))
CASES = [(kind(3), WORDS) for kind in (LDA, PLSA, SAM, MovMF)]
CASES += [(LDA(3, method="cvb0"), WORDS), (EmbeddingTopics(3), EMBEDDED), (SAM(3), EMBEDDED)]
SETTINGS = {"autocast": lambda: torch.autocast("cpu", torch.float16), "device": lambda: torch.device("meta")}


def whole_job(model, corpus):
    model = clone(model).set_params(max_iter=6, n_starts=2, random_state=0, device="cpu").fit(corpus)
    return [
        model.transform(corpus).tolist(),
        analysis.document_table(model, corpus).to_csv(),
        model.report(corpus).html,
        TopicQuality(corpus).evaluate(model),
        Ranker(model, corpus).rank(["rocket"]).to_csv(),
    ]


@pytest.mark.filterwarnings("ignore:The topics have merged")
@pytest.mark.parametrize(("model", "corpus"), CASES)
def test_a_whole_job_gives_the_same_under_either(model, corpus):
    expected = whole_job(model, corpus)
    for setting in SETTINGS.values():
        with setting():
            assert whole_job(model, corpus) == expected


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF])
def test_a_module_keeps_its_precision_under_autocast(kind):
    model = kind(2, random_state=0).fit(np.array([[50000, 50000, 0, 1], [0, 1, 50000, 0]]))
    counts = torch.tensor([[1.0, 0, 0, 3]], requires_grad=True)
    for each in model, model.merge_topics([0, 1]):
        with torch.autocast("cpu", torch.float16):
            found = each.as_module()(counts)
        assert found.detach().numpy() == pytest.approx(each.transform(counts.detach().numpy()), abs=1e-4)
        assert torch.autograd.grad(found[0, 0], counts)[0].isfinite().all()
