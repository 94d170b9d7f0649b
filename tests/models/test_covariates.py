"""LDA whose prior is a regression on the metadata."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.optimize import minimize
from scipy.special import gammaln
from sklearn.base import clone

from tests.models.test_storage import assert_same
from tests.support import BACKENDS, CPU, GPU, GROUP_PRIORS, matched_cosines, two_groups
from torchtopics import LDA, Checkpoint, Corpus, InputError, load
from torchtopics.core.inference.lda.covariates import Regression
from torchtopics.core.inference.prior import multinomial_cost
from torchtopics.io.model_file import read_model_file, write_model_file

pytest.importorskip("formulaic")
METHODS = pytest.mark.parametrize("method", ["gibbs", "cvb0"])


def test_updates_reach_the_posterior_mode_that_scipy_finds():
    rng = np.random.default_rng(0)
    x = np.linspace(-0.5, 0.5, 200)  # centred and spanning 1, so the prior applies to its own weights
    design = np.column_stack([np.ones(200), x])
    counts = np.array([rng.multinomial(20, rng.dirichlet(np.exp([each, -2 * each, 0]))) for each in x])

    def loss(flat):
        weights = flat.reshape(2, 3)
        alpha = np.exp(design @ weights)
        evidence = (gammaln(alpha + counts) - gammaln(alpha)).sum()
        evidence += (gammaln(alpha.sum(1)) - gammaln(alpha.sum(1) + 20)).sum()
        return ((weights / [[10], [3]]) ** 2).sum() / 2 - evidence

    regression, table = Regression(design), torch.full((1, 200, 3), 0.1, dtype=torch.float64)
    for _ in range(150):
        drawn = table * ((table + torch.tensor(counts)).digamma() - table.digamma())
        table = regression.update(table, drawn, partial(multinomial_cost, 20))
    assert regression.weights(table).flatten() == pytest.approx(minimize(loss, np.zeros(6)).x, abs=1e-3)


@METHODS
@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_it_learns_each_groups_prior_and_transform_uses_it(method, where):
    data = two_groups(800)
    model = LDA(4, method=method, covariates="group + noise", n_chains=2, n_starts=2, random_state=0, **where)
    cosines, order = matched_cosines(data.topics, model.fit(data.corpus).components_)
    assert cosines.min() > 0.98 and model.design_.terms == ["Intercept", "group[T.b]", "noise"]
    assert np.abs(model.covariate_weights_[2]).max() < 0.15
    empty = Corpus(sp.csr_matrix((2, 80)), metadata={"group": ["a", "b"], "noise": [0, 0]})
    assert model.transform(empty)[:, order] == pytest.approx(GROUP_PRIORS / 2, abs=0.04)
    with pytest.warns(UserWarning, match="no metadata"):
        assert model.transform(empty.counts)[0] == pytest.approx(model.alpha_ / model.alpha_.sum())
        without = model.perplexity(data.corpus.counts)
    assert model.perplexity(data.corpus) < without
    whole = model.transform(data.corpus)
    assert model.set_params(batch_size=500).transform(data.corpus) == pytest.approx(whole, abs=1e-6)


@METHODS
@pytest.mark.parametrize("where", BACKENDS)
def test_it_resumes_and_is_saved_on_every_back_end(method, where, tmp_path, monkeypatch):
    monkeypatch.setattr("torchtopics.core.inference.lda.cvb0._LEARN_FROM", 1)
    corpus, path = two_groups(4, length=2).corpus, tmp_path / "model"
    corpus = Corpus(corpus.counts[:, corpus.word_totals > 0], metadata=corpus.metadata)
    options = {"burn_in": 0} if method == "gibbs" else {"tol": 0}
    model = LDA(2, method=method, covariates="group", max_iter=5, random_state=0, **options, **where)
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 4]).fit(corpus)
    resumed = clone(model).fit(corpus, resume=path)
    assert_same(model.fit(corpus), resumed)
    with pytest.raises(InputError, match="other covariates"):
        model.fit(Corpus(corpus.counts, metadata={"group": list("aabb")}), resume=path)
    model.save(path)
    opened = load(path)
    assert opened.design_ == model.design_ and np.abs(opened.covariate_weights_[1]).max() > 1e-3
    assert (opened.covariate_weights_ == resumed.covariate_weights_).all()


def test_batches_and_threads_change_nothing_and_a_plain_refit_forgets():
    corpus, model = two_groups().corpus, LDA(4, covariates="group + noise", max_iter=30, random_state=0)
    assert_same(model.fit(corpus), clone(model).set_params(batch_size=900, n_jobs=1).fit(corpus))
    assert not hasattr(clone(model).set_params(method="cvb0"), "partial_fit")
    model.set_params(covariates=None).fit(corpus)
    assert model.design_ is None and not hasattr(model, "covariate_weights_")


@pytest.mark.parametrize("where", [*CPU, *GPU])
@pytest.mark.parametrize("settings", [{}, {"n_starts": 1}, {"method": "cvb0", "tol": 0}], ids=str)
def test_the_topics_are_those_of_the_model_without_covariates(settings, where):
    corpus, plain = two_groups().corpus, LDA(4, max_iter=30, random_state=0, **settings, **where)
    model = clone(plain).set_params(covariates="group + noise").fit(corpus)
    assert model.components_ == pytest.approx(plain.fit(corpus).components_, abs=1e-6)
    assert np.abs(model.covariate_weights_[1]).max() > 0.5


def test_a_strangers_formula_is_not_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = two_groups(20).corpus
    LDA(2, covariates="group", max_iter=2).fit(corpus).save("model")
    header, arrays = read_model_file("model")
    header["settings"]["covariates"] = header["design"]["formula"] = "I(open('ran', 'w'))"
    write_model_file("model", header, arrays)
    for use in load("model").transform, load("model").fit:
        with pytest.raises(InputError, match="not allowed"):
            use(corpus)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [{"method": "cvb0", "max_iter": 8}, {"method": "cvb0", "max_iter": 11}, {"method": "cvb0", "tol": 0.1}],
    ids=str,
)
def test_a_fit_that_ends_early_still_learns_the_weights(settings):
    data = two_groups()
    model = LDA(4, covariates="group", n_starts=4, random_state=0, **settings).fit(data.corpus)
    order = matched_cosines(data.topics, model.components_)[1]
    planted = np.log(GROUP_PRIORS[1] / GROUP_PRIORS[0])
    assert model.covariate_weights_[1, order] == pytest.approx(planted, abs=0.5)
    assert LDA(4, covariates="group", max_iter=3).fit(data.corpus).covariate_weights_[1].all()


def test_a_checkpoint_resumes_with_the_design_that_it_began_with(tmp_path, monkeypatch):
    """Earlier releases counted from the year 0."""
    corpus, path = two_groups(60).corpus, tmp_path / "stopped"
    corpus.metadata = {"year": np.arange(1950, 2010)}
    model = LDA(4, covariates="year", max_iter=12, random_state=0)
    with monkeypatch.context() as then:
        then.setattr("torchtopics.corpus.metadata.design._YEARS", (0, 0))
        expected = clone(model).fit(corpus).covariate_weights_
        clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 9]).fit(corpus)
    assert np.array_equal(model.fit(corpus, resume=path).covariate_weights_, expected)


def test_many_levels_get_the_weights_that_newtons_own_steps_give(monkeypatch):
    rng = np.random.default_rng(0)
    level, topics = np.arange(1600) % 40, rng.dirichlet(np.full(60, 0.05), 3)
    proportions = np.array([rng.dirichlet(row) for row in rng.gamma(2, 0.3, (40, 3))[level]])
    metadata = {"g": [f"g{each}" for each in level], "x": rng.random(1600)}
    corpus = Corpus(rng.multinomial(40, proportions @ topics), metadata=metadata)
    model = LDA(3, method="cvb0", covariates="g + bs(x, df=4)", tol=0, max_iter=60, random_state=0)
    by_gradients = model.fit(corpus).covariate_weights_
    monkeypatch.setattr("torchtopics.core.inference.lda.covariates._MOST_TERMS_INVERTED", 100)
    assert by_gradients[1:40].std() > 0.4
    assert by_gradients[1:40] == pytest.approx(model.fit(corpus).covariate_weights_[1:40], abs=0.1)


def test_covariates_past_the_limits_are_refused_before_they_are_made(monkeypatch):
    rng = np.random.default_rng(0)
    metadata = {name: [f"v{each}" for each in rng.integers(50, size=2000)] for name in "def"}
    corpus = Corpus(np.ones((2000, 3), int), metadata=metadata | {"x": rng.random(2000)})
    with pytest.raises(InputError, match="has over 124,852 terms"):
        LDA(2, covariates="d*e*f").fit(corpus)
    monkeypatch.setattr("torchtopics.core.memory.host_memory", lambda: 10**9)
    monkeypatch.setattr("torchtopics.core.inference.lda.covariates.priors_of", None)
    with pytest.raises(InputError, match="2,000 different rows of covariates would need"):
        LDA(32767, covariates="x").fit(corpus)
