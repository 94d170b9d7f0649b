"""``n_topics="auto"``: as many topics as recur."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.base import clone

from tests.models.test_consensus import Listener
from tests.support import TEXTS, matched_cosines, planted
from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, InputError, load
from torchtopics.core.inference.consensus import census
from torchtopics.core.inference.consensus.census import recurrence_of
from torchtopics.core.inference.consensus.recurrence import Curve
from torchtopics.tasks import TopicQuality

SEVEN = planted(500, 200, 7, alpha=0.1)
SIZES = np.unique(np.geomspace(2, 170, 40).round().astype(int))


def clustered(n_topics, n_docs=600):
    rng = np.random.default_rng(n_topics)
    own = rng.integers(n_topics, size=n_docs)
    vectors = rng.normal(size=(n_topics, 24))[own] + 0.5 * rng.normal(size=(n_docs, 24))
    return Corpus(np.eye(n_topics, dtype=int)[own], embeddings=vectors)


@pytest.mark.parametrize("model", [LDA("auto"), LDA("auto", method="cvb0"), PLSA("auto")], ids=repr)
def test_the_planted_number_is_found_and_kept_with_the_model(model, tmp_path):
    model = clone(model).set_params(random_state=0, n_starts=4).fit(SEVEN.corpus)
    assert (model.n_topics, model.n_topics_, model.census_.firmness) == ("auto", 7, "clear")
    assert matched_cosines(SEVEN.topics, model.components_)[0].min() > 0.95
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").census_ == model.census_ and "beyond 7 topics" in str(model.census_)


@pytest.mark.parametrize("n_topics", [3, 9, 30])
def test_so_is_that_of_clusters_of_embeddings(n_topics):
    found = EmbeddingTopics("auto", random_state=0).fit(clustered(n_topics)).n_topics_
    assert found == pytest.approx(n_topics, rel=0.15)


def test_the_fit_is_that_of_the_number_given_for_any_threads():
    found = LDA("auto", random_state=3, n_jobs=1, n_starts=2).fit(SEVEN.corpus)
    given = LDA(found.n_topics_, random_state=3, n_jobs=2, n_starts=2).fit(SEVEN.corpus)
    assert np.array_equal(found.components_, given.components_) and given.census_ is None


def test_texts_without_topics_get_a_guess_that_says_so():
    noise = np.random.default_rng(0).multinomial(30, np.full(300, 1 / 300), 400)
    for documents in noise, TEXTS[:5], ["owl"], ["owl"] * 40, ["owl fox"] * 40:
        model = LDA("auto", random_state=0, max_iter=5).fit(documents)
        assert model.census_.firmness == "guess" and "is a guess" in str(model.census_)


def on_one_background(n_topics, seed):
    """Long documents over words of very different frequencies. A topic raises 400 of them eight times."""
    rng = np.random.default_rng(seed)
    topics = np.tile(rng.lognormal(0, 1.5, 8000), (max(n_topics, 1), 1))
    for topic in topics[:n_topics]:
        topic[rng.choice(8000, 400, replace=False)] *= 8
    mixtures = rng.dirichlet(np.full(len(topics), 0.2), 800) @ (topics / topics.sum(axis=1, keepdims=True))
    return rng.multinomial(700, mixtures)


@pytest.mark.parametrize(
    ("n_topics", "expected"), [(0, (16, "guess")), (6, (6, "clear")), (14, (14, "clear"))]
)
def test_a_shared_background_adds_no_topics(n_topics, expected):
    model = LDA("auto", method="cvb0", max_iter=2, random_state=0).fit(on_one_background(n_topics, n_topics))
    assert (model.n_topics_, model.census_.firmness) == expected and "shuffled" in str(model.census_)


def test_fractional_counts_get_their_number_from_the_halves():
    census = PLSA("auto", max_iter=2, random_state=0).fit(SEVEN.corpus.counts * 1.1).census_
    assert census.n_topics == 7 and "7 topics recur" in str(census)


def test_further_training_a_resumed_fit_and_a_stand_in_keep_the_number(tmp_path):
    model, path = PLSA("auto", random_state=0, n_starts=2, warm_start=True), tmp_path / "stopped"
    with pytest.raises(KeyboardInterrupt):
        clone(model).set_params(callbacks=[Listener(0, path)]).fit(SEVEN.corpus)
    resumed = clone(model).fit(SEVEN.corpus, resume=path)
    assert np.array_equal(resumed.components_, model.fit(SEVEN.corpus).components_)
    assert resumed.census_ == model.census_ and model.stand_in().n_topics == 7
    assert TopicQuality(SEVEN.corpus).evaluate(model)["perplexity"] < 100
    few = SEVEN.corpus[:20]
    assert model.fit(few).n_topics_ == model.partial_fit(few).n_topics_ == 7


def test_seeded_topics_all_get_a_place_and_what_needs_a_number_is_refused():
    seeds = [[f"w{i}"] for i in range(9)]
    assert LDA("auto", seed_words=seeds, max_iter=5, random_state=0).fit(SEVEN.corpus).n_topics_ == 9
    for model in LDA("auto", alpha=[0.1, 0.2]), SAM("auto"), LDA("many"):
        with pytest.raises(InputError, match="n_topics"):
            model.fit(SEVEN.corpus)


def test_a_topic_recurs_as_far_as_it_has_one_match_and_no_second():
    same = torch.eye(4).expand(2, 4, 4)
    across = torch.tensor([[[1.0, 1, 0, 0], [0, 0, 1, 1]], [[1, 0, 1, 0], [0, 1, 0, 1]]])
    assert recurrence_of(same) == pytest.approx(1) and recurrence_of(across) == pytest.approx(0)


def test_a_curve_gives_its_peak_or_else_where_it_sinks():
    peaked = Curve({k: 0.9 * min(k / 38, (38 / k) ** 0.62) for k in SIZES}, 1).census(10)
    assert peaked.firmness == "clear" and peaked.n_topics == pytest.approx(38, rel=0.1)
    sinking = Curve({k: 0.6 - 0.3 * (k > 30) - 0.1 * (k > 60) for k in SIZES}, 1).census(10)
    assert sinking.firmness == "rough" and sinking.n_topics == pytest.approx(30, abs=2)
    assert Curve(dict.fromkeys(SIZES, 0.1), 1).census(10)[::4] == (10, "guess")


@pytest.mark.parametrize(("dips_again", "expected"), [(False, 26), (True, 5)])
def test_a_peak_at_a_few_topics_must_show_twice(monkeypatch, dips_again, expected):
    """The curve of 4,000 newsgroup posts, whose two broadest topics once in a while recur less."""
    sizes = 2, 3, 4, 5, 6, 7, 9, 11, 13, 15, 19, 25, 32, 40, 57
    values = 0.72, 0.69, 0.71, 0.64, 0.59, 0.54, 0.52, 0.5, 0.45, 0.4, 0.37, 0.33, 0.28, 0.24, 0.18
    usual = dict(zip(sizes, values, strict=True))
    dipped = usual | {2: 0.57}
    curves = iter([dipped, dipped if dips_again else usual])
    monkeypatch.setattr(census, "_descent", lambda *_: next(curves))
    voters = SimpleNamespace(clearly=1.0, n_documents=4000, plain_number=lambda rng: None)
    assert census.count_topics(lambda: voters, 4000, 0).n_topics == pytest.approx(expected, rel=0.15)
