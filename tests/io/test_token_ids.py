"""Token ids and pruned matrices, from counting them to applying a stored model to them."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from torch.nn.utils.rnn import pad_sequence

from tests.support import planted
from torchtopics import LDA, PLSA, Corpus, InputError, load

COUNTS = planted(120).corpus.counts.toarray()
# Every document has the id 5, and one has the id 7. The planted words have the ids 100, 103 and so on.
DOCUMENTS = [
    [5, *np.repeat(100 + 3 * np.arange(60), row).tolist()[: 25 + doc % 9]] for doc, row in enumerate(COUNTS)
]
DOCUMENTS[0].append(7)
PIECES = [f"{'##' * (number % 2)}p{number}" for number in range(400)]


def forms(documents):
    rows = [torch.tensor(each, dtype=torch.long) for each in documents]
    padded = pad_sequence(rows, batch_first=True, padding_value=-100)
    return [
        {"ids": documents},
        {"ids": rows},
        {"ids": torch.cat(rows), "offsets": np.cumsum([0, *map(len, rows)])},
        {"ids": padded, "attention_mask": padded >= 0},
        {"ids": {"input_ids": padded.tolist(), "attention_mask": (padded >= 0).long().tolist()}},
    ]


@given(st.lists(st.lists(st.integers(0, 30), max_size=8), min_size=1, max_size=6).filter(any))
def test_every_form_gives_each_documents_own_counts(documents):
    for form in forms(documents):
        corpus = Corpus.from_token_ids(**form)
        found = [dict(zip(corpus.column_ids[row.indices], row.data, strict=True)) for row in corpus.counts]
        assert found == list(map(Counter, documents))


@pytest.mark.parametrize("vocabulary", [None, PIECES, {piece: at for at, piece in enumerate(PIECES)}])
def test_a_stored_model_takes_raw_ids_and_remembers_its_pruning(vocabulary, tmp_path):
    corpus = Corpus.from_token_ids(DOCUMENTS, vocabulary=vocabulary, min_df=2, max_df=0.99)
    frequency = Counter(number for document in DOCUMENTS for number in set(document))
    kept = sorted(number for number, n in frequency.items() if 2 <= n < len(DOCUMENTS))
    LDA(4, max_iter=10, random_state=0).fit(corpus).save(tmp_path / "model")
    model, new = load(tmp_path / "model"), [[399, *each] for each in DOCUMENTS[:5]]
    assert model.column_ids_.tolist() == kept
    top = kept[model.components_[0].argmax()]
    assert model.top_words(1)[0] == [PIECES[top] if vocabulary else str(top)]
    by_id = np.array([np.bincount(each, minlength=400) for each in new])
    expected = model.transform(Corpus(by_id[:, kept]))
    others = [Corpus.from_token_ids(**form, vocabulary=vocabulary, min_df=3) for form in forms(new)]
    for documents in new, forms(new)[-1]["ids"], sp.csr_matrix(by_id), corpus[:5], *others:
        assert np.array_equal(model.transform(documents), expected)
    assert model.predict([[], [399]]).tolist() == [-1, -1]


@pytest.mark.parametrize("vocabulary", [None, PIECES])
def test_further_training_appends_new_ids_but_not_those_that_were_too_common(vocabulary):
    first = Corpus.from_token_ids(DOCUMENTS, vocabulary=vocabulary, max_df=0.99)
    later = [[5, 2, 399, *each] for each in DOCUMENTS[:30]]
    online, warm = PLSA(4, max_iter=5).fit(first), LDA(4, max_iter=5, warm_start=True).fit(first)
    for model in online.partial_fit(later), warm.fit(later):
        assert (
            model.column_ids_.tolist() == [*first.column_ids, 2, 399]
            and model.n_features_in_ == first.shape[1] + 2
        )
        assert model.predict([[399], [5]]).tolist()[1:] == [-1] and model.predict([[399]])[0] >= 0


def test_extend_finds_a_subject_of_new_ids():
    model = LDA(4, random_state=0, n_starts=1).fit(Corpus.from_token_ids(DOCUMENTS))
    rng = np.random.default_rng(0)
    grown = model.extend([*DOCUMENTS[:60], *(rng.integers(300, 312, 20).tolist() for _ in range(40))])
    assert grown.n_topics_ == 5 and grown.predict([[301, 305]]).tolist() == [4]


@pytest.mark.parametrize("words", [None, [f"w{column}" for column in range(60)]])
def test_a_model_of_a_pruned_matrix_takes_the_whole_one(words, tmp_path):
    kept = np.flatnonzero((COUNTS > 0).sum(axis=0) >= 20)
    corpus = Corpus(COUNTS, words, min_df=20)
    assert 5 < len(kept) < 60 and np.array_equal(corpus.counts.toarray(), COUNTS[:, kept])
    PLSA(4, max_iter=5).fit(corpus).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for whole in COUNTS[:9], Corpus(COUNTS[:9], words), Corpus(COUNTS[:9], words, max_features=3):
        assert np.array_equal(model.transform(whole), model.transform(COUNTS[:9, kept]))
    with pytest.raises(InputError, match="a matrix of 60 columns"):
        model.transform(COUNTS[:, :59])


def _padded(rng):
    """As BERT's tokenizer would give them."""
    ids = 1000 + rng.zipf(1.2, (200, 128)) % 29_000
    lengths = rng.integers(10, 129, (200, 1))
    ids[:, 0] = 101
    return np.select([np.arange(128) == lengths - 1, np.arange(128) >= lengths], [102, 0], ids)


@pytest.mark.parametrize(
    "make",
    [
        _padded,
        lambda rng: rng.integers(30_000, size=(200, 128)),
        lambda rng: rng.zipf(1.3, (200, 128)) % 5000,
        lambda rng: _padded(rng)[:4, ::-1].copy(),
    ],
)
def test_token_ids_are_not_taken_for_counts(make):
    ids = make(np.random.default_rng(0))
    for form in torch.from_numpy(ids), ids, ids.tolist(), DOCUMENTS:
        with pytest.raises(InputError, match="from_token_ids"):
            LDA(2).fit(form)
    assert PLSA(2, max_iter=1).fit(Corpus(ids)).n_features_in_ == 128


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: COUNTS,
        lambda rng: planted(200, 40, length=50_000).corpus.counts.toarray(),
        lambda rng: rng.poisson(rng.lognormal(5, 2, 128), (12, 128)),  # such as genes in bulk samples
        lambda rng: rng.poisson(200, (50, 30)),
        lambda rng: 16 * load_digits().data.astype(int),
    ],
)
def test_large_dense_counts_are_not_taken_for_token_ids(make):
    counts = make(np.random.default_rng(0))
    assert PLSA(2, max_iter=1).fit(torch.from_numpy(counts)).n_features_in_ == counts.shape[1]


def test_a_model_of_word_pieces_takes_pieces_and_refuses_raw_text():
    pieces = [[PIECES[number] for number in each] for each in DOCUMENTS]
    by_id = Corpus.from_token_ids(DOCUMENTS, vocabulary=PIECES)
    for corpus in by_id, Corpus.from_tokens(pieces), Corpus(by_id.counts, by_id.vocabulary):
        model = PLSA(4, max_iter=3).fit(corpus)
        assert np.array_equal(model.transform(pieces[:3]), model.transform(corpus[:3]))
        for texts in ["p100 unhappiness"], Corpus.from_texts(["p100 unhappiness"]):
            with pytest.raises(InputError, match="Tokenize them first"):
                model.transform(texts)


def test_a_corpus_refuses_an_index_of_columns():
    corpus = Corpus(COUNTS)
    assert corpus[:3, :].shape == corpus[[0, 1, 2], ...].shape == (3, 60)
    with pytest.raises(InputError, match="by documents only"):
        corpus[:, np.arange(60) < 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": [1, 2, 3]}, "with offsets"),
        ({"ids": [1, 2, 3], "offsets": [0, 2]}, "must rise from 0 to 3"),
        ({"ids": [[1.5]]}, "must be integers"),
        ({"ids": [[1, -100]]}, "attention_mask"),
        ({"ids": [[1, 9]], "vocabulary": ["a", "b"]}, "from 0 to 1, and 9"),
        ({"ids": [[1, 2]], "attention_mask": [[1]]}, "the shape of"),
        ({"ids": [[2**40]]}, "from 0 to 67,108,863"),
        ({"ids": [[1], [2]], "min_df": 2}, "min_df=2 drops 2"),
    ],
)
def test_unusable_ids_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_token_ids(**arguments)
