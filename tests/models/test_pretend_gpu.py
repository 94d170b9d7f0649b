"""Every model on a pretend GPU: no mixed devices, and no waiting for the card inside an iteration."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.base import clone

from tests import pretend_gpu
from tests.support import INTERPRETED, planted
from torchtopics import LDA, PLSA, SAM, Checkpoint, EmbeddingTopics, MovMF
from torchtopics.core.inference.embedded import mixture
from torchtopics.core.inference.lda import cvb0, gibbs, race
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.core.inference.plsa import em
from torchtopics.core.inference.spherical import movmf, sam
from torchtopics.core.inference.spherical.sam_documents import improve_documents
from torchtopics.core.ops.backends import tensor_ops, triton_ops
from torchtopics.core.training.sharding import Layout
from torchtopics.tasks import TopicQuality

pytest.importorskip("formulaic")
pytestmark = INTERPRETED
CORPUS = planted(4, 6, 2, length=3).corpus
CORPUS.metadata = {"group": list("abab")}
VECTORS = np.random.default_rng(0).normal(size=(4, 3))
SEEDS = [[CORPUS.vocabulary[CORPUS.word_totals.argmax()]]]
LEARNED = {"alpha": "auto", "beta": "auto", "seed_words": SEEDS}
CASES = {
    "Gibbs": (gibbs.Gibbs, LDA(2, max_iter=5, **LEARNED)),
    "CVB0": (cvb0.CVB0, LDA(2, method="cvb0", max_iter=3, tol=0, **LEARNED)),
    "Vote": (gibbs.Gibbs, LDA(2, max_iter=2, n_starts=2, seed_words=SEEDS)),
    "DMR": (gibbs.Gibbs, LDA(2, max_iter=9, burn_in=0, covariates="group")),
    "PLSA": (em.EM, PLSA(2, max_iter=3, tol=0, background=0.2, tempering=0.9, seed_words=SEEDS)),
    "SAM": (sam.VariationalEM, SAM(2, max_iter=3, learn=["alpha", "xi", "kappa", "mean"], seed_words=SEEDS)),
    "SAM+": (sam.VariationalEM, SAM(2, max_iter=3, positive=True)),
    "Embedding": (mixture.MixtureEM, EmbeddingTopics(2, max_iter=3, tol=0, seed_words=SEEDS)),
    "movMF vote": (movmf.MixtureEM, MovMF(2, max_iter=3, n_starts=2)),
    "movMF": (movmf.MixtureEM, MovMF(2, max_iter=3)),
}
RUNS = [(name, "torch") for name in CASES] + [(name, "triton") for name in ("Gibbs", "CVB0", "Vote", "PLSA")]
PLACED = [(*run, streamed) for run in RUNS for streamed in (False, True)]
PLACED.remove(("Vote", "triton", True))  # slow in the interpreter, and a vote's members are never streamed


@pytest.fixture
def gpu(monkeypatch):
    with pretend_gpu.install(monkeypatch) as mode:
        yield mode


def test_it_catches_what_it_is_for(gpu):
    there = torch.ones(3, device="cuda")
    assert there[1:].is_cuda and not gpu.waits and not there.cpu().is_cuda and (there + 1).sum().item() == 6
    assert gpu.waits == ["a blocking copy", "item"]
    with pytest.raises(RuntimeError, match="mixes devices"):
        there + torch.ones(3)
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


@pytest.mark.parametrize("kind", [LDA, EmbeddingTopics])
def test_the_census_keeps_to_its_device(kind, gpu):
    found = planted(200, 60, 3, alpha=0.05)
    vectors = np.eye(16)[found.corpus.labels] + np.random.default_rng(0).normal(0, 0.1, (200, 16))
    corpus = found.corpus.with_embeddings(vectors if kind is EmbeddingTopics else None)
    model = kind("auto", max_iter=1, backend="torch", device="cuda", random_state=0)
    assert model.fit(corpus).n_topics_ == 3


@pytest.mark.filterwarnings("ignore:The topics have merged", "ignore:These documents have no metadata")
@pytest.mark.parametrize(("name", "backend", "streamed"), PLACED)
def test_a_fit_keeps_to_its_device_and_does_not_wait(name, backend, streamed, gpu, monkeypatch, tmp_path):
    (algorithm, model), waits, lay_out = CASES[name], [], Layout.shard
    step = algorithm.step

    def watched(self, state, iteration):
        before = len(gpu.waits)
        result = step(self, state, iteration)
        waits.extend(gpu.waits[before:] if iteration > 1 else [])  # the first may upload constants
        return result

    def placed(layout, ops):
        layout.streamed = streamed
        return lay_out(layout, ops)

    monkeypatch.setattr(algorithm, "step", watched)
    monkeypatch.setattr(Layout, "shard", placed)
    monkeypatch.setattr(cvb0, "_LEARN_FROM", 1)
    monkeypatch.setattr("torchtopics.methods.lda._FEWEST_TOKENS", 0)
    model = clone(model).set_params(random_state=0, backend=backend, batch_size=6, device="cuda")
    monkeypatch.setattr(CORPUS, "embeddings", VECTORS if name == "Embedding" else None)
    stop = [Checkpoint(tmp_path / "half", 0), lambda progress: progress.iteration == model.max_iter - 1]
    clone(model).set_params(callbacks=stop).fit(CORPUS)
    found = model.fit(CORPUS, resume=tmp_path / "half").components_
    # SAM's line search reads one flag for each step that it tries.
    assert set(waits) <= ({"__bool__"} if algorithm is sam.VariationalEM else set())
    assert model.backend_ == backend and np.isfinite(model.history_).all()
    if backend == "torch":
        given = {"embeddings": VECTORS[:2]} if name == "Embedding" else {}
        assert model.transform(torch.ones(2, 6, device="cuda"), **given).is_cuda
        assert -1 <= TopicQuality(CORPUS, held_out=0).evaluate(model)["npmi"] <= 1
        assert found == pytest.approx(model.set_params(device="cpu").fit(CORPUS).components_, abs=1e-3)


def test_the_long_path_and_partial_fit_do_too(gpu, monkeypatch):
    counts = np.array([[2, 1, 0], [0, 0, 1100]])
    model = LDA(2, max_iter=1, backend="triton", device="cuda").fit(counts)
    assert model.doc_topic_counts_.sum(1).tolist() == [3, 1100]
    for online in LDA(2, method="cvb0", max_iter=2), PLSA(2, max_iter=2):
        assert online.set_params(backend="torch", device="cuda").partial_fit([counts, counts]).n_iter_ == 3


def test_so_does_the_race_against_single_starts(gpu, monkeypatch):
    for runner in "_OF_VOTE", "_OF_ANNEALED_VOTE", "_OF_RIVALS":
        monkeypatch.setattr(race, runner, Schedule(4, 2))
    monkeypatch.setattr(race, "_MARGIN", -np.inf)
    model = LDA(3, n_starts=2, backend="torch", device="cuda", callbacks=[lambda progress: True])
    assert np.isfinite(model.fit(planted(20).corpus).topic_stability_).all()


@pytest.mark.parametrize("model", [LDA(4), PLSA(4)], ids=repr)
def test_results_and_transformed_tensors_stay_on_the_card(model, gpu):
    counts = planted(24, 4, 4, length=3).corpus.counts.toarray()
    model = clone(model).set_params(max_iter=1, backend="triton", device="cuda").fit(counts)
    assert model.as_tensor("doc_topic_").is_cuda and gpu.largest_download < model.doc_topic_.size
    there, gpu.largest_download = torch.tensor(counts, device="cuda"), 0
    found = model.transform(there)
    assert found.is_cuda and gpu.largest_download < len(counts)
    assert found.cpu().numpy() == pytest.approx(model.transform(counts), abs=1e-5)


def test_tol_stops_a_fit_where_it_stops_on_the_cpu(gpu):
    model = PLSA(4, tol=1e-3, random_state=0, backend="torch")
    stops = [model.set_params(device=device).fit(planted(40).corpus).n_iter_ for device in ("cuda", "cpu")]
    assert stops[0] == stops[1] and stops[0] % 10


def counted_ops(device, gpu):
    """Triton's back end, with each fused operation done by the tensor ops and counted as its launches."""

    def as_kernels(operation, n_kernels):
        def counted(*arguments):
            n_waits, n_launches = len(gpu.waits), gpu.n_launches
            result = operation(*arguments)
            gpu.waits[n_waits:], gpu.n_launches = [], n_launches + n_kernels
            return result

        return counted

    fused, plain = triton_ops(device), replace(tensor_ops(device), improve_sam_documents=improve_documents)
    launches = {
        "sweep": 9,
        "draw_topics": 9,
        "document_terms": 5,
        "word_terms": 7,
        "improve_sam_documents": 19,
    }
    launches |= {"cvb0_pass": 5, "count_words": 1, "update_documents": 1}
    launches |= dict.fromkeys(["count_documents", "add_documents", "relax_words"], 2)
    kernels = {name: as_kernels(getattr(plain, name), n) for name, n in launches.items()}
    steps = {name: kernels[name] for name in ("cvb0_pass", "relax_words")}
    return replace(fused, member_passes=partial(fused.member_passes, **steps), **kernels)


@pytest.mark.parametrize(
    ("model", "most_waits", "most_launches"), [(LDA(20), 80, 2400), (SAM(20), 125, 9500)], ids=repr
)
def test_a_default_fit_keeps_to_its_waits_and_launches(model, most_waits, most_launches, gpu, monkeypatch):
    """They hardly grow with the corpus until it is too large for graphs. Lower the limits when they fall."""
    monkeypatch.setattr("torchtopics.core.ops.selection.triton_ops", lambda device: counted_ops(device, gpu))
    length = 60 if isinstance(model, LDA) else 20  # on short texts LDA makes a longer fit
    model.set_params(device="cuda", random_state=0).fit(planted(60, 100, 5, length).corpus)
    assert model.n_starts_ > 20 and model.backend_ == "triton"
    assert most_waits / 2 < len(gpu.waits) <= most_waits
    assert most_launches / 2 < gpu.n_launches <= most_launches
