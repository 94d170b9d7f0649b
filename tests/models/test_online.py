"""partial_fit."""

import tracemalloc
from copy import copy
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from torch.utils.data import DataLoader, TensorDataset

from tests.support import CPU, GPU, TEXTS, matched_cosines, planted
from torchtopics import LDA, PLSA, Corpus, InputError, analysis, load

ONLINE = pytest.mark.parametrize(
    "model", [LDA(4, method="cvb0", random_state=0), PLSA(4, random_state=0)], ids=["CVB0", "PLSA"]
)


@ONLINE
@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_a_stream_improves_on_its_first_batch_and_finds_the_planted_topics(model, where):
    truth, model = planted(1500, 300, length=20), clone(model).set_params(n_chains=2, **where)
    batches = [truth.corpus[first : first + 50] for first in range(0, 1500, 50)]
    first = matched_cosines(truth.topics, model.partial_fit(batches[0]).components_)[0]
    last = matched_cosines(truth.topics, model.partial_fit(iter(batches[1:])).components_)[0]
    assert first.min() < 0.96 and last.min() > 0.98
    assert model.components_.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert model.doc_topic_.shape == (50, 4) and len(model.history_) == len(model.history_iter_)


@ONLINE
def test_topics_that_later_batches_lack_are_kept(model):
    truth = planted(2000, 300, alpha=0.02)
    model = clone(model).set_params(n_chains=3).fit(truth.corpus)
    before = matched_cosines(truth.topics, model.components_)[0]
    one_topic = truth.corpus[truth.proportions[:, 0] > 0.99]
    for _ in range(30):
        model.partial_fit(one_topic)
    cosines = matched_cosines(truth.topics, model.components_)[0]
    # PLSA has no prior on θ, so every document gives a little to the other topics.
    assert before.min() > 0.99 and cosines.min() > (0.99 if isinstance(model, LDA) else 0.96)


@ONLINE
def test_with_one_topic_the_counts_are_a_weighted_sum_of_the_batches(model):
    first, second = np.array([[8, 4, 0, 4, 0]]), np.array([[0, 2, 6, 0, 0]])
    model = clone(model).set_params(n_topics=1).partial_fit(first).partial_fit(second)
    counts = (first + second) * (16 + 8 / 4) / 24 + (0.01 if isinstance(model, LDA) else 0)
    assert model.components_ == pytest.approx(counts / counts.sum(), abs=1e-3)


@ONLINE
def test_a_loader_a_loop_and_a_saved_model_give_one_result(model, tmp_path):
    dense = torch.tensor(planted(90).corpus.counts.toarray())
    loader = DataLoader(TensorDataset(dense, torch.arange(90)), batch_size=30)
    expected = clone(model).partial_fit([sp.csr_matrix(part) for part in dense.split(30)]).components_
    assert np.array_equal(clone(model).partial_fit(loader).components_, expected)
    model = clone(model)
    for batch in loader:
        model.partial_fit(batch).save(tmp_path / "model")
        model = load(tmp_path / "model")
    np.testing.assert_allclose(model.components_, expected, atol=1e-5)


@ONLINE
def test_new_words_join_the_topic_of_their_texts(model):
    model = clone(model).set_params(n_topics=2, n_chains=3).partial_fit(TEXTS)
    known, before = list(model.vocabulary_), model.components_
    model.partial_fit(DataLoader([("the goalie saved the puck with a zamboni", 1)] * 8, batch_size=4))
    assert model.vocabulary_ == [*known, "zamboni"] and before.shape == (2, len(known))
    assert model.transform(["zamboni"]).argmax() == model.transform(["hockey"]).argmax()


def test_what_cannot_be_continued_is_refused():
    assert not hasattr(LDA(), "partial_fit")
    model = PLSA(2).partial_fit(np.eye(4))
    with pytest.raises(InputError, match="4 features"):
        model.partial_fit(np.eye(5))
    with pytest.raises(InputError, match="n_topics is 3"):
        model.set_params(n_topics=3).partial_fit(np.eye(4))


def further(model, how, documents):
    return (
        model.partial_fit(documents)
        if how == "partial_fit"
        else model.set_params(warm_start=True).fit(documents)
    )


FURTHER = pytest.mark.parametrize("how", ["partial_fit", "warm_start"])
NOTES = ["der Hafen und die Fähre", "die Eule und der Wald"] * 6


@FURTHER
@pytest.mark.parametrize("as_corpus", [False, True])
def test_words_that_max_df_cut_stay_out(how, as_corpus, tmp_path):
    texts = [f"{each} newsroom" for each in ["owls hunt", "ferries cross", "owls nest"] * 4]
    PLSA(2, random_state=0).fit(Corpus.from_texts(texts, max_df=0.9)).save(tmp_path / "model")
    model, batch = load(tmp_path / "model"), ["owls roost newsroom"]
    for _ in range(2):
        further(model, how, Corpus.from_texts(batch) if as_corpus else batch)
    assert model.vocabulary_ == ["cross", "ferries", "hunt", "nest", "owls", "roost"]


@FURTHER
def test_a_batchs_default_settings_do_not_replace_the_models(how):
    model = PLSA(2, random_state=0).fit(Corpus.from_texts(NOTES, language="german", clean=True))
    settings = model.text_settings_
    further(model, how, Corpus.from_texts(["<span>der Hut</span> und die Eule"]))
    assert model.text_settings_ == settings and model.vocabulary_ == ["eule", "fähre", "hafen", "wald", "hut"]
    further(model, how, Corpus.from_texts(["der Nebel im Moor"], extra_stop_words=["moor"]))
    assert model.vocabulary_[5:] == ["nebel"] and {"der", "moor"} <= set(model.text_settings_.stop_words)


@pytest.mark.parametrize("keep_documents", [True, False])
def test_shares_are_of_all_batches(keep_documents, tmp_path):
    model = PLSA(2, keep_documents=keep_documents, random_state=0).fit(["owls hunt", "ferries cross"] * 10)
    model.partial_fit(["owls hunt"] * 15).partial_fit(["ferries cross"] * 5).save(tmp_path / "model")
    owls = int(model.transform(["owls"]).argmax())
    assert analysis.topic_table(load(tmp_path / "model"))["share"][owls] == pytest.approx(25 / 40, abs=0.02)


def test_a_batch_without_words_is_skipped(caplog):
    model = PLSA(2, random_state=0)
    for batch in ["of the"], NOTES, ["and so on", ""], [], ["12"]:
        model.partial_fit(batch)
    assert np.array_equal(model.components_, PLSA(2, random_state=0).fit(NOTES).components_)
    assert caplog.text.count("is skipped") == 4


@pytest.mark.parametrize("kind", [partial(LDA, method="cvb0"), PLSA], ids=["cvb0", "plsa"])
def test_a_batch_takes_no_memory_for_the_whole_model_or_for_earlier_documents(kind):
    n_words, n_topics = 50_000, 64
    counts = sp.hstack([planted(200).corpus.counts, sp.csr_matrix((200, n_words - 60), dtype=int)], "csr")
    model = kind(n_topics, max_iter=2, n_starts=1, keep_documents=False).partial_fit(
        [counts, counts, counts[:9]]
    )
    tracemalloc.start()
    for first in range(0, 200, 20):
        model.partial_fit(counts[first : first + 20])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n_words * n_topics / 3 and model.fit_.trained.codes is None


@pytest.mark.parametrize("kind", [partial(LDA, method="cvb0"), PLSA], ids=["cvb0", "plsa"])
def test_reading_or_copying_a_model_between_batches_changes_nothing(kind):
    corpus = planted(400).corpus
    batches = [corpus[first : first + 20] for first in range(0, 400, 20)]
    unread, read = (kind(4, n_starts=1, random_state=0) for _ in range(2))
    topics = [read.partial_fit(batch).components_ for batch in batches]
    copies = [copy(unread.partial_fit(batch)) for batch in batches]
    copies[5].partial_fit(batches[6])
    for number in 3, 6, 10, 19:
        assert np.array_equal(copies[5 if number == 6 else number].components_, topics[number])
    assert unread.fit_.trained.has_seen(corpus).all()
