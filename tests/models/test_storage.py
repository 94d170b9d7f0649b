"""Model files and checkpoints."""

import json
import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.preprocessing import normalize

from tests.support import MODELS, TEXTS, embedded, planted
from torchtopics import (
    LDA,
    PLSA,
    SAM,
    Checkpoint,
    Corpus,
    EmbeddingTopics,
    InputError,
    MovMF,
    load,
    read_corpus,
)
from torchtopics.fitted.applied import Applied
from torchtopics.io import model_file
from torchtopics.io.model_file import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


def assert_same(first, second):
    assert (first.n_iter_, first.vocabulary_, first.backend_) == (
        second.n_iter_,
        second.vocabulary_,
        second.backend_,
    )
    for one, other in zip(first.chains_, second.chains_, strict=True):
        for name in (*first.fit_.arrays, "history_iter_"):
            assert np.array_equal(getattr(one, name), getattr(other, name)), name


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_a_saved_model_opens_whole(kind, where, tmp_path):
    model = kind(3, max_iter=5, n_chains=2, random_state=0, **where).fit(Corpus.from_texts(TEXTS, stem=True))
    model.save(tmp_path / "new" / "model.safetensors")
    opened = load(tmp_path / "new" / "model.safetensors")
    assert_same(model, opened)
    assert opened.get_params() == json.loads(json.dumps(model.get_params()))  # a tuple comes back as a list
    assert (opened.transform(["ROCKETS launching"]) == model.transform([["rocket", "launch"]])).all()
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["model.safetensors"]


EXTRAS = {
    LDA: {"alpha": "auto", "beta": "auto", "seed_words": [["w1"]], "burn_in": 3},
    PLSA: {"background": 0.3, "tempering": 0.9, "seed_words": [["w1"]], "tol": 0},
    SAM: {"learn": ["alpha", "xi"], "seed_words": [["w1"]], "tol": 0},
    MovMF: {"tol": 0},
}


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_a_resumed_fit_equals_an_uninterrupted_one(kind, where, tmp_path):
    corpus, path = planted().corpus, tmp_path / "checkpoint"
    model = kind(4, max_iter=14, n_chains=2, random_state=5, batch_size=2000, **EXTRAS[kind], **where)
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda progress: progress.iteration == 7]).fit(
        corpus
    )
    assert load(path).n_iter_ == 7
    assert_same(clone(model).fit(corpus), clone(model).fit(corpus, resume=path))
    with pytest.raises(InputError, match="another corpus"):
        model.fit(planted(seed=1).corpus, resume=path)
    with pytest.raises(InputError, match="n_topics=4, not 5"):
        model.set_params(n_topics=5).fit(corpus, resume=path)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    model, path = LDA(2, max_iter=1).fit(TEXTS), tmp_path / "model"
    model.save(path)

    def fill_the_disk(arrays, target, metadata):
        target.write_bytes(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(model_file, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        LDA(3, max_iter=1).fit(TEXTS).save(path)
    assert_same(load(path), model)
    assert list(tmp_path.iterdir()) == [path]


def test_bad_files_get_a_clear_error_and_run_nothing(tmp_path):
    path, marker = tmp_path / "model", tmp_path / "ran"
    LDA(2, max_iter=1).fit(TEXTS).save(path)
    whole = path.read_bytes()

    class Hostile:
        def __reduce__(self):
            return Path.touch, (marker,)

    cases = {
        whole[:-20]: "truncated",
        b"": "truncated",
        pickle.dumps(Hostile()): "not a torchtopics model",
        whole[:-1] + b"?": "checksum",
        whole.replace(b'version\\": %d' % FORMAT_VERSION, b'version\\": 9'): "Upgrade torchtopics",
        whole.replace(b"LDA", b"os."): "damaged",
        (2**60).to_bytes(8, "little") + whole[8:]: "truncated",
    }
    for content, message in cases.items():
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            load(path)
    save_file({"weight": np.ones(2)}, path)
    with pytest.raises(InputError, match="but not a torchtopics model"):
        load(path)
    assert not marker.exists()


def test_a_tokenizer_function_has_to_be_given_again(tmp_path):
    def by_dash(text):
        return text.split("-")

    model = PLSA(2, random_state=0).fit(Corpus.from_texts(["a b-c", "d-e f"], tokenizer=by_dash))
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="your own tokenizer"):
        load(tmp_path / "model").transform(["a b"])
    assert (load(tmp_path / "model", tokenizer=by_dash).transform(["a b"]) == model.transform(["a b"])).all()


@pytest.mark.parametrize("name", ["LDA", "PLSA", "SAM", "MovMF", "NMF", "VariationalLDA"])
def test_files_of_format_1_still_open_and_resume(name):
    """These files stand for what users have stored. Never write them again."""
    then, path = json.loads((FIXTURES / "expected.json").read_text()), FIXTURES / f"{name}.safetensors"
    model = load(path)
    assert model.top_words(3) == then[name]["top_words"]
    assert model.transform(then["texts"][:2]) == pytest.approx(np.array(then[name]["proportions"]), abs=1e-3)
    if "n_chains" in model.get_params():
        corpus = Corpus.from_texts(then["texts"], stem=True)
        assert len(model.chains_) == 2 and clone(model).fit(corpus, resume=path).n_iter_ > model.n_iter_


@pytest.mark.parametrize(("kind", "where"), MODELS)
def test_without_its_documents_a_model_has_the_same_topics_and_a_small_file(kind, where, tmp_path):
    corpus, path = planted(2000, 20, length=8).corpus, tmp_path / "checkpoint"
    whole = kind(4, max_iter=12, n_chains=2, random_state=0, batch_size=3000, **where).fit(corpus)
    small = clone(whole).set_params(keep_documents=False)
    clone(small).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 9]).fit(corpus)
    small.fit(corpus, resume=path).save(tmp_path / "small")
    opened = load(tmp_path / "small")
    assert (tmp_path / "small").stat().st_size < whole.doc_topic_.nbytes / 2
    assert opened.doc_topic_.shape == (0, 4) and opened._repr_html_().count("<tr") == 5
    assert np.array_equal(opened.transform(corpus), whole.transform(corpus))


def test_an_earlier_plsa_file_gets_sizes_close_to_its_true_ones():
    texts = json.loads((FIXTURES / "expected.json").read_text())["texts"]
    model, corpus = load(FIXTURES / "PLSA.safetensors"), Corpus.from_texts(texts, stem=True)
    expected = corpus.lengths @ model.doc_topic_ / corpus.word_totals.min()
    assert model.topic_sizes_ == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("cached", [False, True], ids=["in memory", "on disk"])
@pytest.mark.parametrize("pruning", [{}, {"min_df": 1, "max_features": 12}])
def test_a_file_holds_no_phrase_that_the_vocabulary_lacks(cached, pruning, tmp_path):
    source = FIXTURES.with_name("format-5") / "docs.csv"  # one text has "Ada Quill" six times
    assert "ada_quill" in read_corpus(source, phrases=True, min_df=1).vocabulary
    corpus = read_corpus(source, phrases=True, **pruning, cache=tmp_path if cached else None)
    model = LDA(3, max_iter=5).fit(corpus)
    model.save(tmp_path / "model")
    assert b"quill" not in (tmp_path / "model").read_bytes()
    phrases = {each.replace(" ", "_") for each in model.text_settings_.phrases}
    assert phrases == {word for word in model.vocabulary_ if "_" in word} and (pruning or phrases)
    assert Applied(model, read_corpus(source).origin.texts).is_training_corpus


@pytest.mark.parametrize("kind", [EmbeddingTopics, SAM, MovMF])
def test_neither_a_file_nor_a_checkpoint_holds_a_documents_vector(kind, tmp_path):
    corpus = embedded()
    model = kind(4, max_iter=3, random_state=0, callbacks=[Checkpoint(tmp_path / "stopped", 0)]).fit(corpus)
    model.save(tmp_path / "model")
    vectors = normalize(corpus.embeddings - corpus.embeddings.mean(axis=0))
    for name in "model", "stopped":
        arrays = model_file.read_model_file(tmp_path / name)[1]
        others = [each for key, each in arrays.items() if 32 in each.shape and key != "reference/directions"]
        rows = [np.moveaxis(each, each.shape.index(32), -1).reshape(-1, 32) for each in others]
        assert np.abs(normalize(np.vstack(rows)) @ vectors.T).max() < 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_stored_landmark_is_the_mean_of_at_least_four_different_embeddings(seed, tmp_path):
    """With more dimensions than documents, least squares finds what each landmark is made of."""
    rng = np.random.default_rng(seed)
    distinct = rng.normal(size=(4, 300))[np.arange(60) % 4] + rng.normal(size=(60, 300))
    embeddings = distinct[np.append(np.arange(60), [0] * 5)]
    texts = [f"{TEXTS[row % 2]} word{'s' * row}" for row in [*range(60), *[0] * 5]]
    model = EmbeddingTopics(4, random_state=seed).fit(texts, embeddings=embeddings)
    model.save(tmp_path / "model")
    landmarks = model_file.read_model_file(tmp_path / "model")[1]["reference/directions"].astype(float)
    for weights in (
        Lasso(1e-5, fit_intercept=False, positive=True)
        .fit(normalize(distinct - model.embedding_mean_).T, landmarks.T)
        .coef_
    ):
        assert (weights > 0.9 * weights.max()).sum() >= 4


def test_a_files_hashes_fit_many_more_short_texts_than_it_was_trained_on(tmp_path):
    pairs = Corpus(np.array([np.eye(300)[list(each)].sum(axis=0) for each in combinations(range(300), 2)]))
    PLSA(2, max_iter=1).fit(pairs[:10]).save(tmp_path / "model")
    suspects = load(tmp_path / "model").fit_.trained.has_seen(pairs)
    assert suspects[:10].all() and 10 < suspects[10:].sum() < len(pairs) / 500
