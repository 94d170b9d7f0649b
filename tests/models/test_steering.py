"""Learned priors, seed words, a background, stability and warm starts."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.support import BACKENDS, CPU, GPU, MODELS, TEXTS, is_interpreted, matched_cosines, planted
from torchtopics import LDA, PLSA, SAM, Corpus, InputError


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_a_learned_alpha_recovers_the_planted_one(where):
    alpha = np.array([0.05, 0.1, 0.2, 0.4, 0.8])
    truth = planted(1000, 150, 5, 40, alpha)
    model = LDA(5, max_iter=100, n_chains=3, n_starts=1, random_state=0, **where).fit(truth.corpus)
    _, order = matched_cosines(truth.topics, model.components_)
    assert np.abs(np.log(model.alpha_[order] / alpha)).mean() < 0.25
    assert 0.05 < model.beta_ < 0.13  # the planted topics have 0.08


@pytest.mark.parametrize("where", [each for each in BACKENDS if is_interpreted(each.values[0])])
def test_the_options_run_in_the_triton_interpreter(where):
    texts = TEXTS[:4]
    for kind, settings in (LDA, {"alpha": "auto", "beta": "auto"}), (PLSA, {"background": 0.5}):
        first, second = (
            kind(2, max_iter=4, seed_words=[["puck"]], random_state=0, **settings, **each).fit(texts)
            for each in (where, {"backend": "torch"})
        )
        assert first.components_ == pytest.approx(second.components_, abs=1e-4)


@pytest.mark.parametrize(("kind", "where"), [each for each in MODELS if each.values[0] in (LDA, PLSA, SAM)])
def test_seeded_topics_take_their_places(kind, where):
    truth = planted(n_words=200, n_topics=6)
    distinctive = truth.topics**2 / truth.topics.sum(0).clip(1e-9)
    seeds = [[f"w{word}" for word in np.argsort(-distinctive[topic])[:2]] for topic in (4, 1)]
    model = kind(6, seed_words=seeds, max_iter=60, n_chains=4, random_state=0, **where).fit(truth.corpus)
    for chain in model.chains_:
        assert list(matched_cosines(truth.topics, chain.components_)[1][[4, 1]]) == [0, 1]


def test_seeds_pass_through_the_text_settings_and_unknown_ones_are_reported():
    corpus = Corpus.from_texts(TEXTS, stem=True)
    with pytest.warns(UserWarning, match="not in the vocabulary: zebra"):
        model = LDA(2, seed_words=[["Goalies", "zebra"], ["SATELLITES"]], random_state=0).fit(corpus)
    assert "goali" in model.top_words(3)[0] and "satellit" in model.top_words(3)[1]
    assert (model.topic_word_counts_.sum(0) == corpus.counts.toarray().sum(0)).all()
    for seeds, message in (
        ([["zebra"]], "None of the seed words"),
        (["puck"], "list of lists"),
        ([["puck"]] * 3, "n_topics is 2"),
    ):
        with pytest.raises(InputError, match=message):
            LDA(2, seed_words=seeds).fit(corpus)


def test_a_background_takes_common_words_out_of_the_topics():
    counts = sp.hstack([np.random.default_rng(0).poisson(30, (300, 1)), planted().corpus.counts])
    plain, cleaned = (PLSA(4, background=weight, random_state=0).fit(counts) for weight in (0, 0.9))
    assert plain.components_[:, 0].min() > 0.3 and cleaned.components_[:, 0].mean() < 0.2


def test_tempering_overfits_less():
    corpus = planted(260, 200, 4, 25).corpus
    plain, tempered = (PLSA(20, tempering=power, random_state=0).fit(corpus[:160]) for power in (1, 0.8))
    assert tempered.history_[-1] < plain.history_[-1] and tempered.perplexity(
        corpus[160:]
    ) < plain.perplexity(corpus[160:])


def test_true_topics_are_the_most_stable():
    truth = planted(500, 300, 5, 60)
    model = LDA(8, n_chains=8, random_state=0).fit(truth.corpus)
    assert set(np.argsort(-model.topic_stability_)[:5]) == set(
        matched_cosines(truth.topics, model.components_)[1]
    )


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_a_warm_start_keeps_topic_numbers_and_appends_new_words(kind, where):
    corpus = planted(600).corpus
    model = kind(4, max_iter=50, n_chains=3, random_state=0, warm_start=True, **where).fit(corpus[:300])
    before = model.components_
    extra = sp.csr_matrix((corpus.labels[300:] == 2).astype(int)[:, None])
    model.set_params(random_state=1, n_chains=1).fit(
        Corpus(sp.hstack([extra, corpus.counts[300:, ::-1]]), ["new", *corpus.vocabulary[::-1]])
    )
    cosines, order = matched_cosines(before, model.components_[:, :60])
    assert (
        model.vocabulary_ == [*corpus.vocabulary, "new"]
        and list(order) == [0, 1, 2, 3]
        and cosines.min() > 0.9
    )
    assert model.components_[:, 60].argmax() == model.doc_topic_[corpus.labels[300:] == 2].mean(0).argmax()
    with pytest.raises(InputError, match="keeps the model's 4 topics"):
        model.set_params(n_topics=5).fit(corpus)


def test_arrays_for_pyldavis_are_consistent():
    model = LDA(2, random_state=0).fit(TEXTS)
    arrays = model.to_pyldavis(["", *TEXTS])
    assert arrays["doc_topic_dists"].shape == (40, 2) and arrays["topic_term_dists"].sum(1) == pytest.approx(
        1, abs=1e-12
    )
    assert arrays["doc_lengths"].sum() == arrays["term_frequency"].sum() == model.topic_word_counts_.sum()
    assert arrays["term_frequency"][arrays["vocab"].index("rocket")] == 30


@pytest.mark.parametrize("kind", [LDA, PLSA])
def test_a_warm_start_keeps_the_reported_numbers_in_every_chain(kind):
    model = kind(4, n_chains=4, max_iter=60, random_state=0).fit(planted().corpus)
    before = model.components_
    for chain in model.set_params(warm_start=True, max_iter=5).fit(planted().corpus).chains_:
        assert matched_cosines(before, chain.components_)[1].tolist() == [0, 1, 2, 3]
