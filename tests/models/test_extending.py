"""New subjects, texts that no topic suits, and names under further training."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from torchtopics import LDA, PLSA, SAM, Corpus, EmbeddingTopics, InputError, analysis, load
from torchtopics.fitted import landmarks
from torchtopics.fitted.reference import Reference

N_SUBJECTS, N_OLD, OWN_WORDS = 8, 5, 40
WORDS = np.array([f"{letter}{letter}{n}" for letter in "abcdefghz" for n in range(OWN_WORDS)])
AXES = np.random.default_rng(0).normal(size=(N_SUBJECTS, 48))
MODELS = {"gibbs": LDA(N_OLD), "plsa": PLSA(N_OLD, background=0.2), "embedding": EmbeddingTopics(N_OLD)}


def month(subjects, n, seed, length=40):
    """Each subject has its own words, and a third of every text is words that all share."""
    rng = np.random.default_rng(seed)
    labels, weights = rng.choice(subjects, n), 1 / np.arange(2, 2 + OWN_WORDS)
    blocks = np.where(rng.random((n, length)) < 1 / 3, N_SUBJECTS, labels[:, None])
    rows = WORDS[blocks * OWN_WORDS + rng.choice(OWN_WORDS, (n, length), p=weights / weights.sum())]
    corpus = Corpus.from_texts(map(" ".join, rows), labels=labels, metadata={"side": np.arange(n) % 2})
    return corpus.with_embeddings(AXES[labels] + 0.7 * rng.normal(size=(n, 48)))


OLD, LATER = month(range(N_OLD), 600, 0), month(range(N_OLD + 2), 500, 1)


@cache
def fitted(name):
    return clone(MODELS[name]).set_params(random_state=0).fit(OLD).name_topics({1: "Mine"})


def assert_has_own_topics(model, corpus, subjects):
    found = model.predict(corpus)
    for subject in subjects:
        topic = np.bincount(found[corpus.labels == subject]).argmax()
        assert ((found == topic) == (corpus.labels == subject)).mean() > 0.99
        assert all(word[0] == "abcdefgh"[subject] or word[0] == "z" for word in model.top_words(5)[topic])


@pytest.mark.parametrize("name", MODELS)
def test_new_subjects_are_appended_and_the_model_extends_again_from_its_file(name, tmp_path):
    model = fitted(name)
    before, later = model.components_.copy(), model.extend(LATER)
    assert (model.components_ == before).all() and model.extension_ is None
    assert later.extension_.topics == [5, 6] and later.top_words(10)[:5] == model.top_words(10)
    assert sorted(later.extension_.sizes) == sorted(np.bincount(LATER.labels)[5:])
    assert later.topic_names_[:5] == model.topic_names_ and later.theme_names_[:-2] == model.theme_names_
    assert later.components_.sum(axis=1) == pytest.approx(1, abs=1e-5) and len(later.doc_topic_) == 1100
    assert "2 new subjects" in later.report(LATER, by="side").html
    assert (later.predict(LATER, reject=True) < 0).mean() < 0.1

    later.save(tmp_path / "model")
    third = month(range(N_SUBJECTS), 500, 2)
    last = load(tmp_path / "model").extend(third)
    assert last.extension_.topics == [7] and last.topic_names_[:7] == later.topic_names_
    assert_has_own_topics(last, third, range(N_SUBJECTS))
    assert last.set_params(warm_start=True, max_iter=3).fit(third).n_topics_ == N_SUBJECTS


@pytest.mark.parametrize("name", MODELS)
def test_only_the_new_words_that_new_topics_need_join_the_vocabulary(name):
    texts = [f"{text} typo{number}x" for number, text in enumerate(LATER.origin.texts)]
    typed = Corpus.from_texts(texts, min_df=1).with_embeddings(LATER.embeddings)
    later = fitted(name).extend(typed)
    assert later.extension_.topics == [5, 6] and {*later.vocabulary_} == {*LATER.vocabulary}
    assert later.components_.shape == (7, LATER.shape[1])


@pytest.mark.parametrize("subjects", [range(N_OLD), [2]], ids=["as before", "one old subject"])
@pytest.mark.parametrize("name", MODELS)
def test_nothing_is_found_where_nothing_is_new(name, subjects):
    for size in 1, 12, 400:
        same = fitted(name).extend(month(subjects, size, size))
        assert "no subject that the model lacked" in str(same.extension_)
        assert (same.components_ == fitted(name).components_).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"n_chains": 2, "alpha": [0.1] * N_OLD},
        {"covariates": "side"},
        {"keep_documents": False, "method": "cvb0"},
    ],
)
def test_a_merged_model_of_any_settings_extends(settings, tmp_path):
    merged = LDA(N_OLD, random_state=0, **settings).fit(OLD).merge_topics([0, 3]).drop_topics(1)
    merged.extend(LATER).save(tmp_path / "model")
    later = load(tmp_path / "model")
    assert later.extension_.topics == [3, 4] and later.topic_names_[:3] == merged.topic_names_
    assert analysis.topic_table(later)["share"].sum() == pytest.approx(1)
    assert_has_own_topics(later, LATER[np.isin(LATER.labels, [5, 6])], [5, 6])
    later.check()


def test_models_that_cannot_extend_or_reject_say_so():
    model = SAM(2, max_iter=3).fit(OLD.counts)
    with pytest.raises(InputError, match="not for SAM"):
        model.extend(OLD.counts)
    with pytest.raises(InputError, match="word probabilities or embeddings"):
        model.predict(OLD.counts, reject=True)
    with pytest.raises(InputError, match="from partial_fit"):
        PLSA(2).partial_fit(OLD).partial_fit(OLD).predict(OLD, reject=True)


@pytest.mark.parametrize("length", [4, 40])
@pytest.mark.parametrize("name", MODELS)
def test_rejection_keeps_to_its_share_at_any_length(name, length):
    texts = month(range(N_OLD + 1), 1200, 3, length)
    rejected = fitted(name).predict(texts, reject=0.1) < 0
    assert (
        0.04 < rejected[texts.labels < N_OLD].mean() < 0.16 and rejected[texts.labels == N_OLD].mean() > 0.9
    )
    table = analysis.document_table(fitted(name), texts, reject=0.1)
    assert (table["top_name"].isna() == rejected).all()


@given(st.integers(0, 999), st.integers(1, 400))
def test_a_threshold_is_the_quantile_of_the_nearest_lengths(seed, n):
    scores = np.random.default_rng(seed).random((2, n))
    reference = Reference(np.repeat([5.0, 50.0], n), (scores + np.array([[0], [9]])).ravel())
    expected = np.quantile(scores, 0.1, axis=1) + np.array([0, 9]) if n >= 100 else None
    found = reference.thresholds(np.array([5, 50, 1, 999]), 0.1)
    assert found[0] <= found[1] and (expected is None or found[:2] == pytest.approx(expected))


@given(st.integers(0, 999), st.integers(1, 60))
def test_no_landmark_is_one_documents_embedding(seed, n):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, 8)).astype("f4")
    points = np.repeat(points / np.linalg.norm(points, axis=1, keepdims=True), 5, axis=0)
    order = rng.permutation(np.flatnonzero(Corpus(np.ones((5 * n, 1)), embeddings=points).is_original))
    assert len(order) == n and np.bincount(landmarks.groups_of(points[order])).min() >= min(n, 4)


@pytest.mark.parametrize("name", MODELS)
def test_a_name_is_kept_only_while_its_topic_stays_the_same(name, tmp_path):
    model = pickle.loads(pickle.dumps(fitted(name))).set_params(warm_start=True)
    subjects = [np.bincount(OLD.labels[model.predict(OLD) == k]).argmax() for k in range(N_OLD)]
    model.name_topics([f"Subject {each}" for each in subjects])
    assert not model.fit(month(range(N_OLD), 400, 4)).moved_
    with pytest.warns(UserWarning, match='no longer called "Subject 0"'):
        model.set_params(max_iter=200).fit(changed := month(range(1, N_OLD + 1), 600, 5))
    model.save(tmp_path / "model")
    opened = load(tmp_path / "model")
    moved = {subjects.index(0), np.bincount(opened.predict(changed)[changed.labels == N_OLD]).argmax()}
    assert {(each.topic, each.name) for each in opened.moved_} == {
        (k, f"Subject {subjects[k]}") for k in moved
    }
    assert opened.fit_.given_names == [
        f"Subject {each}" * (k not in moved) for k, each in enumerate(subjects)
    ]


def test_a_theme_loses_its_name_when_its_topics_drift():
    model = PLSA(2, random_state=0, n_chains=3, warm_start=True).fit(month([0, 1], 200, 0))
    theme = model.set_themes(2).topic_themes_[model.predict(month([0], 20, 1))[0]]
    model.set_themes(2, {theme: "First", 1 - theme: "Second"}).fit(month([0, 1], 200, 2))
    assert {"First", "Second"} == set(model.theme_names_)
    with pytest.warns(UserWarning, match='Theme .* no longer called "First"'):
        model.fit(month([1, 2], 200, 3))
    assert "First" not in model.theme_names_


def test_a_slow_drift_over_many_batches_is_noticed():
    model = PLSA(1, random_state=0).partial_fit(month([0], 40, 0)).name_topics(["First"])
    with pytest.warns(UserWarning, match="no longer called"):
        for batch in range(30):
            model.partial_fit(month([1], 20, batch))
    assert [each.name for each in model.moved_] == ["First"]


@pytest.mark.parametrize("model", [LDA(3, method="cvb0", max_iter=5), PLSA(3, max_iter=5)])
def test_ctrl_c_anywhere_in_partial_fit_leaves_the_model_whole(model):
    model = clone(model).set_params(random_state=0, n_jobs=1).partial_fit(OLD).name_topics({0: "Mine"})
    stored, n_calls = pickle.dumps(model), 0
    outcomes = [model, pickle.loads(stored).partial_fit(LATER)]

    def interrupted(limit):
        def count(frame, event, argument):
            nonlocal n_calls
            n_calls += event == "call" and "torchtopics" in frame.f_code.co_filename
            if n_calls == limit and event == "call" and not frame.f_code.co_flags & 0x20:  # not a generator
                raise KeyboardInterrupt

        own = pickle.loads(stored)
        sys.setprofile(count)
        try:
            own.partial_fit(LATER)
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        return own

    interrupted(-1)
    for limit in [*np.linspace(1, n_calls, 12).astype(int), *range(n_calls - 8, n_calls)]:
        n_calls = 0
        found = interrupted(limit)
        (expected,) = (each for each in outcomes if each.n_iter_ == found.n_iter_)
        assert found.vocabulary_ == expected.vocabulary_
        assert all((array == expected.fit_.arrays[key]).all() for key, array in found.fit_.arrays.items())


def test_threads_share_one_model():
    batches = [LATER.origin.texts[first : first + 10] for first in range(0, 200, 10)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(fitted("gibbs").transform, batches))
    assert (np.vstack(found) == fitted("gibbs").transform(LATER.origin.texts[:200])).all()


def test_new_texts_are_read_as_the_model_reads_whatever_their_corpus_did():
    model, texts = fitted("gibbs"), LATER.origin.texts
    other = Corpus.from_texts(texts, phrases=["aa0 aa1"], extra_stop_words=["bb0"], min_df=60, stem=True)
    later = model.extend(other)
    assert later.text_settings_ == model.text_settings_
    assert (later.components_ == model.extend(iter(texts)).components_).all()
    assert model.extend(["what is it", ""]).n_topics_ == N_OLD
