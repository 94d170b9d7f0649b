"""Seeded property-based tests."""

import csv
import io
import unicodedata
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support import embedded
from torchtopics import LDA, PLSA, Corpus, EmbeddingTopics, read_corpus
from torchtopics.core.inference.lda.schedule import Schedule
from torchtopics.corpus.text.tokenizer import split_by_pattern, split_words
from torchtopics.experiment.output import doc_topics
from torchtopics.fitted.completion import split_tokens
from torchtopics.fitted.words import top_columns
from torchtopics.tasks.ranker.hits import as_run, best, measure, precision_sums

counts = arrays(
    np.int32, st.tuples(st.integers(1, 20), st.integers(1, 12)), elements=st.integers(0, 6)
).filter(np.any)


@given(counts, st.sampled_from([1, 2, 17]), st.integers(1, 60))
def test_lda_conserves_counts_for_any_batch_size(matrix, n_topics, batch_size):
    whole, batched = (
        LDA(n_topics, max_iter=3, random_state=0, batch_size=size).fit(matrix) for size in (None, batch_size)
    )
    assert (whole.topic_word_counts_.sum(0) == matrix.sum(0)).all() and (
        whole.doc_topic_counts_.sum(1) == matrix.sum(1)
    ).all()
    assert (whole.doc_topic_counts_ == batched.doc_topic_counts_).all()


@given(counts, st.sampled_from([1, 2, 17]))
def test_em_is_monotone(matrix, n_topics):
    assert (
        np.diff(PLSA(n_topics, max_iter=8, tol=0, random_state=0).fit(matrix).history_).min()
        > -1e-5 * matrix.sum()
    )


@given(counts)
def test_document_completion_halves_each_document(matrix):
    seen, unseen = (part.toarray() for part in split_tokens(sp.csr_matrix(matrix)))
    assert (seen + unseen == matrix).all() and (unseen.sum(1) == matrix.sum(1) // 2).all()


@given(st.lists(st.lists(st.text(min_size=1, max_size=3), max_size=8), min_size=1, max_size=8).filter(any))
def test_token_lists_are_counted_as_a_counter_counts(documents):
    corpus = Corpus.from_tokens(documents)
    assert corpus.counts.toarray().tolist() == [
        [Counter(each)[word] for word in corpus.vocabulary] for each in documents
    ]


@given(st.text(st.characters(max_codepoint=0xD7FF), max_size=40))
def test_words_do_not_depend_on_the_unicode_form_or_on_the_fast_path(text):
    assert (
        split_words(unicodedata.normalize("NFD", text)) == split_words(text) == split_words(text + " é")[:-1]
    )


@given(
    texts=st.lists(st.text('ab ,;\t"\né|', max_size=20), min_size=2, max_size=6),
    delimiter=st.sampled_from(",;\t"),
)
def test_a_csv_file_gives_back_its_texts(tmp_path_factory, texts, delimiter):
    path, out, texts = (
        tmp_path_factory.mktemp("csv") / "a.csv",
        io.StringIO(),
        [f"word{text}" for text in texts],
    )
    csv.writer(out, delimiter=delimiter).writerows([["id", "text"], *enumerate(texts)])
    path.write_bytes(out.getvalue().encode())
    assert read_corpus(path).origin.texts == texts


@given(
    arrays(np.float32, st.integers(1, 30), elements=st.sampled_from([-2.5, -1, 0, 0.5, 3])),
    st.integers(0, 2**30),
)
def test_our_ranking_and_average_precision_agree_with_numpy_and_trec_eval(scores, judged):
    hits, relevant = (
        best(torch.tensor(scores), 1000),
        np.array([bool(judged >> i & 1) for i in range(len(scores))]),
    )
    assert hits.docs.tolist() == np.argsort(-scores, kind="stable").tolist()
    assert best(torch.tensor(scores), 3).docs.tolist() == hits.docs[:3].tolist()
    ids = [f"d{i}" for i in range(len(scores))]
    qrels, run = (
        {"q": {"elsewhere": 1} | dict(zip(ids, map(int, relevant), strict=True))},
        as_run({"q": hits}, ids),
    )
    wanted = np.flatnonzero(relevant).tolist()
    for most_counted in 0, 99:  # by sorting, and by counting; beside a query that has none
        with patch("torchtopics.tasks.ranker.hits._MOST_COUNTED", most_counted):
            sums = precision_sums(torch.tensor(scores).repeat(2, 1, 1), [wanted, []])
        assert sums[:, 0].tolist() == pytest.approx([measure(run, qrels)["map"][0] * (len(wanted) + 1), 0])
    assert list(run["q"].values()) == pytest.approx(hits.scores, abs=1e-5)


@given(st.data(), st.integers(1, 300), st.booleans())
def test_samples_follow_the_burn_in_and_end_with_the_last_sweep(data, n_sweeps, warm):
    burn_in = data.draw(st.none() | st.integers(0, n_sweeps - 1))
    n_samples = data.draw(st.none() | st.integers(1, n_sweeps - (burn_in or 0)))
    schedule = Schedule.of(n_sweeps, burn_in, n_samples, warm)
    assert schedule.burn_in < schedule.samples[0] and schedule.samples[-1] == n_sweeps
    assert len(schedule.samples) == (n_samples or schedule.n_samples)


@given(st.lists(st.sampled_from([-2.0, -1e-30, -0.0, 0.0, 1e-30, 0.5, 3.0]), min_size=1), st.integers(1, 9))
def test_top_columns_are_those_of_a_stable_sort(row, n):
    expected = sorted(range(len(row)), key=lambda column: -row[column])[:n]
    assert top_columns(np.array([row, row], np.float32), n).tolist() == [expected] * 2


@given(st.lists(st.floats(0, 1, width=32), min_size=1))
def test_proportions_are_written_with_five_digits(values):
    edges = [0, 1, 0.5, 0.1, 1e-4, 9.99996e-5, 0.999996, 0.0999994, 1.0000001, 1e-45, 0.015625]
    block = np.array([values + edges, edges + values], np.float32)
    about = pd.DataFrame({"id": ["a", "b"]})
    lines = doc_topics._lines((about, pd.DataFrame(block))).to_pybytes().decode().splitlines()
    written = [line.split(",")[1:] for line in lines]
    np.testing.assert_allclose(np.array(written, np.float32), block, rtol=5.1e-5, atol=2e-45)
    assert max(len(cell.partition("e")[0].replace(".", "").strip("0")) for cell in written[0]) == 5


@pytest.mark.parametrize("n_values", [3, 60, 10**6])
def test_so_are_those_of_long_rows_with_many_ties_or_none(n_values):
    rows = np.random.default_rng(0).integers(n_values, size=(20, 300)).astype(np.float32)
    for row in rows[:, None]:
        assert np.array_equal(top_columns(row, 4), np.argsort(-row, kind="stable")[:, :4])


@given(st.permutations(range(7)), st.integers(2, 5))
def test_merging_keeps_the_mixture_of_all_topics(order, cut):
    model = PLSA(7, max_iter=3, random_state=0).fit(np.random.default_rng(0).integers(5, size=(20, 9)))
    merged = model.merge_topics([order[:cut], order[cut:]])
    before, after = (each.topic_sizes_ @ each.components_ for each in (model, merged))
    assert after == pytest.approx(before, rel=1e-5) and len(merged.components_) == 2


@given(st.integers(0, 99), st.integers(1, 7), st.floats(0, 2))
def test_the_objective_of_embedding_topics_never_falls(seed, n_topics, word_weight):
    model = EmbeddingTopics(n_topics, word_weight=word_weight, max_iter=8, tol=0, random_state=seed)
    history = model.fit(embedded(5 + seed, seed)).history_
    assert np.diff(history).min() > -1e-5 * np.abs(history).max() - 1e-4


MIXED = st.sampled_from(
    "aeI 1.=\n\xad\xa0\xe9\xc9\xdf\xbd\xb4\u0130\u0301\u0338\u03a3\u1100\u1161\u200d\u2019\ufb01\u4e2d"
)


@given(st.text(MIXED | st.characters(max_codepoint=0x2FFF) | st.characters(), max_size=8))
def test_the_quick_ways_of_splitting_agree_with_the_pattern(text):
    assert split_words(text) == split_by_pattern(text)
